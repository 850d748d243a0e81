//! What `ask` and `chat` share: their options, and one request from routing to the run log.

use std::io::ErrorKind;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use serde::Serialize;
use skillroute::agent::{self, Agent, End, LlmSelector, Rule, RunLog};
use skillroute::llm::{Client, Secrets};
use skillroute::router::Selector;
use skillroute::{Decision, Router};

use super::console::Console;
use crate::cli::common::{Audience, Common};
use crate::cli::provider::{ProviderArgs, escalation};
use crate::cli::{config, output};

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub struct SessionArgs {
    /// Print the HTTP request that would be sent, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Permit without asking: read[:PATH], write[:PATH], run:COMMAND, 'run:COMMAND *' or run;
    /// repeatable
    #[arg(long, value_name = "RULE")]
    allow: Vec<Rule>,
    /// Offer the model no tools
    #[arg(long)]
    no_tools: bool,
    /// Replace the base of the system prompt
    #[arg(long, value_name = "TEXT", env = "SKILLROUTE_SYSTEM")]
    system: Option<String>,
    /// Append each request, decision and outcome to this JSON Lines file
    #[arg(long, value_name = "FILE", env = "SKILLROUTE_LOG")]
    log: Option<PathBuf>,
    /// The most tokens in one reply [default: 16384, or 4096 on another server]
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroU32>,
    /// The most calls to the model for one request [default: 25]
    #[arg(long, value_name = "N")]
    max_steps: Option<NonZeroU32>,
    /// How long a command may run [default: 120]
    #[arg(long, value_name = "SECONDS")]
    command_timeout: Option<NonZeroU32>,
    #[command(flatten)]
    provider: ProviderArgs,
}

impl SessionArgs {
    fn settings(&self) -> anyhow::Result<agent::Settings> {
        let configured: agent::Settings = config::user_table("agent")?;
        Ok(agent::Settings {
            system: self.system.clone().unwrap_or(configured.system),
            tools: configured.tools && !self.no_tools,
            allow: [configured.allow, self.allow.clone()].concat(),
            max_steps: self.max_steps.unwrap_or(configured.max_steps),
            command_timeout: self.command_timeout.unwrap_or(configured.command_timeout),
            ..configured
        })
    }
}

pub struct Session {
    pub router: Router,
    pub agent: Agent,
    client: Client,
    selector: Option<LlmSelector>,
    log: Option<RunLog>,
    dry_run: bool,
    json: bool,
}

/// Something to print, after the decision that led to it.
#[derive(Serialize)]
struct Routed<'a, T> {
    route: &'a Decision,
    #[serde(flatten)]
    rest: T,
}

impl Session {
    pub fn open(args: SessionArgs, common: &Common) -> anyhow::Result<Self> {
        let settings = common.settings(Audience::Model)?;
        let agent_settings = args.settings()?;
        let client = args.provider.client(args.max_tokens.map(NonZeroU32::get))?;
        let mut log = None;
        if !args.dry_run {
            client.endpoint().require_key()?;
            let secrets = client.endpoint().secrets();
            log = args.log.map(|path| RunLog::open(&path, secrets.clone())).transpose()?;
        }
        let router = settings.router()?;
        let selector = escalation(settings.strategy)
            .map(|escalate| args.provider.llm_selector(escalate, &router, &client));
        let folder = std::env::current_dir().context("cannot find the working folder")?;
        let agent = Agent::new(router.clone(), client.clone(), agent_settings, &folder);
        let interrupt = client.interrupt().clone();
        ctrlc::set_handler(move || interrupt.raise())?;
        Ok(Self {
            router,
            agent,
            client,
            selector,
            log,
            dry_run: args.dry_run,
            json: settings.json,
        })
    }

    pub fn secrets(&self) -> &Secrets {
        self.client.endpoint().secrets()
    }

    /// Routes and answers one request.
    pub fn turn(&mut self, request: &str) -> anyhow::Result<ExitCode> {
        self.client.interrupt().clear();
        let mut console = Console::new(!self.json, self.client.interrupt().clone());
        if self.dry_run {
            return self.preview(request, &mut console);
        }
        let decision = self.decide(request);
        if self.client.interrupt().is_raised() {
            return Ok(ExitCode::from(INTERRUPTED));
        }
        let decision = decision?;
        console.announce(&decision, &self.agent.current_skills());
        let outcome = self.agent.answer(request, &decision, &mut console)?;
        let mut shown = console.finish();
        if self.json {
            shown = output::json(&Routed { route: &decision, rest: &outcome });
        }
        if let Some(log) = &self.log {
            log.append(request, &decision, &outcome)?;
        }
        shown?;
        if let Some(error) = outcome.error {
            return Err(error.into());
        }
        match outcome.stop {
            End::CutOff => output::note("the answer was cut off; --max-tokens allows a longer one"),
            End::Refused => output::note("the model declined to answer"),
            End::StepLimit => bail!("the model was not done at the step limit; raise --max-steps"),
            End::Interrupted => {
                output::note("interrupted");
                return Ok(ExitCode::from(INTERRUPTED));
            }
            End::Done if outcome.answer.trim().is_empty() => output::note("the model said nothing"),
            End::Done | End::Error => {}
        }
        Ok(ExitCode::SUCCESS)
    }

    fn decide(&mut self, request: &str) -> anyhow::Result<Decision> {
        let Some(selector) = &mut self.selector else { return Ok(self.router.route(request)?) };
        selector.try_again();
        selector.select(&[request]).pop().context("no decision")?.map_err(|error| anyhow!(error))
    }

    /// Prints the first request that would be sent. That is the selection, where an LLM makes it.
    fn preview(&mut self, request: &str, console: &mut Console) -> anyhow::Result<ExitCode> {
        let route = &self.router.route(request)?;
        let rest = match self.selector.as_ref().and_then(|s| s.preview(request, route)) {
            Some(selection) => selection,
            None => self.agent.preview(request, route, console)?,
        };
        if self.json {
            output::json(&Routed { route, rest })?;
        } else {
            output::text(&format!("{rest:#}\n"))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Whether `error` says that nobody reads the output any more.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|e| e.kind() == ErrorKind::BrokenPipe)
}
