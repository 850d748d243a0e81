#!/usr/bin/env bash
# All Python is formatted and passes ruff; all but the tests' passes mypy --strict.
set -euo pipefail
. .ci/tools.sh
# The Spark example is checked against PySpark's own types, in the Spark check's environment.
need_python spark ruff==0.17.8 mypy==2.5.0 pyspark==4.3.0

ruff check .
ruff format --check .
mapfile -t typed < <(find . -name '*.py' -not -path './target/*' -not -path './tests/*' -not -path '*/.venv/*')
mypy --config-file .ci/mypy.ini "${typed[@]}"
