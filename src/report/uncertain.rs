//! The requests whose label would teach the router the most.

use std::io::{self, Write};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::bounded::Lowest;
use crate::cases::UNLABELLED;
use crate::router::{Decision, Reason};
use crate::table;

/// How many candidates a row suggests.
const SUGGESTED: usize = 3;

/// A request that waits for a label.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Uncertain {
    /// The whole request.
    pub query: String,
    /// The mark of a row without a label, for someone to replace.
    pub expected: &'static str,
    /// The first candidates.
    pub suggested: Vec<String>,
    /// The confidence of the first.
    pub confidence: f32,
}

pub(super) struct LeastCertain {
    /// By the bits of the margin, which sort as a positive float does, then by the request's hash.
    lowest: Lowest<(u32, u64), Uncertain>,
    threshold: f32,
}

impl LeastCertain {
    pub fn new(size: usize, threshold: f32) -> Self {
        Self { lowest: Lowest::new(size), threshold }
    }

    pub fn add(&mut self, request: &str, decision: &Decision) {
        if matches!(decision.reason, Reason::Explicit | Reason::NoCandidates)
            || request.trim().is_empty()
        {
            return;
        }
        // How far the confidences would have to move to change the decision.
        let runner_up = decision.candidates.get(1).filter(|_| decision.skill.is_some());
        let lead = runner_up.map_or(1.0, |second| decision.confidence - second.confidence);
        let margin = (decision.confidence - self.threshold).abs().min(lead.abs());
        self.lowest.entry((margin.to_bits(), xxh3_64(request.trim().as_bytes())), || Uncertain {
            query: request.to_owned(),
            expected: UNLABELLED,
            suggested: decision
                .candidates
                .iter()
                .take(SUGGESTED)
                .map(|candidate| candidate.name.clone())
                .collect(),
            confidence: decision.confidence,
        });
    }

    /// Least certain first. A request that several versions of a library decided comes once.
    pub fn finish(self) -> Vec<Uncertain> {
        let mut seen = rustc_hash::FxHashSet::default();
        let entries = self.lowest.into_entries().into_iter();
        entries.filter(|&((_, hash), _)| seen.insert(hash)).map(|(_, row)| row).collect()
    }
}

/// Writes a table with this `separator`, or else JSON Lines.
pub(super) fn write(
    rows: &[Uncertain],
    separator: Option<u8>,
    mut out: impl Write,
) -> io::Result<()> {
    let Some(separator) = separator else {
        for row in rows {
            serde_json::to_writer(&mut out, row)?;
            out.write_all(b"\n")?;
        }
        return out.flush();
    };
    let mut table = table::Writer::new(out, separator)?;
    table.row(["query", "expected", "suggested", "confidence"])?;
    for row in rows {
        table.row([
            &row.query,
            row.expected,
            &row.suggested.join(", "),
            &format!("{:.3}", row.confidence),
        ])?;
    }
    table.finish()
}
