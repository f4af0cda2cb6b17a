"""The official lightgbm package on lib_lightgbm.so, against itself on its own library."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from quickwood.dropin import engine_path, use_engine

for package in ("lightgbm", "pandas", "pyarrow", "sklearn"):
    pytest.importorskip(package)


def results_of(folder, device, *launcher):
    script = Path(__file__).parents[1] / "support" / "engine_checks.py"
    subprocess.run([sys.executable, *launcher, script, device, folder / "out.npz"], check=True)
    return dict(np.load(folder / "out.npz"))


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return results_of(tmp_path_factory.mktemp("lightgbm"), "cpu")


def test_the_package_gives_what_it_gives_on_lightgbm(device, expected, tmp_path):
    found = results_of(tmp_path, device, "-m", "quickwood.dropin", "--engine")
    assert found.pop("library") == str(engine_path()) != expected["library"]
    assert len(found) == 61
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], rtol=2e-5, atol=1e-6, err_msg=name)


def test_use_engine_reaches_this_process_and_its_children(run_python):
    code = """
        import subprocess, sys
        import quickwood.dropin
        quickwood.dropin.use_engine()
        show = "import lightgbm; print(lightgbm.basic._LIB._name, flush=True)"
        exec(show)
        quickwood.dropin.use_engine()
        subprocess.run([sys.executable, "-c", show], check=True)
    """
    assert run_python(code).split() == [str(engine_path())] * 2


def test_use_engine_refuses_when_it_is_too_late():
    with pytest.raises(RuntimeError, match="already imported"):
        use_engine()
