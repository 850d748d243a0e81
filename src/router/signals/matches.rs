//! Finds a request's words in one skill: how often, where, and how close together.

use super::query::{ABSENT, PAIR_REACH, Query};
use crate::index::Index;
use crate::index::parts::Part;
use crate::index::terms::{Counts, Extent, Token};

/// The length, in words, of a passage.
const PASSAGE: u32 = 48;

/// Where a pair of the request's words was found.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct PairCounts {
    /// Side by side as in the request: in the summary, and elsewhere.
    pub adjacent: [u8; 2],
    /// Otherwise near each other: in the summary, and elsewhere.
    pub near: [u8; 2],
    pub in_name: u8,
    pub in_referrals: u8,
}

#[derive(Default)]
pub(crate) struct Matches {
    pub extent: Extent,
    /// For each of the request's terms.
    pub counts: Vec<Counts>,
    pub(super) pairs: Vec<PairCounts>,
    /// The most weight in one line, against its length: in the summary, and elsewhere.
    pub best_line: [f32; 2],
    /// The longest run of the request's words in order: in the summary, and elsewhere.
    pub longest_run: [u32; 2],
    pub best_passage: f32,
    /// The weight of the quoted phrase that the request covers best, less what it leaves out.
    pub best_quote: f32,
    /// The weight of the weightiest trigger that the request has whole.
    pub trigger: Option<f32>,
    /// The most weight in one exclusion, in words that the summary lacks.
    pub exclusion: f32,
}

#[derive(Clone, Copy)]
struct Hit {
    position: u32,
    /// Counted from 1.
    line: u32,
    place: u8,
    part: Part,
}

/// Buffers that serve one skill after another.
#[derive(Default)]
pub(crate) struct Matcher {
    found: Vec<[u32; 2]>,
    line_starts: Vec<u32>,
    hits: Vec<Hit>,
}

pub(super) fn in_summary(counts: &Counts) -> u16 {
    let summary = Part::ALL.iter().filter(|part| part.is_summary());
    summary.fold(0, |sum, &part| sum.saturating_add(counts[part as usize]))
}

impl Matcher {
    pub fn run(&mut self, query: &Query, index: &Index, skill: usize) -> Matches {
        let extent = index.extent(skill);
        let mut matches = Matches {
            extent,
            counts: vec![Counts::default(); query.terms.len()],
            pairs: vec![PairCounts::default(); query.pairs.len()],
            ..Matches::default()
        };
        let [own, examples] = index.tokens(&extent);
        for tokens in [examples, own] {
            self.find(query, tokens);
            for hit in &self.hits {
                let count = &mut matches.counts[usize::from(hit.place)][hit.part as usize];
                *count = count.saturating_add(1);
            }
        }
        let mut seen_in_line = [0u32; 256];
        for line in self.hits.chunk_by(|a, b| a.line == b.line) {
            let (part, number) = (line[0].part, line[0].line);
            let bound = |line: u32| self.line_starts.get(line as usize).copied().unwrap_or(0);
            let length = bound(number).saturating_sub(bound(number.wrapping_sub(1))).max(1) as f32;
            let mut weight = 0.0;
            for place in line.iter().map(|hit| usize::from(hit.place)) {
                let counts = part != Part::Exclusion || in_summary(&matches.counts[place]) == 0;
                if std::mem::replace(&mut seen_in_line[place], number) != number && counts {
                    weight += query.terms[place].weight;
                }
            }
            matches.weigh_line(part, weight, line.len() as f32, length);
            if part != Part::Exclusion && line.len() > 1 {
                matches.pair_up(query, line);
            }
        }
        self.hits.retain(|hit| hit.part != Part::Exclusion);
        matches.best_passage = best_passage(query, &self.hits);
        matches
    }

    /// Most tokens miss, unpredictably, so the loop writes each one and keeps only the hits.
    fn find(&mut self, query: &Query, tokens: &[Token]) {
        if self.found.len() <= tokens.len() {
            self.found.resize(tokens.len() + 1, [0; 2]);
            self.line_starts.resize(tokens.len() + 1, 0);
        }
        let (mut found, mut lines) = (0, 0);
        for (position, token) in tokens.iter().enumerate() {
            self.line_starts[lines] = position as u32;
            lines += usize::from(token.starts_line());
            let place = query.place(token.term());
            self.found[found] = [position as u32, (lines as u32) << 8 | u32::from(place)];
            found += usize::from(place != ABSENT);
        }
        self.line_starts[lines] = tokens.len() as u32;
        self.hits.clear();
        self.hits.extend(self.found[..found].iter().map(|&[position, packed]| Hit {
            position,
            line: packed >> 8,
            place: packed as u8,
            part: tokens[position as usize].part(),
        }));
    }
}

impl Matches {
    fn weigh_line(&mut self, part: Part, weight: f32, hits: f32, length: f32) {
        if part == Part::Exclusion {
            self.exclusion = self.exclusion.max(weight);
            return;
        }
        let best = &mut self.best_line[usize::from(!part.is_summary())];
        *best = best.max(weight / (length + 4.0).sqrt());
        if matches!(part, Part::Quote | Part::Trigger) {
            self.best_quote = self.best_quote.max(weight * (hits / length).powi(2));
        }
        if part == Part::Trigger && hits >= length {
            self.trigger = Some(self.trigger.map_or(weight, |best| best.max(weight)));
        }
    }

    fn pair_up(&mut self, query: &Query, line: &[Hit]) {
        let part = line[0].part;
        let side = usize::from(!part.is_summary());
        let mut run = 1;
        for (at, hit) in line.iter().enumerate().skip(1) {
            let mut continues = false;
            let within_reach =
                |earlier: &&Hit| hit.position - earlier.position <= PAIR_REACH as u32;
            for earlier in line[..at].iter().rev().take_while(within_reach) {
                let Some((pair, in_order)) = query.pair(earlier.place, hit.place) else { continue };
                let adjacent = in_order && hit.position - earlier.position == 1;
                continues |= adjacent;
                let counts = &mut self.pairs[pair];
                let count =
                    if adjacent { &mut counts.adjacent[side] } else { &mut counts.near[side] };
                *count = count.saturating_add(1);
                counts.in_name |= u8::from(part == Part::Name);
                counts.in_referrals |= u8::from(part == Part::Referral);
            }
            run = if continues { run + 1 } else { 1 };
            self.longest_run[side] = self.longest_run[side].max(run);
        }
    }
}

/// The most weight of distinct terms within one passage.
fn best_passage(query: &Query, hits: &[Hit]) -> f32 {
    let mut inside = [0u8; 256];
    let (mut start, mut weight, mut best) = (0, 0.0f32, 0.0f32);
    let weight_if =
        |hit: &Hit, counts: bool| query.terms[usize::from(hit.place)].weight * f32::from(counts);
    for hit in hits {
        while hit.position - hits[start].position >= PASSAGE {
            inside[usize::from(hits[start].place)] -= 1;
            weight -= weight_if(&hits[start], inside[usize::from(hits[start].place)] == 0);
            start += 1;
        }
        weight += weight_if(hit, inside[usize::from(hit.place)] == 0);
        inside[usize::from(hit.place)] += 1;
        best = best.max(weight);
    }
    best
}
