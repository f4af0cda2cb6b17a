"""Whatever crosses between two cards arrives whole, on a faulty link too.

A link's verdict lasts as long as the process, so each test has a process of its own.
"""

from pathlib import Path

import pytest

SUPPORT = Path(__file__).parents[1] / "support"
START = """
import ctypes, sys
sys.path.insert(0, sys.argv[1])
import numpy as np, quickwood as qw
from device_producers import DLPackArray as OnGpu, context, drive
from ranks import trees

driver = context(0)[0]
driver.emulator_get.restype = ctypes.c_int64
X = np.random.default_rng(0).random((200, 3)); y = 10 * X[:, 0]
P = {"num_leaves": 3, "max_bin": 15, "verbosity": -1}

def fit(data, label, params, **fields):
    return trees(qw.train(P | params, qw.Dataset(data, label, **fields), 2))
"""
CROSSINGS = """
expected, two = fit(X, y, {}), {"num_gpu": 2}
assert fit(OnGpu(X), OnGpu(y), two) == expected
assert fit(OnGpu(X), y, two) == expected
assert fit(X, OnGpu(y, 1), two) == expected
assert fit(OnGpu(X), OnGpu(y, 1), {}) == expected
assert fit(OnGpu(X, 1), OnGpu(y, 1), {"gpu_device_id": 0}) == expected
assert fit(OnGpu(X), y, two, weight=OnGpu(y, 1)) == fit(X, y, {}, weight=y)
print(driver.emulator_get(b"peer_bytes", -1))
"""
TEST_BYTES = 64 << 10


@pytest.mark.parametrize(
    ("variables", "peer_bytes"),
    [
        ({"EMULATED_PEERS": 3}, TEST_BYTES),
        ({"EMULATED_PEERS": 2, "QUICKWOOD_TIME_OUT_S": 1}, TEST_BYTES),
        ({"EMULATED_PEERS": 2, "QUICKWOOD_PEER": 0}, 0),
    ],
    ids=["garbles", "stalls", "forbidden"],
)
def test_nothing_but_its_test_crosses_a_bad_link(emulator, run_python, variables, peer_bytes):
    assert int(run_python(START + CROSSINGS, SUPPORT, **variables)) == peer_bytes


def test_a_good_link_is_used(emulator, run_python):
    assert int(run_python(START + CROSSINGS, SUPPORT)) > 2 * TEST_BYTES


def test_a_bad_link_is_closed_and_stays_unused_if_another_library_opens_it(emulator, run_python):
    opening = 'drive(0, "cuCtxEnablePeerAccess", context(1)[1], 0)\n'  # fails if it is open
    code = START + opening + 'assert fit(X, OnGpu(y), {"num_gpu": 2}) == fit(X, y, {})\n'
    assert int(run_python(code + opening + CROSSINGS, SUPPORT, EMULATED_PEERS=3)) == TEST_BYTES


def test_a_link_that_stalls_later_is_an_error_and_is_then_passed_over(emulator, run_python):
    code = """
expected = fit(X, y, {})
assert fit(OnGpu(X), OnGpu(y, 1), {}) == expected
driver.emulator_set(b"peers", ctypes.c_int64(2))
rows, labels = OnGpu(X), OnGpu(y, 1)
try:
    fit(rows, labels, {"device_type": "cuda"})
except qw.basic.LightGBMError as error:
    print(error)
assert fit(rows, labels, {"device_type": "cuda"}) == expected
"""
    assert "has stalled" in run_python(START + code, SUPPORT, QUICKWOOD_TIME_OUT_S=1)


def test_a_driver_that_fails_in_a_links_test_leaves_no_verdict(emulator, run_python):
    code = """
from quickwood._core._calls import call
from quickwood._core._native import lib
from quickwood._input._device import DeviceArray, to_host, view

labels = OnGpu(y, 1)
source, target = view(labels, "y"), DeviceArray(y.shape, y.dtype, 0)
to = view(target, "target")
held = driver.emulator_get(b"used_bytes", -1)
for n_calls in range(1, 1000):
    driver.emulator_set(b"fail_call", ctypes.c_int64(n_calls))
    try:
        call(lib.qw_gpu_copy, to.address, ctypes.byref(to.place), source.address,
             ctypes.byref(source.place), y.nbytes)
        break
    except qw.basic.LightGBMError as error:
        assert "injected" in str(error)
        assert driver.emulator_get(b"used_bytes", -1) == held
driver.emulator_set(b"fail_call", ctypes.c_int64(0))
assert np.array_equal(to_host(target, "target"), y)
print(n_calls)
"""
    assert int(run_python(START + code, SUPPORT, EMULATED_PEERS=3)) > 50
