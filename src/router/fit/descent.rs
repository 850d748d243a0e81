//! Fits a [`Scorer`] by gradient descent. Seeded, so the same data gives the same weights.

use crate::index::head::log_softmax;
use crate::router::network::{FLOORS, Input, LANES, Lanes, Member, Network, Scorer, member_score};

const BATCH: usize = 48;
const RATE: f32 = 0.008;
const MOMENTS: [f32; 2] = [0.9, 0.99];
/// A smaller share of the error is not worth a backward pass.
const NEGLIGIBLE: f32 = 2e-3;

/// Some inputs, of which the right ones should score highest.
pub(super) struct Choice<'a> {
    pub inputs: Vec<Input<'a>>,
    pub right: Vec<bool>,
    pub weight: f32,
}

impl<'a> Choice<'a> {
    /// A yes or no, as a choice between `input` and a score of zero.
    pub fn binary(input: Input<'a>, yes: bool, weight: f32) -> Self {
        Self { inputs: vec![input, Input::default()], right: vec![yes, !yes], weight }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub members: u64,
    pub epochs: usize,
    pub decay: f32,
}

/// `details` gives the length of a row in each set of details.
pub(super) fn fit(choices: &[Choice], details: [usize; 2], schedule: Schedule) -> Scorer {
    let choices: Vec<&Choice> = choices
        .iter()
        .filter(|choice| choice.right.contains(&true) && choice.right.contains(&false))
        .collect();
    let whole = choices
        .iter()
        .flat_map(|choice| &choice.inputs)
        .map(|input| input.whole.len())
        .max()
        .unwrap_or(0);
    Scorer(
        (0..schedule.members)
            .map(|seed| {
                fit_member(choices.clone(), [whole, details[0], details[1]], schedule, seed)
            })
            .collect(),
    )
}

fn fit_member(
    mut choices: Vec<&Choice>,
    widths: [usize; 3],
    schedule: Schedule,
    seed: u64,
) -> Member {
    let mut random = fastrand::Rng::with_seed(seed);
    let zeros = || {
        widths.map(|width| Network {
            weights: vec![[0.0; LANES]; if width == 0 { 0 } else { width + 2 }],
        })
    };
    let (mut member, mut gradient, mut mean, mut square) = (zeros(), zeros(), zeros(), zeros());
    for (network, width) in member.iter_mut().zip(widths) {
        for (row, weights) in network.weights.iter_mut().enumerate() {
            let range = if row == 0 { 0.1 } else { 1.0 / (width as f32).sqrt() };
            *weights = std::array::from_fn(|_| range * (2.0 * random.f32() - 1.0));
            weights[0] = if row == 0 { 0.5 } else { 0.0 };
        }
    }
    let steps = (schedule.epochs * choices.len().div_ceil(BATCH)) as f32;
    let mut step = 0.0;
    for _ in 0..schedule.epochs {
        random.shuffle(&mut choices);
        for batch in choices.chunks(BATCH) {
            batch.iter().for_each(|choice| add_gradient(&member, choice, &mut gradient));
            step += 1.0;
            let rate = RATE * (step / (0.05 * steps)).min(1.0 - step / steps);
            // Adam, with the decay kept out of the moments.
            for (((weight, slope), mean), square) in
                all(&mut member).zip(all(&mut gradient)).zip(all(&mut mean)).zip(all(&mut square))
            {
                let slope = std::mem::take(slope) + 1e-9;
                *mean += (1.0 - MOMENTS[0]) * (slope - *mean);
                *square += (1.0 - MOMENTS[1]) * (slope * slope - *square);
                *weight -= rate * (*mean / (square.sqrt() + 1e-4) + schedule.decay * *weight);
            }
        }
    }
    // Four decimals lose nothing that matters, and keep the file small.
    all(&mut member).for_each(|weight| *weight = (*weight * 1e4).round() / 1e4);
    member
}

fn all(member: &mut Member) -> impl Iterator<Item = &mut f32> {
    member.iter_mut().flat_map(|network| network.weights.as_flattened_mut())
}

/// The loss is the negative log of the probability that the right inputs have together.
fn add_gradient(member: &Member, choice: &Choice, gradient: &mut Member) {
    let mut among_all: Vec<f32> =
        choice.inputs.iter().map(|input| member_score(member, input)).collect();
    let mut among_right: Vec<f32> = among_all
        .iter()
        .zip(&choice.right)
        .map(|(&score, &right)| if right { score } else { -1e9 })
        .collect();
    log_softmax(&mut among_all);
    log_softmax(&mut among_right);
    for ((input, all), right) in choice.inputs.iter().zip(among_all).zip(among_right) {
        let error = all.exp() - right.exp();
        if error.abs() > NEGLIGIBLE {
            for ((network, gradient), (rows, scale)) in
                member.iter().zip(gradient.iter_mut()).zip(input.rows())
            {
                rows.chunks_exact(network.inputs().max(1)).for_each(|row| {
                    backward(network, row, choice.weight * error * scale, gradient)
                });
            }
        }
    }
}

fn backward(network: &Network, row: &[f32], error: f32, gradient: &mut Network) {
    let hidden = network.hidden(row);
    let errors: Lanes = std::array::from_fn(|lane| {
        if hidden[lane] > FLOORS[lane] { error * network.weights[0][lane] } else { 0.0 }
    });
    let add = |sums: &mut Lanes, factor: f32, values: &Lanes| {
        (0..LANES).for_each(|lane| sums[lane] += factor * values[lane])
    };
    add(&mut gradient.weights[0], error, &hidden);
    add(&mut gradient.weights[1], 1.0, &errors);
    gradient.weights[2..].iter_mut().zip(row).for_each(|(sums, &value)| add(sums, value, &errors));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::router::network::sigmoid;

    #[test]
    fn a_scorer_learns_the_odds_of_an_exclusive_or() {
        let input =
            |a: bool, b: bool| Input { whole: vec![a.into(), b.into()], ..Input::default() };
        // The rule holds nine times in ten.
        let choices: Vec<_> = (0..4000)
            .map(|n| (n % 2 == 0, n / 2 % 2 == 0, n / 4 % 10 != 0))
            .map(|(a, b, holds)| Choice::binary(input(a, b), (a != b) == holds, 1.0))
            .collect();
        let scorer = fit(&choices, [0, 0], Schedule { members: 1, epochs: 20, decay: 0.0 });
        assert!((sigmoid(scorer.score(&input(true, false))) - 0.9).abs() < 0.03);
        assert!((sigmoid(scorer.score(&input(true, true))) - 0.1).abs() < 0.03);
    }
}
