//! The options that every command takes.

use std::path::{Path, PathBuf};

use anyhow::bail;
use skillroute::index::{EXAMPLES_FILE, THRESHOLD_FILE};
use skillroute::library::{trust, user_library};
use skillroute::skill::{Problem, Severity};
use skillroute::{Options, Router, Strategy};

use super::config::{self, Layer, ProjectFile};
use super::output;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// A folder of skills; repeatable, and replaces discovery [env: SKILLROUTE_SKILLS]
    #[arg(long, global = true, value_name = "DIR")]
    pub skills: Vec<PathBuf>,
    /// Where to keep the index; without --skills, a frozen snapshot that scans nothing [env: SKILLROUTE_INDEX]
    #[arg(long, global = true, value_name = "DIR")]
    pub index: Option<PathBuf>,
    /// The encoder: a catalogue name or a local folder [env: SKILLROUTE_MODEL]
    #[arg(long, global = true, value_name = "NAME|DIR")]
    pub model: Vec<String>,
    /// How skills are ranked [default: hybrid] [env: SKILLROUTE_STRATEGY]
    #[arg(long, global = true, value_delimiter = ',', ignore_case = true)]
    pub strategy: Vec<StrategyName>,
    /// The confidence, from 0 to 1, at which a skill fires [env: SKILLROUTE_THRESHOLD]
    #[arg(long, global = true, value_name = "P", value_parser = config::threshold, allow_negative_numbers = true)]
    pub threshold: Option<f32>,
    /// Print JSON [env: SKILLROUTE_JSON]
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
    /// Whether the strategy shows skills and requests to an LLM.
    pub fn uses_llm(self) -> bool {
        matches!(self, Self::Llm | Self::Cascade)
    }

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
        only(self.resolve(None, audience)?)
    }

    /// Resolves the options as if run in `project`, for a hook that is told its folder.
    pub fn settings_in(&self, project: &Path, audience: Audience) -> anyhow::Result<Settings> {
        only(self.resolve(Some(project), audience)?)
    }

    /// Settings for each named strategy and model, for commands that compare them.
    pub fn variants(&self, audience: Audience) -> anyhow::Result<Vec<Settings>> {
        self.resolve(None, audience)
    }

    /// Resolves the options for a command that shows the library to the user and routes nothing.
    pub fn inspection(&self) -> anyhow::Result<Settings> {
        Self { strategy: vec![StrategyName::Bm25], ..self.clone() }.settings(Audience::User)
    }

    /// Whether to print JSON, for a command on which the project's file has no say.
    pub fn wants_json(&self) -> anyhow::Result<bool> {
        let layer = self.flags().or(Layer::from_environment()?).or(Layer::from_user_file()?);
        Ok(layer.json.unwrap_or(false))
    }

    fn flags(&self) -> Layer {
        Layer {
            skills: self.skills.clone(),
            index: self.index.clone(),
            models: self.model.clone(),
            strategies: self.strategy.clone(),
            threshold: self.threshold,
            json: self.json.then_some(true),
            organisation: Vec::new(),
        }
    }

    fn resolve(&self, start: Option<&Path>, audience: Audience) -> anyhow::Result<Vec<Settings>> {
        let given = self.flags().or(Layer::from_environment()?);
        let user = Layer::from_user_file()?;
        let own = given.clone().or(user.clone());
        // One audience for all variants, so that they are compared on the same library.
        let for_user =
            audience == Audience::User && !own.strategies.iter().any(|name| name.uses_llm());
        let project = match ProjectFile::find(start.unwrap_or(Path::new("."))) {
            Some(file) => file.layer(for_user, own.index.is_some())?,
            None => Layer::default(),
        };
        let mut layer = given.or(project).or(user);
        if layer.strategies.is_empty() {
            layer.strategies.push(StrategyName::default());
        }

        let mut variants: Vec<Settings> = Vec::new();
        for &strategy in &layer.strategies {
            // A strategy that runs no encoder is the same with every model.
            let count = if strategy.local().needs_model() { layer.models.len().max(1) } else { 1 };
            for model in (0..count).map(|at| layer.models.get(at).cloned()) {
                if variants
                    .iter()
                    .any(|seen| seen.strategy == strategy && seen.options.model == model)
                {
                    continue;
                }
                let options = Options {
                    skills: layer.skills.clone(),
                    index: layer.index.clone(),
                    model,
                    strategy: strategy.local(),
                    threshold: layer.threshold,
                    project: start.map(Path::to_owned),
                    organisation: layer.organisation.clone(),
                    include_untrusted: for_user,
                    progress: output::progress(),
                    ..Options::default()
                };
                variants.push(Settings { options, strategy, json: layer.json.unwrap_or(false) });
            }
        }
        Ok(variants)
    }
}

