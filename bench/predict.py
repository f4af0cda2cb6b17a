"""Time prediction with 500 trees of depth 8.

    python bench/predict.py --threads 2 quickwood lightgbm
    python bench/predict.py quickwood:cuda xgboost:cuda quickwood:cpu lightgbm:cpu

A contender is LIBRARY[:DEVICE]. Quickwood and LightGBM apply the same model, which Quickwood trains
unless --model names a file. XGBoost trains its own of the same size. Rows are in host memory,
except for the figures named on_gpu, which need CuPy. Each figure is the best of several calls.
"""

from __future__ import annotations

import argparse
import importlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import results
from contenders import Contender
from workloads import WORKLOADS, generate

Call = Callable[[Any], Any]
ROUNDS = 500
DEPTH = 8
ROWS = {"cpu": 100_000, "cuda": 10_000_000}
SHAP_ROWS = {"cpu": 256, "cuda": 50_000}


def model_text(options: argparse.Namespace, x: np.ndarray, y: np.ndarray) -> str:
    if options.model:
        return Path(options.model).read_text()
    quickwood = importlib.import_module("quickwood")
    task = WORKLOADS[options.workload]
    params = {"objective": task.task, "num_class": task.classes, "verbosity": -1}
    params |= {"num_leaves": 2**DEPTH, "max_depth": DEPTH}
    data = quickwood.Dataset(x, y, categorical_feature=list(task.categorical))
    return str(quickwood.train(params, data, ROUNDS).model_to_string())


def lightgbm_like(contender: Contender, text: str) -> tuple[Call, Call]:
    model = importlib.import_module(contender.library).Booster(model_str=text)
    params = {"num_threads": contender.threads, "device_type": contender.device}
    return (
        lambda rows: model.predict(rows, **params),
        lambda rows: model.predict(rows, pred_contrib=True, **params),
    )


def xgboost(contender: Contender, x: np.ndarray, y: np.ndarray) -> tuple[Call, Call]:
    library = importlib.import_module("xgboost")
    params = {"objective": "binary:logistic", "max_depth": DEPTH, "eta": 0.1}
    params |= {"device": contender.device, "nthread": contender.threads}
    model = library.train(params, library.QuantileDMatrix(x, y), ROUNDS)

    def predict(rows: Any) -> Any:
        # Given host rows, it would first build a DMatrix, which is slower than this upload.
        if contender.device == "cuda" and isinstance(rows, np.ndarray):
            return model.inplace_predict(importlib.import_module("cupy").asarray(rows)).get()
        return model.inplace_predict(rows)

    return predict, lambda rows: model.predict(library.DMatrix(rows), pred_contribs=True)


def seconds(call: Call, batches: list[Any], options: argparse.Namespace) -> float:
    """The least time that one pass over the batches took."""
    clock = time.process_time if options.cpu_time else time.perf_counter
    times = []
    for _ in range(options.repeats):
        start = clock()
        for rows in batches:
            result = call(rows)
        if hasattr(result, "__cuda_array_interface__"):
            importlib.import_module("cupy").cuda.runtime.deviceSynchronize()
        times.append(clock() - start)
    return min(times)


def measure(
    calls: tuple[Call, Call], device: str, x: np.ndarray, options: argparse.Namespace
) -> Iterator[tuple[str, float]]:
    def rate(call: Call, rows: Any) -> int:
        return round(len(rows) / seconds(call, [rows], options))

    predict, explain = calls
    yield "rows_per_s", rate(predict, x)
    if device == "cuda":
        on_gpu = importlib.import_module("cupy").asarray(x)
        yield "rows_per_s_on_gpu", rate(predict, on_gpu)
        yield "rows_per_s_on_gpu_float64", rate(predict, on_gpu.astype("float64"))
    else:
        singles = [x[i : i + 1] for i in range(min(len(x), 2000))]
        yield "one_row_us", round(1e6 * seconds(predict, singles, options) / len(singles), 1)
    yield "shap_rows_per_s", rate(explain, x[: options.shap_rows or SHAP_ROWS[device]])


def main() -> None:
    parser = results.new_parser(__doc__)
    parser.add_argument("contenders", nargs="+")
    parser.add_argument("--device", choices=list(ROWS), default="cpu", help="where none is named")
    parser.add_argument("--workload", choices=sorted(WORKLOADS), default="higgs")
    parser.add_argument("--model", help="a saved model for the workload's columns")
    parser.add_argument("--threads", type=int, default=results.n_cores())
    parser.add_argument("--train-rows", type=int, default=1_000_000)
    parser.add_argument("--rows", type=int, help=f"by default {ROWS}")
    parser.add_argument("--shap-rows", type=int, help=f"by default {SHAP_ROWS}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    options = parser.parse_args()

    workload = WORKLOADS[options.workload]
    train = generate(workload, options.train_rows, seed=0)
    text = model_text(options, *train)
    rows: dict[str, np.ndarray] = {}
    for library, _, named in (name.partition(":") for name in options.contenders):
        device = named or options.device
        contender = Contender(library, device, options.threads)
        if device not in rows:
            rows[device] = generate(workload, options.rows or ROWS[device], seed=1)[0]
        is_xgboost = library == "xgboost"
        calls = xgboost(contender, *train) if is_xgboost else lightgbm_like(contender, text)
        figures = dict(measure(calls, device, rows[device], options))
        print(library, device, figures, flush=True)
        setting = {"bench": "predict", "workload": options.workload, "threads": options.threads}
        who = {"library": library, "version": contender.version(), "device": device}
        results.record(
            options.results, {**setting, **who, "hardware": results.hardware(device), **figures}
        )


if __name__ == "__main__":
    main()
