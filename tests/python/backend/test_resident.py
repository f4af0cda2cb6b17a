"""Rounds that stay on the GPU show the caller just what the CPU's rounds do."""

import contextlib
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernel_jobs import watching_launches
from resident_jobs import draw_job, noise_job, steps_job, trees_of

import quickwood

N_EMULATED_JOBS = 30
N_REAL_JOBS = 430
JOBS_PER_TEST = 10
X = np.random.default_rng(0).standard_normal((300, 5))
Y = X[:, 0] + X[:, 1] * X[:, 2]
PARAMS = {"num_leaves": 6, "min_data_in_leaf": 3, "verbose": -1}


def job_of(seed):
    if seed < N_EMULATED_JOBS:
        return draw_job(seed)
    job = draw_job(seed, (333, 4097, 9001, 40_000), 25, (2, 5, 31, 70, 255))
    job.params["num_threads"] = 1
    return job


def with_path(work):
    """What `work` gives, and whether it ran resident rounds."""
    with watching_launches() as launched:
        result = work()
        gc.collect()
    return result, "qw_run_rounds" in launched


def trees_on(device, x=X, y=Y, rounds=4, dataset=None, **params):
    params = PARAMS | params | {"device_type": device}
    return trees_of(quickwood.train(params, quickwood.Dataset(x, y, **dataset or {}), rounds))


def paths_of(**job):
    with watching_launches() as launched:
        trees = trees_on("cuda", **job)
        gc.collect()
    assert trees == trees_on("cpu", **job)
    return launched & {"qw_run_rounds", "qw_build_histograms"}


def is_resident(**job):
    return "qw_run_rounds" in paths_of(**job)


@pytest.mark.parametrize(
    "first",
    [
        pytest.param(first, marks=[pytest.mark.real_gpu] * (first >= N_EMULATED_JOBS))
        for first in range(0, N_REAL_JOBS, JOBS_PER_TEST)
    ],
)
def test_random_jobs(gpu, first, monkeypatch, record_property):
    monkeypatch.setenv("QUICKWOOD_RESIDENT", "2")
    n_resident = 0
    for seed in range(first, first + JOBS_PER_TEST):
        job = job_of(seed)
        print(seed, job.x.shape, job.params, job.interference)
        run = job.cv if seed % JOBS_PER_TEST == 7 else job.train
        seen, was_resident = with_path(lambda run=run: run("cuda"))
        assert seen == run("cpu")
        n_resident += was_resident
    record_property("n_resident", n_resident)
    assert n_resident >= JOBS_PER_TEST // 2


def test_random_searches(gpu, monkeypatch):
    monkeypatch.setenv("QUICKWOOD_RESIDENT", "2")
    seeds = range(200, 216) if gpu == "real" else [1]
    n_resident = 0
    for seed in seeds:
        job = job_of(seed)
        print(seed, job.x.shape, job.params)
        seen, was_resident = with_path(lambda job=job: job.search("cuda"))
        assert seen == job.search("cpu")
        n_resident += was_resident
    assert 2 * n_resident > len(seeds)


def test_trainers_in_threads_share_the_card(gpu):
    seeds = range(100, 124) if gpu == "real" else range(3)
    jobs = [job_of(seed) for seed in seeds]
    with ThreadPoolExecutor(12) as pool:
        together = list(pool.map(lambda job: job.train("cuda"), jobs))
    assert together == [job.train("cpu") for job in jobs]


@pytest.mark.parametrize("most", [5, 32, 50])
def test_categories_of_many_levels(gpu, most):
    """The middle of the order is left out up to max_cat_threshold=32. Many keys are equal."""
    rng = np.random.default_rng(most)
    x = np.column_stack([rng.integers(0, n, 5000) for n in (700, 150, 40, 3)])
    y = np.sin(x).sum(axis=1) + rng.standard_normal(len(x)) > 0
    loose = {"cat_smooth": 2, "min_data_per_group": 5, "max_cat_threshold": most}
    dataset = {"categorical_feature": [0, 1, 2, 3]}
    assert is_resident(x=x, y=y, rounds=3, dataset=dataset, objective="binary", **loose)


