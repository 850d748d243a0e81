//! The prompt hook of Claude Code, Codex and Gemini CLI: reads an [`Event`] and gives a [`Reply`].

mod conversation;
mod event;
mod host;
mod install;
mod reply;

use std::time::Duration;

pub use conversation::Conversation;
pub use event::Event;
pub use host::Host;
pub use install::{InstallError, install, uninstall};
pub use reply::Reply;

/// How long a prompt may be held up, unless another time is chosen.
pub const DEADLINE: Duration = Duration::from_millis(750);
