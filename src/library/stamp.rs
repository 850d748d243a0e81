//! What the file system says of a file without opening it.

use std::fs::Metadata;
use std::path::Path;

/// The same for every path to one file.
pub(super) type FileId = [u64; 2];

/// Differs after any write to a file, even one that restores its size and modification time.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Stamp {
    pub id: FileId,
    size: u64,
    modified_ns: i64,
    /// When the file's content or attributes last changed, which no program can set back.
    pub changed_ns: i64,
}

impl Stamp {
    #[cfg(unix)]
    pub fn new(_path: &Path, metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let nanoseconds =
            |seconds: i64, rest| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest);
        Self {
            id: [metadata.dev(), metadata.ino()],
            size: metadata.len(),
            modified_ns: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed_ns: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    #[cfg(not(unix))]
    pub fn new(path: &Path, metadata: &Metadata) -> Self {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let id = xxhash_rust::xxh3::xxh3_128(real.as_os_str().as_encoded_bytes());
        let age = metadata
            .modified()
            .ok()
            .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        let modified_ns = age.map_or(0, |age| age.as_nanos() as i64);
        Self { id: bytemuck::cast(id), size: metadata.len(), modified_ns, changed_ns: modified_ns }
    }
}
