//! Remembers recent decisions, so that a repeated request is computed once.

use std::sync::Arc;

use indexmap::IndexMap;
use lru::LruCache;
use rustc_hash::FxBuildHasher;
use xxhash_rust::xxh3::xxh3_128;

use super::json;
use crate::Reason;
use crate::router::Selector;

const MAX_ENTRIES: usize = 65_536;
const MAX_BYTES: usize = 32 << 20;

/// A decision, ready to be written.
#[derive(Clone)]
pub(super) struct Decided {
    pub json: Arc<str>,
    pub fired: bool,
}

/// A selector behind a cache of bounded size, keyed by a 128-bit hash of the request.
pub(super) struct Cached<'a> {
    selector: &'a dyn Selector,
    recent: LruCache<u128, Decided, FxBuildHasher>,
    bytes: usize,
    /// How many requests have gone to the selector.
    pub computed: u64,
}

impl<'a> Cached<'a> {
    pub fn new(selector: &'a dyn Selector) -> Self {
        Self {
            selector,
            recent: LruCache::unbounded_with_hasher(FxBuildHasher),
            bytes: 0,
            computed: 0,
        }
    }

    /// A decision for each request, or why there is none.
    pub fn decide(&mut self, requests: &[&str]) -> Vec<Result<Decided, String>> {
        let mut new = IndexMap::with_hasher(FxBuildHasher);
        // Each request is either known, or has a place among the new ones.
        let mut look_up = |request: &&str, at: usize| {
            let key = xxh3_128(request.as_bytes());
            self.recent.get(&key).cloned().ok_or_else(|| new.insert_full(key, at).0)
        };
        let known: Vec<_> = requests.iter().zip(0..).map(|(text, at)| look_up(text, at)).collect();
        let texts: Vec<&str> = new.values().map(|&at| requests[at]).collect();
        let results = if texts.is_empty() { Vec::new() } else { self.selector.select(&texts) };
        self.computed += texts.len() as u64;

        let mut fresh = Vec::with_capacity(results.len());
        for (&key, result) in new.keys().zip(results) {
            fresh.push(result.map_err(|error| error.to_string()).map(|decision| {
                let json = json::encode(&decision).into();
                let decided = Decided { json, fired: decision.skill.is_some() };
                // A call that failed deserves another try.
                if decision.reason != Reason::LlmFailed {
                    self.remember(key, decided.clone());
                }
                decided
            }));
        }
        known.into_iter().map(|known| known.or_else(|at| fresh[at].clone())).collect()
    }

    fn remember(&mut self, key: u128, decided: Decided) {
        self.bytes += decided.json.len();
        self.recent.put(key, decided);
        while (self.recent.len() > MAX_ENTRIES || self.bytes > MAX_BYTES)
            && let Some((_, oldest)) = self.recent.pop_lru()
        {
            self.bytes -= oldest.json.len();
        }
    }
}
