//! Splits text into the terms that word search compares.

/// One term of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word<'a> {
    /// The hash of the folded, stemmed form. Stable across runs and machines.
    pub term: u64,
    /// The text as it was written.
    pub text: &'a str,
}

/// The terms of `text`, in order: stemmed words, and character pairs where a script has no spaces.
pub fn words(_text: &str) -> Vec<Word<'_>> {
    todo!()
}
