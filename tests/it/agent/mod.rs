//! `ask`, `chat` and selection by LLM, against a scripted server on loopback.

mod ask;
#[cfg(unix)]
mod chat;
mod failures;
mod log;
mod selection;
mod server;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod tools;

use std::process::{Command, Output};

use serde_json::Value;

use crate::support::{Sandbox, text};
use server::{Protocol, Server, Step};

const PROTOCOLS: [Protocol; 2] = [Protocol::Anthropic, Protocol::OpenAi];
const ANTHROPIC_KEY: &str = "sk-ant-test-0123456789";
const OPENAI_KEY: &str = "sk-openai-test-9876543210";

/// A sandbox with two skills, and the only server that its commands can reach.
struct Scene {
    sandbox: Sandbox,
    server: Server,
    protocol: Protocol,
}

impl Scene {
    fn new(protocol: Protocol, script: impl IntoIterator<Item = Step>) -> Self {
        let sandbox = Sandbox::new();
        sandbox.skill("deploy", "Ship a service to production.", "DEPLOY-STEPS for $ARGUMENTS");
        sandbox.skill("summarise", "Condense a long document.", "SUMMARY-STEPS");
        sandbox.write("skills/deploy/references/hosts.md", "HOST-LIST");
        Self { sandbox, server: Server::start(protocol, script), protocol }
    }

    /// The binary with both providers' keys. Unless `args` say otherwise, it needs no encoder.
    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(args);
        for (flag, default) in [("--skills", "skills"), ("--strategy", "keyword")] {
            if !args.contains(&flag) {
                command.args([flag, default]);
            }
        }
        let provider = if self.protocol == Protocol::Anthropic { "anthropic" } else { "openai" };
        command.env("SKILLROUTE_PROVIDER", provider);
        command.env("ANTHROPIC_API_KEY", ANTHROPIC_KEY).env("OPENAI_API_KEY", OPENAI_KEY);
        command.env("ANTHROPIC_BASE_URL", &self.server.url);
        command.env("OPENAI_BASE_URL", format!("{}/v1", self.server.url));
        command
    }

    fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    fn config(&self, toml: &str) {
        let folder = self.sandbox.home().join(".config/skillroute");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("skillroute.toml"), toml).unwrap();
    }
}

#[derive(Debug)]
struct Run {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Run {
    /// Every run is checked for leaked keys.
    #[track_caller]
    fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let run = Self { code: status.code(), stdout: text(&stdout), stderr: text(&stderr) };
        for key in [ANTHROPIC_KEY, OPENAI_KEY] {
            assert!(!run.stdout.contains(key) && !run.stderr.contains(key), "{run:?}");
        }
        run
    }

    #[track_caller]
    fn json(&self) -> Value {
        assert_eq!(self.code, Some(0), "{self:?}");
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    fn assert_fails_with(&self, message: &str) {
        assert!(self.code == Some(2) && self.stderr.contains(message), "{self:?}");
    }
}

/// One field of each tool call in `ask --json`.
fn of_calls<'a>(result: &'a Value, field: &str) -> Vec<&'a str> {
    let calls = result["tool_calls"].as_array().unwrap();
    calls.iter().map(|call| call[field].as_str().unwrap()).collect()
}
