"""Drivers and cards of every age and state, and the three forms in which kernels ship."""

import json
import os
import re

import pytest

pytestmark = pytest.mark.gpu

# Prints, for each device named, where it trained and a digest of the trees, or the error.
TRAIN = """
import ctypes, hashlib, json, logging, os, sys
import numpy as np
import quickwood

rng = np.random.default_rng(0)
x = rng.standard_normal((int(os.environ.get("ROWS", 1500)), 40)).astype(np.float32)
x[:, 0] = rng.integers(0, 12, len(x))
x[rng.random(x.shape) < 0.05] = np.nan
y = np.nan_to_num(x[:, 0] % 3 + x[:, 1] * x[:, 2]) > 1

def train(device):
    params = {"objective": "binary", "device_type": device, "num_leaves": 12, "verbosity": 1}
    try:
        model = quickwood.train(params, quickwood.Dataset(x, y, categorical_feature=[0]), 2)
        result = model.model_to_string().split("end of trees")[0].encode()
        result += model.predict(x, device_type=device).tobytes()
        shap = [model.predict(x[:99], pred_contrib=True, device_type=d) for d in (device, "cpu")]
        np.testing.assert_allclose(*shap, rtol=0, atol=1e-13)  # equal only to rounding
    except quickwood.basic.LightGBMError as error:
        return {"error": str(error)}
    return {"device": model.device, "trees": hashlib.sha256(result).hexdigest()}

def report():
    results = {device: train(device) for device in sys.argv[1:]}
    driver = ctypes.CDLL("libcuda.so.1")
    if hasattr(driver, "emulator_get"):
        for name in ("ptx_loads", "machine_code_loads"):
            results[name] = driver.emulator_get(name.encode(), -1)
    print(json.dumps(results), flush=True)
"""
INFO = "import runpy; runpy.run_module('quickwood', run_name='__main__')"


@pytest.fixture
def train(run_python):
    def run(*devices, then="report()", **variables):
        variables = {"QUICKWOOD_AUTO_GPU": 1, "QUICKWOOD_PTX": 0, **variables}
        *log, last = run_python(TRAIN + then, *devices, **variables).splitlines()
        return {**json.loads(last), "log": "\n".join(log)}

    return run


@pytest.fixture
def images(run_python):
    report = run_python(INFO, "info")
    if "no GPU code" in report:
        pytest.skip("needs real kernel images, which `make test` builds")
    return report


def assert_equal_on_gpu(results):
    assert "cpu" not in results["cuda"].get("device", "cpu"), results["cuda"]
    assert results["cuda"]["trees"] == results["cpu"]["trees"]


def assert_refused(results, *fragments):
    for fragment in fragments:
        assert fragment in results["cuda"]["error"]
    assert results["auto"]["device"].startswith("cpu")
    assert results["auto"]["trees"] == results["cpu"]["trees"]


@pytest.mark.parametrize("way", [{}, {"QUICKWOOD_PTX": 60}, {"QUICKWOOD_SHARED_KB": 48}], ids=str)
def test_every_form_of_the_kernels_gives_the_cpus_trees(train, images, gpu, way):
    if "QUICKWOOD_PTX" in way and "compute_" not in images:
        pytest.skip("needs a build with PTX, which `make test` and `make test-gpu` make")
    if "QUICKWOOD_PTX" in way and "compute_60" not in images:
        way = {"QUICKWOOD_PTX": 75}  # the oldest that CUDA 13 compiles
    results = train("cuda", "cpu", ROWS=300_000 if gpu == "real" else 1500, **way)
    assert_equal_on_gpu(results)
    assert results["log"].count("is compiling") == ("QUICKWOOD_PTX" in way)


@pytest.mark.real_gpu
@pytest.mark.parametrize("family", [75, 86, 120])
def test_other_families_kernels_run_only_when_named(train, images, run_python, family):
    if "compute_120" not in images:
        pytest.skip("needs the images that `make test-gpu-families` builds")
    assert f"runs compute_{family}" in run_python(INFO, "info", QUICKWOOD_PTX=family)
    assert "runs compute_80" in run_python(INFO, "info", QUICKWOOD_PTX=1)
    assert_equal_on_gpu(train("cuda", "cpu", ROWS=300_000, QUICKWOOD_PTX=family))


