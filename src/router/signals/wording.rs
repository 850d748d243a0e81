//! Turns matched words into the numbers that the ranker reads.

use super::letters::Letters;
use super::matches::{Matcher, Matches, PairCounts, in_summary};
use super::query::{Query, QueryTerm};
use super::{Row, Sheet};
use crate::index::Index;
use crate::index::parts::Part;
use crate::index::terms::{Counts, saturated};
use crate::words::is_unspaced;

/// How many numbers describe a request's term, a term in a skill, a pair in a skill, a skill's
/// words as a whole, and the request.
pub(crate) const QUERY_TERM: usize = 17;
pub(crate) const TERM: usize = QUERY_TERM + 15;
pub(crate) const PAIR: usize = 14;
pub(crate) const WORDS: usize = 2 * TOTALS + 7;
pub(crate) const REQUEST: usize = 6;
const TOTALS: usize = 10;

/// Places among the numbers on a skill's words.
const BM25: usize = 0;
const FOUND: usize = 1;
const PHRASES: usize = 3;
const NEAR: usize = 4;
const PASSAGE: usize = 7;
const NAME: usize = 2 * TOTALS;
const HAS_BODY: usize = WORDS - 1;

/// A body of fewer words says no more than a description.
const SHORTEST_BODY: u32 = 20;
/// The best of some stray matches is no match, so totals are set against at least this share.
const WEAK_MATCH: f32 = 0.06;
/// Keeps the shares of a very short request from swinging.
const MASS_PRIOR: f32 = 3.0;

/// The signals that `--explain` names, and their places among a skill's.
pub(crate) const NAMED: [(&str, usize); 4] =
    [("bm25", BM25), ("words_found", FOUND), ("phrases", PHRASES), ("name", NAME)];

fn log(count: impl Into<f32>) -> f32 {
    let count = count.into();
    if count == 0.0 { 0.0 } else { (1.0 + count).ln() }
}

impl Row {
    /// `signals` again if the skill has a body, and zeros if not. A body changes what each is worth.
    pub(crate) fn with_body(&self, signals: &[f32]) -> Vec<f32> {
        signals.iter().map(|signal| signal * self.words[HAS_BODY]).collect()
    }

    /// The totals of matched weight, as shares of the best.
    pub(crate) fn standings(&self) -> &[f32] {
        &self.words[TOTALS..2 * TOTALS]
    }

    /// The totals as shares of the request's weight.
    pub(crate) fn shares(&self) -> &[f32] {
        &self.words[..TOTALS]
    }

    /// How much of the name the request has, by words and by letters, and how full the description is.
    pub(crate) fn naming(&self) -> [f32; 3] {
        [NAME, NAME + 2, HAS_BODY - 1].map(|at| self.words[at])
    }

    /// The few totals that the gate reads. Given more, it learns the sets and not the task.
    pub(crate) fn coverage(&self) -> [f32; 5] {
        [BM25, PHRASES, NEAR, PASSAGE, HAS_BODY].map(|at| self.words[at])
    }
}

impl Sheet {
    /// The logarithm of the request's length, and the share of it that is in a language unknown here.
    pub(crate) fn length_and_foreignness(&self) -> [f32; 2] {
        [self.request[0], self.request[4]]
    }

    /// The logarithm of the library's size.
    pub(crate) fn size(&self) -> f32 {
        self.request[REQUEST - 1]
    }

    /// What the gate reads of the request: its script, how foreign it is, and the library's size.
    pub(crate) fn setting(&self) -> &[f32] {
        &self.request[3..]
    }
}

/// Describes skills against one request.
pub(super) struct Wording<'a> {
    pub query: Query<'a>,
    index: &'a Index,
    letters: Letters,
    matcher: Matcher,
    /// How many of the skills that words found have each pair.
    pair_holders: Vec<u8>,
    /// The best totals among those skills.
    best: [f32; TOTALS],
}

