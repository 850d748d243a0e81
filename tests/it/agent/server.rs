//! A scripted LLM server that speaks both protocols.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Anthropic,
    OpenAi,
}

/// The answer to one request. The script's last step repeats.
#[derive(Clone)]
pub enum Step {
    Reply { text: String, calls: Vec<(&'static str, Value)>, end: End },
    Http { status: u16, headers: String, body: String },
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Done,
    /// Done, after long enough for calls to overlap.
    Slow,
    CutOff,
    Dropped,
    Error,
    /// Silent until the client hangs up.
    Stalled,
}

pub fn say(text: &str) -> Step {
    say_then(text, End::Done)
}

pub fn say_then(text: &str, end: End) -> Step {
    Step::Reply { text: text.into(), calls: Vec::new(), end }
}

pub fn call(calls: impl IntoIterator<Item = (&'static str, Value)>) -> Step {
    Step::Reply { text: String::new(), calls: calls.into_iter().collect(), end: End::Done }
}

pub fn read(path: &str) -> (&'static str, Value) {
    ("read_file", json!({"path": path}))
}

pub fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": content}))
}

pub fn run(command: &str) -> (&'static str, Value) {
    ("run_command", json!({"command": command}))
}

/// An error status that asks for almost no wait.
pub fn reject(status: u16, message: &str) -> Step {
    let body = json!({"type": "error", "error": {"type": "some_error", "message": message}});
    Step::Http { status, headers: "retry-after-ms: 1\r\n".into(), body: body.to_string() }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

impl Request {
    /// How often `text` occurs in the body.
    pub fn count(&self, text: &str) -> usize {
        self.body.to_string().matches(text).count()
    }

    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str().unwrap()).collect()
    }
}

#[derive(Default)]
struct Seen {
    requests: Vec<Request>,
    in_flight: usize,
    most_in_flight: usize,
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Seen>>,
}

impl Server {
    pub fn start(protocol: Protocol, script: impl IntoIterator<Item = Step>) -> Self {
        let script: Arc<[Step]> = script.into_iter().collect();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, seen: Arc::default() };
        let seen = server.seen.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (script, seen) = (script.clone(), seen.clone());
                thread::spawn(move || serve(stream, protocol, &script, &seen));
            }
        });
        server
    }

    /// The requests so far, each checked as a real server would check it.
    pub fn requests(&self) -> Vec<Request> {
        let requests = self.seen.lock().unwrap().requests.clone();
        requests.iter().for_each(|request| assert_well_formed(&request.body));
        requests
    }

    pub fn most_in_flight(&self) -> usize {
        self.seen.lock().unwrap().most_in_flight
    }
}

/// The conversation starts with the user, has no blank text, and answers each tool call.
fn assert_well_formed(body: &Value) {
    let messages = body["messages"].as_array().unwrap();
    let first = messages.iter().find(|message| message["role"] != "system").unwrap();
    assert_eq!(first["role"], "user", "{body}");
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for message in messages {
        calls.extend(message["tool_calls"].as_array().into_iter().flatten().map(|c| &c["id"]));
        results.extend(message.get("tool_call_id"));
        for block in message["content"].as_array().into_iter().flatten() {
            calls.extend(block.get("id"));
            results.extend(block.get("tool_use_id"));
            assert_ne!(block["text"], "", "{body}");
        }
    }
    assert_eq!(calls, results, "{body}");
}

fn receive(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map(Result::unwrap).take_while(|l| !l.is_empty());
    let path = lines.next().unwrap().split(' ').nth(1).unwrap().to_owned();
    let header = |line: String| line.split_once(": ").map(|(n, v)| (n.to_lowercase(), v.into()));
    let headers: HashMap<String, String> = lines.filter_map(header).collect();
    let body = reader.take(headers["content-length"].parse().unwrap());
    Request { path, headers, body: serde_json::from_reader(body).unwrap() }
}

