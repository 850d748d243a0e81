//! The words of a sample of requests: which texts share them, and which set a topic apart.

use ndarray::{Array1, Array2};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::words::{Word, words};

const KEY_WORDS: usize = 5;
/// A key word scores at least this much of the best one.
const LEAST_SCORE: f32 = 0.12;
/// Only the first key word may be in more than this share of the other texts.
const COMMON: f32 = 0.05;

pub(super) struct Vocabulary<'a> {
    texts: &'a [&'a str],
    /// Each text's distinct terms.
    terms: Vec<Vec<u64>>,
    /// The texts that have each term, in order, with its TF-IDF weight in each.
    postings: FxHashMap<u64, Vec<(usize, f32)>>,
}

impl<'a> Vocabulary<'a> {
    pub fn new(texts: &'a [&'a str]) -> Self {
        let distinct = |text: &&str| {
            let mut terms: Vec<u64> = words(text).iter().map(|word| word.term).collect();
            terms.sort_unstable();
            terms.dedup();
            terms
        };
        let terms: Vec<Vec<u64>> = texts.iter().map(distinct).collect();
        let frequency = count_terms(terms.iter());
        let rarity = |term: &u64| 1.0 + (texts.len() as f32 / frequency[term] as f32).ln();
        let mut postings: FxHashMap<u64, Vec<(usize, f32)>> = FxHashMap::default();
        for (text, terms) in terms.iter().enumerate() {
            let length = terms.iter().map(|term| rarity(term).powi(2)).sum::<f32>().sqrt();
            for term in terms {
                postings.entry(*term).or_default().push((text, rarity(term) / length));
            }
        }
        Self { texts, terms, postings }
    }

    /// The TF-IDF cosine of each two of the first `count` texts.
    pub fn pairwise(&self, count: usize) -> Array2<f32> {
        let mut cosines = Array2::zeros((count, count));
        for posting in self.postings.values() {
            let posting = &posting[..posting.partition_point(|&(text, _)| text < count)];
            for &(a, in_a) in posting {
                let mut row = cosines.row_mut(a);
                posting.iter().for_each(|&(b, in_b)| row[b] += in_a * in_b);
            }
        }
        cosines
    }

    /// Each text's mean TF-IDF cosine with the texts `members`.
    pub fn towards(&self, members: &[usize]) -> Array1<f32> {
        let mut cosines = Array1::zeros(self.texts.len());
        let is_member: FxHashSet<usize> = members.iter().copied().collect();
        for term in count_terms(members.iter().map(|&member| &self.terms[member])).keys() {
            let posting = &self.postings[term];
            let in_members = posting.iter().filter(|(text, _)| is_member.contains(text));
            let mean = in_members.map(|(_, weight)| weight).sum::<f32>() / members.len() as f32;
            posting.iter().for_each(|&(text, weight)| cosines[text] += mean * weight);
        }
        cosines
    }

    /// The words that are common in the texts `members` and rare in the others, most telling first.
    pub fn key_words(&self, members: &[usize]) -> Vec<String> {
        let within = count_terms(members.iter().map(|&member| &self.terms[member]));
        let others = (self.texts.len() - members.len()) as f32;
        let elsewhere = |term: u64| {
            ((self.postings[&term].len() - within[&term]) as f32 + 0.5) / (others + 1.0)
        };
        let score = |term: u64| {
            let here = within[&term] as f32 / members.len() as f32;
            // Squaring the contrast keeps out words like "my", which are only somewhat more common here.
            here * (here / elsewhere(term)).ln().max(0.0).powi(2)
        };
        let split: Vec<Vec<Word>> =
            members.iter().map(|&member| words(self.texts[member])).collect();
        let mut seen = FxHashSet::default();
        let mut ranked: Vec<(f32, usize, usize)> = Vec::new();
        for (member, words) in split.iter().enumerate() {
            for (at, word) in words.iter().enumerate() {
                if can_be_key(word)
                    && within[&word.term] >= members.len().min(2)
                    && seen.insert(word.term)
                {
                    ranked.push((score(word.term), member, at));
                }
            }
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let least = ranked.first().map_or(0.0, |best| best.0 * LEAST_SCORE);
        let mut key_words: Vec<String> = Vec::new();
        for (_, member, at) in ranked.into_iter().take_while(|&(score, ..)| score > least) {
            let words = &split[member];
            if !key_words.is_empty() && elsewhere(words[at].term) > COMMON {
                continue;
            }
            let goes_with = |other: &Word| {
                can_be_key(other) && within[&other.term] * 4 >= within[&words[at].term] * 3
            };
            let phrase =
                whole_word(self.texts[members[member]], words, at, goes_with).to_lowercase();
            let is_part = |known: &String| !phrase.is_ascii() && known.contains(&phrase);
            if key_words.len() < KEY_WORDS && !key_words.iter().any(is_part) {
                key_words.push(phrase);
            }
        }
        key_words
    }
}

fn count_terms<'a>(texts: impl Iterator<Item = &'a Vec<u64>>) -> FxHashMap<u64, usize> {
    let mut counts = FxHashMap::default();
    texts.flatten().for_each(|&term| *counts.entry(term).or_default() += 1);
    counts
}

/// Not a number, a lone letter, or a pair with hiragana, which mostly spell particles and endings.
fn can_be_key(word: &Word) -> bool {
    word.text.len() > 1
        && word.text.contains(char::is_alphabetic)
        && !word.text.contains(|c| matches!(c, 'ぁ'..='ゟ'))
}

/// Joins the overlapping character pairs around `words[at]` back into the word that they spell.
fn whole_word<'a>(
    text: &'a str,
    words: &[Word],
    at: usize,
    goes_with: impl Fn(&Word) -> bool,
) -> &'a str {
    let start = |at: usize| words[at].text.as_ptr().addr() - text.as_ptr().addr();
    let end = |at: usize| start(at) + words[at].text.len();
    let first = (0..at)
        .rev()
        .take_while(|&left| end(left) > start(left + 1) && goes_with(&words[left]))
        .last();
    let last = (at + 1..words.len())
        .take_while(|&right| end(right - 1) > start(right) && goes_with(&words[right]))
        .last();
    &text[start(first.unwrap_or(at))..end(last.unwrap_or(at))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_words_are_whole_and_set_the_topic_apart() {
        let texts = [
            "Renew my passport",
            "my passports expired",
            "パスポートを更新して",
            "パスポートの期限",
            "fix my build",
            "my test",
        ];
        let vocabulary = Vocabulary::new(&texts);
        assert_eq!(vocabulary.key_words(&[0, 1]), ["passport"]);
        assert_eq!(vocabulary.key_words(&[2, 3]), ["パスポート"]);
    }
}
