"""What every test shares: which GPU there is, and which tests can run on it.

The same tests run on the emulator (`make test`) and on a real card (`make test-gpu`).
QUICKWOOD_TEST_GPU says which to expect, "emulator" or "real", so that a missing one fails
the run instead of skipping it. QUICKWOOD_TEST_STRICT=1 does the same for missing packages.
"""

import ctypes
import functools
import gc
import os
import secrets
import signal
import subprocess
import sys
import textwrap

import pytest

PACKAGES_OF_GPU_MACHINES = ("cupy", "torch", "jax", "cudf", "numba")
DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


@functools.cache
def gpu_kind():
    """One of "emulator", "real" and None. Another process asks, so this one can still fork."""
    probe = f"""
import ctypes
driver = ctypes.CDLL("{DRIVER}")
if driver.cuInit(0) == 0:
    print("emulator" if hasattr(driver, "emulator_get") else "real")
"""
    done = subprocess.run([sys.executable, "-S", "-c", probe], capture_output=True, text=True)
    return done.stdout.strip() or None


def pytest_addoption(parser):
    parser.addoption("--large", action="store_true", help="run the large tests, and only those")


def pytest_configure(config):
    # Real NCCL opens ports, which tests keep to loopback, and cannot run on the emulator.
    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    os.environ.setdefault("QUICKWOOD_CLUSTER_TOKEN", secrets.token_hex(16))
    if gpu_kind() == "emulator":
        os.environ["QUICKWOOD_NCCL"] = "0"
        # It looks like a small card, but is far slower than the CPU.
        os.environ.setdefault("QUICKWOOD_AUTO_GPU", "0")
    expected = os.environ.get("QUICKWOOD_TEST_GPU")
    if expected and gpu_kind() != expected:
        raise pytest.UsageError(f"QUICKWOOD_TEST_GPU is {expected}, but the GPU is {gpu_kind()}")


def pytest_report_header():
    return f"GPU: {gpu_kind()}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    chosen, others = [], []
    for item in items:
        for name in {"gpu", "emulator"}.intersection(item.fixturenames):
            item.add_marker(name)
        if item.get_closest_marker("emulator") or item.get_closest_marker("real_gpu"):
            item.add_marker("gpu")
        fits = bool(item.get_closest_marker("large")) == config.getoption("large")
        (chosen if fits else others).append(item)
    config.hook.pytest_deselected(items=others)
    items[:] = chosen


def pytest_runtest_setup(item):
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip("needs Linux")
    if item.get_closest_marker("emulator") and gpu_kind() != "emulator":
        pytest.skip("needs the emulator")
    if item.get_closest_marker("real_gpu") and gpu_kind() != "real":
        pytest.skip("needs a real GPU: run `make test-gpu` on one")
    if item.get_closest_marker("gpu") and not gpu_kind():
        pytest.skip("needs a GPU, or the emulator that `make test` provides")


def refuse_missing_package(report):
    if report.skipped and os.environ.get("QUICKWOOD_TEST_STRICT") == "1":
        reason = str(report.longrepr)
        is_excused = any(f"could not import '{name}" in reason for name in PACKAGES_OF_GPU_MACHINES)
        if "could not import" in reason and not is_excused:
            report.outcome = "failed"
            report.longrepr = f"{reason}\nAdd the package to tests/requirements.txt."
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return refuse_missing_package((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refuse_missing_package((yield))


@pytest.fixture
def gpu():
    """Skips the test without a GPU, and otherwise gives its kind: "emulator" or "real"."""
    return gpu_kind()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Runs the test once for each `device_type`."""
    return request.param


class Emulator:
    """The settings of tests/emulator/settings.def and the counters of controls.h."""

    def __init__(self):
        self.driver = ctypes.CDLL(DRIVER)
        self.driver.emulator_get.restype = ctypes.c_int64
        self.before = {}

    def get(self, name, gpu=-1):
        value = self.driver.emulator_get(name.encode(), gpu)
        assert value >= 0, f"the emulator has no {name}"
        return value

    def set(self, name, value):
        """Changes a setting until the test ends."""
        self.before.setdefault(name, self.get(name))
        self.driver.emulator_set(name.encode(), ctypes.c_int64(value))

    def reset(self, counter):
        assert self.driver.emulator_set(counter.encode(), ctypes.c_int64(0))


@pytest.fixture
def emulator():
    # A test that names an exception (`pytest.raises(...) as caught`) leaves its own variables in a
    # cycle, and with them their GPU memory, until the collector happens to run.
    if Emulator().get("used_bytes"):
        gc.collect()
    controls = Emulator()
    yield controls
    for name, value in controls.before.items():
        controls.set(name, value)


@pytest.fixture
def in_waves(monkeypatch):
    """A GPU then trains small tables as it does large ones, not in resident rounds."""
    monkeypatch.setenv("QUICKWOOD_RESIDENT", "0")


@pytest.fixture(params=["waves", "resident"])
def each_path(request):
    if request.param == "waves":
        request.getfixturevalue("in_waves")


@pytest.fixture(autouse=True)
def default_handler():
    """A process that was started in the background ignores Ctrl-C, and so would its children."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def run_python():
    """Runs code in a fresh interpreter with more environment variables, and gives its output."""

    def run(code, *arguments, timeout=300, **variables):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
            env={**os.environ, **{name: str(value) for name, value in variables.items()}},
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
