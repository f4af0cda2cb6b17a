#!/bin/sh
# Runs the fuzzers of a build, or those named, each for some seconds of processor time. What they
# find interesting stays in the build folder, so the next run goes on from there; so does any input
# that fails.
#
#     tools/fuzz.sh BUILD_FOLDER SECONDS [NAME...]
set -eu
build=$1
seconds=$2
shift 2
# shellcheck disable=SC2046
[ $# -gt 0 ] || set -- $(basename -s .c tests/fuzz/fuzz_*.c | cut -c 6-)

# Nothing once the process has ended.
processor_seconds() {
    awk -v ticks="$(getconf CLK_TCK)" '$3 != "Z" { print int(($14 + $15) / ticks) }' \
        "/proc/$1/stat" 2>/dev/null || true
}

words_for() {
    cat tests/fuzz/words/numbers.txt
    [ ! -f "tests/fuzz/words/$1.txt" ] || cat "tests/fuzz/words/$1.txt"
    [ "$1" = params ] || return 0
    sed -n 's/^QW_PARAM(\([a-z0-9_]*\),.*/" \1=1 "/p' src/params/params.def
    grep -o '{"[a-z0-9_]*"' src/params/table.c | cut -c 2-
}

for name; do
    corpus=$build/corpus/$name
    mkdir -p "$corpus"
    [ ! -d "tests/fuzz/seeds/$name" ] || cp "tests/fuzz/seeds/$name"/* "$corpus"
    [ "$name" != dataset ] || cp tests/fixtures/*/*.bin "$corpus"
    words_for "$name" >"$build/$name.dict"
    "$build/fuzz_$name" -dict="$build/$name.dict" -len_control=0 -timeout=120 \
        -artifact_prefix="$build/$name-" "$corpus" 2>"$build/$name.log" &
    fuzzer=$!
    trap 'kill $fuzzer' EXIT
    trap 'exit 1' INT TERM
    # libFuzzer's own limit goes by the clock, which says little on a busy machine.
    while used=$(processor_seconds $fuzzer) && [ -n "$used" ] && [ "$used" -lt "$seconds" ]; do
        sleep 1
    done
    [ -z "$used" ] || kill -USR1 $fuzzer
    trap - EXIT
    wait $fuzzer || { tail -n 60 "$build/$name.log"; exit 1; }
    echo "$name, $used s: $(grep -o '^#.* corp: [0-9]*' "$build/$name.log" | tail -n 1)"
done
