//! The word half of an index: each skill's terms in order, and each term's best skills.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::parts::{Analysis, Line, Names, Part};
use crate::skill::Skill;
use crate::words::words;

/// A term keeps only its strongest skills, so a search costs the same in any larger library.
const MOST_POSTINGS: usize = 2048;
/// The words of one skill that count, its examples aside. The specification advises 5,000 tokens.
const MOST_OWN_TOKENS: usize = 12_000;
const MOST_GIVEN_LINES: usize = 48;
const MOST_EXAMPLE_TOKENS: usize = 8_000;
/// Skills whose words are held as hashes at one time.
const CHUNK: usize = 512;
/// BM25's `k1`.
const SATURATION: f32 = 5.0;

/// One word of a skill: its term's number, its part, and whether it starts a line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Token(u32);

impl Token {
    fn new(term: u32, part: Part, starts_line: bool) -> Self {
        Self(term << 5 | (part as u32) << 1 | u32::from(starts_line))
    }

    #[inline]
    pub fn term(self) -> u32 {
        self.0 >> 5
    }

    #[inline]
    pub fn part(self) -> Part {
        Part::ALL.get((self.0 >> 1 & 15) as usize).copied().unwrap_or(Part::Code)
    }

    #[inline]
    pub fn starts_line(self) -> bool {
        self.0 & 1 == 1
    }
}

/// What the library as a whole does with a term.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Term {
    pub hash: u64,
    pub number: u32,
    /// Skills that have it.
    pub skills: u32,
    /// Skills that have it in their summary.
    pub summaries: u32,
    pub occurrences: u32,
    pub postings: [u32; 2],
}

/// A skill's BM25 weight for a term, before the term's rarity.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Posting {
    pub skill: u32,
    pub weight: f32,
}

/// Where a skill's tokens are, and how many it has of each sort.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Extent {
    /// Its own tokens and those given to it lie before the middle offset, its examples after.
    pub tokens: [u32; 3],
    pub name: u32,
    pub description: u32,
    pub body: u32,

    /// The length of the description and of the body, against the library's mean.
    pub relative_description: f32,
    pub relative_body: f32,
}

/// How often a term occurs in each [`Part`] of a skill.
pub(crate) type Counts = [u16; Part::ALL.len()];

impl Extent {
    /// The mean length of the bodies in the skill's library.
    pub fn mean_body(&self) -> f32 {
        (self.body + 1) as f32 / self.relative_body - 1.0
    }

    /// The BM25F frequency of a term with these counts.
    pub fn frequency(&self, counts: &Counts) -> f32 {
        let n = |part: Part| f32::from(counts[part as usize]);
        let body = n(Part::Heading) + 2.0 * n(Part::Lead) + n(Part::Prose) + 0.4 * n(Part::Code);
        8.0 * (n(Part::Name) + n(Part::Trigger))
            + (5.0 * n(Part::Description) + 2.0 * n(Part::Quote))
                / (0.5 + 0.5 * self.relative_description)
            + body / (0.2 + 0.8 * self.relative_body)
            + 2.0 * n(Part::Referral).sqrt()
            + n(Part::Mention).sqrt()
            + 4.0 * n(Part::Example)
    }
}

/// BM25's diminishing return on a frequency, from 0 to 1.
pub(crate) fn saturated(frequency: f32) -> f32 {
    frequency / (frequency + SATURATION)
}

#[derive(Default)]
pub(super) struct Terms {
    /// Sorted by hash.
    pub dictionary: Vec<Term>,
    pub postings: Vec<Posting>,
    pub tokens: Vec<Token>,
    pub extents: Vec<Extent>,
}

impl Terms {
    /// `examples` holds each skill's example requests.
    pub fn build(skills: &[Skill], examples: &[Vec<&str>]) -> Self {
        let mut terms = Self::default();
        terms.read(skills, examples);
        terms.invert(skills);
        terms.dictionary.par_sort_unstable_by_key(|term| term.hash);
        terms
    }

