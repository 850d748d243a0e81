//! Makes from a labelled set the situations that the ranker must handle: the whole library, small
//! ones, taught ones, and requests that are foreign, double or for something else altogether.

use std::sync::Arc;

use fastrand::Rng;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::requests::{Request, Translator, joined, paraphrased};
use super::{Error, Set};
use crate::cases::Case;
use crate::encoder::Encoder;
use crate::index::meaning::Known;
use crate::index::{Index, Material, Search};
use crate::progress::Progress;
use crate::router::signals::rarity::RarityTable;
use crate::router::signals::{Inquiry, Sheet};
use crate::skill::Skill;

/// Small libraries: their size, and how many of that size.
const SMALL: [(usize, usize); 5] = [(1, 100), (3, 100), (10, 100), (30, 60), (90, 12)];
/// Taught libraries: the most skills, the share of them taught, and the examples of each.
#[rustfmt::skip]
const TAUGHT: [(usize, f32, usize); 18] = [
    (150, 1.0, 20), (150, 1.0, 8), (150, 1.0, 2), (150, 0.5, 5), (150, 0.2, 1), (150, 0.1, 10),
    (40, 1.0, 10), (40, 0.5, 2), (40, 0.1, 3), (40, 0.3, 15), (40, 0.5, 6), (40, 1.0, 1),
    (12, 1.0, 4), (12, 0.3, 1), (12, 0.1, 5), (12, 0.5, 20), (4, 0.5, 3), (4, 0.3, 8),
];
/// Requests from other trades that are put to the whole library.
const STRANGERS: usize = 1500;
/// Requests of one source that are put to the library without that source's skills.
const ABSENT_FOR_A_SOURCE: usize = 150;

const STUB_BYTES: usize = 80;

/// How far the requests of a situation are like those that a library really gets.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mix {
    /// The set as it is.
    Whole,
    /// A part of its library, with some of the requests for that part and for none.
    Sampled,

    /// Requests of one hard sort.
    Contrived,
}

/// One request against one library.
pub(super) struct Episode {
    pub index: Arc<Index>,
    pub case: Case,
    /// The sheet before the encoder has run, and after.
    pub by_words: Sheet,
    pub sheet: Sheet,
    pub fold: usize,
    /// The situation, under which its results are reported.
    pub situation: String,
    pub mix: Mix,
}

/// What every set's episodes are made with.
pub(super) struct Shared<'a> {
    pub encoder: &'a Encoder,
    pub rarities: &'a RarityTable,
    pub translator: Translator,
    pub small_talk: Vec<Request>,
}

impl Shared<'_> {
    fn index(&self, skills: &[Skill], cases: &[Case], known: &Known) -> Result<Arc<Index>, Error> {
        let material = Material {
            skills,
            cases,
            encoder: Some(self.encoder),
            known,
            progress: &Progress::default(),
            earlier: None,
        };
        Ok(Arc::new(Index::in_memory(&material)?))
    }
}

pub(super) struct Maker<'a> {
    set: &'a Set,
    requests: &'a [Request],
    shared: &'a Shared<'a>,
    whole: Arc<Index>,
    random: Rng,
    pub episodes: Vec<Episode>,
}

impl<'a> Maker<'a> {
    /// Starts with the set as it is.
    pub fn new(set: &'a Set, requests: &'a [Request], shared: &'a Shared) -> Result<Self, Error> {
        let whole = shared.index(&set.skills, &[], &Known::default())?;
        let random = Rng::with_seed(xxh3_64(set.name.as_bytes()));
        let mut maker =
            Self { set, requests, shared, whole: whole.clone(), random, episodes: Vec::new() };
        maker.ask(&whole, requests.to_vec(), Mix::Whole, "whole");
        Ok(maker)
    }

