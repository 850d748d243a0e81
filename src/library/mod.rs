//! The skills found in some folders: scopes, precedence and trust.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::skill::{Problem, Skill};

/// Why a library cannot be read at all.
#[derive(Debug, thiserror::Error)]
pub enum Error {}

/// The folders that make up a library, in order of precedence.
#[derive(Clone, Debug, PartialEq)]
pub struct Sources {}

impl Sources {
    /// Exactly these folders. They count as trusted.
    pub fn named(_folders: &[PathBuf]) -> Result<Self, Error> {
        todo!()
    }

    /// The project's folders from `start` up to the repository root, the user's, then `organisation`.
    pub fn discover(_start: &Path, _organisation: &[PathBuf]) -> Result<Self, Error> {
        todo!()
    }

    /// The project whose skills are among the sources without the user's trust.
    pub fn untrusted_project(&self) -> Option<&Path> {
        todo!()
    }

    /// The sources less those of an untrusted project.
    pub fn trusted(&self) -> Self {
        todo!()
    }

    /// The folders that exist, absolute, in order of precedence.
    pub fn folders(&self) -> Vec<&Path> {
        todo!()
    }

    /// Finds the skill files without reading them.
    pub fn scan(&self) -> Scan {
        todo!()
    }
}

/// The skill files of a library at one moment.
#[derive(Debug)]
pub struct Scan {}

impl Scan {
    /// Changes when any file that loading reads is added, removed, renamed or written.
    pub fn fingerprint(&self) -> u128 {
        todo!()
    }

    /// When the most recently changed of those files changed.
    pub fn last_change(&self) -> Option<SystemTime> {
        todo!()
    }

    /// Reads the files, on all cores.
    pub fn load(&self) -> Library {
        todo!()
    }
}

/// The skills that loaded, and what went wrong.
#[derive(Debug, Default)]
pub struct Library {
    /// Sorted by name, each name once.
    pub skills: Vec<Skill>,
    /// Warnings and skips, shadowing included.
    pub problems: Vec<Problem>,
}
