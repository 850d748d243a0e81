//! Puts other people's text on a terminal without letting it take control.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Whether `c` can move the cursor, start an escape sequence or reorder a line.
fn takes_control(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with control characters spelled out. Line feeds and tabs stay.
///
/// ```
/// assert_eq!(skillroute::terminal::inert("a\x1b[2Jb"), r"a\u{1b}[2Jb");
/// ```
pub fn inert(text: &str) -> Cow<'_, str> {
    escaped(text, |c| c.escape_default().to_string())
}

/// JSON with the control characters that it may leave raw escaped too. Its value stays the same.
pub fn inert_json(json: &str) -> Cow<'_, str> {
    escaped(json, |c| format!("\\u{:04x}", u32::from(c)))
}

fn escaped(text: &str, escape: fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(takes_control) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if takes_control(c) {
            shown += &escape(c);
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// `text` as one inert line of at most `columns` columns, ending in `…` if it was cut.
///
/// ```
/// assert_eq!(skillroute::terminal::one_line("日本語の\n説明", 7), "日本語…");
/// ```
pub fn one_line(text: &str, columns: usize) -> String {
    let joined = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = inert(&joined);
    if line.width() <= columns {
        return line.into_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

/// Lays `rows` out in aligned columns, one inert line each. Columns of numbers align right.
///
/// ```
/// let rows = [vec!["skill", "uses"], vec!["要約", "7"]];
/// assert_eq!(skillroute::terminal::columns(&rows), "skill  uses\n要約      7\n");
/// ```
pub fn columns<S: AsRef<str>>(rows: &[Vec<S>]) -> String {
    let cell = |text: &S| one_line(text.as_ref(), usize::MAX);
    let rows: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(cell).collect()).collect();
    let is_number = |cell: &String| !cell.contains(char::is_alphabetic);
    let layout: Vec<(usize, bool)> = (0..rows.iter().map(Vec::len).max().unwrap_or(0))
        .map(|column| {
            let cells = || rows.iter().filter_map(|row| row.get(column));
            let width = cells().map(|cell| cell.width()).max().unwrap_or(0);
            (width, rows.len() > 1 && cells().skip(1).all(is_number))
        })
        .collect();
    let mut table = String::new();
    for row in &rows {
        let mut line = String::new();
        for (cell, &(width, right)) in row.iter().zip(&layout) {
            let gap = " ".repeat(width - cell.width());
            line.extend(if right { [&gap, cell, "  "] } else { [cell, &gap, "  "] });
        }
        table.extend([line.trim_end(), "\n"]);
    }
    table
}
