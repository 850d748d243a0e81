//! `skillroute chat`

mod editor;

use std::process::ExitCode;

use super::ask::session::{Session, SessionArgs, is_closed_pipe};
use super::common::Common;
use super::output;
use editor::LineEditor;

const HELP: &str = "/name picks a skill (Tab completes it), /clear starts over, \
    Ctrl-C stops an answer, and /exit or Ctrl-D leaves";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: SessionArgs,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let mut session = Session::open(args.session, common)?;
    let names = session.router.skills().map(|skill| skill.name).chain(["clear", "exit", "help"]);
    let mut editor = LineEditor::new(names, session.secrets().clone())?;
    if editor.is_interactive() {
        output::note(HELP);
    }
    while let Some(line) = editor.read()? {
        let command = line.strip_prefix('/').filter(|name| session.router.entry(name).is_err());
        match command {
            Some("exit" | "quit") => break,
            Some("clear") => session.agent.clear(),
            Some("help") => output::note(HELP),
            // A person can try again. A script's later lines may rest on the one that failed.
            _ => match session.turn(&line) {
                Ok(code) if code != ExitCode::SUCCESS && !editor.is_interactive() => {
                    return Ok(code);
                }
                Ok(_) => {}
                Err(error) if !editor.is_interactive() || is_closed_pipe(&error) => {
                    return Err(error);
                }
                Err(error) => output::note(format_args!("error: {error:#}")),
            },
        }
    }
    Ok(ExitCode::SUCCESS)
}
