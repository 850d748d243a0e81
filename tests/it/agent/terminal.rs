//! Runs a command on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::null_mut;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};

pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Terminal {
    pub fn run(mut command: Command) -> Self {
        let (mut master, mut slave) = (0, 0);
        // SAFETY: the pointers are valid or null as `openpty` allows, and on success both
        // descriptors are open and ours alone.
        let (master, slave) = unsafe {
            assert_eq!(
                libc::openpty(&mut master, &mut slave, null_mut(), null_mut(), null_mut()),
                0
            );
            (OwnedFd::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
        };
        for end in [&master, &slave] {
            fcntl_setfd(end, FdFlags::CLOEXEC).unwrap();
        }
        let stream = || slave.try_clone().unwrap();
        command.env("TERM", "xterm").stdin(stream()).stdout(stream()).stderr(stream());
        let take_terminal = move || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(&slave)?)
        };
        // SAFETY: the closure only makes system calls, which is allowed after a fork.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();

        let keyboard = File::from(master);
        let mut output = keyboard.try_clone().unwrap();
        let (sender, screen) = mpsc::channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer)
                && sender.send(buffer[..length].to_vec()).is_ok()
            {}
        });
        Self { child, keyboard, screen, unread: Vec::new() }
    }

    /// Waits for `text`, and gives all that was shown up to its end.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        loop {
            if let Some(at) = memchr::memmem::find(&self.unread, text.as_bytes()) {
                return String::from_utf8(self.unread.drain(..at + text.len()).collect()).unwrap();
            }
            match self.screen.recv_timeout(Duration::from_secs(60)) {
                Ok(more) => self.unread.extend(more),
                Err(_) => panic!("no {text:?} in {:?}", String::from_utf8_lossy(&self.unread)),
            }
        }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Types `keys` at the next prompt.
    #[track_caller]
    pub fn enter(&mut self, keys: &str) {
        // The editor turns bracketed paste on once for each line that it reads.
        self.expect("\x1b[?2004h");
        self.press(keys);
    }

    pub fn exit_code(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
