//! Reads a call's body within limits of size and time.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::StreamExt;
use tokio::time::timeout;

use super::Refusal;

pub const MAX_BYTES: usize = 8 << 20;
const READ_PATIENCE: Duration = Duration::from_secs(30);
/// Most clients send all they have before they read, and would see a reset in place of the 413.
const DISCARD_PATIENCE: Duration = Duration::from_secs(1);

pub async fn read_whole(request: Request, next: Next) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let declared_too_large = body.size_hint().lower() > MAX_BYTES as u64;
    let mut chunks = body.into_data_stream();
    if !declared_too_large {
        let too_slow =
            |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took over 30 seconds");
        if let Some(bytes) =
            timeout(READ_PATIENCE, collect(&mut chunks)).await.map_err(too_slow)??
        {
            return Ok(next.run(Request::from_parts(parts, Body::from(bytes))).await);
        }
    }
    let awaits_permission = declared_too_large && parts.headers.contains_key(header::EXPECT);
    if !awaits_permission {
        let discard = async { while let Some(Ok(_)) = chunks.next().await {} };
        let _ = timeout(DISCARD_PATIENCE, discard).await;
    }
    Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is over 8 MiB; send less at a time"))
}

/// The whole body, or `None` as soon as it is too large.
async fn collect(chunks: &mut BodyDataStream) -> Result<Option<Vec<u8>>, Refusal> {
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| Refusal::bad_request(error.to_string()))?;
        if bytes.len() + chunk.len() > MAX_BYTES {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes))
}
