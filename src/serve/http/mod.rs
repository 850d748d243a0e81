//! The HTTP API, with the playground page, the hook and MCP under the same address.

mod api;
mod body;
mod guard;
mod hook;
mod page;
mod refusal;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use tokio::sync::oneshot;

pub use guard::Access;
use guard::Guard;
use refusal::Refusal;

use super::{Service, mcp};

/// How long a shutdown waits for the calls in hand.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(30);
/// Routing takes the rest of the cores.
const CORES_PER_CONNECTION_THREAD: usize = 8;

/// Why the server cannot listen.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Other machines could call the server, and nothing would keep them out.
    #[error("other machines can reach {0}; set SKILLROUTE_TOKEN, or listen on 127.0.0.1")]
    NeedsToken(SocketAddr),
    /// The token could never arrive in a header.
    #[error("the token must be printable ASCII without spaces, and not empty")]
    BadToken,
    /// The address is taken or not this machine's.
    #[error("cannot listen on {address}; choose another address with --listen")]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// The cause.
        source: io::Error,
    },
}

/// A bound address, ready to serve.
pub struct Server {
    listener: TcpListener,
    guard: Guard,
}

impl Server {
    /// Takes `address`. Any but a loopback address needs a token.
    pub fn bind(address: SocketAddr, access: Access) -> Result<Self, Error> {
        let guard = Guard::new(address, access)?;
        let listener =
            TcpListener::bind(address).map_err(|source| Error::Listen { address, source })?;
        Ok(Self { listener, guard })
    }

    /// Serves until an interrupt or `SIGTERM`, then finishes the calls in hand.
    /// `on_ready` hears the address once calls are answered.
    pub fn run(self, service: Service, on_ready: impl FnOnce(SocketAddr)) -> io::Result<()> {
        let threads = rayon::current_num_threads().div_ceil(CORES_PER_CONNECTION_THREAD);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_all()
            .build()?;
        let result = runtime.block_on(async {
            let mut stop = stop_signals()?;
            let address = self.listener.local_addr()?;
            self.listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(self.listener)?
                .tap_io(|connection| drop(connection.set_nodelay(true)));
            let (begin_shutdown, shutdown) = oneshot::channel::<()>();
            let serving = axum::serve(listener, routes(Arc::new(service), self.guard))
                .with_graceful_shutdown(async { drop(shutdown.await) });
            let serving = tokio::spawn(serving.into_future());
            on_ready(address);
            stop.recv().await;
            drop(begin_shutdown);
            tokio::select! {
                served = serving => served?,
                _ = tokio::time::timeout(SHUTDOWN_PATIENCE, stop.recv()) => Ok(()),
            }
        });
        runtime.shutdown_background();
        result
    }
}

/// Yields once for each request to stop.
fn stop_signals() -> io::Result<tokio::sync::mpsc::Receiver<()>> {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()?];
    let (sender, receiver) = tokio::sync::mpsc::channel(1);
    for mut signal in signals {
        let sender = sender.clone();
        tokio::spawn(async move {
            while signal.recv().await.is_some() && sender.send(()).await.is_ok() {}
        });
    }
    Ok(receiver)
}

fn routes(service: Arc<Service>, guard: Guard) -> axum::Router {
    axum::Router::new()
        .route("/", get(page::playground))
        .route("/openapi.json", get(page::openapi))
        .route("/health", get(api::health))
        .route("/metrics", get(api::metrics))
        .route("/v1/route", post(api::route))
        .route("/v1/explain", post(api::explain))
        .route("/v1/skills", get(api::skills))
        .route("/v1/skills/{name}", get(api::skill))
        .route("/v1/skills/{name}/resources/{*path}", get(api::resource))
        .route("/v1/hook", post(hook::answer).with_state(hook::Hook::new(service.clone())))
        .route_service("/mcp", mcp::over_http(service.clone(), body::MAX_BYTES))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "no such path; see /openapi.json"))
        .layer(DefaultBodyLimit::disable())
        .layer(from_fn(body::read_whole))
        .layer(from_fn_with_state(Arc::new(guard), guard::check))
        .layer(from_fn_with_state(service.clone(), measure))
        .with_state(service)
}

async fn measure(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let pattern = request.extensions().get::<MatchedPath>().cloned();
    let started = Instant::now();
    let response = next.run(request).await;
    let pattern = pattern.as_ref().map_or("other", MatchedPath::as_str);
    service.metrics.count_call(pattern, response.status().as_u16(), started.elapsed());
    response
}
