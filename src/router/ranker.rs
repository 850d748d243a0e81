//! Ranks a sheet's candidates, and judges how likely the first is to be right.
//!
//! There are three stages, each of which reads the scores of the one before: words, meaning and
//! examples. Each has its own gate, because each may be the last.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::network::{Input, Scorer, sigmoid};
use super::signals::{Row, Sheet, distance_between};
use crate::index::Index;
use crate::index::head::log_softmax;
use crate::index::vectors::best;

/// When words alone are this sure, meaning almost never overturns them, so the encoder is skipped.
const SETTLED: f32 = 0.85;
/// A gate is surer on the sets that it was fitted to than it should be on others, by this factor.
const CAUTION: f32 = 1.15;
/// Candidates after the first that may be needed as well.
const MOST_COMPANIONS: usize = 7;

/// What authors state outright is weighed by rule, in log odds. Public sets have too little of it
/// to fit, and its sign must never be left to chance.
const TRIGGER_BONUS: [f32; 2] = [1.0, 0.8];
const EXCLUSION_PENALTY: f32 = 2.5;
const WARNING_PENALTY: f32 = 5.0;
/// Likewise by rule: sets are labelled one repository at a time, so never across languages.
const ACROSS_SCRIPTS_BONUS: f32 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Words,
    Meaning,
    Examples,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Ranker {
    pub words: Scorer,
    /// For libraries without bodies, and with them.
    pub meaning: [Scorer; 2],
    pub examples: Scorer,
    /// For each [`Stage`].
    pub gates: [Gate; 3],
    /// Whether a request needs another candidate beside the first.
    pub companion: Scorer,
}

/// Judges whether the first candidate is right.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Gate {
    /// Fitted with extra weight on requests without a skill, so its odds are not the true ones.
    pub odds: Scorer,
    /// Makes them true.
    pub calibration: Scorer,
}

impl Gate {
    pub fn calibration_input(
        &self,
        stage: Stage,
        sheet: &Sheet,
        order: &[(usize, f32)],
    ) -> Input<'static> {
        let odds = self.odds.score(&gate_input(stage, sheet, order));
        let (bodies, size) = (f32::from(sheet.has_bodies), sheet.size());
        Input {
            whole: vec![odds / 3.0, bodies, size, size * size, bodies * size],
            offset: odds,
            ..Input::default()
        }
    }
}

pub(super) static SHIPPED: LazyLock<Ranker> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../models/ranker.json")).unwrap_or_default()
});

/// A sheet's rows in order.
pub(super) struct Ranking {
    /// Each row's place in the sheet and its log probability among the candidates, best first.
    pub order: Vec<(usize, f32)>,
    /// The probability that the first is right.
    pub confidence: f32,
    pub stage: Stage,
}

impl Ranking {
    /// Each row's place and the probability that it is right, best first.
    pub fn confidences(&self) -> impl Iterator<Item = (usize, f32)> {
        let first = self.order.first().map_or(1.0, |first| first.1.exp());
        // The others keep their proportions, within what the first leaves over.
        let factor =
            (self.confidence / first).min((1.0 - self.confidence) / (1.0 - first).max(1e-6));
        let rest = self.order.iter().skip(1).map(move |&(row, score)| (row, factor * score.exp()));
        self.order.first().map(|first| (first.0, self.confidence)).into_iter().chain(rest)
    }
}

impl Row {
    fn stated(&self) -> f32 {
        let trigger = self
            .trigger
            .map_or(0.0, |weight| TRIGGER_BONUS[0] + TRIGGER_BONUS[1] * weight.min(6.0));
        trigger - EXCLUSION_PENALTY * self.exclusion
    }
}

/// The scores as log probabilities, best first.
pub(super) fn ordered(scores: &[f32]) -> Vec<(usize, f32)> {
    let mut scores = scores.to_vec();
    log_softmax(&mut scores);
    best(scores.into_iter().enumerate(), usize::MAX)
}

