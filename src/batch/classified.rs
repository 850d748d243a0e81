//! Streams what `classify` wrote, in any of its formats.

use std::path::PathBuf;

use jiff::Timestamp;

use super::error::Error;
use super::input::{Inputs, ReadOptions, Record};
use super::json::{Object, cell};
use super::output::sheet;
use super::row::{Mark, ROUTE, ROUTE_ERROR, not_an_object};
use super::time;
use crate::Decision;
use crate::table::{same_name, unguarded};

/// One row of a classified file.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassifiedRow {
    /// The request, or an empty string if the row has none.
    pub request: String,
    /// The decision, or the line and cause for a row without one.
    pub decision: Result<Decision, String>,
    /// When the request was made.
    pub timestamp: Option<Timestamp>,
    /// The row's time as it was written, if that is ambiguous (01/02/2024) or unreadable.
    pub unclear_timestamp: Option<String>,
    /// Whether the row records the agent's own choice, be it a skill or none.
    pub agent_recorded: bool,
    /// The skill that the agent used.
    pub agent_skill: Option<String>,
}

/// The rows of classified files. Stop at the first error.
pub struct Classified {
    inputs: Inputs,
    seen_route: bool,
}

/// Opens outputs of `classify`, or run logs: files, folders, or `-` for standard input.
pub fn read_classified(paths: &[PathBuf], options: &ReadOptions) -> Result<Classified, Error> {
    Ok(Classified { inputs: Inputs::open(paths, options)?, seen_route: false })
}

impl Classified {
    /// The bytes read so far, and of how many if that is known.
    pub fn progress(&self) -> (u64, Option<u64>) {
        self.inputs.progress()
    }

    fn row(&mut self, Record { line, json, fault }: Record) -> Result<ClassifiedRow, Error> {
        let (row, fault) = match Object::parse(&json) {
            Ok(row) => (row, fault),
            Err(error) => (Object::default(), fault.or_else(|| Some(not_an_object(&error)))),
        };
        let at_line = |cause: &str| format!("line {line}: {cause}");
        let mut request = self.inputs.finder().request(&row).map_err(|cause| cause.to_string());
        let decision = if let Some(cause) = fault {
            Err(at_line(&cause))
        } else if let Some(decision) = nested_decision(&row) {
            self.seen_route = true;
            decision
        } else if let Some(decision) = sheet::decision(&row) {
            self.seen_route = true;
            request = request.map(|text| unguarded(&text).into());
            decision
        } else if self.seen_route {
            Err(at_line("the row has no decision"))
        } else {
            return Err(Error::NotClassified(self.inputs.path().into()));
        };
        let written = time::FIELDS.iter().find_map(|usual| {
            let (_, value) = row.0.iter().find(|(name, _)| same_name(name, usual))?;
            Some(cell(value)).filter(|text| !text.trim().is_empty())
        });
        let timestamp = written.as_deref().and_then(time::parse);
        Ok(ClassifiedRow {
            request: request.unwrap_or_default(),
            decision,
            timestamp,
            unclear_timestamp: written.filter(|_| timestamp.is_none()).map(Into::into),
            agent_recorded: row.field("agent_skill").is_some(),
            agent_skill: Some(row.text("agent_skill"))
                .filter(|name| !name.is_empty())
                .map(Into::into),
        })
    }
}

/// The decision or mark of a row that has one under `route`.
pub(super) fn nested_decision(row: &Object) -> Option<Result<Decision, String>> {
    if let Some(decision) = row.get(ROUTE) {
        return serde_json::from_str(decision.get()).ok().map(Ok);
    }
    row.field(ROUTE)?;
    let mark = row.get(ROUTE_ERROR).and_then(|mark| serde_json::from_str::<Mark>(mark.get()).ok());
    Some(Err(mark.map_or_else(|| "the row has no decision".into(), |mark| mark.to_string())))
}

impl Iterator for Classified {
    type Item = Result<ClassifiedRow, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let record = self.inputs.next().transpose()?;
        Some(record.and_then(|record| self.row(record)))
    }
}
