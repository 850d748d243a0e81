//! A model's original files: a folder as sentence-transformers saves it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::catalogue::{CatalogueModel, Prefixes, catalogue};
use super::file::for_each_block;
use super::network::Pooling;
use super::{Cause, Error};

pub const CONFIG: &str = "config.json";
pub const POOLING: &str = "1_Pooling/config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
/// The files that a model needs.
pub const FILES: [&str; 4] = [CONFIG, POOLING, TOKENIZER, WEIGHTS];
/// The files that are heeded when they are there.
pub const OPTIONAL_FILES: [&str; 2] = [MODULES, PROMPTS];
const MODULES: &str = "modules.json";
const PROMPTS: &str = "config_sentence_transformers.json";

pub struct Source {
    folder: PathBuf,
    pub identity: String,
    pub prefixes: Prefixes,
}

impl Source {
    /// A catalogue model whose files in `folder` have been verified.
    pub fn pinned(model: &CatalogueModel, folder: PathBuf) -> Self {
        Self { folder, identity: pinned_identity(model), prefixes: model.prefixes.clone() }
    }

    /// The model in `folder`, whose identity is known.
    pub fn local(folder: &Path, identity: String) -> Result<Self, Error> {
        if let Some(model) = catalogue().iter().find(|model| pinned_identity(model) == identity) {
            return Ok(Self::pinned(model, folder.to_owned()));
        }
        let source = Self { folder: folder.to_owned(), identity, prefixes: Prefixes::default() };
        source.check_modules()?;
        Ok(Self { prefixes: source.prompts()?, ..source })
    }

    /// Reads all of `files` to learn which model they are.
    pub fn identify(folder: &Path, files: &[&str]) -> Result<String, Error> {
        let source = Self::local(folder, String::new())?;
        let checksum = |file: &&str| sha256(&source.path(file)).map_err(source.unreadable(file));
        let checksums: Vec<_> = files.iter().map(checksum).collect::<Result<_, _>>()?;
        if let Some(model) = catalogue().iter().find(|model| model.checksums() == checksums) {
            return Ok(pinned_identity(model));
        }
        let parts = checksums.iter().chain([&source.prefixes.request, &source.prefixes.skill]);
        Ok(identity("local", &parts.map(String::as_str).collect::<Vec<_>>()))
    }

    /// Refuses a model with a step after pooling, which would be left out.
    fn check_modules(&self) -> Result<(), Error> {
        let modules: Vec<Map<String, Value>> = self.optional_json(MODULES)?.unwrap_or_default();
        let kinds =
            modules.iter().filter_map(|module| module.get("type")?.as_str()?.rsplit('.').next());
        match kinds.into_iter().find(|kind| !["Transformer", "Pooling", "Normalize"].contains(kind))
        {
            Some(kind) => Err(self.invalid(MODULES, format!("its {kind} module cannot be run"))),
            None => Ok(()),
        }
    }

    fn prompts(&self) -> Result<Prefixes, Error> {
        #[derive(Default, Deserialize)]
        struct Settings {
            prompts: Option<HashMap<String, Option<String>>>,
        }
        let settings: Settings = self.optional_json(PROMPTS)?.unwrap_or_default();
        let prompts = settings.prompts.unwrap_or_default();
        let first = |names: &[&str]| {
            let mut found = names.iter().filter_map(|name| prompts.get(*name)?.clone());
            found.find(|prompt| !prompt.is_empty()).unwrap_or_default()
        };
        Ok(Prefixes {
            request: first(&["query"]),
            skill: first(&["document", "passage", "corpus"]),
        })
    }

    /// `None` if the folder does not say.
    pub fn pooling(&self) -> Result<Option<Pooling>, Error> {
        let Some(settings) = self.optional_json::<Map<String, Value>>(POOLING)? else {
            return Ok(None);
        };
        // Older files have a flag for each mode; newer ones name the mode.
        let flagged = settings.iter().filter(|(_, value)| **value == true);
        let modes: Vec<_> = flagged
            .filter_map(|(key, _)| key.strip_prefix("pooling_mode_"))
            .chain(settings.get("pooling_mode").and_then(Value::as_str))
            .collect();
        match modes[..] {
            ["cls" | "cls_token"] => Ok(Some(Pooling::First)),
            ["mean" | "mean_tokens"] => Ok(Some(Pooling::Mean)),
            _ => {
                Err(self.invalid(POOLING, format!("it pools by {modes:?}, not by CLS or by mean")))
            }
        }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    pub fn bytes(&self, file: &str) -> Result<Vec<u8>, Error> {
        fs::read(self.path(file)).map_err(self.unreadable(file))
    }

    pub fn text(&self, file: &str) -> Result<String, Error> {
        Ok(encoding_rs::UTF_8.decode(&self.bytes(file)?).0.into_owned())
    }

    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T, Error> {
        serde_json::from_str(&self.text(file)?).map_err(|cause| self.invalid(file, cause))
    }

    fn optional_json<T: DeserializeOwned>(&self, file: &str) -> Result<Option<T>, Error> {
        self.path(file).exists().then(|| self.json(file)).transpose()
    }

    pub fn map(&self, file: &str) -> Result<Mmap, Error> {
        // SAFETY: the map is only read, and only for as long as the conversion takes.
        File::open(self.path(file))
            .and_then(|file| unsafe { Mmap::map(&file) })
            .map_err(self.unreadable(file))
    }

    fn unreadable(&self, file: &str) -> impl FnOnce(io::Error) -> Error + use<> {
        let path = self.path(file);
        |cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::MissingFile { path },
            _ => Error::Invalid { path, source: cause.into() },
        }
    }

    pub fn invalid(&self, file: &str, cause: impl Into<Cause>) -> Error {
        Error::Invalid { path: self.path(file), source: cause.into() }
    }

    pub fn unsupported(&self, file: &str, what: impl Into<String>) -> Error {
        Error::Unsupported { path: self.path(file), what: what.into() }
    }
}

/// The identity of a catalogue model, which is known without its files.
pub fn pinned_identity(model: &CatalogueModel) -> String {
    identity(model.name(), &model.checksums())
}

pub fn identity(name: &str, parts: &[&str]) -> String {
    format!("{name}@{}", hex(&Sha256::digest(parts.join("\0"))[..8]))
}

pub fn sha256(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    for_each_block(File::open(path)?, |block| hasher.update(block))?;
    Ok(hex(&hasher.finalize()))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
