//! Counts a log's rows as they stream by.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::bounded::Frequent;
use super::sample::{Sampler, excerpt};
use super::timeline::Buckets;
use super::uncertain::LeastCertain;
use super::{Agreement, Demand, Difference, Report, Rivalry, Trouble, topics};
use crate::batch::ClassifiedRow;
use crate::encoder;
use crate::progress::Progress;
use crate::router::{Decision, Reason, Router};

/// How many different pairs are counted exactly.
const PAIRS: usize = 20_000;
/// How many pairs a report lists.
const LISTED_PAIRS: usize = 1_000;

#[derive(Default)]
struct Uses {
    fired: usize,
    also: usize,
    confidence: f64,
    by_agent: bool,
}

/// The running counts behind a [`Report`].
///
/// ```no_run
/// use skillroute::batch::{ReadOptions, read_classified};
/// use skillroute::{Options, Router, progress::Progress, report::Tally};
///
/// let router = Router::open(&Options::with_skills("skills"))?;
/// let mut tally = Tally::new(&router, 0);
/// for row in read_classified(&["routed.jsonl".into()], &ReadOptions::default())? {
///     tally.add(&row?);
/// }
/// let report = tally.finish(&Progress::default())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Tally {
    router: Router,
    /// The library's skills, then any others that the log names. A skill's number is its place here.
    uses: IndexMap<String, Uses, FxBuildHasher>,
    requests: usize,
    bad_rows: Trouble,
    unclear_times: Trouble,
    buckets: Buckets,
    rivalries: Frequent<[u32; 2], String>,
    recorded: usize,
    agreed: usize,
    differences: Frequent<[Option<u32>; 2], String>,
    matched: Sampler,
    unmatched: Sampler,
    uncertain: LeastCertain,
}

impl Tally {
    /// Starts a report on the router's library, keeping the `uncertain` least certain requests.
    pub fn new(router: &Router, uncertain: usize) -> Self {
        Self {
            router: router.clone(),
            uses: router.skills().map(|entry| (entry.name.to_owned(), Uses::default())).collect(),
            requests: 0,
            bad_rows: Trouble::default(),
            unclear_times: Trouble::default(),
            buckets: Buckets::new(),
            rivalries: Frequent::new(PAIRS),
            recorded: 0,
            agreed: 0,
            differences: Frequent::new(PAIRS),
            matched: Sampler::new(topics::MATCHED_SAMPLE),
            unmatched: Sampler::new(topics::UNMATCHED_SAMPLE),
            uncertain: LeastCertain::new(uncertain, router.threshold()),
        }
    }

    /// Counts one row.
    pub fn add(&mut self, row: &ClassifiedRow) {
        let decision = match &row.decision {
            Ok(decision) => decision,
            Err(cause) => return self.bad_rows.add(cause),
        };
        self.requests += 1;
        let skill = decision.skill.as_deref().map(|name| self.number(name));
        match skill {
            Some(skill) => {
                let uses = &mut self.uses[skill as usize];
                uses.fired += 1;
                uses.confidence += f64::from(decision.confidence);
                self.matched.add(&row.request, decision);
            }
            None => self.unmatched.add(&row.request, decision),
        }
        for name in &decision.also {
            let also = self.number(name);
            self.uses[also as usize].also += 1;
        }
        if let Some(time) = row.timestamp {
            self.buckets.add(time, skill);
        } else if let Some(written) = &row.unclear_timestamp {
            self.unclear_times.add(written);
        }
        if let Some(rivals) = rivals(decision) {
            let rivals = rivals.map(|name| self.number(name));
            self.rivalries.add(rivals, || excerpt(&row.request));
        }
        if row.agent_recorded {
            self.compare_with_agent(row, decision, skill);
        }
        self.uncertain.add(&row.request, decision);
    }

