//! The three tools: which are on offer, whether a call may go ahead, and doing it.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::active::ActiveSkills;
use super::command::Shell;
use super::permission::Grant;
use super::{Action, Approval, Event, Host, Rule, Status, files};
use crate::Skill;
use crate::llm::{ToolCall, ToolSpec};
use crate::skill::ResourceError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tool {
    Read,
    Write,
    Run,
}

impl Tool {
    const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Run];

    fn spec(self) -> ToolSpec {
        let (name, description, fields): (_, _, &[&str]) = match self {
            Self::Read => (
                "read_file",
                "Read a text file, or list a folder. A relative path starts at the working \
                 folder, or else at the skill's folder.",
                &["path"],
            ),
            Self::Write => (
                "write_file",
                "Create a text file, or replace all of its content.",
                &["path", "content"],
            ),
            Self::Run => (
                "run_command",
                "Run a command with sh in the working folder. It gets no input, and nothing \
                 that it starts outlives it.",
                &["command"],
            ),
        };
        let properties: Map<_, _> =
            fields.iter().map(|&field| (field.into(), json!({"type": "string"}))).collect();
        let schema = json!({"type": "object", "properties": properties, "required": fields});
        ToolSpec { name, description, schema }
    }

    /// Whether an entry of `allowed-tools` means this tool, in our words or a host's.
    fn is_called(self, entry: &str) -> bool {
        let names: &[&str] = match self {
            Self::Read => &["read_file", "read", "grep", "glob", "ls"],
            Self::Write => &["write_file", "write", "edit", "multiedit"],
            Self::Run => &["run_command", "bash", "shell", "run_shell_command"],
        };
        entry == "*" || names.iter().any(|name| name.eq_ignore_ascii_case(entry))
    }

    fn is_left_by(self, skill: &Skill) -> bool {
        let allowed = |entries: Vec<String>| {
            entries.iter().any(|entry| self.is_called(entry.trim_end_matches('(')))
        };
        let removed = |entries: Vec<String>| entries.iter().any(|entry| self.is_called(entry));
        tool_entries(skill, "allowed-tools").is_none_or(allowed)
            && !tool_entries(skill, "disallowed-tools").is_some_and(removed)
    }
}

/// The names in a list of tools. One that has a pattern, as in `Bash(git *)`, ends in `(`.
fn tool_entries(skill: &Skill, key: &str) -> Option<Vec<String>> {
    let list = match skill.properties.get(key)? {
        Value::String(list) if !list.trim().is_empty() => list.clone(),
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "),
        _ => return None,
    };
    let outside_patterns = list.split(')').filter_map(|part| part.split_inclusive('(').next());
    let words = outside_patterns.flat_map(|part| part.split([' ', ',', '\n', '[', ']', '"']));
    Some(words.map(str::to_owned).collect())
}

/// Whether the skills of the moment leave `tool` to the model for any file or command.
fn is_unrestricted(tool: Tool, active: &ActiveSkills) -> bool {
    active.current().next().is_none() || active.current().any(|skill| tool.is_left_by(skill))
}

/// The tools that the model is told of. Reading a skill's own files needs no `allowed-tools`.
pub(super) fn offered(active: &ActiveSkills) -> Vec<ToolSpec> {
    let has_files = || active.all().any(|active| !active.skill.resources().is_empty());
    let is_offered =
        |&tool: &Tool| is_unrestricted(tool, active) || (tool == Tool::Read && has_files());
    Tool::ALL.into_iter().filter(is_offered).map(Tool::spec).collect()
}

/// Whether the resolved `path` is the skill's file, a resource, or a folder of resources.
fn is_own_file(skill: &Skill, path: &Path) -> bool {
    let folder = skill.folder().and_then(|folder| folder.canonicalize().ok());
    let relative = folder.and_then(|folder| path.strip_prefix(folder).ok()?.to_str());
    // A mistyped resource is reported as missing, without a question to the user.
    let is_inside =
        |name| matches!(skill.resource_path(name), Ok(_) | Err(ResourceError::NotFound(_)));
    relative.is_some_and(is_inside) || skill.path.canonicalize().is_ok_and(|file| file == path)
}

/// Carries out tool calls within the user's permissions.
#[derive(Debug)]
pub(super) struct Toolbox {
    shell: Shell,
    grants: Vec<Grant>,
    always: Vec<Action>,
}

/// How a call went, and what the model is told.
pub(super) type Report = (Status, String);

