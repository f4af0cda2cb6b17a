"""The paths that the kernels of waves take for particular kinds of data give the CPU's trees."""

import contextlib
import gc

import numpy as np
import pytest
from kernel_jobs import watching_launches
from oracle import assert_same_trees, trees_of
from random_jobs import Job, monotone_job

import quickwood

pytestmark = pytest.mark.usefixtures("in_waves")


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
    assert "qw_regroup_rows_kernel" in launched


def narrowing_job(seed, **params):
    """A deep tree, in which many splits narrow the range of another leaf."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((400, 3))
    y = 0.3 * x[:, 0] + np.sin(2 * x[:, 1]) * x[:, 2] + rng.standard_normal(len(x))
    params |= {"monotone_constraints": [1, -1, 0], "monotone_constraints_method": "intermediate"}
    params |= {"num_leaves": 64, "min_data_in_leaf": 1, "max_bin": 31, "verbose": -1}
    return Job(x, y, params, {}, 1)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"path_smooth": 1, "max_delta_step": 1.5, "lambda_l1": 0.02, "feature_contri": [2, 0.3, 1]},
    ],
    ids=["plain", "limited"],
)
def test_splits_that_pass_narrowed_leaves_keep_their_order(gpu, params, seed):
    assert count_equal_splits(narrowing_job(seed, **params)) > 20


@pytest.mark.parametrize(
    ("seed", "params"),
    [
        (81, {"lambda_l1": 1}),
        (81, {"lambda_l1": 1, "feature_contri": [64] * 3}),
        (0, {"feature_contri": [1, 1, -1], "cegb_penalty_feature_lazy": [0, 0, -0.05]}),
    ],
    ids=str,
)
def test_no_split_passes_a_leaf_that_may_gain_more_in_a_narrower_range(gpu, seed, params):
    assert count_equal_splits(narrowing_job(seed, **params)) > 20


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lambda_l1": 0.1},
        {"max_delta_step": 1},
        {"path_smooth": 1},
        {"feature_contri": [2] * 12},
    ],
    ids=lambda options: "".join(options),
)
def test_narrowed_leaves_share_waves(emulator, options):
    """A trace of a negative cost changes no tree, but has each leaf searched again at once."""
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((4000, 12)), rng.standard_normal(4000)
    params = narrowing_job(0).params | {"monotone_constraints": [1, 0, 0, -1] * 3}
    job = Job(x, y, params | options | {"num_leaves": 128, "device_type": "cuda"}, {}, 2)
    models, launches = [], []
    for cost in 1e-300, -1e-300:
        emulator.reset("launches")
        models.append(job.train(cegb_penalty_feature_lazy=[cost] * 12))
        launches.append(emulator.get("launches"))
    assert_same_trees(*models)
    assert launches[0] < 0.8 * launches[1]


def wide_job():
    """A histogram takes 2.2 MB."""
    x = np.random.default_rng(0).standard_normal((600, 520))
    params = {"num_leaves": 64, "min_data_in_leaf": 1, "min_data_in_bin": 1, "verbose": -1}
    return Job(x, x[:, :8].sum(1), params, {}, 1)


def test_large_histograms_that_are_given_up_early_are_built_again(gpu):
    assert count_equal_splits(wide_job()) == 63


def test_few_large_histograms_are_held_at_once(emulator):
    """Keeping all that may be split would take 100 MB."""
    job = wide_job()
    params = job.params | {"device_type": "cuda"}
    booster = quickwood.Booster(params, quickwood.Dataset(job.x, job.y, params=params))
    before = emulator.get("used_bytes")
    emulator.reset("peak_bytes")
    booster.update()
    assert emulator.get("peak_bytes") - before < 85e6


@pytest.mark.parametrize("missing", ["none", "nan", "zero"])
@pytest.mark.parametrize("n_values", [30, 60, 250, 400])
def test_true_counts_filter_features_of_any_width(gpu, n_values, missing):
    """Weights are so uneven that most of the splits that estimates favour lack rows."""
    rng = np.random.default_rng(0)
    x = rng.integers(1, n_values, (900, 4)) - n_values / 2 + 0.5
    if missing != "none":
        x[rng.random(x.shape) < [0.01, 0.02, 0.05, 0.3]] = np.nan if missing == "nan" else 0
    weight = np.exp(2.5 * rng.standard_normal(len(x)))
    params = {"num_leaves": 16, "min_data_in_leaf": 15, "max_bin": 511, "min_data_in_bin": 1}
    params |= {"zero_as_missing": missing == "zero", "verbose": -1}
    job = Job(x, rng.standard_normal(len(x)), params, {"weight": weight}, 2)
    assert count_equal_splits(job) > 20


def test_missing_rows_do_not_count_against_the_thresholds_below_them(gpu):
    """One heavy row lacks company. The next best split is just below zero, and has a rival."""
    rng = np.random.default_rng(0)
    x = rng.integers(1, 200, (900, 3)).astype(float)
    x[:40, 0], x[40:80, 0], x[80:400, 0] = -2, -1, 0
    x[:35, 1], x[:, 2], x[-1] = 300, 1, [0, 100, 2]
    target, weight = (np.arange(len(x)) < 40) * 1.0, np.ones(len(x))
    target[-1], weight[-1] = -1, 100
    params = {"num_leaves": 2, "zero_as_missing": True, "min_data_in_bin": 1, "verbose": -1}
    job = Job(x, target, params | {"feature_pre_filter": False}, {"weight": weight}, 1)
    assert count_equal_splits(job) == 1
    assert trees_of(job.train(device_type="cpu"))[0]["split_feature"] == "0"


@pytest.mark.parametrize("negative_share", [0, 0.3])
def test_screening_with_a_large_least_hessian(gpu, negative_share):
    """Negative hessians can end a sweep before thresholds whose sides both suffice."""
    rng = np.random.default_rng(0)
    x = rng.integers(0, [30, 60, 250] * 3, (900, 9))
    g, h = rng.standard_normal(len(x)), np.where(rng.random(len(x)) < negative_share, -1.5, 1)
    params = {"objective": lambda *_: (g, h), "min_sum_hessian_in_leaf": 10, "verbose": -1}
    params |= {"min_data_in_leaf": 1, "min_data_in_bin": 1, "num_leaves": 31}
    assert count_equal_splits(Job(x, g, params, {}, 1)) > 8


def test_rows_are_routed_by_wide_group_numbers(gpu):
    """Room for so many leaves takes numbers of 32 bits. The last run of four rows is partial."""
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, (9003, 2))
    params = {"num_leaves": 9000, "min_data_in_leaf": 1, "verbose": -1}
    params |= {"min_gain_to_split": 1}
    assert count_equal_splits(Job(x, x @ [1.0, 4.0], params, {}, 2)) == 30


def test_linear_leaves_of_terms_too_unlike_for_one_sum(gpu):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((9000, 3))
    target = np.sin(2 * x).sum(1)
    x *= 10 ** rng.uniform(-12, 12, x.shape)
    params = {"linear_tree": True, "num_leaves": 12, "verbose": -1}
    assert count_equal_splits(Job(x, target, params, {}, 3)) == 33


def test_second_columns_are_routed_without_the_column_major_copy(emulator):
    """Each allocation fails in turn. The copy's is one of those that training survives."""
    x = np.random.default_rng(0).standard_normal((1500, 2))
    params = {"num_leaves": 8, "max_bin": 400, "min_data_in_bin": 1, "verbose": -1}
    job = Job(x, np.sin(3 * x).sum(1), params, {}, 1)
    reference = job.train(device_type="cpu")
    params["device_type"] = "cuda"
    data = quickwood.Dataset(x, job.y, params=params).construct()
    n_without_copy = 0
    for failing in range(1, 60):
        emulator.set("fail_alloc", failing)
        with watching_launches() as launched, contextlib.suppress(quickwood.basic.LightGBMError):
            assert_same_trees(quickwood.train(params, data, 1), reference)
            gc.collect()
            n_without_copy += "qw_route_rows" in launched and "qw_unpack_columns" not in launched
    assert n_without_copy > 0


def test_a_sample_is_sorted_a_few_columns_at_a_time(gpu, run_python):
    """Without the cache, freeing memory would wait for the columns that are sent meanwhile."""
    code = """
    import numpy as np, quickwood
    x = np.random.default_rng(0).standard_normal((900, 7)) * np.arange(1, 8)
    for device in "cpu", "cuda":
        params = {"num_leaves": 16, "device_type": device, "verbose": -1}
        model = quickwood.train(params, quickwood.Dataset(x, np.sin(x).sum(1)), 1)
        print(model.dump_model()["tree_info"])
    """
    output = run_python(code, QUICKWOOD_CHUNK_KB=40, QUICKWOOD_GPU_CACHE_MB=64)
    on_cpu, on_gpu = output.splitlines()
    assert on_gpu == on_cpu
    assert on_cpu.count("split_feature") == 15
