//! The plain files, beside the skills, in which `learn` keeps labelled requests and a threshold.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::cases::{self, Case};
use crate::skill::{Problem, Severity, Skill};
use crate::words::fold;

/// The file of labelled requests in a library's folder: JSON Lines, as `eval` reads them.
pub const EXAMPLES_FILE: &str = "skillroute-examples.jsonl";
/// The file that holds a library's learned threshold.
pub const THRESHOLD_FILE: &str = "skillroute-threshold.json";
/// The largest learned file that is read. A million requests fit.
const MOST_BYTES: u64 = 256 << 20;

/// What [`THRESHOLD_FILE`] holds.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredThreshold {
    pub threshold: f32,
}

/// A labelled request's word on one skill.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Example {
    /// See [`request_key`].
    pub key: u64,
    /// The skill, or [`Example::NO_SKILL`].
    pub skill: u32,
    pub verdict: u32,
}

impl Example {
    pub const NO_SKILL: u32 = u32::MAX;
    /// The skill is right.
    pub const RIGHT: u32 = 0;
    /// The skill is needed, along with the request's other skills.
    pub const NEEDED: u32 = 1;
    /// The skill must not fire.
    pub const WRONG: u32 = 2;

    /// The skill that the example speaks for.
    pub fn teaches(&self) -> Option<usize> {
        (self.skill != Self::NO_SKILL && self.verdict != Self::WRONG).then_some(self.skill as usize)
    }
}

/// Equal for requests that differ only in case, width or spacing.
pub(crate) fn request_key(request: &str) -> u64 {
    let folded = fold(request);
    xxh3_64(folded.split_whitespace().collect::<Vec<_>>().join(" ").as_bytes())
}

/// The learned files of a library, in order of precedence.
pub(super) struct LearnedFiles {
    paths: Vec<PathBuf>,
    pub fingerprint: u64,
}

impl LearnedFiles {
    pub fn find(folders: &[&Path]) -> Self {
        let (mut paths, mut hasher) = (Vec::new(), Xxh3::new());
        for path in folders
            .iter()
            .flat_map(|folder| [EXAMPLES_FILE, THRESHOLD_FILE].map(|name| folder.join(name)))
        {
            match read(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(error) => hasher.update(error.to_string().as_bytes()),
                Ok(bytes) => hasher.update(&bytes),
            }
            hasher.update(path.as_os_str().as_encoded_bytes());
            paths.push(path);
        }
        Self { paths, fingerprint: hasher.digest() }
    }

    /// The cases, those that take precedence last, and the threshold.
    pub fn load(&self, skills: &[Skill], problems: &mut Vec<Problem>) -> (Vec<Case>, Option<f32>) {
        let (mut all, mut threshold) = (Vec::new(), None);
        for path in self.paths.iter().rev() {
            let mut warn = |line, message| {
                problems.push(Problem {
                    path: path.clone(),
                    line,
                    severity: Severity::Warning,
                    message,
                });
            };
            let loaded = read(path).map_err(|error| error.to_string()).and_then(|bytes| {
                if path.ends_with(THRESHOLD_FILE) {
                    let stored: StoredThreshold = serde_json::from_slice(&bytes).map_err(|e| e.to_string())?;
                    if !(0.0..=1.0).contains(&stored.threshold) {
                        return Err("the threshold must be from 0 to 1".to_owned());
                    }
                    threshold = Some(stored.threshold);
                    return Ok(());
                }
                let cases = cases::read(path).map_err(|error| error.to_string())?;
                let unknown = cases.iter().find_map(|case| {
                    let mut labels = case.expected.iter().flatten().chain(&case.not);
                    Some((case.line, labels.find(|label| position(skills, label).is_none())?))
                });
                if let Some((line, label)) = unknown {
                    warn(Some(line), format!("no skill is named `{label}`, so its examples are unused; rename or remove them"));
                }
                all.extend(cases);
                Ok(())
            });
            if let Err(cause) = loaded {
                warn(
                    None,
                    format!("what was learned here is unused until this is mended: {cause}"),
                );
            }
        }
        (all, threshold)
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MOST_BYTES {
        return Err(io::Error::other(format!(
            "it must be a plain file of at most {} MiB",
            MOST_BYTES >> 20
        )));
    }
    fs::read(path)
}

fn position(skills: &[Skill], name: &str) -> Option<usize> {
    skills.binary_search_by(|skill| skill.name.as_str().cmp(name)).ok()
}

/// The skills' own examples and the learned ones, sorted by skill. A request's last label stands.
pub(super) fn gather<'a>(skills: &'a [Skill], cases: &'a [Case]) -> (Vec<Example>, Vec<&'a str>) {
    let mut requests = IndexMap::<u64, (&str, Vec<(u32, u32)>)>::new();
    for (at, skill) in skills.iter().enumerate().filter(|(_, skill)| !skill.explicit_only) {
        for text in &skill.examples {
            requests
                .entry(request_key(text))
                .or_insert((text, Vec::new()))
                .1
                .push((at as u32, Example::RIGHT));
        }
    }
    for case in cases {
        let find = |names: &'a [String], verdict| {
            let found = names.iter().filter_map(|name| position(skills, name));
            found.filter(|&at| !skills[at].explicit_only).map(move |at| (at as u32, verdict))
        };
        let verdict = if case.needs_all() { Example::NEEDED } else { Example::RIGHT };
        let mut labels: Vec<_> = find(case.expected.as_deref().unwrap_or(&[]), verdict).collect();
        labels.extend(find(&case.not, Example::WRONG));
        if case.expected.as_ref().is_some_and(Vec::is_empty) {
            labels.push((Example::NO_SKILL, Example::RIGHT));
        }
        requests.insert(request_key(&case.query), (&case.query, labels));
    }
    let mut rows: Vec<_> = requests
        .into_iter()
        .flat_map(|(key, (text, labels))| {
            labels.into_iter().map(move |(skill, verdict)| (Example { key, skill, verdict }, text))
        })
        .collect();
    rows.sort_by_key(|(example, _)| (example.verdict == Example::WRONG, example.skill));
    rows.into_iter().unzip()
}
