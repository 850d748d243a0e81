//! Fits the ranker's stages, each on the scores of the one before.

use super::descent::{Choice, Plan, fit};
use super::episodes::{Episode, Mix};
use crate::router::Decision;
use crate::router::judge::Judgement;
use crate::router::network::Scorer;
use crate::router::ranker::{
    Gate, Ranker, Ranking, Stage, companion_inputs, gate_input, gate_stage, inputs, ordered,
};
use crate::router::signals::Sheet;
use crate::router::signals::wording::{PAIR, QUERY_TERM, TERM};

/// A weighted sum carries over to other libraries best, and a network adds what it can.
const SUM: Plan = Plan { epochs: 6, hidden_decay: None, details: [0, 0] };
const NETWORK: Plan = Plan { epochs: 4, hidden_decay: Some(1.5), ..SUM };
/// The word stage runs on every match of every candidate, so it has one member.
const WORDS: [Plan; 1] = [Plan { epochs: 3, hidden_decay: Some(0.5), details: [TERM, PAIR] }];
/// For libraries without bodies, and with them.
const MEANING: [&[Plan]; 2] = [&[SUM, NETWORK], &[SUM, NETWORK, NETWORK]];
const EXAMPLES: [Plan; 2] = [Plan { epochs: 8, hidden_decay: Some(0.1), ..SUM }; 2];
const GATE: [Plan; 3] =
    [Plan { epochs: 5, hidden_decay: Some(0.02), details: [TERM, QUERY_TERM] }; 3];
const COMPANION: [Plan; 1] = [Plan { epochs: 3, hidden_decay: Some(0.02), ..SUM }];

/// What an episode weighs. In ranking, a made-up situation counts for less than a set's own rows.
const MADE_UP: f32 = 0.25;

/// For the gates: only one set has a library of hundreds of skills, which is the case that matters
/// most; real traffic has more requests without a skill than the sets do; and where skills
/// overlap, a "wrong" one is often fine.
const LARGE_LIBRARY: (usize, f32) = (300, 10.0);
const NO_SKILL: f32 = 1.6;
const OTHER_SKILL: f32 = 0.35;
/// A second skill that is missed costs more than one too many.
const SECOND_SKILL: f32 = 4.0;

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

    fn needs_none(&self) -> bool {
        self.case.expected.as_ref().is_some_and(Vec::is_empty)
    }

    fn is_taught(&self) -> bool {
        self.index.head().is_some()
    }

    /// The sheet on which the router would decide, and its ranking.
    fn rank(&self, ranker: &Ranker) -> (&Sheet, Ranking) {
        match ranker.settle(&self.index, &self.by_words) {
            Some(ranking) => (&self.by_words, ranking),
            None => (&self.sheet, ranker.rank(&self.sheet)),
        }
    }

    /// The decision, and whether it took the encoder.
    pub fn decide(&self, ranker: &Ranker, threshold: f32) -> (Decision, bool) {
        let (sheet, ranking) = self.rank(ranker);
        (
            Judgement::of(ranker, &self.index, sheet, &ranking).decide(&self.index, threshold, 5),
            sheet.has_meaning,
        )
    }
}

/// Episodes, each with its rows' scores so far.
struct Scored<'a>(Vec<(&'a Episode, Vec<f32>)>);

