//! `skillroute ask`

mod console;
pub(super) mod session;

use std::io::{self, Read};
use std::process::ExitCode;

use skillroute::agent::MAX_REQUEST_BYTES;

use super::common::Common;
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
    let mut request = args.request.join(" ");
    if request == "-" {
        request.clear();
        let input = encoding_rs_io::DecodeReaderBytes::new(io::stdin().lock());
        let mut bytes = Vec::new();
        input.take(MAX_REQUEST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        request = String::from_utf8_lossy(&bytes).into_owned();
    }
    Session::open(args.session, common)?.turn(&request)
}
