//! `hook install` and `hook uninstall`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{BREAD, hook, library};
use crate::support::{Sandbox, text};

fn read(path: &Path) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

#[test]
fn each_host_gets_one_hook_in_its_own_file_and_unit() {
    let sandbox = Sandbox::new();
    let hosts = [
        ("claude", ".claude/settings.json", "UserPromptSubmit", 5),
        ("codex", ".codex/hooks.json", "UserPromptSubmit", 5),
        ("gemini", ".gemini/settings.json", "BeforeAgent", 5000),
    ];
    for (host, file, event, timeout) in hosts {
        let path = sandbox.home().join(file);
        let changed = |action| sandbox.json(&["hook", action, "--host", host])["changed"] == true;
        assert!(!changed("uninstall") && !path.exists());
        assert!(changed("install") && !changed("install"));
        let groups = read(&path)["hooks"][event].take();
        let command = groups[0]["hooks"][0]["command"].as_str().unwrap();
        assert!(command.ends_with(&format!(" hook --host {host}")), "{command}");
        assert_eq!(
            groups,
            json!([{"hooks": [{"type": "command", "command": command, "timeout": timeout}]}])
        );
        assert!(changed("uninstall") && !changed("uninstall"));
        assert_eq!(read(&path), json!({}));
    }
}

#[test]
fn everything_else_in_the_file_stays() {
    let sandbox = Sandbox::new();
    let theirs = json!({"type": "command", "command": "echo skillroute hook"});
    let settings = json!({
        "model": "日本語",
        "hooks": {"UserPromptSubmit": [{"hooks": [theirs]}, {"hooks": []}], "Stop": []},
        "cleanupPeriodDays": 30.5,
    });
    let original = format!("{settings:#}\n").replace("  ", "\t").replace('\n', "\r\n");
    let path = sandbox.write(".claude/settings.json", &original);

    sandbox.stdout(&["hook", "install", "--project"]);
    sandbox.stdout(&["hook", "install", "--project", "--threshold", "0.7"]);
    let groups = read(&path)["hooks"]["UserPromptSubmit"].take();
    assert_eq!(groups.as_array().unwrap().len(), 3);
    assert!(groups[2]["hooks"][0]["command"].as_str().unwrap().ends_with("--threshold 0.7"));
    sandbox.stdout(&["hook", "uninstall", "--project"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), original);
}

#[test]
fn a_file_that_cannot_be_kept_whole_is_left_alone() {
    let sandbox = Sandbox::new();
    for content in
        ["{\n// mine\n}", "[]", r#"{"hooks": []}"#, r#"{"hooks": {"UserPromptSubmit": {}}}"#]
    {
        let path = sandbox.write(".claude/settings.json", content);
        assert!(sandbox.error(&["hook", "install", "--project"]).contains("settings.json"));
        assert_eq!(fs::read_to_string(path).unwrap(), content);
    }
}

#[cfg(unix)]
#[test]
fn a_linked_file_keeps_its_link_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = Sandbox::new();
    let real = sandbox.write("dotfiles/claude.json", "\u{feff}");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, sandbox.path("settings.json")).unwrap();
    let mut command = sandbox.command(&["hook", "install"]);
    assert!(command.env("CLAUDE_CONFIG_DIR", sandbox.path("")).output().unwrap().status.success());
    assert!(read(&real)["hooks"].is_object() && sandbox.path("settings.json").is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[cfg(unix)]
#[test]
fn the_installed_command_works_in_a_shell_from_any_folder() {
    let sandbox = library();
    let folder = "my '$(skills)";
    fs::rename(sandbox.path("skills"), sandbox.path(folder)).unwrap();
    sandbox.stdout(&["index", "--skills", folder]);
    sandbox.stdout(&["hook", "install", "--skills", folder, "--deadline-ms", "120000"]);
    let settings = read(&sandbox.home().join(".claude/settings.json"));
    let line = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"].as_str().unwrap();

    let mut shell = std::process::Command::new("/bin/sh");
    let sandboxed = sandbox.command(&[]);
    shell.env_clear().envs(sandboxed.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.args(["-c", line]).current_dir(sandbox.home());
    let output = hook::feed(shell, json!({"prompt": BREAD}).to_string().as_bytes());
    assert!(text(&output.stdout).contains("Proof the dough"), "{}", text(&output.stderr));
}
