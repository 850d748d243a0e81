//! Plugs the router into agents and services: a prompt [`hook`], an [`mcp`] server and an [`http`] API.

pub mod hook;
pub mod http;
mod live;
pub mod mcp;
mod metrics;
mod queue;
mod service;

pub use live::Reload;
pub use service::{DEFAULT_QUEUE, Service};

/// An error and its causes on one line, for a client that cannot walk the chain.
fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
