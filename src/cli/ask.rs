//! `skillroute ask`

mod console;
pub(super) mod session;

use std::process::ExitCode;

use skillroute::agent::MAX_REQUEST_BYTES;

use super::common::Common;
use super::input;
use session::{Session, SessionArgs};

#[derive(clap::Args)]
pub struct Args {
    /// What to ask; `-` reads stdin
    #[arg(required = true)]
    request: Vec<String>,
    #[command(flatten)]
    session: SessionArgs,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let request = input::request(&args.request, MAX_REQUEST_BYTES)?;
    Session::open(args.session, common)?.turn(&request)
}
