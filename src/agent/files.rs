//! Reads and writes files for the model.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

const MAX_READ_BYTES: usize = 100 << 10;
const MAX_LISTED_ENTRIES: usize = 500;

/// Where `path` really leads, through `..` and every symlink, whether or not a file is there yet.
pub(super) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let (mut existing, mut missing) = (path.to_owned(), Vec::new());
    // A loop of links is not `NotFound`, so this ends.
    let error = loop {
        match existing.canonicalize() {
            Ok(real) => return Ok(missing.iter().rev().fold(real, |path, name| path.join(name))),
            Err(error) if error.kind() != ErrorKind::NotFound => break error,
            Err(error) => {
                let (Some(parent), Some(name)) = (existing.parent(), existing.file_name()) else {
                    break error;
                };
                existing = match fs::read_link(parent.join(name)) {
                    Ok(target) => parent.join(target),
                    Err(_) => {
                        missing.push(name.to_owned());
                        parent.to_owned()
                    }
                };
            }
        }
    };
    Err(error)
}

/// `path` as people write it: from the working folder, or from `~`.
pub(super) fn absolute(folder: &Path, path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), crate::dirs::home()) {
        (Ok(rest), Ok(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

/// The text of a file, or the names in a folder.
pub(super) fn read(path: &Path) -> io::Result<String> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return list(path);
    }
    require_regular(&metadata)?;
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_READ_BYTES as u64).read_to_end(&mut bytes)?;
    let is_cut = metadata.len() > MAX_READ_BYTES as u64;
    // Text with characters replaced would be written back that way, so it is not shown at all.
    let text = match str::from_utf8(&bytes) {
        Ok(text) => text,
        Err(error) if is_cut && error.error_len().is_none() => {
            bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
        }
        Err(_) => return Err(io::Error::other("it is not UTF-8 text")),
    };
    Ok(match (is_cut, text) {
        (true, _) => format!(
            "{text}\n[Only the first {} of {} bytes are shown. Writing this text back would lose \
             the rest.]",
            text.len(),
            metadata.len()
        ),
        (false, "") => "[The file is empty.]".to_owned(),
        (false, _) => text.to_owned(),
    })
}

fn list(folder: &Path) -> io::Result<String> {
    let name = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        Ok(format!("{}{slash}", entry.file_name().display()))
    };
    let mut names = fs::read_dir(folder)?.map(name).collect::<io::Result<Vec<_>>>()?;
    let count = names.len();
    names.sort();
    names.truncate(MAX_LISTED_ENTRIES);
    Ok(format!("[A folder: {} of {count} entries.]\n{}", names.len(), names.join("\n")))
}

/// Replaces the file in one step, so that a full disk leaves the old content.
pub(super) fn write(path: &Path, content: &str) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let Ok(old) = path.metadata() else {
        fs::create_dir_all(folder)?;
        return File::create_new(path)?.write_all(content.as_bytes());
    };
    require_regular(&old)?;
    if old.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(content.as_bytes())?;
    new.as_file().set_permissions(old.permissions())?;
    new.persist(path)?;
    Ok(())
}

/// A pipe or a device could block for ever.
fn require_regular(metadata: &fs::Metadata) -> io::Result<()> {
    if metadata.is_file() { Ok(()) } else { Err(io::Error::other("it is not a regular file")) }
}
