//! Gathers the requests that arrive while the encoder is busy into shared batches.
//!
//! Nothing waits for a batch to fill: a free worker takes whatever is there.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::{io, thread};

use tokio::sync::oneshot;

use super::metrics::Metrics;
use crate::{Decision, Error, Router};

/// A batch stops growing at this many requests, so that those behind it soon get their turn.
pub(super) const BATCH_REQUESTS: usize = 64;
/// Each batch runs on every core. A second one uses the cores that the first has finished with.
const WORKERS: usize = 2;

/// What one call may change about the router.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Tuning {
    pub top: Option<usize>,
    pub threshold: Option<f32>,
}

impl Tuning {
    pub fn apply(self, router: &Router) -> Router {
        let router = self.top.map_or_else(|| router.clone(), |top| router.with_top(top));
        match self.threshold {
            Some(threshold) => router.with_threshold(threshold),
            None => router,
        }
    }
}

type Results = Vec<Result<Decision, Error>>;

struct Job {
    router: Arc<Router>,
    tuning: Tuning,
    requests: Vec<String>,
    reply: oneshot::Sender<Results>,
}

/// The way in. The workers end when it is dropped.
pub(super) struct Queue(mpsc::Sender<Job>);

impl Queue {
    pub fn start(metrics: &Arc<Metrics>) -> io::Result<Self> {
        let (sender, jobs) = mpsc::channel();
        let inbox = Arc::new(Mutex::new(Inbox { jobs, held: None }));
        for _ in 0..WORKERS {
            let (inbox, metrics) = (inbox.clone(), metrics.clone());
            thread::Builder::new().name("route".into()).spawn(move || {
                let next = || inbox.lock().unwrap_or_else(PoisonError::into_inner).next_batch();
                while let Some(batch) = next() {
                    // A panic costs this batch's callers their answer, and nobody else.
                    let _ = catch_unwind(AssertUnwindSafe(|| run(batch, &metrics)));
                }
            })?;
        }
        Ok(Self(sender))
    }

    /// One result for each request, or `None` if routing panicked.
    pub async fn route(
        &self,
        router: Arc<Router>,
        tuning: Tuning,
        requests: Vec<String>,
    ) -> Option<Results> {
        let (reply, results) = oneshot::channel();
        self.0.send(Job { router, tuning, requests, reply }).ok()?;
        results.await.ok()
    }
}

struct Inbox {
    jobs: mpsc::Receiver<Job>,
    /// A job that needs another router than the batch before it.
    held: Option<Job>,
}

impl Inbox {
    /// Waits for one job, and adds those already waiting that can share its router.
    fn next_batch(&mut self) -> Option<Vec<Job>> {
        let first = self.held.take().or_else(|| self.jobs.recv().ok())?;
        let mut size = first.requests.len();
        let mut batch = vec![first];
        while size < BATCH_REQUESTS
            && let Ok(job) = self.jobs.try_recv()
        {
            if !Arc::ptr_eq(&job.router, &batch[0].router) || job.tuning != batch[0].tuning {
                self.held = Some(job);
                break;
            }
            size += job.requests.len();
            batch.push(job);
        }
        Some(batch)
    }
}

fn run(mut batch: Vec<Job>, metrics: &Metrics) {
    batch.retain(|job| !job.reply.is_closed());
    let Some(first) = batch.first() else { return };
    let router = first.tuning.apply(&first.router);
    let requests: Vec<&str> =
        batch.iter().flat_map(|job| &job.requests).map(String::as_str).collect();
    let results = match requests[..] {
        [request] => vec![router.route(request)],
        _ => router.route_batch(&requests),
    };
    metrics.count_batch(results.iter().flatten());
    let mut results = results.into_iter();
    for job in batch {
        // The caller may have hung up meanwhile.
        let _ = job.reply.send(results.by_ref().take(job.requests.len()).collect());
    }
}