    /// Adds every other situation. No skill of the set is meant for `strangers`.
    pub fn vary(&mut self, strangers: &[&Request]) -> Result<(), Error> {
        let (whole, requests, shared) = (self.whole.clone(), self.requests, self.shared);
        let pairs = joined(requests, requests.len() / 12, shared.encoder, &mut self.random)?;
        self.ask(&whole, pairs, Mix::Contrived, "two requests joined");
        self.ask(&whole, shared.small_talk.clone(), Mix::Contrived, "small talk");
        let strangers = self
            .random
            .choose_multiple(strangers.iter().map(|request| request.as_none()), STRANGERS);
        let foreign = shared.translator.some_of(&[requests, &strangers].concat(), &mut self.random);
        self.ask(&whole, foreign, Mix::Contrived, "foreign words");
        self.ask(&whole, strangers, Mix::Contrived, "other trades");
        self.without_each_source()?;
        for (size, count) in SMALL {
            (0..count).try_for_each(|round| self.small(size, round))?;
        }
        TAUGHT.into_iter().try_for_each(|(size, share, each)| self.teach(size, share, each))
    }

    fn without_each_source(&mut self) -> Result<(), Error> {
        let sources: std::collections::BTreeSet<_> =
            self.requests.iter().filter_map(|request| request.case.source.as_ref()).collect();
        for source in sources {
            let own = || {
                self.requests.iter().filter(|request| request.case.source.as_ref() == Some(source))
            };
            let gone: FxHashSet<&String> = own()
                .flat_map(|request| request.skills().iter().chain(&request.case.not))
                .collect();
            let absent = own().filter(|request| !request.skills().is_empty()).map(Request::as_none);
            let absent = self.random.choose_multiple(absent, ABSENT_FOR_A_SOURCE);
            if absent.len() == ABSENT_FOR_A_SOURCE {
                let rest: Vec<Skill> = self
                    .set
                    .skills
                    .iter()
                    .filter(|skill| !gone.contains(&skill.name))
                    .cloned()
                    .collect();
                self.ask(&self.library(&rest, &[])?, absent, Mix::Contrived, "source removed");
            }
        }
        Ok(())
    }

    fn small(&mut self, size: usize, round: usize) -> Result<(), Error> {
        // Real libraries are often of one trade; neighbours by name stand in for that.
        let (akin, bare) = (round % 5 == 3, round % 5 == 4);
        let mut skills = self.pick_skills(size, akin);
        // Or some skills are stubs, a few words long, among full ones.
        let has_stubs = bare && round % 2 == 1;
        for skill in skills.iter_mut().step_by(1 + usize::from(has_stubs)).filter(|_| bare) {
            skill.body.clear();
            if has_stubs {
                skill.description.truncate(skill.description.floor_char_boundary(STUB_BYTES));
            }
        }
        let index = self.library(&skills, &[])?;
        let (wanted, absent, nones) = self.requests_for(&skills, 5 + size.min(30) / 2);
        let pairs = joined(&wanted, 2, self.shared.encoder, &mut self.random)?;
        let plain = [wanted, nones].concat();
        let foreign = self.shared.translator.some_of(&plain, &mut self.random);
        let reworded = paraphrased(&plain, self.shared.rarities, &mut self.random);
        let chatter = self.random.choose_multiple(self.shared.small_talk.iter().cloned(), 1);
        self.ask(
            &index,
            plain,
            Mix::Sampled,
            &if akin {
                "small, akin".into()
            } else if bare {
                "small, no bodies or some stubs".into()
            } else {
                format!("library of {size}")
            },
        );
        self.ask(&index, absent, Mix::Contrived, "small, skill absent");
        self.ask(&index, foreign, Mix::Contrived, "small, foreign words");
        self.ask(&index, reworded, Mix::Contrived, "small, reworded");
        self.ask(&index, chatter, Mix::Contrived, "small, small talk");
        self.ask(&index, pairs, Mix::Contrived, "small, two requests joined");
        Ok(())
    }

