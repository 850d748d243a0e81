//! Prints the figures, and their ratios to a peer's.

use std::io::{Write, stdout};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use clap::ValueEnum;
use skillroute::terminal::columns;

use crate::measure::Figures;
use crate::rows::Job;

pub struct Row {
    pub skills: usize,
    pub job: Job,
    pub kind: &'static str,
    pub figures: Figures,
}

fn number(value: f64) -> String {
    format!("{value:.*}", if value < 10.0 { 2 } else { usize::from(value < 100.0) })
}

pub fn print(rows: &[Row]) -> Result<()> {
    let head =
        ["skills", "job", "request", "runs", "mean ms", "p50 ms", "p99 ms", "per s", "peak MB", ""];
    let mut table = vec![head.map(String::from).to_vec()];
    for Row { skills, job, kind, figures } in rows {
        let job = job.to_possible_value().context("a job has no name")?.get_name().into();
        let mut cells =
            vec![skills.to_string(), job, kind.to_string(), figures.seconds.len().to_string()];
        let times = [figures.mean(), figures.percentile(0.5), figures.percentile(0.99)];
        cells.extend(times.map(|seconds| number(1000.0 * seconds)));
        cells.extend([
            number(figures.rate),
            figures.peak_mb.map_or("-".into(), number),
            figures.note.clone(),
        ]);
        table.push(cells);
    }
    Ok(write!(stdout(), "{}", columns(&table))?)
}

/// Runs `peer`, whose last line of output is its figures. Over 1, a ratio is in our favour.
pub fn compare(rows: &[Row], peer: &str) -> Result<()> {
    let output = Command::new("sh").args(["-c", peer]).stderr(Stdio::inherit()).output()?;
    let line = str::from_utf8(&output.stdout)?.lines().last().unwrap_or_default();
    let theirs: serde_json::Value =
        serde_json::from_str(line).context("the peer printed no JSON")?;
    let ours = |job| rows.iter().find(|row| row.job == job).map(|row| &row.figures);
    let (mean, rate) = (|job| ours(job).map(Figures::mean), |job| ours(job).map(|ours| ours.rate));
    let comparisons = [
        ("cold start", mean(Job::Route), "start_s"),
        ("hook", mean(Job::Hook), "start_s"),
        ("one by one", rate(Job::Library), "one_by_one_per_s"),
        ("HTTP, 1 client", rate(Job::Http), "one_by_one_per_s"),
        ("batch", rate(Job::Classify), "batch_per_s"),
        ("HTTP, 64 clients", rate(Job::Http64), "batch_per_s"),
        ("indexing", mean(Job::Index), "index_s"),
        ("memory, one request", ours(Job::Route).and_then(|ours| ours.peak_mb), "peak_mb"),
    ];
    let mut table = vec![["", "peer's figure", "peer", "ours", "ratio"].map(String::from).to_vec()];
    for (what, ours, key) in comparisons {
        let (Some(ours), Some(theirs)) = (ours, theirs[key].as_f64()) else { continue };
        let ratio = if key.ends_with("per_s") { ours / theirs } else { theirs / ours };
        let shown = if ours < 1.0 { format!("{ours:.4}") } else { number(ours) };
        table.push(vec![what.into(), key.into(), number(theirs), shown, number(ratio)]);
    }
    Ok(write!(stdout(), "\n{peer}\n{line}\n{}", columns(&table))?)
}