@pytest.mark.emulator
@pytest.mark.parametrize(
    "machine",
    [
        pytest.param({"EMULATED_DRIVER": 11000, "EMULATED_ARCH": 60}, id="cuda-11.0-pascal"),
        pytest.param({"EMULATED_DRIVER": 11040, "EMULATED_ARCH": 75}, id="cuda-11.4-turing"),
        pytest.param({"EMULATED_DRIVER": 14000, "EMULATED_ARCH": 150}, id="future-card"),
        pytest.param({"EMULATED_LOAD_ERROR": 200}, id="machine-code-refused"),
    ],
)
def test_ptx_serves_where_machine_code_cannot(train, images, machine):
    results = train("cuda", "cpu", **machine)
    assert_equal_on_gpu(results)
    assert results["machine_code_loads"] == 0 < results["ptx_loads"]


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("machine", "fragments"),
    [
        ({"EMULATED_DRIVER": 10020}, ["driver is too old", "CUDA 10.2", "Update it"]),
        ({"EMULATED_ARCH": 52}, ["card is too old", "5.2", "Pascal"]),
        ({"EMULATED_INIT_ERROR": 34}, ["stub library", "LD_LIBRARY_PATH"]),
        ({"EMULATED_INIT_ERROR": 803}, ["different versions", "Restart"]),
        ({"EMULATED_INIT_ERROR": 999}, ["CUDA does not start", "nvidia-smi", "999"]),
        ({"EMULATED_GPUS": 0}, ["finds no GPU", "nvidia-smi"]),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_an_unusable_gpu_is_explained(train, run_python, machine, fragments):
    results = train("cuda", "auto", "cpu", **machine)
    assert_refused(results, *fragments)
    assert fragments[0] in results["log"]
    assert fragments[0] in run_python(INFO, "info", **machine)


def test_hidden_gpus_are_explained(train):
    results = train("cuda", "auto", "cpu", CUDA_VISIBLE_DEVICES="")
    assert_refused(results, "CUDA_VISIBLE_DEVICES is empty", "Unset it")


def test_a_missing_driver_is_explained(train, run_python, tmp_path):
    (tmp_path / "libcuda.so.1").write_text("what an interrupted installation leaves")
    path = f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    then = "print(json.dumps({device: train(device) for device in sys.argv[1:]}))"
    results = train("cuda", "auto", "cpu", then=then, LD_LIBRARY_PATH=path)
    report = run_python(INFO, "info", LD_LIBRARY_PATH=path)
    if re.search("Kernel images: (sm|compute)_", report):
        assert_refused(results, "No NVIDIA driver was found", "no CUDA toolkit")
    else:
        assert_refused(results, "has no GPU code", "QUICKWOOD_CUDA_ARCHS=none")
        assert "Kernel images: none" in report and "driver" not in report


@pytest.mark.parametrize("start", ["train('cuda')", "ctypes.CDLL('libcuda.so.1').cuInit(0)"])
def test_a_forked_process_is_told_to_spawn(train, start):
    then = f"""
{start}
sys.stdout.flush()
if os.fork() == 0:
    report()
    os._exit(0)
sys.exit(os.wait()[1] != 0)
"""
    assert_refused(train("cuda", "auto", "cpu", then=then), "forked after CUDA", '"spawn"')


def test_importing_and_small_jobs_leave_cuda_alone(run_python):
    code = TRAIN + "train('auto'); print('libcuda' in open('/proc/self/maps').read())"
    assert run_python(code, QUICKWOOD_AUTO_GPU="").splitlines()[-1] == "False"


def test_info_lists_the_driver_the_cards_and_the_images(images):
    for fragment in ("Quickwood", "Driver: CUDA 1", "GPU 0: ", " MiB, runs ", "Kernel images: "):
        assert fragment in images


@pytest.mark.emulator
def test_auto_takes_a_card_that_another_library_has_started(run_python):
    code = """
    import ctypes, sys
    import numpy as np
    import quickwood

    if sys.argv[1] == "warm":
        driver = ctypes.CDLL("libcuda.so.1")
        assert driver.cuInit(0) == 0
        assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
    x = np.random.default_rng(0).integers(0, 3, (2000, 30))
    params = {"num_threads": 1, "verbosity": -1}
    data = quickwood.Dataset(x, x[:, 0], params=params)
    print(quickwood.Booster(params, data).device)
    """
    settings = {"QUICKWOOD_AUTO_GPU": "", "EMULATED_SMS": 20}
    assert run_python(code, "cold", **settings).startswith("cpu")
    assert run_python(code, "warm", **settings).startswith("Emulated")


def test_a_card_that_shares_the_hosts_memory_may_use_what_the_host_can_free(emulator, run_python):
    code = """
        import numpy as np, quickwood as qw
        X = np.random.default_rng(0).random((3000, 2))
        params = {"device_type": "cuda", "num_leaves": 2, "max_bin": 7, "verbosity": -1}
        print(qw.train(params, qw.Dataset(X, X[:, 0]), 1).device)
    """
    assert "Emulated" in run_python(code, EMULATED_INTEGRATED=1, EMULATED_MEMORY_MB=16)
