//! The detail behind the figures: by skill, by pair, by case and by threshold.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::metrics::{self, Judged};
use super::{Share, Suite};
use crate::router::Reason;

/// How one skill did.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SkillScore {
    /// The skill.
    pub name: String,
    /// Of its fires that a label can judge, those that were right.
    pub precision: Option<Share>,
    /// Of the cases that needed it, those where it fired.
    pub recall: Option<Share>,
}

impl SkillScore {
    /// Its wrong fires and its missed cases.
    pub fn errors(&self) -> usize {
        [self.precision, self.recall].iter().flatten().map(|share| share.of - share.count).sum()
    }
}

/// Every skill that was expected or fired, those with the most errors first.
pub(super) fn by_skill(rows: &[Judged]) -> Vec<SkillScore> {
    #[derive(Default)]
    struct Tally {
        right: usize,
        wrong: usize,
        missed: usize,
    }
    let mut tallies: BTreeMap<&str, Tally> = BTreeMap::new();
    for row in rows {
        for name in row.fired() {
            if row.expects(name) {
                tallies.entry(name).or_default().right += 1;
            } else if row.case.expected.is_some() || row.rules_out(name) {
                tallies.entry(name).or_default().wrong += 1;
            }
        }
        // Where any listed skill will do, one firing excuses the others.
        if row.case.needs_all() || !row.fired().any(|name| row.expects(name)) {
            for name in
                row.expected().iter().filter(|&name| !row.fired().any(|fired| fired == name))
            {
                tallies.entry(name).or_default().missed += 1;
            }
        }
    }
    let score = |(name, Tally { right, wrong, missed }): (&str, Tally)| SkillScore {
        name: name.to_owned(),
        precision: Share::new(right, right + wrong),
        recall: Share::new(right, right + missed),
    };
    let mut scores: Vec<SkillScore> = tallies.into_iter().map(score).collect();
    scores.sort_by_key(|score| Reverse(score.errors()));
    scores
}

/// A skill that ranks first on another skill's requests.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Confusion {
    /// The right skill.
    pub expected: String,
    /// The skill that ranked first.
    pub got: String,
    /// How often it did.
    pub count: usize,
    /// How often it also fired.
    pub fired: usize,
    /// One such request.
    pub example: String,
}

/// Most frequent first.
pub(super) fn confusions(rows: &[Judged]) -> Vec<Confusion> {
    let mut pairs: BTreeMap<(&str, &str), Confusion> = BTreeMap::new();
    for row in rows {
        let wrong = row.first().filter(|name| !row.expects(name));
        let Some((expected, got)) = row.expected().first().zip(wrong) else { continue };
        let pair = pairs.entry((expected, got)).or_insert_with(|| Confusion {
            expected: expected.clone(),
            got: got.to_owned(),
            count: 0,
            fired: 0,
            example: row.case.query.clone(),
        });
        pair.count += 1;
        pair.fired += usize::from(row.skill == Some(got));
    }
    let mut pairs: Vec<Confusion> = pairs.into_values().collect();
    pairs.sort_by_key(|pair| Reverse((pair.count, pair.fired)));
    pairs
}

/// How a case went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MissKind {
    /// Another skill than the expected one fired.
    WrongSkill,
    /// A skill fired where none was expected.
    FalseFire,
    /// A skill that was ruled out fired.
    NearMissFire,
    /// A skill was expected, and none fired.
    NotFired,
    /// Only some of the needed skills fired.
    Incomplete,
}

impl MissKind {
    pub(super) fn of(row: &Judged) -> Option<Self> {
        match row.skill {
            None => row.expects_skill().then_some(Self::NotFired),
            Some(_) if row.expects_none() => Some(Self::FalseFire),
            Some(_) if row.fired_ruled_out() => Some(Self::NearMissFire),
            Some(_) if row.expects_skill() && !row.fired_right() => Some(Self::WrongSkill),
            Some(_) => (row.case.needs_all() && !row.is_complete()).then_some(Self::Incomplete),
        }
    }

    pub(super) fn label(self) -> &'static str {
        match self {
            Self::WrongSkill => "wrong skill",
            Self::FalseFire => "false fire",
            Self::NearMissFire => "near-miss fire",
            Self::NotFired => "not fired",
            Self::Incomplete => "incomplete",
        }
    }
}

