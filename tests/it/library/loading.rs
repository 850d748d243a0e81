//! Skills as people really write them.

use base64::prelude::*;
use serde_json::{Value, json};
use skillroute::Skill;

use super::column;
#[cfg(unix)]
use super::link;
use crate::support::{Sandbox, text};

fn list(sandbox: &Sandbox) -> Value {
    sandbox.json(&["list", "--skills", "skills"])
}

#[test]
#[cfg(unix)]
fn every_wild_case_loads_as_expected() {
    let cases = include_str!("../../fixtures/library/wild-skills.jsonl");
    assert_eq!(cases.lines().count(), 38);
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let (sandbox, title) = (Sandbox::new(), &case["case"]);
        for (path, content) in case["files"].as_object().unwrap() {
            let decoded = || BASE64_STANDARD.decode(content["base64"].as_str().unwrap()).unwrap();
            sandbox.write(path, content.as_str().map_or_else(decoded, Vec::from));
        }
        for entry in case["symlinks"].as_array().into_iter().flatten() {
            link(entry["target"].as_str().unwrap(), &sandbox.path(entry["link"].as_str().unwrap()));
        }
        let root = case["root"].as_str().unwrap_or(".");
        let listing = sandbox.json(&["list", "--skills", root]);

        let pairs = |list| column(list, "name").into_iter().zip(column(list, "description"));
        let mut expected: Vec<_> = pairs(&case["loads"]).collect();
        expected.sort_unstable();
        assert_eq!(pairs(&listing["skills"]).collect::<Vec<_>>(), expected, "{title}");

        let problems = listing["problems"].as_array().unwrap();
        let causes = [("warning", &case["warn"]), ("skipped", &case["skipped"])];
        match causes.iter().find_map(|(severity, cause)| Some((severity, cause.as_str()?))) {
            Some((severity, cause)) => assert!(
                problems.iter().any(|problem| problem["severity"] == *severity
                    && problem["message"].as_str().unwrap().contains(cause)),
                "{title}: {problems:?}"
            ),
            // The one case whose skill at the root is not named after the folder.
            None if title == "root-skill-hides-children" => assert_eq!(problems.len(), 1),
            None => assert!(problems.is_empty(), "{title}: {problems:?}"),
        }
        for part in case["body_contains"].as_array().into_iter().flatten() {
            let shown = sandbox.stdout(&["show", expected[0].0, "--skills", root]);
            assert!(shown.contains(part.as_str().unwrap()), "{title}");
        }
    }
}

#[test]
fn a_description_reads_as_its_author_meant_it() {
    let cases = [
        ("description: Use when:", "Use when:"),
        ("description:\n  Use when: the build fails", "Use when: the build fails"),
        ("description: Fix #12 and\n  then #13 too", "Fix #12 and then #13 too"),
        ("description: Count the # of rows", "Count the # of rows"),
        ("description: #1 tool for C#", "#1 tool for C#"),
        ("description: \"Quoted\" # a real comment", "Quoted"),
        ("description: Plain\n# a real comment\n", "Plain"),
        ("description: 'It's the user's'", "It's the user's"),
        ("description: \"Use on \"ship it\" or \"deploy\"\"", "Use on \"ship it\" or \"deploy\""),
        ("description: \"Ship\" or \"deploy\"", "\"Ship\" or \"deploy\""),
        ("description: \"Ship\" means release", "\"Ship\" means release"),
        ("description: \"Never closed", "Never closed"),
        ("description: \"Opens C:\\Users\\me\"", "Opens C:\\Users\\me"),
        ("description: **Bold** start", "**Bold** start"),
        ("description: `git` helper", "`git` helper"),
        ("description: @mention people", "@mention people"),
        ("description: !important things", "!important things"),
        ("description: [Beta] Sort mail", "[Beta] Sort mail"),
        ("description: {{summary}}", "{{summary}}"),
        ("description:\n  - One\n  - Two", "One\nTwo"),
        ("description: First\nsecond line", "First second line"),
        ("description: |\nUnindented\nblock", "Unindented\nblock"),
        ("description: >\n\tTabbed\n\tblock", "Tabbed block"),
        ("description: > On the same line", "On the same line"),
        ("description:No space", "No space"),
        ("description：全角のコロン", "全角のコロン"),
        ("Description: Capital key", "Capital key"),
        ("  description: Indented by mistake", "Indented by mistake"),
        ("description: Old\ndescription: New", "New"),
        ("description: 1.50", "1.50"),
        ("summary: &text Shared\nbad: a: b\ndescription: *text", "Shared"),
        ("bad: a: b\ndescription: \"Two\nUse when: lines\"", "Two Use when: lines"),
        ("hint: \"open\ndescription: Ten inches, 10\"", "Ten inches, 10\""),
        ("description:", "The first paragraph."),
    ];
    let sandbox = Sandbox::new();
    for (fields, expected) in cases {
        let path = sandbox.write(
            "a/SKILL.md",
            format!("---\nname: a\n{fields}\nlicense: MIT\n---\n# A\n\nThe first paragraph.\n"),
        );
        let (skill, _) = Skill::load(&path).unwrap();
        assert_eq!((&*skill.name, &*skill.description), ("a", expected), "{fields}");
        assert_eq!(skill.properties["license"], "MIT", "{fields}");
    }
}

