//! `skillroute classify`

mod inputs;
mod outputs;
mod runs;

use std::io::Write;
use std::process::{Output, Stdio};

use serde_json::Value;

use crate::support::{STARTER, Sandbox, text};

/// Arguments that classify on the starter library by words alone, which is quick.
fn classify<'a>(args: &[&'a str]) -> Vec<&'a str> {
    [&["classify", "--skills", STARTER, "--strategy", "bm25"], args].concat()
}

fn parse(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn rows(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    parse(&sandbox.stdout(&classify(args)))
}

/// What each row has at a JSON pointer, as one array.
fn column(rows: &[Value], pointer: &str) -> Value {
    rows.iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[track_caller]
fn piped(sandbox: &Sandbox, args: &[&str], input: &[u8]) -> Output {
    let mut command = sandbox.command(&classify(args));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    output
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
