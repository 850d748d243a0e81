//! A request's terms, weighed and made ready for searching.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::rarity::{Rarity, RarityTable};
use crate::index::Index;
use crate::index::terms::Term;
use crate::index::vectors::best;
use crate::words::{is_unspaced, words};

/// The words that count from the start and from the end of a request.
const FIRST_WORDS: usize = 112;
const LAST_WORDS: usize = 64;
/// Two words this close together form a pair.
pub(super) const PAIR_REACH: usize = 9;
/// The rarity of skills at large counts as this many skills of the library.
const BACKGROUND_SKILLS: f32 = 30.0;

const CLAUSE_MARKS: [&str; 9] = [". ", "? ", "! ", "; ", "\n", "。", "、", "，", "？"];
const CONJUNCTIONS: [&str; 6] = ["and", "then", "also", "plus", "und", "et"];
/// The place of a term that the request does not have.
pub(super) const ABSENT: u8 = u8::MAX;

pub(crate) struct QueryTerm<'a> {
    pub text: &'a str,
    pub library: Term,
    pub background: Rarity,
    /// Inverse document frequency, smoothed toward the background.
    pub weight: f32,
    pub summary_weight: f32,
    pub position: usize,
    pub count: usize,
    /// Counts the sentence ends and conjunctions before it.
    pub clause: usize,
    /// Whether it is part of an identifier, a path or a call.
    pub in_code: bool,
}

/// Two terms that stand near each other in the request.
pub(super) struct Pair {
    pub terms: [usize; 2],
    pub adjacent: bool,
    /// Filler pairs only with its direct neighbours.
    pub has_filler: bool,
}

pub(crate) struct Query<'a> {
    pub terms: Vec<QueryTerm<'a>>,
    pub length: usize,
    /// The sum of the terms' weights.
    pub mass: f32,
    /// The share of that which lies in terms that neither the library nor the background has.
    pub foreign: f32,
    pub(super) pairs: Vec<Pair>,
    /// For each two terms in order: 0, or twice one more than their pair's place, plus 1 if adjacent so.
    pair_table: Vec<u16>,
    lookup: Lookup,
}

/// A perfect hash from the library's term numbers to places in the query, so a scan never branches.
struct Lookup {
    multiplier: u32,
    shift: u32,
    places: Vec<u8>,
    numbers: [u32; 256],
}

impl Lookup {
    fn new(terms: &[QueryTerm]) -> Self {
        let size = terms.len().pow(2).max(256).next_power_of_two();
        let mut lookup = Self {
            multiplier: 1,
            shift: 32 - size.ilog2(),
            places: vec![ABSENT; size],
            numbers: [u32::MAX; 256],
        };
        // Each try succeeds more often than not.
        for _ in 0..64 {
            lookup.multiplier = lookup.multiplier.wrapping_mul(0x9e37_79b1);
            lookup.places.fill(ABSENT);
            let mut known = terms.iter().enumerate().filter(|(_, term)| term.library.hash != 0);
            let perfect = known.all(|(place, term)| {
                lookup.numbers[place] = term.library.number;
                let bucket = lookup.bucket(term.library.number);
                std::mem::replace(&mut lookup.places[bucket], place as u8) == ABSENT
            });
            if perfect {
                break;
            }
        }
        lookup
    }

    #[inline]
    fn bucket(&self, number: u32) -> usize {
        (number.wrapping_mul(self.multiplier) >> self.shift) as usize
    }
}

