//! What the user has allowed in advance. Nothing in a skill reaches this file.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;

use super::files;

/// Something that the model wants done. Paths are absolute, with symlinks resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Read a file or list a folder.
    Read(PathBuf),
    /// Create or replace a file.
    Write {
        /// The file.
        path: PathBuf,
        /// All of its new content.
        content: String,
    },
    /// Run a shell command in the working folder.
    Run(String),
}

impl Action {
    /// Whether `other` is the same command, or the same use of the same file.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Write { path, .. }, Self::Write { path: other, .. }) => path == other,
            _ => self == other,
        }
    }
}

/// The user's answer about an [`Action`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approval {
    /// Do it this time.
    Once,
    /// Allow this command, or this use of this file, for the rest of the conversation.
    Always,
    /// Do not do it.
    Denied,
    /// There is no terminal on which to ask.
    NobodyToAsk,
}

/// A standing permission, such as `read`, `write:src` or `run:npm test *`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Rule(Scope);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Scope {
    Read(String),
    Write(String),
    AnyCommand,
    ExactCommand(String),
    CommandPrefix(Vec<String>),
}

/// Why a [`Rule`] cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("`{rule}` is not a rule: {fix}")]
pub struct RuleError {
    rule: String,
    fix: &'static str,
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(rule: &str) -> Result<Self, RuleError> {
        let error = |fix| RuleError { rule: rule.to_owned(), fix };
        let (kind, target) = match rule.split_once(':') {
            Some((kind, target)) => (kind, Some(target.trim())),
            None => (rule, None),
        };
        let path = || match target.unwrap_or(".") {
            path if path.contains('*') => Err(error("name a file or a folder, without `*`")),
            path => Ok(path.to_owned()),
        };
        Ok(Self(match (kind.trim().to_lowercase().as_str(), target) {
            (_, Some("")) => return Err(error("nothing follows the colon")),
            ("read" | "read_file", _) => Scope::Read(path()?),
            ("write" | "write_file", _) => Scope::Write(path()?),
            ("run" | "run_command", None) => Scope::AnyCommand,
            ("run" | "run_command", Some(command)) => match command.strip_suffix('*') {
                None => Scope::ExactCommand(command.to_owned()),
                Some(prefix) => Scope::CommandPrefix(
                    simple_words(prefix.strip_suffix(':').unwrap_or(prefix))
                        .ok_or_else(|| error("a pattern with `*` cannot hold shell operators"))?,
                ),
            },
            _ => return Err(error("write read[:PATH], write[:PATH] or run[:COMMAND [*]]")),
        }))
    }
}

impl TryFrom<String> for Rule {
    type Error = RuleError;

    fn try_from(rule: String) -> Result<Self, RuleError> {
        rule.parse()
    }
}

impl Rule {
    /// Fixes where the rule's path leads now, so that a link made later cannot move it.
    pub(super) fn anchored(&self, folder: &Path) -> Option<Grant> {
        let root = |path| files::resolve(&files::absolute(folder, path)).ok();
        let root = match &self.0 {
            Scope::Read(path) | Scope::Write(path) => root(path)?,
            _ => PathBuf::new(),
        };
        Some(Grant { scope: self.0.clone(), root })
    }
}

/// A [`Rule`] in one working folder.
#[derive(Debug)]
pub(super) struct Grant {
    scope: Scope,
    root: PathBuf,
}

impl Grant {
    pub fn covers(&self, action: &Action) -> bool {
        match (&self.scope, action) {
            (Scope::Read(_), Action::Read(path)) => path.starts_with(&self.root),
            (Scope::Write(_), Action::Write { path, .. }) => {
                path.starts_with(&self.root) && !self.would_widen_permissions(path)
            }
            (Scope::AnyCommand, Action::Run(_)) => true,
            (Scope::ExactCommand(allowed), Action::Run(command)) => allowed == command.trim(),
            (Scope::CommandPrefix(prefix), Action::Run(command)) => {
                simple_words(command.trim()).is_some_and(|words| words.starts_with(prefix))
            }
            _ => false,
        }
    }

    /// Git runs what is written to `.git`, and the user's config holds the rules themselves.
    fn would_widen_permissions(&self, path: &Path) -> bool {
        let config = crate::dirs::config().ok().and_then(|folder| files::resolve(&folder).ok());
        path.iter().skip(self.root.iter().count()).any(|name| name.eq_ignore_ascii_case(".git"))
            || config.is_some_and(|own| path.starts_with(&own) && !self.root.starts_with(&own))
    }
}

/// The words of `command`, if the shell would run it as one program with no substitution.
fn simple_words(command: &str) -> Option<Vec<String>> {
    let mut quote = None;
    for c in command.chars() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '$' | '`' | '\\') => return None,
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(c),
            (None, _) if c.is_control() || ";&|<>(){}#!".contains(c) => return None,
            (None, _) => {}
        }
    }
    shlex::split(command)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn covers(rule: &str, command: &str) -> bool {
        let grant = rule.parse::<Rule>().unwrap().anchored(Path::new("/")).unwrap();
        grant.covers(&Action::Run(command.into()))
    }

    #[test]
    fn a_pattern_takes_more_arguments_and_nothing_else() {
        for command in ["npm test", "npm  test -- -t 'a; $b'", "npm test \"a | b\" 日本語\n"] {
            assert!(covers("run:npm test *", command), "{command}");
        }
        let tails = ["; b", " && b", " | b", " & b", "\nb", " > b", " <(b)", " $(b)", " `b`"];
        let more = [" \"$(b)\"", " \\'; b #'", " #'\nb #'", " $X", " 'open", "s", "-all"];
        for tail in tails.iter().chain(&more) {
            assert!(!covers("run:npm test *", &format!("npm test{tail}")), "{tail}");
        }
        assert!(!covers("run:npm test *", "X=1 npm test"));
        assert!(covers("run:make && ls", "make && ls") && !covers("run:make", "make install"));
    }

    #[test]
    fn a_mistyped_rule_is_no_rule() {
        for rule in ["", "all", "run:", "read:*.md", "run:a; b *"] {
            assert!(rule.parse::<Rule>().is_err(), "{rule}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        #[cfg(unix)]
        fn the_shell_sees_the_same_words(tail in r#"([q ]|['"][q ;|$`\\#\n'"]{0,3}['"]|[;#\\\n]){0,6}"#) {
            let command = format!("printf '[%s]' first {tail}");
            if let Some(words) = simple_words(&command) {
                let output = std::process::Command::new("sh").args(["-c", &command]).output()?;
                let expected = format!("[{}]", words[2..].join("]["));
                prop_assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
                prop_assert!(output.stderr.is_empty());
            }
        }
    }
}
