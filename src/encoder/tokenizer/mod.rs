//! Text to token ids, with next to nothing to load.
//!
//! The `tokenizers` crate finds special tokens, normalises and cuts text into words. Loading a
//! large vocabulary into it takes a second, so words are looked up in the model file instead.

mod convert;
mod pieces;
mod vocabulary;

use std::borrow::Cow;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use tokenizers::pipeline::{PatternMatcher, PreTokenize, PreTokenizerScratch, normalize_all};

use super::file::{Array, Reader};
use super::{Cause, Window};
pub use convert::convert;
use pieces::Pieces;
use vocabulary::Vocabulary;

#[derive(Serialize, Deserialize)]
pub struct Tokenizer {
    /// A `tokenizer.json` whose only vocabulary is the added tokens, numbered from zero.
    splitter_json: Array<u8>,
    #[serde(skip)]
    splitter: OnceLock<Result<tokenizers::Tokenizer, String>>,
    /// The real id of each added token.
    added_ids: Vec<u32>,
    spaces: Spaces,
    vocabulary: Vocabulary,
    pieces: Pieces,
    /// The special tokens before and after every text.
    opening: Vec<u32>,
    closing: Vec<u32>,
}

/// How word boundaries are marked before the text is cut.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Spaces {
    Kept,
    /// A space goes before the text.
    Leading,
    /// SentencePiece's mark goes before the text, and replaces each space.
    MarkEach(char),
    /// The mark goes before each word, and all white space is dropped.
    MarkWords(char),
}

impl Spaces {
    fn apply(self, text: &str) -> Cow<'_, str> {
        let marked = |text: &str, mark: char| match text.starts_with(mark) {
            true => text.to_owned(),
            false => format!("{mark}{text}"),
        };
        match self {
            Self::Kept => text.into(),
            Self::Leading => marked(text, ' ').into(),
            Self::MarkEach(mark) => marked(&text.replace(' ', &mark.to_string()), mark).into(),
            Self::MarkWords(mark) => {
                text.split_whitespace().map(|word| marked(word, mark)).collect()
            }
        }
    }
}

impl Tokenizer {
    /// One more than the highest id.
    pub fn id_limit(&self) -> usize {
        let special = self.added_ids.iter().chain(&self.opening).chain(&self.closing);
        special.map(|&id| id as usize + 1).fold(self.vocabulary.len(), usize::max)
    }

    /// The ids of the part of `text` that `window` keeps, between the special tokens.
    pub fn encode(&self, file: &Reader, text: &str, window: Window) -> Result<Vec<u32>, Cause> {
        let special = self.opening.len() + self.closing.len();
        let (front, back) = window.select(text, special, |part| self.ids(file, &text[part]))?;
        Ok([&self.opening[..], &front, &back, &self.closing].concat())
    }

    fn ids(&self, file: &Reader, text: &str) -> Result<Vec<u32>, Cause> {
        let splitter = self.splitter.get_or_init(|| load_splitter(file.get(&self.splitter_json)));
        let splitter = splitter.as_ref().map_err(String::as_str)?;
        let (mut scratch, mut words, mut ids) =
            (PreTokenizerScratch::default(), Vec::new(), Vec::new());
        self.between_added(splitter, text, false, &mut ids, |raw, ids| {
            let normalized = normalize_all(splitter.get_normalizers(), raw)?;
            self.between_added(splitter, &normalized, true, ids, |part, ids| {
                let part = self.spaces.apply(part);
                words.clear();
                splitter.get_pre_tokenizer().pre_tokenize(&part, &mut scratch, &mut words)?;
                for word in &words {
                    self.pieces.split(file, &self.vocabulary, &part[word.range()], ids);
                }
                Ok(())
            })
        })?;
        Ok(ids)
    }

    /// Adds the ids of the added tokens in `text`, and calls `plain` on the text around them.
    fn between_added(
        &self,
        splitter: &tokenizers::Tokenizer,
        text: &str,
        normalized: bool,
        ids: &mut Vec<u32>,
        mut plain: impl FnMut(&str, &mut Vec<u32>) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let mut at = 0;
        while at < text.len() {
            let found = splitter.get_added_vocabulary().extract_next(text, at, normalized, false);
            let (start, end) = found.map_or((text.len(), text.len()), |(span, _)| span);
            if start > at {
                plain(&text[at..start], ids)?;
            }
            ids.extend(found.and_then(|(_, added)| self.added_ids.get(added as usize)));
            at = end;
        }
        Ok(())
    }
}

fn load_splitter(json: &[u8]) -> Result<tokenizers::Tokenizer, String> {
    tokenizers::from_json(&String::from_utf8_lossy(json)).map_err(|cause| cause.to_string())
}
