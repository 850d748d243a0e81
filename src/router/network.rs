//! The small networks that the ranker is made of.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::index::vectors::with_best_simd;

/// The hidden units, and one more lane that passes a plain weighted sum through.
pub(super) const LANES: usize = 16;
pub(super) type Lanes = [f32; LANES];

/// Maps a row of numbers to one, through one hidden layer.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Network {
    /// The output weights, the biases, then the weights of each input.
    pub weights: Vec<Lanes>,
}

/// The floor of each lane: a rectifier, except for the first.
pub(super) const FLOORS: Lanes = {
    let mut floors = [0.0; LANES];
    floors[0] = f32::MIN;
    floors
};

impl Network {
    #[inline(always)]
    pub fn hidden(&self, row: &[f32]) -> Lanes {
        let mut sums = self.weights[1];
        for (value, weights) in row.iter().zip(&self.weights[2..]) {
            for lane in 0..LANES {
                sums[lane] += value * weights[lane];
            }
        }
        std::array::from_fn(
            |lane| if sums[lane] > FLOORS[lane] { sums[lane] } else { FLOORS[lane] },
        )
    }

    /// The rows that lie end to end in `rows`. A network without weights reads none.
    pub fn split<'a>(&self, rows: &'a [f32]) -> std::slice::ChunksExact<'a, f32> {
        rows.chunks_exact(
            self.weights.len().checked_sub(2).filter(|&inputs| inputs > 0).unwrap_or(usize::MAX),
        )
    }

    /// The sum of the outputs for `rows`.
    #[inline(always)]
    fn sum(&self, rows: &[f32]) -> f32 {
        let mut total = [0.0; LANES];
        for row in self.split(rows) {
            let hidden = self.hidden(row);
            (0..LANES).for_each(|lane| total[lane] += hidden[lane]);
        }
        total
            .iter()
            .zip(self.weights.first().into_iter().flatten())
            .map(|(hidden, weight)| hidden * weight)
            .sum()
    }
}

/// What a [`Scorer`] scores: one row on the whole, and two sets of rows on its details.
#[derive(Default)]
pub(super) struct Input<'a> {
    pub whole: Vec<f32>,
    pub details: [Cow<'a, [f32]>; 2],
    /// Weighs the details.
    pub scale: f32,
    /// Is added to the score as it is.
    pub offset: f32,
}

impl Input<'_> {
    /// The rows for each network of a member, and their weight.
    pub fn rows(&self) -> [(&[f32], f32); 3] {
        [(&self.whole, 1.0), (&self.details[0], self.scale), (&self.details[1], self.scale)]
    }
}

/// A network for the whole, and one for each set of details.
pub(super) type Member = [Network; 3];

pub(super) fn member_score(member: &Member, input: &Input) -> f32 {
    with_best_simd(
        #[inline(always)]
        || {
            let mut score = input.offset;
            for (network, (rows, scale)) in member.iter().zip(input.rows()) {
                score += scale * network.sum(rows);
            }
            score
        },
    )
}

/// The mean of some members that were fitted from different starts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Scorer(pub Vec<Member>);

impl Scorer {
    pub fn score(&self, input: &Input) -> f32 {
        self.0.iter().map(|member| member_score(member, input)).sum::<f32>()
            / self.0.len().max(1) as f32
    }
}

pub(super) fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
