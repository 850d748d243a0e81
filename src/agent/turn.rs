//! One turn of a conversation: the prompt, then calls and tools until the model is done.

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::active::ActiveSkills;
use super::command::Shell;
use super::history::History;
use super::tools::{self, Toolbox};
use super::{Action, Approval, End, Outcome, Rule, Status, ToolUse};
use crate::llm::{self, Client, Message, Prompt, Reply, Stop, ToolCall, ToolResult};
use crate::skill::arguments;
use crate::{Decision, Reason, Router};

/// The system prompt before any skill.
pub const BASE_PROMPT: &str = "You are a helpful assistant. Answer in the language of the user's \
    request, whatever the language of your instructions. If a skill is given below, follow it, and \
    read its resources only when you need them.";

/// The longest request that is sent, in bytes: about a million tokens.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;

/// Why a turn cannot begin.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is nothing to answer.
    #[error("the request is empty")]
    EmptyRequest,
    /// The request is over [`MAX_REQUEST_BYTES`].
    #[error("the request is over {} MiB, more than a model can read", MAX_REQUEST_BYTES >> 20)]
    RequestTooLong,
    /// A chosen skill cannot be read.
    #[error(transparent)]
    Skill(#[from] crate::Error),
}

/// The `[agent]` table of the user's config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The system prompt before any skill.
    pub system: String,
    /// Whether tools are offered.
    pub tools: bool,
    /// What may be done without asking.
    pub allow: Vec<Rule>,
    /// The most calls to the model in one turn.
    pub max_steps: NonZeroU32,
    /// How many seconds a command may run.
    pub command_timeout: NonZeroU32,
    /// Variables that commands get although their names look like credentials.
    pub keep_env: Vec<String>,
    /// How many tokens the skills in the prompt may take.
    pub skill_tokens: usize,
    /// How many tokens the whole prompt may take before old turns go.
    pub context_tokens: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            system: BASE_PROMPT.to_owned(),
            tools: true,
            allow: Vec::new(),
            max_steps: const { NonZeroU32::new(25).unwrap() },
            command_timeout: const { NonZeroU32::new(120).unwrap() },
            keep_env: Vec::new(),
            skill_tokens: 16_000,
            context_tokens: 100_000,
        }
    }
}

