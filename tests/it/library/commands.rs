//! `list`, `show`, `init`, `completions` and `man`.

use std::fs;

use serde_json::json;

use super::column;
use crate::support::{STARTER, Sandbox, text};

#[test]
fn list_prints_a_table_or_the_standard_catalogue() {
    let sandbox = Sandbox::new();
    let path = sandbox.skill("sum", "Adds <a> & \"b\".", "Body.");
    sandbox.write(
        "skills/wipe.md",
        "---\ndescription: \"Wipes\\e[2J.\"\ndisable-model-invocation: true\n---\n",
    );
    assert_eq!(
        sandbox.stdout(&["list"]),
        "skill  description\nsum    Adds <a> & \"b\".\nwipe   (only by name) Wipes\\u{1b}[2J.\n"
    );
    assert_eq!(
        sandbox.stdout(&["list", "--format", "prompt", "--skills", "skills"]),
        format!(
            "<available_skills>\n<skill>\n<name>\nsum\n</name>\n<description>\nAdds &lt;a&gt; &amp; &quot;b&quot;.\n</description>\n<location>\n{}\n</location>\n</skill>\n</available_skills>\n",
            path.display()
        )
    );
    assert!(!sandbox.home().join(".cache/skillroute").exists(), "listing needs no index");
}

#[test]
fn routine_commands_mention_problems_in_one_line() {
    let sandbox = Sandbox::new();
    let stderr = |args: &[&str]| text(&sandbox.run(args).stderr);
    let route = ["route", "sort", "--strategy", "bm25"];
    assert!(stderr(&route).contains("skillroute init"));
    sandbox.write("skills/a/SKILL.md", "---\nname: a\ndescription: Use when: sorting\n---\n");
    sandbox.write("skills/b/SKILL.md", "---\nname: b\n");
    assert_eq!(
        stderr(&route),
        "skillroute: 1 skill skipped, 1 warning while loading; `skillroute list` has the detail\n"
    );
    let detail = stderr(&["list"]);
    assert!(detail.contains("a/SKILL.md:3: ") && detail.contains("b/SKILL.md:1: "), "{detail}");
}

#[test]
fn show_gives_properties_body_and_resources() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "skills/sum/SKILL.md",
        "---\nname: sum\ndescription: Adds.\nlicense: MIT\n---\n\nRun !`touch ran`.\n",
    );
    sandbox.write("skills/sum/scripts/add.py", "");
    let shown = sandbox.json(&["show", "sum"]);
    assert_eq!(
        shown["properties"],
        json!({"name": "sum", "description": "Adds.", "license": "MIT"})
    );
    assert_eq!(
        (&shown["body"], &shown["resources"]),
        (&json!("Run !`touch ran`."), &json!(["scripts/add.py"]))
    );
    assert!(
        sandbox
            .stdout(&["show", "sum"])
            .ends_with("resources:\n  scripts/add.py\n\nRun !`touch ran`.\n")
    );
    assert!(!sandbox.path("ran").exists());
    assert!(sandbox.error(&["show", "summ"]).contains("did you mean"));
}

#[test]
fn list_and_show_honour_a_frozen_index() {
    let sandbox = Sandbox::new();
    sandbox.skill("before", "Before.", "Old body.");
    sandbox.stdout(&["index", "--skills", "skills", "--index", "frozen"]);
    sandbox.skill("after", "After.", "");
    assert_eq!(column(&sandbox.json(&["list", "--index", "frozen"])["skills"], "name"), ["before"]);
    assert_eq!(sandbox.json(&["show", "before", "--index", "frozen"])["body"], "Old body.");
}

#[test]
fn init_writes_the_starter_skills_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    let mine = sandbox.skill("fix-tests", "Mine, in the other layout.", "");
    let edited = sandbox.write("skills/release-note/SKILL.md", "---\nbroken");
    assert!(sandbox.stdout(&["init"]).contains("skillroute trust"));
    assert_eq!(fs::read_to_string(&edited).unwrap(), "---\nbroken");
    assert_eq!(sandbox.json(&["show", "fix-tests"])["path"], json!(mine));
    assert!(!sandbox.path("skills/fix-tests.md").exists());
    assert_eq!(sandbox.json(&["init"])["written"], json!([]));

    let fresh = Sandbox::new();
    assert!(!fresh.stdout(&["init", "--user"]).contains("trust"));
    let (written, source) = (fresh.json(&["list"]), fresh.json(&["list", "--skills", STARTER]));
    assert_eq!(column(&written["skills"], "description"), column(&source["skills"], "description"));
    assert_ne!(fresh.json(&["show", "release-note"])["resources"], json!([]));
}

#[test]
fn completions_and_man_pages_know_the_commands() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = sandbox.stdout(&["completions", shell]);
        assert!(script.contains("classify") && script.contains("threshold"), "{shell}");
    }
    let page = sandbox.stdout(&["man"]);
    assert!(page.contains(".TH skillroute 1") && page.contains("skillroute\\-route(1)"), "{page}");
    sandbox.stdout(&["man", "--output", "pages"]);
    let written = fs::read_to_string(sandbox.path("pages/skillroute-check.1")).unwrap();
    assert!(written.contains("strict") && sandbox.stdout(&["man", "check"]).contains("strict"));
}
