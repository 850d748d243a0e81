//! Writes results to files without destroying anyone's work.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use super::{Uncertain, uncertain};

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
    /// The name is not one to write to.
    #[error("{} {why}; choose another name", path.display())]
    Refused {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: &'static str,
    },
}

/// Whether [`page`] may write to `path`. It replaces an earlier page, but no other file: in
/// `--html a.jsonl b.jsonl`, the first name was meant as an input.
pub fn check_page(path: &Path) -> Result<(), Error> {
    if has_content(path) && !matches!(&*extension(path), "html" | "htm") {
        return Err(refused(path, "exists and is not an .html file"));
    }
    Ok(())
}

/// Writes an HTML page.
pub fn page(path: &Path, html: &str) -> Result<(), Error> {
    check_page(path)?;
    fs::write(path, html).map_err(|source| Error::Write { path: path.to_owned(), source })
}

/// Whether [`for_labelling`] may write to `path`. It replaces nothing, as an earlier export may have been labelled.
pub fn check_for_labelling(path: &Path) -> Result<(), Error> {
    if has_content(path) {
        return Err(refused(path, "exists, and may hold labels"));
    }
    if !matches!(&*extension(path), "jsonl" | "ndjson" | "csv" | "tsv" | "") {
        return Err(refused(path, "does not end in .jsonl, .csv or .tsv"));
    }
    Ok(())
}

/// Writes `rows` as CSV, TSV or JSON Lines, by the extension, in the form that `learn` reads.
pub fn for_labelling(path: &Path, rows: &[Uncertain]) -> Result<(), Error> {
    check_for_labelling(path)?;
    let separator = match &*extension(path) {
        "csv" => Some(b','),
        "tsv" => Some(b'\t'),
        _ => None,
    };
    let written =
        File::create(path).and_then(|file| uncertain::write(rows, separator, BufWriter::new(file)));
    written.map_err(|source| Error::Write { path: path.to_owned(), source })
}

fn refused(path: &Path, why: &'static str) -> Error {
    Error::Refused { path: path.to_owned(), why }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn has_content(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0)
}
