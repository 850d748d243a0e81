//! Remembers, between hook processes, what a conversation has been given.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_128;

use crate::dirs;

/// Claude Code purges its own transcripts after this long.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// One record in this many looks for expired ones, because that reads the whole folder.
const SWEEP_ONE_IN: u32 = 64;

/// A file in the cache with one line for each thing given. It holds nothing that the user typed.
#[derive(Debug)]
pub struct Conversation(PathBuf);

impl Conversation {
    /// The record of the conversation with this id, whether or not it exists yet.
    pub fn new(id: &str) -> Result<Self, dirs::NoHome> {
        let name = format!("{:032x}", xxh3_128(id.as_bytes()));
        Ok(Self(dirs::cache()?.join("conversations").join(name)))
    }

    /// Everything recorded so far.
    pub fn given(&self) -> Vec<String> {
        fs::read_to_string(&self.0).unwrap_or_default().lines().map(String::from).collect()
    }

    /// Adds to the record.
    pub fn record(&self, given: &[String]) -> io::Result<()> {
        let folder = self.0.parent().unwrap_or(&self.0);
        fs::create_dir_all(folder)?;
        let lines = given.join("\n") + "\n";
        File::options().create(true).append(true).open(&self.0)?.write_all(lines.as_bytes())?;
        if fastrand::u32(..SWEEP_ONE_IN) == 0 {
            sweep(folder)?;
        }
        Ok(())
    }

    /// Empties the record, so that each skill can be given again.
    pub fn forget(&self) {
        // Most conversations have no record.
        let _ = fs::remove_file(&self.0);
    }
}

fn sweep(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
