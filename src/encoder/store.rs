//! The folder of converted models: finds one there, or makes it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use super::Error;
use super::catalogue::CatalogueModel;
use super::convert::convert;
use super::file::{VERSION, Writer, lock};
use super::hub::Hub;
use super::kernels::linear::Kernel;
use super::native::Native;
use super::source::{FILES, OPTIONAL_FILES, Source, pinned_identity};
use crate::dirs;
use crate::progress::{Progress, Unit};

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

    /// A catalogue model. Without `progress`, it is neither downloaded nor converted.
    pub fn pinned(
        &self,
        model: &CatalogueModel,
        progress: Option<&Progress>,
    ) -> Result<Option<Native>, Error> {
        self.load_or_convert(&pinned_identity(model), progress, |progress| {
            Ok(Source::pinned(model, Hub::from_env()?.fetch(model, progress)?))
        })
    }

    /// The model in `folder`. Without `progress`, it is not converted.
    pub fn local(
        &self,
        folder: &Path,
        progress: Option<&Progress>,
    ) -> Result<Option<Native>, Error> {
        let identity = self.identify(folder, &FILES)?;
        self.load_or_convert(&identity.clone(), progress, |_| Source::local(folder, identity))
    }

    /// The identity of `files`, which are read only if they have changed since the last time.
    pub fn identify(&self, folder: &Path, files: &[&str]) -> Result<String, Error> {
        let note = self.note_path(folder, files);
        if let Some(identity) =
            fs::read(&note).ok().and_then(|json| serde_json::from_slice(&json).ok())
        {
            return Ok(identity);
        }
        let identity = Source::identify(folder, files)?;
        // Without the note, the files are just read again next time.
        let _ = fs::create_dir_all(&self.folder)
            .and_then(|()| fs::write(note, serde_json::to_vec(&identity)?));
        Ok(identity)
    }

    fn load(&self, identity: &str) -> Option<Native> {
        let native = Native::open(&self.model_path(identity))?;
        (native.model.identity == identity && native.model.network.kernel == self.kernels[0])
            .then_some(native)
    }

    fn load_or_convert(
        &self,
        identity: &str,
        progress: Option<&Progress>,
        source: impl FnOnce(&Progress) -> Result<Source, Error>,
    ) -> Result<Option<Native>, Error> {
        match (self.load(identity), progress) {
            (None, Some(progress)) => {
                self.convert(identity, progress, || source(progress)).map(Some)
            }
            (loaded, _) => Ok(loaded),
        }
    }

    fn convert(
        &self,
        identity: &str,
        progress: &Progress,
        source: impl FnOnce() -> Result<Source, Error>,
    ) -> Result<Native, Error> {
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
    fn note_path(&self, folder: &Path, files: &[&str]) -> PathBuf {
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
        let stamps: Vec<_> = files.iter().chain(&OPTIONAL_FILES).map(stamp).collect();
        let key = format!("{:?}{stamps:?}", folder.canonicalize().ok());
        self.folder.join(format!("folder-{:032x}.json", xxh3_128(key.as_bytes())))
    }
}
