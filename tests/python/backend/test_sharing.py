"""Living in someone else's process: beside other threads and PyTorch, and for a long time."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from api_support import fit, regression, trees

KINDS = [
    {},
    {"objective": "l1", "bagging_fraction": 0.7, "bagging_freq": 1},
    {"max_bin": 15, "use_quantized_grad": True},
    {"boosting": "dart", "num_leaves": 12},
]

# `used()` gives the bytes that malloc has lent, device and pinned bytes, threads and open files.
MEASURE = """
import ctypes, gc, json, os, sys
import numpy as np, quickwood
sys.path.insert(0, sys.argv[1])
from api_support import QUIET, fit, regression
device, n_cycles = sys.argv[2], int(sys.argv[3])
params = {**QUIET, "device_type": device, "num_threads": 2, "max_bin": 15}

class Heap(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_uint * 10)]

def on_device():
    if device == "cpu":
        return 0
    driver = ctypes.CDLL("libcuda.so.1")
    if hasattr(driver, "emulator_get"):
        counters = b"used_bytes", b"pinned_bytes", b"streams", b"events"
        return sum(driver.emulator_get(name, -1) for name in counters)
    context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    assert driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
    return total.value - free.value

def used():
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = Heap
    counts = mallinfo().counts
    n_threads, n_files = (len(os.listdir(f"/proc/self/{name}")) for name in ("task", "fd"))
    return {"heap": counts[4] + counts[7], "device": on_device(), "handles": n_threads + n_files}

def report_growth(cycle):
    for number in range(max(n_cycles // 10, 7)):
        cycle(number)
    before = used()
    for number in range(n_cycles):
        cycle(number)
    print(json.dumps({key: value - before[key] for key, value in used().items()}))
"""

TRAIN_AND_FREE = """
x, y = regression(100, 3)
def cycle(number):
    model = fit(x, y, 1, params | {"num_leaves": 2 + number % 3})
    quickwood.Booster(model_str=model.model_to_string()).predict(x, device_type=device)
report_growth(cycle)
"""

CROSS_VALIDATE = """
x, y = regression(200, 3)
def cycle(number):
    own = params | {"num_leaves": 2 + number % 7}
    quickwood.cv(own, quickwood.Dataset(x, y), 1, nfold=5, stratified=False)
report_growth(cycle)
"""

# The card's free memory moves with every process on it, so a real one needs to be left alone.
ALONE = [pytest.mark.gpu, pytest.mark.large]


@pytest.mark.parametrize(
    ("work", "where", "n_cycles"),
    [
        pytest.param(TRAIN_AND_FREE, "cpu", 1000, id="train-cpu"),
        pytest.param(CROSS_VALIDATE, "cpu", 200, id="cv-cpu"),
        pytest.param(TRAIN_AND_FREE, "cuda", 20, id="train-short", marks=pytest.mark.emulator),
        pytest.param(TRAIN_AND_FREE, "cuda", 1000, id="train-cuda", marks=ALONE),
        pytest.param(CROSS_VALIDATE, "cuda", 200, id="cv-cuda", marks=ALONE),
    ],
)
def test_cycles_leave_memory_flat(work, where, n_cycles, run_python):
    growth = json.loads(
        run_python(MEASURE + work, Path(__file__).parents[1] / "support", where, n_cycles)
    )
    print(growth)
    assert growth.pop("heap") < 64 << 10  # the allocator's and the interpreter's caches
    assert growth == {"device": 0, "handles": 0}


@pytest.mark.usefixtures("each_path")
def test_memory_follows_the_leaves_that_the_rows_allow(device, run_python):
    """Histograms for 8,192 leaves would take 1 GB. They are reserved 16 MiB at a time."""
    work = """
x, y = regression(500, 30)
def peak_kb(num_leaves):
    model = fit(x, y, 1, params | {"num_leaves": num_leaves, "max_bin": 255})
    assert 10 < model.dump_model()["tree_info"][0]["num_leaves"] <= 25
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
few = peak_kb(31)
print(peak_kb(8192) - few)
"""
    assert (
        int(run_python(MEASURE + work, Path(__file__).parents[1] / "support", device, 0)) < 16 << 10
    )


def outcome(number, device, n_rows):
    x, y = regression(n_rows, seed=number)
    model = fit(x, y, 3, {**KINDS[number % len(KINDS)], "device_type": device})
    assert model.device.startswith("cpu") == (device == "cpu")
    return trees(model), model.predict(x, device_type=device).tolist()


@pytest.mark.usefixtures("each_path")
def test_threads_train_different_models_on_one_gpu(gpu):
    n_rows, numbers = (50_000, range(24)) if gpu == "real" else (600, range(8))
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda number: outcome(number, "cuda", n_rows), numbers))
    assert together == [outcome(number, "cpu", n_rows) for number in numbers]


@pytest.mark.real_gpu
def test_threads_train_while_pytorch_computes():
    torch = pytest.importorskip("torch")
    ones = torch.ones(1024, 1024, device="cuda")
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(outcome, number, "cuda", 50_000) for number in range(12)]
        while True:
            assert bool((ones @ ones == 1024).all())
            torch.cuda.empty_cache()
            if all(run.done() for run in runs):
                break
    assert [run.result() for run in runs] == [outcome(n, "cpu", 50_000) for n in range(12)]


@pytest.mark.real_gpu
@pytest.mark.parametrize("order", ["theirs ours theirs", "ours theirs ours"])
def test_pytorch_may_come_first_or_second(order, run_python):
    pytest.importorskip("torch")
    code = """
        import sys
        def theirs():
            import torch
            for place in "cpu", "cuda":
                ones = torch.ones(512, 512, device=place)
                assert bool((ones @ ones == 512).all())
        def ours():
            import numpy as np, quickwood
            x = np.arange(20_000.0)[:, None]
            for place in "cpu", "cuda":
                params = {"device_type": place, "verbose": -1, "learning_rate": 1}
                model = quickwood.train(params, quickwood.Dataset(x, x[:, 0] > 9999), 5)
                print(model.predict(x).sum())
        for name in sys.argv[1:]:
            globals()[name]()
    """
    sums = np.array(run_python(code, *order.split()).split(), float)
    np.testing.assert_allclose(sums, [10_000] * 2 * order.count("ours"), rtol=1e-3)
