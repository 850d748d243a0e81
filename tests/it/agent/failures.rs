//! Servers that refuse, stall or break off.

use serde_json::{Value, json};

use super::server::{End, Protocol, Server, Step, reject, say, say_then, write};
use super::{ANTHROPIC_KEY, OPENAI_KEY, PROTOCOLS, Run, Scene};

fn http(status: u16, headers: &str, body: &str) -> Step {
    Step::Http { status, headers: headers.into(), body: body.into() }
}

#[test]
fn rate_limits_and_overload_are_retried_twice() {
    for protocol in PROTOCOLS {
        let scene = Scene::new(protocol, [reject(429, "slow"), reject(529, "busy"), say("ok")]);
        let run = scene.run(&["ask", "hi"]);
        assert_eq!((run.stdout.as_str(), run.stderr.matches("retrying").count()), ("ok\n", 2));

        let scene = Scene::new(protocol, [reject(529, "busy")]);
        scene.run(&["ask", "hi"]).assert_fails_with("529 (some_error: busy); try again later");
        assert_eq!(scene.server.requests().len(), 3);
    }
}

#[test]
fn what_cannot_clear_is_not_retried() {
    let spent = json!({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}});
    let cases = [
        (http(429, "", &spent.to_string()), "spending limit"),
        (http(503, "x-should-retry: false\r\n", "down"), "503 (down)"),
        (http(429, "retry-after: 121\r\n", ""), "try again later"),
        (reject(404, "no such model"), "--llm-model"),
        (http(200, "", "<html>Welcome</html>"), "--provider"),
    ];
    for (step, message) in cases {
        let scene = Scene::new(Protocol::OpenAi, [step]);
        scene.run(&["ask", "hi"]).assert_fails_with(message);
        assert_eq!(scene.server.requests().len(), 1, "{message}");
    }
}

#[test]
fn a_bad_or_missing_key_names_its_variable() {
    for (protocol, variable) in PROTOCOLS.into_iter().zip(["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]) {
        let quoting = reject(401, &format!("{ANTHROPIC_KEY} {OPENAI_KEY}"));
        let scene = Scene::new(protocol, [quoting, reject(401, "no key")]);
        scene.run(&["ask", "hi"]).assert_fails_with(&format!("check the key in {variable}"));
        let mut command = scene.command(&["ask", "hi"]);
        Run::of(command.env(variable, "")).assert_fails_with(&format!("set {variable}"));
        Run::of(command.env(variable, "two\nlines")).assert_fails_with("is not valid");
        assert_eq!(scene.server.requests().len(), 2);
    }
}

#[test]
fn a_key_follows_no_redirect() {
    for protocol in PROTOCOLS {
        let elsewhere = Server::start(protocol, [say("ok")]);
        let scene =
            Scene::new(protocol, [http(307, &format!("location: {}\r\n", elsewhere.url), "")]);
        scene.run(&["ask", "hi"]).assert_fails_with("redirect");
        assert!(elsewhere.requests().is_empty());
    }
}

#[test]
fn a_broken_stream_is_an_error_that_keeps_its_text() {
    let cases = [
        (End::Dropped, "closed before the answer was complete"),
        (End::Error, "Overloaded"),
        (End::Stalled, "sent nothing for 2 s"),
    ];
    for protocol in PROTOCOLS {
        for (end, message) in cases {
            let scene = Scene::new(protocol, [say_then("so far", end)]);
            let run = scene.run(&["ask", "hi", "--llm-timeout", "2"]);
            run.assert_fails_with(message);
            assert_eq!((run.stdout.as_str(), scene.server.requests().len()), ("so far\n", 1));
        }
        let run =
            Scene::new(protocol, [say_then("so", End::Dropped)]).run(&["ask", "hi", "--json"]);
        let result: Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!([&result["answer"], &result["stop"]], ["so", "error"]);
    }
}

#[test]
fn a_cut_off_answer_says_so_and_its_tool_calls_do_not_run() {
    for protocol in PROTOCOLS {
        let calls = vec![write("half.txt", "ha")];
        let scene =
            Scene::new(protocol, [Step::Reply { text: "a".into(), calls, end: End::CutOff }]);
        let run = scene.run(&["ask", "hi", "--json", "--allow", "write"]);
        assert_eq!(run.json()["stop"], "cut_off");
        assert!(run.stderr.contains("--max-tokens") && !scene.sandbox.path("half.txt").exists());
    }
}

#[test]
fn a_server_without_tool_support_still_answers() {
    let refusals = [(400, "gemma does not support tools"), (500, "tools param requires --jinja")];
    for protocol in PROTOCOLS {
        for (status, message) in refusals {
            let scene = Scene::new(protocol, [reject(status, message), say("ok")]);
            assert_eq!(scene.run(&["ask", "/deploy"]).stdout, "ok\n");
            let offered: Vec<_> = scene.server.requests().iter().map(|r| r.tools().len()).collect();
            assert_eq!(offered, [3, 0]);
        }
    }
}
