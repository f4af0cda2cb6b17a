"""Packages that look for LightGBM by name work on Quickwood.

The checks are in ecosystem_checks.py. They run in one process of their own, since this one has the
real LightGBM in it.
"""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGES = [
    "shap",
    "optuna",
    "optuna_integration",
    "mlflow",
    "treelite",
    "onnxmltools",
    "onnxruntime",
]
LEFT_OUT = []
if sys.version_info >= (3, 15) and not importlib.util.find_spec("onnxruntime"):  # none is released
    PACKAGES.remove("onnxruntime")
    LEFT_OUT = ["-k", "not onnx"]


def test_packages_work_on_the_drop_in(tmp_path):
    for package in PACKAGES:
        if importlib.util.find_spec(package) is None:
            pytest.importorskip(package)
    checks = Path(__file__).parents[1] / "support" / "ecosystem_checks.py"
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "ORT_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "quickwood.dropin",
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            *LEFT_OUT,
            checks,
        ],
        env={**os.environ, **quiet},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout.splitlines()[-1]
