//! Keeps a router up to date with its library.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::describe;
use crate::Router;

/// The bounds of the pause between two looks at the library.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A pause is this many times as long as a scan, so that watching takes a fixed share of a core.
const PAUSE_PER_SCAN: u32 = 40;

/// What came of a change to the library.
#[derive(Clone, Copy, Debug)]
pub enum Reload<'a> {
    /// This router answers from now on.
    Done(&'a Router),
    /// The last good router goes on answering. Each cause is told once.
    Failed(&'a str),
}

/// The newest snapshot of a library. A request keeps the snapshot that it began with.
pub(super) struct Live {
    router: RwLock<Arc<Router>>,
    pub reloads: AtomicU64,
    pub failed_reloads: AtomicU64,
}

impl Live {
    /// Watches the library of `router` until the result is dropped.
    pub fn watch(
        router: Router,
        on_reload: impl Fn(Reload) + Send + 'static,
    ) -> io::Result<Arc<Self>> {
        let router = RwLock::new(Arc::new(router));
        let live = Arc::new(Self { router, reloads: 0.into(), failed_reloads: 0.into() });
        let watched = Arc::downgrade(&live);
        thread::Builder::new().name("reload".into()).spawn(move || poll(&watched, on_reload))?;
        Ok(live)
    }

    pub fn router(&self) -> Arc<Router> {
        self.router.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Scans, because file events are lost on network folders and behind symbolic links.
fn poll(live: &Weak<Live>, on_reload: impl Fn(Reload)) {
    let mut pause = SHORTEST_PAUSE;
    // The quickest scan so far: on a busy server a scan takes long without costing more.
    let mut seconds_per_skill = f64::INFINITY;
    let mut last_failure = None;
    loop {
        thread::sleep(pause);
        let Some(live) = live.upgrade() else { return };
        let started = Instant::now();
        match live.router().refreshed() {
            Ok(None) => {
                let skills = live.router().skills().len().max(1) as f64;
                seconds_per_skill = seconds_per_skill.min(started.elapsed().as_secs_f64() / skills);
                let scan = Duration::from_secs_f64(seconds_per_skill * skills);
                pause = (scan * PAUSE_PER_SCAN).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                last_failure = None;
            }
            Ok(Some(router)) => {
                let router = Arc::new(router);
                *live.router.write().unwrap_or_else(PoisonError::into_inner) = router.clone();
                live.reloads.fetch_add(1, Ordering::Relaxed);
                last_failure = None;
                on_reload(Reload::Done(&router));
            }
            Err(error) => {
                live.failed_reloads.fetch_add(1, Ordering::Relaxed);
                let cause = describe(&error);
                if last_failure.as_ref() != Some(&cause) {
                    on_reload(Reload::Failed(last_failure.insert(cause)));
                }
            }
        }
    }
}