@pytest.mark.parametrize("objective", ["regression", "binary"])
def test_several_columns_of_labels(gpu, objective):
    """Their scales and balances differ."""
    y = X[:, :3] > [0, 1, -1] if objective == "binary" else X[:, :3] * [1, 1e3, 1e-3]
    sampled = {"bagging_fraction": 0.7, "bagging_freq": 1, "feature_fraction": 0.6}
    assert is_resident(y=y, rounds=3, objective=objective, is_unbalance=True, **sampled)


@pytest.mark.parametrize("pool_mb", [0.14, 0.15])
def test_resident_rounds_keep_to_the_limit_on_histograms(gpu, pool_mb):
    """Their histograms take 0.15 MiB, with counts."""
    job = {"y": np.digitize(Y, [-0.5, 0.5]), "objective": "multiclass", "num_class": 3}
    assert is_resident(histogram_pool_size=pool_mb, max_depth=2, **job) == (pool_mb == 0.15)


@pytest.mark.parametrize("objective", ["regression", "binary"])
def test_a_tree_holds_about_one_histogram_for_each_leaf(emulator, objective):
    """A histogram takes 0.41 MB, and a quarter more with counts. All else is under 6 MB."""
    x = np.random.default_rng(0).standard_normal((500, 100))
    params = PARAMS | {"device_type": "cuda", "objective": objective, "num_leaves": 40}
    data = quickwood.Dataset(x, x[:, 0] * x[:, 1] > 0, params=params | {"min_data_in_bin": 1})
    before = emulator.get("used_bytes")
    booster = quickwood.Booster(params, data)
    booster.add_valid(data.create_valid(x[:50], x[:50, 0] > 0), "held")
    emulator.reset("peak_bytes")
    for _ in range(2):
        booster.update()
        booster.eval_valid()
    pool_bytes = 48 * 0.41e6 * (1.25 if objective == "binary" else 1)
    assert pool_bytes < emulator.get("peak_bytes") - before < pool_bytes + 6e6


@pytest.mark.parametrize("objective", ["regression", "binary"])
def test_nodes_that_are_past_hope_give_up_their_histograms(gpu, objective):
    """The pool has no room for a histogram for each split that is tried."""
    job = noise_job() | {"objective": objective, "histogram_pool_size": 1}
    assert paths_of(rounds=3, **job) == {"qw_run_rounds"}


def test_a_tree_whose_nodes_all_seem_alike_is_grown_again(gpu):
    """With more histograms, or in waves if the limit allows no more."""
    assert paths_of(rounds=2, **steps_job()) == {"qw_run_rounds"}
    assert len(paths_of(rounds=2, histogram_pool_size=1.2, **steps_job())) == 2


@pytest.mark.parametrize("boosts", [True, False])
@pytest.mark.parametrize("min_gain", [0, 20, 1e9], ids=["all split", "some do", "none does"])
def test_the_first_round_has_the_initial_scores(gpu, min_gain, boosts):
    y = np.where(X[:, 0] > 0.8, 0, 1 + (np.arange(len(X)) % 3 == 0) * (X[:, 1] > 0.5))
    y[::7] = 3
    params = PARAMS | {"objective": "multiclass", "num_class": 4, "boost_from_average": boosts}

    def seen(device, rounds):
        own = params | {"device_type": device, "min_gain_to_split": min_gain}
        model = quickwood.Booster(own, quickwood.Dataset(X, y))
        for _ in range(rounds):
            model.update()
        scores = model.eval_train(lambda found, _: ("bits", hash(found.tobytes()), False))
        return trees_of(model), scores

    for rounds in 1, 3:
        found, was_resident = with_path(lambda rounds=rounds: seen("cuda", rounds))
        assert was_resident
        assert found == seen("cpu", rounds)


