//! Fits a [`Scorer`] by gradient descent. Seeded, so the same data gives the same weights.

use crate::index::head::log_softmax;
use crate::router::network::{FLOORS, Input, LANES, Lanes, Member, Network, Scorer, member_score};

const BATCH: usize = 48;
const RATE: f32 = 0.01;
const LINEAR_DECAY: f32 = 0.02;
const MOMENTS: [f32; 2] = [0.9, 0.99];
/// A smaller share of the error is not worth a backward pass.
const NEGLIGIBLE: f32 = 2e-4;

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

/// How one member of a scorer is fitted.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub epochs: usize,
    /// How hard the hidden units are drawn toward zero. Without any, the member is a weighted sum.
    pub hidden_decay: Option<f32>,
    /// The length of a row in each set of details, or 0 to leave the set unread.
    pub details: [usize; 2],
}

/// Fits one member for each of `plans`.
pub(super) fn fit(choices: &[Choice], plans: &[Plan]) -> Scorer {
    let is_a_choice =
        |choice: &&Choice| choice.right.contains(&true) && choice.right.contains(&false);
    let choices: Vec<&Choice> = choices.iter().filter(is_a_choice).collect();
    let whole = choices
        .iter()
        .flat_map(|choice| &choice.inputs)
        .map(|input| input.whole.len())
        .max()
        .unwrap_or(0);
    Scorer(
        plans
            .iter()
            .zip(0..)
            .map(|(plan, seed)| fit_member(choices.clone(), whole, plan, seed))
            .collect(),
    )
}

fn fit_member(mut choices: Vec<&Choice>, whole: usize, plan: &Plan, seed: u64) -> Member {
    let widths = [whole, plan.details[0], plan.details[1]];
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
            let range = if plan.hidden_decay.is_some() { range } else { 0.0 };
            *weights = std::array::from_fn(|_| range * (2.0 * random.f32() - 1.0));
            weights[0] = if row == 0 { 1.0 } else { 0.0 };
        }
    }
    let steps = (plan.epochs * choices.len().div_ceil(BATCH)) as f32;
    let mut step = 0.0;
    for _ in 0..plan.epochs {
        random.shuffle(&mut choices);
        for batch in choices.chunks(BATCH) {
            batch.iter().for_each(|choice| add_gradient(&member, choice, &mut gradient));
            step += 1.0;
            let rate = RATE * (step / (0.05 * steps)).min(1.0 - step / steps);
            // Adam, with the decay kept out of the moments.
            for (at, (((weight, slope), mean), square)) in all(&mut member)
                .zip(all(&mut gradient))
                .zip(all(&mut mean))
                .zip(all(&mut square))
                .enumerate()
            {
                let decay = plan.hidden_decay.filter(|_| at % LANES != 0).unwrap_or(LINEAR_DECAY);
                let slope = std::mem::take(slope);
                // A dead unit's moments would sink into subnormal numbers, which are slow.
                if slope == 0.0 {
                    continue;
                }
                *mean += (1.0 - MOMENTS[0]) * (slope - *mean);
                *square += (1.0 - MOMENTS[1]) * (slope * slope - *square);
                *weight -= rate * (*mean / (square.sqrt() + 1e-4) + decay * *weight);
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
    let mut errors: Vec<f32> =
        among_all.iter().zip(among_right).map(|(all, right)| all.exp() - right.exp()).collect();
    // Small errors are passed on to the largest, since errors that do not sum to zero bias every weight.
    let small: f32 =
        errors.iter_mut().filter(|error| error.abs() < NEGLIGIBLE).map(std::mem::take).sum();
    errors
        .iter_mut()
        .max_by(|a, b| a.total_cmp(b))
        .filter(|error| **error > 0.0)
        .into_iter()
        .for_each(|error| *error += small);
    for (input, error) in choice.inputs.iter().zip(errors) {
        if error != 0.0 {
            for ((network, gradient), (rows, scale)) in
                member.iter().zip(gradient.iter_mut()).zip(input.rows())
            {
                network.split(rows).for_each(|row| {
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
        let scorer =
            fit(&choices, &[Plan { epochs: 20, hidden_decay: Some(0.0), details: [0, 0] }]);
        assert!((sigmoid(scorer.score(&input(true, false))) - 0.9).abs() < 0.03);
        assert!((sigmoid(scorer.score(&input(true, true))) - 0.1).abs() < 0.03);
    }
}
