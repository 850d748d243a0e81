//! Spreads the decision over a table's columns, and gathers it from them again.

use std::fs::File;
use std::io::{self, BufRead, Write};

use super::columns::Columns;
use super::rewound;
use crate::Decision;
use crate::batch::json::{self, Object};
use crate::batch::row::{Mark, ROUTE, ROUTE_ERROR, distinct_names};
use crate::table::{Writer, unguarded};

/// The columns that are added, each but the last with the decision's field that it shows.
const ADDED: [(&str, &str); 6] = [
    ("route_skill", "skill"),
    ("route_confidence", "confidence"),
    ("route_reason", "reason"),
    ("route_also", "also"),
    ("route_candidates", "candidates"),
    (ROUTE_ERROR, ""),
];

pub(super) fn write(journal: &File, separator: u8, sink: &mut dyn Write) -> io::Result<()> {
    let columns = Columns::of(journal)?;
    let mut writer = Writer::new(sink, separator)?;
    let added = ADDED.map(|(name, _)| name);
    let own = distinct_names(&columns.0.keys().collect::<Vec<_>>(), &added);
    writer.row(own.iter().map(String::as_str).chain(added))?;
    for line in rewound(journal)?.lines() {
        let line = line?;
        let row = Object::parse(&line)?;
        let decision = row.object(ROUTE);
        let shown = ADDED[..ADDED.len() - 1].iter().map(|(_, field)| decision.get(field));
        let mark = row.get(ROUTE_ERROR).map(|mark| serde_json::from_str::<Mark>(mark.get()));
        let mark = mark.transpose()?.map(|mark| mark.to_string()).unwrap_or_default();
        let values = columns.values(&row).into_iter().chain(shown);
        let cells = values.map(|value| value.map(json::cell).unwrap_or_default());
        writer.row(cells.chain([mark.into()]))?;
    }
    writer.finish()
}

/// The decision or mark of a row that has the added columns.
pub fn decision(row: &Object) -> Option<Result<Decision, String>> {
    row.field(ADDED[0].0)?;
    let [skill, confidence, reason, also, candidates, mark] = ADDED.map(|(name, _)| row.text(name));
    if !mark.is_empty() {
        return Some(Err(mark.into()));
    }
    let read = || {
        Some(Decision {
            skill: Some(unguarded(&skill).to_owned()).filter(|skill| !skill.is_empty()),
            // A spreadsheet that saves the file again may use a decimal comma.
            confidence: confidence.replace(',', ".").parse().ok()?,
            reason: serde_json::from_value((&*reason).into()).ok()?,
            also: serde_json::from_str(&also).ok()?,
            candidates: serde_json::from_str(&candidates).ok()?,
        })
    };
    Some(read().ok_or_else(|| "the route_ columns have been changed".into()))
}
