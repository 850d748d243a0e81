//! What each row of the table times. Commands are timed as whole processes.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use skillroute::{Options, Router};

use crate::clients::{Mcp, Server};
use crate::fixture::{Fixture, KINDS, child};
use crate::measure::{Figures, memory, repeat, run};
use crate::table::Row;
use crate::{Args, load};

/// Requests that each get a process of their own, spread over the sample.
const ONE_SHOT_SAMPLE: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Job {
    Index,
    Reindex,
    Route,
    RouteFrozen,
    Hook,
    List,
    Check,
    Eval,
    Classify,
    Library,
    ExactSearch,
    Mcp,
    Http,
    #[value(name = "http-64")]
    Http64,
    HttpOverload,
    Learn,
}

impl Job {
    pub fn time(self, fixture: &Fixture, time: Duration) -> Result<Vec<Row>> {
        if self != Self::Index {
            run(&mut fixture.command(&["index"]), "")?;
        }
        let by_request = matches!(
            self,
            Self::Route | Self::RouteFrozen | Self::Hook | Self::Library | Self::Mcp | Self::Http
        );
        let kinds = KINDS.into_iter().filter(|kind| !fixture.requests(kind).is_empty());
        let kinds: Vec<_> = if by_request { kinds.collect() } else { vec![""] };
        let row = |kind| {
            Ok(Row {
                skills: fixture.size,
                job: self,
                kind,
                figures: self.measure(fixture, kind, time)?,
            })
        };
        kinds.into_iter().map(row).collect()
    }

    fn measure(self, fixture: &Fixture, kind: &str, time: Duration) -> Result<Figures> {
        let whole = |args: &[&str]| repeat(time, &[()], |()| run(&mut fixture.command(args), ""));
        let requests = fixture.requests(kind);
        let few: Vec<_> =
            requests.iter().step_by(requests.len().div_ceil(ONE_SHOT_SAMPLE)).collect();
        let cases = fs::read_to_string(fixture.folder.join("cases.jsonl"))?.lines().count();
        let serve = || Server::start(fixture.command(&["serve"]));
        let labelled = &fixture.labelled;
        let crowd = |server| load::send(server, labelled, 64, labelled.len().max(2000), None);
        Ok(match self {
            Self::Index => repeat(time, &[()], |()| {
                let _ = fs::remove_dir_all(fixture.folder.join("index"));
                run(&mut fixture.command(&["index"]), "")
            })?
            .of(fixture.size),
            Self::Reindex => fixture.editing(|edit| {
                repeat(time, &[()], |()| {
                    edit();
                    run(&mut fixture.command(&["index"]), "")
                })
            })?,
            Self::Route => {
                repeat(time, &few, |request| run(&mut fixture.command(&["route", "-"]), request))?
            }
            Self::RouteFrozen => {
                repeat(time, &few, |request| run(&mut fixture.frozen(&["route", "-"]), request))?
            }
            Self::Hook => repeat(time, &few, |request| {
                let event = json!({"session_id": fastrand::u64(..).to_string(), "prompt": request});
                run(&mut fixture.command(&["hook", "--deadline-ms", "60000"]), &event.to_string())
            })?,
            Self::List => whole(&["list"])?.of(fixture.size),
            Self::Check => whole(&["check"])?.of(fixture.size),
            Self::Eval => whole(&["eval", "cases.jsonl"])?.of(cases),
            Self::Classify => whole(&["classify", "log.jsonl"])?.of(labelled.len()),
            Self::Learn => learn(fixture)?.of(cases),
            Self::Library => {
                let output = child(&["call", &fixture.folder.to_string_lossy(), kind])?
                    .stderr(Stdio::inherit())
                    .output()?;
                serde_json::from_slice(&output.stdout)?
            }
            Self::ExactSearch => exact_search(fixture, time)?,
            Self::Mcp => {
                let mut mcp = Mcp::start(fixture.command(&["mcp"]));
                let figures = warm(time, &requests, |request| Ok(mcp.find(request).is_object()))?;
                Figures { peak_mb: memory(mcp.process.id(), "VmHWM"), ..figures }
            }
            Self::Http => {
                let server = serve();
                let mut client = server.connect();
                let figures = warm(time, &requests, |request| {
                    Ok(client.post("/v1/route", &json!({"request": request})).status == 200)
                })?;
                Figures { peak_mb: memory(server.process.id(), "VmHWM"), ..figures }
            }
            Self::Http64 => crowd(&serve())?,
            Self::HttpOverload => {
                let server = serve();
                let capacity = crowd(&server)?.rate;
                fixture
                    .editing(|edit| load::overload(&server, labelled, capacity, time * 5, edit))?
            }
        })
    }
}

/// Times a call to something that stays open, after one call to warm it.
fn warm(
    time: Duration,
    requests: &[String],
    mut call: impl FnMut(&str) -> Result<bool>,
) -> Result<Figures> {
    call(&requests[0])?;
    repeat(time, requests, |request| {
        ensure!(call(request)?, "no decision for {request:?}");
        Ok(None)
    })
}

fn open(folder: &Path) -> Result<Router> {
    let options = Options {
        index: Some(folder.join("index")),
        ..Options::with_skills(folder.join("skills"))
    };
    Ok(Router::open(&Options { model: std::env::var("SKILLROUTE_MODEL").ok(), ..options })?)
}

/// Times the library call without the graph, and notes how often the graph decides alike.
fn exact_search(fixture: &Fixture, time: Duration) -> Result<Figures> {
    let router = open(&fixture.folder)?;
    let exact = router.with_exact_search();
    let requests: Vec<&str> = fixture.labelled.iter().map(String::as_str).collect();
    let mut alike = 0;
    for (fast, slow) in router.route_batch(&requests).into_iter().zip(exact.route_batch(&requests))
    {
        alike += usize::from(fast?.skill == slow?.skill);
    }
    let figures = warm(time, &fixture.requests(KINDS[0]), |request| {
        Ok(exact.route(request).map(|_| true)?)
    })?;
    Ok(Figures { note: format!("{alike} of {} decisions alike", requests.len()), ..figures })
}

/// Prints the figures of `Router::route`.
pub fn call_library(args: &Args, folder: &Path, kind: &str) -> Result<()> {
    let router = open(folder)?;
    let (time, requests) =
        (Duration::from_secs_f64(args.seconds), Fixture::open(args, folder)?.requests(kind));
    let figures = warm(time, &requests, |request| Ok(router.route(request).map(|_| true)?))?;
    let figures = Figures { peak_mb: memory(std::process::id(), "VmHWM"), ..figures };
    Ok(serde_json::to_writer(std::io::stdout(), &figures)?)
}

/// Learns the cases once, and takes away the file that this leaves beside the skills.
fn learn(fixture: &Fixture) -> Result<Figures> {
    let figures = repeat(Duration::ZERO, &[()], |()| {
        run(&mut fixture.command(&["learn", "cases.jsonl"]), "")
    });
    let entries = fs::read_dir(fixture.folder.join("skills"))?.flatten().map(|entry| entry.path());
    entries.filter(|path| path.is_file()).try_for_each(fs::remove_file)?;
    figures
}
