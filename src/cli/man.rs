//! `skillroute man`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

use super::common::Common;
use super::{Cli, output};

#[derive(clap::Args)]
pub struct Args {
    /// Print this command's page instead of the main one
    command: Option<String>,
    /// Write every page into this folder instead
    #[arg(long, short, value_name = "DIR", conflicts_with = "command")]
    output: Option<PathBuf>,
}

pub fn run(args: Args, _common: &Common) -> anyhow::Result<ExitCode> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    if let Some(folder) = args.output {
        std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(cli, &folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        return Ok(ExitCode::SUCCESS);
    }
    cli.build();
    let command = match &args.command {
        Some(name) => cli
            .find_subcommand(name)
            .with_context(|| format!("no command is named {name}; see `skillroute --help`"))?,
        None => &cli,
    };
    let mut page = Vec::new();
    clap_mangen::Man::new(command.clone()).render(&mut page)?;
    output::text(&String::from_utf8(page)?)?;
    Ok(ExitCode::SUCCESS)
}
