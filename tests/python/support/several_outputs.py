"""Data and comparisons that the tests of several outputs share."""

import numpy as np
from boosting import QUIET, mixed
from oracle import trees_of

import quickwood as qw

SMALL = {**QUIET, "num_leaves": 7, "max_bin": 31, "categorical_feature": [3]}
SHARED = {"multi_strategy": "multi_output_tree"}
REGRESSIONS = ["l2", "l1", "huber", "fair", "poisson", "quantile", "mape", "gamma", "tweedie"]
OBJECTIVES = [*REGRESSIONS, "binary", "cross_entropy"]


def targets(objective="l2", rows=600, seed=0, unknown=0.0):
    """Features, and three related columns of labels that the objective takes."""
    x, signal = mixed(rows, seed)
    rng = np.random.default_rng(seed + 100)
    y = np.column_stack([signal, x[:, 2] - x[:, 0], x[:, 5] * x[:, 6] + x[:, 0] - 1])
    y += 0.3 * rng.standard_normal(y.shape)
    if objective == "binary":
        y = (y > 0.3).astype(float)
    elif objective == "cross_entropy":
        y = 1 / (1 + np.exp(-y))
    elif objective in ("poisson", "gamma", "tweedie", "mape"):
        y = np.exp(y / 3) + 1
    y[rng.random(y.shape) < np.multiply(unknown, (1, 0, 2))] = np.nan
    return x, y


def train(params, x, y, rounds=4, **fields):
    return qw.train({**SMALL, **params}, qw.Dataset(x, y, **fields), rounds)


def trees_of_output(model, output):
    return trees_of(model)[output :: model.num_model_per_iteration()]


def last_metrics(params, x, y, valid, rounds=3):
    """The model, and its metrics on `valid`, which is the arguments of a Dataset."""
    rows, history = qw.Dataset(x, y), {}
    options = {"valid_sets": [qw.Dataset(**valid)], "callbacks": [qw.record_evaluation(history)]}
    model = qw.train({**SMALL, **params}, rows, rounds, **options)
    return model, {name: values[-1] for name, values in history["valid_0"].items()}
