//! The three tools. A wrong call gives an error result, which the model can read and act on.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ContentBlock, SKILL_MD, Tool, ToolAnnotations, object,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::skills;
use crate::serve::queue::Tuning;
use crate::serve::{Service, describe, filled_body};
use crate::{Decision, Reason, Router};

/// Text is given in parts of this size, to stay under Claude Code's 25,000 tokens a result.
const PART_BYTES: usize = 60_000;
/// The largest file other than text that a tool returns.
const MOST_BINARY_BYTES: usize = 4 << 20;
/// The kinds of image that models read.
const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

type Outcome = Result<CallToolResult, String>;

#[derive(Deserialize)]
struct Find {
    request: String,
}

#[derive(Deserialize)]
struct Load {
    name: String,
    offset: Option<usize>,
}

#[derive(Deserialize)]
struct Read {
    name: String,
    path: String,
    offset: Option<usize>,
}

pub fn list() -> Vec<Tool> {
    let tool = |name, description, properties: Value, required: &[&str]| {
        let schema = json!({"type": "object", "properties": properties, "required": required});
        Tool::new(name, description, object(schema))
            .annotate(ToolAnnotations::new().read_only(true).open_world(false))
    };
    let string = |description| json!({"type": "string", "description": description});
    let name = string("The skill's name.");
    let offset = json!({"type": "integer", "minimum": 0, "description": "Continues a long text."});
    vec![
        tool(
            "find_skill",
            "Search the user's skill library for instructions that fit a task. Call it before \
             starting a new task. `skill` is the match, or null if none fits; `also` lists further \
             skills that the task needs; `candidates` and `descriptions` show the nearest ones. \
             Then call load_skill for each skill that fits.",
            json!({"request": string("The task, in the user's own words and language.")}),
            &["request"],
        ),
        tool(
            "load_skill",
            "Get a skill's instructions and the list of its files.",
            json!({"name": name, "offset": offset}),
            &["name"],
        ),
        tool(
            "read_skill_resource",
            "Read one of the files that load_skill listed.",
            json!({"name": name, "path": string("The path within the skill."), "offset": offset}),
            &["name", "path"],
        ),
    ]
}

pub async fn call(
    service: &Service,
    call: CallToolRequestParams,
) -> Result<CallToolResult, ErrorData> {
    let arguments = call.arguments.unwrap_or_default();
    let outcome = match &*call.name {
        "find_skill" => find(service, arguments).await,
        "load_skill" => reading_files(service, arguments, load).await,
        "read_skill_resource" => reading_files(service, arguments, read).await,
        name => return Err(ErrorData::invalid_params(format!("no tool is named {name}"), None)),
    };
    Ok(outcome.unwrap_or_else(|cause| CallToolResult::error(vec![ContentBlock::text(cause)])))
}

fn parse<A: DeserializeOwned>(arguments: Map<String, Value>) -> Result<A, String> {
    serde_json::from_value(arguments.into()).map_err(|error| format!("wrong arguments: {error}"))
}

async fn reading_files<A: DeserializeOwned + Send + 'static>(
    service: &Service,
    arguments: Map<String, Value>,
    tool: fn(&Router, A) -> Outcome,
) -> Outcome {
    let arguments = parse(arguments)?;
    let outcome = service.with_router(move |router| tool(router, arguments)).await;
    outcome.map_err(|failure| describe(&failure))?
}

async fn find(service: &Service, arguments: Map<String, Value>) -> Outcome {
    let Find { request } = parse(arguments)?;
    let router = service.router();
    let decision = service.route(&router, Tuning::default(), request.clone()).await;
    let decision = decision.map_err(|failure| describe(&failure))?;
    let entries = decision.candidates.iter().filter_map(|skill| router.entry(&skill.name).ok());
    let descriptions: Map<_, _> =
        entries.map(|entry| (entry.name.into(), entry.description.into())).collect();
    let mut found = json!(decision);
    found["descriptions"] = descriptions.into();
    if decision.reason == Reason::Explicit {
        let named =
            service.with_router(move |router| instructions(router, &decision, &request)).await;
        found["instructions"] = named.map_err(|failure| describe(&failure))?.into();
    }
    Ok(CallToolResult::structured(found))
}

/// The skills that a request named. Those that forbid automatic use come only this way.
fn instructions(router: &Router, decision: &Decision, request: &str) -> String {
    let skills =
        decision.skill.iter().chain(&decision.also).filter_map(|name| router.load(name).ok());
    skills
        .map(|skill| skill.activation(&filled_body(&skill, Some(request), None, None)))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn load(router: &Router, Load { name, offset }: Load) -> Outcome {
    let skill = router.load(&name).map_err(|error| describe(&error))?;
    if skill.explicit_only {
        return Err(format!("{name} is used only when the user's request says /{name}"));
    }
    part(&skill.activation(&filled_body(&skill, None, None, None)), offset)
}

fn read(router: &Router, Read { name, path, offset }: Read) -> Outcome {
    let skill = router.load(&name).map_err(|error| describe(&error))?;
    if skill.explicit_only
        && path.rsplit('/').next().is_some_and(|file| file.eq_ignore_ascii_case(SKILL_MD))
    {
        return load(router, Load { name, offset });
    }
    let bytes = match String::from_utf8(skills::read_file(&skill, &path)?) {
        Ok(text) => return part(&text, offset),
        Err(binary) => binary.into_bytes(),
    };
    if bytes.len() > MOST_BINARY_BYTES {
        return Err(format!("{path} is not text, and at {} bytes too large to send", bytes.len()));
    }
    let block = match mime_guess::from_path(&path).first_raw().filter(|kind| IMAGES.contains(kind))
    {
        Some(kind) => ContentBlock::image(BASE64_STANDARD.encode(bytes), kind),
        None => ContentBlock::resource(skills::contents(&skills::uri(&name, &path), &path, bytes)),
    };
    Ok(CallToolResult::success(vec![block]))
}

/// The part of `text` that starts at byte `offset`, and how to get the next.
fn part(text: &str, offset: Option<usize>) -> Outcome {
    let start = text.floor_char_boundary(offset.unwrap_or(0));
    let end = text.floor_char_boundary(start + PART_BYTES);
    let mut blocks = vec![ContentBlock::text(&text[start..end])];
    if end < text.len() {
        let more =
            format!("The text goes on to byte {}; offset {end} gives the next part.", text.len());
        blocks.push(ContentBlock::text(more));
    }
    Ok(CallToolResult::success(blocks))
}
