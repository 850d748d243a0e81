//! The options that choose an LLM, and the strategies that use one.

use skillroute::Router;
use skillroute::router::Selector;

use super::common::StrategyName;

#[derive(clap::Args, Clone)]
pub struct ProviderArgs {}

impl ProviderArgs {
    /// What decides under `strategy`: the router itself, or an LLM on top of it.
    pub fn selector(
        &self,
        _strategy: StrategyName,
        router: &Router,
    ) -> anyhow::Result<Box<dyn Selector>> {
        Ok(Box::new(router.clone()))
    }
}
