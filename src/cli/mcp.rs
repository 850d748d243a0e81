//! `skillroute mcp`

use std::process::ExitCode;

use skillroute::serve::{DEFAULT_QUEUE, mcp};

use super::common::{Audience, Common};
use super::serve::{start_service, without_llm};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let settings = without_llm(common.settings(Audience::Model)?);
    mcp::serve_stdio(move || start_service(&settings, DEFAULT_QUEUE))?;
    Ok(ExitCode::SUCCESS)
}
