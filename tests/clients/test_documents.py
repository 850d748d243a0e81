"""The OpenAPI document against the running server, and the metrics against Prometheus's parser."""

import json
import subprocess
from pathlib import Path
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families


def test_openapi(url: str, tmp_path: Path) -> None:
    line = ["schemathesis", "run", f"{url}/openapi.json", "--max-examples=40", "--seed=1"]
    # No call changes the server, so the stateful phase has nothing to find.
    line += ["--checks=all", "--phases=examples,coverage,fuzzing"]
    subprocess.run(line, cwd=tmp_path, check=True, timeout=600)


def test_metrics(url: str) -> None:
    urlopen(f"{url}/v1/route", json.dumps({"request": "draft the release notes"}).encode())
    families = text_string_to_metric_families(urlopen(f"{url}/metrics").read().decode())
    by_name = {family.name: family for family in families}
    assert by_name["skillroute_http_request_duration_seconds"].type == "histogram"
    chosen = by_name["skillroute_skill_chosen"].samples
    assert {"skill": "release-note"} in [sample.labels for sample in chosen]
