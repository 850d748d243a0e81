//! Fetches a model that is not pinned. The revision first downloaded is then kept.

use std::fs;
use std::path::PathBuf;

use reqwest::{Method, header};
use serde_json::Value;

use super::{Failure, Hub, folder_name, on_plain_thread, unwritable, without_credentials};
use crate::encoder::catalogue::{CatalogueModel, PinnedFile, Prefixes};
use crate::encoder::{Cause, Error};
use crate::progress::Progress;

impl Hub {
    fn main_ref(&self, repository: &str) -> PathBuf {
        self.cache.join(folder_name(repository)).join("refs/main")
    }

    /// The cached folder of `repository`, if it has all of `paths`. Its name is the revision.
    pub fn find_latest(&self, repository: &str, paths: &[&str]) -> Option<PathBuf> {
        let revision = fs::read_to_string(self.main_ref(repository)).ok()?;
        let snapshot =
            self.cache.join(folder_name(repository)).join("snapshots").join(revision.trim());
        paths.iter().all(|path| snapshot.join(path).is_file()).then_some(snapshot)
    }

    pub fn fetch_latest(
        &self,
        repository: &str,
        paths: &[&str],
        progress: &Progress,
    ) -> Result<PathBuf, Error> {
        if self.offline {
            return Err(Error::Offline { model: repository.into(), cache: self.cache.clone() });
        }
        let model = on_plain_thread(|| self.describe(repository, paths))?;
        let snapshot = self.fetch(&model, progress)?;
        let main = self.main_ref(repository);
        fs::create_dir_all(main.parent().unwrap_or(&main))
            .and_then(|()| fs::write(&main, &model.revision))
            .map_err(|source| unwritable(&main, source))?;
        Ok(snapshot)
    }

    /// Asks the hub for the newest revision and the size of each file.
    fn describe(&self, repository: &str, paths: &[&str]) -> Result<CatalogueModel, Error> {
        let failed =
            |url: &str, source: Cause| Error::Download { url: without_credentials(url), source };
        let ask = |method, url: &str| {
            self.request(method, url, 0).map_err(|failure| match failure {
                Failure::Passing(cause) | Failure::Refused(cause) => failed(url, cause),
                Failure::Disk(cause) => failed(url, cause.into()),
            })
        };
        let url = format!("{}/api/models/{repository}", self.endpoint);
        let about: Value = ask(Method::GET, &url)?.json().unwrap_or_default();
        // The revision becomes a folder's name.
        let is_commit = |sha: &&str| sha.len() == 40 && sha.bytes().all(|b| b.is_ascii_hexdigit());
        let revision = about["sha"].as_str().filter(is_commit);
        let mut model = CatalogueModel {
            repository: repository.into(),
            revision: revision.ok_or_else(|| failed(&url, "it names no revision".into()))?.into(),
            about: String::new(),
            prefixes: Prefixes::default(),
            files: Vec::new(),
        };
        for &path in paths {
            let url = self.file_url(&model, path);
            let response = ask(Method::HEAD, &url)?;
            let length = response.headers().get(header::CONTENT_LENGTH);
            let bytes = length
                .and_then(|length| length.to_str().ok()?.parse().ok())
                .filter(|&bytes| bytes > 0);
            let bytes = bytes.ok_or_else(|| failed(&url, "the server gives no size".into()))?;
            model.files.push(PinnedFile { path: path.into(), bytes, sha256: String::new() });
        }
        Ok(model)
    }
}
