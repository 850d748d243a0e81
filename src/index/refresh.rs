//! Keeps an index in step with its library.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use xxhash_rust::xxh3::xxh3_64;

use super::build::{Built, Material};
use super::file::Mapped;
use super::learned::LearnedFiles;
use super::meaning::Known;
use super::store::Store;
use super::{Damage, Error, Header, Index, Model, background};
use crate::encoder::Encoder;
use crate::library::{Scan, Sources};
use crate::progress::Progress;

/// How stale a file's time can be, where times have fractions of a second and where they do not.
const FINE_TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);

/// What a refresh had to do.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Refresh {
    /// Whether the index was made anew.
    pub rebuilt: bool,
    /// How many skills went through the encoder.
    pub embedded: usize,
    /// The index's file.
    pub path: Option<std::path::PathBuf>,
    /// Why the index is only in memory, if it could not be saved.
    pub unsaved: Option<String>,
}

/// A library's files at one moment.
pub(crate) struct Survey {
    scan: Scan,
    learned: LearnedFiles,
}

impl Survey {
    pub fn of(sources: &Sources) -> Self {
        Self { scan: sources.scan(), learned: LearnedFiles::find(&sources.folders()) }
    }

    pub fn fingerprint(&self) -> u128 {
        let program =
            xxh3_64(background::SOURCE.as_bytes()) ^ xxh3_64(env!("CARGO_PKG_VERSION").as_bytes());
        self.scan.fingerprint() ^ (u128::from(program) << 64 | u128::from(self.learned.fingerprint))
    }

    /// Waits until the newest file's clock tick is over. An edit in that tick would leave the file's
    /// time as it is, so it must be read now; any later edit changes the fingerprint.
    fn settle(&self) {
        let Some(changed) = self.scan.last_change() else { return };
        let is_fine = changed.duration_since(UNIX_EPOCH).is_ok_and(|time| time.subsec_nanos() != 0);
        let age = SystemTime::now().duration_since(changed).unwrap_or_default();
        std::thread::sleep(if is_fine { FINE_TICK } else { COARSE_TICK }.saturating_sub(age));
    }
}

/// Says which index is wanted.
pub(crate) struct Wanted<'a> {
    pub sources: &'a Sources,
    /// The index's folder, if not the user's cache.
    pub folder: Option<&'a Path>,
    /// The encoder, and the name or folder that opens it.
    pub model: Option<(&'a Encoder, &'a str)>,
}

impl Wanted<'_> {
    fn identity(&self) -> Option<&str> {
        self.model.map(|(encoder, _)| encoder.identity())
    }

    fn store(&self) -> Result<Store, Error> {
        match self.folder {
            Some(folder) => Ok(Store::named(folder, self.model.is_some())),
            None => Ok(Store::cached(&self.sources.folders(), self.identity())?),
        }
    }

    /// Identifies the folders, so that an index of other ones, perhaps untrusted, never stands in.
    fn library(&self) -> u64 {
        xxh3_64(format!("{:?}", self.sources.folders()).as_bytes())
    }

    fn same_model(&self, file: &Mapped) -> bool {
        file.header.model.as_ref().map(|model| model.identity.as_str()) == self.identity()
    }

    /// The index as it is on disk, fresh or not.
    pub fn stored(&self) -> Option<Index> {
        let file = Mapped::open(&self.store().ok()?.path).ok()?;
        (self.same_model(&file) && file.header.library == self.library()).then(|| Index::new(file))
    }

    /// The index of the library as `survey` found it, made anew if the stored one is stale.
    ///
    /// Unless `must_save`, this never waits for another writer and never fails for want of a place
    /// to write: it makes the index in memory.
    pub fn fresh(
        &self,
        survey: &Survey,
        must_save: bool,
        progress: &Progress,
    ) -> Result<(Index, Refresh), Error> {
        let fingerprint = survey.fingerprint();
        let store = self.store();
        let mut refresh = Refresh {
            path: store.as_ref().ok().map(|store| store.path.clone()),
            ..Refresh::default()
        };
        let current = || self.stored().filter(|index| index.header().fingerprint == fingerprint);
        if let Some(index) = current() {
            return Ok((index, refresh));
        }
        let locked = store.and_then(|store| match store.lock(must_save) {
            Ok(lock) => Ok((store, lock)),
            Err(source) => Err(Error::Save { path: store.path, source }),
        });
        if let Some(index) = current() {
            return Ok((index, refresh));
        }
        let locked = if must_save { Ok(locked?) } else { locked };

        let built = self.build(survey, progress)?;
        let draft = built.draft().map_err(Error::Memory)?;
        (refresh.rebuilt, refresh.embedded) = (true, built.embedded());
        let saved = locked.and_then(|(store, lock)| {
            let committed = lock.map(|lock| store.commit(&draft, &lock)).transpose();
            committed.map_err(|source| Error::Save { path: store.path, source })
        });
        let file = match saved {
            Err(error) if must_save => return Err(error),
            Err(error) => {
                let cause = std::error::Error::source(&error)
                    .map_or(String::new(), |cause| format!(": {cause}"));
                refresh.unsaved = Some(format!("{error}{cause}"));
                None
            }
            Ok(file) => file,
        };
        let file = file.map_or_else(|| draft.in_memory(), Ok).map_err(Error::Memory)?;
        Ok((Index::new(file), refresh))
    }

    fn build(&self, survey: &Survey, progress: &Progress) -> Result<Built, Error> {
        survey.settle();
        let mut library = survey.scan.load();
        let (cases, threshold) = survey.learned.load(&library.skills, &mut library.problems);
        let store = self.store().ok().filter(|_| self.model.is_some());
        let own = store.as_ref().and_then(|store| Mapped::open(&store.path).ok());
        let donors =
            store.iter().filter(|_| own.is_none()).flat_map(Store::donors).collect::<Vec<_>>();
        let earlier: Vec<Index> = own
            .into_iter()
            .chain(donors)
            .filter(|file| self.same_model(file))
            .map(Index::new)
            .collect();
        let known: Known = earlier.iter().flat_map(Index::known_vectors).collect();
        let header = Header {
            library: self.library(),
            fingerprint: survey.fingerprint(),
            model: self.model.map(|(encoder, name)| Model {
                name: name.to_owned(),
                identity: encoder.identity().to_owned(),
            }),
            threshold,
            ..Header::default()
        };
        let encoder = self.model.map(|(encoder, _)| encoder);
        let material = Material {
            skills: &library.skills,
            cases: &cases,
            encoder,
            known: &known,
            progress,
            earlier: earlier.first(),
        };
        Ok(Built::new(&material, &library.problems, header)?)
    }
}

impl Index {
    /// The snapshot in `folder`, with no look at its library.
    pub(crate) fn frozen(folder: &Path, needs_vectors: bool) -> Result<Self, Error> {
        let path = Store::frozen(folder, needs_vectors).path;
        match Mapped::open(&path) {
            Ok(file) => Ok(Self::new(file)),
            Err(Damage::Unreadable(error)) if error.kind() == std::io::ErrorKind::NotFound => {
                Err(Error::Missing { folder: folder.to_owned() })
            }
            Err(damage) => Err(Error::Unusable { path, damage }),
        }
    }

    /// An index that is never saved.
    pub(crate) fn in_memory(material: &Material) -> Result<Self, Error> {
        let built = Built::new(material, &[], Header::default())?;
        built.draft().and_then(|draft| draft.in_memory()).map(Self::new).map_err(Error::Memory)
    }
}
