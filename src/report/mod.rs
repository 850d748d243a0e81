//! Turns a classified log into decisions about the library.
//!
//! A [`Tally`] takes the rows one at a time and keeps only counts and bounded samples, so memory
//! does not follow the length of the log. [`Tally::finish`] clusters the unmatched sample and gives
//! the [`Report`].

mod bounded;
pub(crate) mod chart;
mod cluster;
pub(crate) mod format;
mod html;
mod key_words;
pub(crate) mod page;
mod sample;
pub mod save;
mod space;
mod tally;
mod text;
mod timeline;
mod topics;
mod uncertain;

use serde::Serialize;

pub use tally::Tally;
pub use timeline::{Period, Timeline, Unit};
pub use topics::Cluster;
pub use uncertain::Uncertain;

/// What a log says about a library.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The rows that have a decision.
    pub requests: usize,
    /// Those where a skill fired.
    pub matched: usize,
    /// Those where none did.
    pub unmatched: usize,
    /// The rows without a decision.
    pub bad_rows: Trouble,
    /// The rows whose time could not be read.
    pub unclear_times: Trouble,
    /// How many skills the library has.
    pub skills: usize,
    /// The skills that fired, most wanted first.
    pub demand: Vec<Demand>,
    /// Demand by period, if rows have times.
    pub timeline: Option<Timeline>,
    /// The library's skills that never fired, and that no agent used.
    pub never_used: Vec<String>,
    /// The skills that ran close together, most often first.
    pub competing: Vec<Rivalry>,
    /// How the router compares with the agent, if rows record its choice.
    pub agent: Option<Agreement>,
    /// Topics of unmatched requests that no skill covers, most worth writing first.
    pub clusters: Vec<Cluster>,
    /// Topics of unmatched requests that look like the work of an existing skill.
    pub near_clusters: Vec<Cluster>,
    /// The requests whose label would teach the most, if any were asked for.
    #[serde(skip)]
    pub uncertain: Vec<Uncertain>,
}

/// Rows with the same sort of fault.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Trouble {
    /// How many there are.
    pub count: usize,
    /// The first.
    pub example: Option<String>,
}

/// How much one skill was wanted.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Demand {
    /// The skill.
    pub skill: String,
    /// The requests that it fired on.
    pub requests: usize,
    /// The requests that needed it beside another skill.
    pub also: usize,
    /// Its mean confidence where it fired.
    pub mean_confidence: Option<f64>,
    /// Whether the library has it now.
    pub in_library: bool,
}

/// Two skills that ranked first and second with little between them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rivalry {
    /// The two skills, by name.
    pub skills: [String; 2],
    /// The requests that they competed for.
    pub requests: usize,
    /// One of those.
    pub example: String,
}

/// The router's choices beside the agent's own.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Agreement {
    /// The requests that record the agent's choice, be it a skill or none.
    pub recorded: usize,
    /// Those where the two chose alike.
    pub agreed: usize,
    /// The others, most frequent first.
    pub differences: Vec<Difference>,
}

/// One way in which the agent and the router differed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// The agent's skill.
    pub agent: Option<String>,
    /// The router's.
    pub router: Option<String>,
    /// How often they chose so.
    pub requests: usize,
    /// One such request.
    pub example: String,
}
