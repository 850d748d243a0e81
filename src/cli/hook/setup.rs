//! `skillroute hook install` and `skillroute hook uninstall`

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::ValueEnum;
use serde_json::json;
use skillroute::serve::hook::{self, Host};

use crate::cli::common::{Audience, Common};
use crate::cli::output;
use crate::cli::serve::without_llm;

#[derive(clap::Args)]
pub struct Args {
    /// Edit the settings in the current folder, not the user's own
    #[arg(long)]
    project: bool,
}

impl Args {
    fn settings_file(&self, host: Host) -> anyhow::Result<PathBuf> {
        let project = self.project.then(std::env::current_dir).transpose()?;
        Ok(host.settings_file(project.as_deref())?)
    }
}

pub fn install(
    args: &Args,
    host: Host,
    deadline_ms: Option<u32>,
    common: &Common,
) -> anyhow::Result<()> {
    // The hook will keep quiet about a wrong option, so this is the time to hear of it.
    let settings = without_llm(common.settings(Audience::Model)?);
    if !settings.options.is_frozen() {
        settings.options.sources()?;
    }
    let mut flags = carried_flags(common)?;
    flags.extend(deadline_ms.map(|ms| ("--deadline-ms", ms.to_string())));
    let path = args.settings_file(host)?;
    let changed = hook::install(&path, host, &command_line(host, &flags)?)?;
    if changed && host == Host::Codex {
        output::note("Codex skips the hook until you trust it in /hooks");
    }
    tell(
        &path,
        changed,
        if changed { "Installed the hook in" } else { "The hook is already in" },
        common,
    )
}

pub fn uninstall(args: &Args, host: Host, common: &Common) -> anyhow::Result<()> {
    let path = args.settings_file(host)?;
    let changed = hook::uninstall(&path, &command_line(host, &[])?)?;
    tell(
        &path,
        changed,
        if changed { "Removed the hook from" } else { "There is no hook in" },
        common,
    )
}

fn tell(path: &Path, changed: bool, sentence: &str, common: &Common) -> anyhow::Result<()> {
    // A broken config file must not stop an uninstall.
    if common.settings(Audience::Model).map_or(common.json, |settings| settings.json) {
        return Ok(output::json(&json!({"path": path.to_string_lossy(), "changed": changed}))?);
    }
    Ok(output::text(&format!("{sentence} {}\n", path.display()))?)
}

/// The common options of this call, with paths that hold in any folder.
fn carried_flags(common: &Common) -> anyhow::Result<Vec<(&'static str, String)>> {
    let mut flags = Vec::new();
    for (flag, folders) in [("--skills", &common.skills[..]), ("--index", common.index.as_slice())]
    {
        for folder in folders {
            flags.push((flag, absolute(folder)?));
        }
    }
    for model in &common.model {
        let folder = Path::new(model);
        flags.push(("--model", if folder.is_dir() { absolute(folder)? } else { model.clone() }));
    }
    let strategies = common.strategy.iter().filter_map(ValueEnum::to_possible_value);
    flags.extend(strategies.map(|strategy| ("--strategy", strategy.get_name().to_owned())));
    flags.extend(common.threshold.map(|threshold| ("--threshold", threshold.to_string())));
    Ok(flags)
}

fn command_line(host: Host, flags: &[(&str, String)]) -> anyhow::Result<String> {
    let program = absolute(&std::env::current_exe()?)?;
    let flags = flags.iter().flat_map(|(flag, value)| [*flag, value]);
    Ok(shlex::try_join([&program, "hook", "--host", host.as_str()].into_iter().chain(flags))?)
}

fn absolute(path: &Path) -> anyhow::Result<String> {
    let path = std::path::absolute(path)?;
    let unwritable =
        || format!("{} is not Unicode, so JSON cannot hold it; rename it", path.display());
    path.to_str().map(String::from).with_context(unwritable)
}
