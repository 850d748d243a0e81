//! Reads CSV and TSV as spreadsheets save them, and writes CSV that is safe to open in one.
//!
//! ```
//! use skillroute::table::{Table, decode, is_request_field, request_field};
//!
//! let file = "Support log;\r\n\r\nID;Prompt\r\n7;\"one; two\"\r\n";
//! let mut table = Table::new(decode(file.as_bytes(), None), is_request_field)?;
//! let column = request_field(table.header(), None)?;
//! let row = table.next().unwrap()?;
//! assert_eq!((row.line, row.cells[column].as_str()), (4, "one; two"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod field;
mod layout;
mod records;
mod text;
mod writer;

use std::io;

pub use encoding_rs::Encoding;
pub use field::{FieldError, REQUEST_FIELDS, is_request_field, request_field, same_name};
pub use text::{MAX_ROW_BYTES, Text, UnknownEncoding, decode, encoding};
pub use writer::{Writer, unguarded};

use records::Records;

/// Why a table cannot be read at all. The caller names the file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The header cannot be read.
    #[error("line {line}: {fault}")]
    Header {
        /// The header's line, counted from 1.
        line: u64,
        /// What is wrong with it.
        fault: Fault,
    },
}

/// What is wrong with one row. The rows after it can still be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The bytes are not valid in the encoding with this name.
    #[error(
        "the text is not valid {0}; save the file as UTF-8, or name its encoding with --encoding \
         (shift_jis for Japanese Excel, windows-1252 for Western)"
    )]
    Encoding(&'static str),
    /// A cell opens with a quote that has no end.
    #[error("a quote is never closed; close it, and double any quote inside the cell")]
    OpenQuote,
    /// The row goes on past the header's last column.
    #[error("{cells} cells under {columns} columns; put quotes around text that has the separator")]
    ExtraCells {
        /// The cells in the row.
        cells: usize,
        /// The columns in the header.
        columns: usize,
    },
    /// The row is over [`MAX_ROW_BYTES`], and its text was passed over.
    #[error("the row is over {} MiB", MAX_ROW_BYTES >> 20)]
    TooLong,
}

/// One row under the header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The line of the file on which the row starts, counted from 1.
    pub line: u64,
    /// The cells as they were written: at least one for each column.
    pub cells: Vec<String>,
    /// Why the cells cannot be trusted. Callers must report it.
    pub fault: Option<Fault>,
}

impl Row {
    /// The number of cells up to the last that holds something.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }
}

/// The rows of a table, one at a time. Titles above the header and empty rows are passed over.
pub struct Table<'a> {
    records: Records<'a>,
    header: Vec<String>,
}

impl<'a> Table<'a> {
    /// Finds the separator and the header. `is_column` knows the names that mark the header row.
    pub fn new(mut text: Text<'a>, is_column: impl Fn(&str) -> bool) -> Result<Self, Error> {
        let layout = layout::find(text.head()?, &is_column);
        let mut records = Records::new(text, layout.separator);
        let mut header = Vec::new();
        while let Some(row) = records.next()? {
            if row.line >= layout.header_line {
                if let Some(fault) = row.fault {
                    return Err(Error::Header { line: row.line, fault });
                }
                header.extend(row.cells.iter().take(layout.columns).map(|name| name.trim().into()));
                break;
            }
        }
        Ok(Self { records, header })
    }

    /// Whether text of an unknown format is a table, rather than lines of prose.
    pub fn recognises(text: &mut Text, is_column: impl Fn(&str) -> bool) -> io::Result<bool> {
        Ok(layout::find(text.head()?, &is_column).certain)
    }

    /// The columns' names, trimmed. An empty file has none.
    pub fn header(&self) -> &[String] {
        &self.header
    }

    fn next_row(&mut self) -> io::Result<Option<Row>> {
        while let Some(mut row) = self.records.next()? {
            let (cells, columns) = (row.width(), self.header.len());
            if cells == 0 && row.fault.is_none() {
                continue;
            }
            if cells > columns {
                row.fault.get_or_insert(Fault::ExtraCells { cells, columns });
            }
            row.cells.resize(cells.max(columns), String::new());
            return Ok(Some(row));
        }
        Ok(None)
    }
}

impl Iterator for Table<'_> {
    type Item = io::Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_row().transpose()
    }
}

#[cfg(test)]
mod tests;
