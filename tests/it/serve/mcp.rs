//! The MCP server on stdio. `tests/clients` drives it with the official SDK too.

use std::fs;

use serde_json::{Value, json};

use super::clients::Mcp;
use super::{BIKE, BREAD, TAX, add_explicit_only_skill, add_tax_skill, eventually, library};
use crate::support::Sandbox;

fn start(sandbox: &Sandbox) -> Mcp {
    Mcp::start(sandbox.command(&["mcp", "--skills", "skills"]))
}

fn first_text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

#[test]
fn an_agent_finds_loads_and_reads_a_skill() {
    let sandbox = library();
    let mut mcp = start(&sandbox);
    assert_eq!(mcp.call("tools/list", json!({}))["result"]["tools"].as_array().unwrap().len(), 3);
    let found = mcp.find(BREAD);
    assert_eq!(found["skill"], "bake-bread");
    assert!(found["descriptions"]["bake-bread"].as_str().unwrap().contains("sourdough"));

    let loaded = mcp.tool("load_skill", json!({"name": "bake-bread"}));
    assert!(
        ["Proof the dough", "references/小麦 粉.md"]
            .iter()
            .all(|part| first_text(&loaded).contains(part))
    );
    let mut read =
        |path| mcp.tool("read_skill_resource", json!({"name": "bake-bread", "path": path}));
    assert_eq!(first_text(&read("references/小麦 粉.md")), "Strong flour.\r\n");
    let image = json!({"type": "image", "data": "iVBOR/8A", "mimeType": "image/png"});
    assert_eq!(read("assets/crumb.png")["content"][0], image);

    assert!(
        first_text(&mcp.tool("load_skill", json!({"name": "bake-bred"}))).contains("bake-bread")
    );
    assert!(first_text(&mcp.tool("find_skill", json!({}))).contains("request"));
    drop(mcp.process.stdin.take());
    assert!(mcp.process.wait().unwrap().success());
}

#[test]
fn nothing_outside_a_skills_folder_can_be_read() {
    let sandbox = library();
    sandbox.write("skills/flat.md", "---\ndescription: A flat skill.\n---\nFlat.\n");
    let secret = sandbox.path("secret.txt");
    let mut mcp = start(&sandbox);
    let outside = [
        ("bake-bread", "../../secret.txt"),
        ("bake-bread", "%2e%2e/%2e%2e/secret.txt"),
        ("bake-bread", "../fix-bicycle/SKILL.md"),
        ("bake-bread", "link.txt"),
        ("bake-bread", secret.to_str().unwrap()),
        ("flat", "fix-bicycle/SKILL.md"),
        ("..", "secret.txt"),
    ];
    for (name, path) in outside {
        let result = mcp.tool("read_skill_resource", json!({"name": name, "path": path}));
        assert_eq!(result["isError"], true, "{path}: {result}");
        let reply = mcp.call("resources/read", json!({"uri": format!("skill://{name}/{path}")}));
        assert!(reply["error"].is_object(), "{path}: {reply}");
    }
}

#[test]
fn a_long_text_comes_in_parts() {
    let sandbox = library();
    let long = format!("x{}", "語".repeat(30_000));
    sandbox.write("skills/bake-bread/long.txt", &long);
    let mut mcp = start(&sandbox);
    let mut read = |offset: usize| {
        mcp.tool(
            "read_skill_resource",
            json!({"name": "bake-bread", "path": "long.txt", "offset": offset}),
        )
    };
    let first = read(0);
    let next = first_text(&first).len();
    assert!(first["content"][1]["text"].as_str().unwrap().contains(&format!("offset {next}")));
    assert_eq!([first_text(&first), first_text(&read(next))].concat(), long);
    assert_eq!(first_text(&read(usize::MAX)), "");
}

#[test]
fn a_skill_that_forbids_automatic_use_needs_its_name_in_the_request() {
    let sandbox = library();
    add_explicit_only_skill(&sandbox);
    let mut mcp = start(&sandbox);
    assert!(!mcp.find("deploy to production").to_string().contains("deploy"));
    assert_eq!(mcp.tool("load_skill", json!({"name": "deploy"}))["isError"], true);
    let by_file = json!({"name": "deploy", "path": "./SKILL.md"});
    assert_eq!(mcp.tool("read_skill_resource", by_file)["isError"], true);
    assert!(!mcp.call("skills/list", json!({})).to_string().contains("deploy"));
    assert!(mcp.find("/deploy now")["instructions"].as_str().unwrap().contains("Ship it."));
}

#[test]
fn the_extension_lists_valid_skills_of_a_small_library_only() {
    let sandbox = library();
    sandbox.write(
        "skills/slip/SKILL.md",
        "---\nname: slip\ndescription: Use when: it slips\n---\nBody.\n",
    );
    let mut mcp = Mcp::start(sandbox.command(&["mcp", "--skills", "skills", "--strategy", "bm25"]));
    let mut listed = || {
        let skills = mcp.call("skills/list", json!({}))["result"]["skills"].take();
        skills.as_array().unwrap().iter().map(|skill| skill["uri"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(listed(), ["skill://bake-bread/SKILL.md", "skill://fix-bicycle/SKILL.md"]);
    (0..100).for_each(|number| drop(sandbox.skill(&format!("s{number}"), "One of many.", "Body.")));
    eventually(|| listed().is_empty());

    let mut get = |name| mcp.call("skills/get", json!({"uri": format!("skill://{name}/SKILL.md")}));
    assert_eq!(get("bake-bread")["result"]["skill"]["resources"].as_array().unwrap().len(), 3);
    assert_eq!(get("unknown")["error"]["code"], -32602);
}

#[test]
fn added_and_removed_skills_are_picked_up() {
    let sandbox = library();
    let mut mcp = start(&sandbox);
    assert_eq!(mcp.find(BIKE)["skill"], "fix-bicycle");
    add_tax_skill(&sandbox);
    fs::remove_dir_all(sandbox.path("skills/fix-bicycle")).unwrap();
    eventually(|| mcp.find(TAX)["skill"] == "file-tax" && mcp.find(BIKE)["skill"].is_null());
}

#[test]
fn an_untrusted_projects_skills_are_withheld() {
    let sandbox = library();
    let mut mcp = Mcp::start(sandbox.command(&["mcp"]));
    assert_eq!(mcp.find(BREAD)["candidates"], json!([]));
    assert_eq!(mcp.tool("load_skill", json!({"name": "bake-bread"}))["isError"], true);
    sandbox.stdout(&["trust"]);
    eventually(|| mcp.find(BREAD)["skill"] == "bake-bread");
}

#[test]
fn a_library_that_cannot_open_is_an_error() {
    assert!(Sandbox::new().error(&["mcp", "--skills", "missing"]).contains("missing"));
}
