#!/usr/bin/env bash
# The Spark job, on two executor processes, gives the same rows as a local run.
set -euo pipefail
. .ci/tools.sh
command -v java >/dev/null || need_debian default-jre-headless
need_python spark pyspark==4.3.0 pyarrow==27.0.0 pandas==3.1.2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# With no converted model at hand, this leaves the model's own files in the Hugging Face cache.
SKILLROUTE_MODEL_CACHE=$work/models "$SKILLROUTE" index --skills skills --index "$work/index"
hub=${HF_HUB_CACHE:-${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}/hub}
snapshots=("$hub"/models--*--granite-embedding-97m-multilingual-r2/snapshots/*)

python tests/fixtures/classify/spark_data.py make examples/starter-cases.jsonl "$work"
# Executors keep their files under SPARK_HOME, so a folder of links stands in for the installed one.
mkdir "$work/home" "$work/spark-home"
installed=$(python -c 'import importlib.util as u; print(u.find_spec("pyspark").origin)')
ln -s "${installed%/*}"/{bin,jars,python} "$work/spark-home"
export SPARK_HOME=$work/spark-home
# The job is too short to repay the optimising compiler.
export JAVA_TOOL_OPTIONS='-XX:TieredStopAtLevel=1'

for format in parquet jsonl; do
  SKILLROUTE_MODEL_CACHE=$work/models "$SKILLROUTE" classify "$work/$format" \
    --skills skills --index "$work/index" --top 3 -o "$work/local.$format"
  # An empty home leaves the executors only what the job sends them.
  env -u HF_HOME -u HF_HUB_CACHE -u XDG_CACHE_HOME HOME="$work/home" TMPDIR="$work" \
    SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1 SPARK_LOCAL_DIRS="$work/spark" \
    spark-submit --master 'local-cluster[2,1,1024]' \
    --conf spark.ui.enabled=false --conf spark.master.rest.enabled=false \
    --conf spark.sql.warehouse.dir="$work/warehouse" \
    examples/spark_classify.py "$work/$format" "$work/spark.$format" --format "$format" \
    --binary "$SKILLROUTE" --index "$work/index" --model "${snapshots[0]}" --top 3 \
    >"$work/log" 2>&1 || { tail -n 80 "$work/log"; exit 1; }
  python tests/fixtures/classify/spark_data.py compare "$work/local.$format" "$work/spark.$format"
done
