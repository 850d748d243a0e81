//! Keeps finished rows as JSON Lines, from which a killed run carries on.
//!
//! The journal's whole lines are the only record of progress, so there is no checkpoint to fall out
//! of step with them. A stamp beside the output says which inputs and library they came from.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::classified::nested_decision;
use super::error::{Context, Error};
use super::input::{is_stream, parquet::Stored};
use super::job::{Job, Summary};
use super::json::{self, Object};
use super::output::Target;

const ROWS_SUFFIX: &str = ".skillroute-rows";
const STAMP_SUFFIX: &str = ".skillroute-resume";

pub(super) struct Journal {
    target: Target,
    store: Store,
}

enum Store {
    /// JSON Lines that go straight down a pipe.
    Stream(Box<dyn Write + Send>),
    /// Rows that wait to be converted for a pipe.
    Temporary(File),
    /// The output itself, or a file beside it.
    Kept(File, PathBuf),
}

impl Journal {
    /// Starts a journal, or reopens one and counts its rows into `summary`.
    pub fn open(
        job: &Job,
        target: Target,
        files: &[PathBuf],
        summary: &mut Summary,
    ) -> Result<Self, Error> {
        let output = target.path.clone();
        let (rows, stamp) = (beside(&output, ROWS_SUFFIX), beside(&output, STAMP_SUFFIX));
        for written in [&output, &rows, &stamp] {
            protect_inputs(written, &job.inputs, files)?;
        }
        let repeatable = !files.iter().any(|file| is_stream(file));
        if job.resume && (!repeatable || is_stream(&output)) {
            return Err(Error::ResumeNeedsFiles);
        }
        if is_stream(&output) {
            let store = match target.is_journal() {
                true => target.create().map(Store::Stream),
                false => tempfile::tempfile().map(Store::Temporary),
            };
            return Ok(Self { store: store.writing(&output)?, target });
        }
        if output.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into()).writing(&output);
        }

        let rows = if target.is_journal() { output.clone() } else { rows };
        let resuming = job.resume && stamp.exists();
        if job.resume && !resuming && output.metadata().is_ok_and(|file| file.len() > 0) {
            return Err(Error::CannotResume(output, "no unfinished run is writing it"));
        }
        let now = repeatable.then(|| Stamp::new(job, &target, files)).transpose()?;
        let mut file =
            File::options().read(true).append(true).create(true).open(&rows).writing(&output)?;
        // Some network file systems have no locks, which is no reason to stop.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::Busy(output));
        }
        if let Some(now) = now.as_ref().filter(|_| resuming) {
            let then = serde_json::from_slice(&fs::read(&stamp).reading(&stamp)?).ok();
            now.check(then).map_err(|why| Error::CannotResume(output.clone(), why))?;
            let whole = count_whole_rows(&mut file, summary).reading(&rows)?;
            file.set_len(whole).writing(&rows)?;
        } else {
            // In this order, a stamp never vouches for another run's rows.
            remove(&stamp)?;
            file.set_len(0).writing(&rows)?;
            if let Some(now) = now {
                fs::write(&stamp, json::encode(&now)).writing(&stamp)?;
            }
        }
        Ok(Self { target, store: Store::Kept(file, rows) })
    }

    pub fn append(&mut self, lines: &str) -> Result<(), Error> {
        let (sink, path): (&mut dyn Write, _) = match &mut self.store {
            Store::Stream(stream) => (stream, &self.target.path),
            Store::Temporary(file) => (file, &self.target.path),
            Store::Kept(file, path) => (file, &*path),
        };
        sink.write_all(lines.as_bytes()).and_then(|()| sink.flush()).writing(path)
    }

    /// Writes the output in its format, and clears away what resuming needed.
    pub fn finish(self, parquet: Option<&[Stored]>) -> Result<(), Error> {
        let output = &self.target.path;
        if let Store::Temporary(rows) | Store::Kept(rows, _) = &self.store
            && !self.target.is_journal()
        {
            self.target.convert(rows, parquet).writing(output)?;
        }
        if let Store::Kept(_, rows) = &self.store {
            remove(&beside(output, STAMP_SUFFIX))?;
            if rows != output {
                remove(rows)?;
            }
        }
        Ok(())
    }
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.writing(path),
    }
}

/// Refuses to write an input under any name, or into an input folder, where the next run would
/// take the output for more input.
fn protect_inputs(written: &Path, arguments: &[PathBuf], files: &[PathBuf]) -> Result<(), Error> {
    let handle = |path: &Path, standard: fn() -> io::Result<Handle>| {
        let handle = match path == Path::new("-") {
            true => standard().ok()?,
            false => Handle::from_path(Some(path).filter(|path| path.is_file())?).ok()?,
        };
        handle.as_file().metadata().ok()?.is_file().then_some(handle)
    };
    let same = handle(written, Handle::stdout).and_then(|written| {
        files.iter().find(|file| handle(file, Handle::stdin).as_ref() == Some(&written))
    });
    let folder = || std::path::absolute(written).ok()?.parent()?.canonicalize().ok();
    let around = folder().filter(|_| written != Path::new("-")).and_then(|folder| {
        arguments.iter().find(|input| input.canonicalize().is_ok_and(|at| folder.starts_with(at)))
    });
    same.or(around).map_or(Ok(()), |input| Err(Error::OverwritesInput(input.clone())))
}

/// Counts the rows up to the first that was cut short, and gives their length in bytes.
fn count_whole_rows(journal: &mut File, summary: &mut Summary) -> io::Result<u64> {
    journal.rewind()?;
    let (mut reader, mut line, mut length) = (BufReader::new(journal), Vec::new(), 0);
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        let row = str::from_utf8(&line).ok().and_then(|line| Object::parse(line).ok());
        let Some(outcome) = row.as_ref().and_then(nested_decision) else { break };
        summary.count(outcome.map(|decision| decision.skill.is_some()));
        length += line.len() as u64;
        line.clear();
    }
    Ok(length)
}

/// Everything that a journal's rows depend on.
#[derive(Serialize, Deserialize)]
struct Stamp {
    version: String,
    library: String,
    options: String,
    /// A hash of the inputs' bytes.
    inputs: String,
}

impl Stamp {
    fn new(job: &Job, target: &Target, files: &[PathBuf]) -> Result<Self, Error> {
        let mut hash = Xxh3::new();
        for file in files {
            add_file(file, &mut hash).reading(file)?;
        }
        let read = &job.read;
        let encoding = read.encoding.map(|encoding| encoding.name());
        Ok(Self {
            version: env!("CARGO_PKG_VERSION").into(),
            library: job.fingerprint.clone(),
            options: format!("{:?}", (&read.field, read.format, encoding, target.format)),
            inputs: format!("{:032x}", hash.digest128()),
        })
    }

    fn check(&self, then: Option<Self>) -> Result<(), &'static str> {
        let then = then.ok_or("its record of the run is damaged")?;
        let changes = [
            (self.version != then.version, "skillroute's version has changed"),
            (self.inputs != then.inputs, "the input has changed"),
            (self.library != then.library, "the library, the model or a setting has changed"),
            (self.options != then.options, "--field, --from, --to or --encoding has changed"),
        ];
        changes.into_iter().find(|(changed, _)| *changed).map_or(Ok(()), |(_, why)| Err(why))
    }
}

fn add_file(path: &Path, hash: &mut Xxh3) -> io::Result<()> {
    let (mut file, mut buffer) = (File::open(path)?, vec![0; 64 << 10]);
    hash.update(&file.metadata()?.len().to_le_bytes());
    while let read @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..read]);
    }
    Ok(())
}
