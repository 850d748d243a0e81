//! `skillroute check`

use serde_json::Value;

use super::column;
use crate::support::{STARTER, Sandbox, text};

/// The exit code and the report.
fn check(sandbox: &Sandbox, args: &[&str]) -> (i32, Value) {
    let output = sandbox.run(&[&["check", "--json"], args].concat());
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
fn each_rule_has_its_verdict_and_line() {
    let long = |key: &str, length| format!("{key}: {}", "あ".repeat(length));
    let about = "description: Use when sorting.";
    // The folder, its front matter, the one fault with its line, and the exit codes without and with --strict.
    let cases = [
        (
            "a",
            format!("name: a\n{about}\nlicense: MIT\nallowed-tools: Read Bash\nmetadata:\n  v: 1"),
            None,
            [0, 0],
        ),
        ("料理", format!("name: 料理\n{about}\n{}", long("compatibility", 500)), None, [0, 0]),
        ("cafe\u{301}", format!("name: caf\u{e9}\n{about}"), None, [0, 0]),
        ("A", format!("name: A\n{about}"), Some(("name", 2)), [1, 1]),
        ("a--b", format!("name: a--b\n{about}"), Some(("name", 2)), [1, 1]),
        ("a-", format!("name: a-\n{about}"), Some(("name", 2)), [1, 1]),
        ("a_b", format!("name: a_b\n{about}"), Some(("name", 2)), [1, 1]),
        (&"a".repeat(65), format!("{about}\nname: {}", "a".repeat(65)), Some(("name", 3)), [1, 1]),
        ("a", format!("name: b\n{about}"), Some(("name", 2)), [1, 1]),
        ("a", about.to_owned(), Some(("name", 1)), [1, 1]),
        ("a", "name: a".to_owned(), Some(("description", 1)), [1, 1]),
        (
            "a",
            format!("name: a\n{}とき", long("description", 1023)),
            Some(("description", 3)),
            [1, 1],
        ),
        (
            "a",
            format!("name: a\n{about}\n{}", long("compatibility", 501)),
            Some(("field-value", 4)),
            [1, 1],
        ),
        ("a", format!("name: a\n{about}\nmetadata: text"), Some(("field-shape", 4)), [0, 0]),
        ("a", "name: a\ndescription: Use when: sorting".to_owned(), Some(("yaml", 3)), [1, 1]),
        ("a", format!("name: a\n{about}\nname: a"), Some(("yaml", 4)), [1, 1]),
        ("a", format!("name: a\n{about}\nversion: 1"), Some(("unknown-field", 4)), [1, 1]),
        ("a", format!("name: a\n{about}\ntriggers: sort"), Some(("extension", 4)), [0, 1]),
        ("a", format!("name: a\n{about}\nuser-invocable: false"), Some(("extension", 4)), [0, 1]),
        ("a", format!("name: a\n{about}\nmetadata: {{v: one}}"), Some(("portability", 4)), [0, 1]),
        (
            "a",
            "name: a\ndescription: Use when in #kitchen".to_owned(),
            Some(("misread", 3)),
            [0, 0],
        ),
        ("a", "name: a\ndescription: Sorts.".to_owned(), Some(("when-to-use", 3)), [0, 0]),
    ];
    for (folder, fields, fault, codes) in cases {
        let sandbox = Sandbox::new();
        sandbox
            .write(format!("{folder}/SKILL.md"), format!("---\n{fields}\n---\nUse when asked.\n"));
        let (code, report) = check(&sandbox, &[folder]);
        let (strict_code, _) = check(&sandbox, &["--strict", &format!("{folder}/SKILL.md")]);
        let problems = report["problems"].as_array().unwrap();
        let found: Vec<_> = problems
            .iter()
            .map(|p| (p["rule"].as_str().unwrap(), p["line"].as_u64().unwrap()))
            .collect();
        assert_eq!((found, [code, strict_code]), (Vec::from_iter(fault), codes), "{fields}");
        assert_eq!(report["valid"], code == 0);
    }
}

#[test]
fn advice_names_what_hurts_routing() {
    let sandbox = Sandbox::new();
    let body = "See [the API](references/api.md#top), `scripts/gone.py` and [the web](https://example.com/a.md).\n\
                ```\ncat assets/example.txt\n```\nAlso [this](lost%20file.md) and references/<topic>.md.";
    sandbox.skill("links", "Use when calling the API.", body);
    sandbox.write(
        "skills/links/references/api.md",
        "More in [errors](errors.md); back to [it](../SKILL.md).",
    );
    sandbox.write("skills/links/references/errors.md", "Errors.");
    sandbox.skill("long", "Use when reading sagas.", &"A line.\n".repeat(501));
    sandbox.skill("pdf-one", "Extract text and tables from PDF files. Use when given a PDF.", "");
    sandbox.skill(
        "pdf-two",
        "Extract tables and text from PDF documents. Use when given a PDF.",
        "",
    );
    sandbox.write("skills/notes.md", "Notes.");

    let (code, report) = check(&sandbox, &["--strict"]);
    assert_eq!((code, report["checked"].as_u64()), (0, Some(4)));
    assert_eq!(
        column(&report["problems"], "rule"),
        [
            "nested-reference",
            "missing-reference",
            "missing-reference",
            "long-body",
            "not-a-skill",
            "alike"
        ]
    );
    let shown = sandbox.stdout(&["check"]);
    assert!(
        shown.contains("skills/links/SKILL.md:10: advice: the reference lost file.md is missing"),
        "{shown}"
    );
    assert!(shown.contains("`pdf-one` and `pdf-two`"), "{shown}");
    assert!(shown.ends_with("checked 4 skills: 0 errors, 0 warnings, 6 suggestions\n"), "{shown}");
}

#[test]
fn a_path_without_skills_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("empty/README.md", "Nothing.");
    let output = sandbox.run(&["check", "empty"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stdout).contains("no skill is here"));
    assert!(sandbox.error(&["check", "nowhere"]).contains("nowhere"));
}

#[test]
fn the_starter_library_passes() {
    let (code, report) = check(&Sandbox::new(), &[STARTER]);
    assert_eq!(code, 0, "{report}");
    assert!(report["checked"].as_u64() >= Some(24));
}
