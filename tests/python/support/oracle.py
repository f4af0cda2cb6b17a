"""Comparing trees: with LightGBM's, and between devices.

In the exact test both libraries get the same whole-number derivatives from a custom objective.
LightGBM's double sums are then exact too, so every split and leaf value must be identical.
"""

import numpy as np

import quickwood

STRUCTURE = (
    "num_leaves",
    "split_feature",
    "threshold",
    "decision_type",
    "left_child",
    "right_child",
    "cat_boundaries",
    "cat_threshold",
    "leaf_value",
    "leaf_count",
    "internal_count",
)
AS_LIGHTGBM = {"exact_leaf_counts": False}
EXACT_PARAMS = {"verbose": -1, "enable_bundle": False, "num_threads": 1, "force_col_wise": True}


def tree_text(model):
    """The part of the model text that must not depend on the device."""
    text = model.model_to_string()
    return text[text.find("Tree=0") : text.index("end of trees")]


def trees_of(model):
    """Each tree as a dictionary of its lines."""
    blocks = tree_text(model).split("Tree=")[1:]
    return [dict(line.split("=") for line in b.splitlines()[1:] if line) for b in blocks]


def assert_same_trees(ours, theirs, keys=None):
    ours, theirs = trees_of(ours), trees_of(theirs)
    for number, (a, b) in enumerate(zip(ours, theirs, strict=False)):
        for key in keys or a.keys() | b.keys():
            assert a.get(key) == b.get(key), f"tree {number} differs in {key}"
    assert len(ours) == len(theirs)


def exact_objective(task, weight=None):
    """Derivatives of "regression", "binary" or "multiclass", as whole numbers."""

    def objective(scores, data):
        y = data.get_label()
        if task == "regression":
            g, h = scores - y, np.ones_like(scores)
        elif task == "binary":
            p = 1 / (1 + np.exp(-scores))
            g, h = p - y, p * (1 - p)
        else:
            p = np.exp(scores - scores.max(axis=1, keepdims=True))
            p /= p.sum(axis=1, keepdims=True)
            g, h = p - np.eye(p.shape[1])[y.astype(int)], 2 * p * (1 - p)
        g, h = np.rint(g * 2**16), np.maximum(64, np.rint(h * 2**16))
        return (g, h) if weight is None else ((g.T * weight).T, (h.T * weight).T)

    return objective


def exact_test(params, x, y, rounds=20, task="binary", weight=None, **dataset):
    """Asserts that both libraries grow the same trees, and returns our model.

    Parameters in the units of the loss, such as `lambda_l1`, need a factor of 2^16.
    """
    import lightgbm

    params = {**EXACT_PARAMS, **AS_LIGHTGBM, **params, "objective": exact_objective(task, weight)}
    ours = quickwood.train(params, quickwood.Dataset(x, y, **dataset), rounds)
    params = {key: value for key, value in params.items() if key != "gradient_bits"}
    params["device_type"] = "cpu"
    theirs = lightgbm.train(params, lightgbm.Dataset(x, y, **dataset), rounds)
    assert_same_trees(ours, theirs, STRUCTURE)
    assert max(int(tree["num_leaves"]) for tree in trees_of(ours)) > 1
    return ours


MIXED_CATEGORICAL = [7, 8, 9]


def mixed_data(n_rows, seed=0, gaps=True):
    """Ten columns: smooth, skewed, few-valued and mostly zero ones, a duplicate, and categories.

    Returns them with a real-valued target; `target > 0` makes a binary one.
    """
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n_rows, 10))
    x[:, 2] = np.exp(x[:, 2])
    x[:, 3] = np.rint(2 * x[:, 3])
    x[:, 4] *= rng.random(n_rows) < 0.2
    effects = np.random.default_rng(99).standard_normal(300)
    for column, n_levels in zip(MIXED_CATEGORICAL, (3, 20, 300), strict=True):
        x[:, column] = np.floor(n_levels * rng.random(n_rows) ** 2)
    target = x[:, 0] + np.sin(2 * x[:, 1]) * np.log(x[:, 2]) + 0.3 * x[:, 3] + x[:, 4] * x[:, 5]
    target += 0.6 * effects[x[:, MIXED_CATEGORICAL].astype(int)].sum(axis=1)
    target += rng.standard_normal(n_rows)
    if gaps:
        for column, share in (1, 0.1), (2, 0.3), (5, 0.8), (8, 0.05):
            missing = rng.random(n_rows) < share
            x[missing, column] = np.nan
            target += 0.5 * missing
    x[:, 6] = x[:, 0]
    return x, target - np.median(target)
