//! Results go to stdout; progress, warnings and errors to stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressStyle};
use skillroute::progress::{Progress, Step, Unit};
use skillroute::terminal::{inert, inert_json};

/// Prints text that may come from a skill or a request.
pub fn text(text: &str) -> io::Result<()> {
    io::stdout().lock().write_all(inert(text).as_bytes())
}

/// Prints `value` as one line of JSON.
pub fn json(value: &impl serde::Serialize) -> io::Result<()> {
    let line = serde_json::to_string(value)? + "\n";
    io::stdout().lock().write_all(inert_json(&line).as_bytes())
}

/// Tells the user something beside the result.
pub fn note(message: impl Display) {
    // A closed stderr must not stop the work.
    let _ = writeln!(io::stderr(), "skillroute: {}", inert(&message.to_string()));
}

/// Reports an error and gives the exit code. A reader that closed the pipe is no error.
pub fn fail(error: &anyhow::Error) -> ExitCode {
    let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if io_errors.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    note(format_args!("error: {error:#}"));
    ExitCode::from(2)
}

/// Draws each slow task as a bar, if stderr is a terminal.
pub fn progress() -> Progress {
    let current = Mutex::new(None::<ProgressBar>);
    Progress::new(move |step| {
        let Ok(mut current) = current.lock() else { return };
        current.take_if(|bar| bar.message() != step.task).inspect(|bar| bar.finish_and_clear());
        let bar = current.get_or_insert_with(|| new_bar(step));
        bar.set_length(step.total);
        bar.set_position(step.done);
        current.take_if(|_| step.done >= step.total).inspect(|bar| bar.finish_and_clear());
    })
}

fn new_bar(step: Step) -> ProgressBar {
    let template = match step.unit {
        Unit::Bytes => "{msg} {wide_bar} {bytes}/{total_bytes} {eta}",
        Unit::Items => "{msg} {wide_bar} {human_pos}/{human_len} {eta}",
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(step.total).with_style(style).with_message(step.task.to_owned())
}
