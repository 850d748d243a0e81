//! Turns a request into a [`Decision`].

mod decision;
mod options;
mod selector;

use std::path::Path;

pub use decision::{Candidate, Decision, Reason};
pub use options::{Options, Strategy};
pub use selector::{SelectError, Selector, Spent};

use crate::encoder::Encoder;
use crate::skill::{Problem, Skill};

/// The longest request that is routed, in bytes.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;

/// Why a router cannot be opened or cannot answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request is over [`MAX_REQUEST_BYTES`].
    #[error("the request is too long")]
    RequestTooLong,
    /// No skill has this name.
    #[error("no skill is named {name}")]
    UnknownSkill {
        /// The name that was asked for.
        name: String,
        /// The nearest known name.
        suggestion: Option<String>,
    },
}

/// What the index knows of a skill without reading its file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry<'a> {
    /// The skill's name.
    pub name: &'a str,
    /// The skill's description.
    pub description: &'a str,
    /// The skill's file.
    pub path: &'a Path,
    /// Whether only `/name` or `$name` may select it.
    pub explicit_only: bool,
}

/// A decision with its reasons.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Explanation {
    /// The decision itself.
    #[serde(flatten)]
    pub decision: Decision,
    /// The confidence that a skill needs to fire.
    pub threshold: f32,
    /// One sentence on why a skill fired or did not.
    pub verdict: String,
    /// The evidence for each candidate, in the same order.
    pub evidence: Vec<Evidence>,
}

/// What speaks for one candidate.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Evidence {
    /// The skill's name.
    pub name: String,
    /// The main signals, by name.
    pub signals: indexmap::IndexMap<&'static str, f32>,
    /// The request's words that the skill has, most telling first.
    pub words: Vec<MatchedWord>,
}

/// A word that a request and a skill share.
#[derive(Clone, Debug, serde::Serialize)]
pub struct MatchedWord {
    /// The word as the request has it.
    pub word: String,
    /// The parts of the skill that have it, such as `name` or `body`.
    pub fields: Vec<&'static str>,
}

/// Routes requests over one snapshot of a library. Cheap to clone, and `Send + Sync`.
#[derive(Clone, Debug)]
pub struct Router {}

impl Router {
    /// Opens the library, fetching the model and refreshing the index as needed.
    pub fn open(_options: &Options) -> Result<Self, Error> {
        todo!()
    }

    /// Opens what is on disk now, with no download, conversion or indexing.
    /// The router may be [stale](Self::is_stale); `None` means that nothing is ready.
    pub fn open_if_ready(_options: &Options) -> Result<Option<Self>, Error> {
        todo!()
    }

    /// Whether the library has changed since the snapshot was made. Scans the folders.
    pub fn is_stale(&self) -> Result<bool, Error> {
        todo!()
    }

    /// A router on the library as it is now, or `None` if nothing has changed.
    pub fn refreshed(&self) -> Result<Option<Self>, Error> {
        todo!()
    }

    /// The same router, firing at another confidence.
    pub fn with_threshold(&self, _threshold: f32) -> Self {
        todo!()
    }

    /// The same router, listing another number of candidates.
    pub fn with_top(&self, _top: usize) -> Self {
        todo!()
    }

    /// The confidence at which a skill fires.
    pub fn threshold(&self) -> f32 {
        todo!()
    }

    /// Picks the skill for `request`, or none.
    pub fn route(&self, _request: &str) -> Result<Decision, Error> {
        todo!()
    }

    /// Routes many requests on the current rayon pool. Each gets the decision it would get alone.
    pub fn route_batch(&self, _requests: &[&str]) -> Vec<Result<Decision, Error>> {
        todo!()
    }

    /// Routes `request` and says why.
    pub fn explain(&self, _request: &str) -> Result<Explanation, Error> {
        todo!()
    }

    /// Every skill, sorted by name.
    pub fn skills(&self) -> impl ExactSizeIterator<Item = Entry<'_>> {
        std::iter::empty()
    }

    /// The skill with this name.
    pub fn entry(&self, _name: &str) -> Result<Entry<'_>, Error> {
        todo!()
    }

    /// Reads the skill with this name from its file.
    pub fn load(&self, _name: &str) -> Result<Skill, Error> {
        todo!()
    }

    /// What went wrong while loading the library.
    pub fn problems(&self) -> Vec<Problem> {
        todo!()
    }

    /// Changes whenever a decision could: with the skills' content, examples, model or settings.
    pub fn fingerprint(&self) -> String {
        todo!()
    }

    /// The encoder, if the strategy uses one.
    pub fn encoder(&self) -> Option<&Encoder> {
        todo!()
    }
}
