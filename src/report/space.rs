//! How alike the requests of a sample are, by meaning and by words.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, Axis, s};

use super::key_words::Vocabulary;
use crate::encoder::{self, Encoder, Role, Window};
use crate::progress::{Progress, Unit};

/// A request shows its topic early, and a short window bounds the time that a report takes.
const WINDOW: Window = Window { head: 48, tail: 0 };
const TEXTS_PER_STEP: usize = 512;
/// The part of a similarity that comes from shared words. Meaning gives the rest.
const WORDS_WEIGHT: f32 = 0.3;

pub(super) struct Space<'a> {
    vocabulary: Vocabulary<'a>,
    /// A unit vector for each text, if there is an encoder.
    meaning: Option<Array2<f32>>,
}

impl<'a> Space<'a> {
    /// The last `generic` texts are unrelated requests. Taking away their mean leaves cosines near
    /// 0 for unrelated texts with any encoder. The log's own mean would erase its largest topic.
    pub fn new(
        texts: &'a [&'a str],
        generic: usize,
        encoder: Option<&Encoder>,
        progress: &Progress,
    ) -> Result<Self, encoder::Error> {
        let mut meaning = encoder.map(|encoder| embed(encoder, texts, progress)).transpose()?;
        if let Some(vectors) = &mut meaning {
            let centre = vectors.slice(s![texts.len() - generic.., ..]).sum_axis(Axis(0))
                / generic.max(1) as f32;
            for mut vector in vectors.rows_mut() {
                vector -= &centre;
                vector /= vector.dot(&vector).sqrt().max(f32::EPSILON);
            }
        }
        Ok(Self { vocabulary: Vocabulary::new(texts), meaning })
    }

    /// The mean similarity at which two groups of requests are one topic.
    pub fn same_topic(&self) -> f32 {
        if self.meaning.is_some() { 0.32 } else { 0.15 }
    }

    /// The similarity of each two of the first `count` texts.
    pub fn pairwise(&self, count: usize) -> Array2<f32> {
        let mut similarity = self.vocabulary.pairwise(count);
        if let Some(vectors) = &self.meaning {
            let first = vectors.slice(s![..count, ..]);
            general_mat_mul(1.0 - WORDS_WEIGHT, &first, &first.t(), WORDS_WEIGHT, &mut similarity);
        }
        similarity
    }

    /// Each text's mean similarity with the texts `members`.
    pub fn towards(&self, members: &[usize]) -> Vec<f32> {
        let by_words = self.vocabulary.towards(members);
        let Some(vectors) = &self.meaning else { return by_words.to_vec() };
        let mean = vectors.select(Axis(0), members).sum_axis(Axis(0)) / members.len() as f32;
        (vectors.dot(&mean) * (1.0 - WORDS_WEIGHT) + by_words * WORDS_WEIGHT).to_vec()
    }

    pub fn key_words(&self, members: &[usize]) -> Vec<String> {
        self.vocabulary.key_words(members)
    }
}

fn embed(
    encoder: &Encoder,
    texts: &[&str],
    progress: &Progress,
) -> Result<Array2<f32>, encoder::Error> {
    let dimension = encoder.dimension();
    let mut flat = Vec::with_capacity(texts.len() * dimension);
    for chunk in texts.chunks(TEXTS_PER_STEP) {
        flat.extend(encoder.embed(chunk, Role::Request, WINDOW)?);
        progress.step(
            "clustering",
            Unit::Items,
            (flat.len() / dimension) as u64,
            texts.len() as u64,
        );
    }
    Ok(Array2::from_shape_fn((texts.len(), dimension), |(text, at)| flat[text * dimension + at]))
}
