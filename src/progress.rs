//! Lets a caller watch slow work. The library itself never prints.

use std::fmt;
use std::sync::Arc;

/// What a [`Step`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bytes of a file.
    Bytes,
    /// Skills, rows or other things.
    Items,
}

/// How far a task has come. The task is over when `done` reaches `total`.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// What is being done, such as `"indexing"`.
    pub task: &'a str,
    /// What `done` and `total` count.
    pub unit: Unit,
    /// The work finished so far.
    pub done: u64,
    /// All the work.
    pub total: u64,
}

type Listener = dyn Fn(Step) + Send + Sync;

/// Receives the steps of slow work. The default ignores them.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Listener>>);

impl Progress {
    /// Calls `listener` on each step, from any thread.
    pub fn new(listener: impl Fn(Step) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    /// Tells the listener that `done` of `total` is finished.
    pub fn step(&self, task: &str, unit: Unit, done: u64, total: u64) {
        if let Some(listener) = &self.0 {
            listener(Step { task, unit, done, total });
        }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Progress")
    }
}