#[test]
fn the_file_may_be_saved_in_many_ways() {
    let clean = "---\nname: a\ndescription: Sort mail.\n---\n\n# Steps\nSort.\n";
    let utf16_be = ['\u{feff}'.to_string(), clean.into()]
        .concat()
        .encode_utf16()
        .flat_map(u16::to_be_bytes)
        .collect();
    let texts = [
        clean.replace('\n', "\r"),
        clean.replace('\n', " \r\n").replace("Steps ", "Steps"),
        format!("\n\n{clean}"),
        format!("<!--\n---\nname: old\n---\n-->\n# Title\n\n{clean}"),
        "  ---\n  name: a\n  description: Sort mail.\n  ---\n# Steps\nSort.".into(),
        clean.replace("---", "--- # fields"),
        clean.replace("mail.\n---", "mail.\n..."),
    ];
    let sandbox = Sandbox::new();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16_be]) {
        let (skill, _) = Skill::load(&sandbox.write("a/SKILL.md", &bytes)).unwrap();
        let read = (&*skill.name, &*skill.description, &*skill.body);
        assert_eq!(read, ("a", "Sort mail.", "# Steps\nSort."), "{:?}", text(&bytes));
    }
}

#[test]
fn routing_fields_load_in_every_shape() {
    let sandbox = Sandbox::new();
    let load = |fields: &str| {
        Skill::load(
            &sandbox.write("a/SKILL.md", format!("---\nname: a\ndescription: A.\n{fields}\n---\n")),
        )
        .unwrap()
        .0
    };
    for fields in [
        "triggers: pytest, テスト 失敗",
        "triggers: pytest、テスト 失敗",
        "triggers: [pytest, テスト 失敗]",
        "triggers: [\"pytest\", \"テスト 失敗\"",
        "triggers: \"pytest\", \"テスト 失敗\"",
        "triggers:\n- pytest # the runner\n- テスト 失敗",
        "triggers:\n\t- pytest\n\t- テスト 失敗",
        "metadata:\n  triggers: pytest, テスト 失敗",
    ] {
        assert_eq!(load(fields).triggers, ["pytest", "テスト 失敗"], "{fields}");
    }
    let skill = load(
        "when-to-use: On red builds\nexamples:\n  - review PR #12, please\n  - fix: the build",
    );
    assert_eq!(skill.when_to_use.as_deref(), Some("On red builds"));
    assert_eq!(skill.examples, ["review PR #12, please", "fix: the build"]);
    assert_eq!(load("examples:\n  - prompt: sort it\n    output: done").examples, ["sort it"]);
    assert_eq!(
        load("metadata:\n  n: 3\n  v: \"3\"").properties["metadata"],
        json!({"n": 3, "v": "3"})
    );

    for (value, explicit) in
        [("true", true), ("Yes", true), ("\"on\"", true), ("ture", true), ("0", false), ("", false)]
    {
        assert_eq!(
            load(&format!("bad: a: b\ndisable-model-invocation: {value}")).explicit_only,
            explicit,
            "{value}"
        );
    }
    for (policy, explicit) in [
        ("interface:\n  display_name: A: B\npolicy:\n  allow_implicit_invocation: false\n", true),
        ("policy: {allow_implicit_invocation: true}\n", false),
        ("policy:\nallow_implicit_invocation: false\n", true),
        ("# allow_implicit_invocation: false\n", false),
    ] {
        sandbox.write("a/agents/openai.yaml", policy);
        assert_eq!(load("").explicit_only, explicit, "{policy}");
    }
}

