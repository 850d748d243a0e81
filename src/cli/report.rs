//! `skillroute report`

use std::path::PathBuf;
use std::process::ExitCode;

use skillroute::batch::read_classified;
use skillroute::progress::Unit;
use skillroute::report::{Tally, save};

use super::classify::ReadArgs;
use super::common::{Audience, Common};
use super::output;

const ROWS_PER_PROGRESS_STEP: usize = 8192;

#[derive(clap::Args)]
pub struct Args {
    /// Output of `classify`, or a run log; a folder of them; or - for stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also write the report as one HTML page with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the least certain requests to a new .jsonl, .csv or .tsv file, to label for `learn`
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// How many requests to export
    #[arg(long, value_name = "N", default_value_t = 100, requires = "export")]
    export_rows: usize,
    /// How many entries of each list the text shows; --json has more
    #[arg(long, value_name = "N", default_value_t = 15)]
    limit: u16,
    #[command(flatten)]
    read: ReadArgs,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    args.html.as_deref().map(save::check_page).transpose()?;
    args.export.as_deref().map(save::check_for_labelling).transpose()?;
    let settings = common.settings(Audience::User)?;
    let progress = &settings.options.progress;
    let mut rows = read_classified(&args.files, &args.read.into())?;
    let mut tally =
        Tally::new(&settings.router()?, args.export.as_ref().map_or(0, |_| args.export_rows));
    for count in 0.. {
        let Some(row) = rows.next() else { break };
        tally.add(&row?);
        if let (0, (done, Some(total))) = (count % ROWS_PER_PROGRESS_STEP, rows.progress()) {
            progress.step("reading", Unit::Bytes, done, total);
        }
    }
    progress.step("reading", Unit::Bytes, 1, 1);
    let report = tally.finish(progress)?;
    if let Some(path) = &args.html {
        save::page(path, &report.to_html())?;
    }
    if let Some(path) = &args.export {
        save::for_labelling(path, &report.uncertain)?;
        output::note(format_args!(
            "in {}, replace each ? with a skill's name or none, then pass the file to `skillroute learn`",
            path.display()
        ));
    }
    if settings.json {
        output::json(&report)?;
    } else {
        output::text(&report.to_text(args.limit.into()))?;
    }
    Ok(ExitCode::SUCCESS)
}
