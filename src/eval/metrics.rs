//! The figures of an evaluation, as a pure function of cases and decisions.

use serde::Serialize;

use super::{Estimate, Share};
use crate::cases::Case;
use crate::router::Decision;

const BINS: usize = 10;
const RESAMPLES: usize = 200;

/// How well decisions match their cases. A figure is `None` if no case measures it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Metrics {
    /// Of the cases that expect a skill, those whose first candidate is right, fired or not.
    pub top1: Option<Share>,
    /// Of the same cases, those with a right skill among the first three.
    pub recall_at_3: Option<Share>,
    /// Of the same cases, those with a right skill among the first five.
    pub recall_at_5: Option<Share>,
    /// The mean of 1 / rank of the first right skill, or 0 where it is not a candidate.
    pub mrr: Option<Estimate>,
    /// Of the same cases, those where a right skill fired.
    pub routed_right: Option<Share>,
    /// Of the cases that expect no skill, those where one fired.
    pub false_fires: Option<Share>,
    /// Of the cases that rule skills out, those where one of them fired or came in `also`.
    pub near_miss_fires: Option<Share>,
    /// Of the `multi` cases, those where the skill and `also` hold every expected skill.
    pub multi_complete: Option<Share>,
    /// Of the other cases that expect a skill, those with an unexpected one in `also`.
    pub needless_also: Option<Share>,
    /// The mean gap between confidence and being right, over [`reliability`](Self::reliability).
    pub calibration_error: Option<Estimate>,
    /// The cases that have `expected`, in ten equal ranges of confidence. Empty ranges are left out.
    pub reliability: Vec<Bin>,
}

/// The cases within one range of confidence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bin {
    /// Their mean confidence.
    pub confidence: f64,
    /// Those whose first candidate is right. It never is where no skill is expected.
    pub right: Share,
}

impl Metrics {
    /// Scores `decisions`, which hold one decision for each of `cases`, in order.
    pub fn of<'a>(
        cases: impl IntoIterator<Item = &'a Case>,
        decisions: impl IntoIterator<Item = &'a Decision>,
    ) -> Self {
        let rows: Vec<Judged> = Judged::pairs(cases, decisions).collect();
        let positives = || rows.iter().filter(|row| row.expects_skill());
        let within =
            |depth| Share::of(positives().map(|row| row.rank().is_some_and(|rank| rank <= depth)));
        let reciprocal = |row: &Judged| row.rank().map_or(0.0, |rank| 1.0 / rank as f64);
        let forecasts: Vec<(f32, bool)> = (rows.iter().filter(|row| row.case.expected.is_some()))
            .map(|row| (row.decision.confidence, row.rank() == Some(1)))
            .collect();
        let bins = Bins::of(forecasts.iter().copied());
        Self {
            top1: within(1),
            recall_at_3: within(3),
            recall_at_5: within(5),
            mrr: Estimate::mean(&positives().map(reciprocal).collect::<Vec<_>>()),
            routed_right: routed_right(&rows),
            false_fires: false_fires(&rows),
            near_miss_fires: near_miss_fires(&rows),
            multi_complete: Share::of(
                positives().filter(|row| row.case.needs_all()).map(Judged::is_complete),
            ),
            needless_also: Share::of(
                (positives().filter(|row| !row.case.needs_all()))
                    .map(|row| row.decision.also.iter().any(|name| !row.expects(name))),
            ),
            calibration_error: (!forecasts.is_empty()).then(|| bootstrap(bins.error(), &forecasts)),
            reliability: bins.filled(),
        }
    }
}

pub(super) fn routed_right(rows: &[Judged]) -> Option<Share> {
    Share::of(rows.iter().filter(|row| row.expects_skill()).map(Judged::fired_right))
}

pub(super) fn false_fires(rows: &[Judged]) -> Option<Share> {
    Share::of(rows.iter().filter(|row| row.expects_none()).map(|row| row.skill.is_some()))
}

pub(super) fn near_miss_fires(rows: &[Judged]) -> Option<Share> {
    Share::of(rows.iter().filter(|row| !row.case.not.is_empty()).map(Judged::fired_ruled_out))
}

