"""What Python costs: importing, one row's prediction against LightGBM's, and a training round.

python bench/python_overhead.py
"""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_bool
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

import quickwood
from quickwood._core._native import lib

PARAMS = {"verbosity": -1, "device_type": "cpu", "num_threads": 1}


def microseconds(work: Callable[[], object], count: int) -> float:
    """Return the least CPU time of a call, over several batches."""
    best = float("inf")
    for _ in range(9):
        start = time.process_time()
        for _ in range(count):
            work()
        best = min(best, time.process_time() - start)
    return best / count * 1e6


def importing() -> None:
    code = "import numpy, time; t = time.process_time()\n"
    code += "import quickwood; print(time.process_time() - t)"
    seconds = min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))
    print(f"import after NumPy: {seconds * 1e3:.0f} ms")


def one_row() -> None:
    X = np.random.default_rng(0).normal(size=(20_000, 28))
    frame = pd.DataFrame(X).add_prefix("x")
    data = quickwood.Dataset(frame, X[:, 0] * X[:, 1] + np.sin(X[:, 2:]).sum(1))
    model = quickwood.train({**PARAMS, "max_depth": 8, "num_leaves": 256}, data, 500)
    cases: dict[str, tuple[Any, dict[str, int]]] = {
        "array": (X[:1], {}),
        "array, num_threads=1": (X[:1], {"num_threads": 1}),
        "frame": (frame[:1], {}),
    }
    for n_trees in (1, 500):
        text = model.model_to_string(n_trees)
        boosters = quickwood.Booster(model_str=text), lightgbm.Booster(model_str=text)
        for name, (row, options) in cases.items():
            ours, theirs = (microseconds(partial(b.predict, row, **options), 100) for b in boosters)
            print(f"one row, {n_trees} trees, {name}: {ours:.1f} us, LightGBM {theirs:.1f} us")


def one_round() -> None:
    X = np.arange(50.0).reshape(-1, 1)
    data, n_rounds = quickwood.Dataset(X, X[:, 0], params=PARAMS), 500

    def bare() -> None:
        trainer, no_split = quickwood.Booster(PARAMS, data)._training(), byref(c_bool())
        for _ in range(n_rounds):
            lib.qw_trainer_update(trainer.handle, no_split, None)

    whole = microseconds(lambda: quickwood.train(PARAMS, data, n_rounds), 1)
    print(f"train() adds {(whole - microseconds(bare, 1)) / n_rounds:.1f} us to a round")


if __name__ == "__main__":
    importing()
    one_row()
    one_round()
