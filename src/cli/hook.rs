//! `skillroute hook`

mod prompt;
mod setup;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::CommandFactory;
use skillroute::serve::hook::{DEADLINE, Host};

use super::common::Common;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The agent [default: told by the event; claude for install and uninstall]
    #[arg(long, global = true)]
    host: Option<Host>,
    /// Add nothing if the answer takes longer than this [default: 750]
    #[arg(long, global = true, value_name = "MS")]
    deadline_ms: Option<u32>,
    /// Get the model and the index ready for this folder, as a hook does in the background
    #[arg(long, hide = true, value_name = "DIR")]
    prepare: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add the hook to an agent's settings, with the common options given here
    Install(setup::Args),
    /// Remove the hook from an agent's settings
    Uninstall(setup::Args),
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let host = args.host.unwrap_or_default();
    match (&args.action, &args.prepare) {
        (Some(Action::Install(place)), _) => setup::install(place, host, args.deadline_ms, common)?,
        (Some(Action::Uninstall(place)), _) => setup::uninstall(place, host, common)?,
        (None, Some(project)) => prompt::prepare(project, common)?,
        (None, None) => {
            let deadline = args.deadline_ms.map_or(DEADLINE, |ms| Duration::from_millis(ms.into()));
            prompt::answer(args.host, deadline, common);
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Success if this was a hook call with bad flags, because exit 2 would block the user's prompt.
pub fn excuse(error: &clap::Error) -> Option<ExitCode> {
    if !error.use_stderr() || !is_prompt_call() {
        return None;
    }
    let _ = error.print();
    prompt::discard_event();
    Some(ExitCode::SUCCESS)
}

/// Whether a command line that does not parse names `hook`, and neither of its subcommands.
fn is_prompt_call() -> bool {
    let cli = super::Cli::command();
    let takes_value = |word: &str| {
        let mut flags = cli.get_arguments().filter(|flag| flag.get_action().takes_values());
        word.strip_prefix("--").is_some_and(|long| flags.any(|flag| flag.get_long() == Some(long)))
    };
    let line: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into()).collect();
    // `hook` counts even as a value: an unset variable turns `--skills $DIR hook` into that.
    let mut words = (line.windows(2).filter(|pair| pair[1] == "hook" || !takes_value(&pair[0])))
        .map(|pair| pair[1].as_str());
    words.find(|word| cli.find_subcommand(word).is_some()) == Some("hook")
        && !words.any(|word| matches!(word, "install" | "uninstall"))
}