impl Scored<'_> {
    fn fit_scorer(
        &self,
        stage: Stage,
        belongs: impl Fn(&Episode) -> bool,
        plans: &[Plan],
    ) -> Scorer {
        let choices =
            self.0.iter().filter(|(episode, _)| belongs(episode)).map(|(episode, scores)| {
                let sheet = &episode.sheet;
                let right = (0..sheet.rows.len()).map(|row| episode.is_right(sheet, row)).collect();
                Choice {
                    inputs: inputs(stage, sheet, scores),
                    right,
                    weight: if episode.mix == Mix::Whole { 1.0 } else { MADE_UP },
                }
            });
        fit(&choices.collect::<Vec<_>>(), plans)
    }

    fn advance(&mut self, stage: Stage, ranker: &Ranker, belongs: impl Fn(&Episode) -> bool) {
        for (episode, scores) in self.0.iter_mut().filter(|(episode, _)| belongs(episode)) {
            *scores = ranker.score(stage, &episode.sheet, scores);
        }
    }

    fn fit_gate(&self, stage: Stage) -> Gate {
        let episodes =
            self.0.iter().filter(|(episode, _)| episode.is_taught() == (stage == Stage::Examples));
        let verdicts: Vec<_> = episodes
            .filter_map(|&(episode, ref scores)| {
                let sheet = if stage == Stage::Words { &episode.by_words } else { &episode.sheet };
                let order = ordered(&scores[..sheet.rows.len()]);
                let first = order.first().filter(|first| gate_stage(sheet, first.0) == stage)?.0;
                Some((episode, sheet, order, episode.verdict(sheet, first)?))
            })
            .collect();
        let weighted = verdicts.iter().map(|&(episode, sheet, ref order, right)| {
            let size =
                if episode.index.skill_count() > LARGE_LIBRARY.0 { LARGE_LIBRARY.1 } else { 1.0 };
            let label = if right {
                1.0
            } else if episode.needs_none() {
                NO_SKILL
            } else {
                OTHER_SKILL
            };
            Choice::binary(gate_input(stage, sheet, order), right, size * label)
        });
        let mut gate = Gate { odds: fit(&weighted.collect::<Vec<_>>(), &GATE), ..Gate::default() };
        let natural = verdicts.iter().filter(|(episode, ..)| {
            episode.mix != Mix::Contrived && episode.case.expected.is_some()
        });
        let plain = natural.map(|&(episode, sheet, ref order, right)| {
            // The smaller a library, the more of its user's requests are for something else.
            let strays = 1.0 + 5.0 / episode.index.skill_count() as f32;
            let weight = if episode.needs_none() { strays } else { 1.0 };
            Choice::binary(gate.calibration_input(stage, sheet, order), right, weight)
        });
        gate.calibration = fit(&plain.collect::<Vec<_>>(), &[SUM]);
        gate
    }
}

pub(super) fn fit_ranker(episodes: &[&Episode]) -> Ranker {
    let mut ranker = Ranker::default();
    let mut scored = Scored(episodes.iter().map(|&episode| (episode, Vec::new())).collect());
    let untaught = |episode: &Episode| !episode.is_taught();

    // Later stages must see the word stage as it is on libraries that it was not fitted to, or they
    // trust it too much. So each half of the folds is scored by a stage fitted to the other half.
    let mut folds: Vec<usize> = episodes.iter().map(|episode| episode.fold).collect();
    folds.sort_unstable();
    folds.dedup();
    for half in [false, true] {
        let in_half = |episode: &Episode| {
            (folds.partition_point(|&fold| fold < episode.fold) % 2 == 1) == half
        };
        ranker.words = scored.fit_scorer(
            Stage::Words,
            |episode| untaught(episode) && !in_half(episode),
            &WORDS,
        );
        scored.advance(Stage::Words, &ranker, in_half);
    }
    ranker.words = scored.fit_scorer(Stage::Words, untaught, &WORDS);
    ranker.gates[0] = scored.fit_gate(Stage::Words);

    for (has_bodies, plans) in [false, true].into_iter().zip(MEANING) {
        let belongs =
            |episode: &Episode| untaught(episode) && episode.sheet.has_bodies == has_bodies;
        ranker.meaning[usize::from(has_bodies)] = scored.fit_scorer(Stage::Meaning, belongs, plans);
    }
    scored.advance(Stage::Meaning, &ranker, |_| true);
    ranker.gates[1] = scored.fit_gate(Stage::Meaning);

    ranker.examples = scored.fit_scorer(Stage::Examples, Episode::is_taught, &EXAMPLES);
    scored.advance(Stage::Examples, &ranker, Episode::is_taught);
    ranker.gates[2] = scored.fit_gate(Stage::Examples);
    ranker.companion = fit_companion(episodes, &ranker);
    ranker
}

fn fit_companion(episodes: &[&Episode], ranker: &Ranker) -> Scorer {
    let mut choices = Vec::new();

    for episode in episodes
        .iter()
        .filter(|episode| episode.case.expected.as_ref().is_some_and(|skills| !skills.is_empty()))
    {
        let (sheet, ranking) = episode.rank(ranker);
        if ranking.order.first().is_some_and(|first| episode.is_right(sheet, first.0)) {
            for (row, input) in companion_inputs(&episode.index, sheet, &ranking.order) {
                let needed = episode.case.needs_all() && episode.is_right(sheet, row);
                choices.push(Choice::binary(
                    input,
                    needed,
                    if needed { SECOND_SKILL } else { 1.0 },
                ));
            }
        }
    }
    fit(&choices, &COMPANION)
}
