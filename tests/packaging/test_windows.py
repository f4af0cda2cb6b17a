"""The Windows wheel: what it needs, and a short run under Wine. `make test-windows` runs more."""

import re
import sys

import lief
import pytest

FROM_WINDOWS = re.compile(r"(kernel32|advapi32|bcrypt|ws2_32|api-ms-win-crt-[\w-]+)\.dll")
N_JOBS = "40"

COMMAND = """
import subprocess, sys, sysconfig
command = [sysconfig.get_path("scripts") + "/quickwood.exe"]
assert "quickwood train DATA" in subprocess.check_output([*command, "--help"], text=True)
refused = subprocess.run([*command, "tr\\xe4in it"], capture_output=True, encoding="utf-8")
assert refused.returncode == 2 and "tr\\xe4in it" in refused.stderr, refused
"""
WITHOUT_DRIVER = """
import numpy as np, pytest, quickwood
data = quickwood.Dataset(np.eye(50), np.arange(50))
assert quickwood.train({"verbose": -1}, data, 1).device.startswith("cpu")
with pytest.raises(quickwood.basic.LightGBMError, match="No NVIDIA driver was found .nvcuda.dll"):
    quickwood.train({"device_type": "cuda"}, data, 1)
"""


@pytest.fixture(scope="module")
def python(run, root, wheels):
    assert wheels["windows-x86_64"].exists()

    def run_under_wine(*arguments, emulator=False, **variables):
        tool = [sys.executable, "tools/wine.py", *["--emulator"] * emulator]
        return run(*tool, "--", *arguments, cwd=root, **variables)

    return run_under_wine


def test_the_wheel_is_small_and_needs_only_windows(wheels, packages):
    assert wheels["windows-x86_64"].stat().st_size <= 10_000_000
    for name in ("libquickwood.dll", "lib_lightgbm.dll", "quickwood.exe"):
        binary = lief.parse(packages["windows-x86_64"] / "bin" / name)
        needed = {library.name.lower() for library in binary.imports} - {"libquickwood.dll"}
        assert needed and all(FROM_WINDOWS.fullmatch(library) for library in needed), needed


def test_it_carries_the_notices_of_what_is_linked_in(packages):
    (info,) = packages["windows-x86_64"].parent.glob("*.dist-info")
    notices = "".join(path.read_text() for path in info.glob("licenses/**/*.txt"))
    assert all(owner in notices for owner in ("Mark Adler", "mingw-w64 project", "Lucent"))
    assert (
        "License-Expression: MIT AND Zlib AND ZPL-2.1 AND HPND" in (info / "METADATA").read_text()
    )


@pytest.mark.parametrize("library", ["libquickwood", "lib_lightgbm"])
def test_a_library_exports_its_header_and_no_more(packages, declared, library):
    binary = lief.parse(packages["windows-x86_64"] / f"bin/{library}.dll")
    assert {entry.name for entry in binary.get_export().entries} == declared[library]


def test_it_has_the_kernels_of_linux(run, python, packages):
    linux = run(
        sys.executable, "-m", "quickwood", "info", PYTHONPATH=packages["linux-x86_64"].parent
    )
    (images,) = re.findall(r"Kernel images: sm_.*\n", linux)
    report = python("-m", "quickwood", "info", emulator=True)
    assert images in report and re.search(r"GPU 0: Emulated.* runs sm_90", report)


def test_the_command_is_installed_and_no_driver_is_needed(python):
    python("-c", COMMAND + WITHOUT_DRIVER)


def test_its_models_are_those_of_linux(run, root, python, packages, tmp_path):
    script = "tests/packaging/records.py"
    linux = packages["linux-x86_64"].parent
    run(sys.executable, script, "write", tmp_path, N_JOBS, cwd=root, PYTHONPATH=linux)
    assert "the same on win32, cpu" in python(script, "check", f"Z:{tmp_path}", N_JOBS)
    on_gpu = python(script, "check", f"Z:{tmp_path}", "10", "cuda", emulator=True)
    assert "the same on win32, cuda" in on_gpu


def test_paths_and_processes(python):
    python("-m", "pytest", "-q", "--timeout", "120", "tests/python/systems", emulator=True)
