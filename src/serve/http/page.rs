//! The two fixed documents: the playground and the API's description.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::{Html, IntoResponse};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

const SCRIPT: &str = include_str!("playground/script.js");
const STYLE: &str = include_str!("playground/style.css");

/// The page as one file, and a policy that lets nothing else run or load in it.
static PLAYGROUND: LazyLock<(String, String)> = LazyLock::new(|| {
    // Browsers hash the text after turning CRLF, which a checkout may have, into LF.
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text.replace('\r', "")));
    let (script, style) = (hash(SCRIPT), hash(STYLE));
    let policy = format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; \
         img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    (format!(include_str!("playground/page.html"), script = SCRIPT, style = STYLE), policy)
});

pub async fn playground() -> impl IntoResponse {
    let (page, policy) = &*PLAYGROUND;
    ([(header::CONTENT_SECURITY_POLICY, policy.as_str())], Html(page.as_str()))
}

pub async fn openapi() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"))
}
