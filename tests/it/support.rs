//! A scratch home in which to run the binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// The starter library.
pub const STARTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/skills");

/// An empty home and working folder. Only the models are shared with the real user.
pub struct Sandbox {
    root: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        for folder in ["home", "work"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        Self { root }
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().canonicalize().unwrap().join("home")
    }

    /// `relative` within the working folder.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.path().canonicalize().unwrap().join("work").join(relative)
    }

    /// Writes a file within the working folder, making its folders.
    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes `skills/<name>/SKILL.md`.
    pub fn skill(&self, name: &str, description: &str, body: &str) -> PathBuf {
        let text = format!("---\nname: {name}\ndescription: {description:?}\n---\n\n{body}\n");
        self.write(format!("skills/{name}/SKILL.md"), text)
    }

    /// The binary, cut off from the real user's settings and keys.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skillroute"));
        let personal = ["SKILLROUTE_", "ANTHROPIC_", "OPENAI_", "XDG_", "CLAUDE_", "CODEX_"];
        for (name, _) in std::env::vars_os() {
            if personal.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        let cache = skillroute::dirs::cache().unwrap();
        let hub =
            std::env::var_os("HF_HOME").map_or(cache.with_file_name("huggingface"), PathBuf::from);
        command
            .env("SKILLROUTE_MODEL_CACHE", skillroute::dirs::models().unwrap())
            .env("HF_HOME", hub);
        command.args(args).env("HOME", self.home()).current_dir(self.path(""));
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// The stdout of a run that must succeed.
    #[track_caller]
    pub fn stdout(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{args:?} failed: {}", text(&output.stderr));
        text(&output.stdout)
    }

    /// The JSON of a run that must succeed.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.stdout(&[args, &["--json"]].concat())).unwrap()
    }

    /// The stderr of a run that must end in an error.
    #[track_caller]
    pub fn error(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_eq!(output.status.code(), Some(2), "{args:?}: {}", text(&output.stderr));
        text(&output.stderr)
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
