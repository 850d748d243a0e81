//! The endpoints that route requests and show skills.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::Refusal;
use crate::Decision;
use crate::serve::queue::Tuning;
use crate::serve::{Service, describe};

const MOST_REQUESTS: usize = 10_000;
const MOST_CANDIDATES: f64 = 100.0;

type Shared = State<Arc<Service>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    #[serde(default, deserialize_with = "not_null")]
    request: Option<String>,
    #[serde(default, deserialize_with = "not_null")]
    requests: Option<Vec<String>>,
    /// A float, because JSON Schema counts `3.0` as an integer.
    top: Option<f64>,
    threshold: Option<f64>,
}

fn not_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

impl Call {
    /// Reads JSON whatever the `Content-Type`, so that a bare `curl -d` works.
    fn parse(body: Bytes) -> Result<(Self, Tuning), Refusal> {
        let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        let wrong =
            |cause: &str| Refusal::bad_request(format!(r#"{cause}; send {{"request": "…"}}"#));
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(wrong("the body is not a JSON object in UTF-8"));
        }
        let call: Self = serde_json::from_slice(json).map_err(|error| wrong(&error.to_string()))?;
        if call.top.is_some_and(|top| top.fract() != 0.0 || !(1.0..=MOST_CANDIDATES).contains(&top))
        {
            return Err(Refusal::bad_request(format!(
                "top must be a whole number from 1 to {MOST_CANDIDATES}"
            )));
        }
        if call.threshold.is_some_and(|threshold| !(0.0..=1.0).contains(&threshold)) {
            return Err(Refusal::bad_request("threshold must be from 0 to 1"));
        }
        let tuning = Tuning {
            top: call.top.map(|top| top as usize),
            threshold: call.threshold.map(|exact| exact as f32),
        };
        Ok((call, tuning))
    }
}

#[derive(Serialize)]
struct Decisions {
    decisions: Vec<Decision>,
}

pub async fn route(State(service): Shared, body: Bytes) -> Result<Response, Refusal> {
    let (call, tuning) = Call::parse(body)?;
    let router = service.router();
    match (call.request, call.requests) {
        (Some(request), None) => {
            Ok(Json(service.route(&router, tuning, request).await?).into_response())
        }
        (None, Some(requests)) if requests.len() > MOST_REQUESTS => Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("send at most {MOST_REQUESTS} requests a call"),
        )),
        (None, Some(requests)) => {
            let decisions = service.route_many(&router, tuning, requests).await?;
            Ok(Json(Decisions { decisions }).into_response())
        }
        _ => Err(Refusal::bad_request(r#"send either "request" or "requests""#)),
    }
}

pub async fn explain(State(service): Shared, body: Bytes) -> Result<Response, Refusal> {
    match Call::parse(body)? {
        (Call { request: Some(request), requests: None, .. }, tuning) => {
            Ok(Json(service.explain(tuning, request).await?).into_response())
        }
        _ => Err(Refusal::bad_request(r#"send one "request""#)),
    }
}

#[derive(Deserialize)]
pub struct Slice {
    offset: Option<u32>,
    limit: Option<u32>,
}

pub async fn skills(
    State(service): Shared,
    slice: Result<Query<Slice>, QueryRejection>,
) -> Result<Response, Refusal> {
    let Query(Slice { offset, limit }) = slice?;
    let listing = service.with_router(move |router| {
        let skills: Vec<Value> = (router.skills().skip(offset.unwrap_or(0) as usize))
            .take(limit.unwrap_or(u32::MAX) as usize)
            .map(|entry| {
                let path = entry.path.to_string_lossy();
                json!({"name": entry.name, "description": entry.description, "path": path})
            })
            .collect();
        let problems = serde_json::to_value(router.problems()).unwrap_or(json!([]));
        Json(json!({"total": router.skills().len(), "skills": skills, "problems": problems}))
            .into_response()
    });
    Ok(listing.await?)
}

/// A skill or file that cannot be read is not there, as far as a caller can tell.
fn not_found(error: impl std::error::Error + 'static) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, describe(&error))
}

pub async fn skill(
    State(service): Shared,
    name: Result<Path<String>, PathRejection>,
) -> Result<Json<Value>, Refusal> {
    let Path(name) = name?;
    let shown = service.with_router(move |router| {
        let skill = router.load(&name).map_err(not_found)?;
        Ok(Json(json!({
            "name": skill.name,
            "description": skill.description,
            "path": skill.path.to_string_lossy(),
            "explicit_only": skill.explicit_only,
            "properties": skill.properties,
            "body": skill.body,
            "resources": skill.resources(),
        })))
    });
    shown.await?
}

pub async fn resource(
    State(service): Shared,
    place: Result<Path<(String, String)>, PathRejection>,
) -> Result<impl IntoResponse, Refusal> {
    let Path((name, path)) = place?;
    let read = service.with_router(move |router| {
        router.load(&name).map_err(not_found)?.read_resource(&path).map_err(not_found)
    });
    let bytes = read.await??;
    // Never the file's own type: a skill's HTML or SVG would run as this server's page.
    let is_text = str::from_utf8(&bytes).is_ok();
    let kind = if is_text { "text/plain; charset=utf-8" } else { "application/octet-stream" };
    Ok(([(header::CONTENT_TYPE, kind)], bytes))
}

pub async fn health(State(service): Shared) -> Json<Value> {
    Json(json!({"status": "ok", "skills": service.router().skills().len()}))
}

pub async fn metrics(State(service): Shared) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], service.report())
}
