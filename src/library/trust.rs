//! The projects whose skills may reach a model.
//!
//! The list is `trusted-projects.txt` in the user's config folder: one absolute path a line.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use super::Error;
use crate::dirs;

const LIST: &str = "trusted-projects.txt";

/// Every trusted project's root.
pub fn projects() -> Vec<PathBuf> {
    let text = dirs::config().ok().and_then(|folder| fs::read_to_string(folder.join(LIST)).ok());
    entries(&text.unwrap_or_default())
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .collect()
}

/// Whether the project with this [root](super::Project::root) is trusted.
/// A repository inside a trusted one is not.
pub fn is_trusted(root: &Path) -> bool {
    projects().iter().any(|trusted| trusted == root)
}

/// Grants or revokes trust in the project with this root. Returns whether that changed anything.
pub fn set(root: &Path, trusted: bool) -> Result<bool, Error> {
    let line = root.to_str().filter(|line| !line.contains(['\n', '\r']));
    let line = line.ok_or_else(|| Error::UntrustablePath(root.to_owned()))?;
    let folder = dirs::config()?;
    let changed = rewrite(&folder, line, trusted)
        .map_err(|source| Error::Write { path: folder.join(LIST), source })?;
    // If trust is revoked later, the user hears of it afresh.
    let _ = fs::remove_file(notice_marker(root)?);
    Ok(changed)
}

fn rewrite(folder: &Path, line: &str, present: bool) -> io::Result<bool> {
    fs::create_dir_all(folder)?;
    let lock = File::create(folder.join("trusted-projects.lock"))?;
    lock.lock()?;
    // Someone who keeps the list with their dotfiles has a link here.
    let list = folder.join(LIST).canonicalize().unwrap_or_else(|_| folder.join(LIST));
    let old = match fs::read_to_string(&list) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read?,
    };
    let is_it = |entry: &str| Path::new(entry) == Path::new(line);
    if entries(&old).any(is_it) == present {
        return Ok(false);
    }
    let mut new = tempfile::NamedTempFile::new_in(list.parent().unwrap_or(folder))?;
    for entry in entries(&old).filter(|entry| !is_it(entry)).chain(present.then_some(line)) {
        writeln!(new, "{entry}")?;
    }
    new.as_file().sync_all()?;
    new.persist(list)?;
    Ok(true)
}

fn entries(text: &str) -> std::str::Lines<'_> {
    text.trim_start_matches('\u{feff}').lines()
}

/// What to tell the user about the skills that `sources` withholds, the first time there are any.
/// Later calls give `None`, so ask only where the user will see the answer.
pub fn notice_once(sources: &super::Sources) -> Option<String> {
    let project = sources.untrusted_project()?;
    let marker = notice_marker(project).ok();
    if marker.as_ref().is_some_and(|marker| marker.exists()) {
        return None;
    }
    let notice = notice(sources)?;
    // Where no marker can be written, being told again is the safe failure.
    if let Some(marker) = marker {
        let _ = marker.parent().map(fs::create_dir_all);
        let _ = File::create(marker);
    }
    Some(notice)
}

/// What to tell the user about the skills that `sources` withholds, if there are any.
pub fn notice(sources: &super::Sources) -> Option<String> {
    let project = sources.untrusted_project().filter(|_| !sources.withheld().scan().is_empty())?;
    Some(format!(
        "the project {} is not trusted, so its skills are kept from models and agents; review them, then run `skillroute trust` there",
        project.display()
    ))
}

fn notice_marker(root: &Path) -> Result<PathBuf, dirs::NoHome> {
    let name = format!("{:032x}", xxh3_128(root.as_os_str().as_encoded_bytes()));
    Ok(dirs::data()?.join("trust-notices").join(name))
}
