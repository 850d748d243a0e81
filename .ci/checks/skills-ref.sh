#!/usr/bin/env bash
# Holds `check --strict` and `list --format prompt` to the specification's reference implementation.
set -euo pipefail
source .ci/tools.sh
need_python skills-ref skills-ref==0.1.1

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

libraries=(skills)
if [ -x ../shared/data/unpack ]; then
  ../shared/data/unpack ../shared/data/library "$scratch/library" >/dev/null
  libraries+=("$scratch/library/skills")
fi
python .ci/checks/compare_skills_ref.py "$SKILLROUTE" "${libraries[@]}"
