//! How rare a term is among skills at large. A small library cannot tell by itself.

use std::borrow::Cow;

/// Four bytes of a term's hash, then its four measures in sixteenths.
const ENTRY_BYTES: usize = 8;
const STEPS: f32 = 16.0;

/// A term's measures, as natural logarithms.
#[derive(Clone, Copy)]
pub(crate) struct Rarity {
    /// Of the share of skills that have the term, negated.
    pub anywhere: f32,
    /// The same for names and descriptions.
    pub in_summaries: f32,
    /// Of how often a skill that has it repeats it. Topics repeat; filler does not.
    pub repetition: f32,
    /// Of the share of requests that have it, negated, in the set where that share is least.
    /// Only the words that any request may have, such as "please", are common in every set.
    pub in_requests: f32,
}

impl Rarity {
    pub const UNSEEN: Self =
        Self { anywhere: 8.0, in_summaries: 9.0, repetition: 0.7, in_requests: 8.0 };

    /// Whether the term is too common to say anything, but in a set phrase.
    pub fn is_filler(&self) -> bool {
        self.anywhere < 0.35 || self.in_requests < 4.4
    }
}

/// Entries sorted by hash.
pub(crate) struct RarityTable(pub Cow<'static, [u8]>);

fn key(term: u64) -> [u8; 4] {
    (term as u32).to_be_bytes()
}

impl RarityTable {
    pub const SHIPPED: Self =
        Self(Cow::Borrowed(include_bytes!("../../../models/word-rarity.bin")));

    pub fn new(terms: impl Iterator<Item = (u64, Rarity)>) -> Self {
        let entry = |(term, rarity): (u64, Rarity)| {
            let measures =
                [rarity.anywhere, rarity.in_summaries, rarity.repetition, rarity.in_requests];
            [&key(term)[..], &measures.map(|measure| (measure * STEPS).round() as u8)].concat()
        };
        let mut entries: Vec<_> = terms.map(entry).collect();
        entries.sort_unstable();
        entries.dedup_by(|a, b| a[..4] == b[..4]);
        Self(entries.concat().into())
    }

    pub fn get(&self, term: u64) -> Option<Rarity> {
        let entries = self.0.as_chunks::<ENTRY_BYTES>().0;
        let at = entries
            .binary_search_by_key(&key(term), |entry| [entry[0], entry[1], entry[2], entry[3]])
            .ok()?;
        let [anywhere, in_summaries, repetition, in_requests] =
            [4, 5, 6, 7].map(|byte| f32::from(entries[at][byte]) / STEPS);
        Some(Rarity { anywhere, in_summaries, repetition, in_requests })
    }
}
