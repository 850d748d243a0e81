//! Turns a finished journal into the format that was asked for.

mod columns;
mod parquet;
pub(super) mod sheet;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};

use super::error::Error;
use super::input::{is_stream, parquet::Stored, plain_extension};

/// How classified rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    /// One JSON object a line, with the decision under "route"
    Jsonl,
    /// Comma-separated, for spreadsheets
    Csv,
    /// Tab-separated, for spreadsheets
    Tsv,
    /// Apache Parquet
    Parquet,
}

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Zstd,
}

/// Where the output goes, and in what form.
pub(super) struct Target {
    /// `-` is standard output.
    pub path: PathBuf,
    pub format: OutputFormat,
    compression: Option<Compression>,
}

impl Target {
    pub fn new(path: Option<&Path>, format: Option<OutputFormat>) -> Result<Self, Error> {
        let path = path.unwrap_or(Path::new("-")).to_owned();
        let format = match (format, &*plain_extension(&path)) {
            (Some(format), _) => format,
            (None, "" | "jsonl" | "ndjson" | "json") => OutputFormat::Jsonl,
            (None, "csv") => OutputFormat::Csv,
            (None, "tsv") => OutputFormat::Tsv,
            (None, "parquet") => OutputFormat::Parquet,
            (None, _) => return Err(Error::UnknownOutput(path)),
        };
        let compression = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("gz") => Some(Compression::Gzip),
            Some("zst" | "zstd") => Some(Compression::Zstd),
            _ => None,
        };
        Ok(Self { path, format, compression })
    }

    /// Whether the journal's lines are the output as they stand.
    pub fn is_journal(&self) -> bool {
        self.format == OutputFormat::Jsonl && self.compression.is_none()
    }

    pub fn create(&self) -> io::Result<Box<dyn Write + Send>> {
        Ok(if self.path == Path::new("-") {
            Box::new(io::stdout())
        } else {
            Box::new(File::create(&self.path)?)
        })
    }

    /// Writes the rows of `journal`. Given the `parquet` inputs, their columns keep their types.
    pub fn convert(&self, journal: &File, parquet: Option<&[Stored]>) -> io::Result<()> {
        let write = |sink: &mut (dyn Write + Send)| match self.format {
            OutputFormat::Jsonl => io::copy(&mut rewound(journal)?, sink).map(drop),
            OutputFormat::Csv => sheet::write(journal, b',', sink),
            OutputFormat::Tsv => sheet::write(journal, b'\t', sink),
            OutputFormat::Parquet => parquet::write(journal, parquet, sink),
        };
        let mut sink = self.create()?;
        match self.compression {
            None => write(&mut sink)?,
            Some(Compression::Gzip) => {
                let mut encoder = flate2::write::GzEncoder::new(&mut sink, Default::default());
                write(&mut encoder)?;
                encoder.finish()?;
            }
            Some(Compression::Zstd) => {
                let mut encoder = zstd::Encoder::new(&mut sink, 0)?;
                write(&mut encoder)?;
                encoder.finish()?;
            }
        }
        sink.flush()?;
        // The journal is about to go, so the output must be on disk.
        if is_stream(&self.path) {
            return Ok(());
        }
        File::options().append(true).open(&self.path)?.sync_all()
    }
}

fn rewound(mut journal: &File) -> io::Result<impl BufRead> {
    journal.rewind()?;
    Ok(BufReader::with_capacity(64 << 10, journal))
}
