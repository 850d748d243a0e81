//! Codex's rollout files.

use super::{Session, tagged};
use crate::batch::json::Object;
use crate::batch::request::text_blocks;

/// Editors put their context above this heading.
const REQUEST_HEADING: &str = "## My request for Codex:";

pub(super) fn is_entry(entry: &Object) -> bool {
    matches!(&*entry.text("type"), "session_meta" | "event_msg" | "response_item")
        && entry.get("payload").is_some()
}

pub(super) fn read(entry: &Object, session: &mut Session) {
    let payload = entry.object("payload");
    let content = |of: &Object| of.get("content").map(text_blocks).unwrap_or_default().join("\n");
    match (&*entry.text("type"), &*payload.text("type")) {
        ("session_meta", _) => {
            (session.id, session.cwd) = (payload.text("id").into(), payload.text("cwd").into());
            session.delegated |= payload.get("parent_thread_id").is_some()
                || payload.object("source").get("subagent").is_some();
        }
        ("event_msg", "user_message") => prompt(entry, &payload.text("message"), session),
        ("event_msg", "item_completed") => {
            let item = payload.object("item");
            if item.text("type") == "UserMessage" {
                prompt(entry, &content(&item), session);
            } else {
                session.answer(None);
            }
        }
        ("event_msg", "agent_message" | "task_complete" | "turn_aborted") => session.answer(None),
        ("response_item", _) if payload.text("role") == "user" => {
            let text = content(&payload);
            if text.trim_start().starts_with("<skill>") {
                session.answer(tagged(&text, "name"));
            }
        }
        ("response_item", "function_call") => {
            session.answer(skill_read(&payload.text("arguments")))
        }
        ("response_item", _) if payload.text("role") == "assistant" => session.answer(None),
        _ => {}
    }
}

fn prompt(entry: &Object, text: &str, session: &mut Session) {
    let request = text.split_once(REQUEST_HEADING).map_or(text, |(_, rest)| rest.trim());
    // One prompt may be recorded in both the older and the newer form.
    let echo = session.turn.as_ref().is_some_and(|turn| !turn.answered && turn.request == request);
    if !echo && !request.trim().is_empty() {
        session.start_turn("codex", entry, request);
    }
}

/// The skill whose SKILL.md a shell command prints, which is how Codex loads one unasked.
fn skill_read(arguments: &str) -> Option<&str> {
    let (before, _) = arguments.split_once("/SKILL.md")?;
    let mut words = before.split(|c: char| c.is_whitespace() || "\"',[".contains(c));
    let prints = words.any(|word| matches!(word, "cat" | "sed" | "head" | "nl"));
    before.rsplit(['/', ' ', '"', '\'']).next().filter(|_| prints && !before.contains('>'))
}
