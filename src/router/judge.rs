//! Takes requests through a strategy, up to the point where a threshold applies.

use std::borrow::Cow;

use rayon::prelude::*;

use super::baseline::{self, Scored};
use super::ranker::{Ranker, Ranking, SHIPPED, Stage};
use super::signals::rarity::RarityTable;
use super::signals::{Inquiry, Sheet};
use super::{Candidate, Decision, Reason, Strategy, explicit, focus};
use crate::encoder::{self, Encoder, Role};
use crate::index::learned::{Example, request_key};
use crate::index::meaning::REQUEST_WINDOW;
use crate::index::{Index, Search};

/// The closing words of a long request stand unless another part of it is this much surer.
const OTHER_VIEW_MARGIN: f32 = 0.15;
/// No example is longer, so a longer request need not be compared with them.
const LONGEST_EXAMPLE_BYTES: usize = 1 << 20;

/// What settled a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Basis {
    #[default]
    Scores,
    /// The words were enough, so the encoder did not run.
    WordsAlone,
    /// The request is one of the labelled examples.
    Label,
    Explicit,
}

/// A ranking that has yet to meet a threshold.
#[derive(Default)]
pub(super) struct Judgement {
    pub scored: Scored,
    pub also: Vec<usize>,
    pub basis: Basis,
    /// The text that was routed and what was found for it, if an explanation is wanted.
    pub trace: Option<(String, Sheet)>,
}

impl Judgement {
    pub fn of(ranker: &Ranker, index: &Index, sheet: &Sheet, ranking: &Ranking) -> Self {
        let skill = |row: usize| sheet.rows[row].skill;
        Self {
            scored: ranking
                .confidences()
                .map(|(row, confidence)| (skill(row), confidence))
                .collect(),
            also: ranker.companion(index, sheet, ranking).map(skill).into_iter().collect(),
            basis: if ranking.stage == Stage::Words { Basis::WordsAlone } else { Basis::Scores },
            trace: None,
        }
    }

    fn confidence(&self) -> f32 {
        self.scored.first().map_or(0.0, |first| first.1)
    }

    /// Puts `skills` first and beyond doubt. With `all`, the request needs every one of them.
    fn impose(&mut self, skills: &[usize], all: bool, basis: Basis) {
        let others = self
            .scored
            .iter()
            .filter(|(skill, _)| !skills.contains(skill))
            .map(|&(skill, _)| (skill, 0.0));
        self.scored = skills.iter().map(|&skill| (skill, 1.0)).chain(others).collect();
        self.also = skills.iter().skip(1).copied().filter(|_| all).collect();
        self.basis = basis;
    }

    /// Follows the labels of a request that is itself an example.
    fn obey_labels(&mut self, request: &str, index: &Index) {
        if index.examples().is_empty() || request.len() > LONGEST_EXAMPLE_BYTES {
            return;
        }
        let key = request_key(request);
        let labels: Vec<&Example> =
            index.examples().iter().filter(|example| example.key == key).collect();
        let right: Vec<usize> = labels.iter().filter_map(|label| label.teaches()).collect();
        let is_wrong = |skill: usize| {
            labels
                .iter()
                .any(|label| label.verdict == Example::WRONG && label.skill as usize == skill)
        };
        self.scored.retain(|&(skill, _)| !is_wrong(skill));
        self.also.retain(|&skill| {
            !is_wrong(skill) && self.scored.first().is_some_and(|first| first.0 != skill)
        });
        if !right.is_empty() || labels.iter().any(|label| label.skill == Example::NO_SKILL) {
            self.impose(
                &right,
                labels.iter().any(|label| label.verdict == Example::NEEDED),
                Basis::Label,
            );
        }
    }

    pub fn decide(&self, index: &Index, threshold: f32, top: usize) -> Decision {
        // Rounded first, so that the figure shown is the one that met the threshold.
        let rounded = |confidence: f32| (confidence.clamp(0.0, 1.0) * 1e4).round() / 1e4;
        let name = |skill: usize| index.name(skill).to_owned();
        let confidence = rounded(self.confidence());
        let reason = match self.basis {
            Basis::Explicit => Reason::Explicit,
            _ if self.scored.is_empty() => Reason::NoCandidates,
            Basis::Label if confidence == 0.0 => Reason::BelowThreshold,
            _ if confidence >= threshold => Reason::Matched,
            _ => Reason::BelowThreshold,
        };
        let fired =
            self.scored.first().filter(|_| matches!(reason, Reason::Matched | Reason::Explicit));
        let candidate = |&(skill, confidence): &(usize, f32)| Candidate {
            name: name(skill),
            confidence: rounded(confidence),
        };
        Decision {
            skill: fired.map(|first| name(first.0)),
            confidence,
            reason,
            also: self.also.iter().filter(|_| fired.is_some()).map(|&skill| name(skill)).collect(),
            candidates: self.scored.iter().take(top).map(candidate).collect(),
        }
    }
}

/// A request, the skills that it calls by name, and the texts to rank for it.
struct Reading<'a> {
    request: &'a str,
    called: Vec<usize>,
    views: Vec<Cow<'a, str>>,
}

