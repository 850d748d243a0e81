//! The folder of converted models: finds one there, or makes it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use super::Error;
use super::catalogue::{self, CatalogueModel};
use super::convert::convert;
use super::file::{VERSION, Writer, lock};
use super::hub::Hub;
use super::kernels::linear::Kernel;
use super::native::Native;
use super::source::{FILES, OPTIONAL_FILES, Source, pinned_identity};
use crate::dirs;
use crate::progress::{Progress, Unit};

/// Where a model's files come from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Catalogue(&'static CatalogueModel),
    Folder(&'a Path),
}

impl<'a> Origin<'a> {
    /// A catalogue name comes first, so that a folder in the working directory cannot stand in for it.
    pub fn of(model: &'a str) -> Result<Self, Error> {
        match catalogue::find(model) {
            Some(model) => Ok(Self::Catalogue(model)),
            None if Path::new(model).is_dir() => Ok(Self::Folder(Path::new(model))),
            None => Err(Error::Unknown { model: model.to_owned() }),
        }
    }
}

pub struct Store {
    folder: PathBuf,
    /// The kernels that may be used, best first.
    kernels: Vec<Kernel>,
}

impl Store {
    pub fn new() -> Result<Self, Error> {
        let mut kernels: Vec<_> = Kernel::usable().collect();
        if let Some(name) = std::env::var_os("SKILLROUTE_KERNEL").filter(|name| !name.is_empty()) {
            let usable = kernels.iter().map(|kernel| kernel.name()).collect::<Vec<_>>().join(", ");
            kernels.retain(|kernel| name == kernel.name());
            if kernels.is_empty() {
                return Err(Error::Kernel { name: name.to_string_lossy().into(), usable });
            }
        }
        Ok(Self { folder: dirs::models()?, kernels })
    }

    /// The model, if it has been converted.
    pub fn find(&self, origin: Origin) -> Option<Native> {
        self.load(&match origin {
            Origin::Catalogue(model) => pinned_identity(model),
            Origin::Folder(folder) => fs::read_to_string(self.note_path(folder)).ok()?,
        })
    }

    /// Downloads and converts the model, as far as that is still needed.
    pub fn make(&self, origin: Origin, progress: &Progress) -> Result<Native, Error> {
        match origin {
            Origin::Catalogue(model) => {
                self.load_or_convert(&pinned_identity(model), progress, || {
                    Ok(Source::pinned(model, Hub::from_env()?.fetch(model, progress)?))
                })
            }
            Origin::Folder(folder) => {
                let note = self.note_path(folder);
                let source = Source::identify(folder, &FILES)?;
                let identity = source.identity.clone();
                let native = self.load_or_convert(&identity, progress, || Ok(source))?;
                // Without the note, the folder is just read again next time.
                let _ = fs::write(note, identity);
                Ok(native)
            }
        }
    }

    fn load(&self, identity: &str) -> Option<Native> {
        let native = Native::open(&self.model_path(identity))?;
        (native.model.identity == identity && native.model.network.kernel == self.kernels[0])
            .then_some(native)
    }

    fn load_or_convert(
        &self,
        identity: &str,
        progress: &Progress,
        source: impl FnOnce() -> Result<Source, Error>,
    ) -> Result<Native, Error> {
        if let Some(native) = self.load(identity) {
            return Ok(native);
        }
        let path = self.model_path(identity);
        let unwritable = |source| Error::Cache {
            path: path.clone(),
            variable: "SKILLROUTE_MODEL_CACHE",
            source,
        };
        let _lock = lock(&path.with_extension("lock")).map_err(unwritable)?;
        // Another process may have done the work while this one waited.
        if let Some(native) = self.load(identity) {
            return Ok(native);
        }
        let source = source()?;
        let partial = path.with_extension("partial");
        let mut writer = Writer::create(&partial).map_err(unwritable)?;
        progress.step("converting the model", Unit::Items, 0, 1);
        let written = convert(&source, self.kernels[0], &mut writer).and_then(|model| {
            writer.finish(&model).and_then(|()| fs::rename(&partial, &path)).map_err(unwritable)
        });
        progress.step("converting the model", Unit::Items, 1, 1);
        written.inspect_err(|_| drop(fs::remove_file(&partial)))?;
        self.load(identity).ok_or_else(|| unwritable(io::Error::other("it cannot be read back")))
    }

    fn model_path(&self, identity: &str) -> PathBuf {
        self.folder.join(format!("{identity}.{}.v{VERSION}.model", self.kernels[0].name()))
    }

    /// The file that holds a folder's identity. Its name changes when any of the folder's files does.
    fn note_path(&self, folder: &Path) -> PathBuf {
        let stamp = |file: &&str| {
            let metadata = fs::metadata(folder.join(file)).ok()?;
            #[cfg(unix)]
            let changed = {
                use std::os::unix::fs::MetadataExt;
                (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
            };
            #[cfg(not(unix))]
            let changed = metadata.created().ok();
            Some((metadata.len(), metadata.modified().ok(), changed))
        };
        let stamps: Vec<_> = FILES.iter().chain(&OPTIONAL_FILES).map(stamp).collect();
        let key = format!("{:?}{stamps:?}", folder.canonicalize().ok());
        self.folder.join(format!("folder-{:032x}.identity", xxh3_128(key.as_bytes())))
    }
}
