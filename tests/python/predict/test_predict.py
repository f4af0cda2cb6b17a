"""Predictions of LightGBM's own models, on both devices, beside LightGBM's."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from peer_models import KINDS, prediction_of, strange_rows, trained

import quickwood as qw

lgb = pytest.importorskip("lightgbm")
sparse = pytest.importorskip("scipy.sparse")


@functools.cache
def pair(kind):
    theirs = trained(lgb, kind)
    return qw.Booster(model_str=theirs.model_to_string()), theirs


@pytest.fixture(scope="module", autouse=True)
def models_end_with_this_file():
    """A model that has predicted on a GPU keeps its trees there for as long as it lives."""
    yield
    pair.cache_clear()


def compare(kind, x, device, **options):
    """Sums and leaves are equal; transforms and contributions differ in their rounding."""
    ours, theirs = pair(kind)
    actual, expected = (
        ours.predict(x, device_type=device, **options),
        prediction_of(theirs, x, **options),
    )
    assert actual.shape == expected.shape
    is_exact = options.get("raw_score") or options.get("pred_leaf")
    assert_allclose(actual, expected, rtol=0, atol=0 if is_exact else 1e-12)
    if device != "cpu" and not options.get("pred_contrib"):
        assert_array_equal(actual, ours.predict(x, device_type="cpu", **options))
    return actual


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_prediction(kind, device):
    x = strange_rows()
    for rows in (x, x.astype(np.float32), x[:1]):
        for options in ({}, {"raw_score": True}, {"pred_leaf": True}):
            compare(kind, rows, device, **options)
    if kind != "linear":
        compare(kind, x[:40], device, pred_contrib=True)


@pytest.mark.parametrize("kind", ["multiclass", "forest"])
@pytest.mark.parametrize(("first", "count"), [(0, 5), (4, 3), (9, 50), (3, -1)])
def test_ranges(kind, first, count, device):
    for options in ({}, {"pred_leaf": True}, {"pred_contrib": True}):
        compare(
            kind, strange_rows(20), device, start_iteration=first, num_iteration=count, **options
        )


def test_a_range_without_trees(device):
    assert_array_equal(compare("binary", strange_rows(9), device, start_iteration=12), 0.5)
    compare("binary", strange_rows(9), device, start_iteration=99, pred_contrib=True)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "ova", "ranking"])
def test_early_stopping(kind, device):
    x = strange_rows()
    options = {"pred_early_stop": True, "pred_early_stop_freq": 5, "pred_early_stop_margin": 2.0}
    stopped = compare(kind, x, device, raw_score=True, **options)
    assert 0 < np.mean(stopped != pair(kind)[1].predict(x, raw_score=True)) < 1
    compare(kind, x, device, **options)


def test_early_stopping_says_when_it_cannot_apply(capsys):
    ours, x = pair("regression")[0], strange_rows()
    options = {"pred_early_stop": True, "pred_early_stop_freq": 1, "pred_early_stop_margin": 0}
    assert_array_equal(ours.predict(x, verbosity=0, **options), ours.predict(x))
    assert "pred_early_stop has no effect" in "".join(capsys.readouterr())


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("kind", ["zero_as_missing", "multiclass"])
def test_sparse_rows_and_sparse_contributions(kind, layout, device):
    x = strange_rows(40)
    x[3] = 0
    ours, theirs = pair(kind)
    assert_array_equal(compare(kind, layout(x), device), ours.predict(x))
    parts = ours.predict(layout(x), pred_contrib=True, device_type=device)
    parts = parts if kind == "multiclass" else [parts]
    assert all(part.data.all() for part in parts)
    expected = theirs.predict(x, pred_contrib=True)
    assert_allclose(sparse.hstack(parts).toarray(), expected, rtol=0, atol=1e-12)


def test_another_number_of_columns(device):
    x = strange_rows(30)
    for rows in (x[:, :3].copy(), np.hstack([x, x]), np.hstack([x] * 5)):
        with pytest.raises(qw.basic.LightGBMError, match="is not the same as it was in training"):
            pair("binary")[0].predict(rows, device_type=device)
        for table in (rows, sparse.csr_matrix(rows)):
            compare("binary", table, device, predict_disable_shape_check=True)


def test_an_offset_is_added_before_the_transform(device):
    x = strange_rows(30)
    offsets = np.linspace(-1, 1, len(x))
    for kind, slope, n_averaged in (("binary", 0.7, 1), ("forest", 1, 12)):
        ours, theirs = pair(kind)
        scores = theirs.predict(x, raw_score=True) / n_averaged + offsets
        predicted = ours.predict(x, init_score=offsets, device_type=device)
        assert_allclose(predicted, 1 / (1 + np.exp(-slope * scores)), rtol=1e-13)


def test_contributions_on_paths_of_many_columns(device):
    """Each split sets one row apart by a column of its own, so one path has all 90 columns."""
    x, y = np.eye(91)[:, :90], np.random.default_rng(0).standard_normal(91)
    params = {"num_leaves": 91, "min_data_in_leaf": 1, "min_data_in_bin": 1, "verbosity": -1}
    theirs = lgb.train(params, lgb.Dataset(x, y), 1)
    assert np.count_nonzero(theirs.feature_importance()) == 90
    ours = qw.Booster(model_str=theirs.model_to_string())
    actual = ours.predict(x[-3:], pred_contrib=True, device_type=device)

    # A row that no split sets apart shares what each leaf lacks among the columns above it.
    nodes, weights = np.polynomial.legendre.leggauss(64)
    t, expected, passed = (nodes + 1) / 2, np.zeros(90), {}
    node = theirs.dump_model()["tree_info"][0]["tree_structure"]

    def credit(value, path):
        factors = {j: z * (1 - t) + on * t for j, (z, on) in path.items()}
        product = np.prod(list(factors.values()), axis=0)
        for j, (z, on) in path.items():
            expected[j] += value * (on - z) * (weights / 2) @ (product / factors[j])

    while "leaf_value" not in node:
        column, share = node["split_feature"], 1 / node["internal_count"]
        credit(node["right_child"]["leaf_value"], {**passed, column: (share, 0)})
        passed[column] = (1 - share, 1)
        node = node["left_child"]
    credit(node["leaf_value"], passed)
    assert_allclose(actual[-1, :-1], expected, rtol=0, atol=1e-13)
    assert_allclose(actual.sum(axis=1), theirs.predict(x[-3:]), rtol=0, atol=1e-13)


def test_a_predictor_follows_its_model(device):
    ours, x = qw.Booster(model_str=pair("regression")[1].model_to_string()), strange_rows(30)
    before = ours.predict(x, device_type=device)
    leaves = ours.predict(x, pred_leaf=True)[:, 0]
    in_leaf = leaves == leaves[0]
    ours.set_leaf_output(0, leaves[0], ours.get_leaf_output(0, leaves[0]) + 10)
    assert_allclose(ours.predict(x, device_type=device), before + 10 * in_leaf, atol=1e-12)


def test_many_threads_ask_one_model(device, request):
    ours, x = qw.Booster(model_str=pair("binary")[1].model_to_string()), strange_rows(50)
    n_calls = 64 if device == "cuda" and request.getfixturevalue("gpu") == "emulator" else 1000

    def explain(i):
        return ours.predict(x[i % 50][None], pred_contrib=True, device_type=device)

    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(explain, range(n_calls)))
    serial = [explain(i) for i in range(50)]
    assert all((answer == serial[i % 50]).all() for i, answer in enumerate(answers))


@pytest.fixture
def saved(tmp_path):
    pair("multiclass")[1].save_model(tmp_path / "model.txt")
    return tmp_path / "model.txt"


@pytest.mark.linux
def test_forked_workers_give_the_parents_numbers(device, run_python):
    code = """
        import multiprocessing, sys, threading, numpy as np, quickwood as qw
        x = np.random.default_rng(0).random((20_000, 3))
        params = {"device_type": sys.argv[1], "num_threads": 2, "num_leaves": 4, "verbosity": -1}
        model = qw.train(params, qw.Dataset(x, x[:, 0]), 2)
        expected = model.predict(x, device_type=sys.argv[1], num_threads=2)

        def work(_):
            return model.predict(x, num_threads=2)

        def keep_busy():
            while True:
                model.predict(x[:1], num_threads=2)

        threading.Thread(target=keep_busy, daemon=True).start()
        with multiprocessing.get_context("fork").Pool(3) as pool:
            print(all((result == expected).all() for result in pool.map(work, range(6))))
    """
    assert run_python(code, device, timeout=120).strip() == "True"


@pytest.mark.linux
def test_a_small_request_starts_neither_cuda_nor_threads(saved, gpu, run_python):
    code = """
        import os, sys, numpy as np, quickwood as qw
        model, x = qw.Booster(model_file=sys.argv[1]), np.ones((20000, 8))
        n_threads = len(os.listdir("/proc/self/task"))
        model.predict(x[:20]), model.predict(x[:1], pred_contrib=True)
        print(len(os.listdir("/proc/self/task")) - n_threads)
        print("libcuda" in open("/proc/self/maps").read())
        model.predict(x, verbosity=0)
        print("libcuda" in open("/proc/self/maps").read())
    """
    assert run_python(code, saved, QUICKWOOD_AUTO_GPU=1).split() == ["0", "False", "True"]


@pytest.mark.linux
def test_ctrl_c_stops_a_long_explanation(saved, run_python):
    code = """
        import signal, sys, numpy as np, quickwood as qw
        model = qw.Booster(model_file=sys.argv[1])
        x = np.broadcast_to(np.ones(8), (10_000_000, 8))  # minutes of work
        signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            model.predict(x, pred_contrib=True, device_type="cpu", num_threads=1)
        except KeyboardInterrupt:
            print(model.predict(x[:2]).shape)
    """
    assert run_python(code, saved, timeout=30).strip() == "(2, 3)"


def test_auto_finishes_on_the_cpu_when_the_gpu_fails(emulator, monkeypatch, capsys):
    monkeypatch.setenv("QUICKWOOD_AUTO_GPU", "1")
    ours, x = qw.Booster(model_str=pair("multiclass")[1].model_to_string()), strange_rows(4000)
    expected = ours.predict(x, device_type="cpu")
    emulator.set("fail_alloc", 3)
    assert_array_equal(ours.predict(x), expected)
    assert "CPU" in "".join(capsys.readouterr())


@pytest.mark.real_gpu
def test_rows_on_the_gpu_in_many_batches():
    cupy = pytest.importorskip("cupy")
    ours = pair("multiclass")[0]
    x = np.tile(strange_rows(1000), (9000, 1)).astype(np.float32)
    offsets = np.random.default_rng(0).standard_normal((len(x), 3))
    expected = ours.predict(x, init_score=offsets, device_type="cpu")
    assert_array_equal(ours.predict(x, init_score=offsets, device_type="cuda"), expected)
    on_gpu = ours.predict(cupy.asarray(x), init_score=cupy.asarray(offsets))
    assert_array_equal(on_gpu.get(), expected)
    explained = ours.predict(cupy.asarray(x[:600_000]), pred_contrib=True)[-1000:].get()
    assert_allclose(explained, ours.predict(x[:1000], pred_contrib=True), rtol=0, atol=1e-12)
