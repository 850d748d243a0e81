//! `route` and `index`, on the real model.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};
use skillroute::{Options, Router, Strategy, cases};

use crate::support::{STARTER, Sandbox, text};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/starter-cases.jsonl");

fn route(sandbox: &Sandbox, request: &str, more: &[&str]) -> Value {
    sandbox.json(&[&["route", request, "--skills", "skills"], more].concat())
}

fn starter(sandbox: &Sandbox, strategy: Strategy) -> Router {
    Router::open(&Options {
        index: Some(sandbox.path("index")),
        strategy,
        ..Options::with_skills(STARTER)
    })
    .unwrap()
}

fn three_skills() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.skill("merge-pdf", "Merge, split and rotate PDF files.", "Use qpdf on the pages.");
    sandbox.skill("plan-trip", "Plan a trip with flights and hotels.", "Ask for dates first.");
    sandbox.skill("tune-sql", "Speed up a slow SQL query with indexes.", "Read the query plan.");
    sandbox
}

#[test]
fn the_starter_library_routes_both_languages() {
    let sandbox = Sandbox::new();
    let expected = [
        ("pytest が落ちるので原因を調べたい", json!("fix-python-test")),
        ("draft the release notes", json!("release-note")),
        ("npm のテスト直して", json!("fix-tests")),
        ("how tall is Mount Fuji?", Value::Null),
        // The skill is described in Japanese, and one in English has more of these words.
        ("add an index so this SQL runs faster", json!("sql-tuning")),
    ];
    for (request, skill) in expected {
        let decision = sandbox.json(&["route", request, "--skills", STARTER]);
        assert_eq!(decision["skill"], skill, "{request}: {decision}");
        let keys: Vec<_> = decision.as_object().unwrap().keys().collect();
        assert_eq!(keys, ["skill", "confidence", "reason", "also", "candidates"]);
        let confidences = decision["candidates"]
            .as_array()
            .unwrap()
            .iter()
            .map(|candidate| candidate["confidence"].as_f64());
        assert!(
            confidences.clone().is_sorted_by(|a, b| a >= b) && confidences.count() == 5,
            "{decision}"
        );
    }
}

#[test]
fn small_talk_and_blanks_fire_nothing() {
    let sandbox = Sandbox::new();
    let router = starter(&sandbox, Strategy::Hybrid);
    for request in [
        "yes",
        "continue",
        "続けて",
        "great, many thanks!",
        "ok let's go",
        "それでお願いね",
        "",
        " \n",
        "???",
        "👍",
    ] {
        assert_eq!(router.route(request).unwrap().skill, None, "{request}");
    }
}

#[test]
fn a_request_for_two_skills_gets_both() {
    let decision = route(
        &three_skills(),
        "merge these PDF files, and then plan a trip to Oslo with flights and hotels",
        &[],
    );
    let mut both = [decision["skill"].as_str(), decision["also"][0].as_str()];
    both.sort_unstable();
    assert_eq!(both, [Some("merge-pdf"), Some("plan-trip")], "{decision}");
}

#[test]
fn a_batch_decides_as_single_requests_do() {
    let sandbox = Sandbox::new();
    let cases = cases::read(CASES.as_ref()).unwrap();
    let requests: Vec<&str> = cases.iter().step_by(2).map(|case| &*case.query).collect();
    for strategy in
        [Strategy::Hybrid, Strategy::Dense, Strategy::Bm25, Strategy::Keyword, Strategy::Fuzzy]
    {
        let router = starter(&sandbox, strategy);
        for (request, batched) in requests.iter().zip(router.route_batch(&requests)) {
            let batched = batched.unwrap();
            assert_eq!(batched, router.route(request).unwrap(), "{strategy:?}: {request}");
            assert_eq!(
                batched,
                router.explain(request).unwrap().decision,
                "{strategy:?}: {request}"
            );
        }
    }
}

