"""Each way to install, in a clean environment outside the checkout."""

import platform
import sys

import pytest

TRAIN = """
import sys
import numpy as np
import quickwood

assert quickwood.__file__.startswith(sys.prefix)
x = np.random.default_rng(0).standard_normal((2000, 5))
y = x[:, 0] + x[:, 1] * x[:, 2]
models = [
    quickwood.train({"device_type": device, "learning_rate": 0.5}, quickwood.Dataset(x, y), 5)
    for device in ("cpu", "cuda")
]
assert "Emulated" in models[1].device
assert np.array_equal(models[0].predict(x), models[1].predict(x))
assert np.mean((models[0].predict(x) - y) ** 2) < 0.3 * y.var()
"""
C_PROGRAM = """
#include <quickwood.h>
#include <stdio.h>
int main(void) { return puts(qw_version()) < 0; }
"""
CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(quickwood REQUIRED)
add_executable(user user.c)
target_link_libraries(user quickwood::quickwood)
"""


@pytest.fixture
def install(run, root, tmp_path):
    """Installs a requirement, checks what every installation must do, and gives pip's log."""
    python = tmp_path / "bin/python"
    emulator = {"LD_LIBRARY_PATH": root / "build/emulator"}

    def check(requirement, images):
        run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
        pip = [sys.executable, "-m", "pip", "--python", python]
        run(*pip, "install", "--no-cache-dir", "--log", tmp_path / "log", requirement)
        run(python, "-c", TRAIN, **emulator)
        run(python, "-c", TRAIN, EMULATED_DRIVER=11000, EMULATED_ARCH=61, **emulator)
        assert f"Kernel images: {images}\n" in run(python, "-m", "quickwood", "info")
        assert "quickwood train DATA" in run(tmp_path / "bin/quickwood", "--help")
        return (tmp_path / "log").read_text()

    return check


@pytest.mark.release
def test_the_wheel(install, wheels):
    machine_code = "sm_120 sm_100 sm_90 sm_86 sm_80 sm_75 sm_70 sm_60"
    install(wheels[f"linux-{platform.machine()}"], f"{machine_code} compute_80 compute_60")


@pytest.mark.release
def test_the_sdist_needs_only_a_c_compiler(install, root):
    log = install(next(root.glob("dist/*.tar.gz")), "compute_80 compute_60")
    assert "Building C object" in log and "Compiling the GPU kernels" not in log
    assert "nvidia" not in log.lower()


@pytest.mark.release
def test_a_git_url(install, run, root, tmp_path):
    """From a repository of its own, since pip's clone of a shallow checkout never ends."""
    copy = tmp_path / "repository"
    run("git", "-C", root, "checkout-index", "--all", f"--prefix={copy}/")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in ["init"], ["add", "--all", "--force"], ["commit", "--no-gpg-sign", "-m", "All"]:
        run("git", "-C", copy, *author, *command)
    log = install(f"git+{copy.as_uri()}", "compute_80 compute_60")
    assert "Compiling the GPU kernels" in log


def test_c_programs_find_the_installed_library(run, root, tmp_path):
    build, prefix = root / "build/dev", tmp_path / "prefix"
    run("cmake", "--install", build, "--prefix", tmp_path / "elsewhere")
    (tmp_path / "elsewhere").rename(prefix)
    (tmp_path / "user.c").write_text(C_PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    (package,) = prefix.glob("**/pkgconfig")

    def ask(*questions):
        return run("pkg-config", *questions, "quickwood", PKG_CONFIG_PATH=package)

    run("cc", "user.c", *ask("--cflags", "--libs").split(), cwd=tmp_path)
    assert run(tmp_path / "a.out", LD_LIBRARY_PATH=package.parent) == ask("--modversion")
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert run(tmp_path / "build/user") == ask("--modversion")
    assert "quickwood train DATA" in run(prefix / "bin/quickwood", "--help")
