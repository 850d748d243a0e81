//! Turns the fields that routing uses into plain values, whatever shape they were written in.

use super::front_matter::FrontMatter;
use super::spec::same_key;
use super::yaml::{Field, Node};
use super::{Finding, Rule};

/// Keys under which an example written as a map holds its request.
const REQUEST_KEYS: [&str; 5] = ["request", "query", "prompt", "input", "user"];

/// One of skillroute's own fields, at the top or, as the specification prefers, in `metadata`.
pub(super) fn own<'a>(front: &'a FrontMatter, key: &str) -> Option<&'a Node> {
    let field = front.get(key).map(|field| &field.value);
    field.or_else(|| entry(&front.get("metadata")?.value, key))
}

pub(super) fn entry<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    let Node::Map(map) = node else { return None };
    map.iter().find_map(|(name, value)| same_key(name, key).then_some(value))
}

/// A scalar, or the items of a list line by line. `None` if blank.
pub(super) fn text(node: &Node) -> Option<String> {
    let text = node.text().map_or_else(|| items(node).join("\n"), |text| text.trim().to_owned());
    (!text.is_empty()).then_some(text)
}

/// A list, or a string that `separators` divide.
pub(super) fn list(node: &Node, separators: &[char]) -> Vec<String> {
    let Some(text) = node.text() else { return items(node) };
    // What is left of a list in brackets that did not parse.
    let unbracketed = text.trim().strip_prefix('[').map(|text| text.trim_end_matches(']'));
    let parts = match unbracketed {
        Some(text) => text.split(&[','][..]),
        None => text.split(separators),
    };
    let parts = parts.map(|part| part.trim().trim_start_matches("- ").trim_matches(['"', '\'']));
    parts.filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

fn items(node: &Node) -> Vec<String> {
    match node {
        Node::Plain(_) | Node::Text(_) => text(node).into_iter().collect(),
        Node::List(list) => list.iter().flat_map(list_item).collect(),
        Node::Map(map) => map.values().flat_map(items).collect(),
    }
}

fn list_item(node: &Node) -> Vec<String> {
    if let Some(request) = REQUEST_KEYS.iter().find_map(|key| entry(node, key)) {
        return items(request);
    }
    match node {
        // `- fix: the build` is a phrase with a colon in it.
        Node::Map(map) if map.len() == 1 => {
            map.iter().map(|(key, value)| format!("{key}: {}", items(value).join(", "))).collect()
        }
        _ => items(node),
    }
}

/// A boolean in any spelling that agents accept.
pub(super) fn switch(node: &Node) -> Option<bool> {
    match node.text()?.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Reads `disable-model-invocation`. Whoever wrote the field with a slip in it meant to set it.
pub(super) fn forbids_automatic_use(front: &FrontMatter, findings: &mut Vec<Finding>) -> bool {
    let field =
        front.get("disable-model-invocation").filter(|field| field.value.text() != Some(""));
    field.is_some_and(|field| {
        switch(&field.value).unwrap_or_else(|| {
            let message =
                "`disable-model-invocation` is neither true nor false, and is taken as true";
            findings.push(Finding::new(Rule::Misread, field.line, message));
            true
        })
    })
}

/// Every field as JSON. The name and description are text, even when they look like numbers.
pub(super) fn properties(front: &FrontMatter) -> serde_json::Map<String, serde_json::Value> {
    let property = |Field { key, value, .. }: &Field| {
        let text = value.text().filter(|_| key == "name" || key == "description");
        (key.clone(), text.map_or_else(|| value.to_json(), Into::into))
    };
    front.fields().map(property).collect()
}
