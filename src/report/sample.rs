//! A bounded sample of distinct requests that does not depend on their order.

use xxhash_rust::xxh3::xxh3_64;

use super::bounded::{Frequent, Lowest};
use crate::router::{Candidate, Decision};

/// How much of a request a report keeps, in bytes.
const EXCERPT_BYTES: usize = 600;
/// How many distinct requests are watched for repeats.
const WATCHED: usize = 10_000;
/// How many of the most repeated requests join the sample.
const MOST_REPEATED: usize = 100;

/// The start of `text`.
pub(super) fn excerpt(text: &str) -> String {
    let text = text.trim();
    let kept = &text[..text.floor_char_boundary(EXCERPT_BYTES)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

/// One distinct request.
pub(super) struct Sampled {
    pub text: String,
    /// How many rows of the log it stands for.
    pub rows: f64,
    /// How many distinct requests of the log it stands for.
    pub distinct: f64,
    pub first: Option<Candidate>,
}

/// Keeps the requests with the lowest hashes, which is a uniform sample. That would most likely
/// miss one request that is sent thousands of times, so the most repeated are kept too.
pub(super) struct Sampler {
    lowest: Lowest<u64, Sampled>,
    repeated: Frequent<u64, Sampled>,
}

impl Sampler {
    pub fn new(size: usize) -> Self {
        Self { lowest: Lowest::new(size), repeated: Frequent::new(WATCHED) }
    }

    pub fn add(&mut self, request: &str, decision: &Decision) {
        let request = request.trim();
        if request.is_empty() {
            return;
        }
        let hash = xxh3_64(request.as_bytes());
        let new = || Sampled {
            text: excerpt(request),
            rows: 0.0,
            distinct: 1.0,
            first: decision.candidates.first().cloned(),
        };
        if let Some(sampled) = self.lowest.entry(hash, new) {
            sampled.rows += 1.0;
        }
        self.repeated.add(hash, new);
    }

    pub fn finish(self) -> Vec<Sampled> {
        let is_part = self.lowest.is_full();
        let mut sample = self.lowest.into_entries();
        if let Some(&highest) = sample.keys().next_back().filter(|_| is_part) {
            // The sample covers this fraction of all hashes, and so of all distinct requests.
            let scale = u64::MAX as f64 / highest as f64;
            for sampled in sample.values_mut() {
                (sampled.rows, sampled.distinct) = (sampled.rows * scale, scale);
            }
            for (hash, rows, sampled) in self.repeated.into_sorted().into_iter().take(MOST_REPEATED)
            {
                if rows as f64 > 2.0 * scale {
                    sample.insert(hash, Sampled { rows: rows as f64, ..sampled });
                }
            }
        }
        sample.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Reason;

    #[test]
    fn a_small_sample_stands_for_the_whole_log() {
        let decision = Decision {
            skill: None,
            confidence: 0.0,
            reason: Reason::NoCandidates,
            also: vec![],
            candidates: vec![],
        };
        let mut sampler = Sampler::new(1_000);
        for row in 0..100_000 {
            sampler.add(
                &if row % 5 == 0 { "again".into() } else { format!("request {row}") },
                &decision,
            );
        }
        let sample = sampler.finish();
        assert!(sample.len() <= 1_001);
        assert_eq!(sample.iter().find(|sampled| sampled.text == "again").unwrap().rows, 20_000.0);
        let rows: f64 = sample.iter().map(|sampled| sampled.rows).sum();
        assert!((92_000.0..108_000.0).contains(&rows), "{rows}");
    }
}
