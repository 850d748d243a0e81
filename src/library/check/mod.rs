//! Validates skills against the Agent Skills specification, and advises on what hurts routing.

mod advice;
mod alike;
mod references;

use std::fmt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use super::load::{Precedence, shadowed};
use super::{Error, Scan, Sources};
use crate::skill::{self, Finding, Reading, Rule, Weight};

/// How much a [`Diagnostic`] matters. Only an error fails the check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The skill breaks the specification.
    Error,
    /// Some agent will not read the skill as it was meant.
    Warning,
    /// The skill is valid, but would be chosen or followed better after a change.
    Advice,
}

/// One fault, with its place.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnostic {
    /// The file or folder at fault.
    pub path: PathBuf,
    /// The line at fault, counted from 1. A fault of the whole file is on line 1.
    pub line: usize,
    /// How much it matters.
    pub severity: Level,
    /// The kind of fault.
    pub rule: Rule,
    /// The cause and the fix.
    pub message: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = match self.severity {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Advice => "advice",
        };
        write!(f, "{}: {level}: {}", skill::place(&self.path, Some(self.line)), self.message)
    }
}

/// What a check found.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    /// Whether there is no error.
    pub valid: bool,
    /// How many skills were checked.
    pub checked: usize,
    /// Sorted by path and line.
    pub problems: Vec<Diagnostic>,
}

/// What is kept of a skill, to compare it with the others.
struct Summary {
    name: String,
    path: PathBuf,
    precedence: Precedence,
    description_line: Option<usize>,
    terms: Vec<u64>,
}

impl Report {
    /// Checks these skill files, skill folders and libraries, as one library.
    /// With `strict`, anything outside the specification is an error.
    pub fn of_paths(paths: &[PathBuf], strict: bool) -> Result<Self, Error> {
        let (files, folders): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|path| path.is_file());
        let mut scan = Sources::named(&folders)?.scan();
        for file in &files {
            scan.add_file(file).map_err(|source| Error::Folder { path: file.clone(), source })?;
        }
        let mut report = Self::of(&scan, strict);
        if report.checked == 0
            && let Some(path) = paths.first()
        {
            report.valid = false;
            let finding = Finding::new(
                Rule::Unreadable,
                None,
                "no skill is here; a skill is a folder with a SKILL.md",
            );
            report.problems.push(diagnostic(path, finding, strict));
        }
        Ok(report)
    }

    /// Checks the files of a scan. With `strict`, anything outside the specification is an error.
    pub fn of(scan: &Scan, strict: bool) -> Self {
        let results: Vec<_> = scan
            .files
            .par_iter()
            .map(|file| match scan.read(file) {
                Ok((reading, precedence)) => examine(reading, precedence),
                Err(finding) => (None, vec![finding]),
            })
            .collect();

        let faults =
            scan.faults.iter().map(|(path, fault)| diagnostic(path, fault.clone(), strict));
        let mut problems: Vec<_> = faults.collect();
        let mut skills = Vec::new();
        let mut checked = 0;
        for (file, (summary, findings)) in scan.files.iter().zip(results) {
            checked +=
                usize::from(findings.first().is_none_or(|first| first.rule != Rule::NotASkill));
            skills.extend(summary);
            problems.extend(
                findings.into_iter().map(|finding| diagnostic(&file.path, finding, strict)),
            );
        }

        skills.sort_by(|a, b| (&a.name, a.precedence).cmp(&(&b.name, b.precedence)));
        skills.dedup_by(|loser, winner| {
            let same = loser.name == winner.name;
            if same {
                let finding = shadowed(&loser.name, &loser.path, &winner.path);
                problems.push(diagnostic(&loser.path, finding, strict));
            }
            same
        });
        let terms: Vec<&[u64]> = skills.iter().map(|skill| &skill.terms[..]).collect();
        for (one, other, similarity) in alike::pairs(&terms) {
            let (one, other) = (&skills[one], &skills[other]);
            let message = format!(
                "`{}` and `{}` are so alike ({:.0}% similar) that they will take each other's requests; say what sets each apart, or merge them",
                one.name,
                other.name,
                similarity * 100.0
            );
            problems.push(diagnostic(
                &one.path,
                Finding::new(Rule::Alike, one.description_line, message),
                strict,
            ));
        }

        problems.sort_by(|a, b| (a.path.as_os_str(), a.line).cmp(&(b.path.as_os_str(), b.line)));
        Self {
            valid: problems.iter().all(|problem| problem.severity != Level::Error),
            checked,
            problems,
        }
    }

    /// How many diagnostics have this level.
    pub fn count(&self, level: Level) -> usize {
        self.problems.iter().filter(|problem| problem.severity == level).count()
    }
}

fn examine(mut reading: Reading, precedence: Precedence) -> (Option<Summary>, Vec<Finding>) {
    let mut findings = std::mem::take(&mut reading.findings);
    findings.extend(advice::when_to_use(&reading));
    findings.extend(advice::long_body(&reading));
    findings.extend(references::check(&reading));
    let Reading { skill, description_line, .. } = reading;
    let terms = alike::terms(&skill);
    (
        Some(Summary { name: skill.name, path: skill.path, precedence, description_line, terms }),
        findings,
    )
}

fn diagnostic(path: &Path, Finding { rule, line, message }: Finding, strict: bool) -> Diagnostic {
    let severity = match rule.weight() {
        Weight::Error => Level::Error,
        Weight::ErrorIfStrict if strict => Level::Error,
        Weight::ErrorIfStrict | Weight::Warning => Level::Warning,
        Weight::Advice => Level::Advice,
    };
    Diagnostic {
        path: path.to_string_lossy().into_owned().into(),
        line: line.unwrap_or(1),
        severity,
        rule,
        message,
    }
}
