//! The meaning half of an index: vectors, and where each skill lies among them.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::background::Background;
use super::vectors::{Probe, Vectors, best, dot, quantize, spread};
use crate::encoder::{self, Encoder, Role, Window};
use crate::progress::{Progress, Unit};

const CARD_WINDOW: Window = Window { head: 128, tail: 0 };
/// People put the question before or after whatever they paste.
pub(crate) const REQUEST_WINDOW: Window = Window { head: 56, tail: 40 };
/// Texts embedded between two reports of progress.
const STEP: usize = 512;
/// Skills that stand for the whole library in its averages.
const SAMPLE: usize = 256;

/// Which vectors are which. The skills come first, in their order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rows {
    pub skills: Range<usize>,
    pub background_skills: Range<usize>,
    pub background_requests: Range<usize>,
    pub small_talk: Range<usize>,
    pub examples: Range<usize>,
}

impl Rows {
    /// Enough skills to tell what score is usual: a spread of the library's, and the background.
    pub fn sample(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        spread(self.skills.clone(), SAMPLE).chain(self.background_skills.clone())
    }
}

/// The mean and standard deviation of some scores.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Spread {
    pub mean: f32,
    pub deviation: f32,
}

impl Spread {
    pub fn of(scores: &[f32]) -> Self {
        let count = scores.len().max(1) as f32;
        let mean = scores.iter().sum::<f32>() / count;
        let variance = scores.iter().map(|score| (score - mean).powi(2)).sum::<f32>() / count;
        Self { mean, deviation: variance.sqrt().max(1e-4) }
    }

    pub fn z(&self, score: f32) -> f32 {
        (score - self.mean) / self.deviation
    }
}

/// Where a skill's vector lies. A skill that is near everything earns less by being near a request.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Placement {
    /// The distance from the centre of the skills.
    pub eccentricity: f32,
    /// The mean cosine to the background requests.
    pub usual_request: f32,
    /// The mean cosine to the nearest of them.
    pub nearest_requests: f32,
    /// The mean cosine to the nearest other skills.
    pub nearest_skills: f32,
}

/// Vectors that are known already, by the key of their text.
pub(crate) type Known<'a> = FxHashMap<u64, (&'a [i8], f32)>;

#[derive(Default)]
pub(super) struct Meaning {
    pub rows: Rows,
    pub dimension: usize,
    pub keys: Vec<u64>,
    pub scales: Vec<f32>,
    pub values: Vec<i8>,
    pub placements: Vec<Placement>,
    /// The mean of the sampled skills, then the mean of the background requests.
    pub centres: Vec<f32>,
    /// The cosines of unrelated texts under this encoder.
    pub unrelated: Spread,
    /// How many skills had to be embedded.
    pub embedded: usize,
}

impl Meaning {
    pub fn build(
        cards: &[String],
        examples: &[&str],
        encoder: &Encoder,
        known: &Known,
        progress: &Progress,
    ) -> Result<Self, encoder::Error> {
        let background = Background::load();
        let mut texts: Vec<(Role, &str)> = Vec::new();
        fn add<'a>(
            texts: &mut Vec<(Role, &'a str)>,
            role: Role,
            more: &'a [impl AsRef<str>],
        ) -> Range<usize> {
            texts.extend(more.iter().map(|text| (role, text.as_ref())));
            texts.len() - more.len()..texts.len()
        }
        let rows = Rows {
            skills: add(&mut texts, Role::Skill, cards),
            background_skills: add(&mut texts, Role::Skill, &background.skills),
            background_requests: add(&mut texts, Role::Request, &background.requests),
            small_talk: add(&mut texts, Role::Request, &background.small_talk),
            examples: add(&mut texts, Role::Request, examples),
        };
        let dimension = encoder.dimension();
        let mut meaning = Self {
            rows,
            dimension,
            keys: texts
                .iter()
                .map(|&(role, text)| xxh3_64_with_seed(text.as_bytes(), role as u64))
                .collect(),
            scales: vec![0.0; texts.len()],
            values: vec![0; texts.len() * dimension],
            ..Self::default()
        };
        meaning.fill(&texts, encoder, known, progress)?;
        meaning.place();
        Ok(meaning)
    }

    pub fn vectors(&self) -> Vectors<'_> {
        Vectors { values: &self.values, scales: &self.scales, dimension: self.dimension }
    }

    fn fill(
        &mut self,
        texts: &[(Role, &str)],
        encoder: &Encoder,
        known: &Known,
        progress: &Progress,
    ) -> Result<(), encoder::Error> {
        let dimension = self.dimension;
        let mut missing = Vec::new();
        for (row, key) in self.keys.iter().enumerate() {
            match known.get(key).filter(|(values, _)| values.len() == dimension) {
                Some(&(values, scale)) => {
                    self.values[row * dimension..][..dimension].copy_from_slice(values);
                    self.scales[row] = scale;
                }
                None => missing.push(row),
            }
        }
        self.embedded = missing.iter().filter(|row| self.rows.skills.contains(row)).count();
        let mut done = 0;
        for rows in
            missing.chunk_by(|&a, &b| texts[a].0 == texts[b].0).flat_map(|rows| rows.chunks(STEP))
        {
            progress.step("indexing", Unit::Items, done, missing.len() as u64);
            let role = texts[rows[0]].0;
            let window = if role == Role::Skill { CARD_WINDOW } else { REQUEST_WINDOW };
            let batch: Vec<&str> = rows.iter().map(|&row| texts[row].1).collect();
            for (&row, vector) in
                rows.iter().zip(encoder.embed(&batch, role, window)?.chunks(dimension))
            {
                self.scales[row] =
                    quantize(vector, &mut self.values[row * dimension..][..dimension]);
            }
            done += rows.len() as u64;
        }
        if done > 0 {
            progress.step("indexing", Unit::Items, done, done);
        }
        Ok(())
    }

    fn place(&mut self) {
        let (vectors, rows) = (self.vectors(), &self.rows);
        let to_requests = |probe: &Probe| vectors.dots(probe, rows.background_requests.clone());
        let unrelated =
            rows.background_skills.clone().flat_map(|row| to_requests(&vectors.probe(row)));
        let unrelated = Spread::of(&unrelated.collect::<Vec<_>>());
        let centre = vectors.mean(rows.sample());
        let nearest = |scored: Vec<(usize, f32)>, count| {
            best(scored, count).iter().map(|(_, cosine)| cosine).sum::<f32>() / count as f32
        };
        let placements = (0..rows.background_skills.end).into_par_iter().map(|row| {
            let (probe, vector) = (vectors.probe(row), vectors.restore(row));
            let requests = to_requests(&probe);
            let others = rows.sample().zip(vectors.dots(&probe, rows.sample()));
            let offset: Vec<f32> =
                vector.iter().zip(&centre).map(|(value, centre)| value - centre).collect();
            Placement {
                eccentricity: dot(&offset, &offset).sqrt().max(1e-3),
                usual_request: Spread::of(&requests).mean,
                nearest_requests: nearest(requests.into_iter().enumerate().collect(), 4),
                nearest_skills: nearest(others.filter(|&(other, _)| other != row).collect(), 8),
            }
        });
        let placements = placements.collect();
        self.centres = [centre, vectors.mean(rows.background_requests.clone())].concat();
        (self.placements, self.unrelated) = (placements, unrelated);
    }
}
