//! Keeps the two ends of a long text, without reading its middle.

use std::ops::Range;

/// Tokens read beyond a window's edge, so that a word cut in two changes nothing within it.
const MARGIN_TOKENS: usize = 64;
/// A generous guess, which is raised if a text's tokens turn out longer.
const BYTES_PER_TOKEN: usize = 6;
/// The most that is read from either end of a text, however few tokens it holds.
const MAX_END_BYTES: usize = 1 << 18;

/// The tokens of a long text that are encoded: its first `head` and last `tail`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Tokens kept from the start, special tokens included.
    pub head: usize,
    /// Tokens kept from the end.
    pub tail: usize,
}

impl Window {
    /// Shrinks both ends in proportion, if that is needed to fit a model's limit.
    pub(super) fn within(self, max_tokens: usize) -> Self {
        let total = self.head as u128 + self.tail as u128;
        if total <= max_tokens as u128 {
            return self;
        }
        let tail = (self.tail as u128 * max_tokens as u128 / total) as usize;
        Self { head: max_tokens - tail, tail }
    }

    /// The tokens kept from the start of `text` and from its end, leaving room for `special` more.
    pub(super) fn select<T, E>(
        self,
        text: &str,
        special: usize,
        tokenize: impl Fn(Range<usize>) -> Result<Vec<T>, E>,
    ) -> Result<(Vec<T>, Vec<T>), E> {
        let head = self.head.saturating_sub(special);
        let tail = self.tail.saturating_sub(special.saturating_sub(self.head));
        let mut reach = (head.max(tail) + MARGIN_TOKENS) * BYTES_PER_TOKEN;
        let (mut front, mut back) = loop {
            if text.len() <= 2 * reach {
                let mut front = tokenize(0..text.len())?;
                let back = front.split_off(head.min(front.len()));
                break (front, back);
            }
            let front = tokenize(0..text.floor_char_boundary(reach))?;
            let back = tokenize(text.ceil_char_boundary(text.len() - reach)..text.len())?;
            let enough = front.len() >= head + MARGIN_TOKENS && back.len() >= tail + MARGIN_TOKENS;
            if enough || reach >= MAX_END_BYTES {
                break (front, back);
            }
            reach = MAX_END_BYTES.min(reach * 4);
        };
        front.truncate(head);
        back.drain(..back.len().saturating_sub(tail));
        Ok((front, back))
    }
}