def test_a_tree_of_nothing_leaves_the_same_zeros(gpu):
    def signs(device):
        params = PARAMS | {"device_type": device, "min_gain_to_split": 1e9}
        model = quickwood.Booster(params, quickwood.Dataset(X, Y, init_score=-np.zeros(len(Y))))
        model.update()
        return model.eval_train(lambda found, _: ("signs", np.signbit(found).sum(), False))

    assert signs("cuda") == signs("cpu")


def test_equal_gains_are_split_in_the_cpus_order(gpu):
    bits = np.arange(256)[:, None] >> np.arange(7) & 1
    assert is_resident(x=bits, y=bits.sum(axis=1), rounds=2, num_leaves=70, min_data_in_leaf=1)


@pytest.mark.parametrize("seed", range(4))
def test_many_leaves_of_which_some_tie(gpu, seed):
    """The two halves of the table are alike but for the label's level, so their gains are equal."""
    rng = np.random.default_rng(seed)
    half = rng.integers(0, 12, (400, 3))
    noise = rng.integers(-4, 5, len(half)) + half[:, 0] * half[:, 1] % 7
    x = np.block([[half, np.zeros((400, 1))], [half, np.ones((400, 1))]])
    y = np.concatenate([noise - 64, noise + 64]) if seed % 2 else rng.standard_normal(len(x))
    loose = {"min_data_in_leaf": 1, "boost_from_average": False, "learning_rate": 2.0**-40}
    assert is_resident(x=x, y=y, rounds=4, num_leaves=[40, 41, 130, 101][seed], **loose)


@pytest.mark.parametrize("objective", ["regression", "binary"])
def test_blocks_share_the_rows_of_few_columns(gpu, run_python, objective):
    code = f"""
        import numpy as np, quickwood
        rng = np.random.default_rng(0)
        x = np.column_stack([rng.standard_normal(3000), rng.integers(0, 50, 3000)])
        y = np.sin(3 * x).sum(axis=1) > 0
        params = dict(objective="{objective}", num_leaves=6, bagging_fraction=0.8, bagging_freq=1)
        predictions = []
        for device in "cpu", "cuda":
            data = quickwood.Dataset(x, y, categorical_feature=[1])
            model = quickwood.train(params | dict(device_type=device), data, 3)
            predictions.append(model.predict(x, device_type="cpu"))
        assert np.array_equal(*predictions)
    """
    log = run_python(code, QUICKWOOD_PROFILE=1, QUICKWOOD_RESIDENT=2, EMULATED_SMS=9)
    assert "qw_run_rounds" in log


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "l1"},
        {"objective": "expectile"},
        {"objective": "normal"},
        {"objective": "survival_cox", "y": np.exp(Y)},
        {"multi_strategy": "multi_output_tree", "y": X[:, :2]},
        {"y": np.where(X[:, :2] > 1, np.nan, X[:, :2])},
        {"boosting": "dart"},
        {"data_sample_strategy": "goss"},
        {"linear_tree": True},
        {"monotone_constraints": [1, 0, 0, 0, 0]},
        {"interaction_constraints": [[0, 1], [1, 2]]},
        {"feature_fraction_bynode": 0.5},
        {"extra_trees": True},
        {"use_quantized_grad": True},
        {
            "num_leaves": 1000,
            "min_gain_to_split": 200,
            "x": np.tile(X, (11, 1)),
            "y": np.tile(Y, 11),
        },
        {"max_bin": 300, "min_data_in_bin": 1},
    ],
    ids=lambda params: next(iter(params)),
)
def test_other_options_take_waves(gpu, params):
    assert not is_resident(rounds=2, **params)


