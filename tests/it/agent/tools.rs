//! The tools, and each refusal.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::server::{Protocol, call, read, run, say, write};
use super::{OPENAI_KEY, PROTOCOLS, Run, Scene, of_calls};
use crate::support::STARTER;

fn making(protocol: Protocol, calls: impl IntoIterator<Item = (&'static str, Value)>) -> Scene {
    Scene::new(protocol, [call(calls), say("done")])
}

fn ask(scene: &Scene, request: &str, rules: &[&str]) -> Value {
    let rules = rules.iter().flat_map(|rule| ["--allow", rule]);
    scene.run(&["ask", request, "--json"].into_iter().chain(rules).collect::<Vec<_>>()).json()
}

/// Waits for the end of the process whose id is in the file `pid`.
pub fn assert_ends(scene: &Scene) {
    let pid = fs::read_to_string(scene.sandbox.path("pid")).unwrap().trim().parse().unwrap();
    let has_ended = || {
        thread::sleep(Duration::from_millis(20));
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        let pid = rustix::process::Pid::from_raw(pid).unwrap();
        stat.contains(") Z ") || rustix::process::test_kill_process(pid).is_err()
    };
    assert!((0..500).any(|_| has_ended()), "process {pid} is still running");
}

#[test]
fn fix_tests_runs_edits_and_reruns_until_the_test_passes() {
    for protocol in PROTOCOLS {
        let script = [
            call([run("sh test.sh")]),
            call([read("sum.sh")]),
            call([write("sum.sh", "echo $(($1 * $2))"), run("sh test.sh")]),
            call([write("sum.sh", "echo $(($1 + $2))"), run("sh test.sh")]),
            say("直しました"),
        ];
        let scene = Scene::new(protocol, script);
        scene.sandbox.write("test.sh", "sum=$(./sum.sh 2 3); echo \"got $sum\"; [ $sum = 5 ]");
        let source = scene.sandbox.write("sum.sh", "echo $(($1 - $2))");
        fs::set_permissions(&source, fs::Permissions::from_mode(0o755)).unwrap();

        let mut command = scene.command(&[
            "ask",
            "npm のテスト直して",
            "--skills",
            STARTER,
            "--strategy",
            "hybrid",
        ]);
        command.args([
            "--json",
            "--allow",
            "read",
            "--allow",
            "write",
            "--allow",
            "run:sh test.sh",
        ]);
        let result = Run::of(&mut command).json();
        assert_eq!([&result["route"]["skill"], &result["answer"]], ["fix-tests", "直しました"]);
        assert_eq!(of_calls(&result, "status"), ["failed", "ok", "ok", "failed", "ok", "ok"]);
        let last = scene.server.requests().pop().unwrap();
        assert_eq!(["got -1", "got 6", "got 5"].map(|seen| last.count(seen)), [1, 1, 1]);
    }
}

#[test]
fn without_a_terminal_or_a_rule_everything_is_refused_and_the_model_is_told_why() {
    for protocol in PROTOCOLS {
        let own = "skills/deploy/references/hosts.md";
        let scene =
            making(protocol, [read("notes"), write("made", ""), write(own, ""), run(">made")]);
        scene.sandbox.write("notes", "PRIVATE");
        scene.sandbox.write("skillroute.toml", "[agent]\nallow = ['read', 'write', 'run']");
        assert_eq!(of_calls(&ask(&scene, "/deploy", &[]), "status"), ["refused"; 4]);
        let told = &scene.server.requests()[1];
        assert_eq!((told.count("no terminal"), told.count("PRIVATE")), (4, 0));
        assert!(!scene.sandbox.path("made").exists());
    }
}

#[test]
fn only_the_active_skills_own_files_are_free() {
    for protocol in PROTOCOLS {
        let outside = [
            "skills/deploy/../../notes",
            "../../notes",
            "link",
            "folder-link/notes",
            "skills/summarise/SKILL.md",
            "skills/deploy-old/notes",
            ".env",
        ];
        let scene =
            making(protocol, ["references/hosts.md"].iter().chain(&outside).map(|p| read(p)));
        for file in ["notes", "skills/deploy-old/notes", "skills/deploy/.env"] {
            scene.sandbox.write(file, "PRIVATE");
        }
        let path = |relative| scene.sandbox.path(relative);
        symlink(path("notes"), path("skills/deploy/link")).unwrap();
        symlink(path("skills/deploy-old"), path("skills/deploy/folder-link")).unwrap();
        let result = ask(&scene, "/deploy", &[]);
        assert_eq!(of_calls(&result, "output")[0], "HOST-LIST");
        assert_eq!(of_calls(&result, "status")[1..], ["refused"; 7]);
    }
}

#[test]
fn a_flat_skill_does_not_own_its_neighbours() {
    let scene = making(Protocol::OpenAi, [read("skills/flat.md"), read("skills/deploy/SKILL.md")]);
    scene.sandbox.write("skills/flat.md", "---\ndescription: Flat.\n---\nSteps");
    assert_eq!(of_calls(&ask(&scene, "/flat", &[]), "status"), ["ok", "refused"]);
}

#[test]
fn a_rule_judges_paths_after_symlinks_are_resolved() {
    for protocol in PROTOCOLS {
        let reads = ["../home/notes", "~/notes", "file-link", "out/notes"].map(read);
        let writes =
            ["../home/new", "file-link", "dangling", "dangling/", "out/a/new", ".git/config"];
        let rest = [write("no/../../home/new", "x"), write("loop", "x"), write("a/b/new", "x")];
        let calls = reads.into_iter().chain(writes.map(|path| write(path, "x"))).chain(rest);
        let scene = making(protocol, calls);
        let home = scene.sandbox.home();
        fs::write(home.join("notes"), "PRIVATE").unwrap();
        let links = [("file-link", home.join("notes")), ("dangling", home.join("new"))];
        for (link, target) in
            links.into_iter().chain([("out", home.clone()), ("loop", "loop".into())])
        {
            symlink(target, scene.sandbox.path(link)).unwrap();
        }
        let result = ask(&scene, "hi", &["read", "write"]);
        assert_eq!(of_calls(&result, "status")[..10], ["refused"; 10]);
        assert_eq!(of_calls(&result, "status")[10..], ["failed", "failed", "ok"]);
        assert_eq!(fs::read_to_string(home.join("notes")).unwrap(), "PRIVATE");
        assert!(!home.join("new").exists() && scene.sandbox.path("a/b/new").exists());
    }
}

#[test]
fn the_users_config_allows_but_cannot_be_rewritten_through_a_rule() {
    let calls = [write("~/notes", "x"), write("~/.config/skillroute/skillroute.toml", "")];
    let scene = making(Protocol::Anthropic, calls);
    scene.config("[agent]\nallow = ['write:~']");
    assert_eq!(of_calls(&ask(&scene, "hi", &[]), "status"), ["ok", "refused"]);
}

#[test]
fn an_allowed_pattern_cannot_be_extended_with_operators() {
    for protocol in PROTOCOLS {
        let tails = ["; touch x", " && touch x", " | touch x", "\ntouch x", " $(touch x)", " >x"];
        let extended = tails.map(|tail| run(&format!("echo a{tail}")));
        let scene = making(protocol, extended.into_iter().chain([run("echo 'a; touch x'")]));
        let result = ask(&scene, "hi", &["run:echo *"]);
        assert_eq!(of_calls(&result, "status")[..6], ["refused"; 6]);
        assert!(of_calls(&result, "output")[6].starts_with("a; touch x\n"));
        assert!(!scene.sandbox.path("x").exists());
    }
}

#[test]
fn allowed_tools_narrows_and_never_grants() {
    for protocol in PROTOCOLS {
        let scene = making(protocol, [run("touch x"), write("x", "")]);
        let skill =
            "---\ndescription: N.\nallowed-tools: Bash(touch write:*), Read\n---\n!`touch x`";
        scene.sandbox.write("skills/narrow/SKILL.md", skill);
        assert_eq!(of_calls(&ask(&scene, "/narrow", &["write"]), "status"), ["refused"; 2]);
        assert_eq!(scene.server.requests()[0].tools(), ["read_file", "run_command"]);
        assert!(!scene.sandbox.path("x").exists());
    }
}

#[test]
fn commands_do_not_inherit_keys() {
    for protocol in PROTOCOLS {
        let scene = making(protocol, [run("env > seen")]);
        scene.config("[agent]\nkeep_env = ['GH_TOKEN']");
        let mut command = scene.command(&["ask", "hi", "--allow", "run"]);
        command.env("GEMINI_API_KEY", "a").env("COPY", OPENAI_KEY).env("GH_TOKEN", "kept");
        Run::of(&mut command);
        let seen = fs::read_to_string(scene.sandbox.path("seen")).unwrap();
        assert!(!seen.contains("API_KEY") && !seen.contains(OPENAI_KEY));
        assert!(seen.contains("GH_TOKEN=kept") && seen.contains("PATH="));
    }
}

#[test]
fn a_key_that_the_model_cannot_see_is_not_overwritten() {
    let scene = making(Protocol::Anthropic, [write(".env", "KEY=[redacted]\nDEBUG=1")]);
    let file = scene.sandbox.write(".env", format!("KEY={OPENAI_KEY}"));
    assert_eq!(of_calls(&ask(&scene, "hi", &["write"]), "status"), ["failed"]);
    assert!(fs::read_to_string(file).unwrap().contains(OPENAI_KEY));
}

#[test]
fn a_time_out_ends_the_whole_process_group() {
    for protocol in PROTOCOLS {
        let scene =
            making(protocol, [run("trap '' TERM; sleep 300 & echo $! >pid; echo up; wait")]);
        let args = ["ask", "hi", "--json", "--allow", "run", "--command-timeout", "2"];
        assert_eq!(of_calls(&scene.run(&args).json(), "output"), ["up\n[timed out after 2 s]"]);
        assert_ends(&scene);
    }
}

#[test]
fn a_command_does_not_outlive_a_killed_program() {
    let scene = making(Protocol::OpenAi, [run("sleep 300 & echo $! >p; mv p pid; wait")]);
    let mut child = scene
        .command(&["ask", "hi", "--json", "--allow", "run"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !scene.sandbox.path("pid").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(20));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_ends(&scene);
}

#[test]
fn output_is_capped_and_odd_input_is_explained() {
    let calls = [
        run("echo first; yes | head -c 5000000; echo last; mkfifo pipe"),
        read("long"),
        read("pipe"),
        read("shift-jis"),
        ("read_file", json!({"file": "x"})),
        ("browse", json!({})),
    ];
    let scene = making(Protocol::Anthropic, calls);
    scene.sandbox.write("long", "あ".repeat(100_000));
    scene.sandbox.write("shift-jis", b"\x82\xa0");
    let result = ask(&scene, "hi", &["read", "run"]);
    let outputs = of_calls(&result, "output");
    assert!(outputs[0].starts_with("first") && outputs[0].len() < 25_000);
    let expected = ["last", "of 300000 bytes", "regular file", "UTF-8", "`path`", "no tool named"];
    for (output, expected) in outputs.iter().zip(expected) {
        assert!(output.contains(expected) && output.len() < 103_000, "{expected}");
    }
}

#[test]
fn the_loop_has_a_step_limit() {
    for protocol in PROTOCOLS {
        let scene = Scene::new(protocol, [call([read("references/hosts.md")])]);
        scene.run(&["ask", "/deploy", "--max-steps", "3"]).assert_fails_with("--max-steps");
        assert_eq!(scene.server.requests().len(), 3);
    }
}