/// What happens during a turn.
#[derive(Debug)]
pub enum Event<'a> {
    /// Text, or a retry.
    Llm(llm::Event<'a>),
    /// This skill is not in the prompt, for lack of room.
    LeftOut(&'a str),
    /// Old turns or old tool output went, for lack of room.
    Trimmed,
    /// A permitted action begins.
    Doing(&'a Action),
    /// A tool call is over, whether or not it ran.
    Used(&'a ToolUse),
}

/// The user's side of a conversation.
pub trait Host {
    /// Hears what happens. The text is the model's own, so a terminal must make it inert.
    fn watch(&mut self, event: Event);

    /// Asks the user about an action that no rule covers.
    fn approve(&mut self, action: &Action) -> Approval;
}

/// A conversation in which a model carries skills out.
#[derive(Debug)]
pub struct Agent {
    router: Router,
    client: Client,
    settings: Settings,
    toolbox: Toolbox,
    active: ActiveSkills,
    history: History,
    id: String,
}

impl Agent {
    /// An empty conversation whose tools work in the absolute `folder`.
    pub fn new(router: Router, client: Client, settings: Settings, folder: &Path) -> Self {
        let shell = Shell {
            folder: folder.to_owned(),
            timeout: Duration::from_secs(settings.command_timeout.get().into()),
            keep_env: settings.keep_env.clone(),
            secrets: client.endpoint().secrets().clone(),
            interrupt: client.interrupt().clone(),
        };
        Self {
            toolbox: Toolbox::new(shell, &settings.allow),
            active: ActiveSkills::default(),
            history: History::default(),
            id: format!("{:032x}", fastrand::u128(..)),
            router,
            client,
            settings,
        }
    }

    /// Forgets the turns, the skills and the approvals so far.
    pub fn clear(&mut self) {
        (self.active, self.history) = Default::default();
        self.toolbox.forget_approvals();
    }

    /// The names of the skills that a follow-up continues with.
    pub fn current_skills(&self) -> Vec<&str> {
        self.active.current().map(|skill| skill.name.as_str()).collect()
    }

    /// The first HTTP request that [`answer`](Self::answer) would send.
    pub fn preview(
        &mut self,
        request: &str,
        decision: &Decision,
        host: &mut dyn Host,
    ) -> Result<serde_json::Value, Error> {
        self.begin(request, decision, host)?;
        let preview = self.client.preview(&self.prompt());
        self.history.retract_unanswered();
        Ok(preview)
    }

    /// Answers `request` with the skills of `decision`, and those that are active already.
    ///
    /// A failed call is part of the outcome, beside whatever was said and done before it.
    pub fn answer(
        &mut self,
        request: &str,
        decision: &Decision,
        host: &mut dyn Host,
    ) -> Result<Outcome, Error> {
        self.begin(request, decision, host)?;
        let mut outcome = Outcome {
            model: self.client.endpoint().model().to_owned(),
            skills: self.active.all().map(|active| active.skill.name.clone()).collect(),
            ..Outcome::default()
        };
        let steps = self.settings.max_steps.get();
        let end = (1..=steps).find_map(|step| self.step(step == steps, &mut outcome, host));
        outcome.stop = end.unwrap_or(End::StepLimit);
        Ok(outcome)
    }

    fn begin(
        &mut self,
        request: &str,
        decision: &Decision,
        host: &mut dyn Host,
    ) -> Result<(), Error> {
        if request.trim().is_empty() {
            return Err(Error::EmptyRequest);
        } else if request.len() > MAX_REQUEST_BYTES {
            return Err(Error::RequestTooLong);
        }
        let mut chosen = Vec::new();
        for name in decision.skill.iter().chain(&decision.also) {
            let skill = self.router.load(name)?;
            let is_explicit = decision.reason == Reason::Explicit;
            let given = arguments::of_invocation(request, name).filter(|_| is_explicit);
            let text =
                skill.activation(&arguments::fill(&skill, given, self.toolbox.folder(), &self.id));
            chosen.push((skill, text));
        }
        for name in self.active.admit(chosen, self.settings.skill_tokens) {
            host.watch(Event::LeftOut(&name));
        }
        self.history.push(Message::User(request.to_owned()));
        Ok(())
    }

    fn prompt(&self) -> Prompt<'_> {
        let base = Some(self.settings.system.as_str()).filter(|base| !base.trim().is_empty());
        let skills = self.active.all().map(|active| active.text.as_str());
        Prompt {
            system: base.into_iter().chain(skills).collect(),
            messages: self.history.messages().collect(),
            tools: if self.settings.tools { tools::offered(&self.active) } else { Vec::new() },
            max_tokens: None,
            continues: true,
        }
    }

    /// One call and its tools. Gives the turn's end, if this is it.
    fn step(&mut self, is_last: bool, outcome: &mut Outcome, host: &mut dyn Host) -> Option<End> {
        let said_before = outcome.answer.len();
        let reply = match self.call(&mut outcome.answer, host) {
            Ok(reply) => reply,
            Err(error) => {
                self.close_turn(&outcome.answer[said_before..]);
                if matches!(error, llm::Error::Interrupted) {
                    return Some(End::Interrupted);
                }
                outcome.error = Some(error);
                return Some(End::Error);
            }
        };
        outcome.usage += reply.usage;
        let end = match reply.stop {
            // The input of a call that was cut off may be half a file, so it does not run.
            Stop::CutOff => Some(End::CutOff),
            Stop::Refused => Some(End::Refused),
            Stop::Done if reply.calls.is_empty() => Some(End::Done),
            Stop::Done | Stop::Paused => is_last.then_some(End::StepLimit),
        };
        if end.is_some() {
            self.close_turn(&reply.text);
            return end;
        }
        let results: Vec<_> = reply.calls.iter().map(|c| self.use_tool(c, outcome, host)).collect();
        self.history.push(Message::Assistant(reply));
        if !results.is_empty() {
            self.history.push(Message::Results(results));
        }
        None
    }

    /// Leaves the history as both protocols need it: alternating, and with no blank message.
    fn close_turn(&mut self, said: &str) {
        if !said.trim().is_empty() {
            self.history.push(Message::Assistant(Reply::saying(said.trim())));
        } else if !self.history.retract_unanswered() {
            self.history.push(Message::Assistant(Reply::saying("[No answer.]")));
        }
    }

    fn call(&mut self, answer: &mut String, host: &mut dyn Host) -> Result<Reply, llm::Error> {
        let fixed = llm::estimate_tokens(&self.settings.system) + self.active.tokens();
        let mut trimmed =
            self.history.shrink_to(self.settings.context_tokens.saturating_sub(fixed));
        let mut needs_break = !answer.is_empty();
        loop {
            if trimmed {
                host.watch(Event::Trimmed);
            }
            let reply = self.client.call(&self.prompt(), &mut |event| {
                if let llm::Event::Text(text) = event {
                    if std::mem::take(&mut needs_break) {
                        answer.push_str("\n\n");
                    }
                    answer.push_str(text);
                }
                host.watch(Event::Llm(event));
            });
            // The model's context may be shorter than the budget, and only the server knows.
            trimmed = matches!(&reply, Err(llm::Error::Rejected(r)) if r.is_context_full())
                && self.history.shrink_to(self.history.tokens() / 2);
            if !trimmed {
                return reply;
            }
        }
    }

    fn use_tool(
        &mut self,
        call: &ToolCall,
        outcome: &mut Outcome,
        host: &mut dyn Host,
    ) -> ToolResult {
        let (status, output) = if self.client.interrupt().is_raised() {
            (Status::Refused, "Refused: the user interrupted.".to_owned())
        } else if !self.settings.tools {
            (Status::Refused, "Refused: tools are turned off.".to_owned())
        } else {
            self.toolbox.call(call, &self.active, host)
        };
        let output = self.client.endpoint().secrets().hide(&output).into_owned();
        let is_error = status != Status::Ok;
        let result = ToolResult { id: call.id.clone(), content: output.clone(), is_error };
        let used = ToolUse { name: call.name.clone(), input: call.input.clone(), status, output };
        host.watch(Event::Used(&used));
        outcome.tool_calls.push(used);
        result
    }
}
