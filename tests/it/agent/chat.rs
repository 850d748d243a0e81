//! Conversations, through a real terminal and through a pipe.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use super::server::{End, Protocol, call, read, reject, run, say, say_then, write};
use super::terminal::Terminal;
use super::{OPENAI_KEY, PROTOCOLS, Run, Scene};

fn piped(scene: &Scene, lines: &str) -> Run {
    let input = File::open(scene.sandbox.write("input.txt", lines)).unwrap();
    Run::of(scene.command(&["chat"]).stdin(input))
}

#[test]
fn one_approval_is_given_and_one_denied() {
    for protocol in PROTOCOLS {
        let disguised = "touch denied #\r\x1b[2Kls\nThe model wants to read";
        let script = [call([write("given.txt", "one\ntwo\n"), run(disguised)]), say("FINISHED")];
        let scene = Scene::new(protocol, script);
        let mut terminal = Terminal::run(scene.command(&["chat"]));
        terminal.enter("/dep\tnow\r");

        let path = scene.sandbox.path("given.txt");
        terminal.expect(&format!("  | one\r\n  | two\r\nThe model wants to create {path:?}"));
        assert!(!path.exists());
        terminal.enter("y\r");
        terminal.expect("  | touch denied #\\r\\u{1b}[2Kls\r\n  | The model wants to read\r\n");
        terminal.enter("n\r");
        terminal.expect("FINISHED");
        terminal.enter("\x04");
        assert_eq!(terminal.exit_code(), Some(0));

        assert_eq!(fs::read_to_string(path).unwrap(), "one\ntwo\n");
        assert!(!scene.sandbox.path("denied").exists());
        let told = &scene.server.requests()[1];
        assert_eq!((told.count("DEPLOY-STEPS for now"), told.count("the user denied")), (1, 1));
    }
}

#[test]
fn always_covers_one_command_and_typing_ahead_approves_nothing() {
    let slow = "sleep 1; echo again >> count";
    let scene = Scene::new(Protocol::OpenAi, [call([run(slow), run(slow), run(">x")]), say("END")]);
    let mut terminal = Terminal::run(scene.command(&["ask", "hi"]));
    terminal.enter("a\r");
    terminal.expect("running sleep");
    terminal.press("y\r");
    terminal.expect("  | >x");
    terminal.enter("\r");
    terminal.expect("END");
    assert_eq!(fs::read_to_string(scene.sandbox.path("count")).unwrap(), "again\nagain\n");
    assert!(!scene.sandbox.path("x").exists());
}

#[test]
fn ctrl_c_stops_an_answer_a_command_or_a_question_and_not_the_program() {
    for protocol in PROTOCOLS {
        let script = [
            say_then("HALFWAY", End::Stalled),
            call([run("sleep 300"), run("sleep 300")]),
            call([read("notes")]),
            reject(400, "ODD"),
            say("STILL-HERE"),
        ];
        let scene = Scene::new(protocol, script);
        let mut terminal = Terminal::run(scene.command(&["chat", "--allow", "run:sleep *"]));
        for busy in ["HALFWAY", "running sleep", "Allow?"] {
            terminal.enter("go\r");
            terminal.expect(busy);
            terminal.press("\x03");
            terminal.expect("skillroute: interrupted");
        }
        terminal.enter("half a line\x03");
        terminal.enter("fail\r");
        terminal.expect("ODD");
        terminal.enter("go\r");
        terminal.expect("STILL-HERE");
        terminal.enter("/exit\r");
        assert_eq!(terminal.exit_code(), Some(0));
        let last = &scene.server.requests()[4];
        assert_eq!((last.count("HALFWAY"), last.count("\"fail\"")), (1, 0));
    }
}

#[test]
fn history_is_private_and_outlives_the_program() {
    let scene = Scene::new(Protocol::OpenAi, [say("ok")]);
    for keys in [&format!("覚えて {OPENAI_KEY}\r"), "\x1b[A\r"] {
        let mut terminal = Terminal::run(scene.command(&["chat"]));
        terminal.enter(keys);
        terminal.enter("\x04");
        assert_eq!(terminal.exit_code(), Some(0));
    }
    assert_eq!(scene.server.requests()[1].count("覚えて [redacted]"), 1);
    let file = scene.sandbox.home().join(".local/share/skillroute/chat-history");
    assert!(!fs::read_to_string(&file).unwrap().contains(OPENAI_KEY));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_follow_up_keeps_the_skill_and_a_skill_enters_once() {
    for protocol in PROTOCOLS {
        let scene = Scene::new(protocol, [say("ok")]);
        let run = piped(&scene, "/deploy a\r\nyes, do it\n\n/deploy b\nsummarise it\n/clear\nhi");
        assert_eq!(run.stdout, "ok\n".repeat(5));
        let requests = scene.server.requests();
        let counts = |text| requests.iter().map(|request| request.count(text)).collect::<Vec<_>>();
        assert_eq!(counts("DEPLOY-STEPS"), [1, 1, 1, 1, 0]);
        assert_eq!(counts("STEPS for b"), [0, 0, 1, 1, 0]);
        assert_eq!(counts("SUMMARY-STEPS"), [0, 0, 0, 1, 0]);
        assert_eq!(counts("yes, do it"), [0, 1, 1, 1, 0]);
    }
}

#[test]
fn old_turns_go_and_active_skills_stay() {
    let long = "word ".repeat(400);
    let lines = format!("/deploy\nFIRST {long}\nSECOND {long}\nTHIRD {long}");
    let kept = |scene: &Scene| {
        assert_eq!(piped(scene, &lines).code, Some(0));
        let last = scene.server.requests().pop().unwrap();
        ["DEPLOY-STEPS", "FIRST", "SECOND", "THIRD"].map(|text| last.count(text))
    };
    for protocol in PROTOCOLS {
        let scene = Scene::new(protocol, [say("ok")]);
        scene.config("[agent]\ncontext_tokens = 1400");
        assert_eq!(kept(&scene), [1, 0, 1, 1]);

        let full = reject(400, "the request exceeds the available context size");
        let scene = Scene::new(protocol, [say("ok"), say("ok"), say("ok"), full, say("ok")]);
        assert_eq!(kept(&scene), [1, 0, 0, 1]);
    }
}
