#!/usr/bin/env bash
# The pages of `eval --html` and `report --html`, opened in headless Chromium.
# Set SCREENSHOTS to a folder to keep the pictures.
set -euo pipefail
source .ci/tools.sh
need_debian chromium

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
shots=${SCREENSHOTS:-$work}

# The starter cases as a log with times and an agent's choices, and a request that is markup.
python3 - "$work/log.jsonl" <<'PY'
import json, sys

with open("examples/starter-cases.jsonl", encoding="utf-8") as cases:
    rows = [json.loads(line) for line in cases]
rows += [{"query": "draft the release notes <mark>now</mark>", "expected": ["refactor"]}] * 20
with open(sys.argv[1], "w", encoding="utf-8") as log:
    for at, row in enumerate(rows):
        used = (row.get("expected") or [None])[0]
        print(json.dumps({**row, "date": f"2026-03-{at % 14 + 1:02}", "agent_skill": used}), file=log)
PY
library=(--skills skills --index "$work/index")
"$SKILLROUTE" eval "$work/log.jsonl" "${library[@]}" --html "$work/eval.html" >/dev/null
"$SKILLROUTE" classify "$work/log.jsonl" "${library[@]}" -o "$work/routed.jsonl"
"$SKILLROUTE" report "$work/routed.jsonl" "${library[@]}" --html "$work/report.html" >/dev/null

browser=(chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync
  --disable-background-networking --disable-component-update --user-data-dir="$work/profile"
  --enable-logging=stderr --hide-scrollbars --window-size=1200,2600)
[ "$(id -u)" != 0 ] || browser+=(--no-sandbox)

fail() {
  echo "$page.html: $1" >&2
  exit 1
}

for page in eval report; do
  "${browser[@]}" --dump-dom --screenshot="$shots/$page.png" "file://$work/$page.html" \
    >"$work/dom" 2>"$work/console" || fail "Chromium failed: $(cat "$work/console")"
  # A malformed SVG attribute and a blocked outside asset both show on the console.
  ! grep CONSOLE "$work/console" || fail "the console has errors"
  [ "$(grep -o '<svg' "$work/dom" | wc -l)" -ge 2 ] || fail "the charts are missing"
  grep -q '&lt;mark&gt;now' "$work/dom" || fail "the request with markup is missing"
  ! grep -q '<mark' "$work/dom" || fail "a request became an element"
  [ "$(wc -c <"$shots/$page.png")" -gt 50000 ] || fail "the screenshot is blank"
  echo "$page.html: ok"
done
