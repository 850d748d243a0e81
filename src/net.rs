//! The one way to make an HTTP client.

/// A client builder that uses the platform's trust store, `SSL_CERT_FILE` and the proxy variables.
pub(crate) fn client() -> reqwest::blocking::ClientBuilder {
    reqwest::blocking::Client::builder()
        .user_agent(concat!("skillroute/", env!("CARGO_PKG_VERSION")))
}
