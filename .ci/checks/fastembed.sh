#!/usr/bin/env bash
# The fastembed feature, on ONNX Runtime from its makers' package.
set -euo pipefail
source .ci/tools.sh
need_python onnx onnxruntime huggingface_hub

ORT_DYLIB_PATH=$(python -c '
import pathlib, onnxruntime
print(next(pathlib.Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.*")))')
ONNX_MODEL=$(python -c '
from huggingface_hub import snapshot_download
files = ["*.json", "onnx/model.onnx", "onnx/model_quantized.onnx"]
print(snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=files))')
export ORT_DYLIB_PATH ONNX_MODEL

# This replaces the debug binary, so build the plain one again for the checks that follow.
trap 'cargo build --locked --quiet' EXIT
cargo clippy --locked --all-targets --features fastembed -- -D warnings
cargo test --locked --features fastembed --test it encoder::onnx -- --include-ignored --nocapture
