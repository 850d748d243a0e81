//! Calls an LLM over Anthropic Messages or OpenAI-compatible Chat Completions.
//!
//! An [`Endpoint`] says where, a [`Prompt`] says what, and a [`Client`] streams the [`Reply`].

mod anthropic;
mod client;
mod endpoint;
mod error;
mod message;
mod openai;
mod retry;
mod secrets;
mod sse;
mod transport;

pub use client::{Client, Event};
pub use endpoint::{Endpoint, Provider, Settings};
pub use error::{Error, Rejection};
pub use message::{
    Message, Prompt, Reply, Stop, ToolCall, ToolResult, ToolSpec, Usage, estimate_tokens,
};
pub use secrets::Secrets;
pub use transport::Interrupt;
