//! A hash table from a token's bytes to its id, stored in the model file.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::encoder::file::{Array, Reader, Writer};

const EMPTY: u32 = u32::MAX;

#[derive(Serialize, Deserialize)]
pub struct Vocabulary {
    /// Ids, placed by the hash of their bytes with linear probing. At least half are empty.
    slots: Array<u32>,
    /// Where each token starts in `bytes`, and where the last ends.
    starts: Array<u32>,
    bytes: Array<u8>,
    /// The length in bytes of the longest token.
    pub longest: usize,
}

impl Vocabulary {
    /// `tokens` is in order of id. An empty one stands for an unused id.
    pub fn write(tokens: &[Vec<u8>], writer: &mut Writer) -> Self {
        let mut slots = vec![EMPTY; (2 * tokens.len() + 1).next_power_of_two()];
        let mut starts = vec![0];
        for (id, token) in tokens.iter().enumerate() {
            starts.push(starts[id] + token.len() as u32);
            let is_free =
                |&slot: &usize| slots[slot] == EMPTY || tokens[slots[slot] as usize] == *token;
            if let Some(slot) = probe(token, slots.len()).find(is_free) {
                slots[slot] = id as u32;
            }
        }
        Self {
            slots: writer.array(&slots),
            starts: writer.array(&starts),
            bytes: writer.array_in_parts(tokens),
            longest: tokens.iter().map(Vec::len).max().unwrap_or(0),
        }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn id(&self, file: &Reader, token: &[u8]) -> Option<u32> {
        let (slots, starts, bytes) =
            (file.get(&self.slots), file.get(&self.starts), file.get(&self.bytes));
        probe(token, slots.len()).map(|slot| slots[slot]).take_while(|&id| id != EMPTY).find(
            |&id| {
                let bounds = starts.get(id as usize..).and_then(<[u32]>::first_chunk);
                bounds.and_then(|&[start, end]| bytes.get(start as usize..end as usize))
                    == Some(token)
            },
        )
    }
}

fn probe(token: &[u8], slots: usize) -> impl Iterator<Item = usize> + use<> {
    let first = xxh3_64(token) as usize;
    (0..slots).map(move |step| first.wrapping_add(step) & (slots - 1))
}
