//! The converted model on disk: flat arrays that are used where they lie, then a table of them.
//!
//! ```text
//! arrays, each at a multiple of 64 | table (postcard) | trailer
//! ```

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::marker::PhantomData;
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytemuck::{Pod, Zeroable};
use memmap2::Mmap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// Raise this when the layout or the conversion changes. It is part of the file's name.
pub const VERSION: u32 = 2;
const MAGIC: [u8; 8] = *b"skrmodel";
const ALIGNMENT: usize = 64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Trailer {
    magic: [u8; 8],
    table_offset: u64,
    table_checksum: u64,
    arrays_checksum: u64,
    /// The file's modification time, in seconds, for as long as nothing has written to it.
    sealed_at: u64,
}

/// Where an array of `T` lies in the file.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Array<T> {
    offset: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<T> Array<T> {
    pub fn len(&self) -> usize {
        self.len
    }
}

/// Writes a model file. The first failure is kept, and reported by [`Writer::finish`].
pub struct Writer {
    file: BufWriter<File>,
    offset: usize,
    checksum: Xxh3,
    outcome: io::Result<()>,
}

impl Writer {
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = BufWriter::with_capacity(1 << 22, File::create(path)?);
        Ok(Self { file, offset: 0, checksum: Xxh3::new(), outcome: Ok(()) })
    }

    fn write(&mut self, bytes: &[u8]) {
        if self.outcome.is_ok() {
            self.outcome = self.file.write_all(bytes);
        }
        self.checksum.update(bytes);
        self.offset += bytes.len();
    }

    pub fn array<T: Pod>(&mut self, values: &[T]) -> Array<T> {
        self.array_in_parts([values])
    }

    /// Writes one array without holding all of it in memory.
    pub fn array_in_parts<T: Pod>(
        &mut self,
        parts: impl IntoIterator<Item = impl AsRef<[T]>>,
    ) -> Array<T> {
        self.write(&[0; ALIGNMENT][..self.offset.next_multiple_of(ALIGNMENT) - self.offset]);
        let offset = self.offset;
        for part in parts {
            self.write(bytemuck::cast_slice(part.as_ref()));
        }
        Array { offset, len: (self.offset - offset) / size_of::<T>(), element: PhantomData }
    }

    pub fn finish(mut self, table: &impl Serialize) -> io::Result<()> {
        self.outcome?;
        let table = postcard::to_stdvec(table).map_err(io::Error::other)?;
        let trailer = Trailer {
            magic: MAGIC,
            table_offset: self.offset as u64,
            table_checksum: xxh3_64(&table),
            arrays_checksum: self.checksum.digest(),
            // In the past, so that any write changes it; even, for file systems that round.
            sealed_at: SystemTime::UNIX_EPOCH
                .elapsed()
                .unwrap_or_default()
                .as_secs()
                .saturating_sub(4)
                & !1,
        };
        self.file.write_all(&table)?;
        self.file.write_all(bytemuck::bytes_of(&trailer))?;
        let file = self.file.into_inner()?;
        // Where times cannot be set, opening falls back on the checksum.
        let _ = file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(trailer.sealed_at));
        file.sync_all()
    }
}

/// An open model file.
pub struct Reader {
    file: File,
    map: Mmap,
}

impl Reader {
    /// The file and its table, or `None` if it is missing or damaged.
    ///
    /// The arrays are read and checked only if the file was copied or written to since it was made.
    pub fn open<T: DeserializeOwned>(path: &Path) -> Option<(Self, T)> {
        let file = File::open(path).ok()?;
        // SAFETY: model files are only ever replaced by renaming, never changed in place.
        let map = unsafe { Mmap::map(&file) }.ok()?;
        let (content, trailer) = map.split_last_chunk::<{ size_of::<Trailer>() }>()?;
        let trailer: Trailer = bytemuck::pod_read_unaligned(trailer);
        let table = content.get(usize::try_from(trailer.table_offset).ok()?..)?;
        if trailer.magic != MAGIC || xxh3_64(table) != trailer.table_checksum {
            return None;
        }
        let sealed_at =
            SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(trailer.sealed_at))?;
        if file.metadata().and_then(|metadata| metadata.modified()).ok() != Some(sealed_at) {
            if checksum(&file, trailer.table_offset).ok()? != trailer.arrays_checksum {
                return None;
            }
            // A read-only copy is simply checked again next time.
            let _ = file.set_modified(sealed_at);
        }
        let table = postcard::from_bytes(table).ok()?;
        Some((Self { file, map }, table))
    }

    pub fn get<T: Pod>(&self, array: &Array<T>) -> &[T] {
        bytemuck::cast_slice(&self.map[array.offset..][..array.len * size_of::<T>()])
    }

    /// Copies the part of a large, sparsely used array that starts at `start`.
    ///
    /// Touching the map would fault in the neighbouring pages too, at a cost in time and memory.
    pub fn read<T: Pod>(&self, array: &Array<T>, start: usize, out: &mut [T]) {
        #[cfg(unix)]
        {
            use std::os::unix::fs::FileExt;
            let offset = (array.offset + start * size_of::<T>()) as u64;
            if self.file.read_exact_at(bytemuck::cast_slice_mut(out), offset).is_ok() {
                return;
            }
        }
        out.copy_from_slice(&self.get(array)[start..][..out.len()]);
    }
}

fn checksum(mut file: &File, len: u64) -> io::Result<u64> {
    file.rewind()?;
    let mut hasher = Xxh3::new();
    for_each_block(file.take(len), |block| hasher.update(block))?;
    Ok(hasher.digest())
}

/// Hands all of `reader` to `visit`, a block at a time.
pub fn for_each_block(mut reader: impl Read, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
    let mut block = vec![0; 1 << 18];
    loop {
        match reader.read(&mut block)? {
            0 => return Ok(()),
            len => visit(&block[..len]),
        }
    }
}

/// Waits for sole use of `path`. The lock ends with the returned file, or with the process.
pub fn lock(path: &Path) -> io::Result<File> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    let file = File::options().create(true).append(true).open(path)?;
    file.lock()?;
    Ok(file)
}
