//! What can be read.

use std::io::Write;

use serde_json::{Value, json};

use super::{assert_says, classify, column, parse, piped, rows};
use crate::support::{Sandbox, text};

const TRANSCRIPTS: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/classify/transcripts");

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_format_gives_the_same_decisions_from_a_file_or_a_pipe() {
    let sandbox = Sandbox::new();
    let lines = "/regex a, b\npytest が落ちる\n";
    let jsonl = "{\"Prompt\":\"/regex a, b\"}\n{\"Prompt\":\"pytest が落ちる\"}\n";
    let csv = "Log;\r\n;\r\nid;TEXT\r\n1;/regex a, b\r\n;\r\n2;pytest が落ちる\r\n";
    let tsv = format!("\u{feff}{}", csv.replace(';', "\t"));
    sandbox.write("lines.txt", lines);
    sandbox.stdout(&classify(&["lines.txt", "-o", "made.parquet"]));
    let parquet = std::fs::read(sandbox.path("made.parquet")).unwrap();
    let expected = column(&rows(&sandbox, &["lines.txt"]), "/route");
    assert_eq!(expected[0]["skill"], "regex");
    assert_eq!(expected[1]["candidates"][0]["name"], "fix-python-test");

    let (first, second) = jsonl.as_bytes().split_at(9);
    let files: [(&str, Vec<u8>); 9] = [
        ("a.jsonl", jsonl.into()),
        ("windows.json", format!("\u{feff}{}\r\n", jsonl.replace('\n', "\r\n")).into()),
        ("mac.txt", lines.replace('\n', "\r").into()),
        ("a.CSV", csv.into()),
        ("excel.txt", tsv.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("two-members.jsonl.gz", [gzip(first), gzip(second)].concat()),
        ("a.csv.zst", zstd::encode_all(csv.as_bytes(), 0).unwrap()),
        ("a.parquet.gz", gzip(&parquet)),
        ("a.parquet", parquet),
    ];
    for (name, content) in files {
        sandbox.write(name, &content);
        assert_eq!(column(&rows(&sandbox, &[name]), "/route"), expected, "{name}");
        let from_pipe = parse(&text(&piped(&sandbox, &["-"], &content).stdout));
        assert_eq!(column(&from_pipe, "/route"), expected, "{name} on stdin");
    }
}

#[test]
fn requests_are_found_inside_rows() {
    let sandbox = Sandbox::new();
    let conversation = json!([
        {"role": "system", "content": "/refactor"},
        {"role": "user", "content": "/fix-ci"},
        {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "/regex"}]},
        {"role": "assistant", "content": "/dockerfile"},
        {"role": "user", "content": [{"type": "tool_result", "content": "/refactor"}]},
    ]);
    let cases: [(Value, &[&str]); 7] = [
        (json!({"messages": conversation}), &[]),
        (json!({"messages": conversation.to_string()}), &[]),
        (json!({"request": {"model": "m", "messages": conversation}}), &[]),
        (json!({"message": {"role": "user", "content": "/regex"}}), &[]),
        (json!({"text": "/fix-ci", "body": {"Q": "/regex"}}), &["--field", "body.q"]),
        (json!({"body.q": "/regex"}), &["--field", "body.q"]),
        (json!({"turns": ["/fix-ci", "/regex"]}), &["--field", "turns.1"]),
    ];
    for (row, args) in cases {
        sandbox.write("log.jsonl", row.to_string());
        let routed = rows(&sandbox, &[&["log.jsonl"], args].concat());
        assert_eq!(routed[0]["route"]["skill"], "regex", "{row}");
    }
}

