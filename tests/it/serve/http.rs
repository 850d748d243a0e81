//! The HTTP API.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use serde_json::json;

use super::clients::Server;
use super::{BIKE, BREAD, TAX, add_tax_skill, eventually, library};
use crate::support::{Sandbox, text};

fn start(sandbox: &Sandbox, flags: &[&str]) -> Server {
    Server::start(sandbox.command(&[&["serve", "--skills", "skills"], flags].concat()))
}

/// The sum of the samples whose line starts with `series`.
fn metric(server: &Server, series: &str) -> u64 {
    let page = text(&server.get("/metrics").body);
    let samples = page.lines().filter(|line| line.starts_with(&format!("skillroute_{series}")));
    samples.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn routes_one_request_or_many_in_order() {
    let sandbox = library();
    let server = start(&sandbox, &[]);
    assert_eq!(server.get("/health").json(), json!({"status": "ok", "skills": 2}));
    let many =
        server.post("/v1/route", &json!({"requests": ([BREAD, BIKE, ""].repeat(50))})).json();
    let skills: Vec<_> =
        many["decisions"].as_array().unwrap().iter().map(|one| one["skill"].as_str()).collect();
    assert_eq!(skills, [Some("bake-bread"), Some("fix-bicycle"), None].repeat(50));
    assert_eq!(metric(&server, r#"skill_chosen_total{skill="bake-bread"}"#), 50);

    let tuned =
        server.post("/v1/route", &json!({"request": "tea?", "top": 1.0, "threshold": 0})).json();
    assert!(
        tuned["skill"].is_string() && tuned["candidates"].as_array().unwrap().len() == 1,
        "{tuned}"
    );
    assert_eq!(metric(&server, r#"http_requests_total{route="/v1/route",status="200"}"#), 2);
}

#[test]
fn a_wrong_call_is_told_its_cause() {
    let sandbox = library();
    let server = start(&sandbox, &["--strategy", "bm25"]);
    let cases = [
        (json!({"query": "a"}), 400, "query"),
        (json!({}), 400, "request"),
        (json!(["a"]), 400, "object"),
        (json!({"request": "a", "requests": []}), 400, "either"),
        (json!({"request": "a", "top": 0}), 400, "top"),
        (json!({"request": "a", "threshold": 50}), 400, "threshold"),
        (json!({"requests": vec![""; 10_001]}), 413, "10000"),
        (json!({"request": "a".repeat(9 << 20)}), 413, "8 MiB"),
    ];
    for (body, status, cause) in cases {
        let answer = server.post("/v1/route", &body);
        assert_eq!(answer.status, status, "{cause}");
        assert!(answer.json()["error"].as_str().unwrap().contains(cause), "{}", answer.json());
    }
    let mut chunked = server.connect();
    let head = format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n",
        9 << 20
    );
    chunked.send(&[head.as_bytes(), &vec![b' '; 9 << 20], b"\r\n0\r\n\r\n"].concat());
    assert_eq!(chunked.receive().status, 413);
}

#[test]
fn shows_skills_and_only_their_own_files() {
    let sandbox = library();
    sandbox.write("skills/bake-bread/page.html", "<script>alert(1)</script>");
    let server = start(&sandbox, &["--strategy", "bm25"]);
    let listing = server.get("/v1/skills?offset=1&limit=5").json();
    assert_eq!(
        (&listing["total"], &listing["skills"][0]["name"]),
        (&json!(2), &json!("fix-bicycle"))
    );
    assert_eq!(server.get("/v1/skills/bake-bread").json()["resources"][0], "assets/crumb.png");
    assert_eq!(server.get("/v1/skills/unknown").status, 404);

    let resource = |path| server.get(&format!("/v1/skills/bake-bread/resources/{path}"));
    assert_eq!(resource("assets/crumb.png").body, b"\x89PNG\xff\x00");
    let page = resource("page.html");
    assert!(page.head.contains("text/plain") && page.head.contains("nosniff"));
    for outside in ["../../secret.txt", "..%2f..%2fsecret.txt", "link.txt", "assets"] {
        assert_eq!(resource(outside).status, 404, "{outside}");
    }
}

#[test]
fn foreign_hosts_and_origins_are_refused() {
    let sandbox = library();
    let server = start(&sandbox, &["--strategy", "bm25", "--allow-host", "Skills.example"]);
    let cases = [
        ("localhost:1", "", 200),
        ("[::1]:1", "http://[::1]:1", 200),
        ("skills.example", "https://skills.example", 200),
        ("localhost:1", "https://skills.example", 200),
        ("other.example", "", 403),
        ("other.example", "http://other.example", 403),
        ("127.0.0.1.other.example", "", 403),
        ("localhost:1", "http://other.example", 403),
        ("localhost:1", "http://localhost:2", 403),
        ("localhost:1", "null", 403),
    ];
    for (host, origin, status) in cases {
        let mut connection = server.connect();
        connection.host = host.into();
        let origin = format!("Origin: {origin}");
        let headers = if origin.ends_with(' ') { &[][..] } else { &[origin.as_str()] };
        assert_eq!(
            connection.call("GET", "/v1/skills", headers, b"").status,
            status,
            "{host} {origin}"
        );
        assert_eq!(connection.call("POST", "/mcp", headers, b"").status == 403, status == 403);
    }
}

#[test]
fn a_token_guards_everything_about_skills() {
    let sandbox = library();
    let server = start(&sandbox, &["--strategy", "bm25", "--token", "sesame"]);
    let status = |path, headers: &[&str]| server.connect().call("GET", path, headers, b"").status;
    for path in ["/v1/skills", "/v1/skills/bake-bread", "/v1/route", "/v1/hook", "/mcp", "/metrics"]
    {
        assert_eq!([status(path, &[]), status(path, &["Authorization: Bearer sesam"])], [401; 2]);
    }
    assert_eq!(status("/v1/skills", &["Authorization: bearer sesame"]), 200);
    assert_eq!(status("/health", &[]), 200);
    assert!(sandbox.error(&["serve", "--listen", "0.0.0.0:0"]).contains("SKILLROUTE_TOKEN"));
    assert!(sandbox.error(&["serve", "--listen", "0", "--token", ""]).contains("empty"));
    assert!(sandbox.error(&["serve", "--listen", &server.address]).contains("--listen"));
}

#[test]
fn the_hook_remembers_conversations_and_never_fails() {
    let sandbox = library();
    let server = start(&sandbox, &[]);
    let event = json!({"session_id": "a", "prompt": BREAD});
    let gives = || server.post("/v1/hook", &event).json() != json!({});
    assert!(gives() && !gives());
    server.post("/v1/hook", &json!({"session_id": "a", "hook_event_name": "PreCompact"}));
    assert!(gives());
    let broken = server.connect().call("POST", "/v1/hook", &[], b"{");
    assert_eq!((broken.status, broken.json()), (200, json!({})));
}

#[test]
fn overload_during_edits_gives_only_right_answers_and_429() {
    let sandbox = library();
    let server = start(&sandbox, &["--queue", "8"]);
    let done = AtomicBool::new(false);
    let call_until_done = |request, skill, top| {
        let mut connection = server.connect();
        // The count bounds the load if the test fails.
        for _ in (0..20_000).take_while(|_| !done.load(Ordering::Relaxed)) {
            let answer = connection.post("/v1/route", &json!({"request": request, "top": top}));
            if answer.status == 429 {
                assert!(answer.head.contains("retry-after: 1"));
                thread::sleep(std::time::Duration::from_millis(20));
            } else {
                assert_eq!(answer.json()["skill"], skill, "{}", answer.json());
                assert_eq!(answer.json()["candidates"].as_array().unwrap().len(), top);
            }
        }
    };
    let chosen =
        |request| server.post("/v1/route", &json!({"request": request})).json()["skill"].take();
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| call_until_done(BREAD, "bake-bread", 1));
            scope.spawn(|| call_until_done(BIKE, "fix-bicycle", 2));
        }
        add_tax_skill(&sandbox);
        eventually(|| chosen(TAX) == "file-tax");
        sandbox.skill("file-tax", "Tunes a piano.", "Strike the fork.");
        eventually(|| chosen("please tune my piano") == "file-tax");
        fs::remove_dir_all(sandbox.path("skills/file-tax")).unwrap();
        eventually(|| server.get("/health").json()["skills"] == 2);
        done.store(true, Ordering::Relaxed);
    });
    assert!(metric(&server, r#"http_requests_total{route="/v1/route",status="429"}"#) > 0);
    assert!(metric(&server, "batches_total") < metric(&server, "decisions_total"));
    assert_eq!(metric(&server, "queue_places"), 0);
}

#[cfg(unix)]
#[test]
fn shutdown_finishes_the_call_in_hand() {
    use rustix::process::{Pid, Signal, kill_process};
    let sandbox = library();
    let mut server = start(&sandbox, &[]);
    let (_idle, mut busy) = (server.connect(), server.connect());
    let body = json!({"request": BREAD}).to_string();
    busy.send(busy.head("POST", "/v1/route", &["Expect: 100-continue"], body.len()).as_bytes());
    assert_eq!(busy.receive().status, 100);

    kill_process(Pid::from_child(&server.process), Signal::TERM).unwrap();
    eventually(|| std::net::TcpStream::connect(&server.address).is_err());
    busy.send(body.as_bytes());
    assert_eq!(busy.receive().json()["skill"], "bake-bread");
    assert!(server.process.wait().unwrap().success());
}
