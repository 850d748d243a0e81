//! The `llm` and `cascade` strategies.

use serde_json::{Value, json};

use super::server::{End, Protocol, reject, say, say_then};
use super::{PROTOCOLS, Run, Scene};
use crate::support::STARTER;

/// Plain, vague and off-topic requests, so that the router is sure of some and not of others.
const REQUESTS: [&str; 10] = [
    "pytest が落ちるので原因を調べたい",
    "draft the release notes",
    "how tall is Mount Fuji?",
    "the tests are broken",
    "something is slow",
    "look over my changes",
    "write this up for the team",
    "the build fails",
    "clean up this code",
    "what should I cook tonight?",
];

fn classify(scene: &Scene, options: &[&str]) -> (Vec<Value>, Run) {
    let rows = REQUESTS.map(|request| format!("{}\n", json!({"request": request})));
    scene.sandbox.write("log.jsonl", rows.concat());
    let run = scene.run(&[&["classify", "log.jsonl", "--skills", STARTER], options].concat());
    let route = |line| serde_json::from_str::<Value>(line).unwrap()["route"].take();
    let decisions: Vec<_> = run.stdout.lines().map(route).collect();
    assert_eq!(decisions.len(), REQUESTS.len(), "{run:?}");
    (decisions, run)
}

#[test]
fn llm_shows_names_and_descriptions_only_and_takes_only_listed_names() {
    for protocol in PROTOCOLS {
        let scene = Scene::new(protocol, ["summarise", "none", "made-up", "manual"].map(say));
        let manual = "---\ndescription: By hand.\ndisable-model-invocation: true\n---\nSteps";
        scene.sandbox.write("skills/manual.md", manual);
        let route = |request| scene.run(&["route", request, "--strategy", "llm", "--json"]).json();

        let chosen = route("短くして");
        assert_eq!([&chosen["skill"], &chosen["candidates"][0]["name"]], ["summarise"; 2]);
        for _ in 0..3 {
            let none = route("deploy to production");
            assert_eq!([&none["skill"], &none["reason"]], [&Value::Null, &json!("llm")]);
        }
        assert_eq!(route("/manual")["reason"], "explicit");

        let requests = scene.server.requests();
        let shown = ["- deploy: Ship a service", "- summarise: ", "- none: ", "STEPS", "manual"];
        assert_eq!(shown.map(|text| requests[0].count(text)), [1, 1, 1, 0, 0]);
        assert_eq!((requests.len(), requests[0].tools().len()), (4, 0));
    }
}

#[test]
fn ask_follows_the_models_choice() {
    let scene = Scene::new(Protocol::OpenAi, [say("summarise"), say("short")]);
    assert_eq!(scene.run(&["ask", "tl;dr", "--strategy", "llm"]).stdout, "short\n");
    assert_eq!(scene.server.requests()[1].count("SUMMARY-STEPS"), 1);
}

#[test]
fn only_a_model_that_reasons_first_gets_the_room_for_it() {
    let rambling = "and so on ".repeat(30);
    for (first, limits) in [("<think>Hmm", &[96, 2048][..]), (&rambling, &[96])] {
        let scene = Scene::new(Protocol::Anthropic, [say_then(first, End::CutOff), say("deploy")]);
        let decision = scene.run(&["route", "ship it", "--strategy", "llm", "--json"]).json();
        assert_eq!(decision["skill"] == "deploy", limits.len() == 2);
        let asked: Vec<_> =
            scene.server.requests().iter().map(|r| r.body["max_tokens"].clone()).collect();
        assert_eq!(asked, limits);
    }
}

#[test]
fn llm_has_no_decision_when_its_call_fails() {
    let scene = Scene::new(Protocol::Anthropic, [reject(401, "bad key")]);
    scene.run(&["route", "deploy", "--strategy", "llm"]).assert_fails_with("ANTHROPIC_API_KEY");
}

#[test]
fn cascade_asks_about_a_few_candidates_only_when_unsure() {
    for protocol in PROTOCOLS {
        let scene = Scene::new(protocol, [say("none")]);
        let (local, _) = classify(&scene, &["--strategy", "hybrid"]);
        assert!(scene.server.requests().is_empty());

        let (cascaded, _) = classify(&scene, &["--strategy", "cascade"]);
        let (asked, kept): (Vec<_>, Vec<_>) =
            cascaded.iter().zip(&local).partition(|(decision, _)| decision["reason"] == "llm");
        assert!(!asked.is_empty() && !kept.is_empty(), "{local:?}");
        assert!(asked.iter().all(|(decision, _)| decision["skill"].is_null()));
        assert!(kept.iter().all(|(decision, local)| decision == local));
        let listed: Vec<_> = scene.server.requests().iter().map(|r| r.count("\\n- ")).collect();
        assert_eq!(listed, vec![6; asked.len()]);
    }
}

#[test]
fn cascade_keeps_the_local_decision_when_the_call_fails_and_says_so() {
    for protocol in PROTOCOLS {
        let scene = Scene::new(protocol, [reject(401, "bad key")]);
        let (local, _) = classify(&scene, &["--strategy", "hybrid"]);
        let (cascaded, run) =
            classify(&scene, &["--strategy", "cascade", "--llm-concurrency", "1"]);
        assert!(cascaded.iter().any(|decision| decision["reason"] == "llm_failed"));
        assert!(cascaded.iter().zip(&local).all(|(kept, local)| kept["skill"] == local["skill"]));
        assert_eq!(run.stderr.matches("the local decision stands").count(), 1, "{run:?}");
        assert_eq!(scene.server.requests().len(), 1);
    }
}

#[test]
fn classify_bounds_its_concurrency() {
    let scene = Scene::new(Protocol::OpenAi, [say_then("refactor", End::Slow)]);
    let (decisions, _) = classify(&scene, &["--strategy", "llm", "--llm-concurrency", "3"]);
    assert!(decisions.iter().all(|decision| decision["skill"] == "refactor"));
    assert!((2..=3).contains(&scene.server.most_in_flight()));
}

#[test]
fn eval_reports_calls_and_tokens() {
    let scene = Scene::new(Protocol::Anthropic, [say("deploy")]);
    let case = |query| format!("{}\n", json!({"query": query, "expected": ["deploy"]}));
    scene.sandbox.write("cases.jsonl", ["ship it", "go live"].map(case).concat());
    let report = scene.run(&["eval", "cases.jsonl", "--strategy", "llm", "--json"]).json();
    let spent = r#""calls":2,"input_tokens":200,"output_tokens":14"#;
    assert!(report.to_string().contains(spent), "{report}");
}
