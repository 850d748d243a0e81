//! Labelled requests, as `eval` and `learn` read them.

mod formats;
mod row;
mod skill_tests;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use row::UNLABELLED;
pub use skill_tests::read_skill_tests;

use crate::library::nearest_name;
use crate::table::Encoding;
use row::Label;

/// One labelled request. It serialises to the row that [`read`] reads.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Case {
    /// The request.
    pub query: String,
    /// Any of these skills is right. Empty means that none should fire; `None`, that only `not` is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Vec<String>>,
    /// These skills must not fire.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not: Vec<String>,
    /// The sort of case. `multi` means that every expected skill is needed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Where the case came from, for cross-validation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The line of the file, counted from 1.
    #[serde(skip)]
    pub line: usize,
}

impl Case {
    /// Whether the request needs every expected skill, not just one of them.
    pub fn needs_all(&self) -> bool {
        self.kind.as_deref().is_some_and(|kind| kind.eq_ignore_ascii_case("multi"))
    }
}

/// What one file holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CaseFile {
    /// The file.
    pub path: PathBuf,
    /// Its labelled rows.
    pub cases: Vec<Case>,
    /// How many rows were left out because nobody has labelled them yet.
    pub unlabelled: usize,
}

/// What a case file does not say about itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints<'a> {
    /// The skill that a `should_trigger` row is about, unless the row names one.
    pub owner: Option<&'a str>,
    /// The file's encoding, if it is not UTF-8 and has no byte-order mark.
    pub encoding: Option<&'static Encoding>,
}

/// Why a case file cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file cannot be read as text.
    #[error("cannot read {}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The file is not in its format, or a row makes no sense.
    #[error("{}{}: {message}", path.display(), line.map_or(String::new(), |line| format!(", line {line}")))]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The line at fault, counted from 1.
        line: Option<usize>,
        /// The cause and the fix.
        message: String,
    },
    /// The file has rows, but none has a label.
    #[error(
        "{}: no row has a label; set `expected` to a skill's name, or to `none` where no skill should fire",
        path.display()
    )]
    NoLabels {
        /// The file.
        path: PathBuf,
    },
    /// A label names no skill of the library.
    #[error("{}, line {line}: no skill is named `{label}`; {}", path.display(), match suggestion {
        Some(name) => format!("did you mean `{name}`?"),
        None => "`skillroute list` shows the names".to_owned(),
    })]
    UnknownSkill {
        /// The file.
        path: PathBuf,
        /// The line of the label, counted from 1.
        line: usize,
        /// The label.
        label: String,
        /// The nearest known name.
        suggestion: Option<String>,
    },
}

impl Error {
    fn invalid(path: &Path, line: Option<usize>, message: impl ToString) -> Self {
        Self::Invalid { path: path.to_owned(), line, message: message.to_string() }
    }
}

impl CaseFile {
    /// Reads JSON Lines, JSON, CSV, TSV or YAML.
    pub fn read(path: &Path, hints: Hints) -> Result<Self, Error> {
        let mut file = Self { path: path.to_owned(), ..Self::default() };
        let mut blanks = Vec::new();
        let mut spells_none = false;
        formats::for_each_row(path, hints.encoding, &mut |row| {
            let read =
                row.to_case(hints.owner).map_err(|why| Error::invalid(path, Some(row.line), why));
            let Some((case, label)) = read? else {
                file.unlabelled += 1;
                return Ok(());
            };
            spells_none |= label == Label::NoneSpelled;
            blanks.push(label == Label::Blank);
            file.cases.push(case);
            Ok(())
        })?;
        // Someone who writes `none` for no skill leaves a blank only where they have not decided.
        if spells_none {
            file.unlabelled += blanks.iter().filter(|&&blank| blank).count();
            let mut blank = blanks.into_iter();
            file.cases.retain(|_| blank.next() == Some(false));
        } else if !blanks.contains(&false) {
            file.unlabelled += std::mem::take(&mut file.cases).len();
        }
        if file.cases.is_empty() && file.unlabelled > 0 {
            return Err(Error::NoLabels { path: file.path });
        }
        Ok(file)
    }
}

/// Reads cases from JSON Lines, JSON, CSV, TSV or YAML. Rows not yet labelled are left out.
pub fn read(path: &Path) -> Result<Vec<Case>, Error> {
    Ok(CaseFile::read(path, Hints::default())?.cases)
}

/// Writes `cases` as JSON Lines.
///
/// ```
/// use skillroute::cases::{Case, write};
///
/// let mut text = Vec::new();
/// write(&mut text, &[Case { query: "hello".into(), expected: Some(vec![]), ..Case::default() }])?;
/// assert_eq!(text, b"{\"query\":\"hello\",\"expected\":[]}\n");
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn write(mut out: impl Write, cases: &[Case]) -> io::Result<()> {
    for case in cases {
        serde_json::to_writer(&mut out, case)?;
        out.write_all(b"\n")?;
    }
    out.flush()
}

/// Fails on the first label that is not among `names`, with its line and the nearest name.
pub fn check_labels(path: &Path, cases: &[Case], names: &[&str]) -> Result<(), Error> {
    let known: HashSet<&str> = names.iter().copied().collect();
    for case in cases {
        let mut labels = case.expected.iter().flatten().chain(&case.not);
        if let Some(label) = labels.find(|label| !known.contains(label.as_str())) {
            return Err(Error::UnknownSkill {
                path: path.to_owned(),
                line: case.line,
                label: label.clone(),
                suggestion: nearest_name(label, names.iter().copied()),
            });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
