//! What can go wrong with a model.

use std::io;
use std::path::PathBuf;

use super::{CatalogueModel, catalogue};
use crate::dirs::NoHome;

pub(super) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a model cannot be opened or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields are")]
pub enum Error {
    #[error("the model {model:?} is not a folder, nor one of {}", names())]
    Unknown { model: String },

    #[error(
        "{model} is not in {}, and HF_HUB_OFFLINE forbids downloading it; \
         unset that, or pass a copy of the model with --model DIR",
        cache.display()
    )]
    Offline { model: String, cache: PathBuf },

    #[error(
        "cannot download {url} (set HTTPS_PROXY or HF_ENDPOINT if you need a proxy or a mirror, \
         or pass a copy of the model with --model DIR)"
    )]
    Download { url: String, source: Cause },

    #[error("cannot write {} (set {variable} to a writable folder with room)", path.display())]
    Cache { path: PathBuf, variable: &'static str, source: io::Error },

    #[error(
        "{} is missing; a model folder needs config.json, 1_Pooling/config.json, tokenizer.json \
         and model.safetensors, as sentence-transformers saves them",
        path.display()
    )]
    MissingFile { path: PathBuf },

    #[error("cannot use {}", path.display())]
    Invalid { path: PathBuf, source: Cause },

    #[error(
        "{}: the built-in encoder cannot run {what}; choose a BERT or ModernBERT model, \
         or an ONNX export with the fastembed feature",
        path.display()
    )]
    Unsupported { path: PathBuf, what: String },

    #[error("SKILLROUTE_KERNEL is {name:?}, but this processor runs only: {usable}")]
    Kernel { name: String, usable: String },

    #[error(
        "{model} runs on ONNX Runtime, which this build leaves out; \
         install skillroute with `--features fastembed`"
    )]
    NeedsFastembed { model: String },

    #[error("fastembed has no model {name:?}; it has {known}")]
    UnknownToFastembed { name: String, known: String },

    #[error(
        "cannot load ONNX Runtime (install it, for example with `pip install onnxruntime`, \
         and set ORT_DYLIB_PATH to its libonnxruntime file)"
    )]
    NoRuntime { source: Cause },

    #[error("cannot run {model}")]
    Run { model: String, source: Cause },

    #[error(transparent)]
    NoHome(#[from] NoHome),
}

fn names() -> String {
    catalogue().iter().map(CatalogueModel::name).collect::<Vec<_>>().join(", ")
}
