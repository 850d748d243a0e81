//! Finds the request in a row.

use serde_json::value::RawValue;

use super::json::{self, Object};
use crate::table::{FieldError, is_request_field, request_field, same_name};

/// The usual name of a conversation, whose last user turn is the request.
const MESSAGES: &str = "messages";

/// How many levels below its field a request's text may lie.
const MAX_DEPTH: usize = 8;

/// Why a row has no request.
#[derive(Debug, thiserror::Error)]
pub(super) enum NoRequest {
    #[error(transparent)]
    Field(#[from] FieldError),
    #[error("the request is empty")]
    Empty,
    #[error("no message is from the user")]
    NoUserTurn,
    #[error("the request is not valid Unicode")]
    NotUnicode,
    #[error("the request is nested more than {MAX_DEPTH} levels deep; name it with --field")]
    TooDeep,
}

/// Knows which field of a file holds the request.
#[derive(Default)]
pub(super) struct Finder {
    /// The name or dotted path that the user gave.
    wanted: Option<String>,
    /// The usual name that the file was seen to use.
    seen: Option<String>,
}

impl Finder {
    pub fn new(wanted: Option<&str>) -> Self {
        Self { wanted: wanted.map(Into::into), seen: None }
    }

    /// Whether a column with this name could hold the request.
    pub fn knows(&self, name: &str) -> bool {
        match &self.wanted {
            Some(path) => same_name(name, path) || same_name(name, first_step(path).0),
            None => is_request_field(name) || same_name(name, MESSAGES),
        }
    }

    /// The position of the field that holds the request, and the path to follow inside it.
    pub fn column<S: AsRef<str>>(&self, names: &[S]) -> Result<(usize, Option<&str>), FieldError> {
        match &self.wanted {
            Some(path) => step(names, path),
            None => usual(names).map(|at| (at, None)),
        }
    }

    /// Settles on the field that `row` uses, so that later rows are not ambiguous.
    pub fn learn(&mut self, row: &Object) -> Result<(), FieldError> {
        let names = row.names();
        let (at, _) = self.column(&names)?;
        self.seen = self.wanted.is_none().then(|| names[at].to_owned());
        match self.request(row) {
            Err(NoRequest::Field(error)) => Err(error),
            _ => Ok(()),
        }
    }

    pub fn request(&self, row: &Object) -> Result<String, NoRequest> {
        let seen = row.0.iter().rposition(|(name, _)| Some(&**name) == self.seen.as_deref());
        let (at, path) = match seen {
            Some(at) => (at, None),
            None => self.column(&row.names())?,
        };
        let (name, value) = &row.0[at];
        // A table holds nested values as JSON in a cell.
        let cell = json::string(value).filter(|_| path.is_some() || same_name(name, MESSAGES));
        let nested = cell.as_deref().filter(|cell| cell.starts_with(['[', '{']));
        let value = nested.and_then(|cell| serde_json::from_str(cell).ok()).unwrap_or(*value);
        let text = text_of(follow(value, path)?, 0)?;
        if text.trim().is_empty() { Err(NoRequest::Empty) } else { Ok(text) }
    }
}

fn first_step(path: &str) -> (&str, Option<&str>) {
    path.split_once('.').map_or((path, None), |(first, rest)| (first, Some(rest)))
}

/// The field that `path` names whole, or else the one that it starts with and the rest of it.
fn step<'p, S: AsRef<str>>(
    names: &[S],
    path: &'p str,
) -> Result<(usize, Option<&'p str>), FieldError> {
    let (first, rest) = first_step(path);
    if rest.is_some() && names.iter().any(|name| same_name(name.as_ref(), path)) {
        return Ok((request_field(names, Some(path))?, None));
    }
    Ok((request_field(names, Some(first))?, rest))
}

fn usual<S: AsRef<str>>(names: &[S]) -> Result<usize, FieldError> {
    let name = |at: usize| names[at].as_ref().to_owned();
    let messages = names.iter().position(|name| same_name(name.as_ref(), MESSAGES));
    match (request_field(names, None), messages) {
        (Err(FieldError::Missing(_)), Some(messages)) => Ok(messages),
        (Ok(at), Some(messages)) => {
            let all = (0..names.len()).map(name).collect();
            Err(FieldError::Ambiguous(vec![name(at), name(messages)], all))
        }
        (found, _) => found,
    }
}

fn follow<'a>(mut value: &'a RawValue, mut path: Option<&str>) -> Result<&'a RawValue, FieldError> {
    while let Some(steps) = path.filter(|_| value.get() != "null") {
        let (first, rest) = first_step(steps);
        let item = first.parse().ok().and_then(|at: usize| json::items(value).get(at).copied());
        (value, path) = match item {
            Some(item) => (item, rest),
            None => {
                let object = Object::of(value);
                let (at, rest) = step(&object.names(), steps)?;
                (object.0[at].1, rest)
            }
        };
    }
    Ok(value)
}

/// The text of a string, a message, a list of content blocks or a conversation.
fn text_of(value: &RawValue, depth: usize) -> Result<String, NoRequest> {
    match value.get().as_bytes().first() {
        _ if depth > MAX_DEPTH => Err(NoRequest::TooDeep),
        Some(b'"') => Ok(json::string(value).ok_or(NoRequest::NotUnicode)?.into_owned()),
        Some(b'{') => {
            let object = Object::of(value);
            let inner = match object.get("content").or_else(|| object.get("parts")) {
                Some(content) => content,
                None => object.0[usual(&object.names())?].1,
            };
            text_of(inner, depth + 1)
        }
        Some(b'[') => {
            let items = json::items(value);
            if items.iter().any(|item| Object::of(item).get("role").is_some()) {
                last_user_turn(&items, depth)
            } else {
                Ok(text_blocks(value).join("\n"))
            }
        }
        _ => Ok(json::cell(value).into_owned()),
    }
}

fn last_user_turn(messages: &[&RawValue], depth: usize) -> Result<String, NoRequest> {
    for message in messages.iter().rev() {
        let role = Object::of(message).text("role");
        if same_name(&role, "user") || same_name(&role, "human") {
            // Tool results travel as user turns too, but have no text.
            let text = text_of(message, depth + 1)?;
            if !text.trim().is_empty() {
                return Ok(text);
            }
        }
    }
    Err(NoRequest::NoUserTurn)
}

/// The texts in a message's content, which is a string or a list of blocks.
pub(super) fn text_blocks(content: &RawValue) -> Vec<String> {
    let text = |block: &RawValue| {
        json::string(block).unwrap_or_else(|| Object::of(block).text("text")).into_owned()
    };
    let blocks = if content.get().starts_with('[') { json::items(content) } else { vec![content] };
    blocks.into_iter().map(text).filter(|text| !text.is_empty()).collect()
}
