//! Splits text into rows of cells.
//!
//! The `csv` crate lets one stray quote swallow every row after it. Here a quote counts only if it
//! is closed where a cell ends, so a bad row costs that row alone.

use std::io;

use super::{Fault, MAX_ROW_BYTES, Row, Text};

/// The most cells in a row: as many as a spreadsheet has. The last cell takes what remains.
const MAX_CELLS: usize = 16_384;

pub(super) struct Records<'a> {
    text: Text<'a>,
    separator: Option<u8>,
    /// Whole lines that have been read, of which those from `at` on are still to be split.
    buffer: Vec<u8>,
    at: usize,
    line: u64,
}

impl<'a> Records<'a> {
    /// Without a `separator`, each row is one cell.
    pub fn new(text: Text<'a>, separator: Option<u8>) -> Self {
        Self { text, separator, buffer: Vec::new(), at: 0, line: 1 }
    }

    pub fn next(&mut self) -> io::Result<Option<Row>> {
        if self.at * 2 >= self.buffer.len() {
            self.buffer.drain(..self.at);
            self.at = 0;
        }
        if self.buffer.is_empty() && self.text.read_line(&mut self.buffer)? == 0 {
            return Ok(None);
        }
        let start = self.at;
        let mut row = Row { line: self.line, cells: Vec::new(), fault: None };
        loop {
            let cell = match self.quoted_cell(start, &mut row.fault)? {
                Some(cell) => cell,
                None => self.plain_cell(self.separator.filter(|_| row.cells.len() < MAX_CELLS)),
            };
            row.cells.push(self.text.string(cell, &mut row.fault));
            let rest = &self.buffer[self.at..];
            let more = rest.first().is_some_and(|&byte| Some(byte) == self.separator);
            self.at += if rest.starts_with(b"\r\n") { 2 } else { rest.len().min(1) };
            if !more {
                break;
            }
        }
        let raw = &self.buffer[start..self.at];
        let line_ends = memchr::memchr2_iter(b'\n', b'\r', raw);
        self.line += line_ends.filter(|&at| !raw[at..].starts_with(b"\r\n")).count() as u64;
        if raw.len() > MAX_ROW_BYTES {
            (row.cells, row.fault) = (Vec::new(), Some(Fault::TooLong));
        }
        Ok(Some(row))
    }

    fn plain_cell(&mut self, separator: Option<u8>) -> Vec<u8> {
        let rest = &self.buffer[self.at..];
        let end = memchr::memchr3(separator.unwrap_or(b'\n'), b'\n', b'\r', rest);
        let cell = &rest[..end.unwrap_or(rest.len())];
        self.at += cell.len();
        cell.to_vec()
    }

    /// The next cell, if it is properly quoted. Reads further lines until the quote closes.
    fn quoted_cell(
        &mut self,
        row_start: usize,
        fault: &mut Option<Fault>,
    ) -> io::Result<Option<Vec<u8>>> {
        let open = self.after_spaces(self.at);
        if self.buffer.get(open) != Some(&b'"') {
            return Ok(None);
        }
        let (mut cell, mut at) = (Vec::new(), open + 1);
        loop {
            let Some(quote) = memchr::memchr(b'"', &self.buffer[at..]) else {
                cell.extend_from_slice(&self.buffer[at..]);
                at = self.buffer.len();
                if at - row_start > MAX_ROW_BYTES || self.text.read_line(&mut self.buffer)? == 0 {
                    fault.get_or_insert(Fault::OpenQuote);
                    return Ok(None);
                }
                continue;
            };
            cell.extend_from_slice(&self.buffer[at..at + quote]);
            at += quote + 1;
            if self.buffer.get(at) != Some(&b'"') {
                break;
            }
            cell.push(b'"');
            at += 1;
        }
        let end = self.after_spaces(at);
        let ends_cell = |&byte: &u8| matches!(byte, b'\n' | b'\r') || Some(byte) == self.separator;
        if self.buffer.get(end).is_none_or(ends_cell) {
            self.at = end;
            return Ok(Some(cell));
        }
        // Within one line, as in `"Hello" she said`, the quotes are just text.
        if memchr::memchr2(b'\n', b'\r', &cell).is_some() {
            fault.get_or_insert(Fault::OpenQuote);
        }
        Ok(None)
    }

    fn after_spaces(&self, from: usize) -> usize {
        from + self.buffer[from..].iter().take_while(|&&byte| byte == b' ').count()
    }
}
