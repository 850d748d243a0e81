//! `skillroute classify`

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use skillroute::batch::{InputFormat, Job, OutputFormat, ReadOptions, Summary};
use skillroute::table::{self, Encoding};

use super::common::{Audience, Common};
use super::output;
use super::provider::{ProviderArgs, escalation};

#[derive(clap::Args)]
pub struct Args {
    /// JSON Lines, CSV, TSV, Parquet, plain lines or agent transcripts; a folder; or - for stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write here, in the format that the extension names [default: JSON Lines on stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The output's format, whatever its name
    #[arg(long, value_name = "FORMAT")]
    to: Option<OutputFormat>,
    #[command(flatten)]
    read: ReadArgs,
    /// Continue a run that was killed
    #[arg(long)]
    resume: bool,
    /// How many candidates each decision lists [default: 5]
    #[arg(long, value_name = "K")]
    top: Option<NonZeroUsize>,
    /// How many threads route [default: one a core]
    #[arg(long, value_name = "N", env = "SKILLROUTE_THREADS")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    #[command(flatten)]
    provider: ProviderArgs,
}

// How to read a log. `report` takes the same options.
#[derive(clap::Args)]
pub struct ReadArgs {
    /// The request's field or dotted path [default: query, request, prompt, text, message or messages]
    #[arg(long, value_name = "NAME")]
    field: Option<String>,
    /// The input's format [default: by its name and content]
    #[arg(long, value_name = "FORMAT")]
    from: Option<InputFormat>,
    /// The input's encoding, such as shift_jis [default: UTF-8, or by its byte-order mark]
    #[arg(long, value_name = "NAME", value_parser = table::encoding)]
    encoding: Option<&'static Encoding>,
}

impl From<ReadArgs> for ReadOptions {
    fn from(ReadArgs { field, from, encoding }: ReadArgs) -> Self {
        Self { field, format: from, encoding }
    }
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    if let Some(threads) = args.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }
    let mut settings = common.settings(Audience::User)?;
    settings.options.top = args.top.map_or(settings.options.top, NonZeroUsize::get);
    let router = settings.router()?;
    let selector = args.provider.selector(settings.strategy, &router)?;
    let llm = escalation(settings.strategy).map(|_| args.provider.client(None)).transpose()?;
    let llm = llm.as_ref().map(|client| client.endpoint().model());
    let deciding = (router.fingerprint(), settings.strategy, settings.options.top, llm);
    let job = Job {
        inputs: args.files,
        read: args.read.into(),
        output: args.output.filter(|path| path.as_os_str() != "-"),
        format: args.to,
        resume: args.resume,
        fingerprint: format!("{deciding:?}"),
    };

    // A bar would be drawn over rows that go to the same terminal.
    let rows_on_screen = job.output.is_none() && io::stdout().is_terminal();
    let mut bar = None;
    let summary = job.run(&*selector, |summary| {
        if !rows_on_screen {
            let bar = bar.get_or_insert_with(|| new_bar(summary.bytes_total));
            bar.set_position(summary.bytes_done);
            bar.set_message(HumanCount(summary.rows).to_string());
        }
    });
    bar.inspect(|bar| bar.finish_and_clear());
    let summary = summary?;

    describe(&summary);
    if let Some(spent) = selector.spent() {
        let (calls, sent, received) = (spent.calls, spent.input_tokens, spent.output_tokens);
        output::note(format_args!("{calls} LLM calls: {sent} tokens in, {received} out"));
    }
    if settings.json && job.output.is_some() {
        output::json(&summary)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn new_bar(bytes: Option<u64>) -> ProgressBar {
    let (bar, template) = match bytes {
        Some(bytes) => (ProgressBar::new(bytes), "classifying {wide_bar} {msg} rows {eta}"),
        None => (ProgressBar::no_length(), "classifying {spinner} {msg} rows {elapsed}"),
    };
    let style = ProgressStyle::with_template(template);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

fn describe(summary: &Summary) {
    let [rows, matched, unmatched, marked, resumed] =
        [summary.rows, summary.matched, summary.unmatched, summary.marked, summary.resumed]
            .map(HumanCount);
    if summary.resumed > 0 {
        output::note(format_args!("resumed after row {resumed}"));
    }
    let noun = if summary.rows == 1 { "row" } else { "rows" };
    output::note(format_args!("{rows} {noun}: {matched} with a skill, {unmatched} with none"));
    if let Some(first) = &summary.first_mark {
        output::note(format_args!(
            "warning: {marked} not routed (see route_error); first, {first}"
        ));
    }
}
