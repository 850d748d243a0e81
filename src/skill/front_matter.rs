//! Parses front matter whole or, if that fails, field by field, so that a slip stays in its field.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::spec::same_key;
use super::yaml::{self, Field, Node, Parsed, Reader};
use super::{Finding, Rule, document, loose, spec};

/// How many lines that look like fields a quoted value may run over.
const MAX_QUOTED_RUN: usize = 8;

/// The fields of a skill, each key once.
#[derive(Debug, Default)]
pub(super) struct FrontMatter {
    fields: IndexMap<String, Field>,
}

/// The lines from one field's key to the next.
struct Piece<'a> {
    line: usize,
    start: usize,
    key: Option<&'a str>,
}

impl FrontMatter {
    /// Reads `text`, which starts at `first_line` of its file, adding its faults to `findings`.
    pub fn parse(
        text: &str,
        first_line: usize,
        findings: &mut Vec<Finding>,
    ) -> Result<Self, Finding> {
        let whole = Reader::default().parse(text, first_line);
        let text = &*dedent(text);
        let pieces = pieces(text, first_line);
        let mut parsed = match whole {
            Ok(parsed) if !swallows_a_field(&parsed, &pieces) => parsed,
            Err(finding) if finding.rule == Rule::Limit => return Err(finding),
            Err(_) if runs_into_body(text) => return Err(document::unclosed(first_line - 1)),
            whole => {
                let mut parsed = field_by_field(text, &pieces)?;
                if !parsed.findings.iter().any(|finding| finding.rule == Rule::Yaml) {
                    parsed.findings.extend(whole.err());
                }
                parsed
            }
        };
        let lines: Vec<usize> = line_starts(text).map(|(start, _)| start).collect();
        let offset = |line: usize| lines.get(line - first_line).copied().unwrap_or(text.len());
        let mut fields = IndexMap::new();
        let mut remaining = parsed.fields.into_iter().peekable();
        while let Some(mut field) = remaining.next() {
            let end = remaining.peek().map_or(text.len(), |next| offset(next.line));
            if let Some((key, written)) =
                text.get(offset(field.line)..end).and_then(loose::split_key)
                && key == field.key
            {
                parsed.findings.extend(restore_prose(&mut field, written));
            }
            if fields.contains_key(&field.key) {
                parsed.findings.push(yaml::duplicate_key(&field.key, field.line));
            }
            fields.insert(field.key.clone(), field);
        }
        findings.append(&mut parsed.findings);
        Ok(Self { fields })
    }

    /// The field with this key, or failing that one spelled with other case or dashes.
    pub fn get(&self, key: &str) -> Option<&Field> {
        self.fields.get(key).or_else(|| self.fields().find(|field| same_key(&field.key, key)))
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.values()
    }
}

fn line_starts(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |start, line| {
        *start += line.len();
        Some((*start - line.len(), line))
    })
}

/// Removes the indentation of the first line from every line.
fn dedent(text: &str) -> std::borrow::Cow<'_, str> {
    let first = text
        .lines()
        .find(|line| !line.trim().is_empty() && !line.trim().starts_with('#'))
        .unwrap_or("");
    match &first[..first.len() - first.trim_start().len()] {
        "" => text.into(),
        indent => text
            .split_inclusive('\n')
            .map(|line| line.strip_prefix(indent).unwrap_or(line))
            .collect::<String>()
            .into(),
    }
}

fn pieces(text: &str, first_line: usize) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    for ((start, line), number) in line_starts(text).zip(first_line..) {
        let key = loose::split_key(line).map(|(key, _)| key);
        if key.is_some() || start == 0 {
            pieces.push(Piece { line: number, start, key });
        }
    }
    pieces
}

/// Whether an open quote or bracket ran over a line that is plainly a field of its own.
fn swallows_a_field(parsed: &Parsed, pieces: &[Piece]) -> bool {
    let begins_field = |line| parsed.fields.binary_search_by_key(&line, |field| field.line).is_ok();
    pieces
        .iter()
        .any(|piece| !begins_field(piece.line) && piece.key.is_some_and(spec::is_exact_field))
}

/// Whether the closing `---` is missing, so that what was found is a rule in the body.
fn runs_into_body(text: &str) -> bool {
    let Some((_, from_heading)) = text.split_once("\n\n#") else { return false };
    let mut below = from_heading.lines().skip(1).peekable();
    // A comment may stand right above the items of a list.
    if below.peek().is_some_and(|line| line.starts_with("- ")) {
        return false;
    }
    let at_margin = below.find(|line| !line.is_empty() && !line.starts_with(['#', ' ', '\t']));
    at_margin.is_some_and(|line| loose::split_key(line).is_none_or(|(key, _)| key.contains(' ')))
}

