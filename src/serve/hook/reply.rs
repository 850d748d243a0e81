//! Words a decision as context for the host's model.
//!
//! The context states facts. A host may take commands in it for a prompt injection.

use serde_json::{Value, json};

use super::{Event, Host};
use crate::serve::filled_body;
use crate::terminal::one_line;
use crate::{Decision, Reason, Router, Skill};

/// The specification's limit, which leaves room for several skills under every host's cap.
const DESCRIPTION_COLUMNS: usize = 1024;

/// What the hook adds to one prompt.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// The skills in the context.
    pub skills: Vec<String>,
    /// A message for the user, which the model does not see.
    pub notice: Option<String>,
    context: String,
    host: Host,
}

impl Reply {
    /// The skills of `decision` that are not among `given`: whole where the host has room,
    /// else by name, description and path.
    pub fn new(router: &Router, decision: &Decision, event: &Event, given: &[String]) -> Self {
        let host = event.host();
        let naming = event.request().filter(|_| decision.reason == Reason::Explicit);
        let chosen =
            decision.skill.iter().chain(&decision.also).filter(|name| !given.contains(name));
        // The index may be older than the file, which has the last word on whether it may fire.
        let skills: Vec<Skill> = chosen
            .filter_map(|name| router.load(name).ok())
            .filter(|skill| !skill.explicit_only || naming.is_some())
            .collect();
        let fits = |parts: &[String]| host.fits(&parts.join("\n\n"));
        let mut parts: Vec<String> = skills.iter().map(pointer).collect();
        while !fits(&parts) {
            parts.pop();
        }
        for (at, skill) in skills.iter().enumerate().take(parts.len()) {
            let body = filled_body(skill, naming, event.cwd.as_deref(), event.conversation());
            let pointer = std::mem::replace(&mut parts[at], whole(skill, &body, host));
            if !fits(&parts) {
                parts[at] = pointer;
            }
        }
        let skills = skills.into_iter().take(parts.len()).map(|skill| skill.name).collect();
        Self { skills, notice: None, context: parts.join("\n\n"), host }
    }

    /// The object that the host reads. It is empty when there is nothing to add.
    pub fn to_json(&self) -> Value {
        let mut output = json!({});
        if !self.context.is_empty() {
            output["hookSpecificOutput"] = json!({"hookEventName": self.host.prompt_event(), "additionalContext": self.context});
        }
        if let Some(notice) = &self.notice {
            output["systemMessage"] = json!(notice);
        }
        output
    }

    /// Whether there is nothing to add.
    pub fn is_empty(&self) -> bool {
        self.context.is_empty() && self.notice.is_none()
    }
}

fn opening(skill: &Skill) -> String {
    format!("The user's skill \"{}\" matches this request.", skill.name)
}

fn pointer(skill: &Skill) -> String {
    let description = one_line(&skill.description, DESCRIPTION_COLUMNS);
    let (opening, path) = (opening(skill), skill.path.display());
    format!("{opening}\nDescription: {description}\nIts instructions are in {path}")
}

fn whole(skill: &Skill, body: &str, host: Host) -> String {
    let (opening, path) = (opening(skill), skill.path.display());
    match host {
        // Gemini CLI would turn the tags of an activation into entities.
        Host::Gemini => {
            format!("{opening} Its instructions, from {path}:\n\n{}", body.trim())
        }
        _ => format!("{opening} Its instructions:\n\n{}", skill.activation(body)),
    }
}
