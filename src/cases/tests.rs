use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn read_as(name: &str, content: impl AsRef<[u8]>) -> Result<CaseFile, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    CaseFile::read(&path, Hints::default()).map_err(|error| error.to_string())
}

/// Each case as `line query=expected!not`.
fn brief(file: &CaseFile) -> Vec<String> {
    let brief = |case: &Case| {
        let expected =
            case.expected.as_ref().map_or(String::new(), |names| format!("={}", names.join("+")));
        let not: String = case.not.iter().map(|name| format!("!{name}")).collect();
        format!("{} {}{expected}{not}", case.line, case.query)
    };
    file.cases.iter().map(brief).collect()
}

#[test]
fn every_spelling_gives_the_same_cases() {
    let files = [
        (
            "a.jsonl",
            [1, 2, 4],
            "{\"query\":\"yes\",\"expected\":[\"no\",\"b\"]}\n{\"query\":\"こんにちは\",\"expected\":[]}\n\n{\"query\":\"x, y\",\"not\":[\"b\"]}",
        ),
        (
            "a.txt",
            [1, 2, 3],
            "\u{feff}{\"Prompt\":\"yes\",\"Skill\":\"no, b\",\"id\":1}\r\n{\"TEXT\":\"こんにちは\",\"skill\":null}\r\n{\"request\":\"x, y\",\"skill\":\"b\",\"shouldTrigger\":false}\r\n",
        ),
        (
            "a.json",
            [2, 4, 5],
            "[\n{\"query\":\"yes\",\n\"expected_skills\":[\"no\",\"b\"]},\n{\"query\":\"こんにちは\",\"expected\":\"None\"},\n{\"query\":\"x, y\",\"expected\":null,\"not\":\"b\"}]",
        ),
        (
            "a.json",
            [2, 3, 4],
            "{\"version\":1,\"Cases\":[\n{\"query\":\"yes\",\"expected\":[\"no\",\"b\"]},\n{\"query\":\"こんにちは\",\"expected\":\"\"},\n{\"query\":\"x, y\",\"not\":\"b\"}]}",
        ),
        (
            "a.YAML",
            [2, 4, 6],
            "# tests\n- query: yes\n  expected: [no, b]\n- query: こんにちは\n  expected: none\n- {query: 'x, y', not: b}\n",
        ),
        (
            "a.yml",
            [2, 6, 8],
            "cases:\n  - query: yes\n    expected:\n      - no\n      - b\n  - query: こんにちは\n    expected:\n  - query: x, y\n    not: [b]\n",
        ),
        ("a.csv", [2, 3, 4], "query,expected,not\nyes,no;b,\nこんにちは,,\n\"x, y\",,b\n"),
        (
            "a.csv",
            [4, 6, 7],
            "Routing tests;;\r\n\r\nQuery;Expected skill;Not\r\nyes;['no', 'b'];[]\r\n;;\r\nこんにちは;[];[]\r\nx, y;;['b']\r\n",
        ),
        ("a.tsv", [2, 3, 4], "not\tprompt\tskill\n\tyes\tno | b\n\tこんにちは\tなし\nb\tx, y\t\n"),
    ];
    for (name, [a, b, c], content) in files {
        let file = read_as(name, content).unwrap();
        let expected = [format!("{a} yes=no+b"), format!("{b} こんにちは="), format!("{c} x, y!b")];
        assert_eq!((brief(&file), file.unlabelled), (expected.to_vec(), 0), "{content}");
    }
}

