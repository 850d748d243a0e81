//! `hook`, `mcp` and `serve`.

mod clients;
mod hook;
mod http;
mod install;
mod mcp;

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use skillroute::{Decision, Options, Router};

use crate::support::{STARTER, Sandbox};
use clients::{Mcp, Server};

const BREAD: &str = "how do I feed my sourdough starter and bake a loaf?";
const BIKE: &str = "my bicycle chain slips, help me adjust the derailleur";
const TAX: &str = "help me file my income tax return and claim deductions";

/// A library of two skills in `skills/`: `bake-bread`, with resources, and `fix-bicycle`.
fn library() -> Sandbox {
    let sandbox = Sandbox::new();
    let baking = "Feeds a sourdough starter and bakes a loaf of bread. Use for baking questions.";
    sandbox.skill("bake-bread", baking, "Proof the dough overnight.");
    sandbox.write("skills/bake-bread/references/小麦 粉.md", "Strong flour.\r\n");
    sandbox.write("skills/bake-bread/assets/crumb.png", b"\x89PNG\xff\x00");
    let repair = "Repairs a bicycle: a chain that slips, brakes, adjusting the derailleur.";
    sandbox.skill("fix-bicycle", repair, "Turn the barrel adjuster.");
    sandbox.write("secret.txt", "hunter2");
    #[cfg(unix)]
    std::os::unix::fs::symlink(
        sandbox.path("secret.txt"),
        sandbox.path("skills/bake-bread/link.txt"),
    )
    .unwrap();
    sandbox
}

fn add_tax_skill(sandbox: &Sandbox) {
    sandbox.skill(
        "file-tax",
        "Files an income tax return and claims deductions.",
        "Gather receipts.",
    );
}

fn add_explicit_only_skill(sandbox: &Sandbox) {
    let text = "---\nname: deploy\ndescription: Deploys to production.\ndisable-model-invocation: true\n---\nShip it.\n";
    sandbox.write("skills/deploy/SKILL.md", text);
}

/// Waits for something that happens in the background.
#[track_caller]
fn eventually(mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[test]
fn every_interface_chooses_the_same_skill() {
    let sandbox = Sandbox::new();
    let options = Options { index: Some(sandbox.path("index")), ..Options::with_skills(STARTER) };
    let router = Router::open(&options).unwrap();
    sandbox.stdout(&["index", "--skills", STARTER]);
    let server = Server::start(sandbox.command(&["serve", "--skills", STARTER]));
    let mut mcp = Mcp::start(sandbox.command(&["mcp", "--skills", STARTER]));
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/starter-cases.jsonl");
    let cases = skillroute::cases::read(cases.as_ref()).unwrap();
    let sample = cases.iter().step_by(8).map(|case| case.query.as_str());
    let requests: Vec<&str> =
        sample.chain(["how tall is Mount Fuji?", "use $regex here", ""]).collect();
    let together = server.post("/v1/route", &json!({"requests": requests})).json();

    let decision = |json: Value| serde_json::from_value::<Decision>(json).unwrap();
    let mut fired = 0;
    for (at, request) in requests.iter().enumerate() {
        let expected = router.route(request).unwrap();
        let answers = [
            sandbox.json(&["route", "--skills", STARTER, request]),
            server.post("/v1/route", &json!({"request": request})).json(),
            server.post("/v1/explain", &json!({"request": request})).json(),
            together["decisions"][at].clone(),
            mcp.find(request),
        ];
        assert_eq!(answers.map(decision), [(); 5].map(|()| expected.clone()), "{request}");

        let event = json!({"hook_event_name": "UserPromptSubmit", "prompt": request});
        let reply = hook::reply(&sandbox, &["--skills", STARTER], &event);
        let named = hook::context(&reply).and_then(|context| context.split('"').nth(1));
        assert_eq!(named, expected.skill.as_deref(), "{request}");
        assert_eq!(server.post("/v1/hook", &event).json(), reply, "{request}");
        fired += usize::from(named.is_some());
    }
    assert!(fired > 5 && fired < requests.len());
}
