#!/bin/sh
# Fuzzes each target in turn: run.sh SECONDS [TARGET...]
# Inputs worth keeping gather in corpus/TARGET. One that fails is saved there as crash-*.
set -eu
cd "$(dirname "$0")"
seconds=$1
shift
[ $# -gt 0 ] || set -- $(ls src/bin | sed 's/\.rs$//')

RUSTFLAGS=-Cpasses=sancov-module
for option in level=4 inline-8bit-counters pc-table trace-compares; do
    RUSTFLAGS="$RUSTFLAGS -Cllvm-args=-sanitizer-coverage-$option"
done
export RUSTFLAGS

for target; do
    mkdir -p "corpus/$target"
    # With a target named, build scripts are left without the flags.
    cargo run --locked --target "$(rustc --print host-tuple)" --bin "$target" -- "corpus/$target" \
        -dict=words.dict -artifact_prefix="corpus/$target/" -max_len=1024 -timeout=30 \
        -max_total_time="$seconds"
done
