//! Plugs the router into agents and services: a prompt [`hook`], an [`mcp`] server and an [`http`] API.

pub mod hook;
pub mod http;
mod live;
pub mod mcp;
mod metrics;
mod queue;
mod service;

use std::path::Path;

pub use live::Reload;
pub use service::{DEFAULT_QUEUE, Service};

use crate::Skill;
use crate::skill::arguments;

/// The body with its placeholders filled in, as a host would. `naming` is a request that named the skill.
fn filled_body(
    skill: &Skill,
    naming: Option<&str>,
    project: Option<&Path>,
    conversation: Option<&str>,
) -> String {
    let given = naming.and_then(|request| arguments::of_invocation(request, &skill.name));
    arguments::fill(skill, given, project.unwrap_or(Path::new(".")), conversation.unwrap_or("none"))
}

/// An error and its causes on one line, for a client that cannot walk the chain.
fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
