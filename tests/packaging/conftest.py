"""These tests examine what `make wheels` has put in dist/. `make test-wheels` does both."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

TAGS = {
    "linux-x86_64": "manylinux*x86_64",
    "linux-aarch64": "manylinux*aarch64",
    "windows-x86_64": "py3-none-win_amd64",
    "macos-arm64": "py3-none-macosx_11_0_arm64",
    "macos-x86_64": "py3-none-macosx_11_0_x86_64",
}
BUILT = [name for name in TAGS if name in (os.environ.get("WHEELS", "").split() or TAGS)]


class ByWheel(dict):
    def __missing__(self, name):
        assert name in TAGS
        pytest.skip(f"WHEELS leaves out {name}")


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def run():
    """Runs a command that must succeed, out of sight of the checkout, and gives its output."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("QUICKWOOD_", "PYTHON"))}

    def run_command(*command, cwd="/", **variables):
        environment = {**clean, **{name: str(value) for name, value in variables.items()}}
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run_command


@pytest.fixture(scope="session")
def wheels(root):
    found = {name: list(root.glob(f"dist/*{TAGS[name]}.whl")) for name in BUILT}
    assert all(len(paths) == 1 for paths in found.values()), "run `make wheels` first"
    return ByWheel({name: paths[0] for name, paths in found.items()})


@pytest.fixture(scope="session")
def packages(wheels, tmp_path_factory):
    """The folder of the `quickwood` package from each wheel."""
    folders = {name: tmp_path_factory.mktemp(name) / "quickwood" for name in wheels}
    for name, wheel in wheels.items():
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folders[name].parent)
        for program in folders[name].glob("bin/*"):
            program.chmod(0o755)
    return ByWheel(folders)


@pytest.fixture
def fetch(run, tmp_path):
    """Installs a tool in a folder of its own, where its version disturbs nothing."""

    def install(requirement):
        run(sys.executable, "-m", "pip", "install", "--target", tmp_path / "tool", requirement)
        return tmp_path / "tool"

    return install


@pytest.fixture(scope="session")
def declared(root):
    """The functions that each library's header declares."""

    def functions(header, start):
        text = re.sub(r"(?s)/\*.*?\*/|typedef[^;]*;", "", (root / header).read_text())
        return set(re.findall(rf"\b({start}\w+)\(", text))

    return {
        "libquickwood": functions("include/quickwood.h", "qw_"),
        "lib_lightgbm": functions("clients/lgbm/exports.h", "LGBM_"),
    }
