//! Matches parts of words, which finds `golang` for "Go lang", cognates and slips of the finger.

use rustc_hash::FxHashMap;

use super::query::Query;

const SIEVE_BITS: u32 = 12;

fn bucket(run: u32) -> usize {
    (run.wrapping_mul(0x9e37_79b1) >> (32 - SIEVE_BITS)) as usize
}

/// The request's runs of four bytes, each with its term's share of the weight.
pub(super) struct Letters {
    places: FxHashMap<u32, usize>,
    weights: Vec<f32>,
    /// Marks the buckets that hold a run. Nearly all of a description's runs fall elsewhere.
    sieve: Vec<bool>,
}

/// Calls `visit` with each four bytes of each word, a space standing for its start.
fn runs(text: &str, mut visit: impl FnMut(u32)) {
    let mut window = u32::from(b' ');
    for byte in text.bytes() {
        let longer = window << 8 | u32::from(byte.to_ascii_lowercase());
        window = std::hint::select_unpredictable(byte.is_ascii_alphanumeric(), longer, b' '.into());
        if window >> 24 != 0 {
            visit(window);
        }
    }
}

impl Letters {
    pub fn new(query: &Query) -> Self {
        let mut letters = Self {
            places: FxHashMap::default(),
            weights: Vec::new(),
            sieve: vec![false; 1 << SIEVE_BITS],
        };
        for term in &query.terms {
            let share = term.summary_weight / term.text.len().saturating_sub(2).max(1) as f32;
            runs(term.text, |run| {
                letters.sieve[bucket(run)] = true;
                letters.places.entry(run).or_insert_with(|| {
                    letters.weights.push(share);
                    letters.weights.len() - 1
                });
            });
        }
        letters
    }

    /// The weight of the runs that `text` has too, and the share of its own runs that those are.
    pub fn overlap(&self, text: &str) -> (f32, f32) {
        let mut seen = vec![false; self.weights.len()];
        let (mut weight, mut shared, mut all) = (0.0, 0.0, 1.0);
        runs(text, |run| {
            all += 1.0;
            if self.sieve[bucket(run)]
                && let Some(&place) = self.places.get(&run)
            {
                shared += 1.0;
                weight +=
                    self.weights[place] * f32::from(!std::mem::replace(&mut seen[place], true));
            }
        });
        (weight, shared / all)
    }
}
