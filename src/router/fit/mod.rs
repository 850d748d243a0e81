//! Fits the ranker's weights to labelled sets, and cross-validates them. `examples/fit.rs` runs it.

mod descent;
mod episodes;
mod requests;
mod stages;

use std::path::Path;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::ranker::Ranker;
use super::signals::rarity::{Rarity, RarityTable};
use super::{Decision, Strategy};
use crate::cases::{self, Case};
use crate::encoder::{self, Encoder};
use crate::library::{self, Sources};
use crate::skill::Skill;
use crate::words::{is_unspaced, words};
use episodes::{Episode, Maker, Shared};
use requests::{Translator, embed};

const FOLDS: usize = 5;
/// A term that fewer skills have is left out of the table, and counts as unseen.
const FEWEST_HOLDERS: u32 = 6;

/// Why the ranker cannot be fitted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A set's skills cannot be read.
    #[error(transparent)]
    Library(#[from] library::Error),
    /// A set's cases cannot be read.
    #[error(transparent)]
    Cases(#[from] cases::Error),
    /// A set cannot be indexed.
    #[error(transparent)]
    Index(#[from] crate::index::Error),
    /// The model cannot be run.
    #[error(transparent)]
    Encoder(#[from] encoder::Error),
}

/// A library and its labelled requests.
pub struct Set {
    name: String,
    skills: Vec<Skill>,
    cases: Vec<Case>,
}

impl Set {
    /// Sets with bodies hold an agent's skills, and sets without hold an assistant's intents, so a
    /// request from one sort seldom fits a skill of the other.
    fn has_bodies(&self) -> bool {
        self.skills.iter().any(|skill| !skill.body.trim().is_empty())
    }

    /// Reads `folder/skills`, and `folder/cases.jsonl` if there is one.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let skills = Sources::named(&[folder.join("skills")])?.scan().load().skills;
        let path = folder.join("cases.jsonl");
        let cases = if path.exists() { cases::read(&path)? } else { Vec::new() };
        cases::check_labels(
            &path,
            &cases,
            &skills.iter().map(|skill| &*skill.name).collect::<Vec<_>>(),
        )?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, skills, cases })
    }
}

/// What the ranker is fitted to.
pub struct Data {
    /// The sets to learn from.
    pub sets: Vec<Set>,
    /// Sets that are only measured.
    pub held_out: Vec<Set>,
    /// Many skills, from which the rarity of words is counted.
    pub background: Set,
    /// Greetings and follow-ups, which need no skill.
    pub small_talk: Vec<Case>,
}

/// Decisions by rankers that had not seen the requests' group.
#[derive(Default)]
pub struct Validation {
    /// The labelled requests.
    pub cases: Vec<Case>,
    /// One for each of them, at the default threshold.
    pub decisions: Vec<Decision>,
    /// How many took the encoder.
    pub encoded: usize,
}

/// The files of `models/`, and how good they are.
pub struct Fitted {
    /// `ranker.json`
    pub ranker: String,
    /// `word-rarity.bin`
    pub word_rarity: Vec<u8>,
    /// By set and situation.
    pub validation: IndexMap<String, Validation>,
}

/// Fits the ranker to all of `data`, and once more without each fold.
pub fn fit(data: &Data, encoder: &Encoder) -> Result<Fitted, Error> {
    let rarities = count_rarities(&data.background.skills, &data.sets);
    let folds = folds(&data.sets);
    let small_talk = data.small_talk.iter().cloned().zip((0..FOLDS).cycle());
    let shared = Shared {
        encoder,
        rarities: &rarities,
        translator: Translator::new(encoder)?,
        small_talk: embed(encoder, small_talk)?,
    };
    // No episode that is fitted to lies in the last fold, so that fold's ranker has them all.
    let requests = |set: &Set, fold: &dyn Fn(&Case) -> usize| {
        embed(encoder, set.cases.iter().map(|case| (case.clone(), fold(case))))
    };
    let asked = data
        .sets
        .iter()
        .map(|set| requests(set, &|case| folds[&*case.query]))
        .collect::<Result<Vec<_>, _>>()?;
    let mut episodes = Vec::new();
    for (set, own) in data.sets.iter().zip(&asked) {
        let others = data
            .sets
            .iter()
            .zip(&asked)
            .filter(|(other, _)| other.has_bodies() != set.has_bodies());
        let strangers: Vec<_> = others
            .flat_map(|(_, asked)| asked)
            .filter(|request| !request.skills().is_empty())
            .collect();
        let mut maker = Maker::new(set, own, &shared)?;
        maker.vary(&strangers)?;
        episodes.extend(maker.episodes);
    }
    let fitted_to = episodes.len();
    for set in &data.held_out {
        episodes.extend(Maker::new(set, &requests(set, &|_| FOLDS)?, &shared)?.episodes);
    }
    let without = |fold: usize| {
        stages::fit_ranker(
            &episodes[..fitted_to]
                .iter()
                .filter(|episode| episode.fold != fold)
                .collect::<Vec<_>>(),
        )
    };
    let rankers: Vec<Ranker> = (0..=FOLDS).into_par_iter().map(without).collect();

    let decide = |episode: &Episode| {
        episode.decide(&rankers[episode.fold], Strategy::Hybrid.default_threshold())
    };
    let decided: Vec<_> = episodes.par_iter().map(decide).collect();
    let mut validation = IndexMap::<String, Validation>::new();
    for (episode, (decision, encoded)) in episodes.into_iter().zip(decided) {
        let results = validation.entry(episode.situation).or_default();
        results.cases.push(episode.case);
        results.decisions.push(decision);
        results.encoded += usize::from(encoded);
    }
    let ranker =
        serde_json::to_string(&rankers[FOLDS]).unwrap_or_default().replace("],[", "],\n[") + "\n";
    Ok(Fitted { ranker, word_rarity: rarities.0.into_owned(), validation })
}

