//! Says why a request got its decision.

use super::judge::{Basis, Judgement};
use super::signals::matches::Matcher;
use super::signals::query::Query;
use super::signals::rarity::RarityTable;
use super::signals::{Row, meaning, wording};
use super::{Decision, Reason};
use crate::index::Index;
use crate::index::parts::Part;
use crate::index::terms::saturated;

const MOST_WORDS: usize = 10;

/// A decision with its reasons.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Explanation {
    /// The decision itself.
    #[serde(flatten)]
    pub decision: Decision,
    /// The confidence that a skill needs to fire.
    pub threshold: f32,
    /// One sentence on why a skill fired or did not.
    pub verdict: String,
    /// The evidence for each candidate, in the same order.
    pub evidence: Vec<Evidence>,
}

/// What speaks for one candidate.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Evidence {
    /// The skill's name.
    pub name: String,
    /// The main signals, by name.
    pub signals: indexmap::IndexMap<&'static str, f32>,
    /// The request's words that the skill has, most telling first.
    pub words: Vec<MatchedWord>,
}

/// A word that a request and a skill share.
#[derive(Clone, Debug, serde::Serialize)]
pub struct MatchedWord {
    /// The word as the request has it.
    pub word: String,
    /// The parts of the skill that have it, such as `name` or `body`.
    pub fields: Vec<&'static str>,
}

impl Explanation {
    pub(super) fn new(
        index: &Index,
        judgement: &Judgement,
        decision: Decision,
        threshold: f32,
    ) -> Self {
        let (text, sheet) =
            judgement.trace.as_ref().map(|(text, sheet)| (text.as_str(), sheet)).unzip();
        let query = Query::new(text.unwrap_or(""), index, &RarityTable::SHIPPED);
        let evidence = |&(skill, _): &(usize, f32)| {
            let found = sheet.and_then(|sheet| {
                Some((sheet.rows.iter().find(|row| row.skill == skill)?, sheet.has_meaning))
            });
            Evidence {
                name: index.name(skill).to_owned(),
                signals: found
                    .map(|(row, has_meaning)| signals(row, has_meaning))
                    .unwrap_or_default(),
                words: matched_words(&query, index, skill),
            }
        };
        let evidence =
            judgement.scored.iter().take(decision.candidates.len()).map(evidence).collect();
        Self {
            verdict: verdict(index, judgement, &decision, threshold),
            decision,
            threshold,
            evidence,
        }
    }
}

fn verdict(index: &Index, judgement: &Judgement, decision: &Decision, threshold: f32) -> String {
    let first = judgement.scored.first().map_or("", |first| index.name(first.0));
    let confidence = decision.confidence;
    match (decision.reason, judgement.basis) {
        (Reason::Explicit, _) => format!("The request calls {first} by name."),
        (Reason::NoCandidates, _) => {
            "No skill that may fire by itself has anything in common with the request.".to_owned()
        }
        (Reason::Matched, Basis::Label) => {
            format!("The request is one of the examples for {first}.")
        }
        (_, Basis::Label) => "The request is labelled as one that needs no skill.".to_owned(),
        (Reason::Matched, Basis::WordsAlone) => format!(
            "{first} fires: {confidence:.2} reaches the threshold of {threshold:.2}. The words settled it, so the encoder did not run."
        ),
        (Reason::Matched, _) => {
            format!("{first} fires: {confidence:.2} reaches the threshold of {threshold:.2}.")
        }
        _ => format!(
            "Nothing fires: the best candidate, {first}, has {confidence:.2}, under the threshold of {threshold:.2}."
        ),
    }
}

fn signals(row: &Row, has_meaning: bool) -> indexmap::IndexMap<&'static str, f32> {
    let by_words = wording::NAMED.map(|(name, at)| (name, row.words[at]));
    let by_meaning = [("cosine", row.cosine), ("meaning", meaning::z_score(row))];
    let stated = [
        ("trigger", f32::from(row.trigger.is_some())),
        ("do_not_use", row.exclusion),
        ("examples", meaning::example_probability(row)),
        ("counter_example", row.warning),
    ];
    (by_words.into_iter())
        .chain(by_meaning.into_iter().filter(|_| has_meaning))
        .chain(stated.into_iter().filter(|&(_, value)| value >= 0.005))
        .map(|(name, value)| (name, (value * 1e3).round() / 1e3))
        .collect()
}

fn matched_words(query: &Query, index: &Index, skill: usize) -> Vec<MatchedWord> {
    let matches = Matcher::default().run(query, index, skill);
    let mut found: Vec<(f32, MatchedWord)> = Vec::new();
    for (term, counts) in query.terms.iter().zip(&matches.counts) {
        let mut fields: Vec<_> = Part::ALL
            .iter()
            .filter(|&&part| counts[part as usize] > 0)
            .map(|part| part.label())
            .collect();
        fields.dedup();
        if !fields.is_empty() {
            let against = f32::from(counts[Part::Exclusion as usize]);
            let weight =
                term.weight * saturated(matches.extent.frequency(counts).max(3.0 * against));
            found.push((weight, MatchedWord { word: term.text.to_owned(), fields }));
        }
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.into_iter().take(MOST_WORDS).map(|(_, word)| word).collect()
}
