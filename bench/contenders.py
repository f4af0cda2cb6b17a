"""The same training job, put to each library in its own terms, and the scores of its result.

A growth is `leaves` (255 leaves, best first), a number of leaves, or `depth` (to depth 8, which is
the fast path of XGBoost and CatBoost).
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from workloads import Workload, query_sizes

Predictor = Callable[[np.ndarray], np.ndarray]
Trainer = Callable[[str, int], Predictor]  # takes the growth and the number of rounds


@dataclass(frozen=True)
class Contender:
    """XGBoost, CatBoost, or any module with LightGBM's API."""

    library: str
    device: str
    threads: int = 0
    options: dict[str, Any] = field(default_factory=dict)

    def prepare(self, workload: Workload, x: np.ndarray, y: np.ndarray) -> Trainer:
        """Bins the data."""
        others = {"xgboost": prepare_xgboost, "catboost": prepare_catboost}
        return others.get(self.library, prepare_lightgbm_like)(self, workload, x, y)

    def version(self) -> str:
        return str(importlib.import_module(self.library).__version__)


def leaves_of(growth: str) -> int:
    return {"leaves": 255, "depth": 256}.get(growth) or int(growth)


def groups_of(workload: Workload, y: np.ndarray) -> np.ndarray | None:
    return query_sizes(len(y)) if workload.task == "ranking" else None


def lightgbm_params(contender: Contender, workload: Workload, growth: str) -> dict[str, Any]:
    """The limits on a leaf are XGBoost's defaults, since it has no limit on a leaf's rows."""
    return {
        "objective": "lambdarank" if workload.task == "ranking" else workload.task,
        "num_class": workload.classes,
        "device_type": contender.device,
        "num_threads": contender.threads,
        "learning_rate": 0.1,
        "num_leaves": leaves_of(growth),
        "max_depth": 8 if growth == "depth" else -1,
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 1,
        "lambda_l2": 1,
        "verbose": -1,
        **workload.params,
        **contender.options,
    }


def lightgbm_dataset(contender: Contender, workload: Workload, x: np.ndarray, y: np.ndarray) -> Any:
    data = importlib.import_module(contender.library).Dataset(
        x,
        y,
        group=groups_of(workload, y),
        categorical_feature=list(workload.categorical) or "auto",
        params=lightgbm_params(contender, workload, "leaves"),
    )
    return data.construct()


def prepare_lightgbm_like(
    contender: Contender, workload: Workload, x: np.ndarray, y: np.ndarray
) -> Trainer:
    library = importlib.import_module(contender.library)
    data = lightgbm_dataset(contender, workload, x, y)

    def train(growth: str, rounds: int) -> Predictor:
        model = library.train(lightgbm_params(contender, workload, growth), data, rounds)
        return cast(Predictor, model.predict)

    return train


def prepare_xgboost(
    contender: Contender, workload: Workload, x: np.ndarray, y: np.ndarray
) -> Trainer:
    import xgboost

    objectives = {
        "binary": "binary:logistic",
        "regression": "reg:squarederror",
        "multiclass": "multi:softprob",
        "ranking": "rank:ndcg",
    }
    params = {
        "objective": objectives[workload.task],
        "device": contender.device,
        "nthread": contender.threads,
        "eta": 0.1,
        "colsample_bytree": workload.params.get("feature_fraction", 1),
        "verbosity": 0,
        **({"num_class": workload.classes} if workload.classes > 1 else {}),
        **contender.options,
    }
    if contender.device == "cuda":  # XGBoost bins on the GPU only when the data is already there
        x = importlib.import_module("cupy").asarray(x)
    data = xgboost.QuantileDMatrix(
        x,
        y,
        group=groups_of(workload, y),
        feature_types=["c" if c in workload.categorical else "q" for c in range(workload.columns)],
        enable_categorical=True,
        nthread=contender.threads,
    )

    def train(growth: str, rounds: int) -> Predictor:
        shape: dict[str, Any] = {"max_depth": 8}
        if growth != "depth":
            shape = {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": leaves_of(growth)}
        return cast(Predictor, xgboost.train(shape | params, data, rounds).inplace_predict)

    return train


def prepare_catboost(
    contender: Contender, workload: Workload, x: np.ndarray, y: np.ndarray
) -> Trainer:
    """Symmetric trees of depth 8, whatever the growth; categories go in as numbers, for speed."""
    import catboost

    losses = {
        "binary": "Logloss",
        "regression": "RMSE",
        "multiclass": "MultiClass",
        "ranking": "YetiRank",
    }
    params = {
        "loss_function": losses[workload.task],
        "task_type": "GPU" if contender.device == "cuda" else "CPU",
        "thread_count": contender.threads or -1,
        "boosting_type": "Plain",
        "learning_rate": 0.1,
        "depth": 8,
        "border_count": 254,
        "logging_level": "Silent",
        "allow_writing_files": False,
        **contender.options,
    }
    sizes = groups_of(workload, y)
    group = None if sizes is None else np.repeat(np.arange(len(sizes)), sizes)
    data = catboost.Pool(x, y, group_id=group)
    data.quantize(border_count=254)
    kind = "Probability" if workload.task == "multiclass" else "RawFormulaVal"

    def train(_: str, rounds: int) -> Predictor:
        model = catboost.CatBoost({**params, "iterations": rounds}).fit(data)
        return lambda rows: model.predict(rows, prediction_type=kind)

    return train


def quality(task: str, y: np.ndarray, prediction: np.ndarray) -> tuple[str, float]:
    """The name of the task's usual metric, and its value."""
    from sklearn import metrics

    if task == "binary":
        return "AUC", float(metrics.roc_auc_score(y, prediction))
    if task == "multiclass":
        return "accuracy", float(np.mean(prediction.argmax(axis=1) == y))
    if task == "regression":
        return "RMSE", float(np.sqrt(np.mean((prediction - y) ** 2)))
    cuts = np.cumsum(query_sizes(len(y)))[:-1]
    queries = zip(np.split(2**y - 1, cuts), np.split(prediction, cuts), strict=True)
    scores = [metrics.ndcg_score([g], [p], k=10) for g, p in queries if len(g) > 1]
    return "NDCG@10", float(np.mean(scores))