fn only(mut variants: Vec<Settings>) -> anyhow::Result<Settings> {
    match variants.pop() {
        Some(settings) if variants.is_empty() => Ok(settings),
        _ => bail!("give one --strategy and one --model; only `skillroute eval` compares several"),
    }
}

impl Settings {
    /// Opens the router, and mentions problems and withheld skills on stderr.
    pub fn router(&self) -> anyhow::Result<Router> {
        let router = Router::open(&self.options)?;
        self.tell_about(&router)?;
        Ok(router)
    }

    /// Mentions on stderr what the user should know of a router that was just opened.
    pub fn tell_about(&self, router: &Router) -> anyhow::Result<()> {
        // `list` knows only of skills, so a fault in what was learned is told in full here.
        let is_learned = |problem: &Problem| {
            [EXAMPLES_FILE, THRESHOLD_FILE].iter().any(|name| problem.path.ends_with(name))
        };
        let (learned, skills): (Vec<_>, Vec<_>) =
            router.problems().into_iter().partition(is_learned);
        learned.iter().for_each(output::note);
        mention(&skills).into_iter().for_each(output::note);
        if let Some(cause) = &router.last_refresh().unsaved {
            output::note(format_args!("{cause}; until then it is made anew each time"));
        }
        self.explain_absences(router.skills().len() == 0)
    }

    /// The frozen index, if one is named, opened without a model.
    pub fn frozen_router(&self) -> anyhow::Result<Option<Router>> {
        let options = Options { strategy: Strategy::Bm25, ..self.options.clone() };
        Ok(options.is_frozen().then(|| Router::open(&options)).transpose()?)
    }

    /// Says on stderr that a project's skills are withheld, or that there are no skills at all.
    pub fn explain_absences(&self, is_empty: bool) -> anyhow::Result<()> {
        let Options { skills, include_untrusted, .. } = &self.options;
        let discovers = skills.is_empty() && !self.options.is_frozen();
        let mut withheld = None;
        if discovers && !include_untrusted {
            let sources = self.options.sources()?;
            withheld = trust::notice_once(&sources);
            if is_empty && withheld.is_none() && trust::notice(&sources).is_some() {
                output::note("no skills are available: this project's are withheld as untrusted");
                return Ok(());
            }
        }
        match withheld {
            Some(notice) => output::note(notice),
            None if is_empty && discovers => output::note(format_args!(
                "no skills found in this project, your agents' folders or {}; run `skillroute init` for the starter skills, or name a folder with --skills",
                user_library()?.display()
            )),
            None if is_empty => {
                let folders =
                    skills.iter().chain(self.options.index.iter().filter(|_| skills.is_empty()));
                let folders: Vec<_> = folders.map(|folder| folder.to_string_lossy()).collect();
                output::note(format_args!(
                    "no skills found in {}; a skill is NAME/SKILL.md, or NAME.md with front matter",
                    folders.join(", ")
                ));
            }
            None => {}
        }
        Ok(())
    }
}

/// One line that counts `problems`, if there are any.
pub fn mention(problems: &[Problem]) -> Option<String> {
    let skipped = problems.iter().filter(|problem| problem.severity == Severity::Skipped).count();
    let counts = match (skipped, problems.len() - skipped) {
        (0, 0) => return None,
        (0, warnings) => counted(warnings, "warning"),
        (_, 0) => format!("{} skipped", counted(skipped, "skill")),
        (_, warnings) => {
            format!("{} skipped, {}", counted(skipped, "skill"), counted(warnings, "warning"))
        }
    };
    Some(format!("{counts} while loading; `skillroute list` has the detail"))
}

/// `1 skill`, `2 skills`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
