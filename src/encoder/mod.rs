//! Turns text into unit vectors.
//!
//! A model is downloaded (`hub`) or read from a folder (`source`), and converted once (`convert`)
//! into one memory-mapped file (`file`, `store`). `native` then runs its `tokenizer`, and a
//! `pass` through its `network` on the int8 SIMD code in `kernels`. `onnx` runs other models
//! through fastembed.

mod catalogue;
mod convert;
mod error;
mod file;
mod hub;
mod kernels;
mod native;
mod network;
#[cfg(feature = "fastembed")]
mod onnx;
mod origin;
mod pass;
mod source;
mod store;
mod tokenizer;
mod window;

use std::fmt;
use std::path::Path;

use crate::progress::Progress;
pub use catalogue::{CatalogueModel, catalogue};
use error::Cause;
pub use error::Error;
use native::Native;
use origin::Origin;
use store::Store;
pub use window::Window;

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
pub struct Encoder(Box<dyn Backend>);

/// A way to run a model. [`Encoder`] documents the methods.
trait Backend: Send + Sync {
    fn identity(&self) -> &str;
    fn dimension(&self) -> usize;
    fn token_ids(&self, text: &str, role: Role, window: Window) -> Result<Vec<u32>, Error>;
    fn embed(&self, texts: &[&str], role: Role, window: Window) -> Result<Vec<f32>, Error>;
    fn as_native(&self) -> Option<&Native> {
        None
    }
}

impl Encoder {
    /// Opens a catalogue name or a local folder, downloading and converting on first use.
    pub fn open(model: &str, progress: &Progress) -> Result<Self, Error> {
        Self::open_with(model, Some(progress))?
            .ok_or_else(|| Error::Unknown { model: model.into() })
    }

    /// Opens the model only if that needs no download and no conversion.
    pub fn open_if_ready(model: &str) -> Result<Option<Self>, Error> {
        Self::open_with(model, None)
    }

    /// Slow work is done only if there is a `progress` to report it to.
    fn open_with(model: &str, progress: Option<&Progress>) -> Result<Option<Self>, Error> {
        let store = Store::new()?;
        Ok(match Origin::of(model)? {
            Origin::Catalogue(model) => store.pinned(model, progress)?.map(Self::new),
            Origin::Folder(folder) => store.local(folder, progress)?.map(Self::new),
            #[cfg(feature = "fastembed")]
            Origin::Fastembed(name) => onnx::Onnx::named(name, progress)?.map(Self::new),
            #[cfg(feature = "fastembed")]
            Origin::Onnx(file) => Some(Self::new(onnx::Onnx::local(&file, &store)?)),
            #[cfg(not(feature = "fastembed"))]
            Origin::Fastembed(name) => return Err(Error::NeedsFastembed { model: name.into() }),
            #[cfg(not(feature = "fastembed"))]
            Origin::Onnx(file) => {
                return Err(Error::NeedsFastembed { model: file.display().to_string() });
            }
        })
    }

    fn new(backend: impl Backend + 'static) -> Self {
        Self(Box::new(backend))
    }

    /// Names the weights behind the vectors. The same files give the same identity wherever they lie.
    pub fn identity(&self) -> &str {
        self.0.identity()
    }

    /// The converted file; an ONNX model has none. Copied into another machine's
    /// `SKILLROUTE_MODEL_CACHE`, it spares the download, if the processor is of the same kind.
    pub fn converted_file(&self) -> Option<&Path> {
        Some(&self.0.as_native()?.path)
    }

    /// The length of a vector.
    pub fn dimension(&self) -> usize {
        self.0.dimension()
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

    /// For the benchmark: runs only the integer products of `tokens` tokens, and returns how many
    /// multiplications they hold.
    #[doc(hidden)]
    pub fn run_products_alone(&self, tokens: usize) -> Option<usize> {
        let native = self.0.as_native()?;
        Some(native.model.network.run_products_alone(&native.file, tokens))
    }
}

impl fmt::Debug for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Encoder").field(&self.identity()).finish()
    }
}
