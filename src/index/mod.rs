//! A library's on-disk snapshot: its terms, its vectors and what it has learned.
//!
//! `parts` and `exclusions` read a skill; `terms`, `meaning`, `head` and `graph` make the arrays; `build` and
//! `file` lay them out; `store` and `refresh` decide when and where. A [`Router`](crate::Router)
//! does all this by itself.

pub(crate) mod background;
mod build;
mod exclusions;
mod file;
mod graph;
pub(crate) mod head;
pub(crate) mod learned;
pub(crate) mod meaning;
pub(crate) mod parts;
mod refresh;
mod store;
pub(crate) mod terms;
pub(crate) mod vectors;

use std::io;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

pub(crate) use build::Material;
use file::{Mapped, Section};
use graph::Graph;
use head::Head;
use learned::Example;
pub use learned::{EXAMPLES_FILE, THRESHOLD_FILE};
use meaning::{Placement, Rows, Spread};
pub use refresh::Refresh;
pub(crate) use refresh::{Survey, Wanted};
use terms::{Extent, Posting, Term, Token};
use vectors::{Probe, Vectors, best};

use crate::skill::Problem;

/// Why there is no index to use.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A frozen snapshot was asked for where there is none.
    #[error("{0} holds no index for this strategy; make one with `skillroute index --skills DIR --index {0}`", folder.display())]
    Missing {
        /// The folder that was named.
        folder: PathBuf,
    },
    /// A frozen snapshot cannot be read.
    #[error("cannot use {}: {damage}; make it again with `skillroute index --skills DIR --index DIR`", path.display())]
    Unusable {
        /// The index's file.
        path: PathBuf,
        /// What is wrong with it.
        damage: Damage,
    },
    /// The index cannot be written.
    #[error("cannot save the index {} (free some space there, or name another folder with --index)", path.display())]
    Save {
        /// The index's file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// There is no room for the index in memory.
    #[error("cannot hold the index in memory")]
    Memory(#[source] io::Error),
    /// The skills cannot be embedded.
    #[error(transparent)]
    Encoder(#[from] crate::encoder::Error),
    /// There is no default place for the index.
    #[error(transparent)]
    NoHome(#[from] crate::dirs::NoHome),
}

/// What is wrong with an index file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Damage {
    /// It cannot be opened.
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    /// It is some other kind of file.
    #[error("it is not a skillroute index")]
    Foreign,
    /// It ends too soon.
    #[error("it is truncated")]
    Truncated,
    /// It does not match its checksum.
    #[error("it is corrupt")]
    Corrupt,
    /// Another release wrote it.
    #[error("it has format version {0}, and this program reads {ours}", ours = file::VERSION)]
    Version(u32),
}

/// What the index knows of a skill without reading its file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry<'a> {
    /// The skill's name.
    pub name: &'a str,
    /// The skill's description.
    pub description: &'a str,
    /// The skill's file.
    pub path: &'a Path,
    /// Whether only `/name` or `$name` may select it.
    pub explicit_only: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Model {
    /// The catalogue name or folder that opens it.
    pub name: String,
    pub identity: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Header {
    /// Stands for the library's folders.
    library: u64,
    /// Stands for the state of their files.
    pub fingerprint: u128,
    pub model: Option<Model>,
    pub threshold: Option<f32>,
    pub dimension: usize,
    pub rows: Rows,
    /// The cosines of unrelated texts under the model.
    pub unrelated: Spread,
    /// Vectors that have come or gone since the graph was built.
    churn: usize,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Record {
    /// The bounds of the name, description, triggers and path in the text.
    bounds: [u32; 5],
    explicit_only: u32,
}

/// How the nearest vectors are found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Search {
    /// Through the graph, if the index is large enough to have one.
    Fastest,
    Exact,
}

/// A snapshot. Skills are numbered in the order of their names.
///
/// Every lookup is bounded, so a file that is damaged past its checks cannot cause a panic.
pub(crate) struct Index {
    file: Mapped,
}

fn slice<T>(all: &[T], start: u32, end: u32) -> &[T] {
    all.get(start as usize..end as usize).unwrap_or(&[])
}

impl Index {
    fn new(file: Mapped) -> Self {
        Self { file }
    }

    fn item<T: Pod + Default>(&self, section: Section, at: usize) -> T {
        self.file.array(section).get(at).copied().unwrap_or_default()
    }

    pub fn header(&self) -> &Header {
        &self.file.header
    }

    /// Stands for everything in the index.
    pub fn checksum(&self) -> u64 {
        self.file.checksum
    }

    pub fn skill_count(&self) -> usize {
        self.file.array::<Record>(Section::Records).len()
    }

    fn field(&self, record: &Record, field: usize) -> &[u8] {
        slice(self.file.array(Section::Text), record.bounds[field], record.bounds[field + 1])
    }

    fn text(&self, skill: usize, field: usize) -> &str {
        str::from_utf8(self.field(&self.item(Section::Records, skill), field)).unwrap_or("")
    }

    pub fn name(&self, skill: usize) -> &str {
        self.text(skill, 0)
    }

    pub fn description(&self, skill: usize) -> &str {
        self.text(skill, 1)
    }

    pub fn triggers(&self, skill: usize) -> std::str::Lines<'_> {
        self.text(skill, 2).lines()
    }

    pub fn is_explicit_only(&self, skill: usize) -> bool {
        self.item::<Record>(Section::Records, skill).explicit_only != 0
    }

    pub fn entry(&self, skill: usize) -> Entry<'_> {
        #[cfg(unix)]
        let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(
            self.field(&self.item(Section::Records, skill), 3),
        );
        #[cfg(not(unix))]
        let path = self.text(skill, 3);
        Entry {
            name: self.name(skill),
            description: self.description(skill),
            path: Path::new(path),
            explicit_only: self.is_explicit_only(skill),
        }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        let records = self.file.array::<Record>(Section::Records);
        records.binary_search_by(|record| self.field(record, 0).cmp(name.as_bytes())).ok()
    }

    pub fn problems(&self) -> Vec<Problem> {
        serde_json::from_slice(self.file.array(Section::Problems)).unwrap_or_default()
    }

    pub fn term(&self, hash: u64) -> Option<Term> {
        let dictionary = self.file.array::<Term>(Section::Dictionary);
        dictionary.binary_search_by_key(&hash, |term| term.hash).ok().map(|at| dictionary[at])
    }

    pub fn postings(&self, term: &Term) -> &[Posting] {
        slice(self.file.array(Section::Postings), term.postings[0], term.postings[1])
    }

    pub fn extent(&self, skill: usize) -> Extent {
        self.item(Section::Extents, skill)
    }

    /// A skill's words in order, and those of its examples.
    pub fn tokens(&self, extent: &Extent) -> [&[Token]; 2] {
        let [start, middle, end] = extent.tokens;
        let tokens = self.file.array(Section::Tokens);
        [slice(tokens, start, middle), slice(tokens, middle, end)]
    }

    pub fn vectors(&self) -> Vectors<'_> {
        Vectors {
            values: self.file.array(Section::VectorValues),
            scales: self.file.array(Section::VectorScales),
            dimension: self.header().dimension,
        }
    }

    fn graph(&self) -> Option<Graph<'_>> {
        let graph = Graph {
            links: self.file.array(Section::Links),
            loose: self.file.array(Section::Loose),
        };
        (!graph.links.is_empty()).then_some(graph)
    }

    /// The skills nearest to `probe` that may fire by themselves, and the skills of the nearest
    /// examples: `most` of each, with the cosines.
    pub fn nearest_skills(
        &self,
        probe: &Probe,
        most: [usize; 2],
        search: Search,
    ) -> [Vec<(usize, f32)>; 2] {
        let (vectors, rows) = (self.vectors(), &self.header().rows);
        let (records, examples) = (self.file.array::<Record>(Section::Records), self.examples());
        let skill = |(row, cosine): (usize, f32)| {
            (records.get(row)?.explicit_only == 0).then_some((row, cosine))
        };
        let taught = |(row, cosine): (usize, f32)| {
            Some((examples.get(row.checked_sub(rows.examples.start)?)?.teaches()?, cosine))
        };
        if let Some(graph) = self.graph().filter(|_| search == Search::Fastest) {
            let found = graph.search(vectors, probe);
            return [
                best(found.iter().copied().filter_map(skill), most[0]),
                best(found.into_iter().filter_map(taught), most[1]),
            ];
        }
        let scan =
            |rows: &std::ops::Range<usize>| rows.clone().zip(vectors.dots(probe, rows.clone()));
        [
            best(scan(&rows.skills).filter_map(skill), most[0]),
            best(scan(&rows.examples).filter_map(taught), most[1]),
        ]
    }

    fn vector_keys(&self) -> &[u64] {
        self.file.array(Section::VectorKeys)
    }

    pub fn known_vectors(&self) -> impl Iterator<Item = (u64, (&[i8], f32))> {
        let Vectors { values, scales, dimension } = self.vectors();
        let keys = self.vector_keys().iter().copied();
        keys.zip(values.chunks(dimension.max(1)).zip(scales.iter().copied()))
    }

    pub fn placement(&self, row: usize) -> Placement {
        self.item(Section::Placements, row)
    }

    /// The mean of the sampled skills' vectors, and of the background requests'.
    pub fn centres(&self) -> (&[f32], &[f32]) {
        let centres = self.file.array(Section::Centres);
        centres.split_at(centres.len() / 2)
    }

    pub fn examples(&self) -> &[Example] {
        self.file.array(Section::Examples)
    }

    /// The classifier of the skills that have examples, if any has.
    pub fn head(&self) -> Option<Head<'_>> {
        let head = Head {
            classes: self.file.array(Section::Classes),
            vectors: self.file.array(Section::ClassVectors),
            terms: self.file.array(Section::ClassTerms),
            dimension: self.header().dimension,
        };
        (!head.classes.is_empty()).then_some(head)
    }
}
