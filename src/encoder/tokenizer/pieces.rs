//! The three ways to split a word into tokens of the vocabulary.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::vocabulary::Vocabulary;
use crate::encoder::file::{Array, Reader};

#[derive(Serialize, Deserialize)]
pub enum Pieces {
    BytePairs(BytePairs),
    WordPiece(WordPiece),
    Unigram(Unigram),
}

impl Pieces {
    pub fn split(&self, file: &Reader, vocabulary: &Vocabulary, word: &str, ids: &mut Vec<u32>) {
        match self {
            Self::BytePairs(model) => model.split(file, vocabulary, word.as_bytes(), ids),
            Self::WordPiece(model) => model.split(file, vocabulary, word, ids),
            Self::Unigram(model) => model.split(file, vocabulary, word, ids),
        }
    }
}

/// Byte-level BPE: starts from bytes, and joins neighbours in the order of a list of merges.
#[derive(Serialize, Deserialize)]
pub struct BytePairs {
    /// Whether a word that is a token is taken as it is.
    pub whole_words_first: bool,
    /// Where each left token's merges start in `merges`, and where the last end.
    pub starts: Array<u32>,
    /// Sorted by left token, then by right.
    pub merges: Array<Merge>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Merge {
    pub right: u32,
    pub rank: u32,
    pub joined: u32,
}

/// A token within a word, linked to its neighbours. One that was merged away has no `next`.
struct Link {
    id: u32,
    previous: Option<usize>,
    next: Option<usize>,
}

impl BytePairs {
    fn split(&self, file: &Reader, vocabulary: &Vocabulary, word: &[u8], ids: &mut Vec<u32>) {
        if self.whole_words_first
            && let Some(id) = vocabulary.id(file, word)
        {
            return ids.push(id);
        }
        let (starts, merges) = (file.get(&self.starts), file.get(&self.merges));
        let merge_at = |links: &[Link], at: usize| {
            let right = links.get(links[at].next?)?.id;
            let &[start, end] = starts.get(links[at].id as usize..)?.first_chunk()?;
            let merges = merges.get(start as usize..end as usize)?;
            Some(merges[merges.binary_search_by_key(&right, |merge| merge.right).ok()?])
        };
        let entry = |links: &[Link], at| Some(Reverse((merge_at(links, at)?.rank, at)));

        let mut links: Vec<Link> =
            (word.chunks(1).filter_map(|byte| vocabulary.id(file, byte)).enumerate())
                .map(|(at, id)| Link { id, previous: at.checked_sub(1), next: Some(at + 1) })
                .collect();
        let mut queue: BinaryHeap<_> =
            (0..links.len()).filter_map(|at| entry(&links, at)).collect();
        while let Some(Reverse((rank, at))) = queue.pop() {
            // An entry goes stale when either of its tokens joins another first.
            let (Some(merge), Some(right)) = (merge_at(&links, at), links[at].next) else {
                continue;
            };
            if merge.rank != rank {
                continue;
            }
            let next = links[right].next.take();
            (links[at].id, links[at].next) = (merge.joined, next);
            if let Some(link) = next.and_then(|next| links.get_mut(next)) {
                link.previous = Some(at);
            }
            queue.extend(
                links[at].previous.into_iter().chain([at]).filter_map(|at| entry(&links, at)),
            );
        }
        ids.extend(links.iter().filter(|link| link.next.is_some()).map(|link| link.id));
    }
}

/// BERT's way: the longest token that fits, again and again.
#[derive(Serialize, Deserialize)]
pub struct WordPiece {
    pub unknown: u32,
    /// What a token that continues a word starts with.
    pub continuation: String,
    pub max_word_chars: usize,
}

impl WordPiece {
    fn split(&self, file: &Reader, vocabulary: &Vocabulary, word: &str, ids: &mut Vec<u32>) {
        if word.chars().count() > self.max_word_chars {
            return ids.push(self.unknown);
        }
        let before = ids.len();
        let (mut prefix, mut rest) = ("", Cow::from(word));
        while rest.len() > prefix.len() {
            let mut ends = (prefix.len() + 1..=rest.len().min(vocabulary.longest)).rev();
            let found =
                ends.find_map(|end| Some((vocabulary.id(file, &rest.as_bytes()[..end])?, end)));
            let Some((id, end)) = found else {
                ids.truncate(before);
                return ids.push(self.unknown);
            };
            ids.push(id);
            if end == rest.len() {
                return;
            }
            prefix = &self.continuation;
            rest = [prefix, &rest[end..]].concat().into();
        }
    }
}

/// SentencePiece's way: the split whose tokens are likeliest.
#[derive(Serialize, Deserialize)]
pub struct Unigram {
    pub unknown: u32,
    pub unknown_score: f64,
    /// The log probability of each token.
    pub scores: Array<f64>,
}

impl Unigram {
    fn split(&self, file: &Reader, vocabulary: &Vocabulary, word: &str, ids: &mut Vec<u32>) {
        let scores = file.get(&self.scores);
        // For each end: the best score of the word up to there, and its last token's start and id.
        let mut best = vec![(f64::NEG_INFINITY, 0, self.unknown); word.len() + 1];
        best[0].0 = 0.0;
        for (start, first) in word.char_indices() {
            let ends = start + 1..=word.len().min(start + vocabulary.longest.max(4));
            for end in ends.filter(|&end| word.is_char_boundary(end)) {
                let known = vocabulary.id(file, &word.as_bytes()[start..end]);
                let (id, score) = match known.and_then(|id| Some((id, *scores.get(id as usize)?))) {
                    Some(token) => token,
                    None if end == start + first.len_utf8() => (self.unknown, self.unknown_score),
                    None => continue,
                };
                if best[start].0 + score > best[end].0 {
                    best[end] = (best[start].0 + score, start, id);
                }
            }
        }
        let (before, mut end) = (ids.len(), word.len());
        while end > 0 {
            let (_, start, id) = best[end];
            // A run of unknown characters is one token.
            if id != self.unknown || ids[before..].last() != Some(&id) {
                ids.push(id);
            }
            end = start;
        }
        ids[before..].reverse();
    }
}
