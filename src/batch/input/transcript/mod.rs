//! Picks the prompts that a person typed out of an agent's session.

mod claude;
mod codex;

use std::collections::VecDeque;
use std::io;

use serde_json::json;

use super::Record;
use super::lines::{EMPTY_LINE, without_fields};
use crate::batch::json::{Object, encode};
use crate::batch::row::not_an_object;

/// Whether a line could only come from a transcript.
pub(super) fn is_entry(entry: &Object) -> bool {
    claude::is_entry(entry) || codex::is_entry(entry)
}

/// A record for each prompt, and for each line that is too damaged to tell.
pub(super) fn prompts(
    mut lines: impl Iterator<Item = io::Result<Record>>,
) -> impl Iterator<Item = io::Result<Record>> {
    let mut session = Session::default();
    std::iter::from_fn(move || {
        while session.ready.is_empty() {
            match lines.next() {
                Some(Ok(line)) => session.read(line),
                Some(Err(error)) => return Some(Err(error)),
                None => {
                    session.end_turn();
                    break;
                }
            }
        }
        session.ready.pop_front().map(Ok)
    })
}

#[derive(Default)]
struct Session {
    id: String,
    cwd: String,
    /// Whether the prompts come from another agent.
    delegated: bool,
    line: u64,
    /// The latest prompt, which waits to hear of the skill that the agent uses for it.
    turn: Option<Turn>,
    /// Damaged lines within that turn.
    damaged: Vec<Record>,
    ready: VecDeque<Record>,
}

struct Turn {
    line: u64,
    agent: &'static str,
    timestamp: String,
    session: String,
    cwd: String,
    request: String,
    skill: Option<String>,
    /// Whether the agent has begun to respond.
    answered: bool,
    /// Whether this was a slash command, which may have been one of the agent's own, like `/clear`.
    command: bool,
}

impl Session {
    fn read(&mut self, Record { line, json, fault }: Record) {
        const MAX_WAITING: usize = 1000;
        self.line = line;
        // A damaged line may hold a tool's output, so its text is not passed on.
        match (fault, Object::parse(&json)) {
            (Some(cause), _) if cause == EMPTY_LINE => {}
            (Some(cause), _) => self.damaged.push(without_fields(line, &cause)),
            (None, Err(error)) => self.damaged.push(without_fields(line, &not_an_object(&error))),
            (None, Ok(entry)) if codex::is_entry(&entry) => codex::read(&entry, self),
            (None, Ok(entry)) => claude::read(&entry, self),
        }
        if self.damaged.len() > MAX_WAITING {
            self.end_turn();
        }
    }

    fn start_turn(&mut self, agent: &'static str, entry: &Object, request: &str) -> &mut Turn {
        self.end_turn();
        self.turn.insert(Turn {
            line: self.line,
            agent,
            timestamp: entry.text("timestamp").into(),
            session: self.id.clone(),
            cwd: self.cwd.clone(),
            request: request.into(),
            skill: None,
            answered: false,
            command: false,
        })
    }

    /// Notes that the agent is responding, perhaps with a skill. The first skill counts.
    fn answer(&mut self, skill: Option<&str>) {
        if let Some(turn) = &mut self.turn {
            turn.answered = true;
            if turn.skill.is_none() {
                turn.skill = skill.filter(|name| !name.is_empty()).map(Into::into);
            }
        }
    }

    fn end_turn(&mut self) {
        let real = |turn: &Turn| !self.delegated && (turn.answered || !turn.command);
        if let Some(turn) = self.turn.take().filter(real) {
            let known = |text: String| Some(text).filter(|text| !text.is_empty());
            let row = json!({
                "timestamp": known(turn.timestamp),
                "session": known(turn.session),
                "agent": turn.agent,
                "cwd": known(turn.cwd),
                "request": turn.request,
                "agent_skill": turn.skill,
            });
            self.ready.push_back(Record { line: turn.line, json: encode(&row), fault: None });
        }
        self.ready.extend(self.damaged.drain(..));
    }
}

/// The text of the first `<tag>` in `text`.
fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.split_once(&format!("</{tag}>"))?.0.trim())
}
