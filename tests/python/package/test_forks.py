"""A process that is forked while another of its threads works does not hang."""

import pytest

START = """
import os, signal, threading, warnings
import numpy as np
import {module} as qw

warnings.simplefilter("ignore")
X = np.random.default_rng(0).normal(size=(8000, 3)); y = X[:, 0]
P = {{"verbosity": -1, "num_threads": 2, "num_leaves": 7, "device_type": "cpu"}}
data = qw.Dataset(X, y, params=P, free_raw_data=False)
booster = qw.Booster(P, data)
booster.update()
first = booster.predict(X)

def fork(work):
    if not (child := os.fork()):
        signal.alarm(20)
        try:
            work()
            os._exit(0)
        except BaseException:
            import traceback; traceback.print_exc()
            os._exit(1)
    return os.waitpid(child, 0)[1]

def read():
    assert np.array_equal(booster.predict(X, num_iteration=1), first)
    assert np.array_equal(booster.predict(X[:1], num_iteration=1), first[:1])
    assert "Tree=0" in booster.model_to_string()
    assert np.array_equal(qw.train(P, data, 1).predict(X), first)

def beside(task, work):
    stop, has_begun = threading.Event(), threading.Event()
    def repeat():
        while not stop.is_set():
            task()
            has_begun.set()
    thread = threading.Thread(target=repeat)
    thread.start()
    has_begun.wait()
    statuses = [fork(work) for _ in range(4)]
    stop.set()
    thread.join()
    assert statuses == [0] * 4, statuses
"""


def test_the_child_reads_and_trains_on(run_python):
    code = """
def read_and_train():
    read()
    count = booster.num_trees()
    booster.update()
    assert booster.num_trees() == count + 1

def train_and_take_back():
    booster.update()
    booster.rollback_one_iter()

beside(train_and_take_back, read_and_train)
beside(lambda: booster.predict(X), read_and_train)
beside(lambda: qw.Dataset(X, y, params=P).construct(), read_and_train)
beside(lambda: qw.train(P, data, 1), read_and_train)
beside(lambda: data.set_label(y).get_label(), read_and_train)
"""
    run_python(START.format(module="quickwood") + code)


def test_a_round_that_outlasts_the_forks_wait_is_refused_in_the_child(run_python):
    code = """
import pytest
qw._core._locks.FORK_WAIT_S = 0.01
is_inside, may_leave = threading.Event(), threading.Event()

def stay():
    with booster._lock:
        is_inside.set()
        may_leave.wait()

def work():
    read()
    with pytest.raises(qw.basic.LightGBMError, match="init_model"):
        booster.update()
    assert qw.train(P, qw.Dataset(X, y), 1, init_model=booster).num_trees() == 2

threading.Thread(target=stay).start()
is_inside.wait()
status = fork(work)
may_leave.set()
assert status == 0
booster.update()
"""
    run_python(START.format(module="quickwood") + code)


def test_the_official_package_on_our_engine(run_python):
    pytest.importorskip("lightgbm")
    code = "import quickwood.dropin; quickwood.dropin.use_engine()\n"
    tasks = "beside(booster.update, read)\nbeside(lambda: booster.predict(X), read)"
    run_python(code + START.format(module="lightgbm") + tasks)
