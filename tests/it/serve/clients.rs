//! Bare clients for `serve` and `mcp`. They send exactly what they are given, and cost little,
//! so the benchmarks use them too.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

/// A running `serve`, killed when dropped.
pub struct Server {
    pub process: Child,
    pub address: String,
}

impl Server {
    /// Runs `command`, a `serve` without `--listen`, on a free port.
    pub fn start(mut command: Command) -> Self {
        let command = command.args(["--listen", "127.0.0.1:0"]).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines().map(Result::unwrap);
        let mut said = String::new();
        let address = lines.find_map(|line| {
            said += &line;
            Some(line.split_once("listening on http://")?.1.to_owned())
        });
        Self { process, address: address.unwrap_or_else(|| panic!("serve ended: {said}")) }
    }

    pub fn connect(&self) -> Connection {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        Connection { stream: BufReader::new(stream), host: self.address.clone() }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.connect().call("GET", path, &[], b"")
    }

    pub fn post(&self, path: &str, body: &Value) -> Answer {
        self.connect().post(path, body)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// One kept-alive HTTP/1.1 connection.
pub struct Connection {
    stream: BufReader<TcpStream>,
    pub host: String,
}

pub struct Answer {
    pub status: u16,
    /// The header lines, in lower case.
    pub head: String,
    pub body: Vec<u8>,
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

impl Connection {
    pub fn post(&mut self, path: &str, body: &Value) -> Answer {
        self.call("POST", path, &[], body.to_string().as_bytes())
    }

    pub fn call(&mut self, method: &str, path: &str, headers: &[&str], body: &[u8]) -> Answer {
        self.send(&[self.head(method, path, headers, body.len()).as_bytes(), body].concat());
        self.receive()
    }

    pub fn head(&self, method: &str, path: &str, headers: &[&str], length: usize) -> String {
        let more: String = headers.iter().flat_map(|line| [line, "\r\n"]).collect();
        format!(
            "{method} {path} HTTP/1.1\r\nHost: {}\r\nContent-Length: {length}\r\n{more}\r\n",
            self.host
        )
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.stream.get_mut().write_all(bytes).unwrap();
    }

    pub fn receive(&mut self) -> Answer {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.stream.read_line(&mut head).unwrap(), 0, "the server hung up");
        }
        head.make_ascii_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.stream.read_exact(&mut body).unwrap();
        Answer { status: head[9..12].parse().unwrap(), head, body }
    }
}

/// A running `mcp`, killed when dropped.
pub struct Mcp {
    pub process: Child,
    replies: BufReader<ChildStdout>,
    calls: u64,
}

impl Mcp {
    /// Runs `command` and shakes hands with it.
    pub fn start(mut command: Command) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut mcp = Self { process, replies, calls: 0 };
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        assert_eq!(mcp.call("initialize", hello)["result"]["protocolVersion"], "2025-06-18");
        mcp.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        mcp
    }

    fn send(&mut self, message: &Value) {
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// The whole reply, with its `result` or `error`.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params}));
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// The result of a tool.
    pub fn tool(&mut self, name: &str, arguments: Value) -> Value {
        self.call("tools/call", json!({"name": name, "arguments": arguments}))["result"].take()
    }

    /// The decision of `find_skill`.
    pub fn find(&mut self, request: &str) -> Value {
        self.tool("find_skill", json!({"request": request}))["structuredContent"].take()
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
