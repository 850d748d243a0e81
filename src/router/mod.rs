//! Turns a request into a [`Decision`].
//!
//! `judge` takes a request through a strategy. For the default one, `signals` gathers candidates
//! and evidence, and `ranker` weighs them with the networks that [`fit`] made.

mod baseline;
mod decision;
mod error;
mod explain;
mod explicit;
pub mod fit;
mod focus;
mod judge;
pub mod learn;
mod network;
mod open;
mod options;
mod ranker;
mod selector;
mod signals;

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;

pub use decision::{Candidate, Decision, Reason};
pub use error::Error;
pub use explain::{Evidence, Explanation, MatchedWord};
use judge::{Judge, Judgement};
use open::Snapshot;
pub use options::{Options, Strategy};
pub use selector::{SelectError, Selector, Spent};

use crate::encoder::Encoder;
pub use crate::index::Entry;
use crate::index::Search;
use crate::library::nearest_name;
use crate::skill::{Problem, Skill};

/// The longest request that is routed, in bytes.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;
/// Requests whose evidence one thread holds at a time. It is enough to fill the encoder's batches.
const CHUNK: usize = 32;

/// Routes requests over one snapshot of a library. Cheap to clone, and `Send + Sync`.
///
/// ```
/// use skillroute::{Options, Router};
///
/// let router = Router::open(&Options::with_skills("skills"))?;
/// if let Some(name) = router.route("pytest が落ちるので原因を調べたい")?.skill {
///     println!("{}", router.load(&name)?.body);
/// }
/// assert_eq!(router.route("how tall is Mount Fuji?")?.skill, None);
/// # Ok::<(), skillroute::Error>(())
/// ```
#[derive(Clone)]
pub struct Router {
    snapshot: Arc<Snapshot>,
    threshold: Option<f32>,
    top: usize,
    search: Search,
}

impl Router {
    /// The same router, firing at another confidence.
    pub fn with_threshold(&self, threshold: f32) -> Self {
        Self { threshold: Some(threshold), ..self.clone() }
    }

    /// The same router, listing another number of candidates.
    pub fn with_top(&self, top: usize) -> Self {
        Self { top, ..self.clone() }
    }

    /// The same router, comparing a request with every vector even where the index has a graph.
    /// It is slower there, and is the measure of the graph's accuracy.
    pub fn with_exact_search(&self) -> Self {
        Self { search: Search::Exact, ..self.clone() }
    }

    /// The confidence at which a skill fires: the one set, else the one learned, else the default.
    pub fn threshold(&self) -> f32 {
        let strategy = self.snapshot.options.strategy;
        let learned =
            self.snapshot.index.header().threshold.filter(|_| strategy == Strategy::Hybrid);
        self.threshold.or(learned).unwrap_or(strategy.default_threshold())
    }

    fn judge(&self, traces: bool) -> Judge<'_> {
        let Snapshot { index, options, .. } = &*self.snapshot;
        Judge {
            index,
            encoder: self.encoder(),
            strategy: options.strategy,
            top: self.top,
            search: self.search,
            traces,
        }
    }

    fn judge_one(&self, request: &str, traces: bool) -> Result<Judgement, Error> {
        if request.len() > MAX_REQUEST_BYTES {
            return Err(Error::RequestTooLong);
        }
        Ok(self.judge(traces).requests(&[request])?.pop().unwrap_or_default())
    }

    fn decide(&self, judgement: &Judgement) -> Decision {
        judgement.decide(&self.snapshot.index, self.threshold(), self.top)
    }

    /// Picks the skill for `request`, or none.
    pub fn route(&self, request: &str) -> Result<Decision, Error> {
        Ok(self.decide(&self.judge_one(request, false)?))
    }

    /// Routes many requests on the current rayon pool. Each gets the decision it would get alone.
    pub fn route_batch(&self, requests: &[&str]) -> Vec<Result<Decision, Error>> {
        if requests.len() <= CHUNK {
            return self.route_chunk(requests);
        }
        requests
            .par_chunks(CHUNK)
            .with_max_len(1)
            .flat_map_iter(|chunk| self.route_chunk(chunk))
            .collect()
    }

    fn route_chunk(&self, requests: &[&str]) -> Vec<Result<Decision, Error>> {
        let fits = |request: &str| request.len() <= MAX_REQUEST_BYTES;
        let routed: Vec<&str> =
            requests.iter().map(|&request| if fits(request) { request } else { "" }).collect();
        let judged = self.judge(false).requests(&routed).map_err(Arc::new);
        let result = |(at, request): (usize, &&str)| match &judged {
            _ if !fits(request) => Err(Error::RequestTooLong),
            Ok(judged) => Ok(self.decide(&judged[at])),
            Err(error) => Err(error.clone().into()),
        };
        requests.iter().enumerate().map(result).collect()
    }

    /// Routes `request` and says why.
    pub fn explain(&self, request: &str) -> Result<Explanation, Error> {
        let judgement = self.judge_one(request, true)?;
        Ok(Explanation::new(
            &self.snapshot.index,
            &judgement,
            self.decide(&judgement),
            self.threshold(),
        ))
    }

    /// Every skill, sorted by name.
    pub fn skills(&self) -> impl ExactSizeIterator<Item = Entry<'_>> {
        let index = &self.snapshot.index;
        (0..index.skill_count()).map(|skill| index.entry(skill))
    }

    /// The skill with this name.
    pub fn entry(&self, name: &str) -> Result<Entry<'_>, Error> {
        let index = &self.snapshot.index;
        index.find(name).map(|skill| index.entry(skill)).ok_or_else(|| Error::UnknownSkill {
            name: name.to_owned(),
            suggestion: nearest_name(name, self.skills().map(|entry| entry.name)),
        })
    }

    /// Reads the skill with this name from its file.
    pub fn load(&self, name: &str) -> Result<Skill, Error> {
        let (skill, _) = Skill::load(self.entry(name)?.path)?;
        // The library's name for a plugin's skill is not in the file.
        Ok(Skill { name: name.to_owned(), ..skill })
    }

    /// What went wrong while loading the library.
    pub fn problems(&self) -> Vec<Problem> {
        self.snapshot.index.problems()
    }

    /// Changes whenever a decision could: with the skills' content, examples, model or settings.
    pub fn fingerprint(&self) -> String {
        let Snapshot { index, options, .. } = &*self.snapshot;
        let (version, strategy) = (env!("CARGO_PKG_VERSION"), options.strategy);
        format!(
            "{version}-{:016x}-{strategy:?}-{}-{}",
            index.checksum(),
            self.threshold(),
            self.top
        )
    }

    /// The encoder, if the strategy uses one.
    pub fn encoder(&self) -> Option<&Encoder> {
        self.snapshot.encoder.as_deref()
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut router = f.debug_struct("Router");
        router
            .field("skills", &self.skills().len())
            .field("encoder", &self.encoder())
            .finish_non_exhaustive()
    }
}
