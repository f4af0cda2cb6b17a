"""Several GPUs in one process give the trees of one device."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest
from ranks import CASES, Log, assert_same, outcome, trees

import quickwood as qw

MAIN_CASES = ["bagging", "goss", "categories", "ranking"]


@functools.cache
def alone(name):
    return outcome(name, {"device_type": "cpu"})


@pytest.fixture
def log(monkeypatch):
    lines = Log()
    monkeypatch.setattr(qw._core._log.output, "info", lines.info)
    return lines


@pytest.mark.parametrize("n_gpus", [1, 2, 3, 4])
@pytest.mark.parametrize("name", MAIN_CASES)
def test_any_number_of_gpus_gives_the_same_trees(emulator, name, n_gpus):
    emulator.reset("launches")
    assert_same(outcome(name, {"device_type": "cuda", "num_gpu": n_gpus}), alone(name))
    used = [emulator.get("launches", gpu) > 0 for gpu in range(4)]
    assert used == [gpu < n_gpus for gpu in range(4)]


@pytest.mark.parametrize("name", CASES)
def test_a_card_listed_twice_gives_the_same_trees(gpu, name):
    found = outcome(name, {"gpu_device_id_list": [0, 0]})
    assert_same(found, alone(name))
    assert found["device"].startswith("2 x ")


@pytest.mark.parametrize(
    ("variables", "route"),
    [
        ({"QUICKWOOD_NCCL": "libemulated_nccl.so"}, "NCCL"),
        ({"QUICKWOOD_NCCL": "0"}, "device-to-device copies"),
        ({"QUICKWOOD_NCCL": "0", "QUICKWOOD_PEER": "0"}, "host memory"),
    ],
)
def test_every_route_serves_divided_histograms(emulator, monkeypatch, log, variables, route):
    for name, value in {**variables, "QUICKWOOD_DIVIDE_BYTES": "0"}.items():
        monkeypatch.setenv(name, value)
    found = outcome("bagging", {"gpu_device_id_list": [3, 1, 2], "verbosity": 2})
    assert_same(found, alone("bagging"))
    assert any(line.endswith(f"go through {route}") for line in log)
    assert any("reduce-scatter calls" in line for line in log)


@pytest.mark.parametrize("network", ["", "lo"])
def test_nccl_waits_for_a_network_to_be_named(emulator, run_python, tmp_path, network):
    code = """
        import os, numpy as np, quickwood as qw
        del os.environ["QUICKWOOD_NCCL"]
        X = np.random.default_rng(0).random((200, 3))
        qw.train({"num_leaves": 3, "max_bin": 15, "num_gpu": 2}, qw.Dataset(X, X[:, 0]), 1)
    """
    folders = os.environ["LD_LIBRARY_PATH"]
    stand_ins = (Path(folder, "libemulated_nccl.so") for folder in folders.split(":"))
    (tmp_path / "libnccl.so.2").symlink_to(next(filter(Path.exists, stand_ins)).resolve())
    output = run_python(code, NCCL_SOCKET_IFNAME=network, LD_LIBRARY_PATH=f"{tmp_path}:{folders}")
    assert ("go through NCCL" in output) == bool(network)
    assert ("name a trusted network in NCCL_SOCKET_IFNAME" in output) != bool(network)


def test_one_run_at_a_time_has_nccl(emulator, monkeypatch, log):
    monkeypatch.setenv("QUICKWOOD_NCCL", "libemulated_nccl.so")
    X = np.random.default_rng(0).random((200, 3))
    params = {"num_leaves": 3, "max_bin": 15, "num_gpu": 2, "verbosity": 1}

    def started():
        booster = qw.Booster(params, qw.Dataset(X, X[:, 0]))
        booster.update()
        return booster

    first, second = started(), started()
    assert trees(first) == trees(second)
    first.free_dataset()
    started()
    routes = [line.split("go through ")[1] for line in log if "go through " in line]
    assert routes == ["NCCL", "device-to-device copies", "NCCL"]


def test_a_stalled_link_falls_back(emulator, run_python):
    code = """
        import sys; sys.path.insert(0, sys.argv[1])
        from ranks import assert_same, outcome
        assert_same(outcome("goss", {"num_gpu": 2, "verbosity": 0}), outcome("goss", {}))
    """
    folder = Path(__file__).parents[1] / "support"
    output = run_python(code, folder, EMULATED_PEERS=2, QUICKWOOD_TIME_OUT_S=1, QUICKWOOD_NCCL=0)
    assert "stalls, so sums go through host memory" in output


@pytest.mark.parametrize("n_rows", [1, 3])
def test_more_gpus_than_rows(emulator, n_rows):
    X, y = np.arange(n_rows, dtype=float)[:, None], np.arange(n_rows) + 1.0
    params = {"min_data_in_leaf": 1, "min_data_in_bin": 1, "verbosity": -1}
    models = [qw.train(params | extra, qw.Dataset(X, y), 2) for extra in ({}, {"num_gpu": 4})]
    assert trees(models[1]) == trees(models[0])
    assert models[1].device.startswith("4 x ")


def test_one_query_leaves_the_other_gpus_empty(emulator):
    rng = np.random.default_rng(0)
    X, y = rng.random((90, 3)), rng.integers(0, 3, 90)
    params = {"objective": "lambdarank", "min_data_in_leaf": 5, "verbosity": -1}
    one, three = (
        trees(qw.train(params | extra, qw.Dataset(X, y, group=[90]), 2))
        for extra in ({}, {"num_gpu": 3})
    )
    assert three == one
    assert "split_feature=" in one


CODES = np.random.default_rng(0).integers(0, 4, (120_000, 32), dtype=np.int8)
STUMPS = {"device_type": "cuda", "num_leaves": 2, "verbosity": -1, "bin_construct_sample_cnt": 200}


def train_in_form(form, n_rows, **extra):
    """The trees of one round on the first rows of CODES, given to the library in some form."""
    X, y, params = CODES[:n_rows], CODES[:n_rows, 0], STUMPS | extra
    if form == "folds":
        results = qw.cv(params, qw.Dataset(X, y), 1, nfold=2, return_cvbooster=True)
        return [trees(booster) for booster in results["cvbooster"].boosters]
    if form == "queries":  # no equal part of the rows ends with one
        params["objective"] = "rank_xendcg"
        dataset = qw.Dataset(X, y, group=[3, *[10] * (n_rows // 10 - 1), 7])
    else:
        dataset = qw.Dataset((lambda: np.array_split(X, 5)) if form == "batches" else X, y)
    return trees(qw.train(params, dataset, 1))


@pytest.mark.parametrize("form", ["table", "batches", "queries", "folds"])
@pytest.mark.usefixtures("in_waves")
def test_memory_for_each_gpu_falls_with_their_number(emulator, form):
    def peak(n_gpus, n_rows):
        held = [emulator.get("used_bytes", gpu) for gpu in range(4)]
        emulator.reset("peak_bytes")
        train_in_form(form, n_rows, num_gpu=n_gpus)
        return max(emulator.get("peak_bytes", gpu) - held[gpu] for gpu in range(n_gpus))

    # What does not depend on the rows, such as histograms, is measured with next to none.
    one, two, four = (peak(n, 12_000) - peak(n, 200) for n in (1, 2, 4))
    assert one > CODES[:12_000].size
    assert two < 0.52 * one
    assert four < 0.27 * one


@pytest.mark.parametrize(
    ("form", "n_rows"),
    [("table", 120_000), ("batches", 120_000), ("queries", 80_000), ("folds", 40_000)],
)
def test_data_too_large_for_one_gpu_fits_on_four(emulator, form, n_rows):
    emulator.set("memory_mb", 4)
    with pytest.raises(qw.basic.LightGBMError, match="GPU memory"):
        train_in_form(form, n_rows)
    assert train_in_form(form, n_rows, num_gpu=4) == train_in_form(form, n_rows, device_type="cpu")


@pytest.mark.parametrize("form", ["table", "batches", "queries"])
def test_shares_are_binned_straight_onto_their_cards(emulator, form):
    def downloaded(n_rows):
        emulator.reset("downloaded_bytes")
        found = train_in_form(form, n_rows, num_gpu=3)
        assert found == train_in_form(form, n_rows, device_type="cpu")
        return emulator.get("downloaded_bytes")

    downloaded(300)  # links are tested once, when they are first used
    assert downloaded(3300) - downloaded(300) < 3000  # a row's bins are 32 bytes


def test_queries_go_through_the_host_if_a_card_cannot_hold_its_rows_twice(emulator):
    X, y, params = CODES[:600], CODES[:600, 0], STUMPS | {"objective": "lambdarank", "num_gpu": 2}
    dataset = qw.Dataset(X, y, group=[7, 500, 93], params=params).construct()
    emulator.reset("downloaded_bytes")
    emulator.set("fail_alloc", 1)
    booster = qw.Booster(params, dataset)
    assert emulator.get("downloaded_bytes") >= X.size
    booster.update()
    on_cpu = qw.train(params | {"device_type": "cpu"}, qw.Dataset(X, y, group=[7, 500, 93]), 1)
    assert trees(booster) == trees(on_cpu)


def test_a_gpu_that_does_not_exist_is_an_error(emulator):
    with pytest.raises(qw.basic.LightGBMError, match="4"):
        outcome("goss", {"num_gpu": 5})


def test_a_failure_on_one_gpu_leaves_the_run_usable(emulator):
    X = np.random.default_rng(0).random((600, 3))
    params = {"num_leaves": 4, "max_bin": 15, "verbosity": -1}
    expected = trees(qw.train(params, qw.Dataset(X, X[:, 0]), 2))
    for n_calls in (1, 9, 30, 70):
        booster = qw.Booster(params | {"num_gpu": 3}, qw.Dataset(X, X[:, 0]))
        booster.update()
        emulator.set("fail_call", n_calls)
        with pytest.raises(qw.basic.LightGBMError):
            booster.update()
        booster.update()
        assert trees(booster) == expected