/// Each request's fold. A source stays together, or else a skill; a request that two sets share
/// has one fold.
fn folds(sets: &[Set]) -> FxHashMap<&str, usize> {
    let mut folds = FxHashMap::default();
    for set in sets {
        let mut groups = IndexMap::<&str, Vec<&Case>>::new();
        for case in &set.cases {
            let first_skill = || case.expected.as_ref()?.first();
            groups
                .entry(case.source.as_ref().or_else(first_skill).unwrap_or(&case.query))
                .or_default()
                .push(case);
        }
        groups.sort_by_cached_key(|name, cases| {
            (std::cmp::Reverse(cases.len()), xxh3_64(name.as_bytes()))
        });
        let mut sizes = [0; FOLDS];
        for cases in groups.into_values() {
            let fold = (0..FOLDS).min_by_key(|&fold| sizes[fold]).unwrap_or(0);
            sizes[fold] += cases.len();
            cases.iter().for_each(|case| _ = folds.entry(&*case.query).or_insert(fold));
        }
    }
    folds
}

/// The share of a set's requests that have each term.
fn request_shares(set: &Set) -> FxHashMap<u64, f32> {
    let mut shares = FxHashMap::default();
    for case in &set.cases {
        for term in
            words(&case.query).iter().map(|word| word.term).collect::<rustc_hash::FxHashSet<_>>()
        {
            *shares.entry(term).or_default() += 1.0 / set.cases.len() as f32;
        }
    }
    shares
}

fn count_rarities(skills: &[Skill], sets: &[Set]) -> RarityTable {
    let shares: Vec<_> = sets.iter().map(request_shares).collect();
    #[derive(Default)]
    struct Tally {
        skills: u32,
        summaries: u32,
        occurrences: u32,
        unspaced: bool,
    }
    let mut tallies = FxHashMap::<u64, Tally>::default();
    // A word of Japanese is rare or common among the skills that are written so.
    let mut unspaced_skills = 0;
    for skill in skills {
        let mut own = FxHashMap::<u64, Tally>::default();
        for (text, is_summary) in
            [(&skill.name, true), (&skill.description, true), (&skill.body, false)]
        {
            for word in words(text) {
                let tally = own.entry(word.term).or_default();
                tally.summaries |= u32::from(is_summary);
                tally.occurrences += 1;
                tally.unspaced = is_unspaced(word.text);
            }
        }
        unspaced_skills +=
            usize::from(own.values().filter(|tally| tally.unspaced).count() * 4 > own.len());
        for (term, own) in own {
            let tally = tallies.entry(term).or_default();
            tally.skills += 1;
            tally.summaries += own.summaries;
            tally.occurrences += own.occurrences;
            tally.unspaced = own.unspaced;
        }
    }
    RarityTable::new(tallies.into_iter().filter(|(_, tally)| tally.skills >= FEWEST_HOLDERS).map(
        |(term, tally)| {
            let among = if tally.unspaced { unspaced_skills } else { skills.len() } as f32;
            let rarity = |holders: u32| {
                (among / (holders as f32 + 0.5)).ln().clamp(0.0, Rarity::UNSEEN.in_summaries)
            };
            let least = shares
                .iter()
                .map(|shares| shares.get(&term).copied().unwrap_or(0.0))
                .fold(1.0, f32::min);
            let in_requests = (-least.ln()).min(Rarity::UNSEEN.in_requests);
            let repetition = (1.0 + tally.occurrences as f32 / tally.skills as f32).ln();
            (
                term,
                Rarity {
                    anywhere: rarity(tally.skills),
                    in_summaries: rarity(tally.summaries),
                    repetition,
                    in_requests,
                },
            )
        },
    ))
}
