//! `skillroute report`

use std::fs;

use serde_json::{Value, json};

use crate::support::{STARTER, Sandbox};

/// A row as `classify` writes it. The first candidate fires at 0.5.
fn row(request: &str, ranking: &[(&str, f64)], more: Value) -> String {
    let (first, confidence) = ranking[0];
    let candidates: Vec<Value> = ranking
        .iter()
        .map(|(name, confidence)| json!({"name": name, "confidence": confidence}))
        .collect();
    let (skill, reason) =
        if confidence >= 0.5 { (Some(first), "matched") } else { (None, "below_threshold") };
    let route = json!({"skill": skill, "confidence": confidence, "reason": reason, "also": [], "candidates": candidates});
    let mut row = json!({"request": request, "route": route});
    row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    format!("{row}\n")
}

fn household(rows: &[String]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["baker", "cook", "gardener", "washer"] {
        sandbox.skill(name, &format!("Does the work of a {name}."), "");
    }
    sandbox.write("log.jsonl", rows.concat());
    sandbox
}

fn report<'a>(args: &[&'a str]) -> Vec<&'a str> {
    [&["report", "--skills", "skills", "--strategy", "bm25", "--threshold", "0.5"], args].concat()
}

#[test]
fn counts_demand_rivals_and_the_agents_choices() {
    let sandbox = household(&[
        row(
            "bread",
            &[("baker", 0.9), ("cook", 0.1)],
            json!({"timestamp": "2026-03-01", "agent_skill": "home:baker"}),
        ),
        row(
            "a pie",
            &[("baker", 0.5), ("cook", 0.4)],
            json!({"timestamp": "2026-03-01", "agent_skill": "cook"}),
        ),
        row(
            "a quiche",
            &[("cook", 0.4), ("baker", 0.3)],
            json!({"timestamp": "2026-03-03", "agent_skill": null}),
        ),
        row("socks", &[("washer", 0.75)], json!({"timestamp": "03/04/2026"})),
        row("taxes", &[("cook", 0.02), ("baker", 0.02)], json!({})),
        "{ cut off\n".to_owned(),
    ]);
    let found = sandbox.json(&report(&["log.jsonl"]));
    assert_eq!([&found["requests"], &found["matched"], &found["bad_rows"]["count"]], [5, 3, 1]);
    assert_eq!(
        found["demand"][1],
        json!({"skill": "washer", "requests": 1, "also": 0, "mean_confidence": 0.75, "in_library": true})
    );
    assert_eq!(found["never_used"], json!(["gardener"]));
    assert_eq!(
        found["competing"],
        json!([{"skills": ["baker", "cook"], "requests": 2, "example": "a pie"}])
    );
    let difference = json!({"agent": "cook", "router": "baker", "requests": 1, "example": "a pie"});
    assert_eq!(found["agent"], json!({"recorded": 3, "agreed": 2, "differences": [difference]}));
    assert_eq!(
        found["timeline"],
        json!({"unit": "day", "periods": [
            {"start": "2026-03-01", "requests": 2, "unmatched": 0, "skills": {"baker": 2}},
            {"start": "2026-03-02", "requests": 0, "unmatched": 0, "skills": {}},
            {"start": "2026-03-03", "requests": 1, "unmatched": 1, "skills": {}},
        ]})
    );
    let shown = sandbox.stdout(&report(&["log.jsonl"]));
    for part in [
        "5 requests: 3 (60.0%)",
        "line 6",
        "such as 03/04/2026",
        "Never used: 1 of 4 skills\ngardener",
    ] {
        assert!(shown.contains(part), "{part}: {shown}");
    }
}

