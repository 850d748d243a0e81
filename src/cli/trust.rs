//! `skillroute trust`

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;
use skillroute::library::{Project, trust};

use super::common::Common;
use super::output;

#[derive(clap::Args)]
pub struct Args {
    /// Any folder of the project
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
    /// Print the trusted projects and change nothing
    #[arg(long, conflicts_with_all = ["revoke", "folder"])]
    list: bool,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let (value, text) = if args.list {
        let projects = trust::projects();
        let lines = projects.iter().map(|project| format!("{}\n", project.display())).collect();
        (json!({ "projects": projects }), lines)
    } else {
        let root = match Project::around(&args.folder) {
            Ok(project) => project.root().to_owned(),
            // A project that was deleted can still be taken off the list.
            Err(_) if args.revoke && !args.folder.exists() => std::path::absolute(&args.folder)?,
            Err(error) => return Err(error.into()),
        };
        let state = match (trust::set(&root, !args.revoke)?, args.revoke) {
            (true, false) => "is now trusted: its skills may reach models and agents",
            (false, false) => "was already trusted",
            (true, true) => "is no longer trusted",
            (false, true) => "was not trusted",
        };
        (
            json!({ "project": root, "trusted": !args.revoke }),
            format!("{} {state}\n", root.display()),
        )
    };
    if common.wants_json()? {
        output::json(&value)?
    } else {
        output::text(&text)?
    }
    Ok(ExitCode::SUCCESS)
}
