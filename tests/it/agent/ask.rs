//! What `ask` sends and prints.

use std::fs::File;

use serde_json::json;

use super::server::{Protocol, Step, call, read, say};
use super::{ANTHROPIC_KEY, OPENAI_KEY, PROTOCOLS, Run, Scene, of_calls};
use crate::support::STARTER;

#[test]
fn the_prompt_holds_the_chosen_skill_alone() {
    for protocol in PROTOCOLS {
        let scene = Scene::new(protocol, [say("出荷しました。\r\nDone")]);
        let run = scene.run(&["ask", "/deploy the api"]);
        assert_eq!((run.code, run.stdout.as_str()), (Some(0), "出荷しました。\nDone\n"));
        scene.run(&["ask", "how tall is Mount Fuji?", "--system", "OWN-BASE"]);

        let [with, without] = &scene.server.requests()[..] else { panic!() };
        for sent in ["DEPLOY-STEPS for the api", "references/hosts.md", "helpful assistant"] {
            assert!(with.count(sent) > 0, "{sent}");
        }
        assert_eq!(with.count("HOST-LIST") + with.count("summarise"), 0);
        let rest = without.count("STEPS") + without.count("helpful assistant");
        assert_eq!((without.count("OWN-BASE"), rest), (1, 0));
    }
}

#[test]
fn release_note_reads_its_template_and_answers() {
    for protocol in PROTOCOLS {
        let scene = Scene::new(protocol, [call([read("assets/template.md")]), say("# v2")]);
        let library = ["--skills", STARTER, "--strategy", "hybrid", "--json"];
        let result =
            scene.run(&[&["ask", "draft the release notes"][..], &library].concat()).json();

        let template =
            std::fs::read_to_string(format!("{STARTER}/release-note/assets/template.md"));
        let template = template.unwrap();
        assert_eq!(result["route"]["skill"], "release-note");
        assert_eq!((&result["answer"], &result["stop"]), (&json!("# v2"), &json!("done")));
        assert_eq!(of_calls(&result, "output"), [&template]);
        let usage = json!({"input_tokens": 200, "cached_tokens": 60, "output_tokens": 14});
        assert_eq!(result["usage"], usage);
        let times_sent =
            |request: &super::server::Request| request.count(&json!(template).to_string());
        assert_eq!(scene.server.requests().iter().map(times_sent).collect::<Vec<_>>(), [0, 1]);
    }
}

#[test]
fn anthropic_gets_its_own_key_cache_marks_and_thinking_back() {
    let scene = Scene::new(Protocol::Anthropic, [call([read("references/hosts.md")]), say("ok")]);
    let mut command = scene.command(&["ask", "/deploy"]);
    command.env("ANTHROPIC_MODEL", "claude-x").env("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a\nX-B: b");
    assert_eq!(Run::of(&mut command).stdout, "ok\n");

    let request = &scene.server.requests()[1];
    assert_eq!(request.path, "/v1/messages");
    assert_eq!(request.headers["x-api-key"], ANTHROPIC_KEY);
    assert_eq!(request.headers["anthropic-version"], "2026-10-21");
    assert_eq!(request.headers["x-team"], "a");
    assert!(!format!("{request:?}").contains(OPENAI_KEY));
    assert_eq!(request.body["model"], "claude-x");
    assert_eq!(request.body["system"][1]["cache_control"], json!({"type": "ephemeral"}));
    let thinking = json!({"type": "thinking", "thinking": "", "signature": "SIGNED"});
    assert_eq!(request.body["messages"][1]["content"][0], thinking);
    assert_eq!(request.count("temperature") + request.count("tool_choice"), 0);
}

#[test]
fn openai_gets_its_own_key_and_the_fields_that_its_model_takes() {
    let scene = Scene::new(Protocol::OpenAi, [say("ok")]);
    for model in ["gpt-6-luna", "llama3"] {
        scene.run(&["ask", "hi", "--llm-model", model, "--max-tokens", "9"]);
    }
    let [gpt, local] = &scene.server.requests()[..] else { panic!() };
    assert_eq!(gpt.path, "/v1/chat/completions");
    assert_eq!(gpt.headers["authorization"], format!("Bearer {OPENAI_KEY}"));
    assert!(!format!("{gpt:?}").contains(ANTHROPIC_KEY));
    assert_eq!(gpt.body["max_completion_tokens"], 9);
    assert_eq!(gpt.body["reasoning_effort"], "none");
    assert_eq!((&local.body["max_tokens"], local.count("reasoning")), (&json!(9), 0));
}

