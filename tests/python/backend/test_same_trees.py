"""One model everywhere: the device, the threads and the shape of the waves change no bit."""

import re

import numpy as np
import pytest
from oracle import assert_same_trees, mixed_data, trees_of
from random_jobs import Job, draw_job, sparse_job

N_EMULATED_JOBS = 100
N_REAL_JOBS = 400
JOBS_PER_TEST = 10


def check_job(job, seed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("QUICKWOOD_SIMD", "0")
        patch.setenv("QUICKWOOD_WAVE_WIDTH", "1")
        reference = job.train(device_type="cpu", num_threads=1, histogram_pool_size=-1)
    for n_threads in 1, 2 + seed % 2:
        assert_same_trees(job.train(device_type="cpu", num_threads=n_threads), reference)
    with monkeypatch.context() as patch:
        patch.setenv("QUICKWOOD_WAVE_WIDTH", ["0", "0", "0", "3"][seed % 4])
        patch.setenv("QUICKWOOD_RESIDENT", "0")  # test_resident.py has those rounds
        model = job.train(device_type="cuda")
    assert not model.device.startswith("cpu")
    assert_same_trees(model, reference)
    return sum(int(tree["num_leaves"]) - 1 for tree in trees_of(reference))


@pytest.mark.parametrize(
    "first",
    [
        pytest.param(first, marks=[pytest.mark.real_gpu] * (first >= N_EMULATED_JOBS))
        for first in range(0, N_REAL_JOBS, JOBS_PER_TEST)
    ],
)
def test_random_jobs(gpu, first, tmp_path, monkeypatch):
    n_splits = 0
    for seed in range(first, first + JOBS_PER_TEST):
        job = draw_job(seed, tmp_path, scale=1 if first < N_EMULATED_JOBS else 8)
        print(seed, job.x.shape, job.params)
        n_splits += check_job(job, seed, monkeypatch)
    assert n_splits > 5 * JOBS_PER_TEST


def test_random_jobs_on_the_cpu(tmp_path):
    """Quick enough for the sanitizers, which the emulator would slow."""
    for seed in range(N_REAL_JOBS, N_REAL_JOBS + 30):
        job = draw_job(seed, tmp_path)
        print(seed, job.x.shape, job.params)
        alone = job.train(device_type="cpu", num_threads=1)
        job.params["num_threads"] = 3
        assert_same_trees(job.exercise("cpu"), alone)


@pytest.mark.parametrize("gradient_bits", [16, 24, 40])
def test_wraps_outliers_and_shared_nodes(gpu, gradient_bits, capsys, monkeypatch):
    """Narrow gradients wrap a cell only if they are large, as the wild weights make some."""
    x, target = mixed_data(30_000)
    weight = np.ones(len(x))
    weight[:25] = 2.0**11
    weight[25:50] = 2.0**15
    weight[50:54] = 2.0**20
    params = {"gradient_bits": gradient_bits, "num_leaves": 15, "verbose": 2}
    check_job(Job(x, target, params, {"weight": weight}, 2), 0, monkeypatch)
    report = r"(\d+) cell wraps, (\d+) outliers and (\d+) nodes shared"
    counts = [int(count) for count in re.search(report, capsys.readouterr().out).groups()]
    assert min(counts) > 0, counts


@pytest.mark.parametrize(
    "params", [{}, {"exact_leaf_counts": True, "subsample": 0.7, "subsample_freq": 1}]
)
def test_the_sparse_store(gpu, params, monkeypatch):
    assert check_job(sparse_job(**params), 0, monkeypatch) == 10


@pytest.mark.parametrize("params", [{}, {"subsample": 0.9, "subsample_freq": 1}])
def test_columns_that_the_cpu_takes_short_cuts_on(gpu, params, monkeypatch):
    """Few codes, mostly one code, three columns of codes and rare values, in many row blocks."""
    rng = np.random.default_rng(0)
    n_rows = 9000
    few = rng.integers(0, [2, 16, 5, 3], (n_rows, 4))
    missing = np.where(rng.random((n_rows, 1)) < 0.8, np.nan, rng.normal(size=(n_rows, 4)))
    ids = rng.integers(0, 700, (n_rows, 1))
    rare = rng.normal(2, 1, (n_rows, 60)) * (rng.random((n_rows, 60)) < 0.004)
    x = np.hstack([few, missing, ids, rare])
    target = few.sum(1) / 4 + 3 * np.nansum(missing, 1) + 6 * rare.sum(1)
    target += 6 * (ids[:, 0] % 25 == 0)
    params = {**params, "num_leaves": 16, "min_data_in_leaf": 10, "cat_smooth": 1}
    params |= {"enable_bundle": False, "verbose": -1}
    job = Job(x, target, params, {"categorical_feature": [8]}, 1)
    assert check_job(job, 0, monkeypatch) == 15
    splits = job.train(device_type="cpu").feature_importance()
    assert all(kind.any() for kind in np.split(splits, [4, 8, 9]))


@pytest.mark.parametrize("kind", ["spread", "tied", "one far out"])
def test_categories_of_which_the_cpu_orders_only_the_ends(gpu, kind, monkeypatch):
    """Hundreds of levels in two bytes a row; equal or crowded ones leave too many at an end."""
    rng = np.random.default_rng(0)
    x = np.c_[np.arange(3000) % 300, rng.integers(0, 1500, 3000), rng.integers(0, 400, 3000)]
    effects = rng.integers(0, 3, 300) if kind == "tied" else rng.standard_normal(300)
    effects[7] += 10**6 * (kind == "one far out")
    params = {"num_leaves": 6, "cat_smooth": 1, "min_data_per_group": 5, "max_bin": 400}
    params |= {"min_data_in_bin": 1, "min_data_in_leaf": 5, "verbose": -1}
    job = Job(x, effects[x[:, 0]] * 1.0, params, {"categorical_feature": [0, 1]}, 1)
    assert check_job(job, 0, monkeypatch) == 5


def assert_short_cuts_change_nothing(job, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("QUICKWOOD_SIMD", "0")
        reference = job.train(device_type="cpu", num_threads=1)
    assert all(int(tree["num_leaves"]) > 1 for tree in trees_of(reference))
    for n_threads in 1, 2, 3:
        assert_same_trees(job.train(device_type="cpu", num_threads=n_threads), reference)


@pytest.mark.parametrize("fraction", [1, 0.6, 0.2])
def test_features_that_share_a_column_on_the_cpu(fraction, monkeypatch):
    """More rare flags than one column takes, small counts, and a few that share with none."""
    rng = np.random.default_rng(0)
    flags = rng.random((20_000, 1)) < rng.uniform(0.02, 0.3, 40)
    counts = rng.integers(0, rng.integers(2, 20, 25), (len(flags), 25))
    x = np.hstack([counts, flags, rng.standard_normal((len(flags), 3))])
    params = {"feature_fraction": fraction, "enable_bundle": False, "verbose": -1}
    y = np.sin(x * rng.random(x.shape[1])).sum(1)
    assert_short_cuts_change_nothing(
        Job(x, y, params, {"categorical_feature": [0]}, 4), monkeypatch
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_gradient_too_large_for_the_quick_rounding(sign, monkeypatch):
    x, target = mixed_data(3000)
    target[5] = sign * 1e6
    params = {"gradient_bits": 40, "boost_from_average": False, "verbose": -1}
    assert_short_cuts_change_nothing(Job(x, target, params, {}, 2), monkeypatch)


@pytest.mark.parametrize(
    "params",
    [{}, {"zero_as_missing": True}, {"lambda_l1": 0.1}, {"max_bin": 1000}, {"extra_trees": True}],
)
def test_hessians_so_uneven_that_estimated_counts_decide(params, monkeypatch):
    x, target = mixed_data(2000)
    params = {**params, "objective": "binary", "eta": 0.8, "min_data_in_bin": 1, "verbose": -1}
    assert_short_cuts_change_nothing(
        Job(x, target > np.median(target), params, {}, 15), monkeypatch
    )


@pytest.mark.parametrize("least_curvature", [0.01, -1])
@pytest.mark.parametrize(
    "params", [{}, {"zero_as_missing": True}, {"lambda_l1": 1}, {"min_gain_to_split": 3}]
)
def test_features_of_few_bins(params, least_curvature, monkeypatch):
    """Rare extreme values gain most, but have too few rows to keep their features live."""
    rng = np.random.default_rng(0)
    x = np.rint(rng.standard_normal((3000, 30)) * rng.uniform(0.3, 2, 30))
    target = (x[:, :15] * x[:, 15:]).sum(1) / 8 + 5 * (x == x.max(0)).sum(1)
    x[:, ::4][rng.random(len(x)) < 0.1] = np.nan
    curvature = rng.uniform(least_curvature, 1.2, len(x))
    params = {**params, "objective": lambda scores, _: (scores - target, curvature)}
    params |= {"num_leaves": 60, "min_data_in_leaf": 30, "min_data_in_bin": 1, "verbose": -1}
    assert_short_cuts_change_nothing(Job(x, target, params, {}, 3), monkeypatch)


@pytest.mark.parametrize("params", [{"use_quantized_grad": True}, {"exact_leaf_counts": True}])
def test_few_bins_whose_rows_are_counted_in_other_ways(params, monkeypatch):
    rng = np.random.default_rng(0)
    x = np.rint(2 * rng.standard_normal((3000, 10)))
    params = {**params, "objective": "binary", "eta": 0.5, "num_leaves": 100, "verbose": -1}
    job = Job(x, np.sin(x).sum(1) > rng.standard_normal(len(x)), params, {}, 10)
    assert_short_cuts_change_nothing(job, monkeypatch)


@pytest.mark.parametrize("n_columns", [1, 3, 13, 40])
def test_threads_that_divide_the_features(n_columns):
    x = np.random.default_rng(0).standard_normal((9000, n_columns))
    params = {"objective": "binary", "subsample": 0.9, "subsample_freq": 1, "eta": 1, "verbose": -1}
    job = Job(x, np.sin(9 * x[:, 0]) > x[:, -1], params, {}, 3)
    alone = job.train(device_type="cpu", num_threads=1)
    assert_same_trees(job.train(device_type="cpu", num_threads=7), alone)


@pytest.mark.parametrize("place", [0, 4, 8])
@pytest.mark.parametrize("fraction", [1, 0.8, 0.2])
def test_threads_that_divide_features_of_unlike_cost(place, fraction):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 3, (6000, 9)).astype(float)
    x[:, place] = rng.integers(0, 200, len(x))
    params = {"feature_fraction": fraction, "min_data_per_group": 10, "verbose": -1}
    job = Job(x, np.sin(x).sum(axis=1), params, {"categorical_feature": [place]}, 6)
    alone = job.train(device_type="cpu", num_threads=1)
    for n_threads in 2, 3, 5, 12:
        assert_same_trees(job.train(device_type="cpu", num_threads=n_threads), alone)


def test_negative_hessians(gpu, monkeypatch):
    x, target = mixed_data(4000)
    curvature = np.random.default_rng(0).uniform(-1, 2, len(x))
    params = {"objective": lambda scores, _: (scores - target, curvature), "verbose": -1}
    assert check_job(Job(x, target, params, {"categorical_feature": [8]}, 2), 0, monkeypatch) > 20


def test_thousands_of_leaves(gpu, monkeypatch):
    """Group numbers become wide, and waves reach their greatest width."""
    x, target = mixed_data(6000)
    params = {"num_leaves": 2500, "min_data_in_leaf": 1, "max_bin": 31, "verbose": -1}
    assert check_job(Job(x[:, :4], target, params, {}, 1), 0, monkeypatch) > 600


def test_histograms_that_the_cpu_gives_up_early():
    """The pool passes 16 MB, and 44% of the leaves, since all the nodes of a level gain alike."""
    x = np.random.default_rng(0).standard_normal((4000, 100))
    params = {"num_leaves": 128, "min_data_in_leaf": 1, "verbose": -1}
    job = Job(x, x[:, 0] + x[:, 1], params, {}, 2)
    assert_same_trees(
        job.train(device_type="cpu"), job.train(device_type="cpu", histogram_pool_size=5)
    )


@pytest.mark.parametrize("shared_kb", [48, 64])
def test_little_shared_memory(gpu, shared_kb, run_python):
    code = """
        import numpy as np, quickwood
        x = np.random.default_rng(0).standard_normal((6000, 40))
        for device in "cpu", "cuda":
            params = {"device_type": device, "num_leaves": 8, "verbose": -1}
            model = quickwood.train(params, quickwood.Dataset(x, x[:, 3] * x[:, 20] + x[:, 39]), 2)
            print(model.predict(x).tobytes().hex())
    """
    on_cpu, on_gpu = run_python(code, QUICKWOOD_SHARED_KB=shared_kb).split()
    assert on_cpu == on_gpu
