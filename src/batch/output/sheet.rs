//! Writes CSV that a spreadsheet opens safely, and reads the decision back from it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, Write};

use super::columns::Columns;
use super::rewound;
use crate::Decision;
use crate::batch::json::{self, Object};
use crate::batch::row::{Mark, ROUTE, ROUTE_ERROR, distinct_names};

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
    // Without a byte-order mark, Excel reads UTF-8 in the system's own encoding.
    sink.write_all("\u{feff}".as_bytes())?;
    let mut writer = csv::WriterBuilder::new()
        .delimiter(separator)
        .terminator(csv::Terminator::CRLF)
        .quote_style(csv::QuoteStyle::NonNumeric)
        .buffer_capacity(64 << 10)
        .from_writer(sink);
    let mut write_row = |cells: &mut dyn Iterator<Item = Cow<str>>| {
        for cell in cells {
            writer.write_field(guarded(cell).as_bytes()).map_err(io_error)?;
        }
        writer.write_record(None::<&[u8]>).map_err(io_error)
    };
    let added = ADDED.map(|(name, _)| name);
    let own = distinct_names(&columns.0.keys().collect::<Vec<_>>(), &added);
    write_row(&mut own.iter().map(String::as_str).chain(added).map(Cow::from))?;
    for line in rewound(journal)?.lines() {
        let line = line?;
        let row = Object::parse(&line)?;
        let decision = row.object(ROUTE);
        let shown = ADDED[..ADDED.len() - 1].iter().map(|(_, field)| decision.get(field));
        let mark = row.get(ROUTE_ERROR).map(|mark| serde_json::from_str::<Mark>(mark.get()));
        let mark = mark.transpose()?.map(|mark| mark.to_string()).unwrap_or_default();
        let values = columns.values(&row).into_iter().chain(shown);
        let cells = values.map(|value| value.map(json::cell).unwrap_or_default());
        write_row(&mut cells.chain([mark.into()]))?;
    }
    writer.flush()
}

/// Keeps the kind of an I/O error, so that a closed pipe is still known for one.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

/// Whether a spreadsheet would run `text` as a formula. Apostrophes in front make no difference, so
/// that guarding can be undone.
fn needs_guard(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let negative_number = || text.starts_with('-') && text.parse().is_ok_and(f64::is_finite);
    text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        && !negative_number()
}

fn guarded(text: Cow<str>) -> Cow<str> {
    if needs_guard(&text) { format!("'{text}").into() } else { text }
}

/// A cell's text as it was before it was written.
pub fn unguarded(mut text: String) -> String {
    if text.starts_with('\'') && needs_guard(&text) {
        text.remove(0);
    }
    text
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
            skill: Some(unguarded(skill.into())).filter(|skill| !skill.is_empty()),
            // A spreadsheet that saves the file again may use a decimal comma.
            confidence: confidence.replace(',', ".").parse().ok()?,
            reason: serde_json::from_value((&*reason).into()).ok()?,
            also: serde_json::from_str(&also).ok()?,
            candidates: serde_json::from_str(&candidates).ok()?,
        })
    };
    Some(read().ok_or_else(|| "the route_ columns have been changed".into()))
}
