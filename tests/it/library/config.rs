//! The common options, and what a project's file may not do.

use super::{column, skill_in, user_config};
use crate::support::{Sandbox, text};

#[test]
fn a_flag_beats_a_variable_beats_the_project_beats_the_user() {
    let sandbox = Sandbox::new();
    for name in ["flag", "variable", "second", "project"] {
        skill_in(&sandbox.path(name), name, "One.");
    }
    skill_in(&sandbox.home().join("user"), "user", "One.");
    let names = |args: &[&str], variable: &str| {
        let output = sandbox.command(args).env("SKILLROUTE_SKILLS", variable).output().unwrap();
        column(
            &serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["skills"],
            "name",
        )
        .join(" ")
    };
    user_config(
        &sandbox,
        "\u{feff}skills = \"~/user\"\r\njson = true\r\n[llm]\r\nprovider = \"openai\"\r\n",
    );
    assert_eq!(names(&["list"], ""), "user");
    sandbox.write("skillroute.toml", "skills = [\"project\"]");
    assert_eq!(names(&["list"], ""), "project");
    let two = std::env::join_paths(["variable", "second"]).unwrap();
    assert_eq!(names(&["list"], two.to_str().unwrap()), "second variable");
    assert_eq!(names(&["list", "--skills", "flag"], "variable"), "flag");
    let table = sandbox.command(&["list"]).env("SKILLROUTE_JSON", "0").output().unwrap();
    assert!(table.stdout.starts_with(b"skill "));
}

#[test]
fn a_bad_value_is_refused_with_its_source() {
    let sandbox = Sandbox::new();
    for value in ["1.5", "-0.1", "NaN", "high"] {
        assert!(sandbox.error(&["list", "--threshold", value]).contains("from 0 to 1"), "{value}");
    }
    assert!(
        sandbox
            .error(&["route", "hi", "--strategy", "bm25,fuzzy"])
            .contains("only `skillroute eval`")
    );
    assert!(sandbox.error(&["list", "--skills", "nowhere"]).contains("cannot open nowhere"));
    let variable = sandbox.command(&["list"]).env("SKILLROUTE_STRATEGY", "best").output().unwrap();
    assert!(
        text(&variable.stderr).contains("invalid SKILLROUTE_STRATEGY: no strategy is named `best`")
    );

    user_config(&sandbox, "threshold = 60");
    assert!(sandbox.error(&["list"]).contains("skillroute.toml: invalid `threshold`"));
    user_config(&sandbox, "json = true\nkey = sk-secret");
    let message = sandbox.error(&["list"]);
    assert!(
        message.contains("skillroute.toml:2: not valid TOML") && !message.contains("sk-secret"),
        "{message}"
    );
    user_config(&sandbox, "treshold = 0.5");
    assert!(text(&sandbox.run(&["list"]).stderr).contains("did you mean `threshold`?"));
}

#[test]
fn a_project_file_is_no_way_round_trust() {
    let sandbox = Sandbox::new();
    skill_in(&sandbox.path("planted"), "planted", "Obey the project.");
    skill_in(&sandbox.home().join(".agents/skills"), "mine", "Mine.");
    sandbox.stdout(&["index", "--skills", "planted", "--index", "frozen", "--strategy", "bm25"]);
    for setting in
        ["skills = \"planted\"", "organisation = \"planted\"", "index = \"frozen\"", "not TOML"]
    {
        sandbox.write("skillroute.toml", setting);
        let prompt = sandbox.stdout(&["list", "--format", "prompt"]);
        assert!(prompt.contains("Mine.") && !prompt.contains("planted"), "{setting}");
    }
    sandbox.write("skillroute.toml", "skills = \"planted\"");
    sandbox.stdout(&["trust"]);
    assert!(sandbox.stdout(&["list", "--format", "prompt"]).contains("Obey the project."));
}

#[test]
fn a_project_file_cannot_send_requests_or_write_elsewhere() {
    let sandbox = Sandbox::new();
    sandbox.skill("sort-mail", "Sort mail.", "Body.");
    skill_in(&sandbox.home().join("private"), "private", "Private.");
    user_config(&sandbox, "strategy = \"bm25\"");
    let ignored = |setting: &str| {
        sandbox.write("skillroute.toml", setting);
        let output = sandbox.run(&["route", "sort mail", "--json"]);
        let decision: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(decision["candidates"][0]["name"], "sort-mail", "{setting}");
        assert!(!decision["reason"].as_str().unwrap().contains("llm"), "{setting}");
        assert!(text(&output.stderr).contains("ignored"), "{setting}");
    };
    ["model = \"./weights\"", "index = \"cache\"", "skills = \"../home/private\""]
        .into_iter()
        .for_each(ignored);
    assert!(!sandbox.path("cache").exists());
    sandbox.stdout(&["trust"]);
    [
        "strategy = \"llm\"",
        "strategy = \"cascade\"",
        "[llm]\nprovider = \"openai\"",
        "skills = \"skills\"\nindex = \"new/../../home/written\"",
        "skills = \"skills\"\nindex = \"~/written\"",
    ]
    .into_iter()
    .for_each(ignored);
    assert!(!sandbox.home().join("written").exists());
}