def test_early_stopping_drops_the_rounds_ahead(gpu):
    def stopped(device):
        data = quickwood.Dataset(X[:200], Y[:200])
        params = PARAMS | {"device_type": device, "learning_rate": 1, "early_stopping_round": 3}
        valid = data.create_valid(X[200:], Y[200:])
        model = quickwood.train(params, data, 1000, [valid], keep_training_booster=True)
        return trees_of(model), model.best_iteration, model.current_iteration(), model.eval_valid()

    found, was_resident = with_path(lambda: stopped("cuda"))
    assert was_resident
    assert found == stopped("cpu")
    assert found[2] == found[1] + 3


def test_scores_that_overflow_fail_as_on_the_cpu(gpu):
    def outcome(device):
        params = PARAMS | {"device_type": device, "learning_rate": 1e15}
        model = quickwood.Booster(params, quickwood.Dataset(X, Y))
        with contextlib.suppress(quickwood.basic.LightGBMError):
            for _ in range(8):
                model.update()
        return model.current_iteration(), trees_of(model)

    assert outcome("cuda") == outcome("cpu")
    assert 1 < outcome("cpu")[0] < 8


@pytest.mark.parametrize(
    ("machine", "stays"),
    [
        ({"QUICKWOOD_SHARED_KB": 48}, True),
        ({"QUICKWOOD_RESIDENT": 0}, False),
        pytest.param({"EMULATED_ARCH": 60, "EMULATED_SMS": 1}, True, marks=pytest.mark.emulator),
        pytest.param({"EMULATED_COOPERATES": 0}, False, marks=pytest.mark.emulator),
    ],
    ids=str,
)
def test_other_cards(gpu, run_python, machine, stays):
    code = """
        import numpy as np, quickwood
        x = np.random.default_rng(0).standard_normal((500, 12))
        predictions = []
        for device in "cpu", "cuda":
            params = {"device_type": device, "objective": "binary", "min_data_in_leaf": 4}
            model = quickwood.train(params, quickwood.Dataset(x, x[:, 3] * x[:, 5] > x[:, 9]), 3)
            predictions.append(model.predict(x, device_type="cpu"))
        assert np.array_equal(*predictions)
    """
    assert ("qw_run_rounds" in run_python(code, QUICKWOOD_PROFILE=1, **machine)) == stays


@pytest.mark.emulator
def test_a_schedule_of_rates_takes_no_more_memory_as_it_goes(gpu, run_python):
    code = """
        import ctypes, numpy as np, quickwood
        driver = ctypes.CDLL("libcuda.so.1")
        x = np.random.default_rng(0).standard_normal((100, 2))
        params = {"device_type": "cuda", "num_leaves": 2, "verbose": -1}
        model, counts = quickwood.Booster(params, quickwood.Dataset(x, x[:, 0])), []
        for i in range(6):
            model.reset_parameter({"learning_rate": 0.1 / (1 + i)})
            model.update()
            counts.append(driver.emulator_get(b"allocations", -1))
        assert driver.emulator_get(b"cooperative_launches", -1) == 6
        assert counts[2] == counts[-1], counts
    """
    run_python(code, QUICKWOOD_GPU_CACHE_MB=64)


@pytest.mark.emulator
def test_validation_rows_count_towards_the_length_of_a_launch(gpu, run_python):
    code = """
        import ctypes, numpy as np, quickwood
        driver = ctypes.CDLL("libcuda.so.1")
        params = {"device_type": "cuda", "objective": "multiclass", "num_class": 10, "verbose": -1}
        params |= {"num_leaves": 100, "min_data_in_leaf": 1, "metric": "multi_error"}
        y = np.arange(60_000) % 10
        data = quickwood.Dataset(y[:300, None], y[:300])
        for n_rows, n_launches in (10, 2), (len(y), 3):  # a first round has no validation rows
            quickwood.train(params, data, 2, [data.create_valid(y[:n_rows, None], y[:n_rows])])
            assert driver.emulator_get(b"cooperative_launches", -1) == n_launches
    """
    run_python(code, EMULATED_SMS=1)
