//! Turns text into unit vectors.

use crate::progress::Progress;

/// The catalogue model that is used unless another is named.
pub const DEFAULT_MODEL: &str = "granite-embedding-97m-multilingual-r2";

/// Why a model cannot be opened or run.
#[derive(Debug, thiserror::Error)]
pub enum Error {}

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

/// An embedding model, ready to run. Cheap to open once converted, and `Send + Sync`.
#[derive(Debug)]
pub struct Encoder {}

impl Encoder {
    /// Opens a catalogue name or a local folder, downloading and converting on first use.
    pub fn open(_model: &str, _progress: &Progress) -> Result<Self, Error> {
        todo!()
    }

    /// Opens the model only if that needs no download and no conversion.
    pub fn open_if_ready(_model: &str) -> Result<Option<Self>, Error> {
        todo!()
    }

    /// Names the weights behind the vectors. The same files give the same identity wherever they lie.
    pub fn identity(&self) -> &str {
        todo!()
    }

    /// The length of a vector.
    pub fn dimension(&self) -> usize {
        todo!()
    }

    /// One unit vector for each text, end to end. A vector does not depend on the other texts.
    pub fn embed(&self, _texts: &[&str], _role: Role, _window: Window) -> Result<Vec<f32>, Error> {
        todo!()
    }
}
