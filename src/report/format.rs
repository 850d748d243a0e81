//! Numbers and tables that read the same in a terminal and on a page.

use crate::terminal::{columns, one_line};

/// How many columns of a request a terminal table shows.
const REQUEST_COLUMNS: usize = 60;

/// `n` with thousands separators.
pub(crate) fn count(n: usize) -> String {
    match n / 1000 {
        0 => n.to_string(),
        thousands => format!("{},{:03}", count(thousands), n % 1000),
    }
}

pub(crate) fn plural(n: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(n), if n == 1 { "" } else { "s" })
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// Plain text in rows under a header.
pub(crate) struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// Whether the last column holds users' requests, which may be of any length.
    pub ends_in_request: bool,
}

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            header: header.into_iter().map(Into::into).collect(),
            rows: Vec::new(),
            ends_in_request: false,
        }
    }

    pub fn ending_in_request(self) -> Self {
        Self { ends_in_request: true, ..self }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = impl Into<String>>) {
        self.rows.push(row.into_iter().map(Into::into).collect());
    }

    /// The header and the first `limit` rows, or nothing if there are no rows to show.
    pub fn to_text(&self, limit: usize) -> String {
        if self.rows.is_empty() || limit == 0 {
            return String::new();
        }
        let mut lines = vec![self.header.clone()];
        for row in self.rows.iter().take(limit) {
            let mut row = row.clone();
            if let Some(request) = row.last_mut().filter(|_| self.ends_in_request) {
                *request = one_line(request, REQUEST_COLUMNS);
            }
            lines.push(row);
        }
        columns(&lines)
    }

    /// The same under a title, which says if rows were left off.
    pub fn section(&self, title: &str, limit: usize) -> String {
        match self.to_text(limit) {
            table if table.is_empty() => table,
            table if limit < self.rows.len() => {
                format!("\n{title} ({limit} of {})\n{table}", count(self.rows.len()))
            }
            table => format!("\n{title}\n{table}"),
        }
    }
}
