//! Measures selection on labelled requests.
//!
//! [`Metrics::of`] scores any decisions against their cases. [`Run::measure`] makes the decisions
//! too, and adds timings and the detail behind the figures.

mod baseline;
mod breakdown;
mod estimate;
mod gate;
mod html;
mod metrics;
mod run;
mod suite;
mod text;

use std::path::PathBuf;

pub use baseline::{Baseline, Change, Move, Moves};
pub use breakdown::{Confusion, Miss, MissKind, SkillScore, SweepPoint};
pub use estimate::{Estimate, Share};
pub use gate::{Gate, GateResult, parse_share};
pub use metrics::{Bin, Metrics};
pub use run::{Latency, RANKING_DEPTH, Routed, Run, Variant};
pub use suite::Suite;
pub use text::Detail;

use crate::router::SelectError;

/// Why an evaluation has no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A case file cannot be used.
    #[error(transparent)]
    Cases(#[from] crate::cases::Error),
    /// The named files are empty.
    #[error("{} has no cases; write one a line, as {{\"query\": \"…\", \"expected\": [\"skill-name\"]}}", path.display())]
    NoCases {
        /// The first file.
        path: PathBuf,
    },
    /// No file was named, and no skill brings tests.
    #[error(
        "no skill has {{query, should_trigger}} tests in its evals folder; name a file of cases: skillroute eval CASES"
    )]
    NoSkillTests,
    /// A request got no decision.
    #[error("{}, line {line}: cannot route the request", path.display())]
    Route {
        /// The case file.
        path: PathBuf,
        /// The line of the case.
        line: usize,
        /// The cause.
        source: SelectError,
    },
    /// The baseline cannot be used.
    #[error("cannot use {} as a baseline, which is the output of `skillroute eval --json`", path.display())]
    Baseline {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// A gate would pass without having seen a case.
    #[error("{flag} has nothing to measure; add cases {needs}")]
    EmptyGate {
        /// The gate's flag.
        flag: &'static str,
        /// The cases that it measures.
        needs: &'static str,
    },
}

/// The runs of one or more strategies and models on the same cases.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Evaluation {
    /// How many cases were routed.
    pub cases: usize,
    /// How many rows were left out for want of a label.
    pub unlabelled: usize,
    /// One run for each strategy and model.
    pub runs: Vec<Run>,
}

impl Evaluation {
    /// Whether every run passed every gate.
    pub fn passed(&self) -> bool {
        self.runs.iter().flat_map(|run| &run.gates).all(|gate| gate.passed)
    }
}
