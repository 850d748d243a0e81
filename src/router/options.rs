//! What a caller may choose when opening a router.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::library::{self, Sources};
use crate::progress::Progress;

/// How skills are ranked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// Meaning and words, weighed by the fitted ranker.
    #[default]
    Hybrid,
    /// Cosine on name and description.
    Dense,
    /// BM25 over the whole skill. Needs no model.
    Bm25,
    /// 10 points for each trigger in the request and 5 for the name. Needs no model.
    Keyword,
    /// The best partial ratio over name, description and triggers. Needs no model.
    Fuzzy,
}

impl Strategy {
    /// The confidence at which a skill fires, unless the user sets or learns another.
    pub fn default_threshold(self) -> f32 {
        match self {
            Self::Hybrid => 0.6,
            Self::Dense => 0.4,
            Self::Bm25 => 0.15,
            Self::Keyword => 0.0,
            Self::Fuzzy => 0.6,
        }
    }

    /// Whether the strategy runs the encoder.
    pub fn needs_model(self) -> bool {
        matches!(self, Self::Hybrid | Self::Dense)
    }
}

/// How to open a [`Router`](super::Router).
#[derive(Clone, Debug)]
pub struct Options {
    /// The folders of the library. If empty, they are discovered.
    pub skills: Vec<PathBuf>,
    /// Where the index is kept, instead of the user's cache. Without `skills`, a frozen snapshot.
    pub index: Option<PathBuf>,
    /// A catalogue name or a local folder, instead of the default model.
    pub model: Option<String>,
    /// How skills are ranked.
    pub strategy: Strategy,
    /// The confidence at which a skill fires, instead of the learned or default one.
    pub threshold: Option<f32>,
    /// How many candidates a decision lists.
    pub top: usize,
    /// Where discovery starts, instead of the current folder.
    pub project: Option<PathBuf>,
    /// The organisation's folders, which discovery ranks last.
    pub organisation: Vec<PathBuf>,
    /// Whether discovery keeps the skills of a project that the user has not trusted.
    /// Leave it off whenever a skill will reach a model.
    pub include_untrusted: bool,
    /// Hears of downloads and indexing.
    pub progress: Progress,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            skills: Vec::new(),
            index: None,
            model: None,
            strategy: Strategy::default(),
            threshold: None,
            top: 5,
            project: None,
            organisation: Vec::new(),
            include_untrusted: false,
            progress: Progress::default(),
        }
    }
}

impl Options {
    /// The defaults, on the skills in `folder`.
    pub fn with_skills(folder: impl Into<PathBuf>) -> Self {
        Self { skills: vec![folder.into()], ..Self::default() }
    }

    /// Whether these options name a snapshot that scans nothing.
    pub fn is_frozen(&self) -> bool {
        self.index.is_some() && self.skills.is_empty()
    }

    /// The named or discovered folders, trusted or not.
    pub fn sources(&self) -> Result<Sources, library::Error> {
        if self.skills.is_empty() {
            let start = self.project.clone().unwrap_or_else(|| ".".into());
            Sources::discover(&start, &self.organisation)
        } else {
            Sources::named(&self.skills)
        }
    }
}
