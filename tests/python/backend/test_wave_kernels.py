"""The paths that the kernels of waves take for particular kinds of data give the CPU's trees."""

import gc

import numpy as np
import pytest
from kernel_jobs import watching_launches
from oracle import assert_same_trees, trees_of
from random_jobs import Job, monotone_job


@pytest.fixture(autouse=True)
def in_waves(monkeypatch):
    monkeypatch.setenv("QUICKWOOD_RESIDENT", "0")


def count_equal_splits(job):
    reference = job.train(device_type="cpu", num_threads=1)
    assert_same_trees(job.train(device_type="cuda"), reference)
    return sum(int(tree["num_leaves"]) - 1 for tree in trees_of(reference))


@pytest.mark.parametrize("shared_kb", ["0", "48"])
@pytest.mark.parametrize(("n_columns", "n_values"), [(5, 250), (40, 250), (32, 16), (60, 5)])
def test_each_kind_of_strip_carries_wraps_and_outliers(
    gpu, n_columns, n_values, shared_kb, monkeypatch
):
    """Narrow, whole, halved and paired. At 30 bits, a few rows wrap a cell in either direction."""
    monkeypatch.setenv("QUICKWOOD_SHARED_KB", shared_kb)
    rng = np.random.default_rng(0)
    x = rng.integers(0, n_values, (700, n_columns)) / n_values
    target = (x[:, 1] > 0.5) + (x[:, -1] > 0.3) * x[:, n_columns // 2]
    weight = np.where(np.arange(len(x)) < 20, 64.0, 1)
    params = {"gradient_bits": 30, "num_leaves": 4, "min_data_in_bin": 1, "verbose": -1}
    assert count_equal_splits(Job(x, target, params, {"weight": weight}, 1)) == 3


def test_linear_leaves_of_many_terms(gpu):
    """Leaves have more sums than a warp has lanes, and some rows have a missing value."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1500, 12)) * np.logspace(-2, 2, 12)
    target = (np.argmax(x > x.std(0), axis=1) + np.tanh(x / x.std(0)).sum(1) / 9) ** 2
    x[::9, 3] = np.nan
    params = {"linear_tree": True, "num_leaves": 12, "learning_rate": 0.01, "verbose": -1}
    job = Job(x, target, params, {}, 2)
    assert count_equal_splits(job) == 22
    assert max(map(int, trees_of(job.train(device_type="cpu"))[1]["num_features"].split())) > 6


@pytest.mark.parametrize("params", [{}, {"max_cat_threshold": 3}, {"extra_trees": True}], ids=str)
@pytest.mark.parametrize("noise", [0, 1])
def test_only_the_ends_of_many_categories_are_sorted(gpu, noise, params):
    """Without noise, hundreds of levels tie at each end."""
    rng = np.random.default_rng(0)
    x = np.stack([rng.permutation(3600) % 900, rng.integers(0, 200, 3600)], axis=1)
    target = x[:, 0] % 2 + noise * (rng.standard_normal(len(x)) + x[:, 1] % 3)
    params = {**params, "num_leaves": 5, "cat_smooth": 1, "min_data_per_group": 1, "verbose": -1}
    params |= {"min_data_in_leaf": 1}
    assert count_equal_splits(Job(x, target, params, {"categorical_feature": [0, 1]}, 1)) == 4


@pytest.mark.parametrize(
    "params",
    [
        {"min_data_in_leaf": 1},
        {"min_data_in_leaf": 8, "subsample": 0.7, "subsample_freq": 1, "objective": "binary"},
        {"max_depth": 4, "lambda_l1": 0.5, "path_smooth": 2, "histogram_pool_size": 0.01},
    ],
    ids=str,
)
def test_work_ahead_that_a_monotone_split_spoils_is_undone(gpu, params):
    with watching_launches() as launched:
        assert count_equal_splits(monotone_job(**params)) > 20
        gc.collect()
    assert "qw_regroup_row_kernel" in launched
