//! Decides who may call: keeps out other sites' pages, rebound DNS names and callers with no token.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;

use super::{Error, Refusal};

/// The paths that need no token. They show no skill.
const OPEN_PATHS: [&str; 3] = ["/", "/health", "/openapi.json"];

/// Who may call the server.
#[derive(Clone, Default)]
pub struct Access {
    /// The bearer token that callers must send.
    pub token: Option<String>,
    /// The names that a `Host` header may give besides loopback ones, as behind a proxy.
    pub hosts: Vec<String>,
}

pub struct Guard {
    access: Access,
    /// A public server goes by names that it cannot know, and its token keeps strangers out.
    any_host: bool,
}

impl Guard {
    pub fn new(address: SocketAddr, access: Access) -> Result<Self, Error> {
        let is_public = !address.ip().to_canonical().is_loopback();
        let is_sendable =
            |token: &str| !token.is_empty() && token.chars().all(|c| c.is_ascii_graphic());
        match &access.token {
            None if is_public => Err(Error::NeedsToken(address)),
            Some(token) if !is_sendable(token) => Err(Error::BadToken),
            _ => Ok(Self { any_host: is_public && access.hosts.is_empty(), access }),
        }
    }

    fn admit(&self, path: &str, headers: &HeaderMap) -> Result<(), Refusal> {
        let text = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or(""));
        let forbidden = |message| Err(Refusal::new(StatusCode::FORBIDDEN, message));
        let host = text(header::HOST).unwrap_or("");
        if !(self.any_host
            || name_of(host).is_some_and(|name| is_loopback(&name) || self.lists(&name)))
        {
            return forbidden(
                "the Host header is not this server's; add its name with --allow-host",
            );
        }
        if text(header::ORIGIN).is_some_and(|origin| !self.is_own(origin, host)) {
            return forbidden("pages from other origins may not call this server");
        }
        let Some(token) = &self.access.token else { return Ok(()) };
        let credentials = text(header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let is_right = credentials.is_some_and(|(scheme, sent)| {
            scheme.eq_ignore_ascii_case("bearer")
                && sent.trim().as_bytes().ct_eq(token.as_bytes()).into()
        });
        if is_right || OPEN_PATHS.contains(&path) {
            return Ok(());
        }
        Err(Refusal::new(StatusCode::UNAUTHORIZED, "send the token as Authorization: Bearer TOKEN"))
    }

    fn lists(&self, name: &str) -> bool {
        self.access.hosts.iter().any(|host| name_of(host).is_some_and(|host| host == name))
    }

    /// Whether `origin` is this server's own page. A proxy may have rewritten `host`.
    fn is_own(&self, origin: &str, host: &str) -> bool {
        origin.strip_prefix("http://").or(origin.strip_prefix("https://")).is_some_and(|origin| {
            origin.eq_ignore_ascii_case(host)
                || name_of(origin).is_some_and(|name| self.lists(&name))
        })
    }
}

/// The lower-case name in `host[:port]`.
fn name_of(authority: &str) -> Option<String> {
    let authority: Authority = authority.parse().ok().filter(|_| !authority.contains('@'))?;
    Some(authority.host().trim_matches(['[', ']']).to_ascii_lowercase())
}

fn is_loopback(name: &str) -> bool {
    name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

pub async fn check(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    guard.admit(request.uri().path(), request.headers())?;
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // Otherwise any site could load a skill's file as an image or a script.
    headers.insert("cross-origin-resource-policy", HeaderValue::from_static("same-origin"));
    Ok(response)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_address_needs_a_token_and_then_takes_any_name() {
        let address = SocketAddr::from(([0, 0, 0, 0], 0));
        assert!(matches!(Guard::new(address, Access::default()), Err(Error::NeedsToken(_))));

        let guard = Guard::new(address, Access { token: Some("t".into()), hosts: vec![] }).unwrap();
        let mut headers = HeaderMap::new();
        headers.insert(header::HOST, HeaderValue::from_static("skills.example:7380"));
        assert!(guard.admit("/v1/route", &headers).is_err());
        headers.insert(header::AUTHORIZATION, HeaderValue::from_static("Bearer t"));
        assert!(guard.admit("/v1/route", &headers).is_ok());
        headers.insert(header::ORIGIN, HeaderValue::from_static("http://other.example:7380"));
        assert!(guard.admit("/v1/route", &headers).is_err());
    }
}
