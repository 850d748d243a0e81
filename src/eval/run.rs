//! Routes the cases under one strategy and model, and gathers the results.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::breakdown::{self, Confusion, Miss, SkillScore, SweepPoint};
use super::estimate::Z;
use super::metrics::Judged;
use super::{Baseline, Error, GateResult, Metrics, Moves, Suite};
use crate::progress::{Progress, Unit};
use crate::router::{Decision, Reason, Selector, Spent};

/// How many candidates a decision should list for an evaluation. MRR counts no deeper.
pub const RANKING_DEPTH: usize = 10;

/// How many requests are routed alone, to time them. The rest go in batches.
const TIMED: usize = 200;
/// The same where each request waits for an LLM.
const TIMED_WITH_LLM: usize = 10;
const BATCH: usize = 1024;
const BATCH_WITH_LLM: usize = 64;

/// What is being measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// The strategy's name.
    pub strategy: String,
    /// The encoder, if the strategy uses one.
    pub model: Option<String>,
    /// The confidence at which a skill fires.
    pub threshold: f32,
    /// How many skills the library has.
    pub skills: usize,
}

/// How long a request takes once the router is open.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Latency {
    /// How many requests were timed, one at a time.
    pub timed: usize,
    /// The median, in milliseconds.
    pub median_ms: f64,
    /// The lower end of the median's 95% interval.
    pub median_low_ms: f64,
    /// Its upper end.
    pub median_high_ms: f64,
    /// The 95th percentile.
    pub p95_ms: f64,
    /// The rate of the other requests, if there were any, in batches on all cores.
    pub batch_per_s: Option<f64>,
}

/// Where one request went. A later run compares itself with these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routed {
    /// The request.
    pub query: String,
    /// The skill that fired.
    pub skill: Option<String>,
    /// The first candidate's confidence.
    pub confidence: f32,
}

/// The results of one variant.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    /// What was measured.
    #[serde(flatten)]
    pub variant: Variant,
    /// The figures.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// The timings.
    pub latency: Latency,
    /// What the run spent on an LLM, if it used one.
    pub spent: Option<Spent>,
    /// How many calls to the LLM failed, leaving the local decision.
    pub llm_failed: usize,
    /// The limits that the run was held to.
    pub gates: Vec<GateResult>,
    /// What changed since the baseline, if there is one.
    pub baseline: Option<Moves>,
    /// The figures at other thresholds.
    pub sweep: Vec<SweepPoint>,
    /// Precision and recall, the skills with the most errors first.
    pub by_skill: Vec<SkillScore>,
    /// The confused pairs, most frequent first.
    pub confusions: Vec<Confusion>,
    /// The cases that went wrong, most confident first.
    pub misses: Vec<Miss>,
    /// Where each request went, in order.
    pub decisions: Vec<Routed>,
}

impl Run {
    /// Routes each case once through `selector`, and scores the decisions.
    pub fn measure(
        suite: &Suite,
        variant: Variant,
        selector: &dyn Selector,
        baseline: Option<&Baseline>,
        progress: &Progress,
    ) -> Result<Self, Error> {
        let (decisions, latency) = decide(suite, selector, progress)?;
        let rows: Vec<Judged> = Judged::pairs(suite.cases(), &decisions).collect();
        let routed = |row: &Judged| Routed {
            query: row.case.query.clone(),
            skill: row.decision.skill.clone(),
            confidence: row.decision.confidence,
        };
        Ok(Self {
            metrics: Metrics::of(suite.cases(), &decisions),
            latency,
            spent: selector.spent(),
            llm_failed: decisions
                .iter()
                .filter(|decision| decision.reason == Reason::LlmFailed)
                .count(),
            gates: Vec::new(),
            baseline: baseline.map(|baseline| baseline.moves(&variant, &rows)),
            sweep: breakdown::sweep(&rows, variant.threshold),
            by_skill: breakdown::by_skill(&rows),
            confusions: breakdown::confusions(&rows),
            misses: breakdown::misses(&rows, suite),
            decisions: rows.iter().map(routed).collect(),
            variant,
        })
    }
}

/// No request is routed twice, so timing costs no extra call to an LLM.
fn decide(
    suite: &Suite,
    selector: &dyn Selector,
    progress: &Progress,
) -> Result<(Vec<Decision>, Latency), Error> {
    let cases = suite.cases();
    let (timed, batch) = match selector.spent() {
        Some(_) => (TIMED_WITH_LLM, BATCH_WITH_LLM),
        None => (TIMED, BATCH),
    };
    let stride = cases.len().div_ceil(timed);
    let (alone, batched): (Vec<usize>, Vec<usize>) =
        (0..cases.len()).partition(|at| at % stride == 0);
    let mut decisions = Vec::with_capacity(cases.len());
    let mut route = |chunk: &[usize]| -> Result<Duration, Error> {
        let requests: Vec<&str> = chunk.iter().map(|&at| cases[at].query.as_str()).collect();
        let start = Instant::now();
        let results = selector.select(&requests);
        let took = start.elapsed();
        for (&at, result) in chunk.iter().zip(results) {
            let failed = |source| Error::Route {
                path: suite.path_of(at).to_owned(),
                line: cases[at].line,
                source,
            };
            decisions.push((at, result.map_err(failed)?));
        }
        progress.step("routing", Unit::Items, decisions.len() as u64, cases.len() as u64);
        Ok(took)
    };
    // Batches go first, so that the timed requests meet warm caches, as in a server.
    let in_batches: Duration = batched.chunks(batch).map(&mut route).sum::<Result<_, _>>()?;
    let times: Vec<Duration> = alone.chunks(1).map(&mut route).collect::<Result<_, _>>()?;
    decisions.sort_by_key(|&(at, _)| at);
    let batch_per_s =
        (!in_batches.is_zero()).then(|| batched.len() as f64 / in_batches.as_secs_f64());
    Ok((decisions.into_iter().map(|(_, decision)| decision).collect(), latency(times, batch_per_s)))
}

/// `times` is never empty, as a suite is not.
fn latency(mut times: Vec<Duration>, batch_per_s: Option<f64>) -> Latency {
    times.sort();
    let n = times.len() as f64;
    let quantile = |q: f64| times[((q * n) as usize).min(times.len() - 1)].as_secs_f64() * 1e3;
    let reach = Z / (2.0 * n.sqrt());
    Latency {
        timed: times.len(),
        median_ms: quantile(0.5),
        median_low_ms: quantile(0.5 - reach),
        median_high_ms: quantile(0.5 + reach),
        p95_ms: quantile(0.95),
        batch_per_s,
    }
}
