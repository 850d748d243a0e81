#!/usr/bin/env bash
# `mcp` and `serve` against real clients: the official MCP SDK, Chromium and schemathesis.
set -euo pipefail
source .ci/tools.sh

need_debian chromium
need_python serve 'mcp[skills]==2.4.1' playwright==1.66.1 prometheus-client pytest schemathesis==4.32.5
pytest -q -p no:cacheprovider tests/clients
