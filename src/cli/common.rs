//! The options that every command takes.

use std::path::PathBuf;

use skillroute::{Options, Router, Strategy};

use super::output;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// A folder of skills; repeatable, and replaces discovery
    #[arg(long, global = true, value_name = "DIR")]
    pub skills: Vec<PathBuf>,
    /// Where to keep the index; without --skills, a frozen snapshot that scans nothing
    #[arg(long, global = true, value_name = "DIR", env = "SKILLROUTE_INDEX")]
    pub index: Option<PathBuf>,
    /// The encoder: a catalogue name or a local folder
    #[arg(long, global = true, value_name = "NAME|DIR", env = "SKILLROUTE_MODEL")]
    pub model: Vec<String>,
    /// How skills are ranked [default: hybrid]
    #[arg(long, global = true, value_delimiter = ',', env = "SKILLROUTE_STRATEGY")]
    pub strategy: Vec<StrategyName>,
    /// The confidence, from 0 to 1, at which a skill fires
    #[arg(long, global = true, value_name = "P", env = "SKILLROUTE_THRESHOLD")]
    pub threshold: Option<f32>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StrategyName {
    #[default]
    Hybrid,
    Dense,
    Bm25,
    Keyword,
    Fuzzy,
    Llm,
    Cascade,
}

impl StrategyName {
    /// The strategy of the router underneath.
    pub fn local(self) -> Strategy {
        match self {
            Self::Hybrid | Self::Cascade => Strategy::Hybrid,
            Self::Dense => Strategy::Dense,
            Self::Bm25 | Self::Llm => Strategy::Bm25,
            Self::Keyword => Strategy::Keyword,
            Self::Fuzzy => Strategy::Fuzzy,
        }
    }
}

/// Who gets to see the skills.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Only the user, so an untrusted project's skills count too.
    User,
    /// A model or an agent.
    Model,
}

/// The common options, resolved from flags, variables and config files.
#[derive(Clone)]
pub struct Settings {
    pub options: Options,
    pub strategy: StrategyName,
    pub json: bool,
}

impl Common {
    /// Resolves the options. An LLM strategy makes the audience a model.
    pub fn settings(&self, audience: Audience) -> anyhow::Result<Settings> {
        let strategy = self.strategy.first().copied().unwrap_or_default();
        let options = Options {
            skills: self.skills.clone(),
            index: self.index.clone(),
            model: self.model.first().cloned(),
            strategy: strategy.local(),
            threshold: self.threshold,
            include_untrusted: audience == Audience::User,
            progress: output::progress(),
            ..Options::default()
        };
        Ok(Settings { options, strategy, json: self.json })
    }

    /// Resolves the options as if run in `project`, for a hook that is told its folder.
    pub fn settings_in(
        &self,
        project: &std::path::Path,
        audience: Audience,
    ) -> anyhow::Result<Settings> {
        let mut settings = self.settings(audience)?;
        settings.options.project = Some(project.to_owned());
        Ok(settings)
    }

    /// Settings for each named strategy and model, for commands that compare them.
    pub fn variants(&self, audience: Audience) -> anyhow::Result<Vec<Settings>> {
        Ok(vec![self.settings(audience)?])
    }
}

impl Settings {
    /// Opens the router, and mentions problems and withheld skills on stderr.
    pub fn router(&self) -> anyhow::Result<Router> {
        Ok(Router::open(&self.options)?)
    }
}