#[test]
fn a_name_selects_outright_and_is_the_only_way_to_a_manual_skill() {
    let sandbox = three_skills();
    sandbox.write("skills/wipe/SKILL.md", "---\nname: wipe\ndescription: Wipe the staging database.\ndisable-model-invocation: true\ntriggers: wipe\n---\n");
    sandbox.skill("ship", "Deploy the site to production.", "");
    sandbox
        .write("skills/ship/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n");
    for strategy in ["hybrid", "dense", "bm25", "keyword", "fuzzy"] {
        for request in ["Wipe the staging database.", "Deploy the site to production."] {
            let decision =
                route(&sandbox, request, &["--strategy", strategy, "--threshold", "0"]).to_string();
            assert!(
                !decision.contains("wipe") && !decision.contains("ship"),
                "{strategy}: {decision}"
            );
        }
    }
    for request in [
        "/wipe",
        "please $wipe now",
        "run /Wipe.",
        "／wipeを実行して",
        "(/wipe) merge my PDF files",
    ] {
        let decision = route(&sandbox, request, &[]);
        assert_eq!(
            (&decision["skill"], &decision["reason"]),
            (&json!("wipe"), &json!("explicit")),
            "{request}"
        );
    }
    assert_eq!(route(&sandbox, "/wipe then $ship", &[])["also"], json!(["ship"]));
    for request in [
        "see /wipe/notes",
        "a/wipe",
        "https://example.com/wipe",
        "/wipe.sh",
        "/wipe-all",
        "$WIPE",
        "```\necho $wipe\n```",
    ] {
        assert_ne!(route(&sandbox, request, &[])["reason"], "explicit", "{request}");
    }
}

#[test]
fn triggers_and_examples_count_for_a_skill() {
    let sandbox = three_skills();
    sandbox.write(
        "skills/a.md",
        "---\ndescription: An internal helper.\ntriggers: zorblax, 棚卸し\n---\n",
    );
    sandbox.write("skills/b.md", "---\ndescription: Another helper.\nexamples:\n  - water the office plants\n  - the ferns look dry\n---\n");
    for (request, skill) in [
        ("can you do the zorblax for me", "a"),
        ("今月の棚卸しをお願い", "a"),
        ("could you water the plants in the office?", "b"),
    ] {
        assert_eq!(route(&sandbox, request, &[])["skill"], skill, "{request}");
    }
}

#[test]
fn a_stub_holds_its_own_among_full_skills() {
    let sandbox = Sandbox::new();
    sandbox.skill("tune-piano", "Tunes a piano.", "Start from A.");
    assert_eq!(route(&sandbox, "tune my piano", &["--skills", STARTER])["skill"], "tune-piano");
}

#[test]
fn what_a_skill_is_not_for_counts_against_it() {
    let confidence = |description: &str, request: &str| {
        let sandbox = three_skills();
        sandbox.skill("convert", description, "");
        let decision = route(&sandbox, request, &[]);
        let own = decision["candidates"]
            .as_array()
            .unwrap()
            .iter()
            .find(|candidate| candidate["name"] == "convert");
        own.unwrap()["confidence"].as_f64().unwrap()
    };
    let request = "convert these Excel spreadsheets";
    let silent = confidence("Convert documents to Markdown.", request);
    assert!(
        confidence("Convert documents to Markdown. Do not use for Excel spreadsheets.", request)
            < silent.min(0.4)
    );
    let request = "表計算ファイルを変換して";
    assert!(
        confidence("文書を変換する。表計算ファイルには使わない。", request)
            < confidence("文書を変換する。", request)
    );
}

