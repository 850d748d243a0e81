//! Works out a table's separator and header row from its first lines.

use super::records::Records;
use super::{Row, decode};

/// In rising order of preference.
const SEPARATORS: [u8; 4] = *b"|;\t,";

/// How far down the header may lie.
const TITLE_ROWS: usize = 30;

const SAMPLE_ROWS: usize = 200;

#[derive(Default)]
pub(super) struct Layout {
    pub separator: Option<u8>,
    pub header_line: u64,
    pub columns: usize,
    /// Whether the text could hardly be anything but a table.
    pub certain: bool,
    /// Whether the header has a known name, then how many cells it has.
    rank: (bool, usize),
}

pub(super) fn find(head: &[u8], is_column: &dyn Fn(&str) -> bool) -> Layout {
    let declared = declared_separator(head);
    let separators = declared.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
    let layouts = separators.iter().filter_map(|&separator| {
        let mut records = Records::new(decode(head, None), Some(separator));
        let rows = std::iter::from_fn(|| records.next().ok().flatten());
        let rows = rows.skip(usize::from(declared.is_some()));
        let rows = rows.filter(|row| row.width() > 0 || row.fault.is_some());
        with_separator(separator, &rows.take(SAMPLE_ROWS).collect::<Vec<_>>(), is_column)
    });
    layouts.max_by_key(|layout| layout.rank).unwrap_or_default()
}

/// The separator that Excel's `sep=;` line names.
fn declared_separator(head: &[u8]) -> Option<u8> {
    let line = head.strip_prefix(b"\"").unwrap_or(head);
    let (key, rest) = line.split_at_checked(4)?;
    let separator = *rest.first().filter(|&&byte| byte == b'\t' || byte.is_ascii_punctuation())?;
    key.eq_ignore_ascii_case(b"sep=").then_some(separator)
}

fn with_separator(separator: u8, rows: &[Row], is_column: &dyn Fn(&str) -> bool) -> Option<Layout> {
    let named = |at: usize| rows[at].cells.iter().any(|cell| is_column(cell));
    let spans_the_rows_below = |at: usize| {
        let fitting = rows[at + 1..].iter().filter(|row| row.width() <= rows[at].width());
        fitting.count() * 2 >= rows.len() - at - 1
    };
    // A data row may hold a word such as "message", but it follows a row like itself.
    let starts_a_table = |at: usize| {
        let (row, above) = (&rows[at], &rows[..at]);
        row.width() == 1
            || above.iter().all(|title| title.width() < row.width())
            || above.last().is_some_and(|title| title.line + 1 < row.line && !spans_lines(title))
    };
    let top = || 0..rows.len().min(TITLE_ROWS);
    let plausible = || top().filter(|&at| named(at) && starts_a_table(at));
    let fitting = plausible().find(|&at| spans_the_rows_below(at));
    let known = fitting.or_else(|| plausible().next());
    let at = known.or_else(|| top().find(|&at| spans_the_rows_below(at)))?;

    let header = &rows[at];
    let cells = header.cells.len();
    // Spreadsheets pad rows with empty cells, but a column without a name may hold something.
    let columns = rows[at..].iter().map(Row::width).max().unwrap_or(0).min(cells);
    let regular = rows[at..].iter().filter(|row| row.cells.len() == cells).count();
    let bare_names = cells > 1 && !header.cells.iter().any(|cell| cell.contains(' '));
    let certain = match fitting {
        Some(_) => (at == 0 || cells > 1) && regular * 2 > rows.len() - at,
        None => bare_names && regular > 2 && regular == rows.len(),
    };
    Some(Layout {
        separator: (cells > 1).then_some(separator),
        header_line: header.line,
        columns,
        certain,
        rank: (known.is_some(), cells),
    })
}

fn spans_lines(row: &Row) -> bool {
    row.cells.iter().any(|cell| cell.contains(['\n', '\r']))
}
