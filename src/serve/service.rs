//! What the MCP server and the HTTP API share: a live router behind a bounded queue.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::live::{Live, Reload};
use super::metrics::{Metrics, Standing};
use super::queue::{BATCH_REQUESTS, Queue, Tuning};
use crate::router::Explanation;
use crate::{Decision, Router};

/// How many requests may wait or run at once, unless another number is chosen.
pub const DEFAULT_QUEUE: u16 = 512;
/// A long text takes one more place for each of these, which bounds the queue's memory.
const BYTES_PER_PLACE: usize = 128 << 10;

/// Why a call has no answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("too many requests are waiting; try again in a second")]
    Busy,
    #[error("the request could not be answered because of a fault in skillroute")]
    Panicked,
    #[error(transparent)]
    Router(#[from] crate::Error),
}

/// A router that follows its library and shares encoder batches among concurrent callers.
pub struct Service {
    live: Arc<Live>,
    queue: Queue,
    places: Arc<Semaphore>,
    capacity: usize,
    pub(super) metrics: Arc<Metrics>,
}

impl Service {
    /// Starts watching the library. At most `queue` requests wait or run; more are turned away.
    pub fn start(
        router: Router,
        queue: u16,
        on_reload: impl Fn(Reload) + Send + 'static,
    ) -> io::Result<Self> {
        let capacity = usize::from(queue.max(1));
        let metrics = Arc::default();
        Ok(Self {
            live: Live::watch(router, on_reload)?,
            queue: Queue::start(&metrics)?,
            places: Arc::new(Semaphore::new(capacity)),
            capacity,
            metrics,
        })
    }

    /// The snapshot for one call.
    pub(super) fn router(&self) -> Arc<Router> {
        self.live.router()
    }

    pub(super) async fn route(
        &self,
        router: &Arc<Router>,
        tuning: Tuning,
        request: String,
    ) -> Result<Decision, Failure> {
        self.route_many(router, tuning, vec![request]).await?.pop().ok_or(Failure::Panicked)
    }

    /// Queues one batch at a time, so that other callers get their turns in between.
    pub(super) async fn route_many(
        &self,
        router: &Arc<Router>,
        tuning: Tuning,
        requests: Vec<String>,
    ) -> Result<Vec<Decision>, Failure> {
        let _places = self.admit(&requests)?;
        let mut decisions = Vec::with_capacity(requests.len());
        let mut requests = requests.into_iter();
        while requests.len() > 0 {
            let batch = requests.by_ref().take(BATCH_REQUESTS).collect();
            let results = self.queue.route(router.clone(), tuning, batch).await;
            for result in results.ok_or(Failure::Panicked)? {
                decisions.push(result?);
            }
        }
        Ok(decisions)
    }

    pub(super) async fn explain(
        &self,
        tuning: Tuning,
        request: String,
    ) -> Result<Explanation, Failure> {
        let place = self.admit(std::slice::from_ref(&request))?;
        let explanation = self.with_router(move |router| {
            let _place = place;
            tuning.apply(router).explain(&request)
        });
        Ok(explanation.await??)
    }

    /// Runs `work`, which may read files, away from the threads that serve connections.
    pub(super) async fn with_router<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Router) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let router = self.router();
        tokio::task::spawn_blocking(move || work(&router)).await.map_err(|_| Failure::Panicked)
    }

    /// The metrics in Prometheus's text format.
    pub(super) fn report(&self) -> String {
        self.metrics.report(&Standing {
            skills: self.router().skills().len(),
            queued: self.capacity - self.places.available_permits(),
            capacity: self.capacity,
            reloads: self.live.reloads.load(Ordering::Relaxed),
            failed_reloads: self.live.failed_reloads.load(Ordering::Relaxed),
        })
    }

    fn admit(&self, requests: &[String]) -> Result<OwnedSemaphorePermit, Failure> {
        let bytes: usize = requests.iter().map(String::len).sum();
        let places = requests.len().min(BATCH_REQUESTS) + bytes / BYTES_PER_PLACE;
        let places = places.min(self.capacity) as u32;
        self.places.clone().try_acquire_many_owned(places).map_err(|_| Failure::Busy)
    }
}
