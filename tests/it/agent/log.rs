//! The run log.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use super::server::{Protocol, call, reject, say, write};
use super::{OPENAI_KEY, Scene};

fn lines(scene: &Scene) -> Vec<Value> {
    let log = fs::read_to_string(scene.sandbox.path("runs.jsonl")).unwrap();
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_run_is_one_private_line_whatever_its_end() {
    let script = [call([write("a.txt", "CONTENT")]), say("ok"), reject(400, "no")];
    let scene = Scene::new(Protocol::Anthropic, script);
    scene.run(&["ask", &format!("/deploy {OPENAI_KEY}"), "--log", "runs.jsonl"]);
    scene.run(&["ask", "hi", "--log", "runs.jsonl"]);
    scene.run(&["ask", "hi", "--log", "runs.jsonl", "--dry-run"]);

    let [done, failed] = &lines(&scene)[..] else { panic!() };
    assert_eq!(done["version"], 1);
    assert!(done["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert_eq!([&done["request"], &done["route"]["skill"]], ["/deploy [redacted]", "deploy"]);
    let calls = json!([{"name": "write_file", "target": "a.txt", "status": "refused"}]);
    assert_eq!(done["outcome"]["tool_calls"], calls);
    assert_eq!([&done["outcome"]["stop"], &failed["outcome"]["stop"]], ["done", "error"]);
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(scene.sandbox.path("runs.jsonl").metadata().unwrap().mode() & 0o777, 0o600);
    }
}

#[test]
fn several_writers_keep_their_lines_whole() {
    let scene = Scene::new(Protocol::OpenAi, [say("ok")]);
    scene.sandbox.write("runs.jsonl", r#"{"saved": "without a line end"}"#);
    let request = "word ".repeat(10_000);
    let start = |_| {
        let mut command = scene.command(&["ask", &request, "--log", "runs.jsonl", "--json"]);
        command.stdout(Stdio::null()).spawn().unwrap()
    };
    for mut writer in [(); 8].map(start) {
        assert!(writer.wait().unwrap().success());
    }
    assert_eq!(lines(&scene).iter().filter(|line| line["request"] == request).count(), 8);
}

#[test]
fn a_log_that_cannot_be_written_fails_before_any_call() {
    let scene = Scene::new(Protocol::OpenAi, [say("ok")]);
    scene.run(&["ask", "hi", "--log", "no/runs.jsonl"]).assert_fails_with("no/runs.jsonl");
    assert!(scene.server.requests().is_empty());
}

#[test]
fn report_reads_the_log_and_learn_reads_it_once_labelled() {
    let scene = Scene::new(Protocol::OpenAi, [say("ok")]);
    for request in ["deploy the api", "push the zebra build live"] {
        scene.run(&["ask", request, "--log", "runs.jsonl"]);
    }
    assert!(scene.sandbox.stdout(&["report", "runs.jsonl"]).contains("deploy"));

    let mut labelled = lines(&scene).remove(1);
    labelled["expected"] = json!(["deploy"]);
    scene.sandbox.write("runs.jsonl", labelled.to_string());
    scene.sandbox.stdout(&["learn", "runs.jsonl", "--skills", "skills"]);
    let decision =
        scene.sandbox.json(&["route", "push the zebra build live", "--skills", "skills"]);
    assert_eq!(decision["skill"], "deploy");
}
