//! The text formats: JSON Lines, plain lines and tables.

use std::io;

use serde_json::json;

use super::Record;
use crate::batch::json::encode;
use crate::batch::row::distinct_names;
use crate::table::{Fault, MAX_ROW_BYTES, Table, Text};

/// A record for each line, so that the output lines up with the input. Blank lines at the end are
/// no rows.
fn by_line(
    mut text: Text<'static>,
    to_json: impl Fn(String) -> String,
) -> impl Iterator<Item = io::Result<Record>> {
    // The next line that holds something waits here while the blank lines before it are given out.
    let mut filled: Option<Record> = None;
    let (mut read, mut given) = (0, 0);
    let mut buffer = Vec::new();
    std::iter::from_fn(move || {
        while filled.is_none() {
            buffer.clear();
            match text.read_line(&mut buffer) {
                Ok(0) => return None,
                Ok(_) => read += 1,
                Err(error) => return Some(Err(error)),
            }
            if buffer.len() > MAX_ROW_BYTES {
                filled = Some(without_fields(read, &Fault::TooLong.to_string()));
            } else if !buffer.trim_ascii().is_empty() {
                let end = memchr::memchr2(b'\n', b'\r', &buffer).unwrap_or(buffer.len());
                let mut fault = None;
                let json = to_json(text.string(buffer[..end].to_vec(), &mut fault));
                filled = Some(Record { line: read, json, fault: fault.map(|f| f.to_string()) });
            }
        }
        given += 1;
        let record = filled.take_if(|record| record.line == given);
        Some(Ok(record.unwrap_or_else(|| without_fields(given, EMPTY_LINE))))
    })
}

pub(super) const EMPTY_LINE: &str = "the line is empty";

pub(super) fn without_fields(line: u64, cause: &str) -> Record {
    Record { line, json: "{}".into(), fault: Some(cause.into()) }
}

/// Lines that are JSON already.
pub(super) fn read(text: Text<'static>) -> impl Iterator<Item = io::Result<Record>> {
    by_line(text, |line| line)
}

/// Lines that are each a request.
pub(super) fn plain(text: Text<'static>) -> impl Iterator<Item = io::Result<Record>> {
    by_line(text, |line| encode(&json!({ "request": line })))
}

/// A table's rows, with every cell as a string.
pub(super) fn of_table(table: Table<'static>) -> impl Iterator<Item = io::Result<Record>> {
    const EXTRA: &str = "extra_cells";
    let names = distinct_names(&[table.header(), &[EXTRA.into()]].concat(), &[]);
    let keys: Vec<String> = names.iter().map(encode).collect();
    table.map(move |row| {
        let row = row?;
        let (cells, extra) = row.cells.split_at(keys.len() - 1);
        let mut json = String::with_capacity(256);
        let values = cells.iter().map(encode).chain((!extra.is_empty()).then(|| encode(&extra)));
        for (key, value) in keys.iter().zip(values) {
            json.extend([if json.is_empty() { "{" } else { "," }, key, ":", &value]);
        }
        json.push('}');
        Ok(Record { line: row.line, json, fault: row.fault.map(|fault| fault.to_string()) })
    })
}
