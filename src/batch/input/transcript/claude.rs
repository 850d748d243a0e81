//! Claude Code's session files.

use serde_json::value::RawValue;

use super::{Session, tagged};
use crate::batch::json::{Object, items};
use crate::batch::request::text_blocks;

const AGENT: &str = "claude-code";

pub(super) fn is_entry(entry: &Object) -> bool {
    let has = |name| entry.field(name).is_some();
    match &*entry.text("type") {
        "user" | "assistant" => {
            entry.object("message").get("content").is_some() && (has("uuid") || has("sessionId"))
        }
        "summary" => has("leafUuid"),
        "file-history-snapshot" | "queue-operation" => true,
        _ => has("parentUuid") && has("sessionId"),
    }
}

pub(super) fn read(entry: &Object, session: &mut Session) {
    if entry.is_true("isSidechain") || entry.is_true("isCompactSummary") {
        return;
    }
    let content = || entry.object("message").get("content");
    match &*entry.text("type") {
        "user" => prompt(entry, entry, content(), session),
        "attachment" => {
            let attachment = entry.object("attachment");
            if attachment.text("type") == "queued_command" && is_human(entry) {
                prompt(entry, &attachment, attachment.get("prompt"), session);
            }
        }
        "assistant" => {
            let call = blocks(content())
                .find(|block| block.text("type") == "tool_use" && block.text("name") == "Skill");
            let called = call.map(|call| call.object("input").text("skill"));
            session.answer(Some(&called.unwrap_or_else(|| entry.text("attributionSkill"))));
        }
        _ => {}
    }
}

/// Starts a turn if a person wrote `content`. `holder` is the entry, or its attachment.
fn prompt(entry: &Object, holder: &Object, content: Option<&RawValue>, session: &mut Session) {
    if !is_human(holder) || blocks(content).any(|block| block.text("type") == "tool_result") {
        return;
    }
    let texts = content.map(text_blocks).unwrap_or_default();
    let (injected, typed): (Vec<&str>, Vec<&str>) =
        texts.iter().map(String::as_str).partition(|text| is_injected(text));
    if holder.is_true("isMeta") {
        // A skill's instructions follow its command in such an entry.
        if !typed.is_empty() {
            session.answer(None);
        }
        return;
    }
    (session.id, session.cwd) = (entry.text("sessionId").into(), entry.text("cwd").into());
    let injected = injected.join("\n");
    if let Some(name) = tagged(&injected, "command-name") {
        let name = name.trim_start_matches('/');
        let request = format!("/{name} {}", tagged(&injected, "command-args").unwrap_or(""));
        let turn = session.start_turn(AGENT, entry, request.trim_end());
        (turn.command, turn.skill) = (true, Some(name.into()));
    } else if typed.iter().any(|text| !text.trim().is_empty()) {
        session.start_turn(AGENT, entry, &typed.join("\n"));
    } else if injected.starts_with("<local-command-std") {
        session.turn.take_if(|turn| turn.command && !turn.answered);
    }
}

fn is_human(entry: &Object) -> bool {
    matches!(&*entry.object("origin").text("kind"), "" | "human")
}

fn blocks(content: Option<&RawValue>) -> impl Iterator<Item = Object<'_>> {
    content.map(items).unwrap_or_default().into_iter().map(Object::of)
}

/// Whether the agent's own program wrote this text.
fn is_injected(text: &str) -> bool {
    let text = text.trim_start();
    let opens_with_tag = text.strip_prefix('<').is_some_and(|rest| {
        let in_name = |c: char| c.is_ascii_lowercase() || c == '-' || c == '_';
        rest.starts_with(|c: char| c.is_ascii_lowercase())
            && rest.trim_start_matches(in_name).starts_with(['>', ' '])
    });
    opens_with_tag || text.starts_with("[Request interrupted by user")
}
