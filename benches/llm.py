"""Measures what skillroute sends to an LLM for a set of labelled requests.

    python3 benches/llm.py target/release/skillroute SET [--tokenizer http://127.0.0.1:8089]

SET holds skills/ and cases.jsonl. `cascade` runs against a server started here, which
records each question and answers "none", so no model's accuracy is involved. With
--tokenizer, a llama.cpp server counts the tokens of `ask`'s prompts.
"""

import argparse
import json
import os
import statistics
import subprocess
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

SAMPLED_PROMPTS = 200
questions: dict[str, list[str]] = {}


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        system, user = (message["content"] for message in body["messages"])
        request = user.removeprefix("<request>\n").rpartition("\n</request>")[0]
        listed = [line[2:] for line in system.split("\n") if line.startswith("- ")]
        questions[request[:500]] = [line.partition(": ")[0] for line in listed]
        choice = {"message": {"content": "none"}, "finish_reason": "stop"}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class Skillroute:
    def __init__(self, binary: str, skills: Path, port: int) -> None:
        self.command = [binary, "--skills", str(skills)]
        own = ("ANTHROPIC_", "OPENAI_")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(own)}
        self.env["SKILLROUTE_PROVIDER"] = "openai"
        self.env["OPENAI_BASE_URL"] = f"http://127.0.0.1:{port}/v1"

    def __call__(self, *args: str, stdin: str = "") -> list[Any]:
        output = subprocess.check_output([*self.command, *args], input=stdin.encode(), env=self.env)
        return [json.loads(line) for line in output.splitlines()]


def share(label: str, outcomes: list[bool]) -> None:
    percent = 100 * sum(outcomes) / max(len(outcomes), 1)
    print(f"{label}: {percent:.1f}% ({sum(outcomes)} of {len(outcomes)})")


def measure_cascade(skillroute: Skillroute, cases: list[Any]) -> None:
    rows = "".join(json.dumps({"request": case["query"]}) + "\n" for case in cases)
    decided = skillroute("classify", "-", "--strategy", "cascade", stdin=rows)
    routes = [row["route"] for row in decided]
    assert all(route["reason"] != "llm_failed" for route in routes)
    share("escalated", [route["reason"] == "llm" for route in routes])
    shown, first, kept, false_fires = [], [], [], []
    for case, route in zip(cases, routes, strict=True):
        expected = case.get("expected")
        if expected and route["reason"] == "llm":
            names = questions[case["query"][:500]]
            shown.append(any(name in expected for name in names))
            first.append(names[0] in expected)
        elif expected:
            kept.append(route["skill"] in expected)
        elif expected == []:
            false_fires.append(route["skill"] is not None)
    share("escalated, with a right skill among those shown", shown)
    share("escalated, with a right skill shown first", first)
    share("not escalated, routed right", kept)
    share("false fires without a call", false_fires)


def measure_prompts(skillroute: Skillroute, cases: list[Any], tokenizer: str) -> None:
    def tokens(body: dict[str, Any]) -> int:
        parts = [message["content"] for message in body["messages"]]
        text = "\n".join([*parts, json.dumps(body.get("tools", ""))])
        data = json.dumps({"content": text}).encode()
        with urllib.request.urlopen(f"{tokenizer}/tokenize", data) as response:
            return len(json.load(response)["tokens"])

    skills = skillroute("list", "--json")[0]["skills"]
    listing = "\n".join(f"{skill['name']}: {skill['description']}" for skill in skills)
    everything = tokens({"messages": [{"content": listing}]})
    print(f"listing {len(skills)} descriptions: {everything} tokens")
    sample = cases[:: max(len(cases) // SAMPLED_PROMPTS, 1)]
    dry_run = ("ask", "-", "--dry-run", "--json")
    previews = [skillroute(*dry_run, stdin=case["query"])[0] for case in sample]
    sizes = sorted(tokens(each["body"]) for each in previews if each["route"]["skill"])
    print(f"prompts of {len(sizes)} requests that fire a skill, tools included:")
    figures = {"median": statistics.median(sizes), "mean": statistics.mean(sizes)}
    for label, size in {**figures, "largest": sizes[-1]}.items():
        print(f"  {label}: {size:.0f} tokens, {everything / size:.1f} times fewer")
    share("  at least 10 times fewer", [size * 10 <= everything for size in sizes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("set", type=Path)
    parser.add_argument("--tokenizer", metavar="URL")
    args = parser.parse_args()
    lines = (args.set / "cases.jsonl").read_bytes().splitlines()
    cases = [json.loads(line) for line in lines]
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        skillroute = Skillroute(args.binary, args.set / "skills", server.server_port)
        measure_cascade(skillroute, cases)
        if args.tokenizer:
            measure_prompts(skillroute, cases, args.tokenizer)


if __name__ == "__main__":
    main()
