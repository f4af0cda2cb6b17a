"""The options that shape a tree hold in the trees that come out."""

import json

import numpy as np
import pytest
from oracle import MIXED_CATEGORICAL, mixed_data, tree_text, trees_of

import quickwood

METHODS = ["basic", "intermediate", "advanced"]


def train(params, x, y, rounds=20, **dataset):
    params = {"device_type": "cpu", "verbose": -1, **params}
    return quickwood.train(params, quickwood.Dataset(x, y, **dataset), rounds)


def paths(node, above=()):
    """The features on the way to each leaf."""
    if "split_feature" not in node:
        return [above]
    above = (*above, node["split_feature"])
    return paths(node["left_child"], above) + paths(node["right_child"], above)


def all_paths(model):
    return [p for tree in model.dump_model()["tree_info"] for p in paths(tree["tree_structure"])]


def least_step(model, rows, column, direction):
    """The least change of a prediction, in the given direction, as the column rises."""
    values = np.linspace(-3, 3, 121)
    swept = np.repeat(rows, len(values), axis=0)
    swept[:, column] = np.tile(values, len(rows))
    return (direction * np.diff(model.predict(swept).reshape(len(rows), -1))).min()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "more",
    [
        {},
        {"zero_as_missing": True},
        {"path_smooth": 5, "feature_fraction_bynode": 0.7},
        {"linear_tree": True, "linear_lambda": 1},
    ],
)
def test_monotone_constraints_hold_with_missing_values(method, more):
    x, target = mixed_data(4000)
    target += 2 * np.sin(4 * x[:, 0]) * np.where(np.isnan(x[:, 2]), -1, 1)
    x[:, 6] = 0
    directions = [1, -1, 0, 0, 1, 1, 0, 0, 0, 0]
    params = {"num_leaves": 63, "min_data_in_leaf": 3, "learning_rate": 0.5, **more}
    free = train(params, x, target, categorical_feature=MIXED_CATEGORICAL)
    params |= {"monotone_constraints": directions, "monotone_constraints_method": method}
    bound = train(params, x, target, categorical_feature=MIXED_CATEGORICAL)
    for column in np.flatnonzero(directions):
        assert least_step(free, x[:300], column, directions[column]) < -0.01
        assert least_step(bound, x[:300], column, directions[column]) >= 0


def test_linear_leaves_keep_the_slopes_that_no_constraint_forbids(device):
    x = np.random.default_rng(0).uniform(-2, 2, (1500, 3))
    y = np.abs(x[:, 1]) * 3 + (x[:, 2] > 1) * (x[:, 0] + np.sin(4 * x[:, 0]))
    params = {"monotone_constraints": [1, 0, 0], "num_leaves": 8, "learning_rate": 0.5}
    linear = train({**params, "linear_tree": True, "device_type": device}, x, y, 8)
    errors = [np.mean((m.predict(x) - y) ** 2) for m in (linear, train(params, x, y, 8))]
    assert errors[0] < errors[1]
    assert any(0 in path for path in all_paths(linear))
    for model in (linear, linear.refit(x, y - np.sin(3 * x[:, 0]), 0.1)):
        assert least_step(model, 3 * x[:300], 0, 1) >= 0


def test_finer_monotone_methods_fit_better():
    x, target = mixed_data(4000, gaps=False)
    params = {"num_leaves": 63, "monotone_constraints": [1, 0, 0, 1, 0, 0, 1, 0, 0, 0]}
    models = [train({**params, "mc_method": method}, x, target, 10) for method in METHODS]
    basic, intermediate, advanced = (np.mean((m.predict(x) - target) ** 2) for m in models)
    assert advanced < intermediate < basic


def test_a_categorical_feature_cannot_be_monotone():
    x, target = mixed_data(500)
    with pytest.raises(
        quickwood.basic.LightGBMError, match=r"monotone_constraints and categorical.* 8"
    ):
        train({"monotone_constraints": [0] * 8 + [1, 0]}, x, target, categorical_feature=[8])


@pytest.mark.usefixtures("each_path")
def test_max_depth(device):
    x, target = mixed_data(2000)
    model = train({"max_depth": 3, "num_leaves": 63, "device_type": device}, x, target, 5)
    assert max(map(len, all_paths(model))) == 3


def test_interaction_constraints():
    x, target = mixed_data(3000)
    sets = [{0, 1, 2}, {2, 3, 4}]
    model = train({"interaction_constraints": [sorted(s) for s in sets]}, x, target)
    used = [set(path) for path in all_paths(model)]
    assert all(any(path <= allowed for allowed in sets) for path in used)
    assert set().union(*used) == set().union(*sets)


def test_exact_leaf_counts():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2000, 5))
    y = x[:, 0] + x[:, 1] * x[:, 2] > 0

    def smallest_leaf(exact):
        params = {"objective": "binary", "min_data_in_leaf": 50, "exact_leaf_counts": exact}
        leaves = train(params, x, y, 60).predict(x, pred_leaf=True).astype(int)
        return min(np.bincount(tree).min() for tree in leaves.T)

    assert smallest_leaf(False) < 50
    assert smallest_leaf(True) == 50


@pytest.mark.parametrize(
    ("option", "seed"),
    [({"extra_trees": True}, "extra_seed"), ({"colsample_bynode": 0.3}, "feature_fraction_seed")],
)
def test_random_choices_follow_their_seed_and_fit_as_lightgbms_do(option, seed):
    lightgbm = pytest.importorskip("lightgbm")
    (x, y), (x_test, y_test) = mixed_data(20_000), mixed_data(20_000, seed=1)
    params = {"verbose": -1, "num_threads": 1, **option}
    ours = [train({**params, seed: i}, x, y, 40) for i in (1, 2, 3, 1)]
    theirs = [lightgbm.train({**params, seed: i}, lightgbm.Dataset(x, y), 40) for i in (1, 2, 3)]
    assert tree_text(ours[0]) == tree_text(ours[3]) != tree_text(ours[1])
    losses = [np.mean((model.predict(x_test) - y_test) ** 2) for model in ours[:3] + theirs]
    assert np.mean(losses[:3]) < 1.02 * np.mean(losses[3:])


def test_forced_splits_need_not_be_among_the_sampled_features(tmp_path):
    x, target = mixed_data(2000)
    path = tmp_path / "forced.json"
    path.write_text(json.dumps({"feature": 3, "threshold": 0.5}))
    model = train({"forcedsplits_filename": str(path), "feature_fraction": 0.2}, x, target, 8)
    assert {tree["split_feature"].split()[0] for tree in trees_of(model)} == {"3"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"feature": 10, "threshold": 1}', "feature index 10"),
        ('{"feature": 1, "threshold": 1, "left": {"feature": 2}}', "threshold"),
        ('{"feature": 1,', "line 1"),
    ],
)
def test_bad_forced_splits(tmp_path, text, cause):
    x, target = mixed_data(200)
    path = tmp_path / "forced.json"
    path.write_text(text)
    with pytest.raises(quickwood.basic.LightGBMError, match=f"forced.json.*{cause}"):
        train({"forcedsplits_filename": str(path)}, x, target)
