//! What one row of a case file means, whatever the file's format.

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::Case;
use crate::table::REQUEST_FIELDS;

/// The label of a row that still waits for one.
pub const UNLABELLED: &str = "?";

// Field names as `fold` leaves them, most trusted first.
const REQUEST: &[&str] = &REQUEST_FIELDS;
const EXPECTED: &[&str] = &["expected", "expectedskill", "expectedskills"];
const SKILL: &[&str] = &["skill", "skills", "skillname", "label"];
const NOT: &[&str] = &["not", "notskill", "notskills"];
const NO_SKILL: &[&str] = &["none", "null", "no skill", "-", "なし"];

/// A field's name without its letter case and separators.
pub(super) fn fold(name: &str) -> String {
    name.nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(super) fn is_request_field(name: &str) -> bool {
    REQUEST.contains(&fold(name).as_str())
}

/// How a row gave its label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Label {
    Named,
    /// `none` or an empty list.
    NoneSpelled,
    /// An empty cell or a null, which the rest of the file has to explain.
    Blank,
}

pub(super) struct Row {
    pub line: usize,
    fields: Vec<(String, Value)>,
}

impl Row {
    pub fn new<S: AsRef<str>>(line: usize, fields: impl IntoIterator<Item = (S, Value)>) -> Self {
        let fields = fields.into_iter().map(|(name, value)| (fold(name.as_ref()), value)).collect();
        Self { line, fields }
    }

    /// Sets a field that the row's surroundings imply, unless the row has it.
    pub fn imply(&mut self, name: &str, value: Value) {
        self.fields.push((name.to_owned(), value));
    }

    fn get(&self, names: &[&str]) -> Option<&Value> {
        let named = |name: &&str| self.fields.iter().find(|(field, _)| field == name);
        names.iter().find_map(named).map(|(_, value)| value)
    }

    fn text(&self, names: &[&str]) -> Option<String> {
        let text = match self.get(names)? {
            Value::String(text) => text.clone(),
            scalar @ (Value::Number(_) | Value::Bool(_)) => scalar.to_string(),
            _ => return None,
        };
        (!text.trim().is_empty()).then_some(text)
    }

    pub fn has_request(&self) -> bool {
        self.get(REQUEST).is_some()
    }

    /// Whether the router wrote this row, so that a blank in it is nobody's verdict.
    fn is_routed(&self) -> bool {
        self.get(&["route", "routeskill", "routeconfidence", "confidence"]).is_some()
    }

    /// The row's case, or `None` if it has no label yet.
    pub fn to_case(&self, owner: Option<&str>) -> Result<Option<(Case, Label)>, String> {
        let mut not =
            self.get(NOT).map_or(Ok(Vec::new()), |value| Ok::<_, String>(names(value)?.0))?;
        // Beside a confidence, `skill` is the router's own answer.
        let skill = self.get(SKILL).filter(|_| self.get(&["confidence"]).is_none());
        let given = self.get(EXPECTED).or(skill).map(names).transpose()?;
        let (expected, label) = match (self.should_trigger()?, given) {
            (Some(should), given) => {
                let named = given.map(|(names, _)| names).filter(|names| !names.is_empty());
                let about = named.or_else(|| owner.map(|name| vec![name.to_owned()]));
                let about = about.ok_or(
                    "`should_trigger` does not say which skill; add a `skill` field, or keep the file in the skill's evals folder",
                )?;
                if should {
                    (Some(about), Label::Named)
                } else {
                    not.extend(about);
                    (None, Label::Named)
                }
            }
            (None, _) if self.get(&["shouldtrigger"]).is_some() && self.get(EXPECTED).is_none() => {
                return Ok(None);
            }
            (None, None | Some((_, Label::Blank))) if !not.is_empty() => (None, Label::Named),
            (None, Some((_, Label::Blank))) if self.is_routed() => return Ok(None),
            (None, Some((names, label))) => (Some(names), label),
            (None, None) => return Ok(None),
        };
        if expected.iter().flatten().any(|name| name == UNLABELLED || name == "？") {
            return Ok(None);
        }
        if let Some(both) = expected.iter().flatten().find(|name| not.contains(name)) {
            return Err(format!("`{both}` is both expected and ruled out; keep one"));
        }
        let query = self
            .text(REQUEST)
            .ok_or("the row has a label but no request; put its text in `query`")?;
        let trimmed = |name| self.text(&[name]).map(|text| text.trim().to_owned());
        let (kind, source) = (trimmed("kind"), trimmed("source"));
        Ok(Some((Case { query, expected, not, kind, source, line: self.line }, label)))
    }

    fn should_trigger(&self) -> Result<Option<bool>, String> {
        let Some(text) = self.text(&["shouldtrigger"]) else { return Ok(None) };
        match text.trim().to_lowercase().as_str() {
            "true" | "yes" | "y" | "1" => Ok(Some(true)),
            "false" | "no" | "n" | "0" => Ok(Some(false)),
            _ => Err(format!("`should_trigger` is `{text}`; write true or false")),
        }
    }
}

/// The names in a list, or in a cell that spells one: `a`, `a; b`, `["a", "b"]`.
fn names(value: &Value) -> Result<(Vec<String>, Label), String> {
    let items = match value {
        Value::Null => return Ok((Vec::new(), Label::Blank)),
        Value::String(text) if text.trim().is_empty() => return Ok((Vec::new(), Label::Blank)),
        Value::Array(items) => items.as_slice(),
        single => std::slice::from_ref(single),
    };
    let mut found = Vec::new();
    for item in items {
        let text = match item {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            other => {
                return Err(format!(
                    "`{other}` is not a label; write a skill's name, a list of names or `none`"
                ));
            }
        };
        for part in text.split([',', ';', '|', '、', '\n']) {
            let name = part.trim_matches(|c: char| c.is_whitespace() || "[]\"'".contains(c));
            if !name.is_empty() && !found.iter().any(|known| known == name) {
                found.push(name.to_owned());
            }
        }
    }
    if matches!(&found[..], [only] if NO_SKILL.contains(&only.to_lowercase().as_str())) {
        found.clear();
    }
    let label = if found.is_empty() { Label::NoneSpelled } else { Label::Named };
    Ok((found, label))
}
