//! The options that choose an LLM, and the strategies that use one.

use std::num::NonZeroUsize;
use std::sync::Mutex;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use skillroute::Router;
use skillroute::agent::{Escalate, LlmSelector};
use skillroute::llm::{self, Client, Endpoint, Provider};
use skillroute::router::Selector;

use super::common::StrategyName;
use super::{config, output};

const HEADING: &str = "LLM options";

#[derive(clap::Args, Clone)]
pub struct ProviderArgs {
    /// The protocol; openai is any compatible server [default: the one whose variables are set]
    #[arg(long, env = "SKILLROUTE_PROVIDER", help_heading = HEADING, ignore_case = true,
        value_parser = PossibleValuesParser::new(["anthropic", "openai"])
            .try_map(|name| name.parse::<Provider>()))]
    provider: Option<Provider>,
    /// The LLM [default: ANTHROPIC_MODEL or OPENAI_MODEL, or the provider's mid-sized model]
    #[arg(long, value_name = "NAME", env = "SKILLROUTE_LLM_MODEL", help_heading = HEADING)]
    llm_model: Option<String>,
    /// How long the server may stay silent
    #[arg(long, value_name = "SECONDS", env = "SKILLROUTE_LLM_TIMEOUT", help_heading = HEADING,
        value_parser = value_parser!(u32).range(1..))]
    llm_timeout: Option<u32>,
    /// The most calls in flight while an LLM selects for many requests
    #[arg(long, value_name = "N", env = "SKILLROUTE_LLM_CONCURRENCY", help_heading = HEADING,
        default_value = "4")]
    llm_concurrency: NonZeroUsize,
}

impl ProviderArgs {
    /// What decides under `strategy`: the router itself, or an LLM on top of it.
    pub fn selector(
        &self,
        strategy: StrategyName,
        router: &Router,
    ) -> anyhow::Result<Box<dyn Selector>> {
        let Some(escalate) = escalation(strategy) else { return Ok(Box::new(router.clone())) };
        let client = self.client(None)?;
        if escalate == Escalate::Always {
            client.endpoint().require_key()?;
        }
        Ok(Box::new(self.llm_selector(escalate, router, &client)))
    }

    /// A client for the server that flags, variables and the user's config name.
    pub fn client(&self, max_tokens: Option<u32>) -> anyhow::Result<Client> {
        let mut settings: llm::Settings = config::user_table("llm")?;
        settings.timeout = self.llm_timeout.or(settings.timeout);
        settings.max_tokens = max_tokens.or(settings.max_tokens);
        Ok(Client::new(Endpoint::from_env(self.provider, self.llm_model.as_deref(), &settings)?))
    }

    /// Selection through `client`, which says on stderr when a local decision has to stand.
    pub fn llm_selector(
        &self,
        escalate: Escalate,
        router: &Router,
        client: &Client,
    ) -> LlmSelector {
        // Each kind of failure is said once, however many rows meet it.
        let said = Mutex::new(Vec::new());
        let selector =
            LlmSelector::new(router.clone(), client.clone(), escalate, self.llm_concurrency);
        selector.on_fallback(move |error| {
            let message = error.to_string();
            let kind = message.split('(').next().unwrap_or_default().to_owned();
            if let Ok(mut said) = said.lock()
                && !said.contains(&kind)
            {
                said.push(kind);
                output::note(format_args!(
                    "the LLM failed, so the local decision stands: {message}"
                ));
            }
        })
    }
}

/// When `strategy` asks an LLM, if ever.
pub fn escalation(strategy: StrategyName) -> Option<Escalate> {
    match strategy {
        StrategyName::Llm => Some(Escalate::Always),
        StrategyName::Cascade => Some(Escalate::WhenUnsure),
        _ => None,
    }
}
