//! The skills found in some folders: scopes, precedence and trust.

pub mod check;
mod load;
mod plugins;
mod scan;
mod sources;
mod stamp;
pub mod starter;
pub mod trust;

use std::io;
use std::path::PathBuf;

use rapidfuzz::distance::osa;

pub use scan::Scan;
pub use sources::{Project, Sources, user_library};

use crate::skill::{Problem, Skill};

/// Why a library cannot be read at all.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A folder that was named cannot be opened.
    #[error("cannot open {}", path.display())]
    Folder {
        /// The folder, as it was named.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A file was named where a folder of skills belongs.
    #[error("{} is a file; name the folder that holds it", .0.display())]
    NotAFolder(PathBuf),
    /// A file cannot be written.
    #[error("cannot write {}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The list of trusted projects holds one UTF-8 path a line, and this path does not fit.
    #[error("cannot trust {0:?}: its path has a line break or is not UTF-8; rename the folder")]
    UntrustablePath(PathBuf),
    /// There is nowhere to keep the user's files.
    #[error(transparent)]
    NoHome(#[from] crate::dirs::NoHome),
}

/// The skills that loaded, and what went wrong.
#[derive(Debug, Default)]
pub struct Library {
    /// Sorted by name, each name once.
    pub skills: Vec<Skill>,
    /// Warnings and skips, shadowing included.
    pub problems: Vec<Problem>,
}

/// The one of `names` that `name` was most likely meant to be, if any is close.
///
/// ```
/// use skillroute::library::nearest_name;
///
/// let names = ["release-note", "fix-tests"];
/// assert_eq!(nearest_name("relaese_notes", names).as_deref(), Some("release-note"));
/// assert_eq!(nearest_name("weather", names), None);
/// ```
pub fn nearest_name<S: AsRef<str>>(
    name: &str,
    names: impl IntoIterator<Item = S>,
) -> Option<String> {
    const CLOSE: f64 = 0.6;
    /// No name is this long, and comparing costs the product of the lengths.
    const MAX_BYTES: usize = 1024;
    let fold = |name: &str| name.to_lowercase().replace(['_', ' '], "-");
    let wanted = Some(fold(name)).filter(|name| name.len() <= MAX_BYTES)?;
    let comparator = osa::BatchComparator::new(wanted.chars());
    let scored = names.into_iter().map(|candidate| {
        let folded = fold(candidate.as_ref());
        let similarity = comparator.normalized_similarity(folded.chars());
        // A part of a name, such as a plugin's skill without the plugin, is close too.
        let is_part = wanted.len() >= 3 && folded.contains(&wanted);
        (if is_part { CLOSE + (1.0 - CLOSE) * similarity } else { similarity }, candidate)
    });
    let best = scored.filter(|(score, _)| *score >= CLOSE).min_by(|a, b| b.0.total_cmp(&a.0));
    best.map(|(_, name)| name.as_ref().to_owned())
}
