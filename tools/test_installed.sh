#!/bin/sh
# Installs this system's wheel into the current Python, and tests it: the command, the models that
# tests/packaging/records.py wrote on Linux, and the main tests. On Windows, run it in Git's bash.
#
#     tools/test_installed.sh FOLDER_OF_WHEELS FOLDER_OF_RECORDS
set -eu
export PYTHONUTF8=1 # the tests read and write their own files as UTF-8
python -m pip install --quiet -r tests/packaging/main.txt polars
python -m pip install --quiet --no-index --find-links "$1" --only-binary :all: quickwood
python -m quickwood info
quickwood --version
python tests/packaging/records.py check "$2" 300
python -m pytest -q --timeout 900 @tests/packaging/main-tests.txt
