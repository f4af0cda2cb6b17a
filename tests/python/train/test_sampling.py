"""Bagging, GOSS, the columns of each tree, and quantized gradients."""

import numpy as np
import pytest
from boosting import (
    assert_alike,
    assert_identical,
    assert_rises_with_first_column,
    both,
    fit,
    labelled,
    mixed,
    numbers,
    plain,
    squared_error,
    whole_numbers,
)
from oracle import tree_text, trees_of

import quickwood


def root_counts(booster):
    return [int(tree["internal_count"].split()[0]) for tree in trees_of(booster)]


@pytest.mark.parametrize(
    "params",
    [
        {"bagging_fraction": 0.7, "bagging_freq": 1},
        {"bagging_fraction": 0.2, "bagging_freq": 3, "bagging_seed": -5},
        {"feature_fraction": 0.6},
        {"feature_fraction": 0.7, "num_class": 3},
        {"feature_fraction": 0.8, "bagging_fraction": 0.5, "bagging_freq": 2, "seed": 42},
    ],
    ids=str,
)
@pytest.mark.parametrize("rows", [2048, 3000])
def test_a_seed_gives_lightgbms_bags_and_columns(params, rows):
    x, y = mixed(rows)
    label = np.digitize(y, (-0.5, 0.8))
    params = {"objective": "none", **params}
    assert_identical(*(fit(library, params, x, label, 8, whole_numbers) for library in both()))


def test_bagging_by_label_gives_lightgbms_bags():
    x, y = plain(3000)
    params = {"objective": "binary", "pos_bagging_fraction": 0.3, "neg_bagging_fraction": 0.8}
    params |= {"bagging_freq": 2, "bagging_fraction": 0.5, "num_leaves": 4}
    assert_alike(*(fit(library, params, x, y > 0, 5) for library in both()), 1e-7)


@pytest.mark.parametrize("freq", [1, 2])
def test_bagging_by_query_draws_whole_queries_as_lightgbm_does(freq):
    sizes = np.random.default_rng(0).integers(1, 6, 1300)
    x, y = plain(sizes.sum())
    params = {"objective": "lambdarank", "bagging_by_query": True, "bagging_fraction": 0.6}
    params |= {"bagging_freq": freq, "num_leaves": 4}
    ours, theirs = (fit(each, params, x, np.digitize(y, (0, 1)), 5, group=sizes) for each in both())
    assert root_counts(ours) == root_counts(theirs)


def test_goss_keeps_the_largest_gradients_and_weighs_up_a_share_of_the_rest():
    rows = 20_000
    size = np.random.default_rng(0).permutation(rows) + 1.0
    is_large = size > 0.75 * rows
    params = {"objective": "none", "data_sample_strategy": "goss", "learning_rate": 0.5}
    params |= {"top_rate": 0.25, "other_rate": 0.15}
    derivatives = np.where(is_large, -size, size), np.ones(rows)
    booster = fit(quickwood, params, is_large[:, None] * 1.0, size, 5, lambda *_: derivatives)
    counts = np.array([numbers(tree, "leaf_count") for tree in trees_of(booster)])
    weights = np.array([numbers(tree, "leaf_weight") for tree in trees_of(booster)])
    assert (counts[:2] == (15_000, 5_000)).all()
    assert (counts[2:, 1] == 5_000).all()
    assert len(set(counts[2:, 0])) == 3
    assert np.abs(counts[2:, 0] - 3_000).max() < 4 * np.sqrt(15_000 * 0.2 * 0.8)
    np.testing.assert_array_equal(weights[2:], counts[2:] * (5, 1))


def test_goss_keeps_all_rows_that_tie_as_lightgbm_does():
    x, y = plain()
    params = {"objective": "regression_l1", "data_sample_strategy": "goss", "learning_rate": 0.5}
    for library in both():
        assert root_counts(fit(library, params, x, y, 4)) == [2000] * 4


@pytest.mark.parametrize(
    "params",
    [
        {"data_sample_strategy": "goss"},
        {"use_quantized_grad": True},
        {"use_quantized_grad": True, "quant_train_renew_leaf": True, "boosting": "goss"},
    ],
    ids=str,
)
def test_other_draws_learn_as_well_as_lightgbms(params):
    x, y = mixed(8000)
    held_out = mixed(10_000, seed=1)
    ours, theirs = (
        np.mean(
            [
                squared_error(fit(library, {**params, "seed": seed}, x, y, 50), *held_out)
                for seed in range(3)
            ]
        )
        for library in both()
    )
    assert ours < 1.01 * theirs


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "regression", "num_grad_quant_bins": 30},
        {"objective": "binary", "num_grad_quant_bins": 17},
        {"objective": "binary", "num_grad_quant_bins": 16, "quant_train_renew_leaf": True},
    ],
    ids=str,
)
def test_gradients_rounded_to_the_nearest_step_give_lightgbms_trees(params):
    x, y = plain(4000)
    label = labelled(params.get("objective"), y)[1]["label"]
    params = {**params, "use_quantized_grad": True, "stochastic_rounding": False, "num_leaves": 6}
    assert_alike(*(fit(library, params, x, label, 5) for library in both()), 1e-6)


