"""Another library may reset a card's context, as `numba.cuda.close()` does."""

import pytest

CODE = """
import ctypes, gc
import numpy as np, pytest, quickwood as qw
from quickwood._input._device import DeviceArray, Family

driver = ctypes.CDLL("libcuda.so.1")
X = np.random.default_rng(0).random((3000, 8)); y = X[:, 0]
CPU = {{"num_leaves": 3, "max_bin": 15, "verbosity": -1, "device_type": "cpu"}}
GPU = CPU | {{"device_type": "cuda"}}
expected = qw.train(CPU, qw.Dataset(X, y), 2).predict(X)

def reset():
    {reset}

model = qw.train(GPU, qw.Dataset(X, y), 2)
assert np.array_equal(model.predict(X, device_type="cuda"), expected)
on_host = qw.Dataset(X, y, params=CPU).construct()
running = qw.Booster(GPU, on_host)
running.update()
on_gpu = qw.Dataset(X, y, params=GPU).construct()
old_arrays = [DeviceArray(y.shape, y.dtype, 0) for _ in range(8)]
reset()

# These may get the addresses of the old arrays, which must not free them.
new_arrays = [Family(0).upload(y) for _ in range(40)]
del old_arrays
assert np.array_equal(qw.train(GPU, qw.Dataset(X, y), 2).predict(X), expected)
assert all(np.array_equal(array.to_numpy(), y) for array in new_arrays)
assert np.array_equal(model.predict(X, device_type="cuda"), expected)
running.update()
assert np.array_equal(running.predict(X), expected)
with pytest.raises(qw.basic.LightGBMError, match="was reset"):
    qw.train(GPU, on_gpu, 1)

reset()
del model, running, on_gpu, new_arrays
gc.collect()
again = qw.train(GPU, on_host, 2)
assert np.array_equal(again.predict(X), expected)
assert not again.device.startswith("cpu")
"""
RESET = "assert driver.cuDevicePrimaryCtxReset_v2(0) == 0"
RETAIN = "assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0"


@pytest.mark.parametrize("reset", [RESET, f"{RESET}; {RETAIN}"], ids=["left", "taken_again"])
def test_work_goes_on_after_a_reset(gpu, run_python, reset):
    run_python(CODE.format(reset=reset), QUICKWOOD_GPU_CACHE_MB=64)


@pytest.mark.real_gpu
def test_work_goes_on_after_numba_closes_the_card(run_python):
    pytest.importorskip("numba")
    run_python(CODE.format(reset="from numba import cuda; cuda.select_device(0); cuda.close()"))
