//! Clocks and memory gauges.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// One measurement.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Figures {
    /// The time of each call or run.
    pub seconds: Vec<f64>,
    /// Requests, skills or cases a second.
    pub rate: f64,
    pub peak_mb: Option<f64>,
    pub note: String,
}

impl Figures {
    pub fn mean(&self) -> f64 {
        self.seconds.iter().sum::<f64>() / self.seconds.len() as f64
    }

    pub fn percentile(&self, share: f64) -> f64 {
        let mut sorted = self.seconds.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() as f64 * share).ceil() as usize).max(1) - 1]
    }

    /// The rate of `items`, when each run handled that many.
    pub fn of(self, items: usize) -> Self {
        Self { rate: self.rate * items as f64, ..self }
    }
}

/// Times `call` on whole passes over `inputs` until `time` is spent. It may give its peak memory.
pub fn repeat<T>(
    time: Duration,
    inputs: &[T],
    mut call: impl FnMut(&T) -> Result<Option<f64>>,
) -> Result<Figures> {
    let (started, mut figures) = (Instant::now(), Figures::default());
    while figures.seconds.is_empty() || started.elapsed() < time {
        for input in inputs {
            let before = Instant::now();
            let peak = call(input)?;
            figures.seconds.push(before.elapsed().as_secs_f64());
            figures.peak_mb = figures.peak_mb.into_iter().chain(peak).reduce(f64::max);
        }
    }
    Ok(Figures { rate: 1.0 / figures.mean(), ..figures })
}

/// Runs a whole process on `input`, and gives its peak memory. Exit 1 is a verdict, not a failure.
pub fn run(command: &mut Command, input: &str) -> Result<Option<f64>> {
    let mut process = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    process.stdin.take().unwrap().write_all(input.as_bytes())?;
    let mut errors = String::new();
    process.stderr.take().unwrap().read_to_string(&mut errors)?;
    let (code, peak) = wait(process)?;
    // A hook exits 0 even when it fails.
    ensure!(matches!(code, Some(0 | 1)) && !errors.contains("hook:"), "{command:?}: {errors}");
    Ok(peak)
}

#[cfg(unix)]
fn wait(process: Child) -> Result<(Option<i32>, Option<f64>)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, and both pointers are to live locals.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(process.id() as libc::pid_t, &mut status, 0, &mut usage), usage)
    };
    ensure!(waited > 0, std::io::Error::last_os_error());
    let per_mb = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
    let code = libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status));
    Ok((code, Some(usage.ru_maxrss as f64 / f64::from(per_mb))))
}

#[cfg(not(unix))]
fn wait(mut process: Child) -> Result<(Option<i32>, Option<f64>)> {
    Ok((process.wait()?.code(), None))
}

/// A line of a running process's status on Linux, such as `VmHWM`, in MB.
pub fn memory(process: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}
