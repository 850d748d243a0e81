//! `skillroute ask`

use std::process::ExitCode;

use super::common::Common;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> anyhow::Result<ExitCode> {
    todo!()
}
