//! Finds the files that the user's arguments stand for.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{InputFormat, ReadOptions, source};
use crate::batch::error::{Context, Error};

/// The inputs, with folders expanded. Never empty: no paths mean standard input.
pub(super) fn list(paths: &[PathBuf], options: &ReadOptions) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() && path != Path::new("-") {
            files.extend(logs_in(path, options)?);
        } else {
            files.push(path.clone());
        }
    }
    Ok(if files.is_empty() { vec!["-".into()] } else { files })
}

fn logs_in(folder: &Path, options: &ReadOptions) -> Result<Vec<PathBuf>, Error> {
    // Spark keeps its bookkeeping under `.` and `_`, and no user speaks to a subagent.
    let wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with(['.', '_']) || name == "subagents")
    };
    let mut logs = Vec::new();
    for entry in WalkDir::new(folder).into_iter().filter_entry(wanted) {
        let path = entry.map_err(std::io::Error::from).reading(folder)?.into_path();
        let text = options.format.is_some() && matches!(&*plain_extension(&path), "txt" | "log");
        if (text || format_by_name(&path).is_some()) && path.is_file() {
            logs.push(path);
        }
    }
    logs.sort();
    // An agent's folder has other files beside its sessions.
    let mut transcripts = Vec::new();
    for log in logs.iter().filter(|log| format_by_name(log) == Some(InputFormat::Jsonl)) {
        if source::format_of(log, options).reading(log)? == InputFormat::Transcript {
            transcripts.push(log.clone());
        }
    }
    let found = [transcripts, logs].into_iter().find(|files| !files.is_empty());
    found.ok_or_else(|| Error::EmptyFolder(folder.into()))
}

/// Whether `path` is a pipe or a device, which can be gone through only once.
pub fn is_stream(path: &Path) -> bool {
    path == Path::new("-") || path.metadata().is_ok_and(|kind| !kind.is_file() && !kind.is_dir())
}

/// The extension in lower case, less any `.gz` or `.zst`.
pub fn plain_extension(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match &*extension {
        "gz" | "zst" | "zstd" => plain_extension(&path.with_extension("")),
        _ => extension,
    }
}

pub(super) fn format_by_name(path: &Path) -> Option<InputFormat> {
    match &*plain_extension(path) {
        "jsonl" | "ndjson" => Some(InputFormat::Jsonl),
        "csv" | "tsv" => Some(InputFormat::Csv),
        "parquet" => Some(InputFormat::Parquet),
        _ => None,
    }
}
