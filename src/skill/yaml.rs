//! YAML as a tree that keeps each scalar as it was written, so `name: 007` stays `007`.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::Value;
use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, StructureStyle};

use super::{Finding, Rule};

const MAX_NESTING: usize = 32;
/// How much aliases may copy, in all.
const MAX_ALIAS_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node {
    /// Unquoted, so it may mean a number, a boolean or nothing.
    Plain(String),
    Text(String),
    List(Vec<Node>),
    Map(IndexMap<String, Node>),
}

impl Node {
    /// The text of a scalar. Null is empty.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Plain(text) if matches!(&**text, "~" | "null" | "Null" | "NULL") => Some(""),
            Self::Plain(text) | Self::Text(text) => Some(text),
            Self::List(_) | Self::Map(_) => None,
        }
    }

    pub fn to_json(&self) -> Value {
        match self {
            Self::Plain(text) => match text.as_str() {
                _ if self.text() == Some("") => Value::Null,
                "true" | "True" | "TRUE" => true.into(),
                "false" | "False" | "FALSE" => false.into(),
                text => text.parse().map_or_else(|_| text.into(), Value::Number),
            },
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(map) => map.iter().map(|(key, node)| (key.clone(), node.to_json())).collect(),
        }
    }

    /// The sum of `measure` over every scalar and key.
    pub fn total(&self, measure: &impl Fn(&str) -> usize) -> usize {
        match self {
            Self::Plain(text) | Self::Text(text) => measure(text),
            Self::List(items) => {
                items.iter().map(|item| item.total(measure)).sum::<usize>() + measure("")
            }
            Self::Map(map) => {
                map.iter().map(|(key, node)| measure(key) + node.total(measure)).sum::<usize>()
                    + measure("")
            }
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::Plain(_) | Self::Text(_) => 0,
            Self::List(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Self::Map(map) => 1 + map.values().map(Self::depth).max().unwrap_or(0),
        }
    }
}

/// A key of the outermost mapping, with its value.
#[derive(Clone, Debug)]
pub(super) struct Field {
    pub key: String,
    pub line: usize,
    pub value: Node,
}

/// A mapping that parsed, and what was odd in it.
#[derive(Default)]
pub(super) struct Parsed {
    pub fields: Vec<Field>,
    pub findings: Vec<Finding>,
}

/// Parses pieces of one document. Anchors and the alias limit carry from piece to piece.
#[derive(Default)]
pub(super) struct Reader {
    anchors: HashMap<String, Node>,
    copied_bytes: usize,
}

/// A collection that has begun and not ended.
struct Open {
    node: Node,
    anchor: usize,
    line: usize,
    key: Option<(String, usize)>,
}

