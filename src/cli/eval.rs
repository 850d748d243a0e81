//! `skillroute eval`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueEnum;
use skillroute::Router;
use skillroute::encoder::DEFAULT_MODEL;
use skillroute::eval::{
    Baseline, Detail, Evaluation, Gate, RANKING_DEPTH, Run, Suite, Variant, parse_share,
};
use skillroute::report::save;
use skillroute::table::{self, Encoding};

use super::common::{Audience, Common, Settings};
use super::output;
use super::provider::ProviderArgs;

#[derive(clap::Args)]
#[command(
    after_help = "To compare side by side, repeat --strategy or --model: --strategy hybrid,dense,bm25"
)]
pub struct Args {
    /// Labelled requests as JSON Lines, JSON, CSV, TSV or YAML [default: each skill's evals folder]
    #[arg(value_name = "CASES")]
    cases: Vec<PathBuf>,
    /// Exit 1 if top-1 is under this share, such as 0.9 or 90%
    #[arg(long, value_name = "P", value_parser = parse_share)]
    min_top1: Option<f64>,
    /// Exit 1 if the right skill fires on less than this share
    #[arg(long, value_name = "P", value_parser = parse_share)]
    min_routed_right: Option<f64>,
    /// Exit 1 if skills fire on more than this share of the requests that need none
    #[arg(long, value_name = "P", value_parser = parse_share)]
    max_false_fires: Option<f64>,
    /// Exit 1 if more than this share of near misses fire the skill that they rule out
    #[arg(long, value_name = "P", value_parser = parse_share)]
    max_near_miss_fires: Option<f64>,
    /// List the requests that went to another skill in this earlier `eval --json`
    #[arg(long, value_name = "OLD.json")]
    baseline: Option<PathBuf>,
    /// Show what would fire at other thresholds
    #[arg(long)]
    sweep: bool,
    /// How many skills, pairs and misses the text lists; --json has them all
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Also write the results as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The files' encoding, if it is not UTF-8, such as shift_jis
    #[arg(long, value_name = "NAME", value_parser = table::encoding)]
    encoding: Option<&'static Encoding>,
    #[command(flatten)]
    provider: ProviderArgs,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    args.html.as_deref().map(save::check_page).transpose()?;
    let baseline = args.baseline.as_deref().map(Baseline::read).transpose()?;
    let gates = [
        args.min_top1.map(Gate::MinTop1),
        args.min_routed_right.map(Gate::MinRoutedRight),
        args.max_false_fires.map(Gate::MaxFalseFires),
        args.max_near_miss_fires.map(Gate::MaxNearMissFires),
    ];
    let variants = common.variants(Audience::User)?;
    let mut evaluation = Evaluation { cases: 0, unlabelled: 0, runs: Vec::new() };
    let mut suite = None;
    for settings in &variants {
        let router = settings.router()?.with_top(RANKING_DEPTH);
        let suite = match &suite {
            Some(suite) => suite,
            None => &*suite.insert(Suite::read(&args.cases, args.encoding, &router)?),
        };
        suite.check_labels(&router)?;
        (evaluation.cases, evaluation.unlabelled) = (suite.cases().len(), suite.unlabelled());
        let selector = args.provider.selector(settings.strategy, &router)?;
        let progress = &settings.options.progress;
        let mut run = Run::measure(
            suite,
            variant(settings, &router),
            &*selector,
            baseline.as_ref(),
            progress,
        )?;
        for gate in gates.iter().flatten() {
            run.gates.push(gate.check(&run.metrics)?);
        }
        evaluation.runs.push(run);
    }
    if let Some(path) = &args.html {
        save::page(path, &evaluation.to_html())?;
    }
    let printed = if variants.iter().any(|settings| settings.json) {
        output::json(&evaluation)
    } else {
        output::text(&evaluation.to_text(Detail { rows: args.limit, sweep: args.sweep }))
    };
    // A failed gate outranks a closed pipe, which would otherwise end in success.
    if !evaluation.passed() {
        for run in &evaluation.runs {
            for gate in run.gates.iter().filter(|gate| !gate.passed) {
                output::note(format_args!("{}: {gate}", evaluation.label(run)));
            }
        }
        return Ok(ExitCode::from(1));
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

fn variant(settings: &Settings, router: &Router) -> Variant {
    let name = settings.strategy.to_possible_value().map(|value| value.get_name().to_owned());
    let model = settings.options.model.as_deref().unwrap_or(DEFAULT_MODEL);
    Variant {
        strategy: name.unwrap_or_default(),
        model: settings.options.strategy.needs_model().then(|| model.to_owned()),
        threshold: router.threshold(),
        skills: router.skills().len(),
    }
}
