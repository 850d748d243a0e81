//! What came of one request.

use serde::Serialize;
use serde_json::Value;

use crate::llm::{self, Usage};

/// What the model said and did for one request, however that ended.
#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    /// All of the model's text.
    pub answer: String,
    /// Why the turn ended.
    pub stop: End,
    /// The model that was asked.
    pub model: String,
    /// The skills that were in the prompt.
    pub skills: Vec<String>,
    /// Every tool call, in order.
    pub tool_calls: Vec<ToolUse>,
    /// The tokens of all calls together.
    pub usage: Usage,
    /// The cause of [`End::Error`].
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_message")]
    pub error: Option<llm::Error>,
}

fn as_message<S: serde::Serializer>(error: &Option<llm::Error>, to: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(ToString::to_string).serialize(to)
}

/// Why a turn ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// The model finished.
    #[default]
    Done,
    /// The answer ran into a token limit.
    CutOff,
    /// The model declined.
    Refused,
    /// The model still wanted tools at the step limit.
    StepLimit,
    /// The user stopped it.
    Interrupted,
    /// A call failed.
    Error,
}

/// One tool call and its result.
#[derive(Clone, Debug, Serialize)]
pub struct ToolUse {
    /// The tool.
    pub name: String,
    /// What the model passed.
    pub input: Value,
    /// Whether it ran.
    pub status: Status,
    /// What the model was told.
    pub output: String,
}

/// Whether a tool call ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It ran and succeeded.
    Ok,
    /// It was not valid, or it ran and failed.
    Failed,
    /// It was not permitted.
    Refused,
}
