//! Where indexes are kept, and how one replaces another.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use xxhash_rust::xxh3::Xxh3;

use super::file::{Draft, Mapped};
use crate::dirs::{self, NoHome};

const WITH_VECTORS: &str = "skills.index";
const WORDS_ONLY: &str = "words.index";
/// Lists the folders that a cached index was made from, one to a line.
const FOLDERS: &str = "folders.txt";
/// How many other cached indexes are searched for vectors that can be used again.
const MOST_DONORS: usize = 4;

/// The place of one index.
pub(super) struct Store {
    pub path: PathBuf,
    /// The library's folders, if the index lies in the user's cache.
    cached_for: Option<String>,
}

/// The right to replace an index. The system releases it when the process ends, however it ends.
pub(super) struct Lock(#[expect(dead_code, reason = "held for its lock")] File);

impl Store {
    /// A folder that the user chose. Model-free strategies keep a file of their own in it.
    pub fn named(folder: &Path, with_vectors: bool) -> Self {
        Self {
            path: folder.join(if with_vectors { WITH_VECTORS } else { WORDS_ONLY }),
            cached_for: None,
        }
    }

    /// The newest index in `folder` that can serve.
    pub fn frozen(folder: &Path, needs_vectors: bool) -> Self {
        let (full, words) = (Self::named(folder, true), Self::named(folder, false));
        if !needs_vectors && modified(&words.path) > modified(&full.path) { words } else { full }
    }

    /// The user's cache, which has one folder for each library and model.
    pub fn cached(folders: &[&Path], model: Option<&str>) -> Result<Self, NoHome> {
        let list: String = folders.iter().map(|folder| format!("{}\n", folder.display())).collect();
        let mut hasher = Xxh3::new();
        [&list, model.unwrap_or("")].iter().for_each(|text| hasher.update(text.as_bytes()));
        let folder = dirs::cache()?.join("indexes").join(format!("{:016x}", hasher.digest()));
        Ok(Self { cached_for: Some(list), ..Self::named(&folder, model.is_some()) })
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    /// Takes the writer's lock. Without `wait`, gives `None` if another process has it.
    pub fn lock(&self, wait: bool) -> io::Result<Option<Lock>> {
        fs::create_dir_all(self.folder())?;
        let file = File::create(self.path.with_extension("lock"))?;
        match if wait { file.lock().map_err(fs::TryLockError::Error) } else { file.try_lock() } {
            Err(fs::TryLockError::WouldBlock) => return Ok(None),
            other => other?,
        }
        if let Some(list) = &self.cached_for {
            fs::write(self.folder().join(FOLDERS), list)?;
        }
        Ok(Some(Lock(file)))
    }

    /// Replaces the index in one step. A failure or a kill leaves the old one whole.
    pub fn commit(&self, draft: &Draft, _lock: &Lock) -> io::Result<Mapped> {
        // The name is fixed, so whatever a killed writer left is replaced and not added to.
        let partial = self.path.with_extension("partial");
        let write = || {
            let _ = fs::remove_file(&partial);
            let file = File::create_new(&partial)?;
            let mut out = BufWriter::new(&file);
            draft.write(&mut out)?;
            out.into_inner()?.sync_data()?;
            let mapped = Mapped::of(&file).map_err(io::Error::other)?;
            fs::rename(&partial, &self.path)?;
            Ok(mapped)
        };
        let committed = write().inspect_err(|_: &io::Error| drop(fs::remove_file(&partial)));
        self.sweep();
        committed
    }

    fn neighbours(&self) -> Vec<PathBuf> {
        let root = self.cached_for.as_ref().and_then(|_| self.folder().parent());
        let entries = root.and_then(|root| fs::read_dir(root).ok()).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|folder| folder != self.folder()).collect()
    }

    /// Other indexes, newest first. A project's library usually includes the user's own.
    pub fn donors(&self) -> impl Iterator<Item = Mapped> {
        let mut paths: Vec<_> =
            self.neighbours().iter().map(|folder| folder.join(WITH_VECTORS)).collect();
        paths.sort_by_cached_key(|path| std::cmp::Reverse(modified(path)));
        paths.into_iter().take(MOST_DONORS).filter_map(|path| Mapped::open(&path).ok())
    }

    /// Removes the cached indexes of libraries that are gone. Nothing needs them, so it cannot fail.
    fn sweep(&self) {
        for folder in self.neighbours() {
            let list = fs::read_to_string(folder.join(FOLDERS)).unwrap_or_default();
            // An unfinished list belongs to a writer at work.
            if list.ends_with('\n') && list.lines().any(|source| !Path::new(source).exists()) {
                let _ = fs::remove_dir_all(folder);
            }
        }
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}
