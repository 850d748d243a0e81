//! `skillroute check`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use skillroute::library::check::{Level, Report};

use super::common::{Common, counted};
use super::output;

#[derive(clap::Args)]
pub struct Args {
    /// Skill files, skill folders or folders of skills [default: the library]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Fail on client extensions and skillroute's own fields too
    #[arg(long)]
    strict: bool,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let settings = common.inspection()?;
    let paths = if args.paths.is_empty() { &settings.options.skills } else { &args.paths };
    let mut report = if paths.is_empty() {
        ensure!(
            !settings.options.is_frozen(),
            "`check` reads skill files, not an index; give it their folder"
        );
        let report = Report::of(&settings.options.allowed_sources()?.scan(), args.strict);
        settings.explain_absences(report.checked == 0)?;
        report
    } else {
        Report::of_paths(paths, args.strict)?
    };

    let printed =
        if settings.json { output::json(&report) } else { output::text(&describe(&mut report)) };
    // A reader that stops early, such as `head`, must not turn a failed check into a pass.
    if report.valid {
        printed?;
    }
    Ok(if report.valid { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(report: &mut Report) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let mut text = String::new();
    for problem in &mut report.problems {
        if let Ok(short) = problem.path.strip_prefix(&here)
            && short.file_name().is_some()
        {
            problem.path = short.to_owned();
        }
        text += &problem.to_string().replace('\n', " ");
        text.push('\n');
    }
    format!(
        "{text}checked {}: {}, {}, {}\n",
        counted(report.checked, "skill"),
        counted(report.count(Level::Error), "error"),
        counted(report.count(Level::Warning), "warning"),
        counted(report.count(Level::Advice), "suggestion"),
    )
}
