//! The rules of the Agent Skills specification.

use unicode_normalization::UnicodeNormalization;

use super::front_matter::FrontMatter;
use super::yaml::{Field, Node};
use super::{Finding, Rule};

const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MAX_COMPATIBILITY_CHARS: usize = 500;

const SPECIFIED: [&str; 6] =
    ["name", "description", "license", "compatibility", "metadata", "allowed-tools"];
const SKILLROUTE: [&str; 2] = ["triggers", "examples"];
const CLAUDE_CODE: [&str; 14] = [
    "when_to_use",
    "disable-model-invocation",
    "user-invocable",
    "paths",
    "argument-hint",
    "arguments",
    "model",
    "effort",
    "context",
    "agent",
    "background",
    "hooks",
    "shell",
    "disallowed-tools",
];

/// Whether two keys differ at most in letter case and in `-` against `_`.
pub(super) fn same_key(a: &str, b: &str) -> bool {
    let fold = |byte: u8| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
    a.len() == b.len() && a.bytes().map(fold).eq(b.bytes().map(fold))
}

fn known_fields() -> impl Iterator<Item = &'static str> {
    SPECIFIED.into_iter().chain(SKILLROUTE).chain(CLAUDE_CODE)
}

/// Whether `key` is a field of the specification or of a known client, however spelled.
pub(super) fn is_known_field(key: &str) -> bool {
    known_fields().any(|known| same_key(known, key))
}

/// Whether `key` is such a field to the letter, and so unlikely to be prose.
pub(super) fn is_exact_field(key: &str) -> bool {
    known_fields().any(|known| known == key)
}

/// Whether a skill's name and its folder's are the same text.
pub(super) fn same_name(name: &str, folder: &str) -> bool {
    name == folder || name.nfkc().eq(folder.nfkc())
}

/// Checks the fields that are present. A flat file has no `folder` to be named after.
pub(super) fn check(front: &FrontMatter, folder: Option<&str>, findings: &mut Vec<Finding>) {
    for Field { key, line, value } in front.fields() {
        let mut report = |rule, message: String| findings.push(Finding::new(rule, *line, message));
        let too_long = |text: &str, limit: usize| {
            let length = text.chars().count();
            (length > limit).then(|| {
                format!(
                    "`{key}` is {length} characters long, over the limit of {limit}; shorten it"
                )
            })
        };
        match (key.as_str(), value.text()) {
            ("name", Some(name)) if !name.trim().is_empty() => {
                let normal: String = name.trim().nfkc().collect();
                let faults = too_long(&normal, MAX_NAME_CHARS).into_iter().chain(malformed(&normal));
                faults.for_each(|message| report(Rule::Name, message));
                if let Some(folder) = folder.filter(|folder| !same_name(name.trim(), folder)) {
                    report(Rule::Name, format!("the name `{name}` does not match the folder `{folder}`; rename one of them"));
                }
            }
            ("description", Some(text)) => {
                too_long(text, MAX_DESCRIPTION_CHARS).into_iter().for_each(|message| report(Rule::Description, message));
            }
            // Their absence is reported with what is used instead.
            ("name" | "description", _) => {}
            ("compatibility", Some(text)) if text.trim().is_empty() => {
                report(Rule::FieldShape, "`compatibility` is empty; fill it in or remove it".into());
            }
            ("compatibility", Some(text)) => {
                too_long(text, MAX_COMPATIBILITY_CHARS).into_iter().for_each(|message| report(Rule::FieldValue, message));
            }
            ("compatibility", None) => report(Rule::FieldValue, "`compatibility` must be text".into()),
            ("license", None) => report(Rule::FieldShape, "`license` should be text".into()),
            ("allowed-tools", None) => report(Rule::FieldShape, "`allowed-tools` is a list, which only some clients read; the specification asks for one space-separated string".into()),
            ("license" | "allowed-tools", Some(_)) | ("metadata", Some("")) => {}
            ("metadata", _) => match value {
                Node::Map(map) => {
                    if let Some((inner, _)) = map.iter().find(|(_, value)| value.text().is_none()) {
                        report(Rule::FieldShape, format!("`metadata.{inner}` is a list or map, which only some clients read; the specification asks for text"));
                    }
                }
                _ => report(Rule::FieldShape, "`metadata` should be a map of keys to text".into()),
            },
            (key, _) => {
                let (rule, message) = unspecified(key);
                report(rule, message);
            }
        }
    }
}

fn malformed(name: &str) -> Option<String> {
    let fault = if name.to_lowercase() != name {
        "must be lowercase"
    } else if !name.chars().all(|c| c.is_alphanumeric() || c == '-') {
        "may hold only letters, digits and hyphens"
    } else if name.starts_with('-') || name.ends_with('-') {
        "may not start or end with a hyphen"
    } else if name.contains("--") {
        "may not hold consecutive hyphens"
    } else {
        return None;
    };
    Some(format!("the name `{name}` {fault}"))
}

fn unspecified(key: &str) -> (Rule, String) {
    if SKILLROUTE.contains(&key) {
        (
            Rule::Extension,
            format!(
                "`{key}` is skillroute's own field; under `metadata` it works too and meets the specification"
            ),
        )
    } else if CLAUDE_CODE.contains(&key) {
        (Rule::Extension, format!("`{key}` is a Claude Code extension, outside the specification"))
    } else if let Some(known) = known_fields().find(|known| same_key(known, key)) {
        (Rule::UnknownField, format!("unknown field `{key}`; write `{known}`"))
    } else {
        (Rule::UnknownField, format!("unknown field `{key}`; move it under `metadata`"))
    }
}