impl Reader {
    /// Parses `text`, a mapping whose first line is `first_line` of its file.
    pub fn parse(&mut self, text: &str, first_line: usize) -> Result<Parsed, Finding> {
        let mut options = Options::default();
        options.emit_comments = false;
        options.emit_anchor_events = true;
        options.emit_unresolved_aliases = true;
        let mut events = Parser::new_from_str_with_options(text, options).peekable();
        let in_file = |line: usize| first_line + line.saturating_sub(1);

        let mut parsed = Parsed::default();
        let mut names = HashMap::new();
        let mut stack: Vec<Open> = Vec::new();
        let mut unportable = None;
        while let Some(event) = events.next() {
            let (event, span) = event.map_err(|error| {
                let line = in_file(error.marker().line());
                match error.kind() {
                    ErrorKind::RecursionLimitExceeded => too_deep(line),
                    _ => Finding::new(Rule::Yaml, line, error.info()),
                }
            })?;
            let line = in_file(span.start.line());
            if let Some(Ok((Event::Anchor { anchor_id, name, .. }, _))) = events.peek() {
                names.insert(*anchor_id, name.to_string());
            }
            unportable = unportable.or(unportable_syntax(&event).map(|syntax| (syntax, line)));
            let (node, anchor, line) = match event {
                Event::Scalar {
                    value,
                    style: ScalarStyle::Plain { .. },
                    anchor_id,
                    tag: None,
                    ..
                } => (Node::Plain(value.into_owned()), anchor_id, line),
                Event::Scalar { value, anchor_id, .. } => {
                    (Node::Text(value.into_owned()), anchor_id, line)
                }
                Event::Alias { anchor_id, .. } => {
                    let name = names.get(&anchor_id).map_or("", String::as_str);
                    (self.copy(name, stack.len(), line)?, 0, line)
                }
                Event::UnresolvedAlias { name, .. } => {
                    (self.copy(&name, stack.len(), line)?, 0, line)
                }
                Event::SequenceStart { .. } | Event::MappingStart { .. }
                    if stack.len() >= MAX_NESTING =>
                {
                    return Err(too_deep(line));
                }
                Event::SequenceStart { anchor_id: anchor, .. } => {
                    stack.push(Open { node: Node::List(Vec::new()), anchor, line, key: None });
                    continue;
                }
                Event::MappingStart { anchor_id: anchor, .. } => {
                    stack.push(Open { node: Node::Map(IndexMap::new()), anchor, line, key: None });
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match stack.pop() {
                    Some(open) => (open.node, open.anchor, open.line),
                    None => continue,
                },
                _ => continue,
            };
            if let Some(name) = names.get(&anchor) {
                self.anchors.insert(name.clone(), node.clone());
            }
            attach(&mut stack, node, line, &mut parsed)?;
        }
        parsed.findings.extend(unportable.map(|(syntax, line)| {
            let message = format!(
                "the reference parser refuses {syntax}; write plain block YAML, or quote the value"
            );
            Finding::new(Rule::Portability, line, message)
        }));
        Ok(parsed)
    }

    /// The node behind an alias at `depth`.
    fn copy(&mut self, name: &str, depth: usize, line: usize) -> Result<Node, Finding> {
        let node = self
            .anchors
            .get(name)
            .ok_or_else(|| Finding::new(Rule::Yaml, line, "a leading * is read as an alias"))?;
        self.copied_bytes += node.total(&|text| text.len() + size_of::<Node>());
        if self.copied_bytes > MAX_ALIAS_BYTES {
            let message = format!(
                "YAML aliases expand past the limit of {} MiB; write the values out",
                MAX_ALIAS_BYTES >> 20
            );
            return Err(Finding::new(Rule::Limit, line, message));
        }
        if depth + node.depth() > MAX_NESTING { Err(too_deep(line)) } else { Ok(node.clone()) }
    }
}

/// Puts a finished node into the collection around it.
fn attach(stack: &mut [Open], node: Node, line: usize, parsed: &mut Parsed) -> Result<(), Finding> {
    let outermost = stack.len() == 1;
    match stack.last_mut() {
        Some(Open { node: Node::List(items), .. }) => items.push(node),
        Some(Open { node: Node::Map(map), key: waiting, .. }) => match (waiting.take(), node) {
            (None, Node::Plain(key) | Node::Text(key)) => *waiting = Some((key, line)),
            (None, _) => {
                return Err(Finding::new(
                    Rule::Yaml,
                    line,
                    "brackets or braces stand where a key should",
                ));
            }
            (Some((key, line)), value) if outermost => {
                parsed.fields.push(Field { key, line, value })
            }
            (Some((key, line)), value) => {
                if map.contains_key(&key) {
                    parsed.findings.push(duplicate_key(&key, line));
                }
                map.insert(key, value);
            }
        },
        _ if matches!(node, Node::Map(_)) || node.text() == Some("") => {}
        _ => return Err(Finding::new(Rule::Yaml, line, "expected `key: value`")),
    }
    Ok(())
}

fn unportable_syntax(event: &Event) -> Option<&'static str> {
    match event {
        Event::SequenceStart { style: StructureStyle::Flow, .. } => Some("lists in [brackets]"),
        Event::MappingStart { style: StructureStyle::Flow, .. } => Some("maps in {braces}"),
        Event::Anchor { .. } => Some("&anchors"),
        _ => event.tag().map(|_| "!tags"),
    }
}

pub(super) fn duplicate_key(key: &str, line: usize) -> Finding {
    let message = format!("duplicate key `{key}`: the last value is used; remove the other");
    Finding::new(Rule::Yaml, line, message)
}

fn too_deep(line: usize) -> Finding {
    let message = format!("the front matter nests deeper than the limit of {MAX_NESTING} levels");
    Finding::new(Rule::Limit, line, message)
}
