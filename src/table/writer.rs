//! Writes CSV that a spreadsheet opens safely.

use std::io::{self, Write};

/// Writes rows in which text stays text: no cell is run as a formula, or read in another encoding.
///
/// ```
/// let mut file = Vec::new();
/// let mut writer = skillroute::table::Writer::new(&mut file, b',')?;
/// writer.row(["=1+1", "-2"])?;
/// writer.finish()?;
/// assert_eq!(file, "\u{feff}\"'=1+1\",-2\r\n".as_bytes());
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Writer<W: Write>(csv::Writer<W>);

impl<W: Write> Writer<W> {
    /// Starts a file whose cells are parted by `separator`.
    pub fn new(mut sink: W, separator: u8) -> io::Result<Self> {
        // Without a byte-order mark, Excel reads UTF-8 in the system's own encoding.
        sink.write_all("\u{feff}".as_bytes())?;
        let writer = csv::WriterBuilder::new()
            .delimiter(separator)
            .terminator(csv::Terminator::CRLF)
            .quote_style(csv::QuoteStyle::NonNumeric)
            .buffer_capacity(64 << 10)
            .from_writer(sink);
        Ok(Self(writer))
    }

    /// Writes one row. A cell that looks like a formula gets an apostrophe in front.
    pub fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> io::Result<()> {
        for cell in cells {
            let written = match cell.as_ref() {
                cell if needs_guard(cell) => self.0.write_field(format!("'{cell}")),
                cell => self.0.write_field(cell),
            };
            written.map_err(io_error)?;
        }
        self.0.write_record(None::<&[u8]>).map_err(io_error)
    }

    /// Writes out what is still buffered.
    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A cell's text as it was before a [`Writer`] wrote it.
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell)
}

/// Whether a spreadsheet would run `text` as a formula. Apostrophes in front make no difference, so
/// that guarding can be undone.
fn needs_guard(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let negative_number = || text.starts_with('-') && text.parse().is_ok_and(f64::is_finite);
    text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        && !negative_number()
}

/// Keeps the kind of an I/O error, so that a closed pipe is still known for one.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
