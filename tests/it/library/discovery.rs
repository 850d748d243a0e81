//! Where skills are found, which one wins a name, and what trust changes.

use std::fs;

use serde_json::{Value, json};
use skillroute::library::Sources;

use super::{column, skill_in, user_config, write};
use crate::support::{Sandbox, text};

const FOR_A_MODEL: [&str; 3] = ["list", "--format", "prompt"];

fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path(".git")).unwrap();
    sandbox
}

fn list_in(sandbox: &Sandbox, folder: &std::path::Path) -> Value {
    fs::create_dir_all(folder).unwrap();
    let output = sandbox.command(&["list", "--json"]).current_dir(folder).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_nearest_scope_wins_and_shadowing_is_reported() {
    let sandbox = repository();
    user_config(&sandbox, "organisation = [\"~/company\"]");
    let home = sandbox.home();
    let order = [
        sandbox.path("app/.claude/skills"),
        sandbox.path("skills"),
        sandbox.path(".agents/skills"),
        sandbox.path(".github/skills"),
        home.join(".agents/skills"),
        home.join(".claude/skills"),
        home.join(".config/opencode/skills"),
        home.join(".local/share/skillroute/skills"),
        home.join("company"),
    ];
    let files = order.map(|folder| skill_in(&folder, "deploy", "Deploys."));
    skill_in(&sandbox.path("../skills"), "above-the-repository", "No.");
    for (gone, file) in files.iter().enumerate() {
        let listing = list_in(&sandbox, &sandbox.path("app/src"));
        assert_eq!(column(&listing["skills"], "path"), [file.to_str().unwrap()]);
        let messages = column(&listing["problems"], "message");
        assert_eq!(messages.len(), files.len() - gone - 1);
        assert!(
            messages
                .iter()
                .all(|message| message.contains(&format!("shadowed by {}", file.display())))
        );
        fs::remove_file(file).unwrap();
    }
}

#[test]
#[cfg(unix)]
fn a_skill_linked_into_several_folders_counts_once() {
    let sandbox = Sandbox::new();
    let file = skill_in(&sandbox.home().join(".agents/skills"), "deploy", "Deploys.");
    super::link(file.parent().unwrap(), &sandbox.home().join(".claude/skills/deploy"));
    super::link(&file, &sandbox.home().join(".cursor/skills/deploy/SKILL.md"));
    super::link(sandbox.home(), &sandbox.home().join(".codex/skills/home"));
    skill_in(&sandbox.home().join("drafts"), "draft", "Reached only through the loop.");
    let listing = sandbox.json(&["list"]);
    assert_eq!(column(&listing["skills"], "path"), [file.to_str().unwrap()]);
    assert_eq!(listing["problems"], json!([]));
}

#[test]
fn only_live_plugins_load() {
    let sandbox = Sandbox::new();
    let claude = sandbox.home().join(".claude");
    let cache = |folder: &str| claude.join("plugins/cache").join(folder);
    for folder in
        ["pdf/1/skills", "pdf/2/skills", "off/1/skills", "here/1/extra", "elsewhere/1/skills"]
    {
        skill_in(&cache(folder), "run", folder);
    }
    write(&cache("here/1/.claude-plugin/plugin.json"), r#"{"skills": "./extra"}"#);
    let installed = json!({"version": 2, "plugins": {
        "pdf@shop": [{"scope": "user", "installPath": cache("pdf/2")}],
        "off@shop": [{"scope": "user", "installPath": cache("off/1")}],
        "here@shop": [{"scope": "project", "projectPath": sandbox.path(""), "installPath": cache("here/1")}],
        "elsewhere@shop": [{"scope": "local", "projectPath": cache(""), "installPath": cache("elsewhere/1")}],
    }});
    write(&claude.join("plugins/installed_plugins.json"), installed.to_string());
    write(&claude.join("settings.json"), r#"{"enabledPlugins": {"off@shop": false}}"#);

    let listing = sandbox.json(&["list"]);
    assert_eq!(column(&listing["skills"], "name"), ["here:run", "pdf:run"]);
    assert_eq!(column(&listing["skills"], "description"), ["here/1/extra", "pdf/2/skills"]);
    assert_eq!(sandbox.json(&["route", "/pdf:run now", "--strategy", "bm25"])["skill"], "pdf:run");

    write(&claude.join("plugins/installed_plugins.json"), "{");
    assert!(column(&sandbox.json(&["list"])["problems"], "message")[0].contains("list of plugins"));
}

#[test]
fn a_project_reaches_a_model_only_while_trusted() {
    let sandbox = repository();
    skill_in(&sandbox.home().join(".claude/skills"), "deploy", "The user's own.");
    skill_in(&sandbox.path(".claude/skills"), "deploy", "The project's.");

    let local = sandbox.run(&["list"]);
    assert!(
        text(&local.stdout).contains("The project's.") && !text(&local.stderr).contains("trust")
    );
    let first = sandbox.run(&FOR_A_MODEL);
    assert!(text(&first.stdout).contains("own.") && !text(&first.stdout).contains("project"));
    assert_eq!(text(&first.stderr).matches("`skillroute trust`").count(), 1);
    assert_eq!(text(&sandbox.run(&FOR_A_MODEL).stderr), "");
    assert!(
        sandbox
            .stdout(&[&FOR_A_MODEL[..], &["--skills", ".claude/skills"]].concat())
            .contains("project")
    );

    assert_eq!(sandbox.json(&["trust", ".claude"])["trusted"], true);
    assert!(sandbox.stdout(&FOR_A_MODEL).contains("project"));
    let list =
        fs::read_to_string(sandbox.home().join(".config/skillroute/trusted-projects.txt")).unwrap();
    assert_eq!(list, sandbox.stdout(&["trust", "--list"]));
    assert_eq!(std::path::Path::new(list.trim_end()), sandbox.path(""));

    // A repository cloned into a trusted one is a stranger still.
    fs::create_dir_all(sandbox.path("vendor/.git")).unwrap();
    skill_in(&sandbox.path("vendor/skills"), "vendored", "A stranger's.");
    let inner = sandbox.command(&FOR_A_MODEL).current_dir(sandbox.path("vendor")).output().unwrap();
    assert!(!text(&inner.stdout).contains("vendored") && text(&inner.stdout).contains("own."));

    sandbox.stdout(&["trust", "--revoke"]);
    let revoked = sandbox.run(&FOR_A_MODEL);
    assert!(!text(&revoked.stdout).contains("project") && text(&revoked.stderr).contains("trust"));
}

#[test]
fn a_repository_of_dotfiles_is_no_project_for_what_lies_below_it() {
    let sandbox = Sandbox::new();
    let home = sandbox.home();
    fs::create_dir(home.join(".git")).unwrap();
    skill_in(&home.join(".claude/skills"), "mine", "Mine.");
    skill_in(&home.join("unzipped/skills"), "theirs", "Theirs.");
    let run_in = |folder: &str| {
        sandbox.command(&FOR_A_MODEL).current_dir(home.join(folder)).output().unwrap()
    };
    let at_home = run_in("");
    assert!(text(&at_home.stdout).contains("Mine.") && at_home.stderr.is_empty());
    sandbox.stdout(&["trust", home.to_str().unwrap()]);
    assert!(!text(&run_in("unzipped").stdout).contains("Theirs."));
}

#[test]
#[cfg(unix)]
fn a_folder_name_cannot_add_a_line_to_the_trusted_list() {
    let sandbox = Sandbox::new();
    sandbox.write("a\n/b/file", "");
    assert!(sandbox.error(&["trust", "a\n/b"]).contains("line break"));
}

#[test]
fn the_fingerprint_follows_every_file_that_loading_reads() {
    let sandbox = Sandbox::new();
    // Enough for the scan to use its threads.
    for number in 0..200 {
        sandbox.skill(&format!("s{number}"), "One.", "Body.");
    }
    let sources = Sources::named(&[sandbox.path("skills")]).unwrap();
    let mut seen = vec![sources.scan().fingerprint()];
    sandbox.write("skills/s1/references/api.md", "Not read by loading.");
    assert_eq!(sources.scan().fingerprint(), seen[0]);

    let changes: [&dyn Fn(); 5] = [
        &|| drop(sandbox.write("skills/s1/agents/openai.yaml", "policy: {}")),
        &|| drop(sandbox.write("skills/s1/inner/SKILL.md", "Inner.")),
        &|| drop(sandbox.write("skills/flat.md", "Flat.")),
        &|| fs::rename(sandbox.path("skills/s2"), sandbox.path("skills/s2b")).unwrap(),
        &|| fs::remove_file(sandbox.path("skills/s3/SKILL.md")).unwrap(),
    ];
    for change in changes {
        change();
        let fingerprint = sources.scan().fingerprint();
        assert!(!seen.contains(&fingerprint));
        seen.push(fingerprint);
    }
    assert_eq!(sources.scan().load().skills.len(), 200);
}
