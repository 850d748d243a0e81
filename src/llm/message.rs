//! What is sent and received, in terms of neither protocol.

use std::ops::AddAssign;

use serde::Serialize;
use serde_json::Value;

/// One call's input.
#[derive(Clone, Debug, Default)]
pub struct Prompt<'a> {
    /// The parts of the system prompt.
    pub system: Vec<&'a str>,
    /// The conversation so far, starting with the user.
    pub messages: Vec<&'a Message>,
    /// The tools on offer.
    pub tools: Vec<ToolSpec>,
    /// The most tokens that the reply may take, instead of the endpoint's limit.
    pub max_tokens: Option<u32>,
    /// Whether a later call will repeat the messages, so that caching them pays.
    pub continues: bool,
}

/// One entry of a conversation.
#[derive(Clone, Debug)]
pub enum Message {
    /// What the user said.
    User(String),
    /// What the model said.
    Assistant(Reply),
    /// The results of the previous reply's tool calls.
    Results(Vec<ToolResult>),
}

impl Message {
    /// Roughly how many tokens the message takes.
    pub fn estimated_tokens(&self) -> usize {
        match self {
            Self::User(text) => estimate_tokens(text),
            Self::Assistant(reply) => {
                let inputs = reply.calls.iter().map(|call| call.input.to_string());
                estimate_tokens(&reply.text) + inputs.map(|i| estimate_tokens(&i)).sum::<usize>()
            }
            Self::Results(results) => results.iter().map(|r| estimate_tokens(&r.content)).sum(),
        }
    }
}

/// Roughly how many tokens `text` takes: four ASCII characters, or one other, to a token.
pub fn estimate_tokens(text: &str) -> usize {
    text.chars().map(|c| if c.is_ascii() { 1 } else { 4 }).sum::<usize>().div_ceil(4)
}

/// A tool that the model may call.
#[derive(Clone, Debug)]
pub struct ToolSpec {
    /// The name that calls use.
    pub name: &'static str,
    /// What the model is told of it.
    pub description: &'static str,
    /// The JSON Schema of its input.
    pub schema: Value,
}

/// The model's request to use a tool.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    /// Ties the result to the call.
    pub id: String,
    /// The tool.
    pub name: String,
    /// Its input: an empty object if the model's was not a JSON object.
    pub input: Value,
}

/// What came of a [`ToolCall`].
#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    /// The call's id.
    pub id: String,
    /// The output, or why there is none.
    pub content: String,
    /// Whether the call failed or was refused.
    pub is_error: bool,
}

/// One call's output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    /// The text, without any reasoning.
    pub text: String,
    /// The tools that the model wants run.
    pub calls: Vec<ToolCall>,
    /// Why the model stopped.
    pub stop: Stop,
    /// What the call cost, as far as the server says.
    pub usage: Usage,
    /// Anthropic's content blocks, which must go back as they came while tools are in use.
    pub(super) blocks: Vec<Value>,
}

impl Reply {
    /// A reply of just this text.
    pub fn saying(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// Why a model stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stop {
    /// It finished, or waits for its tool calls.
    #[default]
    Done,
    /// The server paused it, and it goes on when called again.
    Paused,
    /// It ran into the output limit or the end of its context.
    CutOff,
    /// It declined, or a filter stopped it.
    Refused,
}

/// Tokens spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// All tokens sent, cached or not.
    pub input_tokens: u64,
    /// The part of `input_tokens` that was read from the server's cache.
    pub cached_tokens: u64,
    /// Tokens received, reasoning included.
    pub output_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}

/// Builds a [`Reply`] from one protocol's events.
pub(super) trait Decoder {
    /// Takes one event, or a whole unstreamed reply, and gives the text that it adds.
    fn feed(&mut self, event: &Value) -> String;

    /// The reply less its text, or `None` if the server never said that it was complete.
    fn finish(self: Box<Self>, saw_end_marker: bool) -> Option<Reply>;
}

/// The input of a tool call from its streamed JSON. Servers refuse anything but an object back.
pub(super) fn tool_input(json: &str) -> Value {
    Value::Object(serde_json::from_str(json).unwrap_or_default())
}

/// The string at `value`, or an empty one.
pub(super) fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The list at `value`, or an empty one.
pub(super) fn items_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
