#!/bin/sh
# Runs the GPU tests against a wheel on a real card: with its machine code, its oldest PTX, and the
# shared memory of small and of common cards. The tests compare the GPU's trees with the CPU's, so
# all are equal. Needs the tests' packages, but no network. A wheel's machine code for other cards
# cannot run here; `make test-gpu-families` tests what their compilers make.
#
#     tools/test_wheel_on_gpu.sh WHEEL [PYTEST ARGUMENTS...]
set -eu
python=${PYTHON:-python3}
site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
"$python" -m pip install --quiet --no-index --no-deps --target "$site" "$1"
shift

unset QUICKWOOD_LIBRARY
export PYTHONPATH="$site${PYTHONPATH:+:$PYTHONPATH}" PATH="$site/bin:$PATH" QUICKWOOD_TEST_GPU=real
status=0
for way in QUICKWOOD_PTX=0 QUICKWOOD_PTX=60 QUICKWOOD_SHARED_KB=48 QUICKWOOD_SHARED_KB=99; do
    echo "== $way"
    env "$way" "$python" -m quickwood info | grep '^GPU'
    env "$way" "$python" -m pytest -q -m "gpu and not emulator" "$@" || status=1
done
exit $status
