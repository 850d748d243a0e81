//! Turns files of any format into one stream of JSON objects.

mod files;
mod lines;
pub(super) mod parquet;
mod source;
mod transcript;

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::error::{Context, Error};
use super::request::Finder;
use crate::table::Encoding;
pub(super) use files::{is_stream, plain_extension};
use source::Source;

/// How an input is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum InputFormat {
    /// One JSON object a line
    Jsonl,
    /// A table with a header, with any usual separator
    #[value(alias = "tsv")]
    Csv,
    /// Apache Parquet
    Parquet,
    /// One request a line
    Lines,
    /// A Claude Code or Codex session
    Transcript,
}

/// How to read inputs. The default works everything out from the files.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The name or dotted path of the field that holds the request.
    pub field: Option<String>,
    /// The format of every input.
    pub format: Option<InputFormat>,
    /// The encoding of text without a byte-order mark, if it is not UTF-8.
    pub encoding: Option<&'static Encoding>,
}

/// One row of an input.
pub(super) struct Record {
    /// Where the row starts, counted from 1. In Parquet, the row's number.
    pub line: u64,
    /// The row's fields as a JSON object. A line of JSON Lines is not yet checked to be one.
    pub json: String,
    /// Why the row cannot be trusted.
    pub fault: Option<String>,
}

type Records = Box<dyn Iterator<Item = io::Result<Record>>>;

/// The bytes of the inputs that have been read.
type Meter = Rc<Cell<u64>>;

/// The rows of several inputs, in order.
pub(super) struct Inputs {
    files: Vec<PathBuf>,
    options: ReadOptions,
    at: usize,
    source: Source,
    meter: Meter,
    size: Option<u64>,
    /// The Parquet files among those opened so far.
    parquet: Vec<parquet::Stored>,
}

impl Inputs {
    /// Opens files, folders or `-`. Each file is checked now, so that none stops a run halfway.
    pub fn open(paths: &[PathBuf], options: &ReadOptions) -> Result<Self, Error> {
        let files = files::list(paths, options)?;
        let meter = Meter::default();
        let source = Source::open(&files[0], options, &meter)?;
        for file in files[1..].iter().filter(|file| !is_stream(file)) {
            Source::open(file, options, &Meter::default())?;
        }
        let size = |file: &PathBuf| Some(file.metadata().ok().filter(|_| !is_stream(file))?.len());
        let (size, parquet) =
            (files.iter().map(size).sum(), Vec::from_iter(source.parquet.clone()));
        Ok(Self { files, options: options.clone(), at: 0, source, meter, size, parquet })
    }

    pub fn next(&mut self) -> Result<Option<Record>, Error> {
        loop {
            if let Some(record) = self.source.records.next() {
                return record.map(Some).reading(self.path());
            }
            let Some(file) = self.files.get(self.at + 1) else { return Ok(None) };
            self.source = Source::open(file, &self.options, &self.meter)?;
            self.parquet.extend(self.source.parquet.clone());
            self.at += 1;
        }
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Which of the [`files`](Self::files) the last record came from.
    pub fn position(&self) -> usize {
        self.at
    }

    pub fn path(&self) -> &Path {
        &self.files[self.at]
    }

    /// Finds the request in the last record.
    pub fn finder(&self) -> &Finder {
        &self.source.finder
    }

    /// The bytes read so far, and of how many if that is known.
    pub fn progress(&self) -> (u64, Option<u64>) {
        (self.meter.get(), self.size)
    }

    /// Once all has been read, the files again, if they are Parquet with the same columns.
    pub fn uniform_parquet(&self) -> Option<&[parquet::Stored]> {
        let alike = self.parquet.windows(2).all(|two| two[0].fields == two[1].fields);
        (alike && self.parquet.len() == self.files.len()).then_some(&self.parquet)
    }
}
