"""Time prediction with 500 trees of depth 8, and print one JSON line per figure.

    python predict.py --device cpu --threads 2 quickwood lightgbm
    python predict.py --device cuda quickwood xgboost

Quickwood and LightGBM apply the same model, which Quickwood trains unless --model names a file.
XGBoost trains its own of the same size. Rows are in host memory, except for the figures named
on_gpu, which need CuPy. Each figure is the best of several calls after one that is not timed.
"""

from __future__ import annotations

import argparse
import importlib
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from workloads import WORKLOADS, generate

Call = Callable[[Any], Any]
ROUNDS = 500
DEPTH = 8


def model_text(options: argparse.Namespace, x: np.ndarray, y: np.ndarray) -> str:
    if options.model:
        return Path(options.model).read_text()
    quickwood = importlib.import_module("quickwood")
    task = WORKLOADS[options.workload]
    params = {"objective": task.task, "num_class": task.classes, "verbosity": -1}
    params |= {"num_leaves": 2**DEPTH, "max_depth": DEPTH, "device_type": options.device}
    data = quickwood.Dataset(x, y, categorical_feature=list(task.categorical))
    return str(quickwood.train(params, data, ROUNDS).model_to_string())


def lightgbm_like(name: str, text: str, options: argparse.Namespace) -> tuple[Call, Call]:
    model = importlib.import_module(name).Booster(model_str=text)
    params: dict[str, Any] = {"num_threads": options.threads}
    if name == "quickwood":
        params["device_type"] = options.device
    return (
        lambda rows: model.predict(rows, **params),
        lambda rows: model.predict(rows, pred_contrib=True, **params),
    )


def xgboost(x: np.ndarray, y: np.ndarray, options: argparse.Namespace) -> tuple[Call, Call]:
    library = importlib.import_module("xgboost")
    params = {"objective": "binary:logistic", "max_depth": DEPTH, "eta": 0.1}
    params |= {"device": options.device, "nthread": options.threads}
    model = library.train(params, library.QuantileDMatrix(x, y), ROUNDS)
    return (
        model.inplace_predict,
        lambda rows: model.predict(library.DMatrix(rows), pred_contribs=True),
    )


def seconds(call: Call, batches: list[Any], options: argparse.Namespace) -> float:
    """The least time that one pass over the batches took."""
    clock = time.process_time if options.cpu_time else time.perf_counter
    call(batches[0])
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
    predict: Call, explain: Call, x: np.ndarray, options: argparse.Namespace
) -> Iterator[tuple[str, float]]:
    def rate(call: Call, rows: Any) -> int:
        return round(len(rows) / seconds(call, [rows], options))

    yield "rows_per_s", rate(predict, x)
    if options.device == "cuda":
        on_gpu = importlib.import_module("cupy").asarray(x)
        yield "rows_per_s_on_gpu", rate(predict, on_gpu)
        yield "rows_per_s_on_gpu_float64", rate(predict, on_gpu.astype("float64"))
    else:
        singles = [x[i : i + 1] for i in range(min(len(x), 2000))]
        yield "one_row_us", round(1e6 * seconds(predict, singles, options) / len(singles), 1)
    yield "shap_rows_per_s", rate(explain, x[: options.shap_rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("libraries", nargs="+", choices=["quickwood", "lightgbm", "xgboost"])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--workload", choices=sorted(WORKLOADS), default="higgs")
    parser.add_argument("--model", help="a saved model for the workload's columns")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--train-rows", type=int, default=1_000_000)
    parser.add_argument("--rows", type=int, help="100,000 on the CPU and 10 million on the GPU")
    parser.add_argument("--shap-rows", type=int, help="256 on the CPU and 100,000 on the GPU")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    options.rows = options.rows or (10_000_000 if on_gpu else 100_000)
    options.shap_rows = options.shap_rows or (100_000 if on_gpu else 256)

    workload = WORKLOADS[options.workload]
    train = generate(workload, options.train_rows, seed=0)
    x = generate(workload, options.rows, seed=1)[0]
    text = model_text(options, *train)
    for name in options.libraries:
        calls = (
            xgboost(*train, options) if name == "xgboost" else lightgbm_like(name, text, options)
        )
        for figure, value in measure(*calls, x, options):
            print(
                json.dumps({"library": name, "device": options.device, figure: value}), flush=True
            )


if __name__ == "__main__":
    main()
