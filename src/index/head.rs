//! A softmax classifier over the skills that have examples, on the request's vector and words.
//!
//! One more class stands for everything else, so the classifier can say "none of mine". Each request
//! is scored only against the classes whose centres are nearest, which keeps training near linear.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::learned::Example;
use super::meaning::Meaning;
use super::vectors::{best, dot, spread, unit};
use crate::words::words;

const SHORTLIST: usize = 32;
const EPOCHS: usize = 8;
/// A class starts as this multiple of its centre, which is all that one or two examples can tell.
const PRIOR_SHARPNESS: f32 = 10.0;
/// Untaught skills that stand for "everything else".
const MOST_OTHER_SKILLS: usize = 256;
const MOST_WORDS: usize = 128;

/// A skill with examples. The first class is "everything else", with the examples for no skill.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Class {
    pub skill: u32,
    examples: [u32; 2],
}

impl Class {
    /// Its places among the examples.
    pub fn examples(&self) -> Range<usize> {
        self.examples[0] as usize..self.examples[1] as usize
    }
}

/// The weight of a word or word pair for a class whose examples have it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ClassTerm {
    term: u64,
    class: u32,
    rarity: f32,
    weight: f32,
    padding: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Head<'a> {
    pub classes: &'a [Class],
    /// The mean of all examples, each class's centre, then each class's weights.
    pub(super) vectors: &'a [f32],
    /// Sorted by term and class.
    pub(super) terms: &'a [ClassTerm],
    pub(super) dimension: usize,
}

/// A request as the classifier sees it.
struct Input {
    vector: Vec<f32>,
    /// Sorted.
    shortlist: Vec<usize>,
    /// A place in the terms, a place in the shortlist, and the term's value.
    terms: Vec<(u32, u32, f32)>,
}

fn features(text: &str) -> Vec<u64> {
    let mut terms: Vec<u64> = words(text).iter().take(MOST_WORDS).map(|word| word.term).collect();
    let pairs: Vec<u64> = terms.windows(2).map(|pair| pair[0].rotate_left(17) ^ pair[1]).collect();
    terms.extend(pairs);
    terms.sort_unstable();
    terms.dedup();
    terms
}

fn add_scaled(sum: &mut [f32], factor: f32, vector: &[f32]) {
    sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += factor * value);
}

/// Turns scores into log probabilities.
pub(crate) fn log_softmax(scores: &mut [f32]) {
    let most = scores.iter().copied().fold(f32::MIN, f32::max);
    let total = most + scores.iter().map(|score| (score - most).exp()).sum::<f32>().ln();
    scores.iter_mut().for_each(|score| *score -= total);
}

impl Head<'_> {
    fn row(&self, row: usize) -> &[f32] {
        self.vectors.get(row * self.dimension..(row + 1) * self.dimension).unwrap_or(&[])
    }

    fn centred(&self, vector: &[f32]) -> Vec<f32> {
        unit(vector.iter().zip(self.row(0)).map(|(value, mean)| value - mean).collect())
    }

    fn shortlist(&self, centred: &[f32]) -> Vec<usize> {
        let nearness =
            (1..self.classes.len()).map(|class| (class, dot(centred, self.row(1 + class))));
        best(nearness, SHORTLIST).into_iter().map(|(class, _)| class).collect()
    }

    fn input(&self, vector: Vec<f32>, features: &[u64], mut shortlist: Vec<usize>) -> Input {
        shortlist.push(0);
        shortlist.sort_unstable();
        shortlist.dedup();
        let (mut terms, mut length) = (Vec::new(), 1e-6);
        for &feature in features {
            let start = self.terms.partition_point(|entry| entry.term < feature);
            let entries = &self.terms
                [start..self.terms.partition_point(|entry| entry.term <= feature).max(start)];
            length += entries.first().map_or(0.0, |entry| entry.rarity.powi(2));
            for (listed, &class) in shortlist.iter().enumerate() {
                if let Ok(at) = entries.binary_search_by_key(&(class as u32), |entry| entry.class) {
                    terms.push(((start + at) as u32, listed as u32, entries[at].rarity));
                }
            }
        }
        terms.iter_mut().for_each(|term| term.2 /= f32::sqrt(length));
        Input { vector, shortlist, terms }
    }

    fn log_probabilities(&self, input: &Input) -> Vec<f32> {
        let weights = |class| self.row(1 + self.classes.len() + class);
        let mut scores: Vec<f32> =
            input.shortlist.iter().map(|&class| dot(&input.vector, weights(class))).collect();
        for &(term, listed, value) in &input.terms {
            scores[listed as usize] += value * self.terms[term as usize].weight;
        }
        log_softmax(&mut scores);
        scores
    }

    /// The log probability of "everything else", then of the likeliest other classes.
    pub fn classify(&self, text: &str, vector: &[f32]) -> Vec<(Class, f32)> {
        let centred = self.centred(vector);
        let shortlist = self.shortlist(&centred);
        let input = self.input(centred, &features(text), shortlist);
        let classes = input.shortlist.iter().filter_map(|&class| self.classes.get(class).copied());
        classes.zip(self.log_probabilities(&input)).collect()
    }
}

/// A [`Head`] as it is made.
#[derive(Default)]
pub(super) struct Trained {
    pub classes: Vec<Class>,
    pub vectors: Vec<f32>,
    pub terms: Vec<ClassTerm>,
}

