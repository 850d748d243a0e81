//! The cases of one evaluation, from named files or from the skills' own tests.

use std::path::{Path, PathBuf};

use super::Error;
use crate::cases::{self, Case, CaseFile, Hints};
use crate::router::{Entry, Router};
use crate::table::Encoding;

/// Cases from one or more files.
#[derive(Clone, Debug)]
pub struct Suite {
    cases: Vec<Case>,
    /// Each file, and where its cases end.
    files: Vec<(PathBuf, usize)>,
    unlabelled: usize,
}

impl Suite {
    /// Reads `paths` or, if there are none, the tests in the `evals/` folder of each of the router's skills.
    pub fn read(
        paths: &[PathBuf],
        encoding: Option<&'static Encoding>,
        router: &Router,
    ) -> Result<Self, Error> {
        let mut files = Vec::new();
        for path in paths {
            files.push(CaseFile::read(path, Hints { owner: owner(path, router), encoding })?);
        }
        for entry in router.skills().filter(|_| paths.is_empty()) {
            if let Some(folder) = folder(&entry) {
                files.extend(cases::read_skill_tests(entry.name, folder, encoding)?);
            }
        }
        let mut suite = Self { cases: Vec::new(), files: Vec::new(), unlabelled: 0 };
        for file in files {
            suite.cases.extend(file.cases);
            suite.files.push((file.path, suite.cases.len()));
            suite.unlabelled += file.unlabelled;
        }
        match paths.first() {
            _ if !suite.cases.is_empty() => Ok(suite),
            Some(path) => Err(Error::NoCases { path: path.clone() }),
            None => Err(Error::NoSkillTests),
        }
    }

    /// Every case, file by file.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// How many rows were left out for want of a label.
    pub fn unlabelled(&self) -> usize {
        self.unlabelled
    }

    /// Fails on the first label that names none of the router's skills.
    pub fn check_labels(&self, router: &Router) -> Result<(), Error> {
        let names: Vec<&str> = router.skills().map(|entry| entry.name).collect();
        let mut start = 0;
        for (path, end) in &self.files {
            cases::check_labels(path, &self.cases[start..*end], &names)?;
            start = *end;
        }
        Ok(())
    }

    pub(super) fn path_of(&self, case: usize) -> &Path {
        &self.files[self.files.partition_point(|&(_, end)| end <= case)].0
    }
}

/// A skill that is one flat file has no folder, and so no tests.
fn folder<'a>(entry: &Entry<'a>) -> Option<&'a Path> {
    entry.path.file_name()?.eq_ignore_ascii_case("SKILL.md").then(|| entry.path.parent())?
}

/// The skill in whose `evals/` folder `path` lies.
fn owner<'a>(path: &Path, router: &'a Router) -> Option<&'a str> {
    let path = path.canonicalize().ok()?;
    let evals = path.ancestors().find(|folder| folder.ends_with("evals"))?;
    let is_home = |folder: &Path| folder.canonicalize().ok().as_deref() == evals.parent();
    router.skills().find(|entry| folder(entry).is_some_and(is_home)).map(|entry| entry.name)
}
