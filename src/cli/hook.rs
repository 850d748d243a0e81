//! `skillroute hook`

use std::process::ExitCode;

use super::common::Common;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> anyhow::Result<ExitCode> {
    todo!()
}

/// Success if this was a hook call with bad flags, because exit 2 would block the user's prompt.
pub fn excuse(_error: &clap::Error) -> Option<ExitCode> {
    None
}