/// A case that went wrong.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Miss {
    /// How it did.
    pub kind: MissKind,
    /// The case file.
    pub file: String,
    /// The line of the case.
    pub line: usize,
    /// The request.
    pub query: String,
    /// The case's right skills.
    pub expected: Option<Vec<String>>,
    /// The skills that the case rules out.
    pub not: Vec<String>,
    /// The skill that fired, then those in `also`.
    pub fired: Vec<String>,
    /// The first candidate, fired or not.
    pub first: Option<String>,
    /// Its confidence.
    pub confidence: f32,
    /// The place of the first right candidate, counted from 1.
    pub rank: Option<usize>,
}

impl Miss {
    /// What the label asks for, in a few words.
    pub(super) fn wanted(&self) -> String {
        match &self.expected {
            Some(names) if names.is_empty() => "no skill".to_owned(),
            Some(names) => names.join(", "),
            None => format!("not {}", self.not.join(", ")),
        }
    }

    /// What the router did, in a few words.
    pub(super) fn got(&self) -> String {
        match (&self.first, self.fired.is_empty()) {
            (_, false) => format!("{} ({:.2})", self.fired.join(" + "), self.confidence),
            (Some(first), true) => format!("no skill ({first} had {:.2})", self.confidence),
            (None, true) => "no skill".to_owned(),
        }
    }
}

/// The most confident mistakes first.
pub(super) fn misses(rows: &[Judged], suite: &Suite) -> Vec<Miss> {
    let miss = |(at, row): (usize, &Judged)| {
        Some(Miss {
            kind: MissKind::of(row)?,
            file: suite.path_of(at).display().to_string(),
            line: row.case.line,
            query: row.case.query.clone(),
            expected: row.case.expected.clone(),
            not: row.case.not.clone(),
            fired: row.fired().map(str::to_owned).collect(),
            first: row.first().map(str::to_owned),
            confidence: row.decision.confidence,
            rank: row.rank(),
        })
    };
    let mut misses: Vec<Miss> = rows.iter().enumerate().filter_map(miss).collect();
    let partly_right = |miss: &Miss| miss.kind == MissKind::Incomplete;
    misses.sort_by(|a, b| {
        partly_right(a).cmp(&partly_right(b)).then(b.confidence.total_cmp(&a.confidence))
    });
    misses
}

/// What would fire at one threshold.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SweepPoint {
    /// The confidence at which a skill fires.
    pub threshold: f32,
    /// As in [`Metrics`](super::Metrics).
    pub routed_right: Option<Share>,
    /// Of the cases that expect a skill, those where another one fired.
    pub wrong_skill: Option<Share>,
    /// As in [`Metrics`](super::Metrics).
    pub false_fires: Option<Share>,
    /// As in [`Metrics`](super::Metrics), with `also` as it was at the threshold in use.
    pub near_miss_fires: Option<Share>,
}

/// Steps of 0.05, and the threshold in use. Empty if an LLM decided, as no threshold binds it.
pub(super) fn sweep(rows: &[Judged], in_use: f32) -> Vec<SweepPoint> {
    if rows.iter().any(|row| matches!(row.decision.reason, Reason::Llm | Reason::LlmFailed)) {
        return Vec::new();
    }
    let mut thresholds: Vec<f32> = (1..20).map(|step| step as f32 / 20.0).chain([in_use]).collect();
    thresholds.sort_by(f32::total_cmp);
    thresholds.dedup();
    let mut rows = rows.to_vec();
    let point = |threshold: f32| {
        for row in &mut rows {
            row.skill = match row.decision.reason {
                Reason::Matched | Reason::BelowThreshold if threshold != in_use => {
                    row.first().filter(|_| row.decision.confidence >= threshold)
                }
                _ => row.decision.skill.as_deref(),
            };
        }
        let positives = rows.iter().filter(|row| row.expects_skill());
        SweepPoint {
            threshold,
            routed_right: metrics::routed_right(&rows),
            wrong_skill: Share::of(positives.map(|row| row.skill.is_some() && !row.fired_right())),
            false_fires: metrics::false_fires(&rows),
            near_miss_fires: metrics::near_miss_fires(&rows),
        }
    };
    thresholds.into_iter().map(point).collect()
}