impl<'a> Wording<'a> {
    /// Starts a sheet with the `most` best skills by words.
    pub fn start(query: Query<'a>, index: &'a Index, most: usize) -> (Self, Sheet) {
        let found = query.search(index, most);
        let mut matcher = Matcher::default();
        let all: Vec<_> =
            found.iter().map(|&(skill, _)| (skill, matcher.run(&query, index, skill))).collect();
        let holders = |pair: usize| {
            all.iter().filter(|(_, found)| found.pairs[pair] != PairCounts::default()).count() as u8
        };
        let pair_holders = (0..query.pairs.len()).map(holders).collect();
        let mut wording = Self {
            letters: Letters::new(&query),
            query,
            index,
            matcher,
            pair_holders,
            best: [0.0; TOTALS],
        };

        let mut sheet = Sheet {
            request: wording.request(),
            terms: wording.query.terms.iter().map(|term| wording.query_term(term)).collect(),
            clauses: wording.query.terms.iter().map(|term| term.clause).collect(),
            has_bodies: index.extent(0).mean_body() > SHORTEST_BODY as f32,
            scale: 3.0 / (wording.query.length.max(2) as f32).sqrt(),
            ..Sheet::default()
        };
        let totals: Vec<_> =
            all.iter().map(|(skill, matches)| wording.totals(*skill, matches)).collect();
        wording.best =
            std::array::from_fn(|at| totals.iter().map(|totals| totals[at]).fold(0.0, f32::max));
        let rows = all
            .iter()
            .zip(totals)
            .map(|((skill, matches), totals)| wording.row(*skill, matches, totals, &sheet));
        sheet.rows = rows.collect();
        sheet.weakness =
            (-wording.best[BM25] / (2.5 * WEAK_MATCH * (wording.query.mass + MASS_PRIOR))).exp();
        (wording, sheet)
    }

    /// Adds a skill that words did not find, unless the sheet has it.
    pub fn add(&mut self, skill: usize, sheet: &mut Sheet) {
        if sheet.rows.iter().all(|row| row.skill != skill) {
            let matches = self.matcher.run(&self.query, self.index, skill);
            sheet.rows.push(self.row(skill, &matches, self.totals(skill, &matches), sheet));
        }
    }

    fn size(&self) -> f32 {
        // No library that the ranker was fitted to is much larger.
        (self.index.skill_count().clamp(1, 700) as f32).ln() / 3.0 - 1.0
    }

    fn length(&self) -> f32 {
        log(self.query.length as f32) - 2.5
    }

    fn request(&self) -> [f32; REQUEST] {
        let query = &self.query;
        let share = |counts: fn(&QueryTerm) -> bool| {
            query.terms.iter().filter(|term| counts(term)).map(|term| term.weight).sum::<f32>()
                / (query.mass + 0.1)
        };
        [
            self.length(),
            share(|term| term.library.skills == 0),
            share(|term| term.library.summaries == 0),
            share(|term| is_unspaced(term.text)),
            query.foreign,
            self.size(),
        ]
    }

    fn query_term(&self, term: &QueryTerm) -> [f32; QUERY_TERM] {
        let library = &term.library;
        [
            term.weight / 3.0 - 1.0,
            term.summary_weight / 3.0 - 1.0,
            log(library.occurrences as f32 / (library.skills + 1) as f32) - 1.0,
            f32::from(library.skills == 0),
            term.background.anywhere / 3.0 - 1.0,
            term.background.in_summaries / 3.0 - 1.5,
            term.background.repetition - 0.7,
            f32::from(is_unspaced(term.text)),
            // Hiragana alone mostly spells grammar.
            f32::from(term.text.chars().all(|c| ('ぁ'..='ゖ').contains(&c))),
            f32::from(term.position > 0 && term.text.starts_with(char::is_uppercase)),
            log(term.position as f32) / 2.0 - 1.0,
            (term.count as f32).ln(),
            term.in_code.into(),
            (8.0 - term.background.in_requests) / 3.0,
            f32::from(term.clause == 0),
            self.length(),
            self.size(),
        ]
    }

    fn pair_rarity(&self, pair: usize) -> f32 {
        (21.0 / (1.0 + f32::from(self.pair_holders[pair]))).ln()
    }

    /// Sums of weight, each a different reading of how much of the request the skill covers.
    fn totals(&self, skill: usize, matches: &Matches) -> [f32; TOTALS] {
        let (mut bm25, mut anywhere, mut summary) = (0.0, 0.0, 0.0);
        for (term, counts) in self.query.terms.iter().zip(&matches.counts) {
            let frequency = matches.extent.frequency(&without_examples(counts));
            bm25 += term.weight * saturated(frequency);
            anywhere += term.weight * f32::from(frequency > 0.0);
            summary += term.summary_weight * f32::from(in_summary(counts) > 0)
                / (0.5 + 0.5 * matches.extent.relative_description).sqrt();
        }
        let (mut phrases, mut near) = (0.0, 0.0);
        for (at, counts) in
            matches.pairs.iter().enumerate().filter(|(_, counts)| **counts != PairCounts::default())
        {
            let [first, second] =
                self.query.pairs[at].terms.map(|term| self.query.terms[term].weight);
            let weight = (first + second + 4.0 * self.pair_rarity(at) + 4.0) / 4.0;
            let frequency = |[summary, body]: [u8; 2]| {
                8.0 * f32::from(summary)
                    + 2.0 * f32::from(body) / (0.3 + 0.7 * matches.extent.relative_body)
            };
            phrases += weight * saturated(frequency(counts.adjacent));
            if !self.query.pairs[at].has_filler {
                near += weight.sqrt()
                    * saturated(frequency(counts.adjacent) + frequency(counts.near))
                    / 2.0;
            }
        }
        let [in_name, in_description] = [self.index.name(skill), self.index.description(skill)]
            .map(|text| self.letters.overlap(text).0);
        let letters = (in_name + in_description) / (1.0 + matches.extent.relative_description);
        let [summary_line, body_line] = matches.best_line.map(|weight| 3.0 * weight);
        [
            bm25,
            anywhere,
            summary,
            phrases,
            near,
            summary_line,
            body_line,
            matches.best_passage,
            matches.best_quote,
            letters,
        ]
    }