def test_quantized_sums_are_those_of_the_bag():
    """LightGBM is no guide here: it takes the root's sums from other rows than the bag's."""
    side = np.arange(4000) % 2
    derivatives = np.where(side, 0.4, -1.0), np.where(side, 0.7, 1.0)
    params = {"objective": "none", "use_quantized_grad": True, "stochastic_rounding": False}
    params |= {"bagging_fraction": 0.7, "bagging_freq": 1, "learning_rate": 1}
    tree = trees_of(fit(quickwood, params, side[:, None] * 1.0, side, 1, lambda *_: derivatives))[0]
    counts = numbers(tree, "leaf_count")
    assert 2700 < counts.sum() < 2900
    np.testing.assert_array_equal(numbers(tree, "leaf_weight"), counts * (1, 0.75))
    np.testing.assert_allclose(numbers(tree, "leaf_value"), (1, -0.5 / 0.75))


def test_stochastic_rounding_has_no_bias():
    rows = 40_000
    side = np.arange(rows) % 2
    gradients = np.where(side, 0.1, -0.3)
    gradients[0] = -1
    params = {"objective": "none", "use_quantized_grad": True, "learning_rate": 1}
    booster = fit(
        quickwood, params, side[:, None] * 1.0, side, 2, lambda *_: (gradients, side + 1.3)
    )
    first, second = (numbers(tree, "leaf_value") for tree in trees_of(booster))
    np.testing.assert_allclose(first, (0.3 / 1.3, -0.1 / 2.3), atol=0.005)
    assert (first != second).all()


@pytest.mark.parametrize("rounding", [{}, {"quant_train_renew_leaf": True}], ids=str)
def test_quantized_trees_keep_monotone_constraints(rounding):
    x, y = plain()
    params = {"use_quantized_grad": True, "monotone_constraints": [1, 0, 0, 0, 0], **rounding}
    booster = fit(quickwood, params, x, y + np.sin(4 * x[:, 0]), 30)
    assert_rises_with_first_column(booster, x)


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "binary", "pos_bagging_fraction": 0.5, "bagging_freq": 1},
        {"objective": "lambdarank", "bagging_by_query": True, "subsample": 0.5, "bagging_freq": 1},
        {"objective": "multiclass", "boosting": "goss", "learning_rate": 0.9},
        {"objective": "binary", "use_quantized_grad": True, "quant_train_renew_leaf": True},
        {"objective": "quantile", "boosting": "rf", "data_sample_strategy": "goss", "eta": 1},
        {"objective": "regression", "boosting": "dart", "skip_drop": 0, "linear_tree": True},
    ],
    ids=lambda params: ",".join(params),
)
@pytest.mark.usefixtures("each_path")
def test_every_device_draws_the_same(params, gpu):
    x, y = mixed(2200)
    more, fields = labelled(params["objective"], y)
    places = [{"num_threads": 2}, {"device_type": "cuda"}]
    places.append({"device_type": "cuda", "gpu_device_id_list": [0, 0, 0]})
    params = {**params, **more, "num_leaves": 5, "drop_rate": 0.7}
    expected = tree_text(fit(quickwood, params, x, rounds=3, **fields))
    for place in places:
        assert tree_text(fit(quickwood, params | place, x, rounds=3, **fields)) == expected, place


@pytest.mark.parametrize(
    ("params", "warning"),
    [
        ({"bagging_fraction": 0.5}, "bagging_freq"),
        ({"pos_bagging_fraction": 0.5, "bagging_freq": 1}, "objective=binary"),
        ({"linear_tree": True, "monotone_constraints": [1, 0, 0, 0, 0]}, "slopes of linear_tree"),
    ],
)
def test_an_option_that_cannot_act_gets_a_warning(params, warning, capsys):
    fit(quickwood, {**params, "verbosity": 0}, *plain(), 1)
    assert warning in capsys.readouterr().out


def column_uses(device, n_columns, fraction, n_trees):
    """How many trees split on each column, when every column gains the same."""
    x = np.random.default_rng(0).normal(size=(60, n_columns))
    params = {"feature_fraction": fraction, "min_data_in_leaf": 1, "learning_rate": 1e-6}
    params |= {"max_bin": 3, "num_leaves": 4, "device_type": device, "verbose": -1}
    model = quickwood.train(params, quickwood.Dataset(x, x.sum(axis=1)), n_trees)
    uses = np.zeros(n_columns)
    for tree in trees_of(model):
        uses[list(set(numbers(tree, "split_feature").astype(int)))] += 1
    return uses


def test_feature_fraction_is_even(device):
    """LightGBM's draws give the even columns nearly three times the share of the odd ones."""
    uses = column_uses(device, 20, 0.1, 2000 if device == "cpu" else 150)
    limit = 1.15 if device == "cpu" else 1.3
    assert 1 / limit < uses[::2].sum() / uses[1::2].sum() < limit
