"""Time SHAP interaction values and interventional values.

    python bench/explain.py --threads 1 --cpu-time quickwood xgboost shap
    python bench/explain.py --device cuda quickwood xgboost

A model is ROUNDSxLEAVES, grown best first, or ROUNDSxdDEPTH. Quickwood and the shap package explain
the same model, which shap reads through LightGBM, on its one thread. XGBoost trains its own of that
size, and has no interventional values. Rows are in host memory, and each figure is the best of
several calls, in rows a second.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator

import numpy as np
import results
from contenders import Contender
from workloads import WORKLOADS, generate

from predict import Call, seconds

ROWS = {"cpu": 512, "cuda": 20_000}


def size_of(model: str) -> tuple[int, int, int]:
    """The rounds, the leaves, and the depth or 0."""
    rounds, size = model.split("x")
    depth = int(size[1:]) if size.startswith("d") else 0
    return int(rounds), 2**depth if depth else int(size), depth


def xgboost_calls(
    contender: Contender, model: str, x: np.ndarray, y: np.ndarray
) -> Iterator[tuple[str, Call]]:
    library = importlib.import_module("xgboost")
    rounds, leaves, depth = size_of(model)
    params = {"objective": "reg:squarederror", "eta": 0.1, "max_depth": depth}
    params |= {"max_leaves": leaves, "grow_policy": "depthwise" if depth else "lossguide"}
    params |= {"min_child_weight": 20, "device": contender.device, "nthread": contender.threads}
    booster = library.train(params, library.QuantileDMatrix(x, y), rounds)
    yield (
        "interactions",
        lambda rows: booster.predict(library.DMatrix(rows), pred_interactions=True),
    )


def own_calls(
    contender: Contender, model: str, x: np.ndarray, y: np.ndarray, background: np.ndarray
) -> Iterator[tuple[str, Call]]:
    quickwood = importlib.import_module("quickwood")
    rounds, leaves, depth = size_of(model)
    place = {"device_type": contender.device, "num_threads": contender.threads}
    params = {"num_leaves": leaves, "max_depth": depth, "verbosity": -1, **place}
    booster = quickwood.train(params, quickwood.Dataset(x, y), rounds)
    if contender.library == "shap":
        theirs = importlib.import_module("lightgbm").Booster(model_str=booster.model_to_string())
        shap = importlib.import_module("shap")
        masker = shap.maskers.Independent(background, max_samples=len(background))
        explainer = shap.TreeExplainer(theirs, masker, feature_perturbation="interventional")
        yield "interventional", lambda rows: explainer.shap_values(rows, check_additivity=False)
        return
    yield "interactions", lambda rows: booster.predict(rows, pred_interactions=True, **place)
    options = {"pred_contrib": True, "background": background, **place}
    yield "interventional", lambda rows: booster.predict(rows, **options)


def main() -> None:
    parser = results.new_parser(__doc__)
    parser.add_argument("libraries", nargs="+", choices=["quickwood", "xgboost", "shap"])
    parser.add_argument("--device", choices=list(ROWS), default="cpu")
    parser.add_argument("--workload", choices=sorted(WORKLOADS), default="higgs")
    parser.add_argument("--models", default="100x31,100xd8,100x255")
    parser.add_argument("--threads", type=int, default=results.n_cores())
    parser.add_argument("--train-rows", type=int, default=100_000)
    parser.add_argument("--rows", type=int, help=f"by default {ROWS}")
    parser.add_argument("--background-rows", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    options = parser.parse_args()

    workload = WORKLOADS[options.workload]
    x, y = generate(workload, options.train_rows, seed=0)
    rows = generate(workload, options.rows or ROWS[options.device], seed=1)[0]
    for model in options.models.split(","):
        for library in options.libraries:
            contender = Contender(library, options.device, options.threads)
            if library == "xgboost":
                calls = xgboost_calls(contender, model, x, y)
            else:
                calls = own_calls(contender, model, x, y, x[: options.background_rows])
            rates = {
                name: round(len(rows) / seconds(call, [rows], options)) for name, call in calls
            }
            print(options.workload, model, library, options.device, rates, flush=True)
            setting = {"bench": "explain", "workload": options.workload, "model": model}
            who = {"library": library, "version": contender.version(), "device": options.device}
            where = {"hardware": results.hardware(options.device), "threads": options.threads}
            results.record(options.results, {**setting, **who, **where, **rates})


if __name__ == "__main__":
    main()