    fn row(&self, skill: usize, matches: &Matches, totals: [f32; TOTALS], sheet: &Sheet) -> Row {
        let (query, extent) = (&self.query, &matches.extent);
        let mass = query.mass + MASS_PRIOR;

        let has_body = f32::from(extent.body > SHORTEST_BODY);
        let mut row = Row { skill, ..Row::default() };
        let mut in_name = 0.0;
        for ((term, counts), about) in query.terms.iter().zip(&matches.counts).zip(&sheet.terms) {
            let n = |part: Part| f32::from(counts[part as usize]);
            row.in_examples += term.weight * saturated(4.0 * n(Part::Example)) / mass;
            let strength = saturated(extent.frequency(&without_examples(counts)));
            row.support.push(term.weight * strength / mass);
            if strength == 0.0 {
                continue;
            }
            in_name += n(Part::Name);
            let in_body = n(Part::Heading) + n(Part::Lead) + n(Part::Prose) + n(Part::Code);
            let found: [f32; TERM - QUERY_TERM] = [
                strength,
                strength * term.weight / 2.0,
                n(Part::Name).min(1.0),
                n(Part::Name) / extent.name.max(1) as f32,
                log(n(Part::Description) + n(Part::Trigger)),
                log(n(Part::Quote) + n(Part::Trigger)),
                log(n(Part::Heading)),
                log(n(Part::Lead)),
                log(n(Part::Prose)) / 2.0,
                log(n(Part::Code)) / 2.0,
                log(n(Part::Referral)),
                log(n(Part::Mention)),
                log(in_body * 1000.0 / (extent.body + 300) as f32) / 2.0,
                ((in_body + f32::from(in_summary(counts))) / (term.library.occurrences + 3) as f32)
                    .min(1.0),
                has_body,
            ];
            row.terms.extend(about.iter().chain(&found));
        }
        for (at, counts) in
            matches.pairs.iter().enumerate().filter(|(_, counts)| **counts != PairCounts::default())
        {
            let pair = &query.pairs[at];
            let [first, second] = pair.terms.map(|term| &query.terms[term]);
            let found: [f32; PAIR] = [
                log(counts.adjacent[0]),
                log(counts.adjacent[1]),
                log(counts.near[0]),
                log(counts.near[1]),
                counts.in_name.into(),
                counts.in_referrals.into(),
                first.weight.min(second.weight) / 2.0 - 0.5,
                first.weight.max(second.weight) / 3.0 - 1.0,
                self.pair_rarity(at) - 1.5,
                pair.adjacent.into(),
                is_unspaced(first.text).into(),
                sheet.terms[pair.terms[0]][10],
                self.length(),
                self.size(),
            ];
            row.pairs.extend(found);
        }
        let against_best = totals
            .iter()
            .zip(self.best)
            .map(|(total, best)| (total / (best + WEAK_MATCH * mass)).min(1.5));
        let others: [f32; WORDS - 2 * TOTALS] = [
            in_name / extent.name.max(1) as f32,
            f32::from(in_name >= extent.name.max(1) as f32),
            self.letters.overlap(self.index.name(skill)).1,
            log(matches.longest_run[0] as f32),
            log(matches.longest_run[1] as f32),
            log(extent.description.min(40) as f32) - 3.0,
            has_body,
        ];
        let shares = totals.iter().map(|total| (total / mass).min(2.0));
        row.words
            .iter_mut()
            .zip(shares.chain(against_best).chain(others))
            .for_each(|(slot, value)| *slot = value);
        row.trigger = matches.trigger;
        row.exclusion = matches.exclusion / mass;
        row
    }
}

/// Examples have their own stage, so that teaching one skill leaves the others' scores alone.
fn without_examples(counts: &Counts) -> Counts {
    let mut counts = *counts;
    counts[Part::Example as usize] = 0;
    counts
}