/// What `stage` reads of each row, given the scores so far. A row with nothing to read keeps its score.
pub(super) fn inputs<'a>(stage: Stage, sheet: &'a Sheet, scores: &[f32]) -> Vec<Input<'a>> {
    let mut standings = scores.to_vec();
    log_softmax(&mut standings);
    let standing = |at: usize| [standings[at].max(-15.0) / 3.0];
    let input = |(at, row): (usize, &'a Row)| match stage {
        Stage::Words => Input {
            whole: [&row.words[..], &row.with_body(row.standings()), &sheet.request].concat(),
            details: [Cow::from(&row.terms), Cow::from(&row.pairs)],
            scale: sheet.scale,
            offset: row.stated(),
        },
        Stage::Meaning => {
            let totals = if sheet.has_bodies { row.standings() } else { row.shares() };
            let naming = &row.naming()[..if sheet.has_bodies { 2 } else { 3 }];
            let signals = [&standing(at), totals, naming, &row.meaning].concat();
            // A signal's worth changes with how well any words match, with the request's language
            // and, in a library of one-liners, with its length.
            let [length, foreignness] = sheet.length_and_foreignness();
            let factors = &[1.0, 2.0 * sheet.weakness, foreignness, length]
                [..if sheet.has_bodies { 3 } else { 4 }];
            let whole =
                factors.iter().flat_map(|factor| signals.iter().map(move |signal| factor * signal));
            Input {
                whole: whole.collect(),
                offset: row.stated() + ACROSS_SCRIPTS_BONUS * row.lead_across_scripts,
                ..Input::default()
            }
        }
        Stage::Examples => Input {
            whole: row.taught.map_or(Vec::new(), |taught| {
                [&standing(at)[..], &taught, &row.aptness, &sheet.request].concat()
            }),
            offset: scores[at] - WARNING_PENALTY * row.warning,
            ..Input::default()
        },
    };
    sheet.rows.iter().enumerate().map(input).collect()
}

/// Whose gate judges a ranking. A first candidate without examples is judged as if none had any.
pub(super) fn gate_stage(sheet: &Sheet, first: usize) -> Stage {
    match (sheet.has_meaning, sheet.rows[first].taught) {
        (false, _) => Stage::Words,
        (true, None) => Stage::Meaning,
        (true, Some(_)) => Stage::Examples,
    }
}

/// What the gate of `stage` reads of a ranking that is not empty.
pub(super) fn gate_input<'a>(stage: Stage, sheet: &'a Sheet, order: &[(usize, f32)]) -> Input<'a> {
    let row = &sheet.rows[order[0].0];
    let probability = order[0].1.exp();
    let lead = order.get(1).map_or(6.0, |rival| (order[0].1 - rival.1).min(6.0)) / 2.0;

    let mut whole = [
        &[4.0 * probability - 3.0, lead - 1.0],
        &row.coverage().map(|share| 3.0 * share - 1.0)[..],
        sheet.setting(),
    ]
    .concat();
    if stage != Stage::Words {
        whole.extend(row.aptness);
    }
    if stage == Stage::Examples {
        whole.extend(row.taught.iter().flatten());
    }
    let missing = sheet.terms.iter().zip(&row.support).filter(|(_, support)| **support == 0.0);
    let details = [Cow::from(&row.terms), missing.flat_map(|(term, _)| *term).collect()];
    Input {
        whole,
        details,
        scale: sheet.scale / 3.0,
        offset: row.stated() + ACROSS_SCRIPTS_BONUS / 3.0 * row.lead_across_scripts
            - WARNING_PENALTY * row.warning,
    }
}

