//! Labelled requests with their vectors, and the variations that are made from them.

use fastrand::Rng;

use super::Error;
use crate::cases::Case;
use crate::encoder::{Encoder, Role};
use crate::index::meaning::REQUEST_WINDOW;
use crate::index::vectors::unit;
use crate::router::focus::views;
use crate::router::signals::rarity::RarityTable;
use crate::words::{Word, is_unspaced, words};

/// Rows of one request in English and then in other languages.
const TRANSLATIONS: &str = include_str!("../../../models/translations.json");
/// One request in this many is also asked in a foreign language.
const FOREIGN_EVERY: usize = 5;
const PARAPHRASED_EVERY: usize = 3;
/// One word in this many survives translation, as names and technical terms do.
const LOANWORD_EVERY: usize = 8;
const JOINTS: [&str; 8] =
    [" and ", " and ", ", and ", ", and then ", ". Also, ", ". ", "\n", ", then "];
const LONGEST_JOINED_BYTES: usize = 160;

/// A labelled request, ready to be asked.
#[derive(Clone)]
pub(super) struct Request {
    pub case: Case,
    pub vector: Vec<f32>,
    pub fold: usize,
}

impl Request {
    pub fn skills(&self) -> &[String] {
        self.case.expected.as_deref().unwrap_or(&[])
    }

    pub fn needs_none(&self) -> bool {
        self.case.expected.as_ref().is_some_and(Vec::is_empty)
    }

    /// The same request, put to a library that lacks its skill.
    pub fn as_none(&self) -> Self {
        let case = Case { expected: Some(Vec::new()), kind: None, ..self.case.clone() };
        Self { case, ..self.clone() }
    }
}

/// Embeds cases, each with its fold, as the router would read them.
pub(super) fn embed(
    encoder: &Encoder,
    labelled: impl Iterator<Item = (Case, usize)>,
) -> Result<Vec<Request>, Error> {
    let unembedded = |(case, fold): (Case, usize)| {
        let query = views(&case.query).swap_remove(0).into_owned();
        Request { case: Case { query, ..case }, vector: Vec::new(), fold }
    };
    let mut requests: Vec<Request> = labelled.map(unembedded).collect();
    let texts: Vec<&str> = requests.iter().map(|request| &*request.case.query).collect();
    let vectors = encoder.embed(&texts, Role::Request, REQUEST_WINDOW)?;
    for (request, vector) in requests.iter_mut().zip(vectors.chunks(encoder.dimension())) {
        request.vector = vector.to_vec();
    }
    Ok(requests)
}

/// At most `most` requests for two skills, each made of two of `requests`.
pub(super) fn joined(
    requests: &[Request],
    most: usize,
    encoder: &Encoder,
    random: &mut Rng,
) -> Result<Vec<Request>, Error> {
    let is_simple = |request: &&Request| {
        request.skills().len() == 1 && request.case.query.len() < LONGEST_JOINED_BYTES
    };
    let mut simple: Vec<&Request> = requests.iter().filter(is_simple).collect();
    random.shuffle(&mut simple);
    simple.sort_by_key(|request| request.fold);
    let pairs = simple
        .chunks_exact(2)
        .filter(|pair| pair[0].fold == pair[1].fold && pair[0].skills() != pair[1].skills());
    let join = |pair: &[&Request]| {
        let joint = JOINTS[random.usize(..JOINTS.len())];
        let query =
            [pair[0].case.query.trim_end_matches(['.', '?']), joint, &pair[1].case.query].concat();
        let expected = Some([pair[0].skills(), pair[1].skills()].concat());
        (Case { query, expected, kind: Some("multi".into()), ..Case::default() }, pair[0].fold)
    };
    let all: Vec<_> = pairs.map(join).collect();
    embed(encoder, random.choose_multiple(all, most).into_iter())
}

/// Some of `requests` as a user might put them who has not read the skill: the meaning is the same,
/// but most telling words are swapped for unknown ones, or for another request's.
pub(super) fn paraphrased(
    requests: &[Request],
    rarities: &RarityTable,
    random: &mut Rng,
) -> Vec<Request> {
    let is_telling = |word: &Word| rarities.get(word.term).is_none_or(|rarity| !rarity.is_filler());
    let paraphrase = |request: &Request| {
        let other = random.choice(requests).filter(|_| random.usize(..PARAPHRASED_EVERY) == 0)?;
        let stray: Vec<Word> = words(&other.case.query).into_iter().filter(is_telling).collect();
        let reword = |word: Word<'_>| match random.usize(..4) {
            _ if !is_telling(&word) => Some(word.text.to_owned()),
            0 => Some(word.text.to_owned()),
            1 => random.choice(&stray).map(|word| word.text.to_owned()),
            _ => Some(format!("x{:x}", word.term as u16)),
        };
        let query =
            words(&request.case.query).into_iter().filter_map(reword).collect::<Vec<_>>().join(" ");
        Some(Request { case: Case { query, ..request.case.clone() }, ..request.clone() })
    };
    requests
        .iter()
        .filter(|request| request.case.expected.is_some())
        .filter_map(paraphrase)
        .collect()
}

/// Stands in for translation: it swaps a request's words for ones that no library has, and moves
/// its vector as a real translation of some other request did.
pub(super) struct Translator {
    /// Each with whether its language is written without spaces.
    shifts: Vec<(Vec<f32>, bool)>,
}

impl Translator {
    pub fn new(encoder: &Encoder) -> Result<Self, Error> {
        let mut shifts = Vec::new();
        for row in serde_json::from_str::<Vec<Vec<&str>>>(TRANSLATIONS).unwrap_or_default() {
            let vectors = encoder.embed(&row, Role::Request, REQUEST_WINDOW)?;
            for (text, vector) in row.iter().zip(vectors.chunks(encoder.dimension())).skip(1) {
                shifts.push((
                    vector.iter().zip(&vectors).map(|(to, from)| to - from).collect(),
                    is_unspaced(text),
                ));
            }
        }
        Ok(Self { shifts })
    }

    /// Translates a few of `requests`.
    pub fn some_of(&self, requests: &[Request], random: &mut Rng) -> Vec<Request> {
        let translate = |request: &Request| {
            let (shift, unspaced) =
                random.choice(&self.shifts).filter(|_| random.usize(..FOREIGN_EVERY) == 0)?;
            let (first, letters, length, gap) =
                if *unspaced { ('一', 4000, 2, "") } else { ('a', 26, 7, " ") };
            let mut query = String::new();
            for word in words(&request.case.query) {
                if word.text.is_ascii() && random.usize(..LOANWORD_EVERY) == 0 {
                    query += &format!(" {} ", word.text);
                } else {
                    query.extend((0..length).filter_map(|at| {
                        char::from_u32(first as u32 + (word.term >> (8 * at)) as u32 % letters)
                    }));
                    query += gap;
                }
            }
            let vector = unit(
                request.vector.iter().zip(shift).map(|(value, shift)| value + shift).collect(),
            );
            Some(Request {
                case: Case { query, ..request.case.clone() },
                vector,
                fold: request.fold,
            })
        };
        requests
            .iter()
            .filter(|request| request.case.expected.is_some())
            .filter_map(translate)
            .collect()
    }
}
