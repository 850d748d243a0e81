//! Loading, discovery, trust, configuration and the commands that show a library.

mod check;
mod commands;
mod config;
mod discovery;
mod loading;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::Sandbox;

/// Writes a file, making its folders.
fn write(path: &Path, content: impl AsRef<[u8]>) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
    path.to_owned()
}

/// Writes a valid skill into a folder of skills.
fn skill_in(folder: &Path, name: &str, description: &str) -> PathBuf {
    let text = format!("---\nname: {name}\ndescription: {description}\n---\n\nDo it.\n");
    write(&folder.join(name).join("SKILL.md"), text)
}

fn user_config(sandbox: &Sandbox, text: &str) {
    write(&sandbox.home().join(".config/skillroute/skillroute.toml"), text);
}

#[cfg(unix)]
fn link(target: impl AsRef<Path>, link: &Path) {
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(target, link).unwrap();
}

/// One text field of each object in a JSON list.
fn column<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}
