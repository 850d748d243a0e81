//! Turns text into unit vectors.
//!
//! A model is downloaded (`hub`) or read from a folder (`source`), and converted once (`convert`)
//! into one memory-mapped file (`file`, `store`). `native` then runs its `tokenizer` and its
//! `network` in int8, on the SIMD code in `kernels`.

mod catalogue;
mod convert;
mod error;
mod file;
mod hub;
mod kernels;
mod native;
mod network;
mod source;
mod store;
mod tokenizer;

use std::fmt;
use std::path::Path;

use crate::progress::Progress;
pub use catalogue::{CatalogueModel, catalogue};
use error::Cause;
pub use error::Error;
use native::Native;
use store::{Origin, Store};

/// The catalogue model that is used unless another is named.
pub const DEFAULT_MODEL: &str = "granite-embedding-97m-multilingual-r2";

/// What a text is, for models that want a prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Something a user asked.
    Request,
    /// A skill's name and description.
    Skill,
    /// No prefix, whatever the model.
    Plain,
}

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
    fn within(self, max_tokens: usize) -> Self {
        let total = self.head as u128 + self.tail as u128;
        if total <= max_tokens as u128 {
            return self;
        }
        let tail = (self.tail as u128 * max_tokens as u128 / total) as usize;
        Self { head: max_tokens - tail, tail }
    }
}

/// An embedding model, ready to run. Cheap to open once converted, and `Send + Sync`.
///
/// ```
/// use skillroute::encoder::{DEFAULT_MODEL, Encoder, Role, Window};
///
/// let encoder = Encoder::open(DEFAULT_MODEL, &Default::default())?;
/// let texts = ["merge these two PDFs", "PDF を結合して"];
/// let vectors = encoder.embed(&texts, Role::Request, Window { head: 64, tail: 64 })?;
/// let (english, japanese) = vectors.split_at(encoder.dimension());
/// let cosine: f32 = english.iter().zip(japanese).map(|(a, b)| a * b).sum();
/// assert!(cosine > 0.8);
/// # Ok::<(), skillroute::encoder::Error>(())
/// ```
pub struct Encoder(Native);

impl Encoder {
    /// Opens a catalogue name or a local folder, downloading and converting on first use.
    pub fn open(model: &str, progress: &Progress) -> Result<Self, Error> {
        let (origin, store) = (Origin::of(model)?, Store::new()?);
        store.find(origin).map_or_else(|| store.make(origin, progress), Ok).map(Self)
    }

    /// Opens the model only if that needs no download and no conversion.
    pub fn open_if_ready(model: &str) -> Result<Option<Self>, Error> {
        Ok(Store::new()?.find(Origin::of(model)?).map(Self))
    }

    /// Names the weights behind the vectors. The same files give the same identity wherever they lie.
    pub fn identity(&self) -> &str {
        &self.0.model.identity
    }

    /// The converted file. Copied into another machine's `SKILLROUTE_MODEL_CACHE`, it spares that
    /// machine the download, if its processor is of the same kind.
    pub fn converted_file(&self) -> Option<&Path> {
        Some(&self.0.path)
    }

    /// The length of a vector.
    pub fn dimension(&self) -> usize {
        self.0.model.network.width
    }

    /// The tokens that [`embed`](Self::embed) would encode, special tokens included.
    pub fn token_ids(&self, text: &str, role: Role, window: Window) -> Result<Vec<u32>, Error> {
        self.0.token_ids(text, role, window)
    }

    /// One unit vector for each text, end to end. A vector does not depend on the other texts.
    ///
    /// Several texts are spread over the current rayon pool.
    pub fn embed(&self, texts: &[&str], role: Role, window: Window) -> Result<Vec<f32>, Error> {
        self.0.embed(texts, role, window)
    }
}

impl fmt::Debug for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Encoder").field(&self.identity()).finish()
    }
}
