"""Classifies a Parquet or JSON Lines data set on Spark, one partition at a time.

The binary, the model and a frozen index travel with the job, so the executors need no network.

    skillroute index --skills skills --index index
    spark-submit examples/spark_classify.py logs routed --index index --model MODEL_FOLDER

Any other option, such as --field or --threshold, is passed on to `skillroute classify`.
"""

import argparse
import os
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import SparkFiles, TaskContext
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

BUNDLE = "skillroute-bundle.tar"
ADDED_COLUMNS = """
    route struct<skill: string, confidence: double, reason: string, also: array<string>,
                 candidates: array<struct<name: string, confidence: double>>>,
    route_error struct<file: string, line: bigint, cause: string>
"""


def classify(source: Path, options: list[str]) -> Path:
    """Runs the shipped binary on one partition's file, and returns the output's path."""
    bundle = Path(SparkFiles.get(BUNDLE))
    binary = bundle / "skillroute"
    binary.chmod(0o755)
    output = source.with_stem("routed")
    task = TaskContext.get()
    # Each executor converts the model once, for its own processor.
    cache = Path(SparkFiles.getRootDirectory(), "skillroute-models")
    offline = {"SKILLROUTE_MODEL_CACHE": str(cache), "HF_HUB_OFFLINE": "1"}
    command: list[str | Path] = [binary, "classify", source, "-o", output]
    command += ["--index", bundle / "index", "--model", bundle / "model", *options]
    threads = {"SKILLROUTE_THREADS": str(task.cpus() if task else 1)}
    subprocess.run(command, env=os.environ | offline | threads, check=True)
    return output


def classify_lines(lines: Iterable[bytes], options: list[str]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "partition.jsonl")
        with source.open("wb") as file:
            file.writelines(line + b"\n" for line in lines)
        with classify(source, options).open("rb") as routed:
            yield from (line.removesuffix(b"\n").decode() for line in routed)


def classify_batches(
    batches: Iterable[pa.RecordBatch], options: list[str]
) -> Iterator[pa.RecordBatch]:
    rest = iter(batches)
    if (first := next(rest, None)) is None:
        return
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "partition.parquet")
        with pq.ParquetWriter(source, first.schema) as writer:
            writer.write_batch(first)
            for batch in rest:
                writer.write_batch(batch)
        yield from pq.ParquetFile(classify(source, options)).iter_batches(batch_size=4096)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("input", help="the data set, at any path that Spark can read")
    parser.add_argument("output", help="a new folder, written in the same format")
    parser.add_argument("--format", choices=["parquet", "jsonl"], default="parquet")
    parser.add_argument("--index", required=True, help="the folder that `skillroute index` wrote")
    parser.add_argument("--model", required=True, help="the folder of that index's model")
    parser.add_argument("--binary", default=shutil.which("skillroute"), help="built for executors")
    args, options = parser.parse_known_args()
    if args.binary is None:
        parser.error("skillroute is not on PATH; name it with --binary")

    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, BUNDLE)
        # A Hugging Face snapshot is a folder of links.
        with tarfile.open(bundle, "w", dereference=True) as archive:
            archive.add(args.binary, "skillroute")
            archive.add(args.model, "model")
            archive.add(args.index, "index")
        with SparkSession.builder.appName("skillroute classify").getOrCreate() as spark:
            spark.sparkContext.addArchive(str(bundle))
            if args.format == "jsonl":
                # Lines stay unparsed, so every field keeps its spelling.
                lines = spark.read.text(args.input).selectExpr("cast(value as binary)")
                routed = lines.rdd.mapPartitions(
                    lambda rows: classify_lines((row[0] for row in rows), options)
                )
                routed.saveAsTextFile(args.output)
            else:
                rows = spark.read.parquet(args.input)
                added = StructType.fromDDL(ADDED_COLUMNS)
                assert isinstance(added, StructType)
                rows = rows.withColumnsRenamed({name: f"input_{name}" for name in added.names})
                rows.mapInArrow(
                    lambda batches: classify_batches(batches, options),
                    StructType(rows.schema.fields + added.fields),
                ).write.parquet(args.output)


if __name__ == "__main__":
    main()
