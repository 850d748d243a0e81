#!/usr/bin/env bash
# Every reference vector, on the fastest kernel and on the least exact one; then the kernels on an
# emulated processor that has only AVX2.
set -euo pipefail
source .ci/tools.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for file in ../shared/data/reference-vectors/*.jsonl.gz; do
  gunzip -c "$file" >"$scratch/$(basename "$file" .gz)"
done
export REFERENCE_VECTORS=$scratch
cargo test --locked --test it -- --nocapture _matches_the_reference encoder::a_vector_is_the_same
SKILLROUTE_KERNEL=narrow SKILLROUTE_MODEL_CACHE=$scratch/models \
  cargo test --locked --test it -- --nocapture _matches_the_reference encoder::a_vector_is_the_same

if [ "$(uname -sm)" = "Linux x86_64" ]; then
  need_debian qemu-user
  CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="qemu-x86_64 -cpu Haswell" \
    cargo test --locked --lib encoder::kernels
fi
