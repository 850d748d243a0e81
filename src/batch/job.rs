//! Streams rows through a selector, in order and in flat memory.

use std::path::PathBuf;

use serde::Serialize;

use super::cache::{Cached, Decided};
use super::error::Error;
use super::input::{Inputs, ReadOptions};
use super::journal::Journal;
use super::output::{OutputFormat, Target};
use super::row::{Mark, Row};
use crate::router::Selector;

/// Enough rows for each thread that waiting for the slowest one costs little.
const CHUNK_ROWS_A_THREAD: usize = 512;
/// Few enough that little paid work is lost when a run is killed.
const CHUNK_ROWS_FOR_LLM: usize = 64;
const CHUNK_BYTES: usize = 8 << 20;

/// What to classify, and where to write it.
///
/// ```no_run
/// use skillroute::{Options, Router, batch::Job};
///
/// let router = Router::open(&Options::with_skills("skills"))?;
/// let job = Job {
///     inputs: vec!["log.csv".into()],
///     output: Some("routed.parquet".into()),
///     fingerprint: router.fingerprint(),
///     ..Job::default()
/// };
/// let summary = job.run(&router, |_| {})?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// Files, folders, or `-` for standard input.
    pub inputs: Vec<PathBuf>,
    /// How to read them.
    pub read: ReadOptions,
    /// The file to write, instead of standard output.
    pub output: Option<PathBuf>,
    /// The output's format, instead of the one that its extension names.
    pub format: Option<OutputFormat>,
    /// Whether to continue an unfinished run.
    pub resume: bool,
    /// Changes whenever the selector's decisions could. A run resumes only under the same one.
    pub fingerprint: String,
}

/// What a run has done so far.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// The rows written.
    pub rows: u64,
    /// Of those, the rows for which a skill fired.
    pub matched: u64,
    /// The rows for which none did.
    pub unmatched: u64,
    /// The bad or empty rows.
    pub marked: u64,
    /// The line and cause of the first of them.
    pub first_mark: Option<String>,
    /// The rows that an earlier run had written.
    pub resumed: u64,
    /// The requests that were routed, repeats aside.
    pub computed: u64,
    /// The input bytes behind the rows written.
    #[serde(skip)]
    pub bytes_done: u64,
    /// The size of the inputs, unless one is a pipe.
    #[serde(skip)]
    pub bytes_total: Option<u64>,
}

impl Summary {
    /// Counts a row by whether a skill fired, or by its mark.
    pub(super) fn count(&mut self, outcome: Result<bool, impl ToString>) {
        self.rows += 1;
        match outcome {
            Ok(true) => self.matched += 1,
            Ok(false) => self.unmatched += 1,
            Err(mark) => {
                self.marked += 1;
                self.first_mark.get_or_insert_with(|| mark.to_string());
            }
        }
    }
}

#[derive(Default)]
struct Chunk {
    rows: Vec<Row>,
    /// One for each row that has a request.
    decisions: Vec<Result<Decided, String>>,
    bytes_done: u64,
}

impl Job {
    /// Classifies every row on the current rayon pool, telling `watch` as it goes.
    pub fn run(
        &self,
        selector: &dyn Selector,
        mut watch: impl FnMut(&Summary),
    ) -> Result<Summary, Error> {
        let target = Target::new(self.output.as_deref(), self.format)?;
        let mut inputs = Inputs::open(&self.inputs, &self.read)?;
        let mut summary = Summary { bytes_total: inputs.progress().1, ..Summary::default() };
        let mut journal = Journal::open(self, target, inputs.files(), &mut summary)?;
        summary.resumed = summary.rows;
        for _ in 0..summary.resumed {
            inputs.next()?;
        }

        let chunk_rows = match selector.spent() {
            Some(_) => CHUNK_ROWS_FOR_LLM,
            None => CHUNK_ROWS_A_THREAD * rayon::current_num_threads().max(2),
        };
        let mut selector = Cached::new(selector);
        let (mut previous, mut current) = (Chunk::default(), Chunk::default());
        // An input that breaks off stops the run only after the rows before the break are written.
        let mut reading = Ok(());
        loop {
            let mut next = Chunk::default();
            // While the pool routes one chunk, this thread writes the last and reads the next.
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| current.decide(&mut selector));
                journal.append(&previous.lines(inputs.files(), &mut summary))?;
                watch(&summary);
                if reading.is_ok() {
                    reading = next.fill(&mut inputs, chunk_rows);
                }
                Ok::<_, Error>(())
            })?;
            if current.rows.is_empty() && next.rows.is_empty() {
                break;
            }
            (previous, current) = (current, next);
        }
        reading?;
        summary.computed = selector.computed;
        drop(selector);
        journal.finish(inputs.uniform_parquet())?;
        Ok(summary)
    }
}

impl Chunk {
    fn fill(&mut self, inputs: &mut Inputs, rows: usize) -> Result<(), Error> {
        let mut bytes = 0;
        while self.rows.len() < rows
            && bytes < CHUNK_BYTES
            && let Some(record) = inputs.next()?
        {
            bytes += record.json.len();
            self.rows.push(Row::new(inputs.position(), record, inputs.finder()));
        }
        self.bytes_done = inputs.progress().0;
        Ok(())
    }

    fn decide(&mut self, selector: &mut Cached) {
        let requests: Vec<&str> =
            self.rows.iter().filter_map(|row| row.request.as_deref().ok()).collect();
        self.decisions = selector.decide(&requests);
    }

    /// The rows as JSON Lines, each counted in `summary`.
    fn lines(self, files: &[PathBuf], summary: &mut Summary) -> String {
        let mut lines = String::new();
        let mut decisions = self.decisions.into_iter();
        for row in &self.rows {
            let decided = match &row.request {
                Ok(_) => decisions.next().unwrap_or_else(|| Err("no decision was made".into())),
                Err(cause) => Err(cause.clone()),
            };
            let file = || (files.len() > 1).then(|| files[row.file].display().to_string());
            let outcome = decided.map_err(|cause| Mark { file: file(), line: row.line, cause });
            row.write(outcome.as_ref().map(|decided| &*decided.json), &mut lines);
            summary.count(outcome.map(|decided| decided.fired));
        }
        summary.bytes_done = self.bytes_done;
        lines
    }
}
