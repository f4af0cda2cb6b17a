"""Time a round on higgs with each objective, metric and option, against a plain one.

    python bench/options.py --device cuda
    python bench/options.py --device cpu --scale 0.02 --only goss,dart

Prints a Markdown table. The plain round is binary, with 255 leaves and no metric. A metric is
computed on the training rows in every round. Objectives other than binary get labels of their own
kind, and so grow other trees.
"""

from __future__ import annotations

import argparse
import re
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from workloads import WORKLOADS, generate, query_sizes, signal

import quickwood

Params = dict[str, Any]
HIGGS = WORKLOADS["higgs"]
PLAIN = {
    "objective": "binary",
    "metric": "none",
    "num_leaves": 255,
    "min_data_in_leaf": 1,
    "min_sum_hessian_in_leaf": 1,
    "lambda_l2": 1,
    "verbosity": -1,
}
N_CLASSES = 3


@dataclass(frozen=True)
class Case:
    name: str
    params: Params = field(default_factory=dict)
    labels: str = "binary"
    warm_rounds: int = 2
    rounds: int = 10
    validates: bool = False


def objective(name: str, labels: str) -> Case:
    n_classes = N_CLASSES if labels == "classes" else 1
    suffix = f" ({N_CLASSES} trees)" if n_classes > 1 else ""
    return Case(f"objective={name}{suffix}", {"objective": name, "num_class": n_classes}, labels)


def metric(name: str, trained: str = "binary", labels: str = "binary") -> Case:
    params = {**objective(trained, labels).params, "metric": name}
    suffix = "" if trained == "binary" else f" (with {trained})"
    return Case(f"metric={name}{suffix}", params, labels, rounds=6)


def option(**params: Any) -> Case:
    return Case(" ".join(f"{key}={value}" for key, value in params.items()), params)


def monotone(method: str, **others: Any) -> Case:
    constraints = [(1, 0, 0, -1)[column % 4] for column in range(HIGGS.columns)]
    params = {"monotone_constraints": constraints, "monotone_constraints_method": method}
    rounds = 4 if method == "advanced" else 100  # later trees narrow more ranges
    name = ", ".join(["monotone_constraints", method, *others])
    return Case(name, params | others, warm_rounds=1, rounds=rounds)


def per_column(name: str, value: float) -> Case:
    return Case(name, {name: [value] * HIGGS.columns}, rounds=6)