/// One strategy on one index.
pub(super) struct Judge<'a> {
    pub index: &'a Index,
    pub encoder: Option<&'a Encoder>,
    pub strategy: Strategy,
    /// How many candidates are wanted.
    pub top: usize,
    pub search: Search,
    pub traces: bool,
}

/// Runs on the pool, unless there is one item, which is not worth waking a thread for.
fn each<T: Send, U: Send>(items: Vec<T>, work: impl Fn(T) -> U + Send + Sync) -> Vec<U> {
    if items.len() == 1 {
        items.into_iter().map(work).collect()
    } else {
        items.into_par_iter().map(work).collect()
    }
}

impl Judge<'_> {
    pub fn requests(&self, requests: &[&str]) -> Result<Vec<Judgement>, encoder::Error> {
        let readings: Vec<Reading> = requests.iter().map(|request| self.read(request)).collect();
        let views = readings.iter().flat_map(|reading| &reading.views);
        let mut judged = self.texts(views.map(Cow::as_ref).collect())?.into_iter();
        let conclude = |reading: &Reading| {
            let views = judged.by_ref().take(reading.views.len());
            let mut judgement =
                views.reduce(|kept, next| self.surer(kept, next)).unwrap_or_default();
            if !reading.called.is_empty() {
                judgement.impose(&reading.called, true, Basis::Explicit);
            } else if self.strategy == Strategy::Hybrid {
                judgement.obey_labels(reading.request, self.index);
            }
            judgement
        };
        Ok(readings.iter().map(conclude).collect())
    }

    fn read<'a>(&self, request: &'a str) -> Reading<'a> {
        let called = explicit::called(request, self.index);
        let views = match self.strategy {
            _ if !called.is_empty() || !request.contains(char::is_alphanumeric) => Vec::new(),
            Strategy::Keyword => vec![request.into()],
            _ => focus::views(request),
        };
        Reading { request, called, views }
    }

    /// The earlier view of a long request, unless it is in doubt and the next is clearly surer.
    fn surer(&self, kept: Judgement, next: Judgement) -> Judgement {
        let in_doubt = kept.confidence() < self.strategy.default_threshold() + OTHER_VIEW_MARGIN;
        if in_doubt && next.confidence() > kept.confidence() + OTHER_VIEW_MARGIN {
            next
        } else {
            kept
        }
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<f32>, encoder::Error> {
        match self.encoder {
            Some(encoder) if !texts.is_empty() => {
                encoder.embed(texts, Role::Request, REQUEST_WINDOW)
            }
            _ => Ok(Vec::new()),
        }
    }

    fn texts(&self, texts: Vec<&str>) -> Result<Vec<Judgement>, encoder::Error> {
        let (index, top) = (self.index, self.top.max(1));
        let plain = |text: &str, scored| {
            let trace = self.traces.then(|| (text.to_owned(), Sheet::default()));
            Judgement { scored, trace, ..Judgement::default() }
        };
        Ok(match self.strategy {
            Strategy::Hybrid => self.hybrid(texts)?,
            Strategy::Dense => {
                let vectors = self.embed(&texts)?;
                let pairs = texts
                    .into_iter()
                    .zip(vectors.chunks(index.header().dimension.max(1)))
                    .collect();
                each(pairs, |(text, vector)| {
                    plain(text, baseline::dense(vector, index, top, self.search))
                })
            }
            Strategy::Bm25 => each(texts, |text| plain(text, baseline::bm25(text, index, top))),
            Strategy::Keyword => {
                each(texts, |text| plain(text, baseline::keyword(text, index, top)))
            }
            Strategy::Fuzzy => each(texts, |text| plain(text, baseline::fuzzy(text, index, top))),
        })
    }

    fn hybrid(&self, texts: Vec<&str>) -> Result<Vec<Judgement>, encoder::Error> {
        let (index, ranker) = (self.index, &*SHIPPED);
        let finish = |text: &str, sheet: Sheet, ranking: Ranking| {
            let judgement = Judgement::of(ranker, index, &sheet, &ranking);
            Judgement { trace: self.traces.then(|| (text.to_owned(), sheet)), ..judgement }
        };
        let by_words = each(texts, |text| {
            let inquiry = Inquiry::new(text, index, &RarityTable::SHIPPED);
            match ranker.settle(index, &inquiry.sheet) {
                Some(ranking) => (Some(finish(text, inquiry.sheet, ranking)), None),
                None => (None, Some((text, inquiry))),
            }
        });
        let (settled, open): (Vec<_>, Vec<_>) = by_words.into_iter().unzip();
        let open: Vec<_> = open.into_iter().flatten().collect();
        let vectors = self.embed(&open.iter().map(|&(text, _)| text).collect::<Vec<_>>())?;
        let pairs = open.into_iter().zip(vectors.chunks(index.header().dimension.max(1))).collect();
        let mut by_meaning = each(pairs, |((text, mut inquiry), vector)| {
            inquiry.add_meaning(vector, self.search);
            let ranking = ranker.rank(&inquiry.sheet);
            finish(text, inquiry.sheet, ranking)
        })
        .into_iter();
        Ok(settled
            .into_iter()
            .map(|judgement| judgement.or_else(|| by_meaning.next()).unwrap_or_default())
            .collect())
    }
}
