//! Makes from labelled sets the situations that the ranker must handle: whole libraries, small
//! ones, taught ones, requests in a language that the library lacks, and requests for two skills.

use std::sync::Arc;

use fastrand::Rng;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::{Error, Set};
use crate::cases::Case;
use crate::encoder::{Encoder, Role};
use crate::index::meaning::REQUEST_WINDOW;
use crate::index::{Index, Material};
use crate::progress::Progress;
use crate::router::focus::views;
use crate::router::signals::rarity::RarityTable;
use crate::router::signals::{Inquiry, Sheet};
use crate::skill::Skill;
use crate::words::words;

/// Small libraries: their size, and how many of that size.
const SMALL: [(usize, usize); 6] = [(1, 100), (3, 100), (6, 30), (10, 80), (30, 50), (90, 12)];
/// Taught libraries: the most skills, the share of them taught, and the examples of each.
const TAUGHT: [(usize, f32, usize); 14] = [
    (150, 1.0, 20),
    (150, 1.0, 8),
    (150, 1.0, 2),
    (150, 0.5, 5),
    (150, 0.2, 1),
    (150, 0.1, 10),
    (40, 1.0, 10),
    (40, 0.5, 2),
    (40, 0.1, 3),
    (40, 0.3, 15),
    (12, 1.0, 4),
    (12, 0.3, 1),
    (12, 0.1, 5),
    (4, 0.5, 3),
];
/// One request in this many is also asked in a foreign language, and joined with another.
const FOREIGN_EVERY: usize = 6;
const JOINED_EVERY: usize = 12;
const JOINTS: [&str; 6] = [" and ", ", and then ", ". Also, ", ". ", "\n", ", then "];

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
}

/// A labelled request, ready to be asked.
#[derive(Clone)]
struct Request {
    case: Case,
    vector: Vec<f32>,
    fold: usize,
}

impl Request {
    fn skills(&self) -> &[String] {
        self.case.expected.as_deref().unwrap_or(&[])
    }

    fn needs_none(&self) -> bool {
        self.case.expected.as_ref().is_some_and(Vec::is_empty)
    }

    fn as_none(&self) -> Self {
        Self {
            case: Case { expected: Some(Vec::new()), kind: None, ..self.case.clone() },
            ..self.clone()
        }
    }
}

pub(super) struct Maker<'a> {
    set: &'a Set,
    encoder: &'a Encoder,
    rarities: &'a RarityTable,
    whole: Arc<Index>,
    requests: Vec<Request>,
    random: Rng,
    episodes: Vec<Episode>,
}

fn embed(encoder: &Encoder, labelled: Vec<(Case, usize)>) -> Result<Vec<Request>, Error> {
    let texts: Vec<String> =
        labelled.iter().map(|(case, _)| views(&case.query).swap_remove(0).into_owned()).collect();
    let vectors = encoder.embed(
        &texts.iter().map(String::as_str).collect::<Vec<_>>(),
        Role::Request,
        REQUEST_WINDOW,
    )?;
    let request = |(((case, fold), query), vector): (((Case, usize), String), &[f32])| Request {
        case: Case { query, ..case },
        vector: vector.to_vec(),
        fold,
    };
    Ok(labelled
        .into_iter()
        .zip(texts)
        .zip(vectors.chunks(encoder.dimension()))
        .map(request)
        .collect())
}

/// The text with each word replaced by one that no library has, in letters or in Han characters.
fn in_foreign_words(text: &str, unspaced: bool) -> String {
    let (first, gap, length) = if unspaced { (0x4e00, "", 2) } else { ('a' as u32, " ", 7) };
    let letters = if unspaced { 4000 } else { 26 };
    let foreign = |term: u64| {
        (0..length)
            .filter_map(|at| char::from_u32(first + (term >> (8 * at)) as u32 % letters))
            .collect::<String>()
    };
    words(text).iter().map(|word| foreign(word.term)).collect::<Vec<_>>().join(gap)
}

