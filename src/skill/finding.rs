//! What can be wrong with a skill, and how much each fault weighs.

use std::path::Path;

use serde::Serialize;

use super::{Problem, Severity};

/// A kind of fault. `check --json` prints these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rule {
    /// The file or folder cannot be read.
    Unreadable,
    /// A limit of size, nesting or depth is passed.
    Limit,
    /// The file is not UTF-8.
    Encoding,
    /// The front matter is absent, unclosed or not first in the file.
    FrontMatter,
    /// The front matter is not valid YAML.
    Yaml,
    /// The name is missing, malformed or not the folder's.
    Name,
    /// The description is missing, too long or not text.
    Description,
    /// An optional field has a value that the specification forbids.
    FieldValue,
    /// An optional field has a shape that the specification does not give, but its validator passes.
    FieldShape,
    /// Neither the specification nor a known client has this field.
    UnknownField,
    /// A field or layout of one client, or of skillroute.
    Extension,
    /// Valid YAML that the specification's reference parser refuses.
    Portability,
    /// The file is valid, but other readers will not see what the author meant.
    Misread,
    /// Another skill has the same name.
    DuplicateName,
    /// A Markdown file among the skills that is not one.
    NotASkill,
    /// Nothing says when to use the skill.
    WhenToUse,
    /// The body is longer than the specification advises.
    LongBody,
    /// The body points to a file that is not there.
    MissingReference,
    /// A file is reached only through another reference.
    NestedReference,
    /// Two skills will take each other's requests.
    Alike,
}

/// What a fault does to the verdict of `check`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Weight {
    Error,
    ErrorIfStrict,
    Warning,
    Advice,
}

impl Rule {
    pub(crate) fn weight(self) -> Weight {
        use Rule::*;
        match self {
            Unreadable | Limit | Encoding | FrontMatter | Yaml | Name | Description
            | FieldValue | UnknownField => Weight::Error,
            Extension | Portability => Weight::ErrorIfStrict,
            FieldShape | Misread | DuplicateName => Weight::Warning,
            NotASkill | WhenToUse | LongBody | MissingReference | NestedReference | Alike => {
                Weight::Advice
            }
        }
    }

    /// Whether loading mentions the fault. The rest cannot affect a decision.
    pub(super) fn matters_to_loading(self) -> bool {
        use Rule::*;
        !matches!(self, FieldValue | FieldShape | UnknownField | Extension | Portability)
    }
}

/// One fault in one file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    pub rule: Rule,
    pub line: Option<usize>,
    pub message: String,
}

impl Finding {
    pub fn new(rule: Rule, line: impl Into<Option<usize>>, message: impl Into<String>) -> Self {
        Self { rule, line: line.into(), message: message.into() }
    }

    pub fn warning(self, path: &Path) -> Problem {
        let Self { line, message, .. } = self;
        // JSON and the index can hold only UTF-8 paths.
        Problem {
            path: path.to_string_lossy().into_owned().into(),
            line,
            severity: Severity::Warning,
            message,
        }
    }

    pub fn skipped(self, path: &Path) -> Problem {
        Problem { severity: Severity::Skipped, ..self.warning(path) }
    }
}
