//! Shows a turn as it happens, and asks the user about actions.

use std::io::{self, IsTerminal, Write};

use rustyline::{Behavior, Config, DefaultEditor};
use skillroute::Decision;
use skillroute::agent::{Action, Approval, Event, Host, Status, ToolUse};
use skillroute::llm::{self, Interrupt};
use skillroute::terminal::{inert, one_line};

use crate::cli::output;

/// The answer goes to stdout, and all else to stderr.
pub struct Console {
    streams: bool,
    interrupt: Interrupt,
    line_is_open: bool,
    /// A carriage return that may turn out to be half of a line end.
    holds_return: bool,
    written: io::Result<()>,
}

impl Console {
    pub fn new(streams: bool, interrupt: Interrupt) -> Self {
        Self { streams, interrupt, line_is_open: false, holds_return: false, written: Ok(()) }
    }

    /// Says which skills the answer will follow.
    pub fn announce(&mut self, decision: &Decision, current: &[&str]) {
        let chosen: Vec<_> = decision.skill.iter().chain(&decision.also).cloned().collect();
        match (&chosen[..], current) {
            _ if !self.streams => {}
            ([], []) => self.note("no skill"),
            ([], _) => self.note(&format!("continuing with {}", current.join(", "))),
            _ => self.note(&format!("using {}", chosen.join(", "))),
        }
    }

    /// Ends the answer's last line, and says whether all of it could be written.
    pub fn finish(mut self) -> io::Result<()> {
        self.close_line();
        self.written
    }

    fn write(&mut self, text: &str) {
        if !self.streams || self.written.is_err() {
            return;
        }
        let mut text = format!("{}{text}", if self.holds_return { "\r" } else { "" });
        self.line_is_open = !text.ends_with('\n');
        self.holds_return = text.ends_with('\r');
        text.truncate(text.len() - usize::from(self.holds_return));
        self.written = output::text(&text).and_then(|()| io::stdout().flush());
        if self.written.is_err() {
            // Nobody is reading, so nothing more should be paid for or done.
            self.interrupt.raise();
        }
    }

    fn close_line(&mut self) {
        if self.line_is_open {
            self.write("\n");
        }
    }

    fn note(&mut self, message: &str) {
        self.close_line();
        output::note(message);
    }

    fn report(&mut self, ToolUse { name, input, status, output }: &ToolUse) {
        let last_line = one_line(output.lines().last().unwrap_or_default(), 200);
        let target = input.get("command").or(input.get("path")).and_then(|t| t.as_str());
        let call = one_line(&format!("{name} {}", target.unwrap_or_default()), 100);
        if *status != Status::Ok {
            self.note(&format!("{call}: {last_line}"));
        }
    }
}

impl Host for Console {
    fn watch(&mut self, event: Event) {
        match event {
            Event::Llm(llm::Event::Text(text)) => self.write(text),
            Event::Llm(llm::Event::Retrying(error, wait)) => {
                self.note(&format!("retrying in {:.1} s: {error}", wait.as_secs_f32()));
            }
            Event::Llm(llm::Event::ToolsUnsupported) => {
                self.note("the server has no tool support, so the model answers without tools");
            }
            Event::LeftOut(name) => {
                self.note(&format!("{name} is left out for room; see skill_tokens in [agent]"));
            }
            Event::Trimmed => self.note("the oldest part of the conversation is dropped for room"),
            Event::Doing(action) => self.note(&one_line(&summary(action), 200)),
            Event::Used(used) => self.report(used),
        }
    }

    fn approve(&mut self, action: &Action) -> Approval {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return Approval::NobodyToAsk;
        }
        self.close_line();
        match ask(action).map(|answer| answer.trim().to_lowercase()).as_deref() {
            Ok("y" | "yes" | "ｙ") => Approval::Once,
            Ok("a" | "always" | "ａ") => Approval::Always,
            Ok(_) => Approval::Denied,
            Err(_) => {
                self.interrupt.raise();
                Approval::Denied
            }
        }
    }
}

fn ask(action: &Action) -> rustyline::Result<String> {
    // What was typed before the question was shown is no answer to it.
    #[cfg(unix)]
    let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
    io::stderr().write_all(question(action).as_bytes())?;
    // The prompt must reach the terminal even when stdout goes to a file.
    let config = Config::builder().behavior(Behavior::PreferTerm).build();
    let subject = if matches!(action, Action::Run(_)) { "command" } else { "file" };
    let prompt = format!("Allow? [y]es, [N]o, [a]lways for this {subject}: ");
    DefaultEditor::with_config(config)?.readline(&prompt)
}

fn summary(action: &Action) -> String {
    match action {
        Action::Read(path) => format!("reading {}", path.display()),
        Action::Write { path, .. } => format!("writing {}", path.display()),
        Action::Run(command) => format!("running {command}"),
    }
}

/// All that will happen. The model's text has a margin, so that it cannot pass for ours, and our
/// line comes last, so that no amount of it can push that out of sight.
fn question(action: &Action) -> String {
    // Debug output quotes a path, and spells out its line ends and invisible characters.
    let (text, what) = match action {
        Action::Read(path) => ("", format!("read {path:?}")),
        Action::Write { path, content } => {
            let verb = if path.exists() { "replace" } else { "create" };
            (content.as_str(), format!("{verb} {path:?} with {}", extent(content)))
        }
        Action::Run(command) => (command.as_str(), format!("run {}", extent(command))),
    };
    let quoted = text.split_terminator('\n').map(|line| format!("  | {}\n", inert(line)));
    quoted.chain([format!("The model wants to {what}.\n")]).collect()
}

fn extent(text: &str) -> String {
    match text.lines().count() {
        0 => "nothing".to_owned(),
        1 => format!("the line above ({} bytes)", text.len()),
        lines => format!("the {lines} lines above ({} bytes)", text.len()),
    }
}
