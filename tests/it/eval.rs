//! `skillroute eval`, and the figures behind it.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};
use skillroute::cases::Case;
use skillroute::eval::{Detail, Evaluation, Metrics, Run, Share, Suite, Variant};
use skillroute::progress::Progress;
use skillroute::router::{SelectError, Selector, Spent};
use skillroute::{Candidate, Decision, Options, Reason, Router, Strategy};

use crate::support::{STARTER, Sandbox, text};

const STARTER_CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/starter-cases.jsonl");

/// Under `keyword`, only a trigger fires a skill, so each outcome is known in advance.
const CASES: &str = r#"{"query": "bake some bread", "expected": ["baker"]}
{"query": "a loaf, please", "expected": ["baker"]}
{"query": "rinse the bread knife", "expected": ["washer"]}
{"query": "fold the laundry", "expected": ["washer"]}
{"query": "good morning", "expected": []}
{"query": "my bread and butter", "expected": []}
{"query": "laundry list of bugs", "not": ["washer"]}
{"query": "laundry day", "not": ["baker"]}
"#;

fn trigger(sandbox: &Sandbox, name: &str, trigger: &str) {
    let skill =
        format!("---\nname: {name}\ndescription: Helps at home.\ntriggers: [{trigger}]\n---\n");
    sandbox.write(format!("skills/{name}/SKILL.md"), skill);
}

fn household() -> Sandbox {
    let sandbox = Sandbox::new();
    trigger(&sandbox, "baker", "bread");
    trigger(&sandbox, "washer", "laundry");
    sandbox.write("cases.jsonl", CASES);
    sandbox
}

fn eval<'a>(args: &[&'a str]) -> Vec<&'a str> {
    [&["eval", "--skills", "skills", "--strategy", "keyword"], args].concat()
}

fn fraction(share: &Value) -> (u64, u64) {
    (share["count"].as_u64().unwrap(), share["of"].as_u64().unwrap())
}

