//! A row on its way through: its own fields, its request, and what is added to it.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::input::Record;
use super::json::{self, Object};
use super::request::Finder;

/// The field that holds the decision.
pub(super) const ROUTE: &str = "route";

/// The field that says why a row has no decision.
pub(super) const ROUTE_ERROR: &str = "route_error";

/// Where a row without a decision came from, and what is wrong with it.
#[derive(Serialize, Deserialize)]
pub(super) struct Mark {
    /// Named only when there are several inputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub line: u64,
    pub cause: String,
}

impl std::fmt::Display for Mark {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}: ")?;
        }
        write!(f, "line {}: {}", self.line, self.cause)
    }
}

pub(super) struct Row {
    /// The input's position among the files.
    pub file: usize,
    pub line: u64,
    /// The row's own fields, as a JSON object on one line.
    pub json: String,
    /// The request, or why there is none.
    pub request: Result<String, String>,
}

impl Row {
    pub fn new(file: usize, Record { line, json, fault }: Record, finder: &Finder) -> Self {
        let (rewritten, request) = match Object::parse(&json) {
            Ok(object) => {
                let request = finder.request(&object).map_err(|cause| cause.to_string());
                (making_room(object), request)
            }
            Err(error) => {
                let kept = json::encode(&serde_json::json!({ "raw_line": json }));
                (Some(kept), Err(not_an_object(&error)))
            }
        };
        Self { file, line, json: rewritten.unwrap_or(json), request: fault.map_or(request, Err) }
    }

    /// Appends the row to `lines`, with the JSON of its decision or with its mark.
    pub fn write(&self, outcome: Result<&str, &Mark>, lines: &mut String) {
        let json = self.json.trim();
        let open = json.strip_suffix('}').unwrap_or(json).trim_end();
        lines.extend([open, if open == "{" { "\"" } else { ",\"" }, ROUTE, "\":"]);
        match outcome {
            Ok(decision) => lines.push_str(decision),
            Err(mark) => lines.extend(["null,\"", ROUTE_ERROR, "\":", &json::encode(mark)]),
        }
        lines.push_str("}\n");
    }
}

pub(super) fn not_an_object(error: &serde_json::Error) -> String {
    if error.is_data() {
        return "the line is not a JSON object".into();
    }
    format!("the line is not valid JSON: {}", error.to_string().replace("line 1 ", ""))
}

/// The row with any field that has one of our names renamed, or `None` if there is no such field.
fn making_room(mut object: Object) -> Option<String> {
    let ours = [ROUTE, ROUTE_ERROR];
    object.0.iter().find(|(name, _)| ours.contains(&&**name))?;
    let names = distinct_names(&object.names(), &ours);
    object.0.iter_mut().zip(names).for_each(|(field, name)| field.0 = name.into());
    Some(json::encode(&object))
}

/// `names` without repeats: a `reserved` name gets `input_` in front, and a repeat gets a number.
pub(super) fn distinct_names<S: AsRef<str>>(names: &[S], reserved: &[&str]) -> Vec<String> {
    let original: FxHashSet<&str> = names.iter().map(AsRef::as_ref).collect();
    let mut given = FxHashSet::default();
    let rename = |(at, name): (usize, &S)| {
        let name = name.as_ref();
        let mut new = if reserved.contains(&name) { format!("input_{name}") } else { name.into() };
        while given.contains(&new) || (new != name && original.contains(new.as_str())) {
            new = format!("{new}_{}", at + 1);
        }
        given.insert(new.clone());
        new
    };
    names.iter().enumerate().map(rename).collect()
}
