//! Reads a field that is not valid YAML as its author meant it.

use super::spec;
use super::yaml::Node;

/// Splits a line that starts a field into its key and what follows the colon.
pub(super) fn split_key(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once([':', '：'])?;
    let spaced =
        line[key.len()..].starts_with(':') && value.chars().next().is_none_or(char::is_whitespace);
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_word = |c: char| c.is_alphanumeric() || "_$@<".contains(c);
    let well_formed =
        key.starts_with(is_word) && key.chars().all(|c| is_word(c) || " -./".contains(c));
    (well_formed && (spaced || spec::is_known_field(key))).then_some((key, value))
}

/// The lines of a value, trimmed, without those that are only a comment.
fn lines(value: &str) -> impl Iterator<Item = &str> {
    let is_comment = |&(number, line): &(usize, &str)| {
        (number > 0 && line.starts_with('#'))
            || line.trim() == "#"
            || line.trim_start().starts_with("# ")
    };
    value.lines().enumerate().filter(move |line| !is_comment(line)).map(|(_, line)| line.trim())
}

/// `value` as a list if it is laid out as one, else as text.
pub(super) fn node(value: &str) -> Node {
    if value.trim_start_matches(' ').starts_with('\n')
        && lines(value).find(|line| !line.is_empty()).is_some_and(|line| line.starts_with("- "))
    {
        let mut items: Vec<String> = Vec::new();
        for line in lines(value) {
            match (line.strip_prefix("- "), items.last_mut()) {
                (Some(item), _) => items.push(item.to_owned()),
                (None, Some(item)) => item.extend(["\n ", line]),
                (None, None) => {}
            }
        }
        return Node::List(items.iter().map(|item| Node::Text(text(item))).collect());
    }
    Node::Text(text(value))
}

/// `value` as text, folded as YAML would fold it.
pub(super) fn text(value: &str) -> String {
    let (header, rest) = value.split_once('\n').unwrap_or((value, ""));
    let header = header.trim();
    let is_block = |style| {
        header
            .strip_prefix(style)
            .is_some_and(|flags: &str| flags.chars().all(|c| "+-123456789".contains(c)))
    };
    if is_block('|') {
        return rest.lines().map(str::trim).collect::<Vec<_>>().join("\n").trim().to_owned();
    }
    if is_block('>') {
        return fold(rest.lines().map(str::trim));
    }
    let folded = fold(lines(value));
    let same_line_block =
        ["| ", "|- ", "> ", ">- "].iter().find_map(|header| folded.strip_prefix(header));
    unquote(same_line_block.unwrap_or(&folded))
}

/// Joins lines with spaces. An empty line is a line break.
fn fold<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let mut folded = String::new();
    for line in lines {
        if line.is_empty() {
            folded.push('\n');
        } else if !folded.ends_with('\n') {
            folded.push(' ');
        }
        folded.push_str(line);
    }
    folded.trim().to_owned()
}

/// Removes quotes that wrap the whole text, or one that is never closed.
fn unquote(text: &str) -> String {
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        return text.to_owned();
    };
    let rest = &text[1..];
    // In `"ship" or "deploy"` and `"Ship" means…` the first quote belongs to the text.
    let closes = |text: &str| {
        text.match_indices(quote).next().is_some_and(|(at, _)| {
            !text[..at].ends_with([' ', '\\', '('])
                && !text[at + 1..].starts_with(char::is_alphanumeric)
        })
    };
    let opens_last = |text: &str| text.rfind(quote).is_some_and(|at| text[..at].ends_with(' '));
    let inner = match rest.strip_suffix(quote) {
        Some(inner) if closes(inner) && opens_last(inner) => return text.to_owned(),
        Some(inner) => inner,
        None if closes(rest) => return text.to_owned(),
        None => rest,
    };
    match quote {
        '"' => inner.replace("\\\"", "\""),
        _ => inner.replace("''", "'").replace("\\'", "'"),
    }
}

/// Whether YAML took part of `value` for a comment. With `tags_only`, `# spaced` comments are real.
pub(super) fn lost_to_comment(value: &str, parsed: &Node, tags_only: bool) -> bool {
    let hashes = |text: &str| {
        let counts = |&(at, _): &(usize, &str)| {
            !tags_only || text[at + 1..].starts_with(char::is_alphanumeric)
        };
        text.match_indices('#').filter(counts).count()
    };
    value.contains('#') && lines(value).map(hashes).sum::<usize>() > parsed.total(&hashes)
}

/// The slip that most likely broke `field`, with its fix.
pub(super) fn diagnose(field: &str) -> Option<&'static str> {
    let (key, value) = split_key(field)?;
    let after_key = field[..field.len() - value.len()].trim_start_matches(key);
    let start = value.trim_start();
    let quoted = start.chars().next().filter(|c| matches!(c, '"' | '\''));
    Some(if after_key.ends_with('：') {
        "a full-width colon follows the key; use `: `"
    } else if !value.is_empty() && !value.starts_with(char::is_whitespace) {
        "no space follows the colon; add one"
    } else if value.lines().skip(1).any(|line| line.trim_start_matches(' ').starts_with('\t')) {
        "a tab is used for indentation; use spaces"
    } else if let Some(quote) = quoted {
        match start.matches(quote).count() {
            1 => "a quote is never closed; close it",
            2 if start.contains('\\') => "a backslash starts an unknown escape; use single quotes",
            _ => "it holds an unescaped quote; escape it, or use a `>-` block",
        }
    } else if start.starts_with(['[', '{']) {
        "brackets start a YAML list or map; quote the value"
    } else if start.starts_with(['|', '>']) || value.trim_start_matches(' ').starts_with('\n') {
        return None;
    } else if value.lines().skip(1).any(|line| line.starts_with(|c| !matches!(c, ' ' | '#'))) {
        "it goes on over a line that is not indented; indent that line"
    } else if start.contains(": ") || start.contains(":\n") || start.ends_with(':') {
        "it holds an unquoted colon; quote the value"
    } else if start.contains(" #") {
        "YAML reads \" #\" as a comment; quote the value"
    } else if start.starts_with(['*', '&', '!', '@', '`', '%', '-', '?', ',']) {
        "it starts with a character that YAML reserves; quote the value"
    } else {
        return None;
    })
}
