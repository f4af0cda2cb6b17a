"""Data and comparisons that the tests of the boosting loop share."""

import numpy as np
import pytest
from oracle import AS_LIGHTGBM, STRUCTURE, assert_same_trees, exact_objective, trees_of

import quickwood

QUIET = {"verbosity": -1, "num_threads": 1, "device_type": "cpu", "force_row_wise": True}
SHAPE = tuple(key for key in STRUCTURE if key not in ("leaf_value", "decision_type"))


def both():
    """The two libraries. A machine without LightGBM skips the test."""
    return quickwood, pytest.importorskip("lightgbm")


def plain(rows=2000, columns=5, seed=0):
    x = np.random.default_rng(seed).standard_normal((rows, columns))
    return x, x[:, 0] + x[:, 1] * x[:, 2]


def mixed(rows=3000, seed=0):
    """Eight float32 columns: 1 has gaps, 3 holds categories and 4 is mostly zero."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 8)).astype(np.float32)
    x[:, 3] = rng.integers(0, 12, rows)
    x[rng.random(rows) < 0.8, 4] = 0
    y = x[:, 0] + x[:, 1] * x[:, 2] + np.sin(x[:, 3]) + x[:, 4] + 0.5 * rng.standard_normal(rows)
    x[rng.random(rows) < 0.1, 1] = np.nan
    return x, y


def labelled(objective, y):
    """The parameters and Dataset arguments with which `objective` learns the real number y."""
    params, fields = {"objective": objective}, {"label": y + 3}
    if objective == "binary":
        fields["label"] = y > 0.5
    elif objective in ("multiclass", "multiclassova"):
        params["num_class"], fields["label"] = 3, np.digitize(y, (-0.5, 0.8))
    elif objective in ("lambdarank", "rank_xendcg"):
        fields = {"label": np.digitize(y, (0, 1, 2)), "group": [20] * (len(y) // 20)}
    return params, fields


def start(library, params, x, label, **fields):
    """A Booster that has not trained yet."""
    params = {**QUIET, **AS_LIGHTGBM, "enable_bundle": False, **params}
    dataset = library.Dataset(x, label, params=params, free_raw_data=False, **fields)
    return library.Booster(params, dataset)


def fit(library, params, x, label, rounds=10, fobj=None, **fields):
    return advance(start(library, params, x, label, **fields), rounds, fobj)


def advance(booster, rounds, fobj=None):
    for _ in range(rounds):
        booster.update(fobj=fobj)
    return booster


def whole_numbers(scores, dataset):
    """Derivatives that both libraries sum exactly."""
    return exact_objective("regression" if scores.ndim == 1 else "multiclass")(scores, dataset)


def numbers(tree, key):
    return np.array(tree[key].split(), float)


def assert_identical(ours, theirs):
    assert_same_trees(ours, theirs, (*STRUCTURE, "shrinkage"))
    assert max(int(tree["num_leaves"]) for tree in trees_of(ours)) > 1


def assert_alike(ours, theirs, tolerance, keys=("leaf_value",)):
    """The same splits and counts, and values within `tolerance` of the tree's largest."""
    assert_same_trees(ours, theirs, SHAPE)
    assert trees_of(ours)
    for number, (a, b) in enumerate(zip(trees_of(ours), trees_of(theirs), strict=True)):
        assert float(a["shrinkage"]) == pytest.approx(float(b["shrinkage"]), rel=1e-5)
        for key in keys:
            expected = numbers(b, key)
            margin = tolerance * np.abs(expected).max(initial=0)
            np.testing.assert_allclose(
                numbers(a, key), expected, 0, margin, True, f"{key} {number}"
            )


def assert_rises_with_first_column(booster, x):
    sweep = np.repeat(x[:200], 100, axis=0)
    sweep[:, 0] = np.tile(np.linspace(-3.5, 3.5, 100), 200)
    steps = np.diff(booster.predict(sweep).reshape(200, 100))
    assert steps.min() >= 0 < steps.max()


def squared_error(booster, x, y):
    return np.mean((booster.predict(x) - y) ** 2)