#[test]
fn only_skills_are_taken_for_skills() {
    let sandbox = Sandbox::new();
    let front = "---\ndescription: Looks like one.\n---\nText.\n";
    sandbox.skill("folder", "A folder.", "Body.");
    sandbox.write("skills/flat.md", format!("# Flat\n\n{front}"));
    sandbox.write("skills/group/changelog.md", front);
    sandbox.write("skills/SKILL.md", "---\nname: skills\ndescription: An overview.\n---\n");
    for other in [
        "README.md",
        "README.ja.md",
        "folder/forms.md",
        "folder/references/api.md",
        "folder/assets/demo/SKILL.md",
        "references/style.md",
    ] {
        sandbox.write(format!("skills/{other}"), front);
    }
    sandbox.write(
        "skills/notes.md",
        format!("# Notes\n\nOne\n\n---\n\nWrite this:\n```\n{front}```\n"),
    );
    sandbox.write("skills/post.md", "---\ntitle: A post\n---\nText.\n");
    sandbox.write("skills/skillroute-examples.jsonl", "{}\n");
    let listing = list(&sandbox);
    assert_eq!(column(&listing["skills"], "name"), ["changelog", "flat", "folder", "skills"]);
    assert_eq!(listing["problems"], json!([]));
}

#[test]
fn what_cannot_load_is_skipped_with_its_line_and_cause() {
    let with =
        |fields: String| format!("---\nname: bad\ndescription: Bad.\n{fields}\n---\n").into_bytes();
    let bomb =
        (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(",")));
    let cases = [
        (b"".to_vec(), Some(1), "no description"),
        (b"---\nname: bad\ndescription: caf\xe9\n---\n".to_vec(), Some(3), "not valid UTF-8"),
        (
            "---\nname: bad\n---\n".encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some(1),
            "not valid UTF-8",
        ),
        (
            b"---\nname: bad\ndescription: Bad.\n\n# Steps\n\nOne.\n\n---\n\nTwo.\n".to_vec(),
            Some(1),
            "no closing ---",
        ),
        (b"--- name: bad\ndescription: Bad.\n---\nOne.\n".to_vec(), Some(1), "no opening ---"),
        (b"+++\nname = 'bad'\n+++\nOne.\n".to_vec(), Some(1), "is TOML"),
        (b"name: bad\ndescription: Bad.\n---\nOne.\n".to_vec(), Some(1), "no opening ---"),
        (
            with(format!("a0: &a0 x\n{}", bomb.collect::<String>())),
            Some(9),
            "aliases expand past the limit",
        ),
        (
            with(format!("deep: {}{}", "[".repeat(40), "]".repeat(40))),
            Some(4),
            "limit of 32 levels",
        ),
        (
            with(format!("deep: {}{}", "[".repeat(9000), "]".repeat(9000))),
            Some(4),
            "limit of 32 levels",
        ),
        (with("# padding\n".repeat(30_000)), Some(1), "limit of 256 KiB"),
        (vec![b'a'; (4 << 20) + 1], None, "limit of 4 MiB"),
    ];
    for (content, line, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.skill("good", "Good.", "Body.");
        let path = sandbox.write("skills/bad/SKILL.md", content);
        let listing = list(&sandbox);
        assert_eq!(column(&listing["skills"], "name"), ["good"], "{cause}");
        let problem = &listing["problems"][0];
        assert!(problem["message"].as_str().unwrap().contains(cause), "{problem}");
        assert_eq!(
            (&problem["path"], &problem["line"], &problem["severity"]),
            (&json!(path), &json!(line), &json!("skipped")),
            "{cause}"
        );
    }
}

#[test]
fn a_skill_below_the_depth_limit_is_reported() {
    let sandbox = Sandbox::new();
    super::skill_in(&sandbox.path("skills").join("d/".repeat(15)), "reached", "Deep.");
    super::skill_in(&sandbox.path("skills").join("e/".repeat(16)), "beyond", "Deeper.");
    let listing = list(&sandbox);
    assert_eq!(column(&listing["skills"], "name"), ["reached"]);
    assert!(column(&listing["problems"], "message")[0].contains("depth limit of 16"));
}