fn serve(mut stream: TcpStream, protocol: Protocol, script: &[Step], seen: &Mutex<Seen>) {
    let request = receive(&stream);
    let number = {
        let mut seen = seen.lock().unwrap();
        seen.in_flight += 1;
        seen.most_in_flight = seen.most_in_flight.max(seen.in_flight);
        seen.requests.push(request);
        seen.requests.len()
    };
    let step = &script[number.min(script.len()) - 1];
    if matches!(step, Step::Reply { end: End::Slow, .. }) {
        thread::sleep(Duration::from_millis(100));
    }
    seen.lock().unwrap().in_flight -= 1;
    let (status, headers, body) = match step {
        Step::Http { status, headers, body } => (*status, headers.as_str(), body.clone()),
        Step::Reply { text, calls, end } => {
            let encode = if protocol == Protocol::Anthropic { anthropic } else { openai };
            let calls = calls.iter().enumerate().map(|(index, (name, input))| Call {
                id: format!("call_{number}_{index}"),
                name,
                input: pieces(&input.to_string()),
            });
            let mut body = encode(pieces(text), calls.collect(), *end);
            if *end == End::Error {
                let error = json!({"type": "overloaded_error", "message": "Overloaded"});
                body += &event(json!({"type": "error", "error": error}));
            }
            (200, "content-type: text/event-stream\r\n", body)
        }
    };
    let _ = write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\n{headers}\r\n{body}");
    if matches!(step, Step::Reply { end: End::Stalled, .. }) {
        let _ = stream.read(&mut [0]);
    }
}

struct Call {
    id: String,
    name: &'static str,
    input: Vec<String>,
}

/// Splits text as a model's tokens would.
fn pieces(text: &str) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(3).map(String::from_iter).collect()
}

fn event(data: Value) -> String {
    let name = data["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    format!("{name}data: {data}\n\n")
}

fn anthropic(text: Vec<String>, calls: Vec<Call>, end: End) -> String {
    let usage = json!({"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 1});
    let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
    let mut block = |index: usize, start: Value, deltas: Vec<Value>| {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        let delta = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events.extend(deltas.into_iter().map(delta));
        events.extend([
            json!({"type": "content_block_stop", "index": index}),
            json!({"type": "ping"}),
        ]);
    };
    let signature = json!({"type": "signature_delta", "signature": "SIGNED"});
    block(0, json!({"type": "thinking", "thinking": ""}), vec![signature]);
    let text = text.iter().map(|text| json!({"type": "text_delta", "text": text}));
    block(1, json!({"type": "text", "text": ""}), text.collect());
    for (index, Call { id, name, input }) in calls.iter().enumerate() {
        let input =
            input.iter().map(|json| json!({"type": "input_json_delta", "partial_json": json}));
        let start = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        block(index + 2, start, input.collect());
    }
    let reasons = ["end_turn", "tool_use", "max_tokens"];
    if let Some(reason) = stop_reason(end, &calls, reasons) {
        let (delta, usage) = (json!({"stop_reason": reason}), json!({"output_tokens": 7}));
        events.push(json!({"type": "message_delta", "delta": delta, "usage": usage}));
        events.push(json!({"type": "message_stop"}));
    }
    events.into_iter().map(event).collect()
}

fn openai(text: Vec<String>, calls: Vec<Call>, end: End) -> String {
    let mut deltas = vec![json!({"role": "assistant", "content": null, "reasoning": "MUSING"})];
    deltas.extend(text.iter().map(|text| json!({"content": text})));
    for (index, Call { id, name, input }) in calls.iter().enumerate() {
        deltas
            .push(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name}}]}));
        let part =
            |json| json!({"tool_calls": [{"index": index, "function": {"arguments": json}}]});
        deltas.extend(input.iter().map(part));
    }
    let chunk = |delta| event(json!({"choices": [{"delta": delta, "finish_reason": null}]}));
    let mut body: String = deltas.into_iter().map(chunk).collect();
    if let Some(reason) = stop_reason(end, &calls, ["stop", "tool_calls", "length"]) {
        let cached = json!({"cached_tokens": 30});
        let usage =
            json!({"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": cached});
        body += &event(json!({"choices": [{"delta": {}, "finish_reason": reason}]}));
        body += &event(json!({"choices": [], "usage": usage}));
        body += "data: [DONE]\n\n";
    }
    body
}

fn stop_reason<'a>(end: End, calls: &[Call], [done, tools, cut]: [&'a str; 3]) -> Option<&'a str> {
    match end {
        End::Done | End::Slow => Some(if calls.is_empty() { done } else { tools }),
        End::CutOff => Some(cut),
        End::Dropped | End::Error | End::Stalled => None,
    }
}
