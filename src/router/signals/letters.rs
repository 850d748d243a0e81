//! Matches parts of words, which finds `golang` for "Go lang", cognates and slips of the finger.

use rustc_hash::FxHashMap;

use super::query::Query;

/// The request's runs of four bytes, each with its term's share of the weight.
pub(super) struct Letters {
    places: FxHashMap<u32, usize>,
    weights: Vec<f32>,
}

/// Calls `visit` with each four bytes of each word, a space standing for its start.
fn runs(text: &str, mut visit: impl FnMut(u32)) {
    let mut window = u32::from(b' ');
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() {
            window = window << 8 | u32::from(byte.to_ascii_lowercase());
            if window >> 24 != 0 {
                visit(window);
            }
        } else {
            window = b' '.into();
        }
    }
}

impl Letters {
    pub fn new(query: &Query) -> Self {
        let mut letters = Self { places: FxHashMap::default(), weights: Vec::new() };
        for term in &query.terms {
            let share = term.summary_weight / term.text.len().saturating_sub(2).max(1) as f32;
            runs(term.text, |run| {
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
            if let Some(&place) = self.places.get(&run) {
                shared += 1.0;
                weight +=
                    self.weights[place] * f32::from(!std::mem::replace(&mut seen[place], true));
            }
        });
        (weight, shared / all)
    }
}
