//! Downloads, from a scripted hub that serves the real files.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::{FILES, MINILM, fails, index, originals, snapshot, succeeds};
use crate::support::Sandbox;

enum Reply {
    File,
    /// The file's first half, and then the connection ends.
    Half,
    Altered,
    Status(u16),
    Redirect(String),
    Silence,
}

struct Hub {
    url: String,
    /// The head of each request, in lower case.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    fn start(reply: impl Fn(&str) -> Reply + Send + 'static) -> Self {
        let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), originals(MINILM));
        let hub = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = hub.requests.clone();
        std::thread::spawn(move || {
            let mut held = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let target = head[0].split(' ').nth(1).unwrap();
                let request = head.join("\n").to_lowercase();
                requests.lock().unwrap().push(request.clone());
                let range =
                    request.split_once("range: bytes=").and_then(|(_, rest)| rest.split_once('-'));
                let from = range.map_or(0, |(from, _)| from.parse().unwrap());
                let mut body = fs::read(folder.join(target.splitn(6, '/').last().unwrap()))
                    .unwrap()
                    .split_off(from);
                let mut head = format!(
                    "{} OK\r\ncontent-length: {}",
                    if from > 0 { 206 } else { 200 },
                    body.len()
                );
                match reply(&request) {
                    Reply::File => {}
                    Reply::Half => body.truncate(body.len() / 2),
                    Reply::Altered => body[0] ^= 1,
                    Reply::Status(status) => (head, body) = (format!("{status} No"), Vec::new()),
                    Reply::Redirect(to) => {
                        (head, body) = (format!("302 Found\r\nlocation: {to}{target}"), Vec::new())
                    }
                    Reply::Silence => {
                        held.push(stream);
                        continue;
                    }
                }
                let _ = write!(stream, "HTTP/1.1 {head}\r\nconnection: close\r\n\r\n");
                let _ = stream.write_all(&body);
            }
        });
        hub
    }

    fn command(&self, sandbox: &Sandbox) -> Command {
        let mut command = index(sandbox, MINILM);
        command
            .env("HF_ENDPOINT", &self.url)
            .env("NO_PROXY", "127.0.0.1")
            .env("HF_HOME", sandbox.path("hf"));
        for name in ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"] {
            command.env_remove(name);
        }
        command
    }

    fn count(&self, part: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|request| request.contains(part)).count()
    }
}

#[test]
fn two_first_runs_download_once_and_later_runs_not_at_all() {
    let (sandbox, hub) = (Sandbox::new(), Hub::start(|_| Reply::File));
    let mut commands = [hub.command(&sandbox), hub.command(&sandbox), hub.command(&sandbox)];
    commands[2].env("SKILLROUTE_MODEL_CACHE", sandbox.path("other-models"));
    std::thread::scope(|scope| {
        for command in &mut commands {
            scope.spawn(|| succeeds(command));
        }
    });
    let folder = sandbox.path("hf/hub").join(snapshot(MINILM));
    assert!(FILES.iter().all(|file| folder.join(file).is_file()));
    fs::remove_dir_all(sandbox.path("hf")).unwrap();
    succeeds(&mut hub.command(&sandbox));
    assert_eq!(hub.count("get "), FILES.len());
}

#[test]
fn an_interrupted_download_carries_on_where_it_stopped() {
    let sandbox = Sandbox::new();
    let broken =
        Hub::start(
            |request| if request.contains("safetensors") { Reply::Half } else { Reply::File },
        );
    fails(&mut broken.command(&sandbox), "cannot download");
    assert!(!sandbox.path("hf/hub").join(snapshot(MINILM)).join("model.safetensors").exists());
    let mended = Hub::start(|_| Reply::File);
    succeeds(&mut mended.command(&sandbox));
    assert_eq!((mended.count("get "), mended.count("range: bytes=")), (1, 1));
}

#[test]
fn altered_files_are_refused_from_the_hub_and_replaced_in_the_cache() {
    let sandbox = Sandbox::new();
    fails(&mut Hub::start(|_| Reply::Altered).command(&sandbox), "checksum");
    let original = fs::read_to_string(originals(MINILM).join("config.json")).unwrap();
    let cached = sandbox.path("hf/hub").join(snapshot(MINILM)).join("config.json");
    assert!(!cached.exists());
    sandbox.write(&cached, original.replace("gelu", "silu"));
    succeeds(&mut Hub::start(|_| Reply::File).command(&sandbox));
    assert_eq!(fs::read_to_string(cached).unwrap(), original);
}

#[test]
fn the_token_does_not_follow_a_redirect_to_another_server() {
    let (sandbox, storage) = (Sandbox::new(), Hub::start(|_| Reply::File));
    let url = storage.url.clone();
    let hub = Hub::start(move |_| Reply::Redirect(url.clone()));
    succeeds(hub.command(&sandbox).env("HF_TOKEN", "hf_secret"));
    assert_eq!(hub.count("bearer hf_secret"), FILES.len());
    assert_eq!((storage.count("get "), storage.count("hf_secret")), (FILES.len(), 0));
}

#[test]
fn failures_name_the_fix_and_no_secret() {
    let sandbox = Sandbox::new();
    let refusing = Hub::start(|_| Reply::Status(401));
    let with_password = refusing.url.replace("//", "//me:secret@");
    let mut command = refusing.command(&sandbox);
    command.env("HF_TOKEN", "hf_secret").env("HF_ENDPOINT", with_password);
    assert!(!fails(&mut command, "HF_TOKEN").contains("secret"));
    fails(refusing.command(&sandbox).env("HF_HUB_OFFLINE", "true"), "HF_HUB_OFFLINE");
    assert_eq!(refusing.count("get "), 1);

    let busy = Hub::start(|_| Reply::Status(503));
    fails(&mut busy.command(&sandbox), "503");
    assert_eq!(busy.count("get "), 3);

    let silent = Hub::start(|_| Reply::Silence);
    fails(silent.command(&sandbox).env("HF_HUB_DOWNLOAD_TIMEOUT", "1"), "timed out");
}
