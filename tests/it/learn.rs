//! `learn`, on the real model.

use std::fs;

use serde_json::{Value, json};

use crate::support::Sandbox;

const EXAMPLES: &str = "skills/skillroute-examples.jsonl";

fn library() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.skill("desk-7", "The routine of the seventh desk.", "");
    sandbox.skill("merge-pdf", "Merge, split and rotate PDF files.", "");
    sandbox.skill("tune-sql", "Speed up a slow SQL query with indexes.", "");
    sandbox
}

fn learn(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox.json(&[&["learn", "--skills", "skills"], args].concat())
}

fn skill(sandbox: &Sandbox, request: &str) -> Value {
    sandbox.json(&["route", request, "--skills", "skills"])["skill"].take()
}

#[test]
fn examples_generalise_and_leave_untaught_skills_alone() {
    let sandbox = library();
    let request = "I'd like my money back for this order";
    assert_eq!(skill(&sandbox, request), Value::Null);
    let rows = [
        "refund my last order",
        "can I get my money back?",
        "I want to return this and be refunded",
        "返金してほしい",
    ];
    sandbox.write(
        "cases.csv",
        rows.iter().fold("request;skill\r\n".to_owned(), |text, row| text + row + ";desk-7\r\n"),
    );
    assert_eq!(learn(&sandbox, &["cases.csv"])["added"], 4);
    assert_eq!(skill(&sandbox, request), "desk-7");
    assert_eq!(skill(&sandbox, "I want to merge my last two PDFs"), "merge-pdf");
    assert_eq!(skill(&sandbox, "the SQL query on my orders is slow"), "tune-sql");
    assert_eq!(skill(&sandbox, "who wrote Hamlet?"), Value::Null);
    assert_eq!(learn(&sandbox, &["cases.csv"])["added"], 0);
}

#[test]
fn a_correction_is_obeyed_and_can_be_corrected() {
    let sandbox = library();
    let request = "merge the PDF files";
    learn(&sandbox, &[request, "--skill", "desk-7"]);
    assert_eq!(skill(&sandbox, " Merge  the PDF files"), "desk-7");
    assert_eq!(learn(&sandbox, &[request, "--none"])["relabelled"], 1);
    assert_eq!(skill(&sandbox, request), Value::Null);
    assert_eq!(
        fs::read_to_string(sandbox.path(EXAMPLES)).unwrap(),
        "{\"query\":\"merge the PDF files\",\"expected\":[]}\n"
    );
    learn(&sandbox, &["speed up the slow SQL query", "--not", "tune-sql"]);
    assert_eq!(skill(&sandbox, "speed up the slow SQL query"), Value::Null);
}

#[test]
fn stored_rows_survive_later_learning_and_a_removed_skill() {
    let sandbox = library();
    let stored = "{\"query\":\"refund me\",\"expected\":[\"desk-7\"],\"ticket\":12345678901234567890}\n{\"query\":\"x\",\"expected\":[\"gone\"]}\n";
    sandbox.write(EXAMPLES, stored);
    learn(&sandbox, &["join these scans", "--skill", "merge-pdf"]);
    assert!(fs::read_to_string(sandbox.path(EXAMPLES)).unwrap().starts_with(stored));
    assert_eq!(skill(&sandbox, "refund me"), "desk-7");
    assert!(
        crate::support::text(&sandbox.run(&["route", "x", "--skills", "skills"]).stderr)
            .contains("`gone`")
    );
}

#[test]
fn a_bad_label_or_file_changes_nothing() {
    let sandbox = library();
    let refused = |args: &[&str]| sandbox.error(&[&["learn", "--skills", "skills"], args].concat());
    assert!(refused(&["join these", "--skill", "merge-pfd"]).contains("did you mean `merge-pdf`"));
    assert!(refused(&["join these"]).contains("--skill"));
    assert!(refused(&["--max-false-fires", "0.1"]).contains("at least 10"));
    assert!(!sandbox.path(EXAMPLES).exists());
    let conflicted = "<<<<<<< HEAD\n{\"query\":\"a\",\"expected\":[]}\n";
    sandbox.write(EXAMPLES, conflicted);
    assert!(refused(&["join these", "--skill", "merge-pdf"]).contains("skillroute-examples.jsonl"));
    assert_eq!(fs::read_to_string(sandbox.path(EXAMPLES)).unwrap(), conflicted);
}

#[test]
fn the_threshold_is_learned_from_held_out_labels() {
    let sandbox = library();
    let nones = [
        "who wrote Hamlet?",
        "what does PDF stand for?",
        "bake me a cake",
        "tell me a joke",
        "is SQL hard to learn?",
        "rotate my tyres",
    ];
    let rows = nones.map(|query| json!({"query": query, "expected": []}).to_string()).join("\n");
    sandbox.write(
        "cases.jsonl",
        rows + "\n{\"query\":\"split this PDF into two files\",\"expected\":[\"merge-pdf\"]}",
    );
    let strict = learn(&sandbox, &["cases.jsonl", "--max-false-fires", "0.17"])["tuned"].take();
    let loose = learn(&sandbox, &["--max-false-fires", "50%"])["tuned"].take();
    assert!(
        strict["false_fires"].as_f64() <= Some(0.17) && loose["false_fires"].as_f64() <= Some(0.5)
    );
    assert!(loose["threshold"].as_f64() < strict["threshold"].as_f64(), "{loose} {strict}");
    let threshold = |more: &[&str]| {
        sandbox.json(&[&["route", "hi", "--explain", "--skills", "skills"], more].concat())["threshold"].as_f64().unwrap()
    };
    assert!((threshold(&[]) - loose["threshold"].as_f64().unwrap()).abs() < 1e-6);
    assert_eq!(threshold(&["--threshold", "0.75"]), 0.75);
}