impl<'a> Maker<'a> {
    pub fn new(
        set: &'a Set,
        fold: impl Fn(&Case) -> usize,
        encoder: &'a Encoder,
        rarities: &'a RarityTable,
    ) -> Result<Self, Error> {
        let material = Material {
            skills: &set.skills,
            cases: &[],
            encoder: Some(encoder),
            known: &Default::default(),
            progress: &Progress::default(),
        };
        let whole = Arc::new(Index::in_memory(&material)?);
        let requests =
            embed(encoder, set.cases.iter().map(|case| (case.clone(), fold(case))).collect())?;
        let random = Rng::with_seed(xxh3_64(set.name.as_bytes()));
        let mut maker =
            Self { set, encoder, rarities, whole, requests, random, episodes: Vec::new() };
        maker.ask(&maker.whole.clone(), maker.requests.clone(), "");
        Ok(maker)
    }

    pub fn episodes(self) -> Vec<Episode> {
        self.episodes
    }

    /// Adds every other situation. `small_talk` needs no skill, unless the library is made for it.
    pub fn vary(&mut self, small_talk: &[Case], folds: usize) -> Result<(), Error> {
        let small_talk = embed(
            self.encoder,
            small_talk.iter().enumerate().map(|(at, case)| (case.clone(), at % folds)).collect(),
        )?;
        let joined = self.joined()?;
        let whole = self.whole.clone();
        self.ask(&whole, joined.clone(), "two requests joined");
        self.ask(&whole, small_talk.clone(), "small talk");
        let foreign = self.foreign(&self.requests.clone());
        self.ask(&whole, foreign, "foreign words");

        for (size, count) in SMALL {
            for round in 0..count {
                // Real libraries are often of one trade; neighbours by name stand in for that.
                let skills = self.pick_skills(size, round % 4 == 3);
                let index = self.library(&skills, &[])?;
                let (wanted, absent, nones) = self.requests_for(&skills, 5 + size.min(30) / 2);
                let absent: Vec<_> = absent.iter().map(Request::as_none).collect();
                let size = if round % 4 == 3 { format!("{size} akin") } else { size.to_string() };
                let foreign = self.foreign(&[&wanted[..], &nones].concat());
                let chatter = self.random.choose_multiple(small_talk.iter().cloned(), 1);
                let has = |name: &String| skills.iter().any(|skill| skill.name == *name);
                let pairs = joined
                    .iter()
                    .filter(|request| request.skills().iter().all(has))
                    .take(3)
                    .cloned()
                    .collect();
                self.ask(&index, [wanted, nones].concat(), &format!("library of {size}"));
                self.ask(&index, absent, "small library, skill absent");
                self.ask(&index, foreign, "small library, foreign words");
                self.ask(&index, chatter, "small library, small talk");
                self.ask(&index, pairs, "two requests joined");
            }
        }
        for (size, share, each) in [TAUGHT, TAUGHT].concat() {
            self.teach(size, share, each, &small_talk)?;
        }
        Ok(())
    }

