//! The plain strategies, against which the default one is measured.

use rapidfuzz::fuzz::Args;
use rapidfuzz::fuzz::RatioBatchComparator;

use super::signals::meaning::relatedness;
use super::signals::query::Query;
use super::signals::rarity::RarityTable;
use crate::index::vectors::{Probe, best};
use crate::index::{Index, Search};
use crate::words::fold;

const TRIGGER_POINTS: f32 = 10.0;
const NAME_POINTS: f32 = 5.0;
/// The fuzzy strategy compares this many characters, because its cost grows with their square.
const FUZZY_CHARS: usize = 400;

/// Skills with their confidences, best first.
pub(super) type Scored = Vec<(usize, f32)>;

fn score_all(index: &Index, most: usize, score: impl Fn(usize) -> f32) -> Scored {
    let skills = (0..index.skill_count()).filter(|&skill| !index.is_explicit_only(skill));
    best(skills.map(|skill| (skill, score(skill))).filter(|&(_, score)| score > 0.0), most)
}

/// Points as a confidence: the name alone gives a third, one trigger a half.
pub(super) fn keyword(request: &str, index: &Index, most: usize) -> Scored {
    let request = fold(request);
    score_all(index, most, |skill| {
        let has = |phrase: &str| !phrase.is_empty() && request.contains(&fold(phrase));
        let name = index.name(skill);
        let points = TRIGGER_POINTS
            * index.triggers(skill).filter(|trigger| has(trigger)).count() as f32
            + NAME_POINTS * f32::from(has(name) || has(&name.replace('-', " ")));
        points / (points + TRIGGER_POINTS)
    })
}

pub(super) fn fuzzy(request: &str, index: &Index, most: usize) -> Scored {
    let letters = |text: &str| fold(text).chars().collect::<Vec<_>>();
    let mut request = letters(request);
    request.truncate(FUZZY_CHARS);
    score_all(index, most, |skill| {
        let texts =
            [index.name(skill), index.description(skill)].into_iter().chain(index.triggers(skill));
        texts.fold(0.0, |best, text| partial_ratio(&request, &letters(text), best)) as f32
    })
}

/// The best ratio of the shorter text to a stretch of the longer, or `best` if none beats that.
fn partial_ratio(a: &[char], b: &[char], mut best: f64) -> f64 {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let comparator = RatioBatchComparator::new(short.iter().copied());
    let mut start = 0;
    while let Some(window) =
        long.get(start..start + short.len()).filter(|window| !window.is_empty())
    {
        let ratio = comparator.similarity_with_args(window.iter().copied(), &Args::default());
        best = best.max(ratio);
        // A step of one character gains one match at most, so nearer windows cannot beat the best.
        start += 1 + ((best - ratio) * short.len() as f64 + 1e-6) as usize;
    }
    best
}

/// The score as a share of what the request's words could give.
pub(super) fn bm25(request: &str, index: &Index, most: usize) -> Scored {
    let query = Query::new(request, index, &RarityTable::SHIPPED);
    let share = |(skill, score)| (skill, score / (query.mass + 3.0));
    query.search(index, most).into_iter().map(share).collect()
}

pub(super) fn dense(vector: &[f32], index: &Index, most: usize, search: Search) -> Scored {
    let [nearest, _] = index.nearest_skills(&Probe::new(vector), [most, 0], search);
    nearest.into_iter().map(|(skill, cosine)| (skill, relatedness(index, cosine))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn skipping_windows_loses_no_match(short in "[abc]{1,8}", long in "[abcd]{8,60}") {
            let [short, long] = [short, long].map(|text| text.chars().collect::<Vec<_>>());
            let ratios = long.windows(short.len()).map(|window| rapidfuzz::fuzz::ratio(short.iter().copied(), window.iter().copied()));
            prop_assert!((partial_ratio(&short, &long, 0.0) - ratios.fold(0.0, f64::max)).abs() < 1e-9);
        }
    }
}
