//! `skillroute route`

use std::process::ExitCode;

use anyhow::{anyhow, ensure};
use serde_json::json;
use skillroute::router::{Evidence, Explanation, MAX_REQUEST_BYTES};
use skillroute::terminal::{columns, one_line};
use skillroute::{Decision, Router, Skill};

use super::common::{Audience, Common};
use super::provider::{ProviderArgs, escalation};
use super::{input, output};

#[derive(clap::Args)]
pub struct Args {
    /// What the user asked; `-` reads stdin
    #[arg(required = true)]
    request: Vec<String>,
    /// How many candidates to list
    #[arg(long, value_name = "K", default_value_t = 5)]
    top: usize,
    /// Show each candidate's signals and matched words, and why it fired or not
    #[arg(long, conflicts_with = "plan")]
    explain: bool,
    /// Print the chosen skill, the request and the instructions, with no LLM call
    #[arg(long)]
    plan: bool,
    #[command(flatten)]
    provider: ProviderArgs,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<ExitCode> {
    let settings = common.settings(Audience::User)?;
    let request = input::request(&args.request, MAX_REQUEST_BYTES)?;
    let router = settings.router()?.with_top(args.top);
    if args.explain {
        ensure!(
            escalation(settings.strategy).is_none(),
            "--explain has no view into an LLM's choice; use a local strategy"
        );
        let explanation = router.explain(&request)?;
        if settings.json {
            output::json(&explanation)
        } else {
            output::text(&explained(&explanation))
        }?;
        return Ok(ExitCode::SUCCESS);
    }
    let selected = args.provider.selector(settings.strategy, &router)?.select(&[&request]).pop();
    let decision = selected
        .ok_or_else(|| anyhow!("no decision was made"))?
        .map_err(anyhow::Error::from_boxed)?;
    match (args.plan, settings.json) {
        (true, json) => plan(&router, &decision, &request, json)?,
        (false, true) => output::json(&decision)?,
        (false, false) => output::text(&ranking(&router, &decision)?)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The chosen skills, alone on the first line so that a script can take it.
fn headline(decision: &Decision) -> String {
    let also: String = decision.also.iter().map(|name| format!(" + {name}")).collect();
    format!("{}{also}\n", decision.skill.as_deref().unwrap_or("none"))
}

fn ranking(router: &Router, decision: &Decision) -> anyhow::Result<String> {
    let mut rows = Vec::new();
    for candidate in &decision.candidates {
        let description = one_line(router.entry(&candidate.name)?.description, 48);
        rows.push(vec![
            String::new(),
            format!("{:.2}", candidate.confidence),
            candidate.name.clone(),
            description,
        ]);
    }
    Ok(headline(decision) + &columns(&rows))
}

fn explained(explanation: &Explanation) -> String {
    let mut text = format!("{}{}\n", headline(&explanation.decision), explanation.verdict);
    for (candidate, Evidence { name, signals, words }) in
        explanation.decision.candidates.iter().zip(&explanation.evidence)
    {
        text += &format!("\n{:.2}  {name}\n", candidate.confidence);
        if !signals.is_empty() {
            let signals: Vec<_> =
                signals.iter().map(|(name, value)| format!("{name} {value:.2}")).collect();
            text += &format!("      {}\n", signals.join(", "));
        }
        let rows: Vec<_> = words
            .iter()
            .map(|word| vec![word.word.clone(), format!("in {}", word.fields.join(", "))])
            .collect();
        text.extend(columns(&rows).lines().map(|line| format!("      {line}\n")));
    }
    text
}

fn plan(router: &Router, decision: &Decision, request: &str, json: bool) -> anyhow::Result<()> {
    let chosen = decision.skill.iter().chain(&decision.also);
    let skills = chosen.map(|name| router.load(name)).collect::<Result<Vec<Skill>, _>>()?;
    if json {
        let step = |skill: &Skill| json!({"name": skill.name, "description": skill.description, "instructions": skill.body});
        let mut planned = serde_json::to_value(decision)?;
        planned["request"] = request.into();
        planned["plan"] = skills.iter().map(step).collect();
        return Ok(output::json(&planned)?);
    }
    let step = |skill: &Skill| {
        let Skill { name, description, body, .. } = skill;
        format!(
            "Skill: {name}\nDescription: {description}\nRequest: {request}\n\nInstructions:\n{}\n",
            body.trim()
        )
    };
    let steps: Vec<String> = skills.iter().map(step).collect();
    Ok(output::text(&if steps.is_empty() {
        format!("Skill: none\nRequest: {request}\n")
    } else {
        steps.join("\n")
    })?)
}
