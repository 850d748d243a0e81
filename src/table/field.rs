//! Finds the field that holds the request.

use unicode_normalization::UnicodeNormalization;

/// The usual names of the request field.
pub const REQUEST_FIELDS: [&str; 5] = ["query", "request", "prompt", "text", "message"];

/// Why no single field holds the request. Each case lists the fields that there are.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FieldError {
    /// No field has a usual name.
    #[error("no column has a usual name ({}); {}", REQUEST_FIELDS.join(", "), listed(.0))]
    Missing(Vec<String>),
    /// The first list's fields could each be the request.
    #[error("the request is ambiguous: it could be {}; {}", .0.join(" or "), listed(.1))]
    Ambiguous(Vec<String>, Vec<String>),
    /// No field has the name that was asked for.
    #[error("no column is named {:?}; {}", .0, listed(.1))]
    Unknown(String, Vec<String>),
}

fn listed(names: &[String]) -> String {
    const SHOWN: usize = 40;
    let shown = names.iter().take(SHOWN).map(|name| crate::terminal::one_line(name, 60));
    let more = (names.len() > SHOWN).then(|| "…".to_owned());
    format!("the columns are: {}", shown.chain(more).collect::<Vec<_>>().join(", "))
}

/// Whether two names differ only in case, character width or the space around them.
pub fn same_name(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim(), b.trim());
    if a.is_ascii() && b.is_ascii() {
        return a.eq_ignore_ascii_case(b);
    }
    a.nfkc().flat_map(char::to_lowercase).eq(b.nfkc().flat_map(char::to_lowercase))
}

/// Whether `name` is one of the [`REQUEST_FIELDS`].
pub fn is_request_field(name: &str) -> bool {
    REQUEST_FIELDS.iter().any(|usual| same_name(name, usual))
}

/// The position of the `wanted` field among `names`, or else of the only one with a usual name.
pub fn request_field<S: AsRef<str>>(
    names: &[S],
    wanted: Option<&str>,
) -> Result<usize, FieldError> {
    let name = |at: usize| names[at].as_ref();
    let matching = |fits: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..names.len()).filter(|&at| fits(name(at))).collect()
    };
    let found = match wanted {
        None => matching(&is_request_field),
        Some(wanted) => match matching(&|name| name == wanted) {
            exact if exact.is_empty() => matching(&|name| same_name(name, wanted)),
            exact => exact,
        },
    };
    let all = || names.iter().map(|name| name.as_ref().to_owned()).collect();
    match (found.as_slice(), wanted) {
        ([only], _) => Ok(*only),
        ([], None) => Err(FieldError::Missing(all())),
        ([], Some(wanted)) => Err(FieldError::Unknown(wanted.to_owned(), all())),
        _ => Err(FieldError::Ambiguous(found.iter().map(|&at| name(at).into()).collect(), all())),
    }
}
