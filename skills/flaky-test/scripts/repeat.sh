#!/usr/bin/env bash
# Runs a command many times and keeps the output of each failure.
set -uo pipefail

if [ $# -lt 2 ]; then
  echo "usage: repeat.sh COUNT COMMAND..." >&2
  exit 2
fi
count=$1
shift
logs=$(mktemp -d)
failures=0
for ((run = 1; run <= count; run++)); do
  if "$@" >"$logs/$run.log" 2>&1; then
    rm "$logs/$run.log"
  else
    failures=$((failures + 1))
  fi
done
echo "$failures of $count runs failed"
if [ "$failures" -gt 0 ]; then
  echo "logs: $logs"
  exit 1
fi
rmdir "$logs"