    fn read(&mut self, skills: &[Skill], examples: &[Vec<&str>]) {
        let names: Names =
            skills.iter().enumerate().map(|(at, skill)| (&*skill.name, at)).collect();
        let mut given: Vec<Vec<Line>> = vec![Vec::new(); skills.len()];
        for chunk in skills.chunks(CHUNK) {
            let found: Vec<_> =
                chunk.par_iter().map(|skill| Analysis::of(skill, &names).given).collect();
            for (target, line) in found.into_iter().flatten() {
                // Many skills can repeat one line, which says no more than it does once.
                if given[target].len() < MOST_GIVEN_LINES && !given[target].contains(&line) {
                    given[target].push(line);
                }
            }
        }

        let mut numbers = FxHashMap::<u64, u32>::default();
        for start in (0..skills.len()).step_by(CHUNK) {
            let hashed = (start..skills.len().min(start + CHUNK)).into_par_iter().map(|at| {
                let mut own = hash(Analysis::of(&skills[at], &names).own, MOST_OWN_TOKENS);
                own.extend(hash(given[at].iter().copied(), MOST_OWN_TOKENS));
                let newest_first = examples[at].iter().rev().map(|&text| (Part::Example, text));
                [own, hash(newest_first, MOST_EXAMPLE_TOKENS)]
            });
            for halves in hashed.collect::<Vec<_>>() {
                let mut extent =
                    Extent { tokens: [self.tokens.len() as u32; 3], ..Extent::default() };
                for (half, hashes) in halves.into_iter().enumerate() {
                    for (hash, part, starts_line) in hashes {
                        let number = *numbers.entry(hash).or_insert_with(|| {
                            let number = self.dictionary.len() as u32;
                            self.dictionary.push(Term { hash, number, ..Term::default() });
                            number
                        });
                        self.tokens.push(Token::new(number, part, starts_line));
                        extent.name += u32::from(part == Part::Name);
                        extent.description += u32::from(part == Part::Description);
                        extent.body += u32::from(part.is_body());
                    }
                    extent.tokens[half + 1] = self.tokens.len() as u32;
                }
                self.extents.push(extent);
            }
        }

        let mean = |length: fn(&Extent) -> u32| {
            let total: u64 = self.extents.iter().map(|extent| u64::from(length(extent))).sum();
            1.0 + total as f32 / skills.len().max(1) as f32
        };
        let (description, body) = (mean(|extent| extent.description), mean(|extent| extent.body));
        for extent in &mut self.extents {
            extent.relative_description = (extent.description + 1) as f32 / description;
            extent.relative_body = (extent.body + 1) as f32 / body;
        }
    }

    fn invert(&mut self, skills: &[Skill]) {
        let mut lists: Vec<Vec<Posting>> = vec![Vec::new(); self.dictionary.len()];
        let mut counts: Vec<Counts> = vec![Counts::default(); self.dictionary.len()];
        let mut present = Vec::new();
        for (skill, extent) in self.extents.iter().enumerate() {
            for token in &self.tokens[extent.tokens[0] as usize..extent.tokens[2] as usize] {
                let counts = &mut counts[token.term() as usize];
                if *counts == Counts::default() {
                    present.push(token.term() as usize);
                }
                counts[token.part() as usize] = counts[token.part() as usize].saturating_add(1);
            }
            for number in present.drain(..) {
                let counts = std::mem::take(&mut counts[number]);
                let weight = saturated(extent.frequency(&counts));
                if weight == 0.0 {
                    continue;
                }
                let term = &mut self.dictionary[number];
                let in_summary = |part: &Part| part.is_summary() && counts[*part as usize] > 0;
                term.skills += 1;
                term.summaries += u32::from(Part::ALL.iter().any(in_summary));
                term.occurrences += counts.iter().map(|&count| u32::from(count)).sum::<u32>();
                if !skills[skill].explicit_only {
                    lists[number].push(Posting { skill: skill as u32, weight });
                    if lists[number].len() == 2 * MOST_POSTINGS {
                        keep_strongest(&mut lists[number]);
                    }
                }
            }
        }
        for (term, mut list) in self.dictionary.iter_mut().zip(lists) {
            keep_strongest(&mut list);
            let start = self.postings.len() as u32;
            self.postings.extend(list);
            term.postings = [start, self.postings.len() as u32];
        }
    }
}

fn hash<'a>(lines: impl IntoIterator<Item = Line<'a>>, most: usize) -> Vec<(u64, Part, bool)> {
    let mut hashes = Vec::new();
    for (part, text) in lines {
        let room = most - hashes.len();
        if room == 0 {
            break;
        }
        let terms = words(text).into_iter().take(room).enumerate();
        hashes.extend(terms.map(|(at, word)| (word.term, part, at == 0)));
    }
    hashes
}

fn keep_strongest(list: &mut Vec<Posting>) {
    if list.len() > MOST_POSTINGS {
        list.select_nth_unstable_by(MOST_POSTINGS, |a, b| {
            b.weight.total_cmp(&a.weight).then(a.skill.cmp(&b.skill))
        });
        list.truncate(MOST_POSTINGS);
        list.sort_unstable_by_key(|posting| posting.skill);
    }
}
