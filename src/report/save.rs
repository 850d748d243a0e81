//! Writes results to files without destroying anyone's work.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// Why a result was not saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Writing failed.
    #[error("cannot write {}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The file holds something that could not be made again.
    #[error("{} {why}; choose another name", path.display())]
    Taken {
        /// The file.
        path: PathBuf,
        /// What the file is.
        why: &'static str,
    },
}

/// Writes an HTML page. It replaces an earlier page, but no other file: in `--html a.jsonl b.jsonl`
/// the first name was meant as an input.
pub fn page(path: &Path, html: &str) -> Result<(), Error> {
    let is_html = path
        .extension()
        .is_some_and(|name| name.eq_ignore_ascii_case("html") || name.eq_ignore_ascii_case("htm"));
    if !is_html && has_content(path) {
        return Err(Error::Taken { path: path.to_owned(), why: "exists and is not an .html file" });
    }
    fs::write(path, html).map_err(|source| Error::Write { path: path.to_owned(), source })
}

pub(super) fn has_content(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0)
}
