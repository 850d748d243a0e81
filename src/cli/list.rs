//! `skillroute list`

use std::process::ExitCode;

use serde::Serialize;
use skillroute::router::Entry;
use skillroute::skill::{Problem, Severity, catalogue};
use skillroute::terminal::{columns, one_line};

use super::common::{Audience, Common, Settings, mention};
use super::output;

const NAME_COLUMNS: usize = 64;
const DESCRIPTION_COLUMNS: usize = 80;

#[derive(clap::Args)]
pub struct Args {
    /// How to print the skills
    #[arg(long, value_enum)]
    format: Option<Format>,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Format {
    /// Names and descriptions, with the problems on stderr
    Table,
    /// The same as --json
    Json,
    /// The <available_skills> catalogue for a model: trusted skills that may fire by themselves
    Prompt,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let settings = match args.format {
        Some(Format::Prompt) => common.settings(Audience::Model)?,
        _ => common.inspection()?,
    };
    let format = args.format.unwrap_or(if settings.json { Format::Json } else { Format::Table });
    if let Some(router) = settings.frozen_router()? {
        print(format, &router.skills().collect::<Vec<_>>(), &router.problems(), &settings)?;
    } else {
        let library = settings.options.allowed_sources()?.scan().load();
        let entries = library.skills.iter().map(|skill| Entry {
            name: &skill.name,
            description: &skill.description,
            path: &skill.path,
            explicit_only: skill.explicit_only,
        });
        print(format, &entries.collect::<Vec<_>>(), &library.problems, &settings)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print(
    format: Format,
    skills: &[Entry],
    problems: &[Problem],
    settings: &Settings,
) -> anyhow::Result<()> {
    match format {
        Format::Table => {
            output::text(&table(skills))?;
            for problem in problems {
                let verdict =
                    if problem.severity == Severity::Skipped { "skipped" } else { "warning" };
                output::note(format_args!(
                    "{verdict}: {}",
                    one_line(&problem.to_string(), usize::MAX)
                ));
            }
        }
        Format::Json => {
            let skills = skills.iter().map(|&Entry { name, description, path, explicit_only }| {
                Listed { name, description, path, explicit_only }
            });
            output::json(&Listing { skills: skills.collect(), problems })?;
        }
        Format::Prompt => {
            let automatic = skills.iter().filter(|skill| !skill.explicit_only);
            let block =
                catalogue(automatic.map(|skill| (skill.name, skill.description, skill.path)));
            output::text(&(block + "\n"))?;
            mention(problems).into_iter().for_each(output::note);
        }
    }
    settings.explain_absences(skills.is_empty())
}

#[derive(Serialize)]
struct Listing<'a> {
    skills: Vec<Listed<'a>>,
    problems: &'a [Problem],
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    description: &'a str,
    path: &'a std::path::Path,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    explicit_only: bool,
}

fn table(skills: &[Entry]) -> String {
    if skills.is_empty() {
        return String::new();
    }
    let rows = skills.iter().map(|skill| {
        let mark = if skill.explicit_only { "(only by name) " } else { "" };
        let description = one_line(&format!("{mark}{}", skill.description), DESCRIPTION_COLUMNS);
        vec![one_line(skill.name, NAME_COLUMNS + 1), description]
    });
    let header = vec!["skill".to_owned(), "description".to_owned()];
    columns(&[header].into_iter().chain(rows).collect::<Vec<_>>())
}
