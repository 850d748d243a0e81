//! The command line: one small file a command.

mod ask;
mod chat;
mod check;
mod classify;
mod common;
mod completions;
mod config;
mod eval;
mod hook;
mod index;
mod init;
mod input;
mod learn;
mod list;
mod man;
mod mcp;
mod output;
mod provider;
mod report;
mod route;
mod serve;
mod show;
mod trust;

use std::process::ExitCode;

use clap::Parser;

use common::Common;

/// Picks the right Agent Skill for a request, or says that none fits.
#[derive(Parser)]
#[command(name = "skillroute", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Pick the skill for a request, or none
    Route(route::Args),
    /// Route a request and answer it with an LLM
    Ask(ask::Args),
    /// Talk to an LLM, routing each turn
    Chat(chat::Args),
    /// List the skills that loaded, and the problems
    List(list::Args),
    /// Show one skill's properties, body and resources
    Show(show::Args),
    /// Validate skills against the Agent Skills specification
    Check(check::Args),
    /// Let this project's skills reach a model
    Trust(trust::Args),
    /// Write the starter skills into a folder
    Init(init::Args),
    /// Build or refresh the index
    Index(index::Args),
    /// Measure selection on labelled requests
    Eval(eval::Args),
    /// Learn from labelled requests
    Learn(learn::Args),
    /// Route every request in a log
    Classify(classify::Args),
    /// Summarise a classified log
    Report(report::Args),
    /// Add the chosen skill to an agent's prompt
    Hook(hook::Args),
    /// Serve the library to an agent over MCP on stdio
    Mcp(mcp::Args),
    /// Serve the HTTP API, MCP and the playground page
    Serve(serve::Args),
    /// Print a shell completion script
    Completions(completions::Args),
    /// Print the man page
    Man(man::Args),
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return hook::excuse(&error).unwrap_or_else(|| error.exit()),
    };
    run(cli).unwrap_or_else(|error| output::fail(&error))
}

fn run(Cli { command, common }: Cli) -> anyhow::Result<ExitCode> {
    match command {
        Command::Route(args) => route::run(args, &common),
        Command::Ask(args) => ask::run(args, &common),
        Command::Chat(args) => chat::run(args, &common),
        Command::List(args) => list::run(args, &common),
        Command::Show(args) => show::run(args, &common),
        Command::Check(args) => check::run(args, &common),
        Command::Trust(args) => trust::run(args, &common),
        Command::Init(args) => init::run(args, &common),
        Command::Index(args) => index::run(args, &common),
        Command::Eval(args) => eval::run(args, &common),
        Command::Learn(args) => learn::run(args, &common),
        Command::Classify(args) => classify::run(args, &common),
        Command::Report(args) => report::run(args, &common),
        Command::Hook(args) => hook::run(args, &common),
        Command::Mcp(args) => mcp::run(args, &common),
        Command::Serve(args) => serve::run(args, &common),
        Command::Completions(args) => completions::run(args, &common),
        Command::Man(args) => man::run(args, &common),
    }
}
