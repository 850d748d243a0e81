//! Runs a shell command for the model: without keys, for a limited time, with capped output.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::llm::{Interrupt, Secrets};

/// How much of each end of the output is kept. Errors are usually at one end or the other.
const KEPT_BYTES: usize = 12 << 10;
const POLL: Duration = Duration::from_millis(5);
/// How long a process that has left the group may hold the output open.
const GRACE: Duration = Duration::from_millis(500);

/// Where and how commands run.
#[derive(Debug)]
pub(super) struct Shell {
    pub folder: PathBuf,
    pub timeout: Duration,
    /// Variables that commands get although their names look like credentials.
    pub keep_env: Vec<String>,
    pub secrets: Secrets,
    pub interrupt: Interrupt,
}

impl Shell {
    /// Whether the command succeeded, and its output with how it ended.
    pub fn run(&self, script: &str) -> io::Result<(bool, String)> {
        let (mut reader, writer) = io::pipe()?;
        let mut command = Command::new("sh");
        command.args(["-c", "--", script]).current_dir(&self.folder);
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        self.withhold_keys(&mut command);
        let group = Group::around(&mut command)?;
        let mut child = command.spawn()?;
        // It holds the pipe's writing end, which would keep the reader from ever finishing.
        drop(command);

        let (sender, chunks) = mpsc::sync_channel(16);
        thread::Builder::new().spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(length @ 1..) = reader.read(&mut buffer)
                && sender.send(buffer[..length].to_vec()).is_ok()
            {}
        })?;
        let mut output = Capped::default();
        let start = Instant::now();
        let (succeeded, ending) = loop {
            if let Some(status) = child.try_wait()? {
                break (status.success(), status.to_string());
            } else if self.interrupt.is_raised() {
                break (false, "stopped by the user".to_owned());
            } else if start.elapsed() >= self.timeout {
                break (false, format!("timed out after {} s", self.timeout.as_secs()));
            }
            match chunks.recv_timeout(POLL) {
                Ok(chunk) => output.push(&chunk),
                Err(mpsc::RecvTimeoutError::Disconnected) => thread::sleep(POLL / 5),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
            }
        };
        drop(group);
        end(&mut child);
        let ended = Instant::now();
        while let Some(left) = GRACE.checked_sub(ended.elapsed())
            && let Ok(chunk) = chunks.recv_timeout(left)
        {
            output.push(&chunk);
        }
        Ok((succeeded, format!("{}\n[{ending}]", output.into_text().trim_end())))
    }

    fn withhold_keys(&self, command: &mut Command) {
        for (name, value) in std::env::vars_os() {
            let is_kept = self.keep_env.iter().any(|kept| name == kept.as_str());
            if (is_credential(&name.to_string_lossy()) && !is_kept)
                || self.secrets.appear_in(&value.to_string_lossy())
            {
                command.env_remove(name);
            }
        }
    }
}

fn is_credential(variable: &str) -> bool {
    let name = variable.to_uppercase();
    ["API_KEY", "APIKEY", "SECRET", "PASSWORD"].iter().any(|part| name.contains(part))
        || ["_KEY", "_TOKEN", "_CUSTOM_HEADERS"].iter().any(|suffix| name.ends_with(suffix))
}

fn end(child: &mut Child) {
    // Both fail only if the process has gone already.
    let _ = child.kill();
    let _ = child.wait();
}

/// A process group that ends when this is dropped, or when this program dies in any way.
#[cfg(unix)]
struct Group(Child);

#[cfg(unix)]
impl Group {
    fn around(command: &mut Command) -> io::Result<Self> {
        use std::os::unix::process::CommandExt;

        // The leader waits for its input to close, which only our exit brings about.
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read _; kill -s KILL 0"]).env_clear().process_group(0);
        let leader = leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let group = Self(leader.spawn()?);
        command.process_group(group.0.id().cast_signed());
        Ok(group)
    }
}

#[cfg(unix)]
impl Drop for Group {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};

        // The leader is not reaped yet, so its id cannot have passed to another group.
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        end(&mut self.0);
    }
}

#[cfg(not(unix))]
struct Group;

#[cfg(not(unix))]
impl Group {
    fn around(_command: &mut Command) -> io::Result<Self> {
        Err(io::Error::other("commands run only on Unix, where a time-out can end all of them"))
    }
}

/// Both ends of a stream of any length.
#[derive(Default)]
struct Capped {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Capped {
    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(KEPT_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    fn into_text(mut self) -> String {
        if self.dropped > 0 {
            self.head.extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
