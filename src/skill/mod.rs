//! One SKILL.md: its front matter, body and resources.

pub(crate) mod arguments;
mod codex;
mod document;
mod fields;
mod finding;
mod front_matter;
mod loose;
mod prompt;
mod read;
mod resources;
mod spec;
mod text;
mod yaml;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use codex::CODEX_POLICY;
pub(crate) use document::Markup;
pub use finding::Rule;
pub(crate) use finding::{Finding, Weight};
pub use prompt::catalogue;
pub(crate) use read::{Reading, is_skill_file_name};
pub use resources::{MAX_RESOURCE_BYTES, ResourceError};
pub(crate) use resources::{RESOURCE_FOLDERS, is_private_name};

/// One Agent Skill.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Skill {
    /// The name that decisions and `/name` use.
    pub name: String,
    /// What the skill does and when to use it.
    pub description: String,
    /// More on when to use it.
    pub when_to_use: Option<String>,
    /// Words or phrases that call for the skill.
    pub triggers: Vec<String>,
    /// Requests that call for the skill.
    pub examples: Vec<String>,
    /// Whether only `/name` or `$name` may select the skill.
    pub explicit_only: bool,
    /// The whole front matter.
    pub properties: serde_json::Map<String, serde_json::Value>,
    /// The instructions after the front matter.
    pub body: String,
    /// The absolute path of the skill's file.
    pub path: PathBuf,
}

/// Whether a [`Problem`] cost the skill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The skill loaded all the same.
    Warning,
    /// The skill did not load.
    Skipped,
}

/// Something wrong with a skill's file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{}: {message}", place(path, *line))]
pub struct Problem {
    /// The file or folder at fault.
    pub path: PathBuf,
    /// The line at fault, counted from 1.
    pub line: Option<usize>,
    /// Whether the skill still loaded.
    pub severity: Severity,
    /// The cause and the fix.
    pub message: String,
}

/// `path:line`, as editors read it.
pub(crate) fn place(path: &Path, line: Option<usize>) -> String {
    line.map_or_else(|| path.display().to_string(), |line| format!("{}:{line}", path.display()))
}

impl Skill {
    /// Reads a skill leniently, with what was wrong in it.
    ///
    /// ```
    /// let (skill, problems) = skillroute::Skill::load("skills/release-note/SKILL.md".as_ref())?;
    /// assert_eq!((skill.name.as_str(), problems.len()), ("release-note", 0));
    /// # Ok::<(), skillroute::skill::Problem>(())
    /// ```
    pub fn load(path: &Path) -> Result<(Skill, Vec<Problem>), Problem> {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Reading::of(&path).map(Reading::lenient).map_err(|finding| finding.skipped(&path))
    }

    /// The skill's own folder. A flat file has none.
    pub fn folder(&self) -> Option<&Path> {
        read::own_folder(&self.path)
    }
}