#[test]
fn a_pasted_log_does_not_hide_the_question() {
    let sandbox = three_skills();
    let log = "2027-01-02T09:00:01Z INFO flights[17] booked hotel 3 for trip 88\n".repeat(50_000);
    let question = "How can I speed up this slow SQL query?";
    for request in [format!("{log}{question}"), format!("{question}\n{log}")] {
        let mut command = sandbox.command(&["route", "-", "--skills", "skills"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(request.as_bytes()).unwrap();
        assert_eq!(
            text(&child.wait_with_output().unwrap().stdout).lines().next(),
            Some("tune-sql")
        );
    }
    let refused = starter(&sandbox, Strategy::Bm25).route(&"a".repeat(17 << 20));
    assert!(matches!(refused, Err(skillroute::Error::RequestTooLong)));
}

#[test]
fn plain_strategies_follow_their_rules_without_a_model() {
    let sandbox = three_skills();
    sandbox.write(
        "skills/backup.md",
        "---\ndescription: Keep copies.\ntriggers: [snapshot, restore]\n---\n",
    );
    let decide = |strategy: &str, request: &str| {
        route(&sandbox, request, &["--strategy", strategy, "--model", "no-such-model"])
    };
    let points = |request: &str| {
        decide("keyword", request)["confidence"]
            .as_f64()
            .map(|share| (10.0 * share / (1.0 - share)).round())
    };
    assert_eq!(
        [points("BACKUP"), points("a snapshot"), points("restore the backup snapshot")],
        [Some(5.0), Some(10.0), Some(25.0)]
    );
    assert_eq!(decide("keyword", "tune-sql, then restore")["skill"], "backup");
    assert_eq!(decide("keyword", "keep copies")["skill"], Value::Null);
    assert_eq!(decide("fuzzy", "take a snapshto now")["skill"], "backup");
    assert_eq!(decide("fuzzy", "富士山の高さは")["skill"], Value::Null);
    assert_eq!(decide("bm25", "rotating PDFs")["skill"], "merge-pdf");
}

#[test]
fn other_models_work_with_the_same_defaults() {
    let sandbox = three_skills();
    for model in ["all-MiniLM-L6-v2", "e5-small-v2"] {
        assert_eq!(
            route(&sandbox, "book a hotel for my trip to Rome", &["--model", model])["skill"],
            "plan-trip",
            "{model}"
        );
        assert_eq!(
            route(&sandbox, "who wrote Hamlet?", &["--model", model])["skill"],
            Value::Null,
            "{model}"
        );
    }
}

#[test]
fn plan_and_explain_show_the_work() {
    let sandbox = three_skills();
    let plan = sandbox.stdout(&["route", "merge two PDF files", "--skills", "skills", "--plan"]);
    let expected = "Skill: merge-pdf\nDescription: Merge, split and rotate PDF files.\nRequest: merge two PDF files\n\nInstructions:\nUse qpdf on the pages.\n";
    assert_eq!(plan, expected);
    let explained = route(&sandbox, "merge pages with qpdf", &["--explain"]);
    let words = explained["evidence"][0]["words"].as_array().unwrap();
    assert!(
        words.contains(&json!({"word": "merge", "fields": ["name", "description"]})),
        "{explained}"
    );
    assert!(words.contains(&json!({"word": "qpdf", "fields": ["body"]})), "{explained}");
    assert!(explained["evidence"][0]["signals"]["bm25"].as_f64() > Some(0.0));
    let refused =
        sandbox.stdout(&["route", "who wrote Hamlet?", "--skills", "skills", "--explain"]);
    assert!(refused.starts_with("none\nNothing fires"), "{refused}");
}

#[test]
fn only_what_changed_is_embedded() {
    let sandbox = three_skills();
    let index = || {
        let result = sandbox.json(&["index", "--skills", "skills"]);
        (result["rebuilt"].as_bool().unwrap(), result["embedded"].as_u64().unwrap())
    };
    assert_eq!([index(), index()], [(true, 3), (false, 0)]);
    sandbox.skill("plan-trip", "Plan a trip with flights and hotels.", "Another body.");
    assert_eq!(index(), (true, 0));
    sandbox.skill("plan-trip", "Plan a holiday.", "Another body.");
    assert_eq!(index(), (true, 1));
    sandbox.write("more/bake.md", "---\ndescription: Bake bread.\n---\n");
    assert_eq!(sandbox.json(&["index", "--skills", "skills", "--skills", "more"])["embedded"], 1);
}

#[test]
fn a_frozen_index_needs_no_skills_and_knows_its_model() {
    let sandbox = three_skills();
    assert!(sandbox.error(&["route", "x", "--index", "frozen"]).contains("holds no index"));
    sandbox.stdout(&[
        "index",
        "--skills",
        "skills",
        "--index",
        "frozen",
        "--model",
        "all-MiniLM-L6-v2",
    ]);
    std::fs::remove_dir_all(sandbox.path("skills")).unwrap();
    for strategy in ["hybrid", "bm25"] {
        let decision = sandbox.json(&[
            "route",
            "merge PDF files",
            "--index",
            "frozen",
            "--strategy",
            strategy,
        ]);
        assert_eq!(decision["skill"], "merge-pdf");
    }
    let error = sandbox.error(&["route", "x", "--index", "frozen", "--model", "e5-small-v2"]);
    assert!(error.contains("was made with"), "{error}");
}

#[test]
fn an_empty_library_decides_none() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("skills")).unwrap();
    let none = json!({"skill": null, "confidence": 0.0, "reason": "no_candidates", "also": [], "candidates": []});
    assert_eq!(route(&sandbox, "merge PDF files", &[]), none);
}
