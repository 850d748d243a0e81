//! The index file: a checked header, then flat arrays that are used where they lie.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use bytemuck::Pod;
use memmap2::{Mmap, MmapMut};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::{Damage, Header};

const MAGIC: [u8; 8] = *b"SKRINDEX";
/// Goes up when the layout changes, or the way in which text becomes terms or vectors.
pub(super) const VERSION: u32 = 1;
/// The magic, the version, the table's length and the table's checksum.
const PREAMBLE_BYTES: usize = 24;
const ALIGNMENT: usize = 64;
/// Checking the arrays of a larger file would take longer than routing a request.
const LARGEST_FULLY_CHECKED_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub(super) enum Section {
    Text,
    Records,
    Problems,
    Dictionary,
    Postings,
    Tokens,
    Extents,
    VectorKeys,
    VectorScales,
    VectorValues,
    Placements,
    Centres,
    Links,
    Loose,
    Examples,
    Classes,
    ClassVectors,
    ClassTerms,
}

/// The bytes of each [`Section`], in order.
pub(super) type Sections<'a> = [&'a [u8]; Section::ClassTerms as usize + 1];

#[derive(Serialize, Deserialize)]
struct Table {
    header: Header,
    lengths: [usize; Section::ClassTerms as usize + 1],
    checksum: u64,
}

/// An index ready to be written.
pub(super) struct Draft<'a> {
    head: Vec<u8>,
    sections: Sections<'a>,
}

impl<'a> Draft<'a> {
    pub fn new(header: Header, sections: Sections<'a>) -> io::Result<Self> {
        let table =
            Table { header, lengths: sections.map(<[u8]>::len), checksum: checksum(sections) };
        let table = postcard::to_stdvec(&table).map_err(io::Error::other)?;
        let length = (table.len() as u32).to_le_bytes();
        let head =
            [&MAGIC[..], &VERSION.to_le_bytes(), &length, &xxh3_64(&table).to_le_bytes(), &table];
        Ok(Self { head: head.concat(), sections })
    }

    fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let padding =
            |piece: &[u8]| &[0; ALIGNMENT][..piece.len().next_multiple_of(ALIGNMENT) - piece.len()];
        [&self.head[..]]
            .into_iter()
            .chain(self.sections)
            .flat_map(move |piece| [piece, padding(piece)])
    }

    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        self.pieces().try_for_each(|piece| out.write_all(piece))
    }

    pub fn in_memory(&self) -> io::Result<Mapped> {
        let mut map = MmapMut::map_anon(self.pieces().map(<[u8]>::len).sum())?;
        self.write(&mut map[..])?;
        Mapped::check(map.make_read_only()?).map_err(io::Error::other)
    }
}

fn checksum<'a>(sections: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let mut hasher = Xxh3::new();
    sections.into_iter().for_each(|section| hasher.update(section));
    hasher.digest()
}

/// An index file that has passed its checks.
pub(super) struct Mapped {
    map: Mmap,
    ranges: Vec<Range<usize>>,
    pub header: Header,
    /// Covers every section, so equal libraries have equal checksums.
    pub checksum: u64,
}

impl Mapped {
    pub fn open(path: &Path) -> Result<Self, Damage> {
        Self::of(&File::open(path)?)
    }

    pub fn of(file: &File) -> Result<Self, Damage> {
        // SAFETY: an index file is never written once it has its name. A commit renames a new file
        // over it, which leaves this mapping on the old one.
        Self::check(unsafe { Mmap::map(file) }?)
    }

    fn check(map: Mmap) -> Result<Self, Damage> {
        if !map.starts_with(&MAGIC[..map.len().min(MAGIC.len())]) {
            return Err(Damage::Foreign);
        }
        let preamble = map.get(..PREAMBLE_BYTES).ok_or(Damage::Truncated)?;
        let number =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        let version = number(&preamble[8..12]) as u32;
        if version != VERSION {
            return Err(Damage::Version(version));
        }
        let mut end = PREAMBLE_BYTES + number(&preamble[12..16]) as usize;
        let table = map.get(PREAMBLE_BYTES..end).ok_or(Damage::Truncated)?;
        if xxh3_64(table) != number(&preamble[16..]) {
            return Err(Damage::Corrupt);
        }
        let table: Table = postcard::from_bytes(table).map_err(|_| Damage::Corrupt)?;
        let mut ranges = Vec::new();
        for length in table.lengths {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start
                .checked_add(length)
                .filter(|&end| end <= map.len())
                .ok_or(Damage::Truncated)?;
            ranges.push(start..end);
        }
        let sections = ranges.iter().map(|range| &map[range.clone()]);
        if map.len() <= LARGEST_FULLY_CHECKED_BYTES && checksum(sections) != table.checksum {
            return Err(Damage::Corrupt);
        }
        Ok(Self { map, ranges, header: table.header, checksum: table.checksum })
    }

    #[inline]
    pub fn array<T: Pod>(&self, section: Section) -> &[T] {
        bytemuck::try_cast_slice(&self.map[self.ranges[section as usize].clone()]).unwrap_or(&[])
    }
}
