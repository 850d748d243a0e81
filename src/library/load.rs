//! Reads the files of a scan and settles which skill owns each name.

use std::path::Path;

use rayon::prelude::*;

use super::scan::Found;
use super::{Library, Scan};
use crate::skill::{Finding, Reading, Rule, Skill};

/// Decides among skills of one name. The least wins, and ties go to the scan's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Precedence {
    root: usize,
    misnamed: bool,
    flat: bool,
    depth: usize,
}

impl Scan {
    /// Reads the files, on all cores.
    pub fn load(&self) -> Library {
        let faults = self.faults.iter().map(|(path, fault)| fault.clone().skipped(path));
        let mut problems: Vec<_> = faults.collect();
        let read =
            |file| self.read(file).map(|(reading, precedence)| (reading.lenient(), precedence));
        let results: Vec<_> = self.files.par_iter().map(read).collect();

        let mut loaded = Vec::with_capacity(results.len());
        for (file, result) in self.files.iter().zip(results) {
            match result {
                Ok(((skill, warnings), precedence)) => {
                    problems.extend(warnings);
                    loaded.push((skill, precedence));
                }
                Err(finding) if finding.rule == Rule::NotASkill => {}
                Err(finding) => problems.push(finding.skipped(&file.path)),
            }
        }
        loaded.sort_by(|a, b| (&a.0.name, a.1).cmp(&(&b.0.name, b.1)));
        let mut skills: Vec<Skill> = Vec::with_capacity(loaded.len());
        for (skill, _) in loaded {
            match skills.last().filter(|winner| winner.name == skill.name) {
                Some(winner) => problems
                    .push(shadowed(&skill.name, &skill.path, &winner.path).warning(&skill.path)),
                None => skills.push(skill),
            }
        }
        problems.sort_by(|a, b| a.path.cmp(&b.path));
        Library { skills, problems }
    }

    /// Reads one file, giving a plugin's skill its full name.
    pub(super) fn read(&self, file: &Found) -> Result<(Reading, Precedence), Finding> {
        if file.path.to_str().is_none() {
            return Err(Finding::new(
                Rule::Encoding,
                None,
                "its path is not valid UTF-8; rename it",
            ));
        }
        let mut reading = Reading::of(&file.path)?;
        let precedence = Precedence {
            root: file.root,
            misnamed: !reading.is_named_after_its_place(),
            flat: reading.skill.folder().is_none(),
            depth: file.path.components().count(),
        };
        if let Some(Some(plugin)) = self.plugins.get(file.root) {
            let prefix = format!("{plugin}:");
            if !reading.skill.name.starts_with(&prefix) {
                reading.skill.name.insert_str(0, &prefix);
            }
        }
        Ok((reading, precedence))
    }
}

pub(super) fn shadowed(name: &str, loser: &Path, winner: &Path) -> Finding {
    let message = format!(
        "duplicate name `{name}`: {} is shadowed by {}; rename or remove one",
        loser.display(),
        winner.display()
    );
    Finding::new(Rule::DuplicateName, None, message)
}
