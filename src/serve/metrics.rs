//! Counts what the server does, and writes it in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::Decision;

/// The upper bounds of the latency histogram, in seconds.
const BUCKETS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 10.];

#[derive(Default)]
pub(super) struct Metrics(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    endpoints: BTreeMap<String, Endpoint>,
    reasons: BTreeMap<&'static str, u64>,
    chosen: BTreeMap<String, u64>,
    batches: u64,
}

#[derive(Default)]
struct Endpoint {
    statuses: BTreeMap<u16, u64>,
    /// How many calls took at most each of [`BUCKETS`].
    within: [u64; BUCKETS.len()],
    seconds: f64,
}

/// The figures that other parts of the service keep.
pub(super) struct Standing {
    pub skills: usize,
    pub queued: usize,
    pub capacity: usize,
    pub reloads: u64,
    pub failed_reloads: u64,
}

impl Metrics {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count_batch<'a>(&self, decisions: impl Iterator<Item = &'a Decision>) {
        let mut counts = self.counts();
        counts.batches += 1;
        for decision in decisions {
            *counts.reasons.entry(decision.reason.as_str()).or_default() += 1;
            for skill in decision.skill.iter().chain(&decision.also) {
                *counts.chosen.entry(skill.clone()).or_default() += 1;
            }
        }
    }

    /// `pattern` is the route as declared, so that callers cannot add series.
    pub fn count_call(&self, pattern: &str, status: u16, took: Duration) {
        let seconds = took.as_secs_f64();
        let mut counts = self.counts();
        let endpoint = counts.endpoints.entry(pattern.to_owned()).or_default();
        *endpoint.statuses.entry(status).or_default() += 1;
        endpoint.seconds += seconds;
        for (count, bound) in endpoint.within.iter_mut().zip(BUCKETS) {
            *count += u64::from(seconds <= bound);
        }
    }

    pub fn report(&self, standing: &Standing) -> String {
        let counts = self.counts();
        let mut page = Exposition::default();
        page.family("skills", "gauge", "Skills in the library.").sample("", &[], standing.skills);
        page.family("queue_places", "gauge", "Places taken in the queue.");
        page.sample("", &[], standing.queued);
        page.family("queue_capacity", "gauge", "Places in the queue.");
        page.sample("", &[], standing.capacity);
        page.family("reloads_total", "counter", "Reloads of a changed library.");
        page.sample("", &[("result", "ok")], standing.reloads);
        page.sample("", &[("result", "failed")], standing.failed_reloads);
        page.family("batches_total", "counter", "Batches routed.").sample("", &[], counts.batches);
        page.family("decisions_total", "counter", "Decisions, by reason.");
        for (reason, count) in &counts.reasons {
            page.sample("", &[("reason", reason)], count);
        }
        page.family("skill_chosen_total", "counter", "Decisions that chose a skill.");
        for (skill, count) in &counts.chosen {
            page.sample("", &[("skill", skill)], count);
        }
        page.family("http_requests_total", "counter", "HTTP calls, by route and status.");
        for (route, endpoint) in &counts.endpoints {
            for (status, count) in &endpoint.statuses {
                page.sample("", &[("route", route), ("status", &status.to_string())], count);
            }
        }
        page.family("http_request_duration_seconds", "histogram", "Time to answer an HTTP call.");
        for (route, endpoint) in &counts.endpoints {
            let calls: u64 = endpoint.statuses.values().sum();
            for (bound, count) in BUCKETS.iter().zip(endpoint.within) {
                page.sample("_bucket", &[("route", route), ("le", &bound.to_string())], count);
            }
            page.sample("_bucket", &[("route", route), ("le", "+Inf")], calls);
            page.sample("_sum", &[("route", route)], endpoint.seconds);
            page.sample("_count", &[("route", route)], calls);
        }
        page.text
    }
}

#[derive(Default)]
struct Exposition {
    text: String,
    family: String,
}

impl Exposition {
    fn family(&mut self, name: &str, kind: &str, help: &str) -> &mut Self {
        self.family = format!("skillroute_{name}");
        self.text += &format!("# HELP {0} {help}\n# TYPE {0} {kind}\n", self.family);
        self
    }

    fn sample(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        let escaped =
            |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let pairs: Vec<String> =
            labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escaped(text))).collect();
        let labels =
            if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
        self.text += &format!("{}{suffix}{labels} {value}\n", self.family);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_stays_text() {
        let mut page = Exposition::default();
        page.family("x", "counter", "X.").sample("", &[("skill", "a\"} 9\n\\")], 1);
        assert_eq!(page.text.lines().last(), Some(r#"skillroute_x{skill="a\"} 9\n\\"} 1"#));
    }
}
