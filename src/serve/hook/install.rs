//! Adds the hook to a host's settings file, or takes it out, keeping everything else.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Map, Value, json};

use super::Host;

/// Why a settings file was left as it is.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    /// The file cannot be read or written.
    #[error("cannot edit {}", path.display())]
    Io {
        /// The settings file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The file is no JSON object. Comments count as that, because rewriting would lose them.
    #[error("{} is not a plain JSON object; mend it, or edit its hooks by hand", path.display())]
    NotJson {
        /// The settings file.
        path: PathBuf,
        /// The cause, with its line.
        source: serde_json::Error,
    },
    /// `hooks` is not what the hosts document.
    #[error("{}: \"hooks\" must be an object with a list for each event; mend it", path.display())]
    Shape {
        /// The settings file.
        path: PathBuf,
    },
}

/// Makes the settings at `path` run the shell `command` on each prompt, in place of any
/// skillroute hook that is there. Says whether the file changed.
pub fn install(path: &Path, host: Host, command: &str) -> Result<bool, InstallError> {
    edit(path, |settings| {
        let events = settings.entry("hooks").or_insert(json!({})).as_object_mut()?;
        for event in host.events() {
            let groups = events.entry(event).or_insert(json!([])).as_array_mut()?;
            let mut found = false;
            retain_handlers(groups, |handler| {
                if !is_ours(handler, command) {
                    return true;
                }
                handler["command"] = json!(command);
                handler.as_object_mut().map(|handler| handler.shift_remove("args"));
                !std::mem::replace(&mut found, true)
            });
            if !found {
                let handler =
                    json!({"type": "command", "command": command, "timeout": host.timeout()});
                groups.push(json!({"hooks": [handler]}));
            }
        }
        Some(())
    })
}

/// Removes every skillroute hook from the settings at `path`, and any that runs the program of
/// `command`. Says whether the file changed.
pub fn uninstall(path: &Path, command: &str) -> Result<bool, InstallError> {
    edit(path, |settings| {
        let Some(events) = settings.get_mut("hooks") else { return Some(()) };
        let events = events.as_object_mut()?;
        let had_events = !events.is_empty();
        events.retain(|_, groups| {
            let keep = |handler: &mut Value| !is_ours(handler, command);
            groups
                .as_array_mut()
                .is_none_or(|groups| !leaves_empty(groups, |groups| retain_handlers(groups, keep)))
        });
        if had_events && events.is_empty() {
            settings.shift_remove("hooks");
        }
        Some(())
    })
}

/// Drops the handlers that `keep` refuses, and the groups that this empties.
fn retain_handlers(groups: &mut Vec<Value>, mut keep: impl FnMut(&mut Value) -> bool) {
    groups.retain_mut(|group| {
        let handlers = group.get_mut("hooks").and_then(Value::as_array_mut);
        handlers.is_none_or(|handlers| !leaves_empty(handlers, |list| list.retain_mut(&mut keep)))
    });
}

/// Whether `change` takes the last item from `list`. A list that was empty before is the user's.
fn leaves_empty(list: &mut Vec<Value>, change: impl FnOnce(&mut Vec<Value>)) -> bool {
    let had_items = !list.is_empty();
    change(list);
    had_items && list.is_empty()
}

/// Whether `handler` runs `skillroute hook`, or `hook` of the same program as `command`.
fn is_ours(handler: &Value, command: &str) -> bool {
    let Some(line) = handler["command"].as_str() else { return false };
    let words = match handler["args"].as_array() {
        Some(args) => [line]
            .into_iter()
            .chain(args.iter().filter_map(Value::as_str))
            .map(Into::into)
            .collect(),
        None => shlex::split(line).unwrap_or_default(),
    };
    let Some((program, arguments)) = words.split_first() else { return false };
    let is_skillroute = Path::new(program).file_stem() == Some(OsStr::new("skillroute"))
        || shlex::Shlex::new(command).next().as_ref() == Some(program);
    is_skillroute && arguments.iter().any(|argument| argument == "hook")
}

/// Applies `change`, which gives `None` for a wrong shape, and saves the result if it differs.
fn edit(
    path: &Path,
    change: impl FnOnce(&mut Map<String, Value>) -> Option<()>,
) -> Result<bool, InstallError> {
    let failed = |source| InstallError::Io { path: path.into(), source };
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.map_err(failed)?,
    };
    let before = match text.trim_start_matches('\u{feff}').trim_end() {
        "" => Map::new(),
        json => serde_json::from_str(json)
            .map_err(|source| InstallError::NotJson { path: path.into(), source })?,
    };
    let mut after = before.clone();
    change(&mut after).ok_or_else(|| InstallError::Shape { path: path.into() })?;
    if after != before {
        format_like(&text, &after).and_then(|text| replace(path, &text)).map_err(failed)?;
    }
    Ok(after != before)
}

/// `settings` with the indentation and line ends of `original`.
fn format_like(original: &str, settings: &Map<String, Value>) -> io::Result<String> {
    let mut indents = original.lines().map(|line| &line[..line.len() - line.trim_start().len()]);
    let indent = indents.find(|indent| !indent.is_empty()).unwrap_or("  ");
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    settings.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter))?;
    let text = String::from_utf8_lossy(&bytes) + "\n";
    Ok(if original.contains("\r\n") { text.replace('\n', "\r\n") } else { text.into_owned() })
}

/// Replaces the file in one step. A symbolic link stays one, and the permissions stay too.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(&path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
