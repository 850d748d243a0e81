//! One SKILL.md: its front matter, body and resources.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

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
#[error("{}: {message}", path.display())]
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

/// Why a resource cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ResourceError {}

impl Skill {
    /// Reads a skill leniently, with what was wrong in it.
    pub fn load(_path: &Path) -> Result<(Skill, Vec<Problem>), Problem> {
        todo!()
    }

    /// The skill's own folder. A flat file has none.
    pub fn folder(&self) -> Option<&Path> {
        todo!()
    }

    /// The files beside the SKILL.md, as sorted `/`-separated relative paths.
    pub fn resources(&self) -> Vec<String> {
        todo!()
    }

    /// Reads one file of the skill's folder. Nothing outside it can be read, through `..` or a link.
    pub fn read_resource(&self, _relative: &str) -> Result<Vec<u8>, ResourceError> {
        todo!()
    }

    /// The `<skill_content>` block that activates the skill: `body`, its folder and its resources.
    pub fn activation(&self, _body: &str) -> String {
        todo!()
    }
}
