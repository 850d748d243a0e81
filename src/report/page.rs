//! One self-contained HTML page. Text enters only through [`escape`], so it stays text.

use super::format::{Table, count};
use crate::terminal::one_line;

/// How many columns of a request a page shows.
const REQUEST_COLUMNS: usize = 240;
/// The most rows of a table, folded ones included. JSON has the rest.
const MAX_ROWS: usize = 500;

/// `text` as one line of HTML text, cut to `columns`.
pub(crate) fn escape(text: &str, columns: usize) -> String {
    html_escape::encode_text(&one_line(text, columns)).into_owned()
}

fn whole(text: &str) -> String {
    escape(text, usize::MAX)
}

/// HTML whose text is already escaped. Only this module and the charts make it.
#[derive(Default)]
pub(crate) struct Markup(pub(super) String);

impl Markup {
    pub fn and(self, more: Self) -> Self {
        Self(self.0 + &more.0)
    }

    /// A table that shows `open` rows and folds the others away.
    pub fn table(table: &Table, open: usize) -> Self {
        let (shown, folded) = table.rows.split_at(open.min(table.rows.len()));
        let mut html = rows(table, shown);
        if !folded.is_empty() {
            let kept = &folded[..folded.len().min(MAX_ROWS)];
            let of = if kept.len() < folded.len() {
                format!(" of {}", count(folded.len()))
            } else {
                String::new()
            };
            let more = if shown.is_empty() { "as a table" } else { "more" };
            html += &format!(
                "<details><summary>Show {}{of} {more}</summary>{}</details>",
                kept.len(),
                rows(table, kept)
            );
        }
        Self(html)
    }

    /// Short names in a wrapping row, the later ones folded away.
    pub fn chips(names: &[String], open: usize) -> Self {
        let chips = |names: &[String]| -> String {
            let spans: String =
                names.iter().map(|name| format!("<span>{}</span>", whole(name))).collect();
            format!("<div class=\"chips\">{spans}</div>")
        };
        Self(match names.split_at(open.min(names.len())) {
            ([], _) => String::new(),
            (shown, []) => chips(shown),
            (shown, folded) => {
                let more = count(folded.len());
                format!(
                    "{}<details><summary>Show {more} more</summary>{}</details>",
                    chips(shown),
                    chips(folded)
                )
            }
        })
    }

    /// A grid of cards, each a title, a note and some requests.
    pub fn cards<'a>(cards: impl Iterator<Item = (String, String, &'a [String])>) -> Self {
        let card = |(title, note, requests): (String, String, &[String])| {
            let items: String =
                requests.iter().map(|text| format!("<li>{}</li>", escape(text, 140))).collect();
            format!(
                "<article><h3>{}</h3><p>{}</p><ul>{items}</ul></article>",
                whole(&title),
                whole(&note)
            )
        };
        let cards: String = cards.map(card).collect();
        Self(if cards.is_empty() { cards } else { format!("<div class=\"cards\">{cards}</div>") })
    }
}

fn rows(table: &Table, rows: &[Vec<String>]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let class = |column: usize| {
        if table.ends_in_request && column + 1 == table.header.len() {
            "request"
        } else if table.rows.iter().all(|row| !row[column].contains(char::is_alphabetic)) {
            "number"
        } else {
            "name"
        }
    };
    let classes: Vec<&str> = (0..table.header.len()).map(class).collect();
    let row = |tag: &str, cells: &[String]| {
        let cell = |(text, class): (&String, &&str)| {
            format!("<{tag} class=\"{class}\">{}</{tag}>", escape(text, REQUEST_COLUMNS))
        };
        format!("<tr>{}</tr>\n", cells.iter().zip(&classes).map(cell).collect::<String>())
    };
    let body: String = rows.iter().map(|cells| row("td", cells)).collect();
    format!("<div class=\"scroll\"><table>{}{body}</table></div>", row("th", &table.header))
}

/// How much of the page's width a section or a chart takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Width {
    Half,
    Full,
}

impl Width {
    pub(super) fn class(self) -> &'static str {
        match self {
            Self::Half => "half",
            Self::Full => "full",
        }
    }
}

pub(crate) struct Page(String);

impl Page {
    pub fn new(title: &str, subtitle: &str) -> Self {
        let (title, subtitle, style) = (whole(title), whole(subtitle), include_str!("page.css"));
        Self(format!(
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · skillroute</title>
<style>
{style}</style>
</head>
<body><main>
<header><h1>{title}</h1><p>{subtitle}</p></header>
"#
        ))
    }

    /// The headline figures, each a name, a value and a note.
    pub fn tiles<'a>(&mut self, tiles: impl IntoIterator<Item = (&'a str, String, String)>) {
        self.0 += "<div class=\"tiles\">";
        for (name, value, note) in tiles {
            self.0 += &format!(
                "<div class=\"tile\">{}<b>{}</b>{}</div>",
                whole(name),
                whole(&value),
                whole(&note)
            );
        }
        self.0 += "</div>\n";
    }

    /// Adds a section, unless it has nothing to show.
    pub fn section(&mut self, width: Width, title: &str, note: &str, body: Markup) {
        if !body.0.is_empty() {
            let (class, title, note) = (width.class(), whole(title), whole(note));
            self.0 += &format!(
                "<section class=\"{class}\"><h2>{title}</h2><p>{note}</p>{}</section>\n",
                body.0
            );
        }
    }

    pub fn finish(self) -> String {
        self.0 + "</main></body>\n</html>\n"
    }
}