/// For each runner-up, what tells whether it covers a part of the request that the first does not.
pub(super) fn companion_inputs(
    index: &Index,
    sheet: &Sheet,
    order: &[(usize, f32)],
) -> Vec<(usize, Input<'static>)> {
    let Some((&(first, first_score), rest)) = order.split_first() else { return Vec::new() };
    let first = &sheet.rows[first];
    // How much of the request one row has to itself, its weightiest term, and where that part lies.
    let own_part = |row: &Row, rival: &Row| {
        let gains =
            row.support.iter().zip(&rival.support).map(|(own, rival)| (own - rival).max(0.0));
        let total: f32 = gains.clone().sum();
        let middle = gains.clone().enumerate().map(|(at, gain)| at as f32 * gain).sum::<f32>()
            / (total + 1e-6);
        [5.0 * total, 10.0 * gains.fold(0.0, f32::max), middle / row.support.len().max(1) as f32]
    };
    let input = |&(at, score): &(usize, f32)| {
        let row = &sheet.rows[at];
        let (its, firsts) = (own_part(row, first), own_part(first, row));
        // The same, by whole clauses: two requests in one sentence seldom share a clause.
        let mut leads = vec![0.0; sheet.clauses.last().map_or(0, |last| last + 1)];
        for ((clause, own), rival) in sheet.clauses.iter().zip(&row.support).zip(&first.support) {
            leads[*clause] += own - rival;
        }
        let (ahead, behind) = leads.iter().fold((0.0f32, 0.0f32), |(ahead, behind), lead| {
            (ahead + lead.max(0.0), behind - lead.min(0.0))
        });
        let relation = [
            score.max(-12.0) / 3.0,
            first_score.exp(),
            4.0 * (its[2] - firsts[2]).abs(),
            10.0 * (its[2] - firsts[2]).abs() * (its[0] * firsts[0]).sqrt(),
            2.0 * distance_between(index, first.skill, row.skill) - 1.0,
            f32::from(sheet.has_meaning),
            f32::from(leads.len() > 1),
            10.0 * ahead,
            4.0 * ahead.min(behind).sqrt(),
        ];
        let whole =
            [&relation[..], &its, &firsts, &row.words, &row.aptness, &sheet.request].concat();
        (
            at,
            Input {
                whole,
                offset: row.stated() - WARNING_PENALTY * row.warning,
                ..Input::default()
            },
        )
    };
    rest.iter().take(MOST_COMPANIONS).map(input).collect()
}

impl Ranker {
    /// Each row's score after `stage`, from its score before.
    pub fn score(&self, stage: Stage, sheet: &Sheet, scores: &[f32]) -> Vec<f32> {
        let scorer = match stage {
            Stage::Words => &self.words,
            Stage::Meaning => &self.meaning[usize::from(sheet.has_bodies)],
            Stage::Examples => &self.examples,
        };
        inputs(stage, sheet, scores).iter().map(|input| scorer.score(input)).collect()
    }

    /// Ranks on all that the sheet holds.
    pub fn rank(&self, sheet: &Sheet) -> Ranking {
        let mut scores = self.score(Stage::Words, sheet, &[]);
        for stage in [Stage::Meaning, Stage::Examples].into_iter().filter(|_| sheet.has_meaning) {
            scores = self.score(stage, sheet, &scores);
        }
        let order = ordered(&scores);
        let Some(&(first, _)) = order.first() else {
            return Ranking { order, confidence: 0.0, stage: Stage::Words };
        };
        let stage = gate_stage(sheet, first);
        let gate = &self.gates[stage as usize];
        let confidence = sigmoid(
            gate.calibration.score(&gate.calibration_input(stage, sheet, &order)) / CAUTION,
        );
        Ranking { order, confidence, stage }
    }

    /// The ranking by words alone, if it leaves nothing for the encoder to add.
    pub fn settle(&self, index: &Index, sheet: &Sheet) -> Option<Ranking> {
        index
            .head()
            .is_none()
            .then(|| self.rank(sheet))
            .filter(|ranking| ranking.confidence >= SETTLED)
    }

    /// The row that the request more likely than not needs beside the first.
    pub fn companion(&self, index: &Index, sheet: &Sheet, ranking: &Ranking) -> Option<usize> {
        let odds = companion_inputs(index, sheet, &ranking.order)
            .into_iter()
            .map(|(row, input)| (row, self.companion.score(&input)));
        best(odds, 1).first().filter(|(_, odds)| *odds > 0.0).map(|&(row, _)| row)
    }
}
