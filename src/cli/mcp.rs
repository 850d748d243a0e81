//! `skillroute mcp`

use std::process::ExitCode;

use skillroute::Router;
use skillroute::library::trust;
use skillroute::serve::{DEFAULT_QUEUE, mcp};

use super::common::{Audience, Common, mention};
use super::output;
use super::serve::{start_service, without_llm};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let options = without_llm(common.settings(Audience::Model)?).options;
    // Few people read an MCP server's stderr, so this does not use up the notice that is given once.
    if !options.is_frozen() {
        trust::notice(&options.sources()?).into_iter().for_each(output::note);
    }
    mcp::serve_stdio(move || {
        let router = Router::open(&options)?;
        mention(&router.problems()).into_iter().for_each(output::note);
        start_service(router, DEFAULT_QUEUE)
    })?;
    Ok(ExitCode::SUCCESS)
}
