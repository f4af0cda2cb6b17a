"""DART, random forests and linear trees."""

import numpy as np
import pytest
from boosting import (
    advance,
    assert_alike,
    assert_identical,
    both,
    fit,
    labelled,
    mixed,
    numbers,
    plain,
    squared_error,
    start,
    whole_numbers,
)
from oracle import trees_of

import quickwood

DART = {"boosting": "dart", "drop_rate": 0.3, "num_leaves": 8}
FOREST = {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1, "num_leaves": 8}
LINEAR = {"linear_tree": True, "num_leaves": 8}
LINEAR_KEYS = ("leaf_value", "leaf_const", "num_features", "leaf_features", "leaf_coeff")


def shrinkages(booster):
    return [tree["shrinkage"] for tree in trees_of(booster)]


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"uniform_drop": True, "max_drop": 3},
        {"xgboost_dart_mode": True, "drop_seed": 9},
        {"skip_drop": 0, "max_drop": 2, "num_class": 3},
        {"skip_drop": 0.2, "max_drop": -1, "bagging_fraction": 0.7, "bagging_freq": 1},
    ],
    ids=str,
)
def test_dart_gives_lightgbms_trees(params):
    x, y = mixed(2000)
    label = np.digitize(y, (-0.5, 0.8))
    params = {**DART, "objective": "none", "drop_seed": 4, **params}
    ours, theirs = (fit(library, params, x, label, 25, whole_numbers) for library in both())
    if shrinkages(ours) != shrinkages(theirs):
        # With a custom objective, LightGBM leaves out its first draw in some calls and not in
        # others. Its drops are then those of the seed that comes one draw earlier.
        earlier = (params["drop_seed"] - 2531011) * pow(214013, -1, 2**32)
        params["drop_seed"] = (earlier + 2**31) % 2**32 - 2**31
        ours = fit(quickwood, params, x, label, 25, whole_numbers)
    assert len(set(shrinkages(ours))) > 5
    assert_identical(ours, theirs)


@pytest.mark.parametrize("objective", ["regression", "mape", "binary"])
def test_dart_scales_the_initial_score_as_lightgbm_does(objective):
    x, y = plain()
    params, fields = labelled(objective, y)
    ours, theirs = (fit(library, DART | params, x, rounds=15, **fields) for library in both())
    assert_alike(ours, theirs, 1e-6)
    assert ours.eval_train()[0][2] == pytest.approx(theirs.eval_train()[0][2], rel=1e-6)


def test_a_custom_metric_sees_the_rounds_that_dart_is_about_to_drop():
    x, y = plain()
    params = {**DART, "objective": "none", "skip_drop": 0, "drop_rate": 1}
    booster = fit(quickwood, params, x, y, 3, whole_numbers)
    [result] = booster.eval_train(lambda scores, _: ("l2", np.mean((scores - y) ** 2), False))
    assert result[2] == pytest.approx(squared_error(booster, x, y), rel=1e-12)


def test_rollback_gives_dropped_trees_their_weight_back():
    x, y = plain()
    booster = fit(quickwood, {**DART, "skip_drop": 0, "drop_rate": 0.9}, x, y, 5)
    before = booster.predict(x), booster.eval_train()[0][2]
    shrinkage = shrinkages(booster)[0]
    assert shrinkages(advance(booster, 2))[0] != shrinkage
    booster.rollback_one_iter().rollback_one_iter()
    np.testing.assert_allclose(booster.predict(x), before[0], atol=1e-14)
    assert booster.eval_train()[0][2] == pytest.approx(before[1], rel=1e-13)


def test_a_dart_round_without_a_split_drops_nothing():
    x, y = plain()
    booster = fit(quickwood, {**DART, "skip_drop": 0, "drop_rate": 1}, x, y, 4)
    before = booster.predict(x)
    assert booster.reset_parameter({"min_gain_to_split": 1e9}).update()
    np.testing.assert_array_equal(booster.predict(x), before)
    assert booster.eval_train()[0][2] == pytest.approx(np.mean((before - y) ** 2), rel=1e-6)


