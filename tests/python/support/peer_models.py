"""Small models of every kind, trained by either library on the same awkward rows."""

import functools

import numpy as np

N_ROWS = 1200
CATEGORICAL = [5, 6]
KINDS = {
    "regression": {},
    "sqrt": {"reg_sqrt": True},
    "poisson": {"objective": "poisson"},
    "binary": {"objective": "binary", "sigmoid": 0.7},
    "multiclass": {"objective": "multiclass", "num_class": 3},
    "ova": {"objective": "multiclassova", "num_class": 3},
    "xentlambda": {"objective": "cross_entropy_lambda"},
    "ranking": {"objective": "lambdarank"},
    "custom": {"objective": lambda scores, data: (scores - data.get_label(), np.ones(N_ROWS))},
    "forest": {"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6},
    "dart": {"boosting": "dart", "monotone_constraints": [1, 0, 0, -1, 0, 0, 0, 0]},
    "zero_as_missing": {"zero_as_missing": True},
    "linear": {"linear_tree": True},
    "stump": {"min_data_in_leaf": N_ROWS},
}


def prediction_of(theirs, x, **options):
    """LightGBM's, but with a forest's raw scores and contributions turned from sums to means."""
    found = theirs.predict(x, **options)
    is_sum = options.get("raw_score") or options.get("pred_contrib")
    if theirs.params.get("boosting") != "rf" or not is_sum:
        return found
    n_left = theirs.num_trees() - options.get("start_iteration", 0)
    n_asked = options.get("num_iteration", 0)
    return found / (min(n_asked, n_left) if n_asked > 0 else n_left)


def rows(n_rows=N_ROWS, seed=0):
    """Two plain columns, NaNs, mostly zeros, both, two categorical columns and a constant."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n_rows, 8))
    x[rng.random(n_rows) < 0.2, 2] = np.nan
    x[rng.random(n_rows) < 0.6, 3] = 0
    x[:, 4] = rng.choice([0, 1, np.nan], n_rows)
    x[:, 5] = rng.integers(0, 4, n_rows)
    x[:, 6] = rng.choice([*range(20), 100, 9000], n_rows)
    x[:, 7] = 1
    return x


def strange_rows(n_rows=150):
    """Rows like the training ones, with values that those never held in every column."""
    x = rows(n_rows, seed=1)
    rng = np.random.default_rng(2)
    strange = rng.random(x.shape) < 0.15
    x[strange] = rng.choice([np.nan, 0, -0.5, -3, 1e-40, 2.5, 77, 1e9], strange.sum())
    x[:, CATEGORICAL] = np.trunc(x[:, CATEGORICAL])  # a fraction is refused there
    return x


def labels(x, kind):
    signal = x[:, 0] + x[:, 1] * np.nan_to_num(x[:, 2], nan=2) - x[:, 3] + np.isnan(x[:, 4])
    signal += (x[:, 5] == 1) + np.sin(x[:, 6] * 7)
    objective = KINDS[kind].get("objective")
    if objective in ("binary", "cross_entropy_lambda"):
        return signal > 0.5
    if objective in ("multiclass", "multiclassova", "lambdarank", "poisson"):
        return np.digitize(signal, [0, 1.5])
    return signal


@functools.cache
def trained(library, kind):
    """Twelve rounds. The model is shared, so a test that changes it must copy it."""
    x = rows()
    groups = [20] * (N_ROWS // 20) if kind == "ranking" else None
    data = library.Dataset(x, labels(x, kind), group=groups, categorical_feature=CATEGORICAL)
    params = {"num_leaves": 24, "min_data_per_group": 10, "learning_rate": 0.3, "verbosity": -1}
    params |= {"num_threads": 1, "device_type": "cpu", **KINDS[kind]}
    return library.train(params, data, 12)
