//! Splits a case file into rows, each with its line.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::marker::PhantomData;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;
use serde_saphyr::Spanned;

use super::Error;
use super::row::{self, Row, fold};
use crate::table::{self, Encoding, Fault, Table};
use crate::terminal::one_line;

/// The largest case file, in bytes. All of its cases are held in memory.
const MAX_FILE_BYTES: u64 = 256 << 20;

type Sink<'a> = dyn FnMut(Row) -> Result<(), Error> + 'a;

pub(super) fn for_each_row(
    path: &Path,
    encoding: Option<&'static Encoding>,
    sink: &mut Sink,
) -> Result<(), Error> {
    let failed = |source| Error::Read { path: path.to_owned(), source };
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(failed)?;
    table::decode(file, encoding)
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(failed)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::invalid(
            path,
            None,
            "the file is over 256 MiB; use a sample of its rows",
        ));
    }
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
        Error::invalid(path, Some(line), Fault::Encoding("UTF-8"))
    })?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match extension.as_str() {
        "yaml" | "yml" => yaml_rows(path, text, sink),
        "json" | "jsonl" | "ndjson" => json_rows(path, text, sink),
        "csv" | "tsv" => table_rows(path, text, sink),
        _ if text.trim_start().starts_with(['{', '[']) => json_rows(path, text, sink),
        _ => table_rows(path, text, sink),
    }
}

fn table_rows(path: &Path, text: &str, sink: &mut Sink) -> Result<(), Error> {
    let table = Table::new(table::decode(text.as_bytes(), None), row::is_request_field);
    let table = table.map_err(|error| Error::invalid(path, None, error))?;
    let header = table.header().to_vec();
    if !header.is_empty() && !header.iter().any(|name| row::is_request_field(name)) {
        let columns = one_line(&header.join(", "), 200);
        let message = format_args!("no column is named `query`; the columns are: {columns}");
        return Err(Error::invalid(path, None, message));
    }
    for row in table {
        let row = row.map_err(|source| Error::Read { path: path.to_owned(), source })?;
        let line = row.line as usize;
        if let Some(fault) = row.fault {
            return Err(Error::invalid(path, Some(line), fault));
        }
        sink(Row::new(
            line,
            header.iter().zip(row.cells.iter().map(|cell| table::unguarded(cell).into())),
        ))?;
    }
    Ok(())
}

/// JSON Lines, or one JSON document: both are a run of values.
fn json_rows(path: &Path, text: &str, sink: &mut Sink) -> Result<(), Error> {
    let mut lines = LineCounter { text, offset: 0, line: 1 };
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let broken = |line, error: serde_json::Error| {
        Error::invalid(path, Some(line), format_args!("not valid JSON: {error}"))
    };
    loop {
        let line = lines.line_of(text[values.byte_offset()..].trim_start());
        let Some(raw) = values.next() else { return Ok(()) };
        let raw = raw.map_err(|error| broken(line, error))?.get();
        let parse = |line, raw| serde_json::from_str(raw).map_err(|error| broken(line, error));
        let row = to_row(path, line, parse(line, raw)?, None);
        let document = match &row {
            Ok(row) if row.has_request() => None,
            _ => serde_json::from_str::<Document<&RawValue>>(raw).ok(),
        };
        let Some(document) = document.filter(|document| !document.is_bare) else {
            sink(row?)?;
            continue;
        };
        for (item, should_trigger) in &document.items {
            let line = lines.line_of(item.get());
            sink(to_row(path, line, parse(line, item.get())?, *should_trigger)?)?;
        }
    }
}

fn yaml_rows(path: &Path, text: &str, sink: &mut Sink) -> Result<(), Error> {
    // A request of "yes" and a skill named "no" are text.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let documents: Vec<Document<Spanned<Value>>> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
            Error::invalid(path, None, format_args!("not a valid YAML list of cases: {error}"))
        })?;
    for document in documents {
        if document.is_bare {
            return Err(Error::invalid(
                path,
                None,
                "expected a list of cases, alone or under `cases:`",
            ));
        }
        for (item, should_trigger) in document.items {
            sink(to_row(path, item.referenced.line() as usize, item.value, should_trigger)?)?;
        }
    }
    Ok(())
}

const NOT_A_CASE: &str = r#"expected a case such as {"query": "…", "expected": ["skill-name"]}"#;

fn to_row(
    path: &Path,
    line: usize,
    value: Value,
    should_trigger: Option<bool>,
) -> Result<Row, Error> {
    let mut row = match value {
        Value::Object(fields) => Row::new(line, fields),
        Value::String(_) if should_trigger.is_some() => Row::new(line, [("query", value)]),
        _ => return Err(Error::invalid(path, Some(line), NOT_A_CASE)),
    };
    if let Some(should) = should_trigger {
        row.imply("shouldtrigger", should.into());
    }
    Ok(row)
}

/// Finds the lines of slices of `text`, asked for in order, in one pass.
struct LineCounter<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl LineCounter<'_> {
    fn line_of(&mut self, part: &str) -> usize {
        let offset = part.as_ptr().addr() - self.text.as_ptr().addr();
        self.line += memchr::memchr_iter(b'\n', &self.text.as_bytes()[self.offset..offset]).count();
        self.offset = offset;
        self.line
    }
}

/// A list of rows, alone or under a key such as `cases`.
struct Document<T> {
    /// Each row, and `should_trigger` if the key of its list says so.
    items: Vec<(T, Option<bool>)>,
    /// Whether this is a map with no list of rows.
    is_bare: bool,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Document<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DocumentVisitor(PhantomData))
    }
}

struct DocumentVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for DocumentVisitor<T> {
    type Value = Document<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of cases")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push((item, None));
        }
        Ok(Document { items, is_bare: false })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut document = Document { items: Vec::new(), is_bare: true };
        while let Some(key) = map.next_key::<String>()? {
            let should_trigger = match fold(&key).as_str() {
                "cases" | "testcases" | "evals" | "triggerevals" | "tests" | "queries" => None,
                "shouldtrigger" => Some(true),
                "shouldnottrigger" => Some(false),
                _ => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            let items: Vec<T> = map.next_value()?;
            document.items.extend(items.into_iter().map(|item| (item, should_trigger)));
            document.is_bare = false;
        }
        Ok(document)
    }
}
