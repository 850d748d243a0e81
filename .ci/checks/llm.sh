#!/usr/bin/env bash
# ask, chat and both LLM strategies, over both protocols, against a real llama.cpp server.
# Its model is tiny, so this checks the exchange and not the quality of the answers.
set -euo pipefail
source .ci/tools.sh
need_debian curl jq

scratch=$(mktemp -d)
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
# Greedy sampling makes the run repeatable, and one thread does not stall on a busy machine.
LLAMA_ARG_TOP_K=1 LLAMA_ARG_THREADS=1 ../shared/llm/serve "$port" >"$scratch/server.log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null; wait "$server" || true; rm -rf "$scratch"' EXIT
until curl --silent --fail --noproxy '*' --output /dev/null "http://127.0.0.1:$port/health"; do
  if ! kill -0 "$server" 2>/dev/null || ((SECONDS > 900)); then
    cat "$scratch/server.log"
    exit 1
  fi
  sleep 1
done

unset "${!ANTHROPIC_@}" "${!OPENAI_@}"
export ANTHROPIC_BASE_URL=http://127.0.0.1:$port OPENAI_BASE_URL=http://127.0.0.1:$port/v1
export XDG_CONFIG_HOME=$scratch/config XDG_DATA_HOME=$scratch/data
# On two cores the server reads prompts slowly, and cascade would stop waiting.
export SKILLROUTE_LLM_TIMEOUT=600
mkdir "$scratch/few"
cp -r skills/release-note skills/fix-tests.md skills/sql-tuning "$scratch/few"
few=(--skills "$scratch/few" --index "$scratch/few-index")
starter=(--skills skills --index "$scratch/index")

# holds WHAT FILTER: the JSON values on stdin, as one array, must satisfy the jq filter.
holds() {
  tee "$scratch/seen" | jq --slurp --exit-status "$2" >/dev/null || { cat "$scratch/seen"; return 1; }
  echo "ok: $SKILLROUTE_PROVIDER: $1"
}

for provider in anthropic openai; do
  export SKILLROUTE_PROVIDER=$provider

  "$SKILLROUTE" ask "${starter[@]}" "how tall is Mount Fuji?" --max-tokens 24 |
    jq --raw-input . | holds "ask streams an answer" 'add | length > 0'

  # An English skill: llama.cpp omits input usage when an answer starts with part of a character.
  "$SKILLROUTE" ask "${starter[@]}" "write a Dockerfile for my app" --max-tokens 24 --json |
    holds "ask sends the skill" '.[0] | .skills == ["dockerfile"] and .answer != ""
      and .usage.input_tokens > 150 and .usage.output_tokens > 0'

  printf '%s\n' "/dockerfile for a Go app" "yes, do it" |
    "$SKILLROUTE" chat "${starter[@]}" --max-tokens 24 --json |
    holds "chat keeps the skill" 'length == 2 and all(.skills[0] == "dockerfile")
      and .[1].usage.input_tokens > .[0].usage.input_tokens'

  "$SKILLROUTE" route "${few[@]}" "my query is slow" --strategy llm --json |
    holds "llm decides" '.[0].reason == "llm"'

  printf '{"request": "%s"}\n' "draft the release notes" "the tests are broken" \
    "look over my changes" "clean up this code" "the build fails" |
    "$SKILLROUTE" classify "${starter[@]}" - --strategy cascade |
    holds "cascade asks when unsure" 'map(.route.reason) | any(. == "llm") and any(. == "matched")
      and all(. != "llm_failed")'
done
