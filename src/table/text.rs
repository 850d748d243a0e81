//! Reads a file's lines, in bounded memory.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Fault;

/// The longest row that is read, in bytes.
pub const MAX_ROW_BYTES: usize = 32 << 20;

/// How much of a file is looked at to learn its layout.
const HEAD_BYTES: usize = 256 << 10;

/// No encoding has this label.
#[derive(Debug, thiserror::Error)]
#[error("unknown encoding; try utf-8, utf-16, shift_jis, euc-jp, gbk or windows-1252")]
pub struct UnknownEncoding;

/// The encoding with a label such as `shift_jis`. Suits clap's `value_parser`.
pub fn encoding(label: &str) -> Result<&'static Encoding, UnknownEncoding> {
    let label = if label.eq_ignore_ascii_case("cp932") { "windows-31j" } else { label };
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or(UnknownEncoding)
}

/// A file's text. A byte-order mark decides the encoding, then `encoding`, then UTF-8.
pub fn decode<'a>(file: impl Read + 'a, encoding: Option<&'static Encoding>) -> Text<'a> {
    // UTF-8 passes through untouched, so that invalid bytes can be reported by line.
    let encoding = encoding.filter(|&encoding| encoding != UTF_8);
    let decoded = DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .utf8_passthru(encoding.is_none())
        .strip_bom(true)
        .build(file);
    let rest: Box<dyn Read + 'a> = Box::new(decoded);
    Text {
        bytes: Cursor::new(Vec::new()).chain(BufReader::with_capacity(64 << 10, rest)),
        encoding,
    }
}

/// Decoded text, made by [`decode`].
pub struct Text<'a> {
    bytes: io::Chain<Cursor<Vec<u8>>, BufReader<Box<dyn Read + 'a>>>,
    encoding: Option<&'static Encoding>,
}

impl Text<'_> {
    /// The first lines, without using them up.
    pub(crate) fn head(&mut self) -> io::Result<&[u8]> {
        let (head, rest) = self.bytes.get_mut();
        let head = head.get_mut();
        if head.is_empty() && rest.take(HEAD_BYTES as u64).read_to_end(head)? == HEAD_BYTES {
            rest.take(MAX_ROW_BYTES as u64).read_until(b'\n', head)?;
        }
        Ok(head)
    }

    /// Appends the next line with its end (LF, CRLF or CR), and gives its length: 0 at the end of
    /// the file. Of a line over [`MAX_ROW_BYTES`], only a little more than that is kept.
    pub(crate) fn read_line(&mut self, line: &mut Vec<u8>) -> io::Result<usize> {
        let start = line.len();
        loop {
            let available = self.bytes.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', available);
            let text = &available[..end.unwrap_or(available.len())];
            let room = (MAX_ROW_BYTES + 1).saturating_sub(line.len() - start);
            line.extend_from_slice(&text[..text.len().min(room)]);
            let (used, end) = (text.len(), end.map(|at| available[at]));
            self.bytes.consume(used + usize::from(end.is_some()));
            line.extend(end);
            if end == Some(b'\r') && self.bytes.fill_buf()?.first() == Some(&b'\n') {
                self.bytes.consume(1);
                line.push(b'\n');
            }
            if end.is_some() || used == 0 {
                return Ok(line.len() - start);
            }
        }
    }

    /// `bytes` of this text as a string. Sets `fault` if the file's bytes were not valid.
    pub(crate) fn string(&self, bytes: Vec<u8>, fault: &mut Option<Fault>) -> String {
        let (string, valid) = match String::from_utf8(bytes) {
            // The decoder leaves a replacement character where it met bad bytes.
            Ok(string) if self.encoding.is_some() && string.contains('\u{fffd}') => (string, false),
            Ok(string) => (string, true),
            Err(error) => (String::from_utf8_lossy(error.as_bytes()).into_owned(), false),
        };
        if !valid {
            *fault = Some(Fault::Encoding(self.encoding.unwrap_or(UTF_8).name()));
        }
        string
    }
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer)
    }
}