#[test]
fn a_row_without_a_label_never_means_no_skill() {
    let files = [
        (
            "export.jsonl",
            "\n{\"query\":\"a\",\"expected\":[\"x\"]}\n{\"query\":\"b\",\"expected\":\"?\"}",
        ),
        (
            "log.jsonl",
            "\n{\"request\":\"a\",\"route\":{},\"expected\":\"x\"}\n{\"request\":\"b\",\"route\":{\"skill\":null}}",
        ),
        (
            "log.jsonl",
            "\n{\"request\":\"a\",\"route\":{},\"expected\":\"x\"}\n{\"request\":\"b\",\"route\":{},\"expected\":null}",
        ),
        ("classified.csv", "query,skill,confidence,expected\na,y,0.5,x\nb,y,0.5,\n"),
        ("tests.csv", "query,skill,should_trigger\na,x,TRUE\nb,x,\n"),
    ];
    for (name, content) in files {
        let file = read_as(name, content).unwrap();
        assert_eq!((brief(&file), file.unlabelled), (vec!["2 a=x".to_owned()], 1), "{content}");
    }
    let half_done = read_as("a.csv", "query,expected\na,none\nb,\n").unwrap();
    assert_eq!((brief(&half_done), half_done.unlabelled), (vec!["2 a=".to_owned()], 1));
    for content in ["query,expected\na,\nb,\n", "query,skill,confidence\na,x,0.9\n", "query\na\n"] {
        assert!(read_as("a.csv", content).unwrap_err().contains("no row has a label"), "{content}");
    }
}

#[test]
fn a_fault_is_named_with_its_line() {
    let good = "{\"query\":\"a\",\"expected\":[]}\n";
    let files = [
        ("a.jsonl", format!("{good}{{\"query\":\"b\"\n{good}"), "line 2: not valid JSON"),
        ("a.jsonl", format!("{good}\"b\"\n"), "line 2: expected a case"),
        (
            "a.jsonl",
            format!("{good}{{\"q\":\"b\",\"expected\":[]}}"),
            "line 2: the row has a label but no request",
        ),
        (
            "a.jsonl",
            format!("{good}{{\"q\":\"b\",\"skill\":\"x\"}}"),
            "line 2: the row has a label but no request",
        ),
        ("a.jsonl", "{\"query\":\"a\",\"expected\":true}".into(), "line 1: `true` is not a label"),
        (
            "a.jsonl",
            "{\"query\":\"a\",\"should_trigger\":true}".into(),
            "line 1: `should_trigger` does not say which",
        ),
        ("a.csv", "query,expected,not\na,x,x".into(), "line 2: `x` is both expected and ruled out"),
        ("a.csv", "query,expected\na, b,x".into(), "line 2: 3 cells under 2 columns"),
        ("a.csv", "ask,expected\na,x".into(), "the columns are: ask, expected"),
        ("a.yaml", "- query: a\n  expected: [x\n".into(), "not a valid YAML"),
        ("a.yaml", "x: [a, b]".into(), "expected a list of cases"),
    ];
    for (name, content, message) in files {
        let error = read_as(name, &content).unwrap_err();
        assert!(error.contains(name) && error.contains(message), "{content}: {error}");
    }
    let shift_jis = read_as("a.csv", b"query,expected\n\x93\xfa\x96\x7b,x\n").unwrap_err();
    assert!(shift_jis.contains("line 2") && shift_jis.contains("--encoding"), "{shift_jis}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn written_cases_read_back(rows in prop::collection::vec(("\\PC*[a-z]\n?", prop::collection::btree_set("[a-z]{2}", 0..3)), 0..5)) {
        let case = |(at, (query, names)): (usize, (String, std::collections::BTreeSet<String>))| {
            Case { query, expected: Some(names.into_iter().collect()), line: at + 1, ..Case::default() }
        };
        let cases: Vec<Case> = rows.into_iter().enumerate().map(case).collect();
        let mut text = Vec::new();
        write(&mut text, &cases).unwrap();
        prop_assert_eq!(read_as("a.jsonl", text).unwrap().cases, cases);
    }

    #[test]
    fn any_text_gives_sound_cases_or_a_message(
        extension in "jsonl|yaml|csv",
        text in r#"(\{|\}|\[|\]|,|: |- |\n|\r|"|"query"|"expected"|"cases"|query|expected|\u{a0}|あ|1){0,24}"#,
    ) {
        match read_as(&format!("a.{extension}"), &text) {
            Ok(file) => prop_assert!(file.cases.iter().all(|case| case.line > 0 && !case.query.trim().is_empty())),
            Err(message) => prop_assert!(message.contains(&extension)),
        }
    }
}
