//! What the router answers, in the one shape that every interface shows.

use serde::{Deserialize, Serialize};

/// The skill for a request, or none, with the ranking behind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// The chosen skill.
    pub skill: Option<String>,
    /// The first candidate's confidence, or 0 without candidates.
    pub confidence: f32,
    /// Why a skill fired or did not.
    pub reason: Reason,
    /// Further skills that the request needs too.
    pub also: Vec<String>,
    /// The best skills, best first, whether or not one fired.
    pub candidates: Vec<Candidate>,
}

/// A skill in a ranking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// The skill's name.
    pub name: String,
    /// From 0 to 1. With the default strategy, the probability that the skill is right.
    pub confidence: f32,
}

/// Why a skill fired or did not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The first candidate reached the threshold.
    Matched,
    /// The request names the skill as `/name` or `$name`.
    Explicit,
    /// No candidate reached the threshold.
    BelowThreshold,
    /// The request is blank, or the library has no skill that may fire by itself.
    NoCandidates,
    /// An LLM chose the skill, or none.
    Llm,
    /// The call to the LLM failed, so the local decision stands.
    LlmFailed,
}

impl Reason {
    /// The word that JSON uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Matched => "matched",
            Self::Explicit => "explicit",
            Self::BelowThreshold => "below_threshold",
            Self::NoCandidates => "no_candidates",
            Self::Llm => "llm",
            Self::LlmFailed => "llm_failed",
        }
    }
}