impl<'a> Query<'a> {
    pub fn new(text: &'a str, index: &Index, rarities: &RarityTable) -> Self {
        let mut sequence = words(text);
        if sequence.len() > FIRST_WORDS + LAST_WORDS {
            sequence.drain(FIRST_WORDS..sequence.len() - LAST_WORDS);
        }
        let skills = index.skill_count() as f32;
        let weigh = |holders: u32, rarity: f32| {
            let expected = holders as f32 + BACKGROUND_SKILLS * (-rarity).exp() + 0.1;
            ((skills + BACKGROUND_SKILLS + 1.0) / expected).ln().max(0.0)
        };
        let (mut terms, mut places, mut foreign) =
            (Vec::<QueryTerm>::new(), FxHashMap::default(), 0.0);
        let mut order = Vec::with_capacity(sequence.len());
        let (mut clause, mut end) = (0, 0);
        for (position, word) in sequence.iter().enumerate() {
            let start = word.text.as_ptr().addr() - text.as_ptr().addr();
            let gap = text.get(end..start).unwrap_or("");
            end = start + word.text.len();
            clause += usize::from(
                position > 0
                    && (CLAUSE_MARKS.iter().any(|mark| gap.contains(mark))
                        || CONJUNCTIONS.contains(&word.text)),
            );
            let in_code = gap.ends_with(['`', '_', '.', '/', '$', '*'])
                || text[end..].starts_with(['`', '_', '(', '[', '=']);
            let place = *places.entry(word.term).or_insert_with(|| {
                let library = index.term(word.term).unwrap_or_default();
                let seen = rarities.get(word.term);
                let background = seen.unwrap_or(Rarity::UNSEEN);
                // A word that is common in requests is no rarer for being missing from skills.
                let ceiling = (background.in_requests - 2.0).max(0.2) * 2.0;
                let weight = weigh(library.skills, background.anywhere).min(ceiling);
                let summary_weight =
                    weigh(library.summaries, background.in_summaries).min(ceiling + 1.0);
                if library.skills == 0 && (seen.is_none() || is_unspaced(word.text)) {
                    foreign += weight;
                }
                terms.push(QueryTerm {
                    text: word.text,
                    library,
                    background,
                    weight,
                    summary_weight,
                    position,
                    count: 0,
                    clause,
                    in_code,
                });
                terms.len() - 1
            });
            terms[place].count += 1;
            order.push(place);
        }
        let mass: f32 = terms.iter().map(|term| term.weight).sum();
        let mut query = Self {
            length: order.len(),
            mass,
            foreign: foreign / mass.max(1e-3),
            pairs: Vec::new(),
            pair_table: vec![0; terms.len().pow(2)],
            lookup: Lookup::new(&terms),
            terms,
        };
        query.pair_up(&order);
        query
    }

    fn pair_up(&mut self, order: &[usize]) {
        let count = self.terms.len();
        for (position, &first) in order.iter().enumerate() {
            for (gap, &second) in order[position + 1..].iter().take(PAIR_REACH).enumerate() {
                let has_filler =
                    [first, second].iter().any(|&term| self.terms[term].background.is_filler());
                if first == second || (gap > 0 && has_filler) {
                    continue;
                }
                let (forward, backward) = (first * count + second, second * count + first);
                if self.pair_table[forward] == 0 {
                    self.pairs.push(Pair { terms: [first, second], adjacent: false, has_filler });
                    self.pair_table[forward] = 2 * self.pairs.len() as u16;
                    self.pair_table[backward] = self.pair_table[forward];
                }
                if gap == 0 {
                    self.pair_table[forward] |= 1;
                    self.pairs[usize::from(self.pair_table[forward] / 2 - 1)].adjacent = true;
                }
            }
        }
    }

    /// The place in the query of one of the library's terms, or [`ABSENT`].
    #[inline]
    pub(super) fn place(&self, number: u32) -> u8 {
        let place = self.lookup.places[self.lookup.bucket(number)];
        std::hint::select_unpredictable(
            self.lookup.numbers[usize::from(place)] == number,
            place,
            ABSENT,
        )
    }

    /// The place of the pair that two terms form, and whether the request has them so, side by side.
    #[inline]
    pub(super) fn pair(&self, first: u8, second: u8) -> Option<(usize, bool)> {
        let entry = self.pair_table[usize::from(first) * self.terms.len() + usize::from(second)];
        (entry != 0).then(|| (usize::from(entry / 2 - 1), entry & 1 == 1))
    }

    /// The best skills by BM25F, with their scores.
    pub fn search(&self, index: &Index, most: usize) -> Vec<(usize, f32)> {
        // Zero between searches. Only the skills that a search touches are read and cleared.
        thread_local!(static SCORES: RefCell<Vec<f32>> = RefCell::default());
        SCORES.with_borrow_mut(|scores| {
            if scores.len() < index.skill_count() {
                *scores = vec![0.0; index.skill_count()];
            }
            let scores = &mut scores[..index.skill_count()];
            let postings = |term: &QueryTerm| index.postings(&term.library);
            let (mut touched, mut count) =
                (vec![0; self.terms.iter().map(|term| postings(term).len()).sum()], 0);
            for term in &self.terms {
                for posting in postings(term) {
                    if let Some(score) = scores.get_mut(posting.skill as usize) {
                        touched[count] = posting.skill;
                        count += usize::from(*score == 0.0);
                        *score += term.weight * posting.weight;
                    }
                }
            }
            let scored = touched[..count]
                .iter()
                .map(|&skill| (skill as usize, std::mem::take(&mut scores[skill as usize])));
            best(scored.filter(|&(_, score)| score > 0.0), most)
        })
    }
}