CASES = [
    Case("plain"),
    *(objective(name, "real") for name in ("regression", "regression_l1", "huber", "fair")),
    *(objective(name, "real") for name in ("quantile", "mape")),
    *(objective(name, "positive") for name in ("poisson", "gamma", "tweedie")),
    *(objective(name, "binary") for name in ("cross_entropy", "cross_entropy_lambda")),
    *(objective(name, "classes") for name in ("multiclass", "multiclassova")),
    *(objective(name, "grades") for name in ("lambdarank", "rank_xendcg")),
    *map(metric, ("binary_logloss", "binary_error", "auc", "average_precision", "l2", "rmse")),
    *map(metric, ("l1", "quantile", "huber", "fair", "poisson", "mape", "tweedie", "r2")),
    *map(metric, ("cross_entropy", "cross_entropy_lambda", "kullback_leibler")),
    *(metric(name, "gamma", "positive") for name in ("gamma", "gamma_deviance")),
    *(metric(name, "multiclass", "classes") for name in ("multi_logloss", "multi_error", "auc_mu")),
    *(metric(name, "lambdarank", "grades") for name in ("ndcg", "map")),
    Case("a validation set of a tenth, with auc", {"metric": "auc"}, validates=True),
    option(bagging_fraction=0.5, bagging_freq=1),
    option(pos_bagging_fraction=0.3, neg_bagging_fraction=0.7, bagging_freq=1),
    Case("data_sample_strategy=goss", {"data_sample_strategy": "goss"}, warm_rounds=11),
    option(feature_fraction=0.5),
    option(feature_fraction_bynode=0.5),
    option(extra_trees=True),
    option(use_quantized_grad=True),
    option(use_quantized_grad=True, quant_train_renew_leaf=True),
    option(gradient_bits=40),
    option(exact_leaf_counts=True),
    option(path_smooth=10),
    option(max_delta_step=1),
    option(lambda_l1=1),
    *map(monotone, ("basic", "intermediate", "advanced")),
    monotone("intermediate", lambda_l1=1),
    monotone("intermediate", max_delta_step=1),
    monotone("intermediate", path_smooth=10),
    monotone("intermediate", feature_contri=[1, 0.5] * (HIGGS.columns // 2)),
    Case("interaction_constraints", {"interaction_constraints": [[*range(14)], [*range(7, 28)]]}),
    option(cegb_penalty_split=1e-7),
    per_column("cegb_penalty_feature_coupled", 10),
    per_column("cegb_penalty_feature_lazy", 1e-5),
    option(boosting="rf", bagging_fraction=0.63, bagging_freq=1),
    Case("boosting=dart, rounds 1 to 100", {"boosting": "dart"}, warm_rounds=0, rounds=100),
    Case("linear_tree=True", {"linear_tree": True}, rounds=100),
]


class Data:
    """The rows, binned once, with each kind of label."""

    def __init__(self, rows: int, device: str) -> None:
        self.x, binary = generate(HIGGS, rows, 1)
        noise = np.random.default_rng(0).standard_normal(rows, dtype=np.float32)
        real = signal(HIGGS, self.x, 0) + noise
        self.labels = {
            "binary": binary,
            "real": real,
            "positive": np.exp(real / 2),
            "classes": (real > -0.6).astype(np.float32) + (real > 0.6),
            "grades": np.clip(np.floor(real + 0.5), 0, 4),
        }
        self.params = {**PLAIN, "device_type": device}
        self.binned = quickwood.Dataset(self.x, binary, params=self.params).construct()
        self.binned.set_group(query_sizes(rows))

    def dataset(self, case: Case) -> quickwood.Dataset:
        if "linear_tree" in case.params:
            params = {**self.params, **case.params}
            return quickwood.Dataset(self.x, self.labels[case.labels], params=params)
        return self.binned.set_label(self.labels[case.labels])


def measure(case: Case, data: Data) -> tuple[float, int]:
    """Return the milliseconds of a round, and the leaves of the last tree."""
    dataset = data.dataset(case)
    booster = quickwood.Booster({**data.params, **case.params}, dataset)
    if case.validates:
        rows = len(data.x) // 10
        booster.add_valid(dataset.create_valid(data.x[:rows], data.labels["binary"][:rows]), "held")

    def train(rounds: int) -> None:
        for _ in range(rounds):
            booster.update()
            if "metric" in case.params:
                (booster.eval_valid if case.validates else booster.eval_train)()

    train(case.warm_rounds)
    start = time.perf_counter()
    train(case.rounds)
    seconds = time.perf_counter() - start
    text = booster.model_to_string(start_iteration=booster.current_iteration() - 1)
    return 1000 * seconds / case.rounds, int(re.findall(r"num_leaves=(\d+)", text)[-1])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--scale", type=float, default=1, help="share of higgs's rows")
    parser.add_argument("--only", default="", help="parts of the names of the cases to run")
    args = parser.parse_args()
    data = Data(int(HIGGS.rows * args.scale), args.device)
    plain = min(measure(CASES[0], data) for _ in range(2))
    print("| Option | ms a round | Against plain | Leaves |\n|---|--:|--:|--:|")
    for case in CASES:
        if case is CASES[0] or any(part in case.name for part in args.only.split(",")):
            cost, leaves = plain if case is CASES[0] else measure(case, data)
            print(f"| {case.name} | {cost:.2f} | {cost / plain[0]:.2f} | {leaves} |", flush=True)


if __name__ == "__main__":
    main()