#[test]
fn unmatched_topics_are_found_and_small_talk_is_not_one() {
    let travel = [
        "book me a flight to Lisbon next Friday",
        "find the cheapest flight from Osaka to Seoul",
        "I need a return flight to Denver in May",
        "are there any direct flights to Nairobi?",
        "change my flight to Berlin to the morning",
        "book two seats on a flight to Rome",
    ];
    let expenses = [
        "出張の経費精算をしたい",
        "先月の交通費の経費精算をお願い",
        "経費精算の領収書をまとめて",
        "接待費の経費精算はどうやるの",
    ];
    let talk = [
        "yes",
        "yes please",
        "ok",
        "okay",
        "thanks",
        "thank you!",
        "thanks a lot",
        "continue",
        "続けて",
        "go ahead",
    ];
    let others = ["draft the release notes", "how tall is a giraffe?"];
    let sandbox = Sandbox::new();
    sandbox
        .write("log.txt", [&travel[..], &expenses, &talk.repeat(20), &others].concat().join("\n"));
    let mut reports = Vec::new();
    for output in ["out.jsonl", "out.csv", "out.parquet"] {
        sandbox.stdout(&["classify", "log.txt", "--skills", STARTER, "-o", output]);
        reports.push(sandbox.json(&["report", output, "--skills", STARTER]));
    }
    assert!(reports.iter().all(|report| *report == reports[0]));
    let without_model =
        sandbox.json(&["report", "out.jsonl", "--skills", STARTER, "--strategy", "bm25"]);
    assert!(
        without_model["clusters"]
            .as_array()
            .unwrap()
            .iter()
            .any(|cluster| cluster["key_words"][0] == "経費精算")
    );

    let clusters = reports[0]["clusters"].as_array().unwrap();
    assert_eq!(clusters.len(), 2, "{clusters:#?}");
    for (key_word, requests) in [("flight", &travel[..]), ("経費精算", &expenses)] {
        let about =
            |cluster: &&Value| cluster["key_words"][0].as_str().unwrap().starts_with(key_word);
        let samples = clusters.iter().find(about).unwrap()["samples"].as_array().unwrap();
        assert!(samples.len() >= 4, "{samples:?}");
        assert!(samples.iter().all(|sample| requests.contains(&sample.as_str().unwrap())));
    }
}

#[test]
fn the_least_certain_rows_come_back_as_cases() {
    let sandbox = household(&[
        row("bread", &[("baker", 0.99)], json!({})),
        row("=pie, \"日本\"", &[("baker", 0.51), ("cook", 0.4)], json!({})),
        row("quiche", &[("cook", 0.45)], json!({})),
        row("quiche", &[("cook", 0.45)], json!({})),
        row("socks", &[("washer", 0.6)], json!({})),
        row("taxes", &[("cook", 0.01)], json!({})),
    ]);
    for name in ["label.jsonl", "label.csv", "label.tsv"] {
        let export = report(&["log.jsonl", "--export", name, "--export-rows", "3"]);
        sandbox.stdout(&export);
        let path = sandbox.path(name);
        assert!(
            skillroute::cases::read(&path).unwrap_err().to_string().contains("no row has a label")
        );

        let labelled =
            fs::read_to_string(&path).unwrap().replacen('?', "cook", 1).replacen('?', "none", 1);
        fs::write(&path, &labelled).unwrap();
        let cases = skillroute::cases::read(&path).unwrap();
        let cases: Vec<_> = cases
            .iter()
            .map(|case| (case.query.as_str(), case.expected.clone().unwrap()))
            .collect();
        assert_eq!(cases, [("=pie, \"日本\"", vec!["cook".to_owned()]), ("quiche", vec![])]);

        assert!(sandbox.error(&export).contains("may hold labels"));
        assert_eq!(fs::read_to_string(&path).unwrap(), labelled);
    }
}

#[test]
fn requests_and_names_stay_text() {
    let odd = "<b>bold</b> \u{1b}[2J";
    let sandbox = household(&[
        row(
            odd,
            &[(odd, 0.5), ("cook", 0.4)],
            json!({"timestamp": "2026-03-01", "agent_skill": "<b>bold"}),
        ),
        row(odd, &[("cook", 0.1)], json!({"timestamp": "2026-03-02"})).repeat(20),
        row("pie", &[("cook", 0.9)], json!({"timestamp": odd})),
    ]);
    let shown = sandbox.stdout(&report(&["log.jsonl", "--html", "page.html"]));
    assert!(shown.contains("that this library lacks") && !shown.contains('\x1b'), "{shown}");
    let page = fs::read_to_string(sandbox.path("page.html")).unwrap();
    assert!(
        page.contains("<li>&lt;b&gt;bold") && !page.contains("<b>bold") && !page.contains('\x1b')
    );
    assert_eq!(page.matches("<svg").count(), 3);
    assert!(sandbox.error(&report(&["log.jsonl", "--html", "log.jsonl"])).contains("exists"));
}

#[test]
fn an_empty_log_is_reported_and_a_raw_one_refused() {
    let sandbox = household(&[]);
    assert_eq!(sandbox.json(&report(&["log.jsonl", "--html", "page.html"]))["requests"], 0);
    sandbox.write("raw.jsonl", "{\"request\": \"bread\"}\n");
    assert!(sandbox.error(&report(&["raw.jsonl"])).contains("classify"));
}