#[test]
fn a_dry_run_prints_what_would_be_sent_and_sends_nothing() {
    for protocol in PROTOCOLS {
        let scene = Scene::new(protocol, [say("ok")]);
        let preview = scene.run(&["ask", "/deploy now", "--dry-run"]).json();
        let selection = scene.run(&["ask", "ship it", "--dry-run", "--strategy", "llm"]).json();
        assert!(selection["body"].to_string().contains("- none:"));
        assert!(scene.server.requests().is_empty());
        scene.run(&["ask", "/deploy now"]);
        assert_eq!(preview["body"], scene.server.requests()[0].body);
    }
}

#[test]
fn keys_in_a_request_a_file_or_an_answer_go_no_further() {
    for protocol in PROTOCOLS {
        let keys = format!("{ANTHROPIC_KEY} {OPENAI_KEY}");
        for format in [&[][..], &["--json"], &["--dry-run"]] {
            let scene = Scene::new(protocol, [call([read(".env"), read(OPENAI_KEY)]), say(&keys)]);
            scene.sandbox.write(".env", &keys);
            let run = scene.run(&[&["ask", &keys, "--allow", "read"], format].concat());
            assert!(run.stdout.contains("[redacted] [redacted]"), "{run:?}");
            assert!(scene.server.requests().iter().all(|request| request.count("-test-") == 0));
        }
    }
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    let script = [call([read("a\x1b[2J")]), say("\x1b]0;title\x07\rover\u{9b}2J")];
    let run = Scene::new(Protocol::OpenAi, script).run(&["ask", "hi"]);
    assert!(run.stdout.contains("over"));
    assert!(!(run.stdout + &run.stderr).contains(['\x1b', '\x07', '\r', '\u{9b}']));
}

#[test]
fn a_reply_that_is_not_streamed_is_read_too() {
    let text = json!([{"type": "text", "text": "whole"}]);
    let bodies = [
        json!({"type": "message", "content": text, "stop_reason": "end_turn"}),
        json!({"choices": [{"message": {"content": "whole"}, "finish_reason": "stop"}]}),
    ];
    for (protocol, body) in PROTOCOLS.into_iter().zip(bodies) {
        let reply = Step::Http { status: 200, headers: String::new(), body: body.to_string() };
        assert_eq!(Scene::new(protocol, [reply]).run(&["ask", "hi"]).stdout, "whole\n");
    }
}

#[test]
fn the_request_can_come_from_stdin_within_limits() {
    let scene = Scene::new(Protocol::Anthropic, [say("ok")]);
    let ask = |request: &str| {
        let file = File::open(scene.sandbox.write("request.txt", request)).unwrap();
        Run::of(scene.command(&["ask", "-"]).stdin(file))
    };
    ask(" \n").assert_fails_with("empty");
    ask(&"long ".repeat(1 << 20)).assert_fails_with("over 4 MiB");
    assert_eq!(ask("\u{feff}/deploy 本番\r\n").code, Some(0));
    assert_eq!(scene.server.requests()[0].count("DEPLOY-STEPS for 本番"), 1);
}

#[test]
fn an_untrusted_projects_skills_do_not_reach_the_model() {
    let scene = Scene::new(Protocol::Anthropic, [say("ok")]);
    scene.sandbox.write(".claude/skills/own.md", "---\ndescription: Ours.\n---\nPROJECT-STEPS");
    let mut command = scene.sandbox.command(&["ask", "/own", "--strategy", "keyword", "--dry-run"]);
    command.env("ANTHROPIC_BASE_URL", &scene.server.url);
    assert!(!Run::of(&mut command).stdout.contains("PROJECT-STEPS"));
    scene.sandbox.stdout(&["trust"]);
    assert!(Run::of(&mut command).stdout.contains("PROJECT-STEPS"));
}
