#!/bin/sh
# Runs each fuzzer of a build for some seconds. What they find interesting stays in the build
# folder, so the next run goes on from there; so does any input that fails.
#
#     tools/fuzz.sh BUILD_FOLDER SECONDS
set -eu
for source in tests/fuzz/fuzz_*.c; do
    program=$(basename "$source" .c)
    name=${program#fuzz_}
    corpus=$1/corpus/$name
    mkdir -p "$corpus"
    [ ! -d "tests/fuzz/seeds/$name" ] || cp "tests/fuzz/seeds/$name"/* "$corpus"
    [ "$name" != dataset ] || cp tests/fixtures/*/*.bin "$corpus"
    if ! "$1/$program" -max_total_time="$2" -artifact_prefix="$1/$name-" "$corpus" \
        2>"$1/$name.log"; then
        tail -n 60 "$1/$name.log"
        exit 1
    fi
    echo "$name: $(tail -n 1 "$1/$name.log")"
done
