//! Times every interface through the real binary, and prints one table.
//!
//! ```text
//! cargo bench --bench interfaces -- [DATA] [--sizes own,10000] [--rows route,hook] [--peer COMMAND]
//! ```

#[allow(dead_code)]
#[path = "../../tests/it/serve/clients.rs"]
mod clients;
mod fixture;
mod load;
mod measure;
mod rows;
mod table;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};

use fixture::Fixture;
use rows::Job;

#[derive(Parser)]
struct Args {
    /// A folder with skills/ and cases.jsonl [default: the starter library and its cases]
    data: Option<PathBuf>,
    /// Library sizes; `own` is the data's. Larger ones are filled with varied copies
    #[arg(long, value_delimiter = ',', default_value = "own,10,643,10000,100000")]
    sizes: Vec<String>,
    /// More skills to fill large libraries with, before copies are made
    #[arg(long, value_name = "DIR")]
    fill: Option<PathBuf>,
    /// The jobs to time [default: all]
    #[arg(long, value_delimiter = ',')]
    rows: Vec<Job>,
    /// How long to repeat each measurement
    #[arg(long, default_value_t = 2.0)]
    seconds: f64,
    /// A shell command that prints a peer's figures on the same data as JSON; repeatable
    #[arg(long, value_name = "COMMAND")]
    peer: Vec<String>,
    /// Where libraries and indexes are kept between runs
    #[arg(long, value_name = "DIR", default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/interfaces"))]
    keep: PathBuf,
    /// Another build to time, in every row but `library`
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_skillroute"))]
    binary: PathBuf,
    /// Passed by `cargo bench`, and not by `cargo test`
    #[arg(long, hide = true)]
    bench: bool,
    /// Work done in a process of its own, because a child's peak memory starts at its parent's
    #[arg(long, hide = true, num_args = 1..)]
    child: Vec<String>,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    match args.child.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["make", size] => return fixture::make(&args, size),
        ["call", folder, kind] => return rows::call_library(&args, folder.as_ref(), kind),
        _ if !args.bench => return Ok(()),
        _ => {}
    }
    let jobs =
        Job::value_variants().iter().filter(|job| args.rows.is_empty() || args.rows.contains(job));
    let (mut rows, mut own_size) = (Vec::<table::Row>::new(), None);
    for size in &args.sizes {
        let fixture = Fixture::prepare(&args, size)?;
        own_size = own_size.or((size == "own").then_some(fixture.size));
        if rows.iter().all(|row| row.skills != fixture.size) {
            for &job in jobs.clone() {
                eprintln!("{} skills: {job:?}", fixture.size);
                rows.extend(job.time(&fixture, Duration::from_secs_f64(args.seconds))?);
            }
        }
    }
    rows.sort_by_key(|row| row.skills);
    table::print(&rows)?;
    rows.retain(|row| Some(row.skills) == own_size);
    args.peer.iter().try_for_each(|peer| table::compare(&rows, peer))
}
