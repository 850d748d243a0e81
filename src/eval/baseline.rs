//! Finds the requests that went elsewhere in an earlier evaluation.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::metrics::Judged;
use super::{Error, Routed, Variant};
use crate::table;

/// The decisions of an earlier `eval --json`.
#[derive(Clone, Debug, Deserialize)]
pub struct Baseline {
    runs: Vec<OldRun>,
}

#[derive(Clone, Debug, Deserialize)]
struct OldRun {
    strategy: String,
    model: Option<String>,
    decisions: Vec<Routed>,
}

/// How a run differs from the baseline.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Moves {
    /// How many requests both have.
    pub compared: usize,
    /// Those that now go elsewhere, the broken ones first.
    pub moved: Vec<Move>,
}

/// A request that now goes elsewhere.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Move {
    /// The request.
    pub query: String,
    /// The skill that fired in the baseline.
    pub before: Option<String>,
    /// The skill that fires now.
    pub after: Option<String>,
    /// What that means by today's label.
    pub change: Change,
}

/// Whether a move helped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// It was right and is wrong.
    Broke,
    /// It was wrong and is right.
    Fixed,
    /// It is as right or as wrong as it was.
    Neutral,
}

impl Change {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Broke => "broke",
            Self::Fixed => "fixed",
            Self::Neutral => "neutral",
        }
    }
}

impl Baseline {
    /// Reads what `eval --json` printed.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let read = || -> io::Result<Self> {
            let text = table::decode(File::open(path)?, None);
            Ok(serde_json::from_reader(BufReader::new(text))?)
        };
        read().map_err(|source| Error::Baseline { path: path.to_owned(), source })
    }

    /// Compares with the old run that is most like `variant`: its strategy and model, its strategy, or the first.
    pub(super) fn moves(&self, variant: &Variant, rows: &[Judged]) -> Moves {
        let unlike = |run: &&OldRun| (run.strategy != variant.strategy, run.model != variant.model);
        let old = self.runs.iter().min_by_key(unlike).into_iter().flat_map(|run| &run.decisions);
        let old: HashMap<&str, Option<&str>> =
            old.map(|routed| (routed.query.as_str(), routed.skill.as_deref())).collect();
        let mut moves = Moves::default();
        for row in rows {
            let Some(&before) = old.get(row.case.query.as_str()) else { continue };
            moves.compared += 1;
            if before == row.skill {
                continue;
            }
            let change = match (is_right(row, before), is_right(row, row.skill)) {
                (true, false) => Change::Broke,
                (false, true) => Change::Fixed,
                _ => Change::Neutral,
            };
            let (before, after) = (before.map(str::to_owned), row.decision.skill.clone());
            moves.moved.push(Move { query: row.case.query.clone(), before, after, change });
        }
        moves.moved.sort_by_key(|moved| moved.change);
        moves
    }
}

fn is_right(row: &Judged, skill: Option<&str>) -> bool {
    match skill {
        None => !row.expects_skill(),
        Some(name) if row.case.expected.is_some() => row.expects(name),
        Some(name) => !row.rules_out(name),
    }
}
