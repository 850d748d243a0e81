//! Why a call to an LLM failed, and what the user can do about it.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

use super::message::text_of;
use super::{Endpoint, Provider};

/// Why a call to an LLM failed. No message holds a key.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The provider's service needs a key.
    #[error("no API key: {}", key_advice(*.0))]
    NoKey(Provider),
    /// A variable or a setting cannot be used.
    #[error("{name} is not valid: {fix}")]
    Setting {
        /// The variable or setting.
        name: &'static str,
        /// What to do.
        fix: &'static str,
    },
    /// There was no answer at all.
    #[error("cannot reach {address} ({cause}); check the address and that the server is running")]
    Unreachable {
        /// The server.
        address: String,
        /// What the network said.
        cause: String,
    },
    /// The server stayed silent for too long.
    #[error("the server sent nothing for {} s; --llm-timeout allows longer", .0.as_secs())]
    TimedOut(Duration),
    /// The server answered with an error status.
    #[error("{0}")]
    Rejected(Rejection),
    /// The server reported an error after it had begun to answer.
    #[error("the server failed in the middle of its answer: {0}")]
    MidStream(String),
    /// The stream ended before the answer did.
    #[error("the connection closed before the answer was complete; try again")]
    Dropped,
    /// The answer is not in the provider's protocol.
    #[error("{address} did not answer in the expected protocol; check it and --provider")]
    Malformed {
        /// The server.
        address: String,
    },
    /// The answer went on beyond any model's output.
    #[error("the server's answer is over {0} MiB, which no model writes")]
    TooLong(u64),
    /// The caller's [`Interrupt`](super::Interrupt) was raised.
    #[error("interrupted")]
    Interrupted,
}

fn key_advice(provider: Provider) -> &'static str {
    match provider {
        Provider::Anthropic => {
            "set ANTHROPIC_API_KEY, or for --provider openai set OPENAI_API_KEY \
             (OPENAI_BASE_URL for a local server); --dry-run needs no key"
        }
        Provider::OpenAi => {
            "set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server; --dry-run needs no key"
        }
    }
}

impl Error {
    /// Whether every call will fail this way until the user changes something.
    pub fn is_permanent(&self) -> bool {
        match self {
            Self::NoKey(_) | Self::Setting { .. } => true,
            Self::Rejected(rejection) => {
                matches!(rejection.status, 300..=399 | 401..=405) || rejection.is_out_of_credit
            }
            _ => false,
        }
    }
}

/// A server's error status, with its explanation.
#[derive(Debug)]
pub struct Rejection {
    /// The HTTP status.
    pub status: u16,
    /// The server's explanation.
    pub message: String,
    pub(super) is_out_of_credit: bool,
    advice: String,
}

impl Rejection {
    pub(super) fn new(endpoint: &Endpoint, status: u16, body: &[u8]) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = explanation(&json).unwrap_or_else(|| String::from_utf8_lossy(body).into());
        let is_out_of_credit = json["error"]["code"] == "insufficient_quota"
            || json["error"]["details"]["error_code"] == "enforced_spend_limit_reached";
        let message = endpoint.quote(&message);
        let mut rejection = Self { status, message, is_out_of_credit, advice: String::new() };
        rejection.advice = rejection.advise(endpoint);
        rejection
    }

    fn advise(&self, endpoint: &Endpoint) -> String {
        let Endpoint { key_variable, model, .. } = endpoint;
        match self.status {
            _ if self.is_out_of_credit => "check the account's credit and spending limit".into(),
            _ if self.is_context_full() => "shorten the request or use a longer context".into(),
            300..=399 => "a key follows no redirect, so set the base URL to the new address".into(),
            401 | 403 if endpoint.key.is_none() => format!("set {key_variable}"),
            401 | 403 => format!("check the key in {key_variable}"),
            404 | 405 => format!("check {} and --llm-model (now {model})", endpoint.address()),
            429 | 500.. => "try again later".into(),
            _ => String::new(),
        }
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        let message = self.message.to_lowercase();
        phrases.iter().any(|phrase| message.contains(phrase))
    }

    /// Whether the prompt is too long for the model. Servers share no code for this.
    pub fn is_context_full(&self) -> bool {
        let phrases = ["context length", "context size", "context window", "prompt is too long"];
        self.status == 413 || (self.status == 400 && self.mentions(&phrases))
    }

    /// Whether the server objects to being offered tools. Servers share no code for this either.
    pub(super) fn is_about_tools(&self) -> bool {
        matches!(self.status, 400 | 404 | 422 | 500 | 501)
            && self.mentions(&["tool", "function call"])
            && !self.is_context_full()
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the server answered {}", self.status)?;
        if !self.message.is_empty() {
            write!(f, " ({})", self.message)?;
        }
        if self.advice.is_empty() { Ok(()) } else { write!(f, "; {}", self.advice) }
    }
}

/// What an error body or an error event says, if `json` is one.
pub(super) fn explanation(json: &Value) -> Option<String> {
    let error = match &json["error"] {
        Value::String(message) => return Some(message.clone()),
        error @ Value::Object(_) => error,
        _ if json["object"] == "error" => json,
        _ => return None,
    };
    let parts = [text_of(&error["type"]), text_of(&error["message"])];
    Some(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": "))
}