fn column(rows: &Value, field: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

fn decision(fires: bool, confidence: f32, ranking: &[&str], also: &[&str]) -> Decision {
    Decision {
        skill: fires.then(|| ranking[0].to_owned()),
        confidence,
        reason: if fires { Reason::Matched } else { Reason::BelowThreshold },
        also: also.iter().map(|&name| name.into()).collect(),
        candidates: ranking
            .iter()
            .map(|&name| Candidate { name: name.into(), confidence })
            .collect(),
    }
}

#[test]
fn figures_follow_their_definitions() {
    let names = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>();
    let wants = |skills| Case { expected: Some(names(skills)), ..Case::default() };
    let multi = || Case { kind: Some("multi".into()), ..wants(&["a", "b"]) };
    let not_a = || Case { not: names(&["a"]), ..Case::default() };
    let (cases, decisions): (Vec<Case>, Vec<Decision>) = [
        (wants(&["a"]), decision(true, 1.0, &["a"], &["z"])),
        (wants(&["a"]), decision(false, 0.25, &["a"], &[])),
        (wants(&["a", "c"]), decision(true, 0.75, &["b", "c", "a"], &[])),
        (wants(&["a"]), decision(false, 0.25, &["b", "c", "d", "a"], &[])),
        (multi(), decision(true, 0.75, &["b", "a"], &["a"])),
        (multi(), decision(true, 0.75, &["a", "b"], &[])),
        (wants(&[]), decision(true, 0.75, &["a"], &[])),
        (wants(&[]), decision(false, 0.0, &[], &[])),
        (not_a(), decision(true, 0.9, &["b"], &["a"])),
        (not_a(), decision(true, 0.9, &["b"], &[])),
        (not_a(), decision(false, 0.1, &["a"], &[])),
    ]
    .into_iter()
    .unzip();
    let m = Metrics::of(&cases, &decisions);
    let shares = [
        m.top1,
        m.recall_at_3,
        m.recall_at_5,
        m.routed_right,
        m.false_fires,
        m.near_miss_fires,
        m.multi_complete,
        m.needless_also,
    ];
    let expected = [(4, 6), (5, 6), (6, 6), (3, 6), (1, 2), (1, 3), (1, 2), (1, 4)];
    assert_eq!(shares, expected.map(|(count, of)| Share::new(count, of)));
    assert_eq!(m.mrr.unwrap().value, (4.0 + 1.0 / 2.0 + 1.0 / 4.0) / 6.0);
    // Two cases at 0.25 with one right, and four at 0.75 with two right, among eight.
    assert_eq!(m.calibration_error.unwrap().value, (0.5 + 1.0) / 8.0);
    assert_eq!(Metrics::of(&cases[6..8], &decisions[6..8]).top1, None);
}

#[test]
fn reports_skills_pairs_and_misses() {
    let sandbox = household();
    let run = &sandbox.json(&eval(&["cases.jsonl"]))["runs"][0];
    let figures =
        ["routed_right", "false_fires", "near_miss_fires"].map(|name| fraction(&run[name]));
    assert_eq!(figures, [(2, 4), (1, 2), (1, 2)]);
    let baker = &run["by_skill"][0];
    assert_eq!(baker["name"], "baker");
    assert_eq!((fraction(&baker["precision"]), fraction(&baker["recall"])), ((1, 3), (1, 2)));
    assert_eq!(
        run["confusions"][0],
        json!({"expected": "washer", "got": "baker", "count": 1, "fired": 1, "example": "rinse the bread knife"})
    );
    assert_eq!(column(&run["misses"], "line"), [3, 6, 7, 2]);
    assert_eq!(
        column(&run["misses"], "kind"),
        ["wrong_skill", "false_fire", "near_miss_fire", "not_fired"]
    );

    let shown = sandbox.stdout(&eval(&["cases.jsonl"]));
    assert!(shown.contains("50.0% (15.0–85.0)"), "{shown}");
    assert!(shown.contains("cases.jsonl:3: wrong skill: wanted washer, got baker"), "{shown}");
}

#[test]
fn gates_set_the_exit_code() {
    let sandbox = household();
    for (flag, limit, code) in [
        ("--min-top1", "0.5", 0),
        ("--min-top1", "90%", 1),
        ("--min-routed-right", "51", 1),
        ("--max-false-fires", "50%", 0),
        ("--max-false-fires", "0.49", 1),
        ("--max-near-miss-fires", "0", 1),
        ("--min-top1", "NaN", 2),
    ] {
        let output = sandbox.run(&eval(&["cases.jsonl", "--json", flag, limit]));
        assert_eq!(output.status.code(), Some(code), "{flag} {limit}");
        assert_eq!(text(&output.stderr).contains(flag), code != 0, "{flag} {limit}");
    }
    sandbox.write("positives.jsonl", CASES.lines().next().unwrap());
    let error = sandbox.error(&eval(&["positives.jsonl", "--max-false-fires", "0.05"]));
    assert!(error.contains("nothing to measure"), "{error}");
}

#[test]
fn a_baseline_lists_what_an_edit_moved() {
    let sandbox = household();
    sandbox.write("old.json", sandbox.stdout(&eval(&["cases.jsonl", "--json"])));
    trigger(&sandbox, "baker", "loaf");
    let args = eval(&["cases.jsonl", "--baseline", "old.json"]);
    let moved = &sandbox.json(&args)["runs"][0]["baseline"]["moved"];
    assert_eq!(
        moved[0],
        json!({"query": "bake some bread", "before": "baker", "after": null, "change": "broke"})
    );
    assert_eq!(column(moved, "change"), ["broke", "fixed", "fixed", "neutral"]);
    assert!(sandbox.stdout(&args).contains("4 of 8 shared requests moved (1 broke, 2 fixed)"));
    assert!(
        sandbox.error(&eval(&["cases.jsonl", "--baseline", "cases.jsonl"])).contains("eval --json")
    );
}

#[test]
fn an_unknown_label_is_an_error_with_its_line() {
    let sandbox = household();
    sandbox.write("typo.csv", "query,expected\nbread,baker\nsocks,wahser\n");
    let error = sandbox.error(&eval(&["cases.jsonl", "typo.csv"]));
    assert!(
        error.contains("typo.csv, line 3") && error.contains("did you mean `washer`"),
        "{error}"
    );
}

#[test]
fn without_a_file_the_skills_own_tests_run() {
    let sandbox = household();
    assert!(sandbox.error(&eval(&[])).contains("evals folder"));
    let tests = r#"[{"query": "bread", "should_trigger": true}, {"query": "bread bin", "should_trigger": false}]"#;
    sandbox.write("skills/baker/evals/triggers.json", tests);
    sandbox.write(
        "skills/baker/evals/evals.json",
        r#"{"evals": [{"prompt": "x", "expected_output": "y"}]}"#,
    );
    sandbox.write("skills/baker/evals/files/input.json", "{ not JSON");
    sandbox.write(
        "skills/washer/evals/tests.yaml",
        "should_trigger: [laundry, socks]\nshould_not_trigger: [bread]",
    );
    let run = &sandbox.json(&eval(&[]))["runs"][0];
    assert_eq!(
        (fraction(&run["routed_right"]), fraction(&run["near_miss_fires"])),
        ((2, 3), (1, 2))
    );
    assert_eq!(sandbox.json(&eval(&["skills/baker/evals/triggers.json"]))["cases"], 2);
}

#[test]
fn strategies_stand_side_by_side_and_the_sweep_matches_real_thresholds() {
    let sandbox = Sandbox::new();
    let eval = ["eval", STARTER_CASES, "--skills", STARTER];
    let both = sandbox.json(&[&eval[..], &["--strategy", "hybrid,bm25"]].concat());
    assert_eq!(column(&both["runs"], "strategy"), ["hybrid", "bm25"]);
    let strict =
        sandbox.json(&[&eval[..], &["--strategy", "hybrid,bm25", "--threshold", "0.8"]].concat());
    for at in 0..2 {
        let sweep = both["runs"][at]["sweep"].as_array().unwrap();
        let point = sweep.iter().find(|point| point["threshold"] == 0.8).unwrap();
        for figure in ["routed_right", "false_fires"] {
            assert_eq!(point[figure], strict["runs"][at][figure], "{figure} of run {at}");
        }
    }
}

#[test]
fn a_paid_selector_sees_each_request_once() {
    struct Paid(AtomicU64);
    impl Selector for Paid {
        fn select(&self, requests: &[&str]) -> Vec<Result<Decision, SelectError>> {
            self.0.fetch_add(requests.len() as u64, Ordering::Relaxed);
            let pick = |name: &&str| {
                Ok(Decision { reason: Reason::Llm, ..decision(true, 1.0, &[name], &[]) })
            };
            requests.iter().map(pick).collect()
        }
        fn spent(&self) -> Option<Spent> {
            let calls = self.0.load(Ordering::Relaxed);
            Some(Spent { calls, input_tokens: calls * 100, output_tokens: calls })
        }
    }
    let sandbox = household();
    let cases = sandbox
        .write("many.csv", format!("query,skill\n{}", "baker,baker\nwasher,washer\n".repeat(101)));
    let options = Options {
        strategy: Strategy::Keyword,
        index: Some(sandbox.path("index")),
        ..Options::with_skills(sandbox.path("skills"))
    };
    let suite = Suite::read(&[cases], None, &Router::open(&options).unwrap()).unwrap();
    let variant = Variant { strategy: "llm".into(), model: None, threshold: 0.5, skills: 2 };
    let run = Run::measure(&suite, variant, &Paid(0.into()), None, &Progress::default()).unwrap();
    assert_eq!((run.metrics.routed_right, run.spent.unwrap().calls), (Share::new(202, 202), 202));
    let shown = Evaluation { cases: 202, unlabelled: 0, runs: vec![run] }
        .to_text(Detail { rows: 0, sweep: true });
    assert!(
        shown.contains("LLM tokens in") && shown.contains("20,200") && !shown.contains("sweep"),
        "{shown}"
    );
}

#[test]
fn requests_stay_text_on_the_page_and_in_the_terminal() {
    let sandbox = household();
    sandbox.write(
        "odd.jsonl",
        r#"{"query": "bread <b>bold</b> & \u001b[2J", "expected": ["washer"]}"#,
    );
    let shown = sandbox.stdout(&eval(&["odd.jsonl", "--html", "page.html"]));
    assert!(shown.contains("<b>bold</b>") && !shown.contains('\x1b'));
    let page = std::fs::read_to_string(sandbox.path("page.html")).unwrap();
    assert!(page.contains("&lt;b&gt;bold&lt;/b&gt; &amp;") && !page.contains("<b>bold"));
    assert_eq!(page.matches("<svg").count(), 3);

    assert!(sandbox.error(&eval(&["odd.jsonl", "--html", "cases.jsonl"])).contains("exists"));
    assert_eq!(std::fs::read_to_string(sandbox.path("cases.jsonl")).unwrap(), CASES);
}
