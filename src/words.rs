//! Splits text into the terms that word search compares.

use std::cell::RefCell;

use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use xxhash_rust::xxh3::xxh3_64;

/// Longer runs are hashes or encoded data, not words.
const LONGEST_WORD_BYTES: usize = 64;
/// Bounds the memory of a thread's stem cache.
const CACHED_STEMS: usize = 1 << 16;

/// One term of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word<'a> {
    /// The hash of the folded, stemmed form. Stable across runs and machines.
    pub term: u64,
    /// The text as it was written.
    pub text: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Gap,
    /// A letter or digit of a script that puts spaces between words.
    Spaced,
    /// A character of a script that does not.
    Unspaced,
}

fn class(c: char) -> Class {
    match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' => Class::Spaced,
        '\0'..='\x7f' | '・' => Class::Gap,
        '\u{e01}'..='\u{eff}' // Thai, Lao
        | '\u{1000}'..='\u{109f}' // Myanmar
        | '\u{1780}'..='\u{17d3}' // Khmer
        | '々' | '\u{3041}'..='\u{30ff}' | '\u{ff66}'..='\u{ff9f}' // kana
        | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}' // Han
        | '\u{ac00}'..='\u{d7a3}' => Class::Unspaced, // Hangul, whose particles join the word
        _ if c.is_alphanumeric() || is_combining_mark(c) => Class::Spaced,
        _ => Class::Gap,
    }
}

/// Whether `text` is written in a script without spaces, whatever terms it borrows from others.
pub(crate) fn is_written_unspaced(text: &str) -> bool {
    !text.is_ascii()
        && text.chars().filter(|&c| class(c) == Class::Unspaced).count() * 4 > text.chars().count()
}

/// Whether `word` is in a script that puts no spaces between words.
pub(crate) fn is_unspaced(word: &str) -> bool {
    word.starts_with(|c| class(c) == Class::Unspaced)
}

/// The terms of `text`, in order: stemmed words, and character pairs where a script has no spaces.
///
/// ```
/// use skillroute::words::words;
///
/// let written: Vec<_> = words("runTests で障害調査").iter().map(|word| word.text).collect();
/// assert_eq!(written, ["run", "Tests", "で障", "障害", "害調", "調査"]);
/// assert_eq!(words("Testing")[0].term, words("ｔｅｓｔｓ")[0].term);
/// ```
pub fn words(text: &str) -> Vec<Word<'_>> {
    thread_local!(static STEMS: RefCell<FxHashMap<u64, u64>> = RefCell::default());
    let mut found = Vec::with_capacity(text.len() / 6);
    STEMS.with_borrow_mut(|stems| {
        if stems.len() > CACHED_STEMS {
            stems.clear();
        }
        let mut push = |text| {
            let written = xxh3_64(str::as_bytes(text));
            found.push(Word { term: *stems.entry(written).or_insert_with(|| term(text)), text });
        };
        let mut rest = text;
        while let Some(first) = rest.chars().next() {
            let kind = class(first);
            let (run, after) = rest.split_at(rest.find(|c| class(c) != kind).unwrap_or(rest.len()));
            match kind {
                Class::Spaced if run.len() <= LONGEST_WORD_BYTES => humps(run, &mut push),
                Class::Unspaced => pairs(run, &mut push),
                _ => {}
            }
            rest = after;
        }
    });
    found
}

/// `text` without its differences of case and width.
pub(crate) fn fold(text: &str) -> String {
    text.nfkc().collect::<String>().to_lowercase()
}

fn term(word: &str) -> u64 {
    // The stemmer leaves the plural of an abbreviation without vowels, such as "PDFs", as it is.
    let singular = word
        .strip_suffix('s')
        .filter(|stem| stem.len() > 1 && stem.bytes().all(|byte| byte.is_ascii_uppercase()));
    let folded = fold(singular.unwrap_or(word));
    xxh3_64(Stemmer::create(Algorithm::English).stem(&folded).as_bytes())
}

/// Splits camelCase. A hump needs three small letters before it, so names like "iPhone" stay whole.
fn humps<'a>(run: &'a str, push: &mut impl FnMut(&'a str)) {
    let (mut start, mut small) = (0, 0);
    for (at, byte) in run.bytes().enumerate() {
        if byte.is_ascii_uppercase() && small >= 3 {
            push(&run[start..at]);
            start = at;
        }
        small = if byte.is_ascii_lowercase() { small + 1 } else { 0 };
    }
    push(&run[start..]);
}

fn pairs<'a>(run: &'a str, push: &mut impl FnMut(&'a str)) {
    // A voicing mark that is written apart belongs to the kana before it.
    let is_mark = |c| matches!(c, '\u{3099}' | '\u{309a}' | '\u{ff9e}' | '\u{ff9f}');
    let starts = run.char_indices().filter(|&(at, c)| at == 0 || !is_mark(c)).map(|(at, _)| at);
    let bounds: Vec<usize> = starts.chain([run.len()]).collect();
    if bounds.len() == 2 {
        push(run);
    }
    for window in bounds.windows(3) {
        push(&run[window[0]..window[2]]);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn terms(text: &str) -> Vec<u64> {
        words(text).iter().map(|word| word.term).collect()
    }

    #[test]
    fn width_case_and_composition_do_not_matter() {
        assert_eq!(terms("ﾃﾞﾌﾟﾛｲ"), terms("デプロイ"));
        assert_eq!(terms("テ\u{3099}ータ"), terms("データ"));
        assert_eq!(terms("CAFE\u{301} Ｇｏ"), terms("café go"));
    }

    #[test]
    fn an_abbreviation_matches_its_plural() {
        assert_eq!(terms("PDFs PRs URLs"), terms("pdf PR url"));
        assert_ne!(terms("As https"), terms("A http"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_space_separates_terms(left in "\\PC{0,40}", right in "\\PC{0,40}") {
            prop_assert_eq!(terms(&format!("{left} {right}")), [terms(&left), terms(&right)].concat());
        }
    }
}