/// Something to learn from.
struct Sample {
    row: usize,
    features: Vec<u64>,
    class: usize,
    /// The class that it must be kept from, if that is all that is known.
    rival: Option<usize>,
}

impl Trained {
    pub fn new(examples: &[Example], texts: &[&str], cards: &[String], meaning: &Meaning) -> Self {
        let mut head = Self::default();
        if examples.is_empty() {
            return head;
        }
        let samples = head.sample(examples, texts, cards, meaning);
        head.start(&samples, meaning);
        let view = head.view(meaning.dimension);
        let input = |sample: &Sample| {
            let vector = view.centred(&meaning.vectors().restore(sample.row));
            let mut shortlist =
                sample.rival.map_or_else(|| view.shortlist(&vector), |rival| vec![rival]);
            shortlist.push(sample.class);
            (view.input(vector, &sample.features, shortlist), sample.class)
        };
        let inputs = samples.par_iter().map(input).collect();
        head.descend(inputs, meaning.dimension);
        head
    }

    fn view(&self, dimension: usize) -> Head<'_> {
        Head { classes: &self.classes, vectors: &self.vectors, terms: &self.terms, dimension }
    }

    /// Sets out the classes, and gives the samples.
    fn sample(
        &mut self,
        examples: &[Example],
        texts: &[&str],
        cards: &[String],
        meaning: &Meaning,
    ) -> Vec<Sample> {
        let rows = &meaning.rows;
        self.classes = vec![Class { skill: Example::NO_SKILL, examples: [0, 0] }];
        let mut class_of = FxHashMap::from_iter([(Example::NO_SKILL, 0)]);
        let mut samples = Vec::new();
        let mut add = |row, text: &str, class, rival| {
            samples.push(Sample { row, features: features(text), class, rival })
        };
        for (at, (example, text)) in examples.iter().zip(texts).enumerate() {
            if example.verdict == Example::WRONG {
                if let Some(&rival) = class_of.get(&example.skill) {
                    add(rows.examples.start + at, text, 0, Some(rival));
                }
                continue;
            }
            let class = *class_of.entry(example.skill).or_insert_with(|| {
                add(
                    example.skill as usize,
                    &cards[example.skill as usize],
                    self.classes.len(),
                    None,
                );
                self.classes.push(Class { skill: example.skill, examples: [0, 0] });
                self.classes.len() - 1
            });
            let range = &mut self.classes[class].examples;
            *range = [if range[0] == range[1] { at as u32 } else { range[0] }, at as u32 + 1];
            add(rows.examples.start + at, text, class, None);
        }
        let untaught: Vec<usize> =
            rows.skills.clone().filter(|&at| !class_of.contains_key(&(at as u32))).collect();
        for skill in spread(0..untaught.len(), MOST_OTHER_SKILLS).map(|at| untaught[at]) {
            add(skill, &cards[skill], 0, None);
        }
        rows.background_requests.clone().for_each(|row| add(row, "", 0, None));
        samples
    }

    /// Sets the centres, the first weights, and which terms each class may weigh.
    fn start(&mut self, samples: &[Sample], meaning: &Meaning) {
        let (vectors, dimension) = (meaning.vectors(), meaning.dimension);
        self.vectors = vectors.mean(samples.iter().map(|sample| sample.row));
        let mut sums = vec![vec![0.0; dimension]; self.classes.len()];
        let mut holders = FxHashMap::<u64, Vec<u32>>::default();
        for sample in samples {
            add_scaled(
                &mut sums[sample.class],
                1.0,
                &self.view(dimension).centred(&vectors.restore(sample.row)),
            );
            sample
                .features
                .iter()
                .for_each(|&term| holders.entry(term).or_default().push(sample.class as u32));
        }
        // "Everything else" is all around, so it has no centre.
        sums[0].fill(0.0);
        let centres: Vec<f32> = sums.into_iter().flat_map(unit).collect();
        self.vectors.extend(&centres);
        self.vectors.extend(centres.iter().map(|value| PRIOR_SHARPNESS * value));
        for (term, mut classes) in holders {
            let rarity = (1.0 + samples.len() as f32 / classes.len() as f32).ln();
            classes.sort_unstable();
            classes.dedup();
            self.terms.extend(classes.iter().map(|&class| ClassTerm {
                term,
                class,
                rarity,
                weight: 0.0,
                padding: 0,
            }));
        }
        self.terms.par_sort_unstable_by_key(|entry| (entry.term, entry.class));
    }

    /// Stochastic gradient descent in a fixed order, so the same examples give the same weights.
    fn descend(&mut self, mut inputs: Vec<(Input, usize)>, dimension: usize) {
        let mut random = fastrand::Rng::with_seed(0);
        let steps = (EPOCHS * inputs.len()) as f32;
        let mut rate = 1.0;
        for _ in 0..EPOCHS {
            random.shuffle(&mut inputs);
            for (input, right) in &inputs {
                let mut pulls = self.view(dimension).log_probabilities(input);
                for (pull, &class) in pulls.iter_mut().zip(&input.shortlist) {
                    *pull = rate * (f32::from(class == *right) - pull.exp());
                    if pull.abs() > 1e-4 {
                        let weights =
                            &mut self.vectors[(1 + self.classes.len() + class) * dimension..];
                        add_scaled(weights, *pull, &input.vector);
                    }
                }
                for &(term, listed, value) in &input.terms {
                    self.terms[term as usize].weight += pulls[listed as usize] * value;
                }
                rate -= 1.0 / steps;
            }
        }
    }
}
