"""Shapes that break kernels, and parameters that are promises, on each device."""

import numpy as np
import pytest
from boosting import assert_rises_with_first_column, fit, numbers, plain, squared_error
from oracle import trees_of
from sklearn.metrics import roc_auc_score

import quickwood

# The emulator takes minutes over these, so there they are large tests.
HEAVY = pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param("cuda", id="card", marks=pytest.mark.real_gpu),
        pytest.param("cuda", id="emulated", marks=[pytest.mark.emulator, pytest.mark.large]),
    ],
)


def train(device, params, x, label, rounds, **fields):
    params = {"device_type": device, "num_threads": 0, "enable_bundle": True, **params}
    return fit(quickwood, params, x, label, rounds, **fields)


def rows_in_leaves(booster, x):
    leaves = booster.predict(x, pred_leaf=True).astype(int)
    return [
        np.bincount(column, minlength=int(tree["num_leaves"]))
        for column, tree in zip(leaves.T, trees_of(booster), strict=True)
    ]


@HEAVY
@pytest.mark.parametrize("n_levels", [256, 257, 1000])
def test_a_categorical_column_may_have_any_number_of_levels(n_levels, device):
    rng = np.random.default_rng(0)
    levels = rng.integers(0, n_levels, 40_000)
    x, y = levels[:, None].astype(float), rng.standard_normal(n_levels)[levels]
    params = {"learning_rate": 0.3, "min_data_per_group": 10}
    booster = train(device, params, x, y, 30, categorical_feature=[0])
    assert squared_error(booster, x, y) < 0.05 * np.var(y)


@pytest.fixture(scope="module")
def uniform():
    return np.random.default_rng(0).random((100_000, 200), np.float32)


@HEAVY
@pytest.mark.parametrize("max_bin", [2, 7, 15, 16, 63])
def test_few_bins_on_wide_data_find_the_column_that_matters(max_bin, device, uniform):
    x = uniform - np.float32(0.5)
    booster = train(device, {"max_bin": max_bin, "num_leaves": 4}, x, x[:, 0], 3)
    assert [numbers(tree, "split_feature")[0] for tree in trees_of(booster)] == [0] * 3


@HEAVY
def test_goss_is_as_accurate_as_all_the_rows(device):
    x, y = plain(120_000, 20)
    label = y + np.random.default_rng(1).standard_normal(len(y)) > 0
    scores = {}
    for strategy in ("bagging", "goss"):
        params = {"objective": "binary", "data_sample_strategy": strategy}
        booster = train(device, params, x[:100_000], label[:100_000], 100)
        scores[strategy] = roc_auc_score(label[100_000:], booster.predict(x[100_000:]))
    assert booster.num_trees() == 100
    assert numbers(trees_of(booster)[-1], "internal_count")[0] == pytest.approx(30_000, rel=0.02)
    assert scores["goss"] == pytest.approx(scores["bagging"], abs=0.01)


@pytest.mark.parametrize("x", [np.ones((100, 3)), np.full((100, 3), np.nan), np.ones((1, 3))])
@pytest.mark.parametrize("boost_from_average", [True, False])
def test_data_that_cannot_be_split_predicts_the_mean(x, boost_from_average, device):
    y = 2.0 + np.arange(len(x))
    booster = train(device, {"boost_from_average": boost_from_average}, x, y, 3)
    np.testing.assert_array_equal(booster.predict(x), np.mean(y))


@HEAVY
def test_a_query_may_have_any_number_of_rows(device):
    x, y = plain(12_000)
    params = {"objective": "lambdarank", "eval_at": 1000}
    booster = train(device, params, x, np.digitize(y, (0, 1, 2, 3)), 0, group=[12_000])
    before = booster.eval_train()[0][2]
    for _ in range(10):
        booster.update()
    assert booster.eval_train()[0][2] > before + 0.3


@pytest.mark.parametrize("objective", ["lambdarank", "rank_xendcg"])
def test_empty_queries_add_nothing(objective, device):
    x, y = plain(40)
    params = {"objective": objective, "min_data_in_leaf": 3, "num_leaves": 4}
    label = np.digitize(y, (0, 1))
    # rank_xendcg seeds each query by its number, so there the full ones must keep theirs.
    sizes = [0, 20, 0, 0, 20] if objective == "lambdarank" else [20, 20, 0, 0, 0]
    padded, packed = (train(device, params, x, label, 3, group=each) for each in (sizes, [20, 20]))
    assert trees_of(padded) == trees_of(packed)
    assert trees_of(padded)[0]["num_leaves"] == "4"


def depth(node):
    if "split_index" not in node:
        return 0
    return 1 + max(depth(node["left_child"]), depth(node["right_child"]))


@pytest.mark.usefixtures("each_path")
def test_max_depth_holds_whatever_num_leaves_allows(device):
    booster = train(device, {"max_depth": 3, "num_leaves": 63}, *plain(), 5)
    assert [depth(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]] == [3] * 5


@HEAVY
@pytest.mark.parametrize("method", ["basic", "intermediate", "advanced"])
def test_a_monotone_constraint_holds_in_every_row(method, device):
    x, y = plain()
    params = {"monotone_constraints": [1, 0, 0, 0, 0], "monotone_constraints_method": method}
    booster = train(device, params, x, y + np.sin(4 * x[:, 0]), 100)
    assert_rises_with_first_column(booster, x)


@HEAVY
def test_exact_leaf_counts_hold_min_data_in_leaf(device):
    x, y = plain()
    least = {}
    for is_exact in (True, False):
        params = {"objective": "binary", "min_data_in_leaf": 50, "exact_leaf_counts": is_exact}
        least[is_exact] = min(map(min, rows_in_leaves(train(device, params, x, y > 0, 60), x)))
    assert least[False] < 50 <= least[True]


@HEAVY
def test_wild_weights_on_few_rows_leave_no_empty_leaf(device):
    params = {"objective": "mape", "bagging_fraction": 0.7, "bagging_freq": 1, "min_data_in_bin": 1}
    params |= {"min_data_in_leaf": 0, "min_sum_hessian_in_leaf": 1e-9}
    for seed in range(25):
        x, y = plain(65, 10, seed)
        rng = np.random.default_rng(seed)
        weight = 1000 * rng.random(65) * (rng.random(65) > 0.3)
        booster = train(device, {**params, "seed": seed}, x, y, 60, weight=weight)
        assert booster.num_trees() > 50
        assert min(map(min, rows_in_leaves(booster, x))) > 0
        assert min(numbers(tree, "leaf_count").min() for tree in trees_of(booster)) > 0


def test_a_weighted_quantile_stays_inside_the_labels(device):
    x, y, weight = np.ones((4, 1)), np.array([2.0, 3, 4, 5]), [4, 3, 2, 1]

    def predicted(params):
        return train(device, params, x, y, 2, weight=weight).predict(x)[0]

    assert predicted({"objective": "l1"}) == pytest.approx(2.333, abs=5e-4)
    for alpha in (0.01, 0.39, 0.41, 0.95, 0.999):
        assert 2 <= predicted({"objective": "quantile", "alpha": alpha}) <= 5
