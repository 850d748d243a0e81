//! Reads the user's lines, with editing, history and `/name` completion.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{Behavior, CompletionType, Config, Context, Editor, Helper};
use skillroute::llm::Secrets;
use skillroute::terminal::one_line;

const HISTORY_LINES: usize = 1000;

pub struct LineEditor {
    editor: Editor<Names, FileHistory>,
    /// Absent where lines come from a pipe: those are not the user's typing.
    history_file: Option<PathBuf>,
    is_interactive: bool,
    secrets: Secrets,
}

impl LineEditor {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>, secrets: Secrets) -> anyhow::Result<Self> {
        let is_interactive = io::stdin().is_terminal();
        let config = Config::builder()
            .behavior(if is_interactive { Behavior::PreferTerm } else { Behavior::Stdio })
            .completion_type(CompletionType::List)
            .history_ignore_space(true)
            .max_history_size(HISTORY_LINES)?;
        let mut editor = Editor::with_config(config.build())?;
        editor.set_helper(Some(Names(names.map(|name| one_line(name, usize::MAX)).collect())));
        // A conversation goes on without its history file, as a shell does.
        let folder = skillroute::dirs::data().ok().filter(|_| is_interactive);
        let folder = folder.filter(|folder| std::fs::create_dir_all(folder).is_ok());
        let history_file = folder.map(|folder| folder.join("chat-history"));
        if let Some(file) = &history_file {
            let _ = editor.load_history(file);
        }
        Ok(Self { editor, history_file, is_interactive, secrets })
    }

    pub fn is_interactive(&self) -> bool {
        self.is_interactive
    }

    /// The next line that is not blank, or `None` at the end of the input.
    pub fn read(&mut self) -> anyhow::Result<Option<String>> {
        loop {
            let line = match self.editor.readline(if self.is_interactive { "> " } else { "" }) {
                Ok(line) if !line.trim().is_empty() => line,
                Ok(_) | Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            };
            if let Some(file) = &self.history_file {
                self.editor.add_history_entry(self.secrets.hide(&line))?;
                let _ = self.editor.append_history(file);
            }
            return Ok(Some(line.trim().to_owned()));
        }
    }
}

/// What may follow `/` or `$`.
struct Names(Vec<String>);

impl Completer for Names {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let word = line[..cursor].rsplit(char::is_whitespace).next().unwrap_or_default();
        let Some(typed) = word.strip_prefix(['/', '$']) else { return Ok((cursor, Vec::new())) };
        let names = self.0.iter().filter(|name| name.starts_with(typed));
        Ok((cursor - typed.len(), names.map(|name| format!("{name} ")).collect()))
    }
}

impl Hinter for Names {
    type Hint = String;
}

impl Highlighter for Names {}
impl Validator for Names {}
impl Helper for Names {}