@pytest.mark.parametrize("objective", ["regression", "quantile", "binary", "multiclass"])
@pytest.mark.parametrize("params", [{}, {"bagging_freq": 0, "feature_fraction": 0.8}], ids=str)
def test_a_random_forest_is_lightgbms(objective, params):
    x, y = plain()
    more, fields = labelled(objective, y)
    params = {**FOREST, **params, **more, "num_leaves": 4}
    ours, theirs = (fit(library, params, x, rounds=5, **fields) for library in both())
    assert_alike(ours, theirs, 1e-7)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), 1e-6)
    assert ours.eval_train()[0][2] == pytest.approx(theirs.eval_train()[0][2], rel=1e-6)


def test_a_forests_tree_that_cannot_split_votes_for_the_mean():
    x, y = plain()
    booster = start(quickwood, {**FOREST, "min_gain_to_split": 1e9}, x, y + 5)
    assert not any(booster.update() for _ in range(3))
    assert booster.num_trees() == 3
    assert booster.predict(x[:1]) == pytest.approx(np.mean(y) + 5)


def test_goss_starts_afresh_for_each_tree_of_a_forest():
    x, y = plain(10_000)
    params = {"boosting": "rf", "data_sample_strategy": "goss", "learning_rate": 1, "num_leaves": 2}
    weights = [
        numbers(tree, "leaf_weight").sum() for tree in trees_of(fit(quickwood, params, x, y, 8))
    ]
    np.testing.assert_allclose(weights, 10_000, rtol=0.1)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"linear_lambda": 5, "bagging_fraction": 0.7, "bagging_freq": 1},
        {"objective": "binary"},
        {"objective": "quantile"},
        {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5},
    ],
    ids=str,
)
def test_linear_leaves_are_lightgbms(params):
    x, y = mixed()
    label = labelled(params.get("objective"), y)[1]["label"]
    params = {**LINEAR, **params, "min_data_in_leaf": 60}
    ours, theirs = (
        fit(library, params, x, label, 5, categorical_feature=[3]) for library in both()
    )
    assert_alike(ours, theirs, 1e-4, LINEAR_KEYS)


def test_linear_leaves_solve_the_normal_equations():
    x, y = mixed()
    params = {**LINEAR, "objective": "none", "linear_lambda": 2, "learning_rate": 1}
    g, h = y.astype(np.float32), (1 + x[:, 7] ** 2).astype(np.float32)
    booster = fit(quickwood, params, x, y, 2, lambda *_: (g, h))
    leaves = booster.predict(x, pred_leaf=True)[:, 1]
    tree = trees_of(booster)[1]
    cuts = np.cumsum(numbers(tree, "num_features").astype(int))[:-1]
    features = np.split(numbers(tree, "leaf_features").astype(int), cuts)
    for leaf, slopes in enumerate(np.split(numbers(tree, "leaf_coeff"), cuts)):
        design = np.c_[x[:, features[leaf]], np.ones(len(x))]
        rows = (leaves == leaf) & ~np.isnan(design).any(axis=1)
        matrix = design[rows].T * h[rows] @ design[rows] + np.diag([2.0] * len(slopes) + [0])
        expected = np.linalg.solve(matrix, -design[rows].T @ g[rows])
        np.testing.assert_allclose([*slopes, numbers(tree, "leaf_const")[leaf]], expected, 1e-9)


def test_linear_leaves_survive_degenerate_data():
    x, y = plain(300)
    x[:, 0] = x[:, 0] > 0
    x[::7, 1] = np.inf
    x[::3, 2] = np.nan
    params = {**LINEAR, "num_leaves": 100, "min_data_in_leaf": 1}
    booster = fit(quickwood, params, x, y, 10)
    for tree in trees_of(booster):
        assert all(np.isfinite(numbers(tree, key)).all() for key in LINEAR_KEYS)
    assert booster.eval_train()[0][2] < 0.3 * np.var(y)


def test_a_linear_tree_too_large_for_one_pass_is_as_good_as_lightgbms():
    x, _ = plain(30_000, 12)
    y = np.abs(x).sum(axis=1)
    params = {**LINEAR, "num_leaves": 1200, "learning_rate": 0.7, "linear_lambda": 0.1}
    ours, theirs = (fit(library, params, x, y, 2) for library in both())
    unknowns = numbers(trees_of(ours)[1], "num_features") + 1
    assert np.sum(1 + unknowns + unknowns * (unknowns + 1) / 2) > 2**15
    assert squared_error(ours, x, y) == pytest.approx(squared_error(theirs, x, y), rel=0.01)