    fn teach(
        &mut self,
        size: usize,
        share: f32,
        each: usize,
        small_talk: &[Request],
    ) -> Result<(), Error> {
        let skills = self.pick_skills(size, false);
        let mut lessons = Vec::new();
        let taught = self.random.choose_multiple(
            skills.iter().map(|skill| &skill.name),
            (share * skills.len() as f32).ceil() as usize,
        );
        for name in &taught {
            let own: Vec<_> = self
                .requests
                .iter()
                .filter(|request| request.skills() == [(*name).clone()])
                .collect();
            // Some are left to be asked.
            lessons.extend(
                self.random
                    .choose_multiple(&own, each.min(own.len() * 3 / 4))
                    .into_iter()
                    .map(|&request| request.clone()),
            );
        }
        let index = self.library(&skills, &lessons)?;
        let seen: FxHashSet<&str> = lessons.iter().map(|request| &*request.case.query).collect();
        let (mut wanted, absent, mut nones) = self.requests_for(&skills, (3 * size).clamp(40, 240));
        wanted.retain(|request| !seen.contains(&*request.case.query));
        nones.truncate(wanted.len() / 4);
        nones.extend(absent.iter().take(wanted.len() / 12).map(Request::as_none));
        nones.extend(self.random.choose_multiple(small_talk.iter().cloned(), 4));
        let is_taught = |request: &Request| {
            lessons.iter().any(|lesson| request.skills().contains(&lesson.skills()[0]))
        };
        let (taught, untaught): (Vec<_>, Vec<_>) = wanted.into_iter().partition(is_taught);
        self.ask(&index, [taught, nones].concat(), "taught skills");
        self.ask(&index, untaught.clone(), "untaught skills beside taught ones");
        let untouched = self.library(&skills, &[])?;
        self.ask(&untouched, untaught, "untaught skills before teaching");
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

    fn library(&self, skills: &[Skill], lessons: &[Request]) -> Result<Arc<Index>, Error> {
        let cases: Vec<Case> = lessons.iter().map(|request| request.case.clone()).collect();
        let known = self.whole.known_vectors().collect();
        let material = Material {
            skills,
            cases: &cases,
            encoder: Some(self.encoder),
            known: &known,
            progress: &Progress::default(),
        };
        Ok(Arc::new(Index::in_memory(&material)?))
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
                absent.push(request.clone());
            }
        }
        wanted.sort_by_key(|&(times, _)| times);
        (
            wanted.into_iter().take(count).map(|(_, request)| request.clone()).collect(),
            absent,
            nones,
        )
    }

    /// Some of `requests` with their meaning kept and their words lost.
    fn foreign(&mut self, requests: &[Request]) -> Vec<Request> {
        let translate = |request: &Request| {
            let query = (self.random.usize(..FOREIGN_EVERY) == 0)
                .then(|| in_foreign_words(&request.case.query, self.random.bool()))?;
            Some(Request { case: Case { query, ..request.case.clone() }, ..request.clone() })
        };
        requests
            .iter()
            .filter(|request| request.case.expected.is_some())
            .filter_map(translate)
            .collect()
    }

    fn joined(&mut self) -> Result<Vec<Request>, Error> {
        let is_simple =
            |request: &&Request| request.skills().len() == 1 && request.case.query.len() < 160;
        let mut simple: Vec<&Request> = self.requests.iter().filter(is_simple).collect();
        self.random.shuffle(&mut simple);
        simple.truncate(2 * self.requests.len() / JOINED_EVERY);
        simple.sort_by_key(|request| request.fold);
        let pairs = simple
            .chunks_exact(2)
            .filter(|pair| pair[0].fold == pair[1].fold && pair[0].skills() != pair[1].skills());
        let join = |(pair, joint): (&[&Request], &&str)| {
            let query =
                [pair[0].case.query.trim_end_matches(['.', '?']), joint, &pair[1].case.query]
                    .concat();
            let expected = Some([pair[0].skills(), pair[1].skills()].concat());
            (Case { query, expected, kind: Some("multi".into()), ..Case::default() }, pair[0].fold)
        };
        embed(self.encoder, pairs.zip(JOINTS.iter().cycle()).map(join).collect())
    }

    fn ask(&mut self, index: &Arc<Index>, requests: Vec<Request>, situation: &str) {
        let situation = if situation.is_empty() {
            self.set.name.clone()
        } else {
            format!("{}: {situation}", self.set.name)
        };
        let episode = |Request { case, vector, fold }: Request| {
            let mut inquiry = Inquiry::new(&case.query, index, self.rarities);
            let by_words = inquiry.sheet.clone();
            inquiry.add_meaning(&vector);
            let sheet = inquiry.sheet;
            Episode {
                index: index.clone(),
                case,
                by_words,
                sheet,
                fold,
                situation: situation.clone(),
            }
        };
        let made: Vec<Episode> = requests.into_par_iter().map(episode).collect();
        self.episodes.extend(made);
    }
}
