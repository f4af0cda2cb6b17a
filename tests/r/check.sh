#!/bin/sh
# Runs CRAN's checks on the tarball in dist/, except those that need a network or LaTeX, and fails
# on an error, a warning or an unexpected note. It leaves the package installed in build/r/quickwood.Rcheck.
set -eu
cd "$(dirname "$0")/../../build/r"
version=$(sed -n 's/^Version: //p' quickwood/DESCRIPTION)

# The search for cycles among dependencies reads a repository's index, so it gets an empty one.
mkdir -p repository/src/contrib
: >repository/src/contrib/PACKAGES
echo "options(repos = c(CRAN = 'file://$PWD/repository'))" >profile.R
export R_PROFILE_USER="$PWD/profile.R"
export _R_CHECK_CRAN_INCOMING_REMOTE_=false _R_CHECK_SYSTEM_CLOCK_=false
export _R_CHECK_EXAMPLE_TIMING_THRESHOLD_=600 # a busy machine must not make a note

R CMD check --as-cran --no-manual "../../dist/quickwood_$version.tar.gz"
grep -Eq '^Status: (OK|[0-9]+ NOTEs?)$' quickwood.Rcheck/00check.log
Rscript ../../tests/r/notes.R quickwood.Rcheck/00check.log

# The tests' Makevars let the compiler fuse multiplies and adds, which no file may leave it to do.
objdump --disassemble quickwood.Rcheck/quickwood/libs/quickwood.so >instructions.txt
if grep -E '[[:space:]](vfn?m(add|sub)|fn?m(add|sub|la|ls)[[:space:]])' instructions.txt; then
    echo "The package holds fused multiply-adds" >&2
    exit 1
fi
