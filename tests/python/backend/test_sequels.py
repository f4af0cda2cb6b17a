"""Splits that a GPU makes ahead of the host, and the routing of waves, give the CPU's trees."""

import gc
import re

import numpy as np
import pytest
from oracle import assert_same_trees, trees_of
from random_jobs import Job


@pytest.fixture
def paths_of(capsys, in_waves):
    """Checks a job, and counts its splits, those made ahead of the host, and full queues."""

    def count(job):
        reference = job.train(device_type="cpu", verbose=-1)
        assert_same_trees(job.train(device_type="cuda", verbose=2), reference)
        gc.collect()
        report = re.search(r"made (\d+) splits ahead .* queue (\d+) times", capsys.readouterr().out)
        n_splits = sum(int(tree["num_leaves"]) - 1 for tree in trees_of(reference))
        return n_splits, *map(int, report.groups())

    return count


def mixed_job(params):
    """Numbers with holes, few values, a bundle, and categories of one, two and three columns."""
    rng = np.random.default_rng(0)
    n_rows = 3000
    numbers = rng.standard_normal((n_rows, 16))
    numbers[:, 2:4] = np.rint(numbers[:, 2:4])
    levels = np.stack([rng.permutation(n_rows) % count for count in (9, 400, 700)], axis=1)
    one_hot = np.eye(12)[rng.integers(0, 12, n_rows)]
    y = np.sin(3 * numbers[:, :4]).sum(1) + (levels % 3 == 0).sum(1) + one_hot[:, :4].sum(1)
    numbers[rng.random(n_rows) < 0.2, 1] = np.nan
    if "num_class" in params:
        y = np.digitize(y, [0.5, 2])
    dataset = {"categorical_feature": [0, 1, 2]}
    defaults = {"num_leaves": 24, "min_data_in_leaf": 1, "min_data_in_bin": 1, "max_bin": 255}
    defaults |= {"max_bin_by_feature": [9, 400, 700] + [255] * 28, "learning_rate": 0.03}
    defaults |= {"cat_smooth": 1, "min_data_per_group": 5, "max_cat_threshold": 200, "cat_l2": 300}
    return Job(np.hstack([levels, numbers, one_hot]), y, defaults | params, dataset, 3)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"num_leaves": 2},
        {"num_leaves": 3},
        {"num_leaves": 16, "max_depth": 4},
        {"path_smooth": 20, "max_delta_step": 0.7},
        {"exact_leaf_counts": True, "subsample": 0.6, "subsample_freq": 1},
        {"use_quantized_grad": True, "num_grad_quant_bins": 64},
        {"objective": "multiclass", "num_class": 3, "feature_fraction": 0.9, "num_leaves": 9},
        {"histogram_pool_size": 1},
    ],
    ids=str,
)
def test_most_splits_after_the_first_round_do_not_wait_for_the_host(gpu, paths_of, params):
    n_splits, n_ahead, _ = paths_of(mixed_job(params))
    assert n_ahead >= n_splits / 3


@pytest.mark.parametrize("n_values", [60, 400])
def test_no_split_follows_one_that_turns_out_to_lack_rows(gpu, paths_of, n_values):
    """Weights are so uneven that many splits are tried and undone. 400 values take two columns."""
    rng = np.random.default_rng(0)
    x = rng.integers(1, n_values, (900, 4)) - n_values / 2 + 0.5
    weight = np.exp(2.5 * rng.standard_normal(len(x)))
    params = {"num_leaves": 16, "min_data_in_leaf": 15, "max_bin": 511, "min_data_in_bin": 1}
    n_splits, n_ahead, _ = paths_of(Job(x, rng.standard_normal(900), params, {"weight": weight}, 4))
    assert n_ahead >= n_splits / 3


def test_a_run_of_more_waves_than_have_tallies(gpu, paths_of):
    x = np.random.default_rng(0).standard_normal((200, 2))
    params = {"num_leaves": 8, "max_bin": 15, "min_data_in_leaf": 5}
    n_splits, n_ahead, _ = paths_of(Job(x, np.sin(3 * x).sum(1), params, {}, 70))
    assert n_splits == 70 * 7
    assert n_ahead > 300


@pytest.mark.parametrize(
    "params",
    [
        {"extra_trees": True},
        {"feature_fraction_bynode": 0.8},
        {"monotone_constraints": [0] * 30 + [1]},
    ],
    ids=lambda params: next(iter(params)),
)
def test_searches_that_need_the_host_wait_for_it(gpu, paths_of, params):
    n_splits, n_ahead, _ = paths_of(mixed_job(params))
    assert n_splits > 60
    assert n_ahead == 0


def test_a_few_rows_that_lie_together_fill_the_queue(gpu, paths_of):
    """Only the first quarter of the rows is split again. Some block takes two of its tiles."""
    n_rows = 200_001 if gpu == "emulator" else 12_000_001
    row = np.arange(n_rows, dtype=np.int32)
    x = np.stack([row < n_rows // 4, row % 4], axis=1).astype(np.float32)
    params = {"num_leaves": 5, "subsample": 0.97, "subsample_freq": 1}
    n_splits, _, n_full = paths_of(Job(x, x[:, 0] * (9 + x[:, 1]), params, {}, 1))
    assert n_splits == 4
    assert n_full > 0


@pytest.mark.real_gpu
def test_columns_past_those_that_an_entry_can_name(gpu, paths_of):
    x = np.tile(np.arange(8, dtype=np.float32)[:, None] % 2, (1, 65_537))
    x[:, -3:] = np.arange(8)[:, None] >> np.arange(3) & 1
    x[:, -3] = np.arange(8) % 4 == 3
    params = {"num_leaves": 4, "min_data_in_leaf": 1, "min_data_in_bin": 1, "enable_bundle": False}
    job = Job(x, 9 * x[:, -1] + 3 * x[:, -2] * x[:, -1] + x[:, -3], params, {}, 1)
    assert paths_of(job)[0] == 3
    assert trees_of(job.train(verbose=-1))[0]["split_feature"] == "65536 65535 65534"
