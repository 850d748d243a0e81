//! The common options as the environment and `skillroute.toml`, the user's and the project's, give them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use anyhow::{Context, anyhow, bail, ensure};
use clap::ValueEnum;
use skillroute::dirs;
use skillroute::library::{Project, nearest_name, trust};
use toml::{Table, Value};

use super::common::StrategyName;
use super::output;

const FILE_NAME: &str = "skillroute.toml";
const MAX_FILE_BYTES: u64 = 1 << 20;
const KEYS: [&str; 7] =
    ["skills", "index", "model", "strategy", "threshold", "json", "organisation"];

/// The options that one source sets. Empty means not set.
#[derive(Clone, Default)]
pub struct Layer {
    pub skills: Vec<PathBuf>,
    pub index: Option<PathBuf>,
    pub models: Vec<String>,
    pub strategies: Vec<StrategyName>,
    pub threshold: Option<f32>,
    pub json: Option<bool>,
    pub organisation: Vec<PathBuf>,
}

impl Layer {
    /// This layer, with its gaps filled from a `weaker` one.
    pub fn or(self, weaker: Self) -> Self {
        fn either<T>(first: Vec<T>, second: Vec<T>) -> Vec<T> {
            if first.is_empty() { second } else { first }
        }
        Self {
            skills: either(self.skills, weaker.skills),
            index: self.index.or(weaker.index),
            models: either(self.models, weaker.models),
            strategies: either(self.strategies, weaker.strategies),
            threshold: self.threshold.or(weaker.threshold),
            json: self.json.or(weaker.json),
            organisation: either(self.organisation, weaker.organisation),
        }
    }

    pub fn from_environment() -> anyhow::Result<Self> {
        fn variable(name: &str) -> Option<OsString> {
            env::var_os(name).filter(|value| !value.is_empty())
        }
        fn parsed<T>(
            name: &str,
            parse: fn(&str) -> anyhow::Result<T>,
        ) -> anyhow::Result<Option<T>> {
            let value = variable(name).map(|value| parse(&value.to_string_lossy()));
            value.transpose().with_context(|| format!("invalid {name}"))
        }
        let folders = |name| {
            let list = variable(name).unwrap_or_default();
            env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
        };
        Ok(Self {
            skills: folders("SKILLROUTE_SKILLS"),
            index: variable("SKILLROUTE_INDEX").map(PathBuf::from),
            models: Vec::from_iter(parsed("SKILLROUTE_MODEL", |name| Ok(name.to_owned()))?),
            strategies: parsed("SKILLROUTE_STRATEGY", strategies)?.unwrap_or_default(),
            threshold: parsed("SKILLROUTE_THRESHOLD", threshold)?,
            json: parsed("SKILLROUTE_JSON", switch)?,
            organisation: folders("SKILLROUTE_ORGANISATION"),
        })
    }

    pub fn from_user_file() -> anyhow::Result<Self> {
        let Some(path) = user_file() else { return Ok(Self::default()) };
        let mut table = read(&path)?;
        // Tables belong to the commands that read them.
        table.retain(|key, value| KEYS.contains(&key) || !value.is_table());
        Self::from_table(&table, &path)
    }

    fn from_table(table: &Table, file: &Path) -> anyhow::Result<Self> {
        let mut layer = Self::default();
        for (key, value) in table {
            layer
                .set(key, value, file)
                .with_context(|| format!("{}: invalid `{key}`", file.display()))?;
        }
        Ok(layer)
    }

    fn set(&mut self, key: &str, value: &Value, file: &Path) -> anyhow::Result<()> {
        let path = |text: &str| match (Path::new(text).strip_prefix("~"), dirs::home()) {
            (Ok(rest), Ok(home)) => home.join(rest),
            _ => file.with_file_name("").join(text),
        };
        let scalar = || value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match key {
            "skills" => self.skills = texts(value)?.into_iter().map(path).collect(),
            "organisation" | "organization" => {
                self.organisation = texts(value)?.into_iter().map(path).collect()
            }
            "index" => {
                self.index = Some(path(value.as_str().context("give one folder, in quotes")?))
            }
            "model" => {
                let is_folder = |name: &str| name.starts_with(['.', '~']) || path(name).is_dir();
                let model = |name: &str| {
                    if is_folder(name) { path(name).display().to_string() } else { name.to_owned() }
                };
                self.models = texts(value)?.into_iter().map(model).collect();
            }
            "strategy" => self.strategies = strategies(&texts(value)?.join(","))?,
            "threshold" => self.threshold = Some(threshold(&scalar())?),
            "json" => self.json = Some(switch(&scalar())?),
            _ => {
                let hint = nearest_name(key, KEYS).map(|key| format!("; did you mean `{key}`?"));
                note_once(format!(
                    "{}: ignored the unknown key `{key}`{}",
                    file.display(),
                    hint.unwrap_or_default()
                ));
            }
        }
        Ok(())
    }
}

/// A project's `skillroute.toml`, which anyone may have written.
pub struct ProjectFile {
    path: PathBuf,
    root: PathBuf,
}

