//! The skill folders of installed Claude Code plugins.
//!
//! The plugin cache also holds old versions, so only `installed_plugins.json` says what is live.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;

/// Each enabled plugin's name with a folder of its skills, as seen from the folder `start`.
pub(super) fn installed(
    claude: &Path,
    start: &Path,
    faults: &mut Vec<(PathBuf, String)>,
) -> Vec<(String, PathBuf)> {
    let list = claude.join("plugins/installed_plugins.json");
    let installed = match read_json(&list) {
        Ok(installed) => installed,
        Err(error) => {
            if error.kind() != io::ErrorKind::NotFound {
                faults.push((
                    list,
                    format!("cannot read the list of plugins, so none is loaded: {error}"),
                ));
            }
            return Vec::new();
        }
    };
    let settings = read_json(&claude.join("settings.json")).unwrap_or_default();
    let mut folders = Vec::new();
    for (id, installs) in installed["plugins"].as_object().into_iter().flatten() {
        if settings["enabledPlugins"][id] == false {
            continue;
        }
        let Some(root) = live_install(installs, start) else { continue };
        let name = id.split_once('@').map_or(id.as_str(), |(name, _marketplace)| name);
        folders.extend(skill_folders(root).into_iter().map(|folder| (name.to_owned(), folder)));
    }
    folders.sort_by(|a, b| a.0.cmp(&b.0));
    folders
}

/// The folder of the install made for this project, or else of the one made for every project.
fn live_install<'a>(installs: &'a Value, start: &Path) -> Option<&'a Path> {
    let project =
        |install: &'a Value| install["projectPath"].as_str().filter(|_| install["scope"] != "user");
    let is_here =
        |project: &str| Path::new(project).canonicalize().is_ok_and(|path| start.starts_with(path));
    let installs = one_or_many(installs);
    let here = installs.iter().find(|install| project(install).is_some_and(is_here));
    let install = here.or_else(|| installs.iter().find(|install| project(install).is_none()))?;
    install["installPath"].as_str().map(Path::new).filter(|path| path.is_absolute())
}

fn skill_folders(root: &Path) -> Vec<PathBuf> {
    let manifest = read_json(&root.join(".claude-plugin/plugin.json")).unwrap_or_default();
    let named = one_or_many(&manifest["skills"]).iter().filter_map(Value::as_str);
    let mut folders: Vec<PathBuf> =
        ["skills"].into_iter().chain(named).map(|folder| root.join(folder)).collect();
    if root.join("SKILL.md").exists() {
        folders.push(root.to_owned());
    }
    folders
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn read_json(path: &Path) -> io::Result<Value> {
    Ok(serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?)
}
