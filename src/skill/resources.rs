//! The files that come with a skill. Nothing outside its folder is ever listed or read.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

use super::Skill;

/// The largest resource that is read, in bytes.
pub const MAX_RESOURCE_BYTES: u64 = 16 << 20;
const MAX_LISTED: usize = 10_000;
/// The folders in which a skill keeps its own files.
pub(crate) const RESOURCE_FOLDERS: [&str; 3] = ["references", "assets", "scripts"];

/// Why a resource cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ResourceError {
    /// The skill has no such file.
    #[error("the skill has no file {0}")]
    NotFound(String),
    /// The path leads out of the skill's folder, or to a hidden file.
    #[error("{0} is outside the skill's folder, or hidden")]
    Outside(String),
    /// The file is over [`MAX_RESOURCE_BYTES`].
    #[error("{0} is over the size limit of {limit} MiB", limit = MAX_RESOURCE_BYTES >> 20)]
    TooLarge(String),
    /// The system refused.
    #[error("cannot read {0}")]
    Io(String, #[source] io::Error),
}

/// Whether a file or folder of this name is tooling or private, and so no part of any skill.
pub(crate) fn is_private_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
        || ["node_modules", "__pycache__", "__MACOSX", "site-packages"]
            .iter()
            .any(|private| name == *private)
}

/// Whether a relative path only goes down, through nothing private.
fn stays_inside(relative: &Path) -> bool {
    relative.components().all(|part| match part {
        Component::Normal(name) => !is_private_name(name),
        other => other == Component::CurDir,
    })
}

impl Skill {
    /// The files beside the SKILL.md, as sorted `/`-separated relative paths.
    pub fn resources(&self) -> Vec<String> {
        let Some(folder) = self.folder() else { return Vec::new() };
        let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
        let entries = walk.filter_entry(|entry| !is_private_name(entry.file_name())).flatten();
        let files = entries.filter(|entry| entry.path() != self.path).filter_map(|entry| {
            let parts = entry.path().strip_prefix(folder).ok()?.iter().map(OsStr::to_str);
            let relative = parts.collect::<Option<Vec<_>>>()?.join("/");
            let kind = entry.file_type();
            (kind.is_file() || (kind.is_symlink() && self.resource_path(&relative).is_ok()))
                .then_some(relative)
        });
        let mut files: Vec<String> = files.take(MAX_LISTED).collect();
        files.sort_unstable();
        files
    }

    /// Where one file of the skill's folder really lies, with every link resolved.
    pub fn resource_path(&self, relative: &str) -> Result<PathBuf, ResourceError> {
        let not_found = || ResourceError::NotFound(relative.to_owned());
        let outside = || ResourceError::Outside(relative.to_owned());
        let folder = self.folder().ok_or_else(not_found)?;
        if !stays_inside(Path::new(relative)) {
            return Err(outside());
        }
        let resolve = |path: &Path| {
            path.canonicalize().map_err(|error| match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => not_found(),
                _ => ResourceError::Io(relative.to_owned(), error),
            })
        };
        let named = folder.join(relative);
        let real = resolve(&named)?;
        // The skill's own file may be a link: loading has already seen that it is a skill.
        if named != self.path && !real.strip_prefix(resolve(folder)?).is_ok_and(stays_inside) {
            return Err(outside());
        }
        if real.is_file() { Ok(real) } else { Err(not_found()) }
    }

    /// Reads one file of the skill's folder. Nothing outside it can be read, through `..` or a link.
    pub fn read_resource(&self, relative: &str) -> Result<Vec<u8>, ResourceError> {
        let path = self.resource_path(relative)?;
        let failed = |error| ResourceError::Io(relative.to_owned(), error);
        if fs::metadata(&path).map_err(failed)?.len() > MAX_RESOURCE_BYTES {
            return Err(ResourceError::TooLarge(relative.to_owned()));
        }
        fs::read(path).map_err(failed)
    }
}
