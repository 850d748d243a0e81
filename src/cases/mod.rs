//! Labelled requests, as `eval` and `learn` read them.

use std::path::Path;

/// One labelled request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Case {
    /// The request.
    pub query: String,
    /// Any of these skills is right. Empty means that none should fire; `None`, that only `not` is known.
    pub expected: Option<Vec<String>>,
    /// These skills must not fire.
    pub not: Vec<String>,
    /// The sort of case. `multi` means that every expected skill is needed.
    pub kind: Option<String>,
    /// Where the case came from, for cross-validation.
    pub source: Option<String>,
    /// The line of the file, counted from 1.
    pub line: usize,
}

/// Why a case file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {}

/// Reads cases from JSON Lines, JSON, CSV, TSV or YAML.
pub fn read(_path: &Path) -> Result<Vec<Case>, Error> {
    todo!()
}

/// Fails on the first label that is not among `names`, with its line and the nearest name.
pub fn check_labels(_path: &Path, _cases: &[Case], _names: &[&str]) -> Result<(), Error> {
    todo!()
}