#[test]
#[cfg(unix)]
fn a_pipe_or_a_link_to_another_file_is_no_skill() {
    let sandbox = Sandbox::new();
    link(
        sandbox.write("private/diary.md", "Dear diary.\n"),
        &sandbox.path("skills/linked/SKILL.md"),
    );
    std::fs::create_dir(sandbox.path("skills/pipe")).unwrap();
    let made =
        std::process::Command::new("mkfifo").arg(sandbox.path("skills/pipe/SKILL.md")).status();
    assert!(made.unwrap().success());
    let listing = list(&sandbox);
    assert_eq!(listing["skills"], json!([]));
    assert_eq!(column(&listing["problems"], "severity"), ["skipped", "skipped"]);
}

#[test]
#[cfg(unix)]
fn resources_stay_inside_the_folder() {
    let sandbox = Sandbox::new();
    let (skill, _) = Skill::load(&sandbox.skill("a", "A.", "Body.")).unwrap();
    let outside = sandbox.write("private/diary.md", "Dear diary.");
    sandbox.write("skills/a/references/<api>.md", "API");
    sandbox.write("skills/a/.env", "KEY=1");
    link("references/<api>.md", &sandbox.path("skills/a/inner.md"));
    link(".env", &sandbox.path("skills/a/env.md"));
    link(&outside, &sandbox.path("skills/a/outer.md"));
    link(sandbox.path("private"), &sandbox.path("skills/a/assets"));

    assert_eq!(skill.resources(), ["inner.md", "references/<api>.md"]);
    assert_eq!(skill.read_resource("./inner.md").unwrap(), b"API");
    for path in [
        "outer.md",
        "assets/diary.md",
        "../../private/diary.md",
        ".env",
        "env.md",
        outside.to_str().unwrap(),
    ] {
        assert!(skill.read_resource(path).unwrap_err().to_string().contains("outside"), "{path}");
    }
    let block = skill.activation("Body.");
    assert!(block.starts_with("<skill_content name=\"a\">\nBody.\n"), "{block}");
    assert!(block.ends_with("<file>inner.md</file>\n<file>references/&lt;api&gt;.md</file>\n</skill_resources>\n</skill_content>"), "{block}");
}

mod properties {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Text made mostly of what YAML treats specially.
    const NOISE: &str = "([-:#\"'\\[\\]{},&*!|>%@`?\\\\ \t]|: | #|[a-c]{1,3}|あ|：){0,12}";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_slip_in_one_field_changes_no_other(first in NOISE, second in NOISE, more in NOISE, at in 0..5usize) {
            let mut fields = vec!["name: a", "description: \"Sort: mail\"", "triggers:\n  - post\n  - mail", "author: 'me'"];
            let slip = format!("argument-hint: {first}\n  {second}");
            fields.insert(at, &slip);
            let text = format!("---\n{}\nother: {more}\n---\nBody.", fields.join("\n"));
            let (skill, _) = Skill::load(&Sandbox::new().write("a/SKILL.md", &text)).unwrap();
            prop_assert_eq!((&*skill.name, &*skill.description, &*skill.body), ("a", "Sort: mail", "Body."), "{}", text);
            prop_assert_eq!(skill.triggers, ["post", "mail"], "{}", text);
            prop_assert_eq!(skill.properties.get("author"), Some(&json!("me")), "{}", text);
        }

        #[test]
        fn any_text_loads_or_names_a_line_that_exists(
            lines in prop::collection::vec(("(---|name: |description:|description: |triggers:|  - |  |\t|<!--|```|# |)", NOISE), 0..9)
        ) {
            let text = lines.iter().fold("---\n".to_owned(), |text, (start, rest)| text + start + rest + "\n") + "---\nBody.";
            let problems = match Skill::load(&Sandbox::new().write("a/SKILL.md", &text)) {
                Ok((skill, problems)) => {
                    prop_assert!(!skill.name.is_empty() && !skill.description.is_empty());
                    problems
                }
                Err(problem) => vec![problem],
            };
            prop_assert!(problems.iter().all(|problem| problem.line <= Some(text.lines().count())));
        }
    }
}
