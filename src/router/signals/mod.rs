//! Gathers a request's candidates, and the evidence on each, into a [`Sheet`].

mod letters;
pub(crate) mod matches;
pub(crate) mod meaning;
pub(crate) mod query;
pub(crate) mod rarity;
pub(crate) mod wording;

use meaning::{APTNESS, MEANING, Meaning, TAUGHT};
use query::Query;
use rarity::RarityTable;
use wording::{QUERY_TERM, REQUEST, WORDS, Wording};

use crate::index::{Index, Search};
use crate::words::is_written_unspaced;

/// The candidates that word search gives.
const BY_WORDS: usize = 20;

/// Everything that the ranker knows of one request.
#[derive(Clone, Default)]
pub(crate) struct Sheet {
    pub request: [f32; REQUEST],
    pub terms: Vec<[f32; QUERY_TERM]>,
    /// The clause in which each term first stands.
    pub clauses: Vec<usize>,
    /// Weighs sums over terms, so that a long request is not surer for its length alone.
    pub scale: f32,
    /// Those that words found come first.
    pub rows: Vec<Row>,
    /// From 0 to 1: how little even the best skill has of the request's words.
    pub weakness: f32,
    pub has_meaning: bool,
    /// Whether the library's skills have bodies, on the whole.
    pub has_bodies: bool,
}

/// Everything that the ranker knows of one candidate.
#[derive(Clone, Default)]
pub(crate) struct Row {
    pub skill: usize,
    /// A run of numbers for each matched term, and for each matched pair.
    pub terms: Vec<f32>,
    pub pairs: Vec<f32>,
    pub words: [f32; WORDS],
    /// Each of the request's terms' part in the BM25 score.
    pub support: Vec<f32>,
    /// The weight of a trigger that the request has whole.
    pub trigger: Option<f32>,
    /// The share of the request that the skill says it is not for.
    pub exclusion: f32,
    pub cosine: f32,
    pub meaning: [f32; MEANING],
    /// Whether the skill is near in meaning at all, whatever its rivals do.
    pub aptness: [f32; APTNESS],
    /// For a skill in another script than the request: how much nearer in meaning it is than every
    /// candidate in the request's own script, in standard deviations.
    pub lead_across_scripts: f32,
    pub in_examples: f32,
    pub taught: Option<[f32; TAUGHT]>,
    /// From 0 to 1: how like the request is to an example on which the skill must not fire.
    pub warning: f32,
}

/// A sheet in the making: first from words, then, if need be, from meaning.
pub(crate) struct Inquiry<'a> {
    pub sheet: Sheet,
    request: &'a str,
    index: &'a Index,
    wording: Wording<'a>,
}

impl<'a> Inquiry<'a> {
    pub fn new(request: &'a str, index: &'a Index, rarities: &RarityTable) -> Self {
        let (wording, sheet) =
            Wording::start(Query::new(request, index, rarities), index, BY_WORDS);
        Self { sheet, request, index, wording }
    }

    pub fn add_meaning(&mut self, vector: &[f32], search: Search) {
        let meaning = Meaning::new(self.index, vector);
        let lessons = meaning.consult_examples(self.request);
        for skill in
            meaning.search(search).chain(lessons.iter().flat_map(|lessons| lessons.skills()))
        {
            self.wording.add(skill, &mut self.sheet);
        }
        meaning.describe(&mut self.sheet);
        self.compare_scripts();
        if let Some(lessons) = lessons {
            meaning.describe_examples(&lessons, &mut self.sheet);
        }
    }

    /// In a library of two scripts, only some skills have the chance to share the request's words.
    fn compare_scripts(&mut self) {
        let unspaced = is_written_unspaced(self.request);
        let is_alike =
            |row: &&mut Row| is_written_unspaced(self.index.description(row.skill)) == unspaced;
        let (alike, others): (Vec<_>, Vec<_>) = self.sheet.rows.iter_mut().partition(is_alike);
        if let Some(nearest) = alike.iter().map(|row| meaning::z_score(row)).reduce(f32::max) {
            others.into_iter().for_each(|row| {
                row.lead_across_scripts = (meaning::z_score(row) - nearest).clamp(0.0, 3.0)
            });
        }
    }
}

/// How far apart in meaning two skills are: 0 if alike, about 1 if unrelated.
pub(crate) fn distance_between(index: &Index, first: usize, second: usize) -> f32 {
    meaning::distance(index, index.vectors().cosine(first, second))
}

#[cfg(test)]
mod tests;
