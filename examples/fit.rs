//! Refits the ranker's weights in `models/`, and prints cross-validated figures.
//!
//! ```sh
//! cargo run --release --example fit -- SET... --background SET --held-out SET
//! ```

use std::fs;
use std::path::PathBuf;

use clap::Parser;
use skillroute::encoder::{DEFAULT_MODEL, Encoder};
use skillroute::eval::{Metrics, Share};
use skillroute::router::fit::{self, Data, Set};
use skillroute::{cases, terminal};

/// A set is a folder with `skills/` and `cases.jsonl`.
#[derive(Parser)]
struct Args {
    /// The sets to fit to
    #[arg(required = true, value_name = "SET")]
    sets: Vec<PathBuf>,
    /// A large library, from which the rarity of words is counted; it needs no cases
    #[arg(long, value_name = "SET")]
    background: PathBuf,
    /// A set that is only measured
    #[arg(long, value_name = "SET")]
    held_out: Vec<PathBuf>,
    /// Where to write the weights
    #[arg(long, value_name = "DIR", default_value = "models")]
    out: PathBuf,
    /// Write each set's cross-validated decisions here, as JSON Lines
    #[arg(long, value_name = "FILE")]
    decisions: Option<PathBuf>,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let read = |folders: &[PathBuf]| {
        folders.iter().map(|folder| Set::read(folder)).collect::<Result<Vec<_>, _>>()
    };
    let data = Data {
        sets: read(&args.sets)?,
        held_out: read(&args.held_out)?,
        background: Set::read(&args.background)?,
        small_talk: cases::read(
            concat!(env!("CARGO_MANIFEST_DIR"), "/models/small-talk.jsonl").as_ref(),
        )?,
    };
    let fitted = fit::fit(&data, &Encoder::open(DEFAULT_MODEL, &Default::default())?)?;
    fs::write(args.out.join("ranker.json"), &fitted.ranker)?;
    fs::write(args.out.join("word-rarity.bin"), &fitted.word_rarity)?;

    let header = [
        "",
        "rows",
        "top-1",
        "routed right",
        "false fires",
        "near-miss",
        "both found",
        "needless also",
        "calibration",
        "encoded",
    ];
    let mut table = vec![header.map(String::from).to_vec()];
    let mut lines = String::new();
    for (situation, results) in &fitted.validation {
        let metrics = Metrics::of(&results.cases, &results.decisions);
        let percent = |share: Option<Share>| {
            share.map_or("-".into(), |share| format!("{:.1}", 100.0 * share.value))
        };
        let mut row = vec![situation.clone(), results.cases.len().to_string()];
        row.extend(
            [
                metrics.top1,
                metrics.routed_right,
                metrics.false_fires,
                metrics.near_miss_fires,
                metrics.multi_complete,
                metrics.needless_also,
            ]
            .map(percent),
        );
        row.push(
            metrics.calibration_error.map_or("-".into(), |error| format!("{:.3}", error.value)),
        );
        row.push(percent(Share::new(results.encoded, results.cases.len())));
        table.push(row);
        for (case, decision) in results.cases.iter().zip(&results.decisions) {
            lines += &format!(
                "{}\n",
                serde_json::json!({"set": situation, "case": case, "route": decision})
            );
        }
    }
    print!("{}", terminal::columns(&table));
    Ok(args.decisions.map_or(Ok(()), |path| fs::write(path, lines))?)
}
