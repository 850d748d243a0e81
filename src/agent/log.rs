//! The run log: one JSON line for each request, with its decision and outcome.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Outcome, ToolUse};
use crate::Decision;
use crate::llm::Secrets;

const FORMAT_VERSION: u32 = 1;

/// The run log cannot be opened or written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write the run log {}", path.display())]
pub struct LogError {
    path: PathBuf,
    source: io::Error,
}

/// A file that any number of processes append to.
#[derive(Debug)]
pub struct RunLog {
    path: PathBuf,
    secrets: Secrets,
}

impl RunLog {
    /// Makes sure that `path` can be written. A new file is readable by its owner alone.
    pub fn open(path: &Path, secrets: Secrets) -> Result<Self, LogError> {
        let log = Self { path: path.to_owned(), secrets };
        log.file().map_err(|source| log.failure(source))?;
        Ok(log)
    }

    /// Adds one line. File contents and command output stay out of it.
    pub fn append(
        &self,
        request: &str,
        decision: &Decision,
        outcome: &Outcome,
    ) -> Result<(), LogError> {
        let brief = |ToolUse { name, input, status, .. }: &ToolUse| {
            let target = input.get("command").or(input.get("path"));
            json!({"name": name, "target": target, "status": status})
        };
        let mut summary = json!(outcome);
        summary["tool_calls"] = outcome.tool_calls.iter().map(brief).collect();
        self.secrets.hide_in(&mut summary);
        let line = Line {
            version: FORMAT_VERSION,
            timestamp: format!("{:.3}", jiff::Timestamp::now()),
            request: &self.secrets.hide(request),
            route: decision,
            outcome: summary,
        };
        self.write(&line).map_err(|source| self.failure(source))
    }

    /// Opened anew for each line, because an editor that saves a label replaces the file.
    fn file(&self) -> io::Result<File> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.read(true).append(true).create(true).open(&self.path)
    }

    fn write(&self, line: &Line) -> io::Result<()> {
        let mut file = self.file()?;
        file.lock()?;
        // An editor or a crash may have left the last line open.
        let mut last = [b'\n'];
        if file.metadata()?.len() > 0 {
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
        }
        let mut bytes = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
        serde_json::to_writer(&mut bytes, line)?;
        bytes.push(b'\n');
        file.write_all(&bytes)
    }

    fn failure(&self, source: io::Error) -> LogError {
        LogError { path: self.path.clone(), source }
    }
}

#[derive(serde::Serialize)]
struct Line<'a> {
    version: u32,
    timestamp: String,
    request: &'a str,
    route: &'a Decision,
    outcome: Value,
}