    fn teach(&mut self, size: usize, share: f32, each: usize) -> Result<(), Error> {
        let skills = self.pick_skills(size, false);
        let mut lessons = Vec::new();
        let taught = self.random.choose_multiple(
            skills.iter().map(|skill| &skill.name),
            (share * skills.len() as f32).ceil() as usize,
        );
        for &name in &taught {
            let own: Vec<&Case> = self
                .requests
                .iter()
                .filter(|request| request.skills() == [name.clone()])
                .map(|request| &request.case)
                .collect();
            // Some are left to be asked.
            lessons.extend(
                self.random
                    .choose_multiple(&own, each.min(own.len() * 3 / 4))
                    .into_iter()
                    .map(|&case| case.clone()),
            );
        }
        let index = self.library(&skills, &lessons)?;
        let (mut wanted, absent, mut nones) = self.requests_for(&skills, (4 * size).clamp(60, 360));
        wanted.retain(|request| lessons.iter().all(|lesson| lesson.query != request.case.query));
        nones.truncate(wanted.len() / 4);
        nones.extend(absent.into_iter().take(wanted.len() / 12));
        nones.extend(self.random.choose_multiple(self.shared.small_talk.iter().cloned(), 4));
        let (taught, untaught): (Vec<_>, Vec<_>) = wanted
            .into_iter()
            .partition(|request| request.skills().iter().any(|name| taught.contains(&name)));
        self.ask(&index, [taught, nones].concat(), Mix::Sampled, "taught skills");
        self.ask(&index, untaught.clone(), Mix::Contrived, "untaught skills, after teaching");
        self.ask(
            &self.library(&skills, &[])?,
            untaught,
            Mix::Contrived,
            "untaught skills, before teaching",
        );
        Ok(())
    }

    /// Skills in the order of their names, among those that requests ask for.
    fn pick_skills(&mut self, count: usize, neighbours: bool) -> Vec<Skill> {
        let asked: FxHashSet<&String> = self.requests.iter().flat_map(Request::skills).collect();
        let mut skills: Vec<&Skill> =
            self.set.skills.iter().filter(|skill| asked.contains(&skill.name)).collect();
        if neighbours {
            skills.drain(..self.random.usize(..=skills.len().saturating_sub(count)));
        } else {
            self.random.shuffle(&mut skills);
        }
        skills.truncate(count);
        skills.sort_by_key(|skill| &skill.name);
        skills.into_iter().cloned().collect()
    }

    fn library(&self, skills: &[Skill], lessons: &[Case]) -> Result<Arc<Index>, Error> {
        self.shared.index(skills, lessons, &self.whole.known_vectors().collect())
    }

    /// Up to `count` requests for `skills`, spread evenly over them, and fewer for other skills and for none.
    fn requests_for(
        &mut self,
        skills: &[Skill],
        count: usize,
    ) -> (Vec<Request>, Vec<Request>, Vec<Request>) {
        let names: FxHashSet<&String> = skills.iter().map(|skill| &skill.name).collect();
        let mut shuffled: Vec<&Request> = self.requests.iter().collect();
        self.random.shuffle(&mut shuffled);
        let mut times = FxHashMap::<&String, usize>::default();
        let (mut wanted, mut absent, mut nones) = (Vec::new(), Vec::new(), Vec::new());
        for request in shuffled {
            if let Some(name) = request.skills().iter().find(|name| names.contains(name)) {
                let times = times.entry(name).or_default();
                *times += 1;
                wanted.push((*times, request));
            } else if request.needs_none() && nones.len() < count / 2 {
                nones.push(request.clone());
            } else if !request.skills().is_empty() && absent.len() < count / 3 {
                absent.push(request.as_none());
            }
        }
        wanted.sort_by_key(|&(times, _)| times);
        (
            wanted.into_iter().take(count).map(|(_, request)| request.clone()).collect(),
            absent,
            nones,
        )
    }

    fn ask(&mut self, index: &Arc<Index>, requests: Vec<Request>, mix: Mix, situation: &str) {
        let situation = format!("{}: {situation}", self.set.name);
        let episode = |Request { case, vector, fold }: Request| {
            let mut inquiry = Inquiry::new(&case.query, index, self.shared.rarities);
            let by_words = inquiry.sheet.clone();
            inquiry.add_meaning(&vector, Search::Exact);
            let sheet = inquiry.sheet;
            Episode {
                index: index.clone(),
                case,
                by_words,
                sheet,
                fold,
                situation: situation.clone(),
                mix,
            }
        };
        let made: Vec<Episode> = requests.into_par_iter().map(episode).collect();
        self.episodes.extend(made);
    }
}