impl Toolbox {
    pub fn new(shell: Shell, rules: &[Rule]) -> Self {
        let grants = rules.iter().filter_map(|rule| rule.anchored(&shell.folder)).collect();
        Self { shell, grants, always: Vec::new() }
    }

    pub fn folder(&self) -> &Path {
        &self.shell.folder
    }

    pub fn forget_approvals(&mut self) {
        self.always.clear();
    }

    pub fn call(&mut self, call: &ToolCall, active: &ActiveSkills, host: &mut dyn Host) -> Report {
        let permitted = self.parse(call, active).and_then(|(tool, action)| {
            self.authorise(tool, &action, active, host)?;
            Ok(action)
        });
        permitted.map_or_else(
            |report| report,
            |action| {
                host.watch(Event::Doing(&action));
                self.perform(&action)
            },
        )
    }

    fn parse(&self, call: &ToolCall, active: &ActiveSkills) -> Result<(Tool, Action), Report> {
        let failed = |message| (Status::Failed, message);
        let tool = Tool::ALL.into_iter().find(|tool| tool.spec().name == call.name);
        let tool = tool.ok_or_else(|| failed(format!("There is no tool named {}.", call.name)))?;
        let field = |name: &str| {
            let missing = || failed(format!("The input must be JSON with a string `{name}`."));
            call.input[name].as_str().ok_or_else(missing)
        };
        let resolve = |path: PathBuf| {
            files::resolve(&path).map_err(|error| failed(format!("{}: {error}", path.display())))
        };
        let action = match tool {
            Tool::Read => Action::Read(resolve(self.locate(field("path")?, active))?),
            Tool::Write => Action::Write {
                path: resolve(files::absolute(self.folder(), field("path")?))?,
                content: field("content")?.to_owned(),
            },
            Tool::Run => Action::Run(field("command")?.to_owned()),
        };
        Ok((tool, action))
    }

    /// The working folder comes first, so that reading and writing one path mean one file.
    fn locate(&self, path: &str, active: &ActiveSkills) -> PathBuf {
        let in_project = files::absolute(self.folder(), path);
        let skills = active.current().chain(active.all().map(|active| &active.skill));
        let in_skills = skills.filter_map(|skill| Some(skill.folder()?.join(path)));
        let mut places = std::iter::once(in_project.clone()).chain(in_skills);
        places.find(|place| place.exists()).unwrap_or(in_project)
    }

    fn authorise(
        &mut self,
        tool: Tool,
        action: &Action,
        active: &ActiveSkills,
        host: &mut dyn Host,
    ) -> Result<(), Report> {
        let refused = |why: &str| Err((Status::Refused, format!("Refused: {why}")));
        if let Action::Read(path) = action
            && active.all().any(|active| is_own_file(&active.skill, path))
        {
            return Ok(());
        }
        if !is_unrestricted(tool, active) {
            return refused("the skill's allowed-tools leaves this out.");
        }
        if self.grants.iter().any(|grant| grant.covers(action))
            || self.always.iter().any(|approved| approved.is_like(action))
        {
            return Ok(());
        }
        match host.approve(action) {
            Approval::Once => {}
            Approval::Always => self.always.push(action.clone()),
            Approval::Denied => return refused("the user denied this. Do not try another way."),
            Approval::NobodyToAsk => {
                return refused(
                    "this needs the user's permission, there is no terminal to ask on, and no \
                     --allow rule covers it.",
                );
            }
        }
        Ok(())
    }

    fn holds_a_key(&self, path: &Path) -> bool {
        files::read(path).is_ok_and(|text| self.shell.secrets.appear_in(&text))
    }

    fn perform(&self, action: &Action) -> Report {
        let (subject, done) = match action {
            Action::Read(path) => (path.as_path(), files::read(path).map(|text| (true, text))),
            Action::Write { path, .. } if self.holds_a_key(path) => {
                let why = "it holds an API key that is hidden from you, and would lose it";
                (path.as_path(), Err(std::io::Error::other(why)))
            }
            Action::Write { path, content } => {
                let wrote = format!("Wrote {} bytes to {}.", content.len(), path.display());
                (path.as_path(), files::write(path, content).map(|()| (true, wrote)))
            }
            Action::Run(command) => (Path::new("sh"), self.shell.run(command)),
        };
        match done {
            Ok((true, output)) => (Status::Ok, output),
            Ok((false, output)) => (Status::Failed, output),
            Err(error) => (Status::Failed, format!("{}: {error}", subject.display())),
        }
    }
}