fn field_by_field(text: &str, pieces: &[Piece]) -> Result<Parsed, Finding> {
    let mut all = Parsed::default();
    let mut reader = Reader::default();
    let source = |first: usize, last: usize| {
        &text[pieces[first].start..pieces.get(last + 1).map_or(text.len(), |next| next.start)]
    };
    let keys: HashSet<&str> = pieces.iter().filter_map(|piece| piece.key).collect();
    let mut at = 0;
    while let Some(piece) = pieces.get(at) {
        let own = source(at, at);
        let mut result = reader.parse(own, piece.line);
        // A quoted value may go on over unindented lines that only look like fields.
        if result.is_err() && own.matches('"').count() % 2 == 1 {
            let run = (at + 1..pieces.len()).take(MAX_QUOTED_RUN);
            let mut run =
                run.take_while(|&next| !pieces[next].key.is_some_and(spec::is_exact_field));
            if let Some(last) = run.find(|&next| source(next, next).contains('"'))
                && let Ok(parsed) = reader.parse(source(at, last), piece.line)
            {
                (result, at) = (Ok(parsed), last);
            }
        }
        match result {
            Ok(parsed)
                if parsed.fields.first().map(|field| &*field.key) == piece.key
                    || piece.key.is_none() =>
            {
                all.fields.extend(parsed.fields);
                all.findings.extend(parsed.findings);
            }
            Err(finding) if finding.rule == Rule::Limit => return Err(finding),
            result => {
                let error = result.err().unwrap_or_else(|| {
                    Finding::new(Rule::Yaml, piece.line, "expected `key: value`")
                });
                repair(own, piece.line, error, |key| keys.contains(key), &mut reader, &mut all);
            }
        }
        at += 1;
    }
    Ok(all)
}

/// Adds the field in `source`, which YAML refused with `error`.
fn repair(
    source: &str,
    line: usize,
    error: Finding,
    has_field: impl Fn(&str) -> bool,
    reader: &mut Reader,
    all: &mut Parsed,
) {
    let Some((key, written)) = loose::split_key(source) else {
        let message = "this line of the front matter is not `key: value` and is ignored";
        return all.findings.push(Finding::new(Rule::Yaml, line, message));
    };
    let cause = loose::diagnose(source).unwrap_or(&error.message);
    let last_line = line + source.trim_end().matches('\n').count();
    let mut report = |cause: &str| {
        let at = error.line.unwrap_or(line).clamp(line, last_line);
        all.findings.push(Finding::new(
            Rule::Yaml,
            at,
            format!("`{key}` is not valid YAML: {cause}"),
        ));
    };

    // A one-line value with more fields indented beneath it.
    let (first, rest) = written.split_once('\n').unwrap_or((written, ""));
    let inner = rest.lines().next().and_then(|line| loose::split_key(line.trim_start()));
    if let Some((inner, _)) = inner
        && spec::is_exact_field(inner)
        && (key == "name" || matches!(inner, "name" | "description" | "disable-model-invocation"))
        && !first.trim().is_empty()
        && !first.trim().starts_with(['|', '>'])
        && !has_field(inner)
        && inner != key
    {
        report(&format!("`{inner}` is indented beneath it; start that line at the margin"));
        all.fields.push(Field { key: key.to_owned(), line, value: Node::Text(loose::text(first)) });
        let rest = dedent(rest);
        let pieces = pieces(&rest, line + 1);
        for (at, piece) in pieces.iter().enumerate() {
            let end = pieces.get(at + 1).map_or(rest.len(), |next| next.start);
            all.fields.extend(mend(&rest[piece.start..end], piece.line, reader));
        }
        return;
    }

    report(cause);
    all.fields.extend(mend(source, line, reader));
}

/// The field in `source` once its spacing is put right or, failing that, as loose text.
fn mend(source: &str, line: usize, reader: &mut Reader) -> Option<Field> {
    let (key, written) = loose::split_key(source)?;
    let respaced = |tab: &str| {
        let lines = written.split_inclusive('\n').map(|line| {
            let content = line.trim_start_matches([' ', '\t', '\u{a0}', '\u{3000}']);
            line[..line.len() - content.len()]
                .replace(['\t', '\u{3000}'], tab)
                .replace('\u{a0}', " ")
                + content
        });
        format!("{key}: {}", lines.collect::<String>())
    };
    let mended = ["  ", "    "].into_iter().find_map(|tab| reader.parse(&respaced(tab), line).ok());
    let value = match mended {
        Some(mut parsed) if parsed.fields.len() == 1 => parsed.fields.remove(0).value,
        _ => loose::node(written),
    };
    Some(Field { key: key.to_owned(), line, value })
}

/// Puts back what valid YAML takes out of prose: text after ` #`, brackets, a leading `!word`.
fn restore_prose(field: &mut Field, written: &str) -> Option<Finding> {
    let is = |key| same_key(&field.key, key);
    let is_text = is("description") || is("when_to_use");
    if !is_text && !is("triggers") && !is("examples") {
        return None;
    }
    let start = written.trim_start();
    let comment = "YAML reads \" #\" as the start of a comment, so other agents cut it short";
    let (rule, cause) = match &field.value {
        Node::List(_) | Node::Map(_) if is("description") => {
            let is_list = matches!(field.value, Node::List(_));
            (
                Rule::Description,
                if is_list {
                    "it is a YAML list, not text"
                } else {
                    "an unquoted colon or brace makes it a YAML map, not text"
                },
            )
        }
        Node::Map(_) if is_text => {
            (Rule::Misread, "an unquoted colon makes it a YAML map, not text")
        }
        Node::Text(_) if start.starts_with('!') && !start.starts_with("!!") => {
            (Rule::Misread, "YAML reads a leading ! as a tag")
        }
        Node::Plain(_) if loose::lost_to_comment(written, &field.value, !is_text) => {
            (Rule::Misread, comment)
        }
        Node::List(_)
            if !start.starts_with('[') && loose::lost_to_comment(written, &field.value, true) =>
        {
            (Rule::Misread, comment)
        }
        _ => return None,
    };
    field.value = loose::node(written);
    Some(Finding::new(rule, field.line, format!("`{}`: {cause}; quote the value", field.key)))
}
