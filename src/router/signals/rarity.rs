//! How rare a term is among skills at large. A small library cannot tell by itself.

use std::borrow::Cow;

/// Four bytes of a term's hash, then its three measures in sixteenths.
const ENTRY_BYTES: usize = 7;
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
}

impl Rarity {
    pub const UNSEEN: Self = Self { anywhere: 8.0, in_summaries: 9.0, repetition: 0.7 };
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
            let measures = [rarity.anywhere, rarity.in_summaries, rarity.repetition];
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
        let [anywhere, in_summaries, repetition] =
            [4, 5, 6].map(|byte| f32::from(entries[at][byte]) / STEPS);
        Some(Rarity { anywhere, in_summaries, repetition })
    }
}
