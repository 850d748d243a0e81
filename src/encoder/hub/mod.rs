//! Fetches a catalogue model into the cache that Hugging Face's own tools use.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::blocking::{Client, Response};
use reqwest::{Method, StatusCode, header};

use super::catalogue::{CatalogueModel, PinnedFile};
use super::file::lock;
use super::source::sha256;
use super::{Cause, Error};
use crate::progress::{Progress, Unit};
use crate::{dirs, net};

#[cfg(feature = "fastembed")]
mod latest;

const ATTEMPTS: u32 = 3;
const DEFAULT_TIMEOUT_SECONDS: u64 = 30;

/// The hub and its cache, as the `HF_*` variables describe them.
pub struct Hub {
    cache: PathBuf,
    endpoint: String,
    token: Option<String>,
    offline: bool,
    /// How long the server may stay silent.
    timeout: Duration,
}

/// Why one attempt at a file failed.
enum Failure {
    /// Another attempt may work.
    Passing(Cause),
    Refused(Cause),
    Disk(io::Error),
}

impl Hub {
    pub fn from_env() -> Result<Self, Error> {
        let text = |name| {
            Some(std::env::var(name).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
        };
        let home = dirs::home();
        let folder = |name| {
            let path = PathBuf::from(std::env::var_os(name).filter(|path| !path.is_empty())?);
            Some(match (path.strip_prefix("~"), &home) {
                (Ok(rest), Ok(home)) => home.join(rest),
                _ => path,
            })
        };
        let cache = (folder("HF_HUB_CACHE").or_else(|| folder("HUGGINGFACE_HUB_CACHE")))
            .or_else(|| Some(folder("HF_HOME")?.join("hub")))
            .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("huggingface/hub")));
        let is_on =
            |value: String| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str());
        let seconds =
            text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
        Ok(Self {
            cache: cache
                .map_or_else(|| home.map(|home| home.join(".cache/huggingface/hub")), Ok)?,
            endpoint: text("HF_ENDPOINT")
                .as_deref()
                .unwrap_or("https://huggingface.co")
                .trim_end_matches('/')
                .into(),
            token: text("HF_TOKEN"),
            offline: text("HF_HUB_OFFLINE").is_some_and(is_on),
            timeout: Duration::from_secs(seconds.map_or(DEFAULT_TIMEOUT_SECONDS, u64::from)),
        })
    }

    /// The folder that holds `model`, once every file in it matches its checksum.
    pub fn fetch(&self, model: &CatalogueModel, progress: &Progress) -> Result<PathBuf, Error> {
        let repository = folder_name(&model.repository);
        let snapshot = self.cache.join(&repository).join("snapshots").join(&model.revision);
        let is_missing = |file: &&PinnedFile| !is_whole(&snapshot.join(&file.path), file);
        let missing: Vec<_> = model.files.iter().filter(is_missing).collect();
        if missing.is_empty() {
            return Ok(snapshot);
        }
        if self.offline {
            return Err(Error::Offline {
                model: model.name().to_owned(),
                cache: self.cache.clone(),
            });
        }
        let lock_path = self.cache.join(".locks").join(repository).join("skillroute.lock");
        let _lock = lock(&lock_path).map_err(|source| unwritable(&lock_path, source))?;
        let task = format!("downloading {}", model.name());
        let total: u64 = missing.iter().map(|file| file.bytes).sum();
        let download_all = || -> Result<(), Error> {
            let mut done = 0u64;
            for file in missing {
                // Another process may have fetched it while this one waited.
                if is_missing(&file) {
                    let report = |bytes: u64| {
                        progress.step(&task, Unit::Bytes, (done + bytes).min(total - 1), total)
                    };
                    self.download(model, file, &snapshot.join(&file.path), &report)?;
                }
                done += file.bytes;
            }
            Ok(())
        };
        let outcome = on_plain_thread(download_all);
        progress.step(&task, Unit::Bytes, total, total);
        outcome.map(|()| snapshot)
    }

    fn file_url(&self, model: &CatalogueModel, path: &str) -> String {
        format!("{}/{}/resolve/{}/{path}", self.endpoint, model.repository, model.revision)
    }

    /// Downloads beside `path`, carrying on from an earlier attempt, and renames what is verified.
    fn download(
        &self,
        model: &CatalogueModel,
        file: &PinnedFile,
        path: &Path,
        report: &dyn Fn(u64),
    ) -> Result<(), Error> {
        let url = self.file_url(model, &file.path);
        let partial = path.with_added_extension("incomplete");
        let mut attempt = 1;
        loop {
            match self.attempt(&url, file, &partial, report) {
                Ok(()) => {
                    return fs::rename(&partial, path).map_err(|source| unwritable(path, source));
                }
                Err(Failure::Passing(_)) if attempt < ATTEMPTS => {
                    std::thread::sleep(Duration::from_millis(250) * attempt);
                    attempt += 1;
                }
                Err(Failure::Passing(source) | Failure::Refused(source)) => {
                    return Err(Error::Download { url: without_credentials(&url), source });
                }
                Err(Failure::Disk(source)) => return Err(unwritable(&partial, source)),
            }
        }
    }

    fn attempt(
        &self,
        url: &str,
        file: &PinnedFile,
        partial: &Path,
        report: &dyn Fn(u64),
    ) -> Result<(), Failure> {
        let held = fs::metadata(partial).map_or(0, |metadata| metadata.len());
        let held = if held < file.bytes { held } else { 0 };
        let response = self.request(Method::GET, url, held)?;
        let mut done = if response.status() == StatusCode::PARTIAL_CONTENT { held } else { 0 };
        let mut out = fs::create_dir_all(partial.parent().unwrap_or(partial))
            .and_then(|()| {
                File::options()
                    .create(true)
                    .write(true)
                    .append(done > 0)
                    .truncate(done == 0)
                    .open(partial)
            })
            .map_err(Failure::Disk)?;
        let (mut body, mut block) = (response.take(file.bytes - done), vec![0; 1 << 18]);
        loop {
            report(done);
            let len = body.read(&mut block).map_err(|cause| Failure::Passing(cause.into()))?;
            if len == 0 {
                break;
            }
            out.write_all(&block[..len]).map_err(Failure::Disk)?;
            done += len as u64;
        }
        if !is_whole(partial, file) {
            fs::remove_file(partial).map_err(Failure::Disk)?;
            return Err(Failure::Passing(
                "what the server sent does not have the expected size and checksum".into(),
            ));
        }
        Ok(())
    }

    fn request(&self, method: Method, url: &str, from: u64) -> Result<Response, Failure> {
        let client: Client = net::client()
            .timeout(self.timeout)
            .build()
            .map_err(|cause| Failure::Refused(cause.into()))?;
        let mut request = client.request(method, url);
        if let Some(token) = &self.token {
            // reqwest drops this header when a redirect leaves the host.
            request = request.bearer_auth(token);
        }
        if from > 0 {
            request = request.header(header::RANGE, format!("bytes={from}-"));
        }
        let response =
            request.send().map_err(|cause| Failure::Passing(cause.without_url().into()))?;
        let status = response.status();
        let answer = format!("the server answered {status}");
        match status.as_u16() {
            200..300 => Ok(response),
            408 | 429 | 500.. => Err(Failure::Passing(answer.into())),
            401 | 403 => Err(Failure::Refused(format!("{answer}; check HF_TOKEN").into())),
            _ => Err(Failure::Refused(answer.into())),
        }
    }
}

/// Runs `work` outside any async runtime or thread pool that the caller may be on.
///
/// reqwest's blocking client panics within a runtime.
pub fn on_plain_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let outcome = std::thread::scope(|scope| scope.spawn(work).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn folder_name(repository: &str) -> String {
    format!("models--{}", repository.replace('/', "--"))
}

fn is_whole(path: &Path, file: &PinnedFile) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.len() == file.bytes)
        && (file.sha256.is_empty() || sha256(path).is_ok_and(|checksum| checksum == file.sha256))
}

fn unwritable(path: &Path, source: io::Error) -> Error {
    Error::Cache { path: path.to_owned(), variable: "HF_HUB_CACHE", source }
}

/// A mirror's address may hold a password, which must not reach a message.
fn without_credentials(url: &str) -> String {
    let Ok(mut url) = reqwest::Url::parse(url) else { return "from HF_ENDPOINT".into() };
    let _ = (url.set_username(""), url.set_password(None));
    url.into()
}
