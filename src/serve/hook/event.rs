//! What a host sends to the hook.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::host::{COMPACT_EVENT, Host};

/// The values of Claude Code's `source` for turns that no person wrote.
const MACHINE_SOURCES: [&str; 4] = ["system", "loop_wakeup", "schedule_wakeup", "poll_event"];
/// Codex's editor extension puts the open files above this line.
const CODEX_REQUEST_HEADING: &str = "## My request for Codex:";

/// One hook event. Every field is optional, and unknown ones are ignored.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Event {
    /// The folder that the agent works in.
    pub cwd: Option<PathBuf>,
    /// The host that sent the event, if it is known beforehand.
    #[serde(skip)]
    pub sender: Option<Host>,
    hook_event_name: Option<String>,
    prompt: Option<String>,
    session_id: Option<String>,
    source: Value,
    agent_id: Option<String>,
    turn_id: Value,
}

impl Event {
    /// Reads the JSON that a host sends.
    pub fn parse(json: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_str(&encoding_rs::UTF_8.decode(json).0)
    }

    /// The [`sender`](Self::sender), or else the host that sends events of this shape.
    pub fn host(&self) -> Host {
        self.sender.unwrap_or(match self.hook_event_name.as_deref() {
            Some(name) if name == Host::Gemini.prompt_event() => Host::Gemini,
            _ if !self.turn_id.is_null() => Host::Codex,
            _ => Host::Claude,
        })
    }

    /// Identifies the conversation.
    pub fn conversation(&self) -> Option<&str> {
        self.session_id.as_deref().filter(|id| !id.is_empty())
    }

    /// Whether the host is about to drop the skills that it was given.
    pub fn is_compaction(&self) -> bool {
        self.hook_event_name.as_deref() == Some(COMPACT_EVENT)
    }

    /// What a person asked. `None` for other events and for machine-made turns.
    pub fn request(&self) -> Option<&str> {
        let is_prompt = |name| [Host::Claude, Host::Gemini].map(Host::prompt_event).contains(&name);
        let from_machine = self.source.as_str().is_some_and(|from| MACHINE_SOURCES.contains(&from));
        let from_agent = self.agent_id.as_ref().is_some_and(|id| !id.is_empty());
        if !self.hook_event_name.as_deref().is_none_or(is_prompt) || from_machine || from_agent {
            return None;
        }
        let prompt = self.prompt.as_deref()?;
        let mut typed = prompt.split_once(CODEX_REQUEST_HEADING).map_or(prompt, |parts| parts.1);
        while let Some((tag, rest)) = host_block(typed) {
            if tag.ends_with("notification") {
                return None;
            }
            typed = rest;
        }
        Some(typed.trim()).filter(|typed| !typed.is_empty())
    }
}

/// The tag of a leading block that a host wrote, such as `<system-reminder>…</system-reminder>`,
/// and the text after it. HTML's own tags have neither `-` nor `_`.
fn host_block(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start().strip_prefix('<')?;
    let tag = &text[..text.find(|c| !matches!(c, 'a'..='z' | '-' | '_'))?];
    let (_, rest) = text.split_once(&format!("</{tag}>"))?;
    tag.contains(['-', '_']).then_some((tag, rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_what_a_person_typed() {
        let cases = [
            (json!({"prompt": "fix it", "source": "user"}), Some("fix it")),
            (json!({"prompt": "fix it", "source": "sdk", "cwd": null}), Some("fix it")),
            (json!({"prompt": "fix it", "source": {"new": 1}}), Some("fix it")),
            (json!({"prompt": "<div>a</div> is cut off"}), Some("<div>a</div> is cut off")),
            (json!({"prompt": "<my-list> is empty"}), Some("<my-list> is empty")),
            (json!({"prompt": "<ide_selection>x</ide_selection>\n直して"}), Some("直して")),
            (json!({"prompt": "# Context\n## My request for Codex:\nfix it"}), Some("fix it")),
            (json!({"prompt": "<system-reminder>x</system-reminder>"}), None),
            (json!({"prompt": "<task-notification>x</task-notification> Read it"}), None),
            (json!({"prompt": "fix it", "source": "loop_wakeup"}), None),
            (json!({"prompt": "fix it", "agent_id": "a1"}), None),
            (json!({"prompt": "fix it", "hook_event_name": "AfterAgent"}), None),
            (json!({"prompt": " \n"}), None),
        ];
        for (event, request) in cases {
            assert_eq!(Event::deserialize(&event).unwrap().request(), request, "{event}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_request_is_the_end_of_its_prompt(prompt in "(</?a-b>|</?p>|<|>| |語|x){0,12}") {
            let event = Event { prompt: Some(prompt.clone()), ..Event::default() };
            prop_assert!(prompt.trim_end().ends_with(event.request().unwrap_or("")));
        }
    }
}