    fn compare_with_agent(&mut self, row: &ClassifiedRow, decision: &Decision, skill: Option<u32>) {
        let name = row.agent_skill.as_deref().map(|name| {
            // Agents call a plugin's skill `plugin:name`.
            let bare = name.rsplit(':').next().filter(|bare| self.uses.contains_key(*bare));
            bare.filter(|_| !self.uses.contains_key(name)).unwrap_or(name)
        });
        let agent = name.map(|name| self.number(name));
        if let Some(agent) = agent {
            self.uses[agent as usize].by_agent = true;
        }
        self.recorded += 1;
        if agent == skill || decision.also.iter().any(|also| Some(also.as_str()) == name) {
            self.agreed += 1;
        } else {
            self.differences.add([agent, skill], || excerpt(&row.request));
        }
    }

    fn number(&mut self, name: &str) -> u32 {
        let known = self.uses.get_index_of(name);
        known.unwrap_or_else(|| self.uses.insert_full(name.to_owned(), Uses::default()).0) as u32
    }

    /// Clusters the unmatched requests, and gives the report.
    pub fn finish(self, progress: &Progress) -> Result<Report, encoder::Error> {
        let names: Vec<&String> = self.uses.keys().collect();
        let name = |number: u32| names[number as usize].clone();
        let skills = self.router.skills().len();
        let wanted =
            self.uses.iter().enumerate().filter(|(_, (_, uses))| uses.fired + uses.also > 0);
        let mut demand: Vec<Demand> = wanted
            .map(|(number, (skill, uses))| Demand {
                skill: skill.clone(),
                requests: uses.fired,
                also: uses.also,
                mean_confidence: (uses.fired > 0).then(|| uses.confidence / uses.fired as f64),
                in_library: number < skills,
            })
            .collect();
        demand.sort_by_key(|demand| Reverse(demand.requests + demand.also));
        let unused = self
            .uses
            .iter()
            .take(skills)
            .filter(|(_, uses)| uses.fired + uses.also == 0 && !uses.by_agent);
        let competing = (self.rivalries.into_sorted().into_iter().take(LISTED_PAIRS))
            .map(|(pair, requests, example)| Rivalry { skills: pair.map(name), requests, example });
        let differences = (self.differences.into_sorted().into_iter().take(LISTED_PAIRS)).map(
            |([agent, router], requests, example)| Difference {
                agent: agent.map(name),
                router: router.map(name),
                requests,
                example,
            },
        );
        let matched = demand.iter().map(|demand| demand.requests).sum();
        let topics =
            topics::find(&self.router, &self.unmatched.finish(), &self.matched.finish(), progress)?;
        Ok(Report {
            requests: self.requests,
            matched,
            unmatched: self.requests - matched,
            bad_rows: self.bad_rows,
            unclear_times: self.unclear_times,
            skills,
            demand,
            timeline: self.buckets.finish(|number| names[number as usize]),
            never_used: unused.map(|(name, _)| name.clone()).collect(),
            competing: competing.collect(),
            agent: (self.recorded > 0).then(|| Agreement {
                recorded: self.recorded,
                agreed: self.agreed,
                differences: differences.collect(),
            }),
            clusters: topics.new,
            near_clusters: topics.near,
            uncertain: self.uncertain.finish(),
        })
    }
}

impl Trouble {
    fn add(&mut self, example: &str) {
        self.count += 1;
        self.example.get_or_insert_with(|| excerpt(example));
    }
}

/// The first two candidates, by name, if the second has at least half the confidence of the first.
///
/// A skill that is needed too is no rival, and nor are two that are both far from fitting.
fn rivals(decision: &Decision) -> Option<[&str; 2]> {
    let [first, second, ..] = &decision.candidates[..] else { return None };
    let contested = decision.reason != Reason::Explicit
        && second.confidence >= first.confidence / 2.0
        && (decision.skill.is_some() || first.confidence + second.confidence >= 0.5)
        && !decision.also.contains(&second.name);
    let (first, second) = (first.name.as_str(), second.name.as_str());
    contested.then(|| [first.min(second), first.max(second)])
}
