//! Opens a router, and keeps it in step with its library.

use std::path::Path;
use std::sync::Arc;

use super::{Error, Options, Router};
use crate::encoder::{DEFAULT_MODEL, Encoder};
use crate::index::{Index, Refresh, Search, Survey, Wanted};
use crate::library::Sources;

/// What all the clones of a router share.
pub(super) struct Snapshot {
    pub options: Options,
    pub index: Index,
    pub encoder: Option<Arc<Encoder>>,
    pub refresh: Refresh,
}

impl Options {
    /// The folders that a router may use: without an untrusted project's, unless those are included.
    pub fn allowed_sources(&self) -> Result<Sources, Error> {
        let sources = self.sources()?;
        Ok(if self.include_untrusted { sources } else { sources.trusted() })
    }

    /// The model's name, such that it opens the model from any working folder.
    fn model_name(&self) -> String {
        let name = self.model.as_deref().unwrap_or(DEFAULT_MODEL);
        let folder = Path::new(name).canonicalize().ok().filter(|_| self.model.is_some());
        folder
            .and_then(|folder| folder.to_str().map(str::to_owned))
            .unwrap_or_else(|| name.to_owned())
    }

    fn frozen_folder(&self) -> Option<&Path> {
        self.index.as_deref().filter(|_| self.is_frozen())
    }

    fn with_wanted<T>(
        &self,
        sources: &Sources,
        encoder: Option<&Encoder>,
        work: impl FnOnce(Wanted) -> T,
    ) -> T {
        let name = self.model_name();
        work(Wanted {
            sources,
            folder: self.index.as_deref(),
            model: encoder.map(|encoder| (encoder, &*name)),
        })
    }

    /// The model to open, if the strategy needs one: the one named, or else a frozen index's own.
    fn model_for<'a>(&'a self, frozen: Option<&'a Index>) -> Option<&'a str> {
        let made_with =
            frozen.and_then(|index| index.header().model.as_ref()).map(|model| &*model.name);
        self.strategy
            .needs_model()
            .then(|| self.model.as_deref().or(made_with).unwrap_or(DEFAULT_MODEL))
    }

    fn open_encoder(&self, frozen: Option<&Index>) -> Result<Option<Arc<Encoder>>, Error> {
        Ok(self
            .model_for(frozen)
            .map(|model| Encoder::open(model, &self.progress))
            .transpose()?
            .map(Arc::new))
    }

    fn open_frozen(&self) -> Result<Option<Index>, Error> {
        Ok(self
            .frozen_folder()
            .map(|folder| Index::frozen(folder, self.strategy.needs_model()))
            .transpose()?)
    }
}

impl Router {
    /// Opens the library, fetching the model and refreshing the index as needed.
    ///
    /// This never waits for another process. If one is writing the index, or there is nowhere to
    /// write, the index is made in memory; [`last_refresh`](Self::last_refresh) tells.
    pub fn open(options: &Options) -> Result<Self, Error> {
        Self::open_with(options, false)
    }

    /// Like [`open`](Self::open), but waits its turn to write, and fails unless the index is saved.
    pub fn index(options: &Options) -> Result<Self, Error> {
        Self::open_with(options, true)
    }

    fn open_with(options: &Options, must_save: bool) -> Result<Self, Error> {
        if let Some(index) = options.open_frozen()? {
            let encoder = options.open_encoder(Some(&index))?;
            return Self::new(options, index, encoder, Refresh::default());
        }
        let sources = options.allowed_sources()?;
        let encoder = options.open_encoder(None)?;
        Self::fresh(options, &sources, &Survey::of(&sources), encoder, must_save)
    }

    fn fresh(
        options: &Options,
        sources: &Sources,
        survey: &Survey,
        encoder: Option<Arc<Encoder>>,
        must_save: bool,
    ) -> Result<Self, Error> {
        let (index, refresh) = options.with_wanted(sources, encoder.as_deref(), |wanted| {
            wanted.fresh(survey, must_save, &options.progress)
        })?;
        Self::new(options, index, encoder, refresh)
    }

    /// Opens what is on disk now, with no download, conversion or indexing.
    /// The router may be [stale](Self::is_stale); `None` means that nothing is ready.
    pub fn open_if_ready(options: &Options) -> Result<Option<Self>, Error> {
        let frozen = options.open_frozen()?;
        let encoder =
            match options.model_for(frozen.as_ref()).map(Encoder::open_if_ready).transpose()? {
                Some(None) => return Ok(None),
                ready => ready.flatten().map(Arc::new),
            };
        let index = match frozen {
            Some(index) => Some(index),
            None => {
                options.with_wanted(&options.allowed_sources()?, encoder.as_deref(), |wanted| {
                    wanted.stored()
                })
            }
        };
        index.map(|index| Self::new(options, index, encoder, Refresh::default())).transpose()
    }

    fn new(
        options: &Options,
        index: Index,
        encoder: Option<Arc<Encoder>>,
        refresh: Refresh,
    ) -> Result<Self, Error> {
        if let Some(threshold) =
            options.threshold.filter(|threshold| !(0.0..=1.0).contains(threshold))
        {
            return Err(Error::Threshold(threshold));
        }
        let made_with = index.header().model.as_ref().map_or("no model", |model| &model.identity);
        if let Some(encoder) = encoder.as_ref().filter(|encoder| encoder.identity() != made_with) {
            let folder = options.index.clone().unwrap_or_default();
            return Err(Error::OtherModel {
                folder,
                made_with: made_with.to_owned(),
                given: encoder.identity().to_owned(),
            });
        }
        let snapshot = Arc::new(Snapshot { options: options.clone(), index, encoder, refresh });
        Ok(Self {
            snapshot,
            threshold: options.threshold,
            top: options.top,
            search: Search::Fastest,
        })
    }

    /// The library as it is now, if that differs from the snapshot. A frozen index never differs.
    fn changes(&self) -> Result<Option<(Sources, Survey)>, Error> {
        let Snapshot { options, index, .. } = &*self.snapshot;
        if options.is_frozen() {
            return Ok(None);
        }
        let sources = options.allowed_sources()?;
        let survey = Survey::of(&sources);
        Ok((survey.fingerprint() != index.header().fingerprint).then_some((sources, survey)))
    }

    /// Whether the library has changed since the snapshot was made. Scans the folders.
    pub fn is_stale(&self) -> Result<bool, Error> {
        Ok(self.changes()?.is_some())
    }

    /// A router on the library as it is now, or `None` if nothing has changed.
    pub fn refreshed(&self) -> Result<Option<Self>, Error> {
        let Some((sources, survey)) = self.changes()? else { return Ok(None) };
        let fresh = Self::fresh(
            &self.snapshot.options,
            &sources,
            &survey,
            self.snapshot.encoder.clone(),
            false,
        )?;
        Ok(Some(Self { snapshot: fresh.snapshot, ..*self }))
    }

    /// What opening this router had to do to the index.
    pub fn last_refresh(&self) -> &Refresh {
        &self.snapshot.refresh
    }
}
