//! Fits the ranker's stages, each on the scores of the one before.

use super::descent::{Choice, Schedule, fit};
use super::episodes::Episode;
use crate::router::Decision;
use crate::router::judge::Judgement;
use crate::router::ranker::{
    Ranker, Stage, companion_inputs, gate_input, gate_stage, inputs, ordered,
};
use crate::router::signals::Sheet;
use crate::router::signals::wording::{PAIR, QUERY_TERM, TERM};

/// The word stage runs on every match of every candidate, so it has one member.
const WORDS: Schedule = Schedule { members: 1, epochs: 5, decay: 0.05 };
const RANKING: Schedule = Schedule { members: 3, epochs: 4, decay: 0.05 };
const GATE: Schedule = Schedule { members: 3, epochs: 5, decay: 0.05 };
const COMPANION: Schedule = Schedule { members: 2, epochs: 3, decay: 0.02 };

impl Episode {
    fn name(&self, sheet: &Sheet, row: usize) -> &str {
        self.index.name(sheet.rows[row].skill)
    }

    fn is_right(&self, sheet: &Sheet, row: usize) -> bool {
        self.case.expected.iter().flatten().any(|name| name == self.name(sheet, row))
    }

    /// Whether firing the row would be right, if the label tells.
    fn verdict(&self, sheet: &Sheet, row: usize) -> Option<bool> {
        let ruled_out = self.case.not.iter().any(|name| name == self.name(sheet, row));
        (self.case.expected.is_some() || ruled_out).then(|| self.is_right(sheet, row))
    }

    fn is_taught(&self) -> bool {
        self.index.head().is_some()
    }

    /// The sheet on which the router would decide.
    fn final_sheet(&self, ranker: &Ranker) -> &Sheet {
        if ranker.settle(&self.index, &self.by_words).is_some() {
            &self.by_words
        } else {
            &self.sheet
        }
    }

    /// The decision, and whether it took the encoder.
    pub fn decide(&self, ranker: &Ranker, threshold: f32) -> (Decision, bool) {
        let sheet = self.final_sheet(ranker);
        let judgement = Judgement::of(ranker, &self.index, sheet, &ranker.rank(sheet));
        (judgement.decide(&self.index, threshold, 5), sheet.has_meaning)
    }
}

pub(super) fn fit_ranker(episodes: &[&Episode]) -> Ranker {
    let mut ranker = Ranker::default();
    let mut scores = vec![Vec::new(); episodes.len()];
    for stage in [Stage::Words, Stage::Meaning, Stage::Examples] {
        let belongs = |episode: &Episode| episode.is_taught() == (stage == Stage::Examples);
        let choices: Vec<_> = (episodes.iter().zip(&scores))
            .filter(|(episode, _)| belongs(episode))
            .map(|(episode, scores)| {
                let sheet = &episode.sheet;
                let right = (0..sheet.rows.len()).map(|row| episode.is_right(sheet, row)).collect();
                Choice { inputs: inputs(stage, sheet, scores), right, weight: 1.0 }
            })
            .collect();
        let scorer = if stage == Stage::Words {
            fit(&choices, [TERM, PAIR], WORDS)
        } else {
            fit(&choices, [0, 0], RANKING)
        };
        for (episode, scores) in episodes.iter().zip(&mut scores) {
            *scores = inputs(stage, &episode.sheet, scores)
                .iter()
                .map(|input| scorer.score(input))
                .collect();
        }
        let verdicts = episodes
            .iter()
            .zip(&scores)
            .filter(|(episode, _)| belongs(episode))
            .filter_map(|(episode, scores)| {
                let sheet = if stage == Stage::Words { &episode.by_words } else { &episode.sheet };
                let order = ordered(&scores[..sheet.rows.len()]);
                let first = order.first().filter(|first| gate_stage(sheet, first.0) == stage)?.0;
                Some(Choice::binary(
                    gate_input(stage, sheet, &order),
                    episode.verdict(sheet, first)?,
                    1.0,
                ))
            });
        ranker.gates[stage as usize] = fit(&verdicts.collect::<Vec<_>>(), [TERM, QUERY_TERM], GATE);
        ranker.scorers[stage as usize] = scorer;
    }

    let mut companions = Vec::new();
    for episode in episodes
        .iter()
        .filter(|episode| episode.case.expected.as_ref().is_some_and(|skills| !skills.is_empty()))
    {
        let sheet = episode.final_sheet(&ranker);
        let order = ranker.rank(sheet).order;
        if order.first().is_some_and(|first| episode.is_right(sheet, first.0)) {
            let needed = |row| episode.case.needs_all() && episode.is_right(sheet, row);
            let others = companion_inputs(&episode.index, sheet, &order).into_iter();
            companions.extend(others.map(|(row, input)| Choice::binary(input, needed(row), 1.0)));
        }
    }
    ranker.companion = fit(&companions, [0, 0], COMPANION);
    ranker
}
