//! Why a run stops. A bad row is no error: it comes out marked.

use std::io;
use std::path::{Path, PathBuf};

use crate::table::FieldError;

/// Why a log cannot be classified or read back.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An input is missing, damaged or of a kind that is not read.
    #[error("cannot read {}", shown(.0))]
    Read(PathBuf, #[source] io::Error),
    /// The output, or a file beside it, cannot be written. `-` is standard output.
    #[error("cannot write {}", if .0 == Path::new("-") { "the output".into() } else { shown(.0) })]
    Write(PathBuf, #[source] io::Error),
    /// It is not clear which field holds the request.
    #[error("{}: {}; name the request's column with --field", shown(.0), .1)]
    Field(PathBuf, FieldError),
    /// A folder holds nothing to classify.
    #[error("{} holds no .jsonl, .csv, .tsv or .parquet files; name the files themselves", shown(.0))]
    EmptyFolder(PathBuf),
    /// The output's extension names no format.
    #[error("{}: end the name in .jsonl, .csv, .tsv or .parquet, or use --to", shown(.0))]
    UnknownOutput(PathBuf),
    /// Writing the output would change this input.
    #[error("the output would overwrite or join the input {}; write it elsewhere", shown(.0))]
    OverwritesInput(PathBuf),
    /// Another process is writing this output.
    #[error("another run is writing {}; wait for it, or write elsewhere", shown(.0))]
    Busy(PathBuf),
    /// The run cannot be continued, for the given reason.
    #[error("cannot resume {}: {}; run without --resume to start again", shown(.0), .1)]
    CannotResume(PathBuf, &'static str),
    /// Resuming was asked of a pipe.
    #[error("--resume needs files as input, and a file named with -o as output")]
    ResumeNeedsFiles,
    /// The file has no decisions in it.
    #[error("{} has no decisions; run `skillroute classify` on it first", shown(.0))]
    NotClassified(PathBuf),
}

fn shown(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// Names the file in an I/O error.
pub(super) trait Context<T> {
    fn reading(self, path: &Path) -> Result<T, Error>;
    fn writing(self, path: &Path) -> Result<T, Error>;
}

impl<T> Context<T> for io::Result<T> {
    fn reading(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Read(path.into(), cause))
    }

    fn writing(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Write(path.into(), cause))
    }
}
