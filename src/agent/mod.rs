//! Lets an LLM carry a skill out, or choose one.
//!
//! An [`Agent`] takes a request and its [`Decision`](crate::Decision), puts the chosen skills in
//! the prompt, and runs the model's tool calls as far as the user's [`Rule`]s and the [`Host`]
//! allow. An [`LlmSelector`] lets the model make the decision.

mod active;
mod command;
mod files;
mod history;
mod log;
mod outcome;
mod permission;
mod select;
mod tools;
mod turn;

pub use log::{LogError, RunLog};
pub use outcome::{End, Outcome, Status, ToolUse};
pub use permission::{Action, Approval, Rule, RuleError};
pub use select::{Escalate, LlmSelector};
pub use turn::{Agent, BASE_PROMPT, Error, Event, Host, MAX_REQUEST_BYTES, Settings};
