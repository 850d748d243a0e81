//! The `{query, should_trigger}` tests that authors keep in a skill's `evals/` folder.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::row::fold;
use super::{CaseFile, Error, Hints};
use crate::table::Encoding;

const EXTENSIONS: &[&str] = &["json", "jsonl", "yaml", "yml", "csv", "tsv"];

/// Reads the trigger tests of the skill `name`, whose own folder is `folder`.
///
/// Authors keep other things in `evals/` too, such as graded tasks and their input files.
/// Only files that speak of `should_trigger` are read.
pub fn read_skill_tests(
    name: &str,
    folder: &Path,
    encoding: Option<&'static Encoding>,
) -> Result<Vec<CaseFile>, Error> {
    let mut files = Vec::new();
    let entries = WalkDir::new(folder.join("evals")).max_depth(2).sort_by_file_name();
    for path in entries.into_iter().flatten().map(walkdir::DirEntry::into_path) {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if !EXTENSIONS.contains(&extension.as_str()) || !path.is_file() {
            continue;
        }
        let bytes = fs::read(&path).map_err(|source| Error::Read { path: path.clone(), source })?;
        if !fold(&String::from_utf8_lossy(&bytes)).contains("shouldtrigger") {
            continue;
        }
        match CaseFile::read(&path, Hints { owner: Some(name), encoding }) {
            Ok(file) => files.push(file),
            // Such as the saved results of an earlier run.
            Err(Error::NoLabels { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(files)
}
