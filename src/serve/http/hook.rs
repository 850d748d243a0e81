//! The prompt hook over HTTP. Whatever goes wrong with an event, the prompt goes on with nothing added.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use lru::LruCache;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use crate::serve::Service;
use crate::serve::hook::{DEADLINE, Event, Reply};
use crate::serve::queue::Tuning;

const MOST_CONVERSATIONS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

/// The skills given in each recent conversation, by the hash of its id.
type Given = LruCache<u128, Vec<String>>;

pub struct Hook {
    service: Arc<Service>,
    given: Mutex<Given>,
}

pub async fn answer(State(hook): State<Arc<Hook>>, body: Bytes) -> Json<Value> {
    let reply = tokio::time::timeout(DEADLINE, hook.reply(body)).await;
    Json(reply.ok().flatten().unwrap_or_default().to_json())
}

impl Hook {
    pub fn new(service: Arc<Service>) -> Arc<Self> {
        Arc::new(Self { service, given: Mutex::new(LruCache::sparse(MOST_CONVERSATIONS)) })
    }

    fn given(&self) -> MutexGuard<'_, Given> {
        self.given.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn reply(&self, body: Bytes) -> Option<Reply> {
        let event = Event::parse(&body).ok()?;
        let conversation = event.conversation().map(|id| xxh3_128(id.as_bytes()));
        if event.is_compaction() {
            self.given().pop(&conversation?);
        }
        let request = event.request()?.to_owned();
        let decision =
            self.service.route(&self.service.router(), Tuning::default(), request).await.ok()?;
        decision.skill.as_ref()?;
        let given = conversation.and_then(|id| self.given().get(&id).cloned()).unwrap_or_default();
        let reply =
            self.service.with_router(move |router| Reply::new(router, &decision, &event, &given));
        let reply = reply.await.ok()?;
        if let Some(id) = conversation {
            self.given().get_or_insert_mut(id, Vec::new).extend_from_slice(&reply.skills);
        }
        Some(reply)
    }
}
