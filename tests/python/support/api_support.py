"""Small data and comparisons for the tests of the Python package."""

import numpy as np

import quickwood

QUIET = {"verbosity": -1, "num_threads": 1}


def regression(n_rows=600, n_columns=5, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return X, X[:, 0] + X[:, 1] * X[:, 2]


def classes(n_classes, n_rows=900, seed=0):
    X, y = regression(n_rows, seed=seed)
    noisy = y + np.random.default_rng(seed + 100).normal(size=n_rows) / 2
    return X, np.digitize(noisy, np.linspace(-1, 1, n_classes + 1)[1:-1])


def fit(data, label, rounds=4, params=(), **options):
    dataset = quickwood.Dataset(data, label, **options)
    return quickwood.train({**QUIET, "num_leaves": 7, **dict(params)}, dataset, rounds)


def trees(booster):
    """The model's trees as text, which is equal only if every bit is."""
    text = booster.model_to_string(num_iteration=-1)
    block = text[text.index("Tree=0") : text.index("end of trees")]
    assert "split_feature=\n" not in block.split("Tree=1")[0], "the first tree has no split"
    return block
