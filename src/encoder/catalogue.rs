//! The models that can be asked for by name, pinned in `models/catalogue.json`.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::Role;

static CATALOGUE: LazyLock<Vec<CatalogueModel>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../models/catalogue.json"))
        .expect("the catalogue is valid")
});

/// The models that can be opened by name.
pub fn catalogue() -> &'static [CatalogueModel] {
    &CATALOGUE
}

/// The model with this name or repository, in any letter case.
pub(super) fn find(name: &str) -> Option<&'static CatalogueModel> {
    let is_named = |model: &&CatalogueModel| {
        model.name().eq_ignore_ascii_case(name) || model.repository.eq_ignore_ascii_case(name)
    };
    catalogue().iter().find(is_named)
}

/// A model on Hugging Face, pinned to one revision and its checksums.
#[derive(Debug, Deserialize)]
pub struct CatalogueModel {
    /// The organisation and the model's name, such as `intfloat/e5-small-v2`.
    pub repository: String,
    /// The commit that is downloaded.
    pub revision: String,
    /// What the model suits, in a line.
    pub about: String,
    #[serde(default)]
    pub(super) prefixes: Prefixes,
    /// In the order of [`super::source::FILES`].
    pub(super) files: Vec<PinnedFile>,
}

impl CatalogueModel {
    /// The repository without its organisation.
    pub fn name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// The size of the download.
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    pub(super) fn checksums(&self) -> Vec<&str> {
        self.files.iter().map(|file| file.sha256.as_str()).collect()
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct PinnedFile {
    pub path: String,
    pub bytes: u64,
    /// Empty where only the size is known.
    pub sha256: String,
}

/// What a model was trained to see before each kind of text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Prefixes {
    pub request: String,
    pub skill: String,
}

impl Prefixes {
    pub fn apply<'a>(&self, role: Role, text: &'a str) -> Cow<'a, str> {
        let prefix = match role {
            Role::Request => &self.request,
            Role::Skill => &self.skill,
            Role::Plain => "",
        };
        if prefix.is_empty() { text.into() } else { [prefix, text].concat().into() }
    }
}
