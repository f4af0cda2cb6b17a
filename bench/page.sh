#!/bin/bash
# Measures all that docs/performance.md shows and this machine can, and writes its own copy of the
# page. `make bench` runs this, with the peers installed and the checkout's package importable.
#
#     bench/page.sh FOLDER cpu|cuda [PART...]
#
# Naming parts measures only those, and keeps the folder's other results.
set -u

folder=$(realpath -m "$1")
device=$2
parts=("${@:3}")
python=${PYTHON:-python3}
failed=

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

# In a subshell, so that the other parts get the wheel's LightGBM.
measure_race() (
    failed=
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

measure_cpu() {
    if [ "$(nproc)" -gt 2 ]; then
        run race --scale 0.05 --rounds 20 --growth leaves --limit 300 quickwood lightgbm
    fi
    run race --scale 0.02 --rounds 10 --growth leaves --limit 300 --threads 2 \
        quickwood:repeats=3 lightgbm
}

all_parts=(cpu predict explain sparse accuracy)
predictors=(quickwood:cpu lightgbm:cpu)
if [ "$device" = cuda ]; then
    all_parts=(jobs race kernels memory options "${all_parts[@]}")
    predictors+=(quickwood:cuda xgboost:cuda)
fi
for part in "${parts[@]}"; do
    if [[ " ${all_parts[*]} " != *" $part "* ]]; then
        echo "There is no part '$part' on this machine. Choose from: ${all_parts[*]}" >&2
        exit 2
    fi
done
mkdir -p "$folder" || exit
if [ ${#parts[@]} = 0 ]; then
    parts=("${all_parts[@]}")
    rm -f "$folder/results.jsonl"
fi
touch "$folder/results.jsonl" || exit

for part in "${parts[@]}"; do
    case $part in
    jobs) run jobs --device cuda quickwood:repeats=3 xgboost falcata:quant_mode=stochastic ;;
    race) measure_race || failed="$failed race" ;;
    kernels | memory) run "$part" ;;
    options) "$python" bench/options.py --device cuda | tee "$folder/options.md" ;;
    cpu) measure_cpu ;;
    predict) run predict "${predictors[@]}" ;;
    explain)
        [ "$device" = cpu ] || run explain --device cuda quickwood xgboost
        run explain --threads 1 --cpu-time quickwood xgboost shap
        ;;
    sparse)
        [ "$device" = cpu ] || run sparse --device cuda quickwood
        run sparse --rounds 50 quickwood lightgbm
        ;;
    accuracy) run accuracy quickwood lightgbm xgboost ;;
    esac
done

"$python" bench/report.py "$folder/results.jsonl" --into "$folder" || exit
[ -z "$failed" ] || { echo "These failed:$failed" >&2; exit 1; }
