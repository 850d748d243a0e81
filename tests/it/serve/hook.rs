//! The prompt hook.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use super::{BIKE, BREAD, TAX, add_tax_skill, eventually, library};
use crate::support::{STARTER, Sandbox, text};

const SKILLS: [&str; 2] = ["--skills", "skills"];

/// Runs a hook, which must exit 0 whatever it is given.
#[track_caller]
pub fn feed(mut command: Command, event: &[u8]) -> Output {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = command.spawn().unwrap();
    // A hook that has passed its deadline has closed the pipe.
    let _ = process.stdin.take().unwrap().write_all(event);
    let output = process.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0), "{}", text(&output.stderr));
    output
}

/// The hook's output, or an empty object. The deadline is long, because tests share the cores.
#[track_caller]
pub fn reply(sandbox: &Sandbox, flags: &[&str], event: &Value) -> Value {
    let command = sandbox.command(&[&["hook", "--deadline-ms", "120000"], flags].concat());
    let output = feed(command, event.to_string().as_bytes());
    if output.stdout.is_empty() {
        json!({})
    } else {
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

pub fn context(reply: &Value) -> Option<&str> {
    reply["hookSpecificOutput"]["additionalContext"].as_str()
}

fn added(sandbox: &Sandbox, event: Value) -> String {
    context(&reply(sandbox, &SKILLS, &event)).unwrap_or_default().to_owned()
}

fn indexed(sandbox: Sandbox) -> Sandbox {
    sandbox.stdout(&["index", "--skills", "skills"]);
    sandbox
}

#[test]
fn each_host_gets_the_body_in_its_own_form() {
    let sandbox = indexed(library());
    let events = [
        (json!({"hook_event_name": "UserPromptSubmit", "source": "user", "new": 1}), true),
        (
            json!({"hook_event_name": "UserPromptSubmit", "turn_id": "1", "transcript_path": null}),
            true,
        ),
        (json!({"hook_event_name": "BeforeAgent", "timestamp": "2027-01-01"}), false),
    ];
    for (mut event, takes_tags) in events {
        event["prompt"] = json!(BREAD);
        let reply = reply(&sandbox, &SKILLS, &event);
        let context = context(&reply).unwrap();
        assert!(context.contains("Proof the dough overnight."), "{context}");
        assert_eq!(context.contains('<'), takes_tags);
        let only = json!({"hookEventName": event["hook_event_name"], "additionalContext": context});
        assert_eq!(reply, json!({"hookSpecificOutput": only}));
    }
}

#[test]
fn a_body_over_the_hosts_cap_is_given_by_its_path() {
    let sandbox = library();
    // Under Claude Code's cap, which counts characters, and over Codex's, which counts tokens.
    let japanese = sandbox.skill("japanese", "長い手順。", &"手順".repeat(3000));
    sandbox.skill("huge", "A huge skill.", &"step ".repeat(3000));
    let sandbox = indexed(sandbox);

    assert!(added(&sandbox, json!({"prompt": "use /japanese"})).contains(&"手順".repeat(3000)));
    let for_codex = added(&sandbox, json!({"prompt": "use $japanese", "turn_id": "1"}));
    assert!(for_codex.contains("長い手順。") && for_codex.ends_with(japanese.to_str().unwrap()));
    let huge = added(&sandbox, json!({"prompt": "use /huge"}));
    assert!(huge.contains("A huge skill.") && !huge.contains("step step"), "{huge}");
}

#[test]
fn placeholders_are_filled_as_the_host_would() {
    let sandbox = library();
    sandbox.skill("greet", "Greets.", "Run ${CLAUDE_SKILL_DIR}/greet.sh for $ARGUMENTS.");
    let sandbox = indexed(sandbox);
    let filled = format!("Run {}/greet.sh for 花子.", sandbox.path("skills/greet").display());
    assert!(added(&sandbox, json!({"prompt": "$greet 花子"})).contains(&filled));
}

#[test]
fn a_skill_is_given_once_a_conversation_until_it_is_compacted() {
    let sandbox = indexed(library());
    let gives =
        |id: &str, prompt| !added(&sandbox, json!({"session_id": id, "prompt": prompt})).is_empty();
    assert!(gives("../a", BREAD));
    assert!(!gives("../a", BREAD));
    assert!(gives("../a", BIKE));
    assert!(gives("b", BREAD));
    assert_eq!(added(&sandbox, json!({"session_id": "../a", "hook_event_name": "PreCompact"})), "");
    assert!(gives("../a", BREAD));
}

#[test]
fn nothing_is_added_for_none_or_for_a_machine() {
    let sandbox = indexed(library());
    for event in
        [json!({"prompt": "how tall is Mount Fuji?"}), json!({"prompt": BREAD, "source": "system"})]
    {
        assert_eq!(reply(&sandbox, &SKILLS, &event), json!({}));
    }
}

#[test]
fn bad_flags_and_bad_input_never_block_a_prompt() {
    let sandbox = indexed(library());
    let event = json!({"prompt": BREAD}).to_string().into_bytes();
    let cases: [(&[&str], &[u8]); 10] = [
        (&["hook", "--no-such-flag"], &event),
        (&["--no-such-flag", "hook"], &event),
        (&["--skills", "index", "hook", "--host", "emacs"], &event),
        (&["--skills", "hook"], &event),
        (&["hook", "--threshold", "high"], &event),
        (&["hook", "--skills", "missing"], &event),
        (&["hook", "--skills", "skills"], b""),
        (&["hook", "--skills", "skills"], b"\xff{"),
        (&["hook", "--skills", "skills"], br#"{"prompt": 7}"#),
        (&["hook", "--skills", "skills"], &[b'['; 17 << 20]),
    ];
    for (args, input) in cases {
        let output = feed(sandbox.command(args), input);
        assert!(output.stdout.is_empty() && !output.stderr.is_empty(), "{args:?}");
    }
    sandbox.error(&["hook", "install", "--no-such-flag"]);
    sandbox.error(&["route", "hook", "--no-such-flag"]);
}

#[test]
fn the_deadline_holds_when_the_event_never_ends() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["hook", "--deadline-ms", "50"]);
    let mut process = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let _held_open = process.stdin.take();
    assert!(process.wait().unwrap().success());
}

#[test]
fn words_answer_while_there_is_no_model() {
    let flags = ["--skills", STARTER, "--model", "./no-such-model"];
    let reply = reply(&Sandbox::new(), &flags, &json!({"prompt": "draft the release notes"}));
    assert!(context(&reply).unwrap().contains("<skill_content name=\"release-note\">"));
}

#[test]
fn the_index_is_built_and_refreshed_in_the_background() {
    let sandbox = library();
    // Shares no word with any skill, so only the model can route it.
    let by_meaning = json!({"prompt": "自転車のチェーンが滑るので修理したい"});
    let flags = [&SKILLS[..], &["--threshold", "0.01", "--strategy", "dense"]].concat();
    let gives = |event, skill| {
        context(&reply(&sandbox, &flags, event)).is_some_and(|text| text.contains(skill))
    };
    assert!(!gives(&by_meaning, "fix-bicycle"));
    eventually(|| gives(&by_meaning, "fix-bicycle"));

    add_tax_skill(&sandbox);
    let tax = json!({"prompt": TAX});
    eventually(|| gives(&tax, "file-tax"));
}

#[test]
fn a_stale_index_never_gives_what_the_file_now_forbids() {
    let sandbox = indexed(library());
    let text =
        "---\nname: bake-bread\ndescription: Bakes.\ndisable-model-invocation: true\n---\nNo.\n";
    sandbox.write("skills/bake-bread/SKILL.md", text);
    assert_eq!(added(&sandbox, json!({"prompt": BREAD})), "");
}

#[test]
fn the_events_project_counts_only_once_trusted() {
    let sandbox = library();
    std::fs::create_dir(sandbox.path(".git")).unwrap();
    let ask = || {
        let event = json!({"prompt": BREAD, "session_id": "a", "cwd": sandbox.path("")});
        let mut command = sandbox.command(&["hook", "--deadline-ms", "120000"]);
        command.current_dir(sandbox.home());
        text(&feed(command, event.to_string().as_bytes()).stdout)
    };
    let first = ask();
    assert!(first.contains("skillroute trust") && !first.contains("additionalContext"), "{first}");
    assert_eq!(ask(), "");
    sandbox.stdout(&["trust"]);
    eventually(|| ask().contains("Proof the dough"));
}
