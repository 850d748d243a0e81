//! `skillroute show`

use std::process::ExitCode;

use serde_json::json;
use skillroute::library::nearest_name;
use skillroute::terminal::one_line;
use skillroute::{Error, Skill};

use super::common::{Common, Settings, mention};
use super::output;

#[derive(clap::Args)]
pub struct Args {
    /// The skill's name, as `list` prints it
    name: String,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let settings = common.inspection()?;
    let skill = find(args.name.trim_start_matches(['/', '$']), &settings)?;
    if settings.json {
        output::json(&json!({
            "name": skill.name,
            "description": skill.description,
            "path": skill.path,
            "explicit_only": skill.explicit_only,
            "when_to_use": skill.when_to_use,
            "triggers": skill.triggers,
            "examples": skill.examples,
            "properties": skill.properties,
            "body": skill.body,
            "resources": skill.resources(),
        }))?;
    } else {
        output::text(&describe(&skill))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn find(name: &str, settings: &Settings) -> anyhow::Result<Skill> {
    if let Some(router) = settings.frozen_router()? {
        return Ok(router.load(name)?);
    }
    let mut library = settings.options.allowed_sources()?.scan().load();
    if let Some(at) = library.skills.iter().position(|skill| skill.name == name) {
        let skill = library.skills.swap_remove(at);
        for problem in library.problems.iter().filter(|problem| problem.path == skill.path) {
            output::note(format_args!("warning: {problem}"));
        }
        return Ok(skill);
    }
    mention(&library.problems).into_iter().for_each(output::note);
    settings.explain_absences(library.skills.is_empty())?;
    let suggestion = nearest_name(name, library.skills.iter().map(|skill| &skill.name));
    Err(Error::UnknownSkill { name: name.to_owned(), suggestion }.into())
}

fn describe(skill: &Skill) -> String {
    let mut text = String::new();
    let mut property = |key: &str, value: &str| {
        text += &format!("{}: {}\n", one_line(key, usize::MAX), value.trim().replace('\n', "\n  "));
    };
    property("name", &skill.name);
    property("description", &skill.description);
    for (key, value) in
        skill.properties.iter().filter(|(key, _)| !matches!(key.as_str(), "name" | "description"))
    {
        property(key, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    property("path", &skill.path.to_string_lossy());
    if skill.explicit_only {
        property("selected", &format!("only by /{}", skill.name));
    }
    let resources = skill.resources();
    if !resources.is_empty() {
        text += &format!("resources:\n  {}\n", resources.join("\n  "));
    }
    format!("{text}\n{}\n", skill.body)
}
