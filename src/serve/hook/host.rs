//! How the agents that call the hook differ.

use std::path::{Path, PathBuf};

use crate::dirs::{self, NoHome};

/// An agent with a prompt hook.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Host {
    /// Claude Code
    #[default]
    #[value(alias = "claude-code")]
    Claude,
    /// Codex
    Codex,
    /// Gemini CLI
    #[value(alias = "gemini-cli")]
    Gemini,
}

/// The event that Claude Code sends before it replaces a conversation with a summary.
pub(super) const COMPACT_EVENT: &str = "PreCompact";

impl Host {
    /// The word that `--host` takes.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// The file that holds the hooks of `project`, or else the user's own.
    pub fn settings_file(self, project: Option<&Path>) -> Result<PathBuf, NoHome> {
        let (folder, file, variable) = match self {
            Self::Claude => (".claude", "settings.json", Some("CLAUDE_CONFIG_DIR")),
            Self::Codex => (".codex", "hooks.json", Some("CODEX_HOME")),
            Self::Gemini => (".gemini", "settings.json", None),
        };
        let moved = variable.and_then(std::env::var_os).filter(|folder| !folder.is_empty());
        Ok(match (project, moved) {
            (Some(project), _) => project.join(folder).join(file),
            (None, Some(folder)) => Path::new(&folder).join(file),
            (None, None) => dirs::home()?.join(folder).join(file),
        })
    }

    pub(super) fn prompt_event(self) -> &'static str {
        match self {
            Self::Claude | Self::Codex => "UserPromptSubmit",
            Self::Gemini => "BeforeAgent",
        }
    }

    /// The events to install the hook for.
    pub(super) fn events(self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.prompt_event()).chain((self == Self::Claude).then_some(COMPACT_EVENT))
    }

    /// Five seconds, in the unit of the host's `timeout`.
    pub(super) fn timeout(self) -> u32 {
        match self {
            Self::Claude | Self::Codex => 5,
            Self::Gemini => 5000,
        }
    }

    /// Whether the model gets all of `context`, and not just a preview.
    pub(super) fn fits(self, context: &str) -> bool {
        const CAP: usize = 10_000;
        let size = match self {
            Self::Claude => context.encode_utf16().count(),
            // About 2,500 tokens, at four bytes each.
            Self::Codex => context.len(),
            // It states no cap, so Claude Code's serves. Each angle bracket becomes an entity.
            Self::Gemini => {
                context.encode_utf16().count() + 3 * context.matches(['<', '>']).count()
            }
        };
        size <= CAP
    }
}
