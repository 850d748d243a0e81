//! Finds skills whose descriptions say nearly the same, in time linear in the library.
//!
//! Two such descriptions share their rarest words, so each skill is compared only with a few
//! others that have one of those words among their own rarest.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::skill::Skill;
use crate::words::words;

/// The cosine, over words weighted by rarity, from which two skills count as alike.
const ALIKE: f32 = 0.6;
const RAREST_TERMS: usize = 6;
/// How many skills on each side of it a skill meets in the list for one term.
const NEIGHBOURS: usize = 4;

/// The distinct terms of what a skill says about itself. One that never fires by itself has none.
pub(super) fn terms(skill: &Skill) -> Vec<u64> {
    let texts = [Some(&skill.description), skill.when_to_use.as_ref()];
    let texts = texts.into_iter().flatten().filter(|_| !skill.explicit_only);
    let mut terms: Vec<u64> = texts.flat_map(|text| words(text)).map(|word| word.term).collect();
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// Each skill that has a look-alike, with the closest one and their similarity. No pair is repeated.
pub(super) fn pairs(skills: &[&[u64]]) -> Vec<(usize, usize, f32)> {
    let mut counts: FxHashMap<u64, usize> = FxHashMap::default();
    skills.iter().copied().flatten().for_each(|&term| *counts.entry(term).or_default() += 1);
    let (vectors, rarest): (Vec<_>, Vec<_>) = skills
        .par_iter()
        .map(|terms| {
            let counted: Vec<_> = terms.iter().map(|term| (counts[term], *term)).collect();
            let mut shared: Vec<_> = counted.iter().filter(|(count, _)| *count > 1).collect();
            shared.sort_unstable();
            let rarest: Vec<u64> =
                shared.iter().take(RAREST_TERMS).map(|(_, term)| *term).collect();
            (unit_vector(&counted, skills.len()), rarest)
        })
        .unzip();

    let mut lists: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
    for (skill, terms) in rarest.iter().enumerate() {
        terms.iter().for_each(|&term| lists.entry(term).or_default().push(skill));
    }
    let closest = |skill: usize| {
        let neighbours = rarest[skill].iter().flat_map(|term| {
            let list = &lists[term];
            let at = list.partition_point(|&other| other < skill);
            &list[at.saturating_sub(NEIGHBOURS)..list.len().min(at + NEIGHBOURS + 1)]
        });
        let mut others: Vec<usize> = neighbours.copied().filter(|&other| other != skill).collect();
        others.sort_unstable();
        others.dedup();
        let scored = others.into_iter().map(|other| (other, dot(&vectors[skill], &vectors[other])));
        let (other, similarity) = scored.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (similarity >= ALIKE).then_some((skill.min(other), skill.max(other), similarity))
    };
    let mut pairs: Vec<_> = (0..skills.len()).into_par_iter().filter_map(closest).collect();
    pairs.sort_unstable_by_key(|&(one, other, _)| (one, other));
    pairs.dedup_by_key(|&mut (one, other, _)| (one, other));
    pairs
}

/// Weighs terms, each given with how many of the library's skills have it.
fn unit_vector(counted: &[(usize, u64)], library: usize) -> Vec<(u64, f32)> {
    let weight = |count: usize| (library as f32 / count as f32).ln_1p();
    let length = counted.iter().map(|&(count, _)| weight(count).powi(2)).sum::<f32>().sqrt();
    counted.iter().map(|&(count, term)| (term, weight(count) / length)).collect()
}

/// The dot product of two vectors sorted by term.
fn dot(a: &[(u64, f32)], b: &[(u64, f32)]) -> f32 {
    let (mut i, mut j, mut sum) = (0, 0, 0.0);
    while let (Some(x), Some(y)) = (a.get(i), b.get(j)) {
        sum += if x.0 == y.0 { x.1 * y.1 } else { 0.0 };
        i += usize::from(x.0 <= y.0);
        j += usize::from(y.0 <= x.0);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_pairs_that_comparing_everything_finds() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut skills: Vec<Vec<u64>> = Vec::new();
        for number in 0..600 {
            // Common words are small numbers. Every tenth skill is a reworded earlier one.
            let word = |random: &mut fastrand::Rng| 3000f64.powf(random.f64()) as u64;
            let mut terms: Vec<u64> = (0..24).map(|_| word(&mut random)).collect();
            if number % 10 == 9 {
                terms.truncate(3);
                terms.extend(
                    skills[random.usize(..number)]
                        .clone()
                        .into_iter()
                        .filter(|_| random.f32() > 0.1),
                );
            }
            terms.sort_unstable();
            terms.dedup();
            skills.push(terms);
        }
        let vectors: Vec<_> = skills
            .iter()
            .map(|terms| {
                let count =
                    |term| skills.iter().filter(|other| other.binary_search(term).is_ok()).count();
                unit_vector(
                    &terms.iter().map(|term| (count(term), *term)).collect::<Vec<_>>(),
                    skills.len(),
                )
            })
            .collect();
        let has_twin = |&a: &usize| {
            (0..skills.len()).any(|b| a != b && dot(&vectors[a], &vectors[b]) >= ALIKE)
        };
        let expected: Vec<usize> = (0..skills.len()).filter(has_twin).collect();

        let found = pairs(&skills.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let mut named: Vec<usize> =
            found.iter().flat_map(|&(one, other, _)| [one, other]).collect();
        named.sort_unstable();
        named.dedup();
        assert!(expected.len() > 80);
        assert_eq!(named, expected);
    }
}
