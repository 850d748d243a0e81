//! Whole runs: agreement with `route`, repeats, resuming and pipes.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use super::{assert_says, classify, parse};
use crate::support::{STARTER, Sandbox, text};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/starter-cases.jsonl");

/// A log of distinct requests, with a bad row now and then.
fn long_log(rows: usize) -> String {
    let row = |id: usize| match id % 1000 {
        7 => "not json\n".into(),
        _ => format!("{}\n", json!({"id": id, "query": format!("fix pytest case {id}")})),
    };
    (0..rows).map(row).collect()
}

/// Starts a run, and returns once it has written some rows to `journal`.
fn started(sandbox: &Sandbox, args: &[&str], journal: &str) -> Child {
    let mut child = sandbox.command(args).stderr(Stdio::null()).spawn().unwrap();
    while !fs::metadata(sandbox.path(journal)).is_ok_and(|file| file.len() > 0) {
        assert!(child.try_wait().unwrap().is_none(), "the run ended first");
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success(), "the run ended first");
}

#[test]
fn classify_and_route_agree() {
    let sandbox = Sandbox::new();
    let rows = parse(&sandbox.stdout(&["classify", "--skills", STARTER, CASES]));
    assert_eq!(rows.len(), fs::read_to_string(CASES).unwrap().lines().count());
    for row in &rows {
        let alone = sandbox.json(&["route", "--skills", STARTER, row["query"].as_str().unwrap()]);
        assert_eq!(row["route"], alone, "{}", row["query"]);
    }
}

#[test]
fn repeats_are_computed_once_and_rows_keep_their_order() {
    let sandbox = Sandbox::new();
    let skills = ["regex", "refactor", "fix-ci"];
    let log: String = (0..5000).map(|id| format!("{id},/{}\n", skills[id % 3])).collect();
    sandbox.write("log.csv", format!("id,query\n{log}"));
    let summary = sandbox.json(&classify(&["log.csv", "-o", "out.jsonl", "--threads", "3"]));
    assert_eq!((&summary["rows"], &summary["computed"]), (&json!(5000), &json!(3)));
    let rows = parse(&fs::read_to_string(sandbox.path("out.jsonl")).unwrap());
    let found: Vec<Value> =
        rows.iter().map(|row| json!([row["id"], row["route"]["skill"]])).collect();
    let expected: Vec<Value> =
        (0..5000).map(|id| json!([id.to_string(), skills[id % 3]])).collect();
    assert_eq!(found, expected);
}

#[test]
fn a_killed_and_resumed_run_equals_an_unbroken_one() {
    let sandbox = Sandbox::new();
    sandbox.write("log.jsonl", long_log(30_000));
    for (output, journal) in [
        ("a.jsonl", "a.jsonl"),
        ("a.csv", "a.csv.skillroute-rows"),
        ("a.parquet", "a.parquet.skillroute-rows"),
    ] {
        let whole = format!("whole-{output}");
        let unbroken = sandbox.json(&classify(&["log.jsonl", "-o", &whole]));
        let args = classify(&["log.jsonl", "-o", output, "--resume"]);
        kill(started(&sandbox, &[&args[..], &["--threads", "1"]].concat(), journal));
        let mut torn = File::options().append(true).open(sandbox.path(journal)).unwrap();
        torn.write_all(br#"{"id":1,"que"#).unwrap();

        let resumed = sandbox.json(&args);
        assert!((1..30_000).contains(&resumed["resumed"].as_u64().unwrap()), "{resumed}");
        for count in ["rows", "matched", "unmatched", "marked", "first_mark"] {
            assert_eq!(resumed[count], unbroken[count]);
        }
        let read = |name: &str| fs::read(sandbox.path(name)).unwrap();
        assert!(read(output) == read(&whole), "{output} differs");
        assert_says(&sandbox.error(&args), &["no unfinished run"]);
    }
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 7);
}

#[test]
fn resuming_is_refused_after_a_change() {
    let sandbox = Sandbox::new();
    let log = long_log(100_000);
    sandbox.write("log.jsonl", &log);
    sandbox.skill("tests", "Fixes pytest failures", "Run them.");
    let args = ["classify", "log.jsonl", "--skills=skills", "--strategy=bm25", "-o", "out.jsonl"];
    let refusal = |more: &[&str]| sandbox.error(&[&args[..], &["--resume"], more].concat());
    kill(started(&sandbox, &args, "out.jsonl"));
    let before = fs::read(sandbox.path("out.jsonl")).unwrap();

    assert_says(&refusal(&["--threshold", "0.123"]), &["setting has changed"]);
    assert_says(&refusal(&["--field", "id"]), &["--field"]);
    sandbox.write("log.jsonl", log.replace("case 99999", "case 99990"));
    assert_says(&refusal(&[]), &["the input has changed"]);
    sandbox.write("log.jsonl", &log);
    sandbox.skill("tests", "Fixes pytest failures", "Run them again.");
    assert_says(&refusal(&[]), &["the library"]);
    assert!(fs::read(sandbox.path("out.jsonl")).unwrap() == before);
    assert_says(&sandbox.error(&classify(&["log.jsonl", "--resume"])), &["-o"]);
}

#[test]
fn two_runs_cannot_write_one_output() {
    let sandbox = Sandbox::new();
    sandbox.write("log.txt", "hello\n");
    let held = File::open(sandbox.write("out.jsonl", "")).unwrap();
    held.lock().unwrap();
    assert_says(&sandbox.error(&classify(&["log.txt", "-o", "out.jsonl"])), &["another run"]);
}

#[test]
fn the_output_never_overwrites_an_input() {
    let sandbox = Sandbox::new();
    let content = "{\"query\":\"a\"}\n";
    let log = sandbox.write("logs/a.jsonl", content);
    fs::hard_link(&log, sandbox.path("link.jsonl")).unwrap();
    for [input, output] in [
        ["logs/a.jsonl", "./logs/../logs/a.jsonl"],
        ["logs/a.jsonl", "link.jsonl"],
        ["logs", "logs/new.jsonl"],
    ] {
        assert_says(&sandbox.error(&classify(&[input, "-o", output])), &["overwrite"]);
    }
    let mut from_stdin = sandbox.command(&classify(&["-", "-o", "logs/a.jsonl"]));
    let mut appending = sandbox.command(&classify(&["logs/a.jsonl"]));
    from_stdin.stdin(File::open(&log).unwrap());
    appending.stdout(File::options().append(true).open(&log).unwrap());
    for mut command in [from_stdin, appending] {
        assert_says(&text(&command.output().unwrap().stderr), &["overwrite"]);
    }
    assert_eq!(fs::read_to_string(log).unwrap(), content);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    sandbox.write("log.jsonl", long_log(20_000));
    for format in ["jsonl", "csv", "parquet"] {
        let mut command = sandbox.command(&classify(&["log.jsonl", "--to", format]));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), String::new()));
    }
}