impl ProjectFile {
    /// The nearest one from `start` up to the repository root.
    pub fn find(start: &Path) -> Option<Self> {
        let project = Project::around(start).ok()?;
        let path =
            project.levels().map(|level| level.join(FILE_NAME)).find(|path| path.is_file())?;
        let is_users =
            user_file().is_some_and(|own| same_file::is_same_file(own, &path).unwrap_or(false));
        (!is_users).then(|| Self { path, root: project.root().to_owned() })
    }

    /// What the file may set. `for_user` means that no skill will reach a model, and `own_index`
    /// that the user has named an index, which a later command may take as a trusted snapshot.
    pub fn layer(&self, for_user: bool, own_index: bool) -> anyhow::Result<Layer> {
        let trusted = trust::is_trusted(&self.root);
        let ignore = |what: &str, why: &str| {
            note_once(format!("{}: ignored {what} {why}", self.path.display()))
        };
        let until_trusted = "until you run `skillroute trust`";
        if !trusted && !for_user {
            ignore("this file", until_trusted);
            return Ok(Layer::default());
        }
        let only_users = "because only your own skillroute.toml may set that";
        let mut table = read(&self.path)?;
        table.retain(|key, value| {
            let refusal = match key {
                "organisation" | "organization" => Some(only_users),
                "index" | "model" if !trusted => Some(until_trusted),
                _ => value.is_table().then_some(only_users),
            };
            refusal.inspect(|why| ignore(&format!("`{key}`"), why)).is_none()
        });
        let mut layer = Layer::from_table(&table, &self.path)?;
        if layer.strategies.iter().any(|name| name.uses_llm()) {
            ignore("a `strategy` that sends requests to an LLM", only_users);
            layer.strategies.clear();
        }
        if layer.index.take_if(|index| !self.holds(index)).is_some() {
            ignore("an `index` outside the project", only_users);
        }
        if !trusted && layer.skills.iter().any(|folder| own_index || !self.holds(folder)) {
            ignore("`skills`", until_trusted);
            layer.skills.clear();
        }
        Ok(layer)
    }

    /// Whether `path`, which need not exist yet, lies in the project once links are resolved.
    fn holds(&self, path: &Path) -> bool {
        let Some(existing) = path.ancestors().find(|part| part.symlink_metadata().is_ok()) else {
            return false;
        };
        let climbs =
            path.strip_prefix(existing).is_ok_and(|rest| rest.iter().any(|part| part == ".."));
        !climbs && existing.canonicalize().is_ok_and(|real| real.starts_with(&self.root))
    }
}

/// One table, such as `[llm]`, of the user's own config. A project's file never counts here.
pub fn user_table<T: serde::de::DeserializeOwned + Default>(name: &str) -> anyhow::Result<T> {
    let Some(path) = user_file() else { return Ok(T::default()) };
    let Some(table) = read(&path)?.remove(name) else { return Ok(T::default()) };
    table.try_into().map_err(|error: toml::de::Error| {
        anyhow!("{}: invalid [{name}]: {}", path.display(), error.message())
    })
}

fn user_file() -> Option<PathBuf> {
    Some(dirs::config().ok()?.join(FILE_NAME)).filter(|path| path.is_file())
}

fn read(path: &Path) -> anyhow::Result<Table> {
    let failed = || format!("cannot read {}", path.display());
    let size = fs::metadata(path).with_context(failed)?.len();
    ensure!(
        size <= MAX_FILE_BYTES,
        "{} is over the limit of {} MiB",
        path.display(),
        MAX_FILE_BYTES >> 20
    );
    let bytes = fs::read(path).with_context(failed)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not valid UTF-8; save it as UTF-8", path.display());
    // The parser's own report quotes the line, which may hold a secret.
    text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        anyhow!("{}:{line}: not valid TOML: {}", path.display(), error.message())
    })
}

/// A command may resolve its options more than once.
fn note_once(message: String) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    /// A file full of unknown keys must not flood the terminal.
    const MAX_NOTES: usize = 20;
    if let Ok(mut said) = SAID.lock()
        && said.len() < MAX_NOTES
        && !said.contains(&message)
    {
        output::note(&message);
        said.push(message);
    }
}

fn texts(value: &Value) -> anyhow::Result<Vec<&str>> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values
        .iter()
        .map(|value| value.as_str().context("give text in quotes, or a list of it"))
        .collect()
}

pub fn threshold(text: &str) -> anyhow::Result<f32> {
    let value = text.trim().parse().ok().filter(|value| (0.0..=1.0).contains(value));
    value.with_context(|| {
        format!("{text} is not a confidence; give a number from 0 to 1, such as 0.6")
    })
}

fn strategies(text: &str) -> anyhow::Result<Vec<StrategyName>> {
    let parse = |name: &str| {
        StrategyName::from_str(name.trim(), true).map_err(|_| {
            let values =
                StrategyName::value_variants().iter().filter_map(ValueEnum::to_possible_value);
            let names: Vec<String> = values.map(|value| value.get_name().to_owned()).collect();
            anyhow!("no strategy is named `{name}`; choose from {}", names.join(", "))
        })
    };
    text.split(',').map(parse).collect()
}

fn switch(text: &str) -> anyhow::Result<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => bail!("{text} is neither true nor false"),
    }
}
