//! Keeps labelled requests beside the skills, and sets the threshold from them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::judge::Judge;
use super::{Decision, Options, Router, Strategy};
use crate::cases::{self, Case};
use crate::index::learned::{StoredThreshold, request_key};
use crate::index::{EXAMPLES_FILE, Index, Material, THRESHOLD_FILE};
use crate::progress::Progress;

const FOLDS: usize = 5;

/// Why nothing was learned.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no folder of skills to keep the examples in.
    #[error("there is no library to learn for; name its folder with --skills")]
    NoFolder,
    /// A learned file cannot be written.
    #[error("cannot write {}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// There are too few requests without a skill to see a rate that low.
    #[error(
        "a false-fire rate that low takes at least {needed} requests labelled as needing no skill, and there are {found}; learn more of them first"
    )]
    TooFewNones {
        /// How many there are.
        found: usize,
        /// How many it takes.
        needed: usize,
    },
    /// The examples that are stored already cannot be read.
    #[error(transparent)]
    Cases(#[from] cases::Error),
    /// The library cannot be opened.
    #[error(transparent)]
    Router(#[from] super::Error),
}

/// What [`Lessons::add`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Added {
    /// Requests that were new.
    pub added: usize,
    /// Requests whose label changed.
    pub relabelled: usize,
    /// Requests in the file now.
    pub total: usize,
}

/// A threshold, and what it did to labelled requests that were held out.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Tuned {
    /// The lowest threshold that keeps false fires within the limit.
    pub threshold: f32,
    /// The share of requests without a skill on which one fired.
    pub false_fires: f64,
    /// The share of requests with a skill on which a right one fired.
    pub routed_right: Option<f64>,
}

/// The learned files of a library.
///
/// ```no_run
/// use skillroute::Options;
/// use skillroute::cases::Case;
/// use skillroute::router::learn::Lessons;
///
/// let case = Case { query: "ship it".into(), expected: Some(vec!["release-note".into()]), ..Case::default() };
/// Lessons::of(&Options::with_skills("skills"))?.add(&[case])?;
/// # Ok::<(), skillroute::router::learn::Error>(())
/// ```
#[derive(Debug)]
pub struct Lessons {
    options: Options,
    folder: PathBuf,
}

impl Lessons {
    /// The files in the first folder of the library that `options` name.
    pub fn of(options: &Options) -> Result<Self, Error> {
        let sources = options.allowed_sources()?;
        let folder = sources
            .first_folder()
            .filter(|_| !options.is_frozen())
            .ok_or(Error::NoFolder)?
            .to_owned();
        Ok(Self { options: Options { strategy: Strategy::Hybrid, ..options.clone() }, folder })
    }

    /// The file of examples.
    pub fn path(&self) -> PathBuf {
        self.folder.join(EXAMPLES_FILE)
    }

    fn stored(&self) -> Result<Vec<Case>, Error> {
        Ok(if self.path().exists() { cases::read(&self.path())? } else { Vec::new() })
    }

    /// Stores `cases`. A request that is there already takes its new label.
    pub fn add(&self, cases: &[Case]) -> Result<Added, Error> {
        let path = self.path();
        let failed = |source| Error::Write { path: path.clone(), source };
        // Two corrections at once must both be kept. Not every system can lock a folder.
        let _turn = File::open(&self.folder).and_then(|folder| folder.lock().map(|()| folder));
        let stored = self.stored()?;
        let mut all: IndexMap<u64, &Case> =
            stored.iter().map(|case| (request_key(&case.query), case)).collect();
        let (mut counts, mut fresh) = (Added::default(), Vec::new());
        for case in cases {
            let mut case = case.clone();
            let key = request_key(&case.query);
            // "Not this skill" adds to what is known of a request, unless it contradicts that.
            if let Some(old) = all.get(&key).filter(|_| case.expected.is_none()) {
                case.expected = old
                    .expected
                    .clone()
                    .filter(|skills| !skills.iter().any(|skill| case.not.contains(skill)));
                case.not.extend(
                    old.not
                        .iter()
                        .filter(|skill| !case.not.contains(skill))
                        .cloned()
                        .collect::<Vec<_>>(),
                );
            }
            fresh.push((key, case));
        }
        let mut changed = IndexMap::new();
        for (key, case) in &fresh {
            match all.insert(*key, case) {
                None => counts.added += 1,
                Some(old) if (&old.expected, &old.not) != (&case.expected, &case.not) => {
                    counts.relabelled += 1
                }
                Some(_) => continue,
            }
            changed.insert(*key, case.clone());
        }
        counts.total = all.len();
        if changed.is_empty() {
            return Ok(counts);
        }

        // The user's own lines stay as they are, with any fields that only they use.
        let text =
            if path.exists() { fs::read_to_string(&path).map_err(failed)? } else { String::new() };
        let outdated: std::collections::HashSet<usize> = stored
            .iter()
            .filter(|case| changed.contains_key(&request_key(&case.query)))
            .map(|case| case.line)
            .collect();
        let kept = text.lines().enumerate().filter(|(at, _)| !outdated.contains(&(at + 1)));
        let mut bytes: Vec<u8> = kept.flat_map(|(_, line)| [line, "\n"]).collect::<String>().into();
        cases::write(&mut bytes, &changed.into_values().collect::<Vec<_>>()).map_err(failed)?;
        replace(&path, &bytes)?;
        Ok(counts)
    }