#[test]
fn an_unclear_field_stops_the_run_before_anything_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write("good.txt", "hello\n");
    sandbox.write("out.jsonl", "kept");
    let cases: [(&str, &str, &[&str]); 4] = [
        ("two.csv", "id,prompt,text\n1,a,b\n", &["prompt or text", "id, prompt, text"]),
        ("none.csv", "id,body\n", &["id, body"]),
        ("two.jsonl", r#"{"query":"a","messages":[]}"#, &["query or messages"]),
        ("none.jsonl", r#"{"id":1,"body":"a"}"#, &["id, body"]),
    ];
    for (name, content, says) in cases {
        sandbox.write(name, content);
        let message = sandbox.error(&classify(&["good.txt", name, "-o", "out.jsonl"]));
        assert_says(&message, &[says, &[name, "--field"]].concat());
    }
    assert_says(&sandbox.error(&classify(&["none.jsonl", "--field", "bdy"])), &["bdy", "body"]);
    assert_eq!(std::fs::read(sandbox.path("out.jsonl")).unwrap(), b"kept");
}

#[test]
fn bad_rows_come_out_marked_and_the_run_goes_on() {
    let sandbox = Sandbox::new();
    let deep = format!("{{\"query\":{}\"a\"{}}}", "{\"content\":".repeat(5000), "}".repeat(5000));
    let lines: [(&[u8], &str); 9] = [
        (br#"{"query":"cut"#, "not valid JSON"),
        (b"", "empty"),
        (br#"{"query":" "}"#, "empty"),
        (br#"{"query":null}"#, "empty"),
        (br#"{"id":5}"#, "no column"),
        (b"[1]", "not a JSON object"),
        (b"{\"query\":\"\xff\"}", "--encoding"),
        (br#"{"query":"\ud83d"}"#, "Unicode"),
        (deep.as_bytes(), "nested"),
    ];
    let bad = lines.map(|(line, _)| line).join(&b'\n');
    sandbox.write("log.jsonl", [&bad[..], b"\n{\"query\":\"/regex\"}\n"].concat());
    let output = sandbox.run(&classify(&["log.jsonl"]));
    assert!(output.status.success());
    assert_says(&text(&output.stderr), &["10 rows", "9 not routed", "line 1"]);
    let stdout = text(&output.stdout);
    let written: Vec<&str> = stdout.lines().collect();
    assert_eq!(written.len(), 10);
    for (at, (_, cause)) in lines.iter().enumerate() {
        let (_, mark) = written[at].split_once(r#""route":null,"route_error":"#).unwrap();
        assert_says(mark, &[&format!("\"line\":{},", at + 1), cause]);
    }
    assert_eq!(parse(written[0])[0]["raw_line"], r#"{"query":"cut"#);
    assert_eq!(parse(written[9])[0]["route"]["skill"], "regex");
    for output in ["out.csv", "out.parquet"] {
        assert_eq!(sandbox.json(&classify(&["log.jsonl", "-o", output]))["marked"], 9);
    }
}

#[test]
fn marks_name_the_file_when_there_are_several() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/a.csv", "id,query\n1,\"two\nlines\"\n2,a,b\n");
    sandbox.write("logs/b.jsonl", "{\"text\":\"\"}\n");
    sandbox.write("logs/_SUCCESS", "");
    let rows = rows(&sandbox, &["logs"]);
    assert_eq!(column(&rows, "/route_error/line"), json!([null, 4, 1]));
    assert_says(rows[2]["route_error"]["file"].as_str().unwrap(), &["b.jsonl"]);
    assert_eq!(rows[1]["extra_cells"], json!(["b"]));
}

#[test]
fn shift_jis_is_reported_until_it_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("ascii.csv", encoding_rs::SHIFT_JIS.encode("query\n表を直して\n").0);
    sandbox.write("header.csv", encoding_rs::SHIFT_JIS.encode("番号,query\n1,表を直して\n").0);
    assert_says(&text(&sandbox.run(&classify(&["ascii.csv"])).stderr), &["--encoding", "line 2"]);
    assert_says(&sandbox.error(&classify(&["header.csv"])), &["header.csv", "shift_jis"]);
    let rows = rows(&sandbox, &["ascii.csv", "header.csv", "--encoding", "shift_jis"]);
    assert_eq!(column(&rows, "/query"), json!(["表を直して", "表を直して"]));
}

#[test]
fn files_that_cannot_be_read_say_why() {
    let sandbox = Sandbox::new();
    let packed = gzip("hello\n".repeat(1000).as_bytes());
    let cases: [(&str, &[u8], &str); 4] = [
        ("array.json", b"[\n  {\"query\": \"a\"}\n]\n", "jq"),
        ("book.xlsx", b"PK\x03\x04", "CSV"),
        ("cut.parquet", b"PAR1 and no more", "Parquet"),
        ("cut.txt.gz", &packed[..packed.len() / 2], "cannot read"),
    ];
    for (name, content, says) in cases {
        sandbox.write(name, content);
        assert_says(&sandbox.error(&classify(&[name])), &[name, says]);
    }
}

#[test]
fn transcripts_give_real_prompts_with_the_skill_that_was_used() {
    let rows = rows(&Sandbox::new(), &[TRANSCRIPTS]);
    let found: Vec<Value> = rows
        .iter()
        .map(|row| json!([row["session"], row["request"], row["agent_skill"]]))
        .collect();
    let expected = [
        json!(["s1", "draft the release notes", "release-note"]),
        json!(["s1", "pytest が落ちる", null]),
        json!(["s1", "/regex match a date", "regex"]),
        json!(["s1", "then review my diff", "code-review"]),
        json!(["c1", "$dockerfile for this app", "dockerfile"]),
        json!(["c1", "fix the CI", "fix-ci"]),
        json!(["c1", "thanks", null]),
    ];
    assert_eq!(found, expected);
    assert_eq!(rows[0]["timestamp"], "2026-03-01T09:01:00Z");
}
