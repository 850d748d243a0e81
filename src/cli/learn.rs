//! `skillroute learn`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use serde_json::json;
use skillroute::cases::{self, Case, CaseFile, Hints};
use skillroute::eval::parse_share;
use skillroute::router::MAX_REQUEST_BYTES;
use skillroute::router::learn::Lessons;
use skillroute::table::{self, Encoding};
use skillroute::{Options, Router, Strategy};

use super::common::{Audience, Common, counted};
use super::{input, output};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("work").required(true).multiple(true))]
pub struct Args {
    /// Files of labelled requests, as `eval` reads them; or, with a label below, one request
    #[arg(value_name = "CASES|REQUEST", group = "work")]
    input: Vec<String>,
    /// The request's skill; repeatable, if it needs several
    #[arg(long, value_name = "NAME", requires = "input")]
    skill: Vec<String>,
    /// The request needs no skill
    #[arg(long, conflicts_with = "skill", requires = "input")]
    none: bool,
    /// A skill that must not fire on the request; repeatable
    #[arg(long, value_name = "NAME", requires = "input")]
    not: Vec<String>,
    /// Set the threshold so that at most this share of the requests without a skill fire one
    #[arg(long, value_name = "P", value_parser = parse_share, group = "work")]
    max_false_fires: Option<f64>,
    /// The files' encoding, if it is not UTF-8, such as shift_jis
    #[arg(long, value_name = "NAME", value_parser = table::encoding)]
    encoding: Option<&'static Encoding>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let settings = common.settings(Audience::User)?;
    let lessons = Lessons::of(&settings.options)?;
    let library = Router::open(&Options { strategy: Strategy::Bm25, ..settings.options.clone() })?;
    let added = lessons.add(&args.cases(&library)?)?;
    // Learning is paid for now, not by the next request.
    settings.router()?;
    let tuned = args.max_false_fires.map(|limit| lessons.tune(limit)).transpose()?;

    let path = lessons.path().display().to_string();
    if settings.json {
        output::json(
            &json!({"path": path, "added": added.added, "relabelled": added.relabelled, "total": added.total, "tuned": tuned}),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let total = counted(added.total, "request");
    output::text(&format!(
        "{} added, {} relabelled; {total} in {path}\n",
        added.added, added.relabelled
    ))?;
    if let Some(tuned) = tuned {
        let right = tuned
            .routed_right
            .map_or(String::new(), |share| format!(", {:.1}% routed right", 100.0 * share));
        let false_fires = 100.0 * tuned.false_fires;
        output::text(&format!(
            "threshold {}: {false_fires:.1}% false fires{right}, cross-validated\n",
            tuned.threshold
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn cases(&self, library: &Router) -> anyhow::Result<Vec<Case>> {
        if self.none || !self.skill.is_empty() || !self.not.is_empty() {
            return Ok(vec![self.correction(library)?]);
        }
        let names: Vec<&str> = library.skills().map(|entry| entry.name).collect();
        let mut all = Vec::new();
        for path in self.input.iter().map(Path::new) {
            if !path.exists() {
                bail!(
                    "there is no file {}; to learn one request, give its label with --skill NAME or --none",
                    path.display()
                );
            }
            let file = CaseFile::read(path, Hints { encoding: self.encoding, ..Hints::default() })?;
            cases::check_labels(path, &file.cases, &names)?;
            if file.unlabelled > 0 {
                output::note(format_args!(
                    "{}: left out {} without a label",
                    path.display(),
                    counted(file.unlabelled, "row")
                ));
            }
            all.extend(file.cases);
        }
        Ok(all)
    }

    fn correction(&self, library: &Router) -> anyhow::Result<Case> {
        let query = input::request(&self.input, MAX_REQUEST_BYTES)?.trim().to_owned();
        ensure!(!query.is_empty(), "the request is empty");
        ensure!(query.len() <= MAX_REQUEST_BYTES, skillroute::Error::RequestTooLong);
        for name in self.skill.iter().chain(&self.not) {
            let explicit_only = library.entry(name)?.explicit_only;
            ensure!(!explicit_only, "`{name}` forbids automatic use, so only /{name} selects it");
        }
        Ok(Case {
            query,
            expected: (self.none || !self.skill.is_empty()).then(|| self.skill.clone()),
            not: self.not.clone(),
            kind: (self.skill.len() > 1).then(|| "multi".into()),
            ..Case::default()
        })
    }
}