/// A case beside its decision.
#[derive(Clone, Copy)]
pub(super) struct Judged<'a> {
    pub case: &'a Case,
    pub decision: &'a Decision,
    /// The skill that fired: the decision's, unless a sweep asks about another threshold.
    pub skill: Option<&'a str>,
}

impl<'a> Judged<'a> {
    pub fn pairs(
        cases: impl IntoIterator<Item = &'a Case>,
        decisions: impl IntoIterator<Item = &'a Decision>,
    ) -> impl Iterator<Item = Self> {
        (cases.into_iter().zip(decisions)).map(|(case, decision)| Self {
            case,
            decision,
            skill: decision.skill.as_deref(),
        })
    }

    pub fn expected(&self) -> &'a [String] {
        self.case.expected.as_deref().unwrap_or_default()
    }

    pub fn expects(&self, name: &str) -> bool {
        self.expected().iter().any(|expected| expected == name)
    }

    pub fn rules_out(&self, name: &str) -> bool {
        self.case.not.iter().any(|not| not == name)
    }

    pub fn expects_skill(&self) -> bool {
        !self.expected().is_empty()
    }

    pub fn expects_none(&self) -> bool {
        self.case.expected.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn first(&self) -> Option<&'a str> {
        self.decision.candidates.first().map(|candidate| candidate.name.as_str())
    }

    /// The place of the first right candidate, counted from 1.
    pub fn rank(&self) -> Option<usize> {
        let place =
            self.decision.candidates.iter().position(|candidate| self.expects(&candidate.name));
        place.map(|place| place + 1)
    }

    /// The skill that fired, then those in `also`.
    pub fn fired(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let also = if self.skill.is_some() { self.decision.also.as_slice() } else { &[] };
        self.skill.into_iter().chain(also.iter().map(String::as_str))
    }

    pub fn fired_right(&self) -> bool {
        self.skill.is_some_and(|name| self.expects(name))
    }

    pub fn fired_ruled_out(&self) -> bool {
        self.fired().any(|name| self.rules_out(name))
    }

    pub fn is_complete(&self) -> bool {
        self.expected().iter().all(|expected| self.fired().any(|name| name == expected))
    }
}

/// For each range of confidence: its cases, how many were right, and their summed confidence.
struct Bins([(usize, usize, f64); BINS]);

impl Bins {
    fn of(forecasts: impl Iterator<Item = (f32, bool)>) -> Self {
        let mut bins = [(0, 0, 0.0); BINS];
        for (confidence, right) in forecasts {
            let bin = &mut bins[((confidence * BINS as f32) as usize).min(BINS - 1)];
            *bin = (bin.0 + 1, bin.1 + usize::from(right), bin.2 + f64::from(confidence));
        }
        Self(bins)
    }

    fn error(&self) -> f64 {
        let gaps: f64 =
            self.0.iter().map(|&(_, right, confidence)| (right as f64 - confidence).abs()).sum();
        gaps / self.0.iter().map(|bin| bin.0).sum::<usize>() as f64
    }

    fn filled(&self) -> Vec<Bin> {
        let bin = |&(cases, right, confidence): &(usize, usize, f64)| {
            Some(Bin { right: Share::new(right, cases)?, confidence: confidence / cases as f64 })
        };
        self.0.iter().filter_map(bin).collect()
    }
}

/// The calibration error has no closed-form interval, so resample. The seed keeps runs comparable.
fn bootstrap(error: f64, forecasts: &[(f32, bool)]) -> Estimate {
    let mut random = fastrand::Rng::with_seed(0);
    let mut resample =
        || Bins::of(forecasts.iter().map(|_| forecasts[random.usize(..forecasts.len())])).error();
    let mut errors: Vec<f64> = (0..RESAMPLES).map(|_| resample()).collect();
    errors.sort_by(f64::total_cmp);
    let tail = RESAMPLES / 40;
    Estimate::around(error, errors[tail], errors[RESAMPLES - 1 - tail])
}
