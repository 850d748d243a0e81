//! Lets bulk callers take either the router or something built on it.

use serde::{Deserialize, Serialize};

use super::{Decision, Router};

/// Why a [`Selector`] has no decision for a request.
pub type SelectError = Box<dyn std::error::Error + Send + Sync>;

/// What a [`Selector`] has spent on an LLM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spent {
    /// Calls made.
    pub calls: u64,
    /// Tokens sent.
    pub input_tokens: u64,
    /// Tokens received.
    pub output_tokens: u64,
}

/// Anything that turns requests into decisions.
pub trait Selector: Send + Sync {
    /// One result for each request, in order.
    fn select(&self, requests: &[&str]) -> Vec<Result<Decision, SelectError>>;

    /// The running total of LLM use, if an LLM is involved.
    fn spent(&self) -> Option<Spent> {
        None
    }
}

impl Selector for Router {
    fn select(&self, requests: &[&str]) -> Vec<Result<Decision, SelectError>> {
        self.route_batch(requests).into_iter().map(|result| Ok(result?)).collect()
    }
}
