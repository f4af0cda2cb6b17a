#!/bin/bash
# Measures all that docs/performance.md shows and this machine can, and writes its own copy of the
# page. `make bench` runs this, with the peers installed and the checkout's package importable.
#
#     bench/page.sh FOLDER cpu|cuda
set -u

folder=$(realpath -m "$1")
python=${PYTHON:-python3}
failed=
mkdir -p "$folder" && : >"$folder/results.jsonl" || exit

# One benchmark that cannot run here does not cost the others their results.
run() {
    echo "== $*"
    "$python" "bench/$1.py" "${@:2}" --results "$folder/results.jsonl" || failed="$failed $1"
}

# LightGBM's wheel has no CUDA code, so conda-forge's library goes into a copy of its package.
install_lightgbm_cuda() {
    local version=4.6.0
    [ -L "$folder/cuda/lightgbm/lib/lib_lightgbm.so" ] && return
    command -v micromamba >/dev/null && [ -z "${PYTHON:-}" ] &&
        micromamba create -qy -p "$folder/conda" -c conda-forge "liblightgbm=$version=cuda*" &&
        "$python" -m pip install -q --no-deps --target "$folder/cuda" "lightgbm==$version" &&
        ln -sf "$folder/conda/lib/lib_lightgbm.so" "$folder/cuda/lightgbm/lib/"
}

race_on_gpu() (
    contenders=(quickwood:repeats=3 xgboost falcata:quant_mode=stochastic:growth=leaves)
    if install_lightgbm_cuda; then
        export PYTHONPATH=$folder/cuda:${PYTHONPATH:-}
        export LD_LIBRARY_PATH=$folder/conda/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        contenders+=(lightgbm:growth=leaves)
    else
        echo "LightGBM's CUDA build is left out. Installing it needs micromamba and a network."
    fi
    run race --device cuda "${contenders[@]}"
    run race --device cuda --workloads higgs,epsilon,year --growth 31,1023 "${contenders[@]:0:2}"
    [ -z "$failed" ]
)

predictors=(quickwood:cpu lightgbm:cpu)
if [ "$2" = cuda ]; then
    race_on_gpu || failed="$failed race"
    run kernels
    run memory
    run sparse --device cuda quickwood
    predictors+=(quickwood:cuda xgboost:cuda)
fi
if [ "$(nproc)" -gt 2 ]; then
    run race --scale 0.05 --rounds 20 --growth leaves --limit 300 quickwood lightgbm
fi
run race --scale 0.02 --rounds 10 --growth leaves --limit 300 --threads 2 quickwood lightgbm
run predict "${predictors[@]}"
run sparse --rounds 50 quickwood lightgbm
run accuracy quickwood lightgbm xgboost

"$python" bench/report.py "$folder/results.jsonl" --into "$folder" || exit
[ -z "$failed" ] || { echo "These failed:$failed" >&2; exit 1; }
