//! One HTTP exchange that the caller can abandon at any moment.
//!
//! A blocking read cannot be interrupted, so a thread does the reading and the caller waits on it.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use reqwest::blocking::RequestBuilder;
use reqwest::header::HeaderMap;

use super::{Endpoint, Error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(600);
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const INTERRUPT_CHECK: Duration = Duration::from_millis(25);
const MAX_BODY_MIB: u64 = 128;

/// Stops the call or the command in progress, from any thread. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Asks the work to stop.
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Lets work go ahead again.
    pub fn clear(&self) {
        self.0.store(false, Ordering::Relaxed);
    }

    /// Whether the work should stop.
    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        if self.is_raised() { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub(super) fn sleep(&self, duration: Duration) -> Result<(), Error> {
        let start = Instant::now();
        while let Some(left) = duration.checked_sub(start.elapsed()) {
            self.check()?;
            thread::sleep(left.min(INTERRUPT_CHECK));
        }
        Ok(())
    }

    /// The next item, or `None` once the sender has gone.
    fn receive<T>(&self, from: &Receiver<T>, timeout: Duration) -> Result<Option<T>, Error> {
        let start = Instant::now();
        while start.elapsed() < timeout {
            self.check()?;
            match from.recv_timeout(INTERRUPT_CHECK) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return Ok(received.ok()),
            }
        }
        Err(Error::TimedOut(timeout))
    }
}

pub(super) fn http_client(endpoint: &Endpoint) -> reqwest::Result<reqwest::blocking::Client> {
    let builder = crate::net::client()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        // The caller gives up first; this ends the thread that it leaves behind.
        .timeout(endpoint.timeout.unwrap_or(RESPONSE_TIMEOUT) + Duration::from_secs(5));
    // A proxy cannot reach this machine's server, and would be shown the key in clear text.
    if endpoint.is_loopback() { builder.no_proxy() } else { builder }.build()
}

pub(super) fn unreachable(endpoint: &Endpoint, error: &dyn std::error::Error) -> Error {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    Error::Unreachable { address: endpoint.address(), cause: endpoint.quote(&root.to_string()) }
}

/// A response whose body is still arriving. Dropping it closes the connection.
pub(super) struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    chunks: Receiver<Vec<u8>>,
    chunk: Cursor<Vec<u8>>,
    received: u64,
    timeout: Duration,
    interrupt: Interrupt,
}

pub(super) fn send(
    request: RequestBuilder,
    endpoint: &Endpoint,
    interrupt: &Interrupt,
) -> Result<Response, Error> {
    interrupt.check()?;
    let (head_sender, head) = mpsc::channel();
    let (chunk_sender, chunks) = mpsc::sync_channel(64);
    let exchange = move || match request.send() {
        Err(error) => drop(head_sender.send(Err(error.without_url()))),
        Ok(mut response) => {
            let head = (response.status().as_u16(), response.headers().clone());
            let mut wanted = head_sender.send(Ok(head)).is_ok();
            let mut buffer = [0; 16 << 10];
            // A broken stream looks like its end: the protocol says whether the reply is whole.
            while wanted && let Ok(length @ 1..) = response.read(&mut buffer) {
                wanted = chunk_sender.send(buffer[..length].to_vec()).is_ok();
            }
        }
    };
    thread::Builder::new().spawn(exchange).map_err(|error| unreachable(endpoint, &error))?;
    let head = interrupt.receive(&head, endpoint.timeout.unwrap_or(RESPONSE_TIMEOUT))?;
    let (status, headers) =
        head.ok_or(Error::Dropped)?.map_err(|error| unreachable(endpoint, &error))?;
    Ok(Response {
        status,
        headers,
        chunks,
        chunk: Cursor::default(),
        received: 0,
        timeout: endpoint.timeout.unwrap_or(IDLE_TIMEOUT),
        interrupt: interrupt.clone(),
    })
}

/// Each failure wraps an [`Error`], which [`read_failure`] takes out again.
impl Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let next = self.interrupt.receive(&self.chunks, self.timeout);
            self.chunk = Cursor::new(next.map_err(io::Error::other)?.unwrap_or_default());
            self.received += self.chunk.get_ref().len() as u64;
            if self.received > MAX_BODY_MIB << 20 {
                return Err(io::Error::other(Error::TooLong(MAX_BODY_MIB)));
            }
        }
        self.chunk.read(buffer)
    }
}

pub(super) fn read_failure(error: io::Error) -> Error {
    error.downcast().unwrap_or(Error::Dropped)
}
