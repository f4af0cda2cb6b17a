"""Scores, metrics and bounds, against values worked out by hand."""

import numpy as np
import pytest
from boosting import QUIET, labelled, plain
from numpy.testing import assert_allclose, assert_array_equal

import quickwood

X, Y = plain(400)
FOREST = {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1}
LINKS = {
    "regression": lambda raw: raw,
    "binary": lambda raw: 1 / (1 + np.exp(-raw)),
    "multiclass": lambda raw: np.exp(raw) / np.exp(raw).sum(axis=1, keepdims=True),
}


def train(objective, rounds=4, **params):
    more, fields = labelled(objective, Y)
    params = {**QUIET, "num_leaves": 5, **more, **params}
    return quickwood.train(params, quickwood.Dataset(X, **fields), rounds)


def measure(params, **fields):
    params = {**QUIET, **params}
    data = quickwood.Dataset(X[: len(fields["label"])], params=params, **fields)
    return [result[2] for result in quickwood.Booster(params, data).eval_train()]


@pytest.mark.parametrize("objective", LINKS)
@pytest.mark.parametrize("rounds", [range(4), range(1, 3)])
def test_a_forests_raw_score_is_the_mean_of_its_trees(objective, rounds, device):
    model, rows = train(objective, **FOREST), X[:40]
    each = [model.predict(rows, start_iteration=i, num_iteration=1, raw_score=True) for i in rounds]
    options = {"start_iteration": rounds[0], "num_iteration": len(rounds), "device_type": device}
    raw = model.predict(rows, raw_score=True, **options)
    assert_allclose(raw, np.mean(each, axis=0), atol=1e-12)
    assert_allclose(model.predict(rows, **options), LINKS[objective](raw), atol=1e-12)
    parts = model.predict(rows, pred_contrib=True, **options)
    assert_allclose(parts.reshape(*raw.shape, -1).sum(axis=-1), raw, atol=1e-12)


def test_a_continued_forest_is_scored_as_it_predicts():
    valid = quickwood.Dataset(X[:99], Y[:99])
    base = train("regression", **FOREST)
    model = quickwood.train(
        {**QUIET, **FOREST}, quickwood.Dataset(X, Y), 2, init_model=base, valid_sets=[valid]
    )
    expected = np.mean((model.predict(X[:99]) - Y[:99]) ** 2)
    assert model.best_score["valid_0"]["l2"] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("objective", LINKS)
@pytest.mark.parametrize("params", [{}, FOREST, {"linear_tree": True}])
def test_bounds_hold_for_raw_scores(objective, params):
    model = train(objective, **params)
    raw = model.predict(np.r_[X, 50 * X], raw_score=True)
    assert model.lower_bound() <= raw.min() <= raw.max() <= model.upper_bound()
    assert np.isinf(model.upper_bound()) == ("linear_tree" in params)


@pytest.mark.parametrize("params", [{}, {"linear_tree": True}])
def test_the_bounds_of_one_tree_are_reached(params):
    model = train("regression", rounds=1, **params)
    found = model.predict(X)
    assert (model.lower_bound(), model.upper_bound()) == (found.min(), found.max())


@pytest.mark.parametrize("scale", [0.01, 100])
def test_a_query_with_nothing_to_gain_counts_by_its_weight(scale, device):
    params = {"objective": "lambdarank", "metric": "ndcg,map", "eval_at": 1, "device_type": device}
    weight = scale * np.array([1, 1, 3, 3])
    found = measure(
        params, label=[0, 0, 0, 1], init_score=[1, 0, 1, 0], group=[2, 2], weight=weight
    )
    assert_allclose(found, [0.25, 0.25], rtol=1e-6)


def test_the_ideal_order_is_that_of_the_gains(device):
    params = {
        "objective": "lambdarank",
        "label_gain": [0, 4, 1],
        "eval_at": 1,
        "device_type": device,
    }
    assert measure(params, label=[1, 2], init_score=[1, 0], group=[2]) == [1]
    assert measure(params, label=[1, 2], init_score=[0, 1], group=[2]) == [0.25]


@pytest.mark.parametrize(
    "fields",
    [{"label": [0, 0, 0]}, {"label": [1, 1, 1]}, {"label": [0, 1, 0], "weight": [1, 0, 2]}],
)
def test_one_class_has_no_area_under_a_curve(fields, device):
    params = {"objective": "binary", "metric": "auc,average_precision", "device_type": device}
    assert_array_equal(measure(params, **fields), [np.nan, np.nan])
    params |= {"objective": "multiclass", "num_class": 2, "metric": "auc_mu"}
    assert_array_equal(measure(params, **fields), [np.nan])