    /// Stores the lowest threshold at which at most `max_false_fires` of the requests without a skill
    /// fire one. Each request is judged by a router that has not learned it.
    pub fn tune(&self, max_false_fires: f64) -> Result<Tuned, Error> {
        let cases = self.stored()?;
        let is_none = |case: &Case| case.expected.as_ref().is_some_and(Vec::is_empty);
        let found = cases.iter().filter(|case| is_none(case)).count();
        let needed = if max_false_fires > 0.0 {
            (1.0 / max_false_fires).ceil().min(20.0) as usize
        } else {
            20
        };
        if found < needed {
            return Err(Error::TooFewNones { found, needed });
        }
        let judged = self.held_out(&cases)?;
        let mut nones: Vec<f32> = judged
            .iter()
            .filter(|(case, _)| is_none(case))
            .map(|(_, decision)| decision.confidence)
            .collect();
        nones.sort_by(|a, b| b.total_cmp(a));
        let allowed = (max_false_fires * found as f64 + 1e-9) as usize;
        let threshold =
            nones.get(allowed).map_or(0.0, |worst| ((worst * 1e4).round() + 1.0).min(1e4) / 1e4);

        let wanted: Vec<_> = judged
            .iter()
            .filter_map(|(case, decision)| {
                Some((case.expected.as_ref().filter(|skills| !skills.is_empty())?, decision))
            })
            .collect();
        let right = wanted.iter().filter(|(skills, decision)| {
            decision.confidence >= threshold
                && decision.skill.as_ref().is_some_and(|skill| skills.contains(skill))
        });
        let tuned = Tuned {
            threshold,
            false_fires: nones.iter().filter(|&&confidence| confidence >= threshold).count() as f64
                / found as f64,
            routed_right: (!wanted.is_empty()).then(|| right.count() as f64 / wanted.len() as f64),
        };
        let text = serde_json::to_string(&StoredThreshold { threshold }).unwrap_or_default() + "\n";
        replace(&self.folder.join(THRESHOLD_FILE), text.as_bytes())?;
        Ok(tuned)
    }

    fn held_out<'a>(&self, cases: &'a [Case]) -> Result<Vec<(&'a Case, Decision)>, super::Error> {
        let router = Router::open(&self.options)?;
        let skills = self.options.allowed_sources()?.scan().load().skills;
        let known = router.snapshot.index.known_vectors().collect();
        let mut judged = Vec::new();
        for fold in 0..FOLDS {
            let (held, taught): (Vec<_>, Vec<_>) =
                cases.iter().partition(|case| request_key(&case.query) as usize % FOLDS == fold);
            let taught: Vec<Case> = taught.into_iter().cloned().collect();
            let material = Material {
                skills: &skills,
                cases: &taught,
                encoder: router.encoder(),
                known: &known,
                progress: &Progress::default(),
                earlier: Some(&router.snapshot.index),
            };
            let index = Index::in_memory(&material)?;
            let judge = Judge { index: &index, ..router.judge(false) };
            for chunk in held.chunks(256) {
                let requests: Vec<&str> = chunk.iter().map(|case| &*case.query).collect();
                let decisions = judge
                    .requests(&requests)?
                    .into_iter()
                    .map(|judgement| judgement.decide(&index, 0.0, 1));
                judged.extend(chunk.iter().copied().zip(decisions));
                let done = judged.len() as u64;
                self.options.progress.step(
                    "cross-validating",
                    crate::progress::Unit::Items,
                    done,
                    cases.len() as u64,
                );
            }
        }
        Ok(judged)
    }
}

/// Replaces the file in one step, so that a kill or a full disk loses nothing. A link is replaced,
/// not followed: a cloned repository must not choose which file is written.
fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let partial = path.with_extension("partial");
    let write = || {
        let _ = fs::remove_file(&partial);
        let mut file = File::create_new(&partial)?;
        if let Ok(old) = fs::metadata(path) {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(bytes)?;
        file.sync_data()?;
        fs::rename(&partial, path)
    };
    write().map_err(|source| {
        let _ = fs::remove_file(&partial);
        Error::Write { path: path.to_owned(), source }
    })
}
