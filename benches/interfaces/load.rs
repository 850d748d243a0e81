//! Many HTTP clients at once, against a server on loopback.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use skillroute::serve::DEFAULT_QUEUE;

use crate::clients::Server;
use crate::measure::{Figures, memory};

/// Sends `count` requests from `clients` connections: at `pace` a second, or else as fast as they
/// are answered. A paced call is timed from when it was due. Gives the 200s; the rest were 429.
pub fn send(
    server: &Server,
    requests: &[String],
    clients: usize,
    count: usize,
    pace: Option<f64>,
) -> Result<Figures> {
    let connections: Vec<_> = (0..clients).map(|_| server.connect()).collect();
    let (next, started) = (&AtomicUsize::new(0), Instant::now());
    let client = |mut connection: crate::clients::Connection| {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let call = |number: usize| {
            let due = pace.map_or_else(Instant::now, |pace| {
                started + Duration::from_secs_f64(number as f64 / pace)
            });
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let answer = connection
                .post("/v1/route", &json!({"request": requests[number % requests.len()]}));
            (answer.status, due.elapsed().as_secs_f64())
        };
        numbers.take_while(|&number| number < count).map(call).collect::<Vec<_>>()
    };
    let calls: Vec<(u16, f64)> = thread::scope(|scope| {
        let clients: Vec<_> =
            connections.into_iter().map(|one| scope.spawn(|| client(one))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    ensure!(
        calls.iter().all(|call| matches!(call.0, 200 | 429)),
        "a status was neither 200 nor 429"
    );
    let seconds: Vec<f64> = calls.iter().filter(|call| call.0 == 200).map(|call| call.1).collect();
    let rate = seconds.len() as f64 / started.elapsed().as_secs_f64();
    Ok(Figures {
        seconds,
        rate,
        peak_mb: memory(server.process.id(), "VmHWM"),
        note: String::new(),
    })
}

/// Offers twice `capacity` for `time`, and calls `edit` twice a second meanwhile.
pub fn overload(
    server: &Server,
    requests: &[String],
    capacity: f64,
    time: Duration,
    edit: &(dyn Fn() + Sync),
) -> Result<Figures> {
    let (pace, clients) = (2.0 * capacity, usize::from(DEFAULT_QUEUE) * 5 / 4);
    let count = (pace * time.as_secs_f64()) as usize;
    let mut heap = Vec::new();
    let figures = thread::scope(|scope| {
        let load = scope.spawn(|| send(server, requests, clients, count, Some(pace)));
        while !load.is_finished() {
            heap.extend(memory(server.process.id(), "RssAnon"));
            edit();
            thread::sleep(Duration::from_millis(500));
        }
        load.join().unwrap()
    })?;
    let highest = |part: &[f64]| format!("{:.0}", part.iter().copied().fold(0.0, f64::max));
    let quarters: Vec<String> = heap.chunks(heap.len().div_ceil(4).max(1)).map(highest).collect();
    let metrics = String::from_utf8(server.get("/metrics").body)?;
    let reloads = metrics
        .lines()
        .find_map(|line| line.strip_prefix("skillroute_reloads_total{result=\"ok\"} "));
    let (refused, reloads) = (count - figures.seconds.len(), reloads.unwrap_or("no"));
    let note =
        format!("{refused} of {count} got 429; {reloads} reloads; heap {} MB", quarters.join(", "));
    Ok(Figures { note, ..figures })
}
