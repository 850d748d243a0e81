//! Why a router cannot be opened or cannot answer.

use std::path::PathBuf;
use std::sync::Arc;

use super::MAX_REQUEST_BYTES;
use crate::skill::Problem;
use crate::{encoder, index, library};

/// Why a router cannot be opened or cannot answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request is over [`MAX_REQUEST_BYTES`].
    #[error("the request is over the limit of {} MiB; send only its beginning and its end", MAX_REQUEST_BYTES >> 20)]
    RequestTooLong,
    /// No skill has this name.
    #[error("no skill is named `{name}`; {}", match suggestion {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => "`skillroute list` shows the names".to_owned(),
    })]
    UnknownSkill {
        /// The name that was asked for.
        name: String,
        /// The nearest known name.
        suggestion: Option<String>,
    },
    /// The threshold is no probability.
    #[error("the threshold is {0}; it must be from 0 to 1")]
    Threshold(f32),
    /// A frozen index was made with another model than the one at hand.
    #[error("the index in {} was made with {made_with}, not {given}; name that model with --model, or make the index again", folder.display())]
    OtherModel {
        /// The index's folder.
        folder: PathBuf,
        /// The identity of the model that made it.
        made_with: String,
        /// The identity of the model at hand.
        given: String,
    },
    /// The chosen skill's file no longer loads.
    #[error(transparent)]
    Skill(#[from] Problem),
    /// The library's folders cannot be read.
    #[error(transparent)]
    Library(#[from] library::Error),
    /// The index cannot be read or made.
    #[error(transparent)]
    Index(#[from] index::Error),
    /// The model cannot be opened or run. Every request of a batch shares the one cause.
    #[error(transparent)]
    Encoder(#[from] Arc<encoder::Error>),
}

impl From<encoder::Error> for Error {
    fn from(error: encoder::Error) -> Self {
        Self::Encoder(Arc::new(error))
    }
}
