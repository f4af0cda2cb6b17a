"""A card with a watchdog gets its work in short launches, with the same results."""

import json

import pytest

TRAIN = """
import json, sys
import numpy as np
import quickwood

x = np.random.default_rng(0).standard_normal((400, 4))
y = np.digitize(x[:, 0] + x[:, 1] * x[:, 2], [-0.5, 0.5])
params = {"num_leaves": 4, "verbose": -1, **json.loads(sys.argv[1])}
found = []
for device in ("cpu", "cuda"):
    data = quickwood.Dataset(x, y, group=[20] * 20)
    model = quickwood.train({**params, "device_type": device}, data, 2, keep_training_booster=True)
    found.append([model.dump_model()["tree_info"], model.predict(x).tolist(), model.eval_train()])
assert found[0] == found[1]
"""
COUNT = """
import ctypes
driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
print(driver.emulator_get(b"launches", -1))
"""
JOBS = [
    {"objective": "lambdarank"},
    {"objective": "quantile", "bagging_fraction": 0.7, "bagging_freq": 1},
    {"objective": "regression", "linear_tree": True},
    {"objective": "multiclass", "num_class": 3},
]


@pytest.mark.gpu
@pytest.mark.parametrize("params", JOBS, ids=lambda params: params["objective"])
def test_steps_in_parts_give_the_same_model(run_python, params):
    run_python(TRAIN, json.dumps(params), QUICKWOOD_LAUNCH_ROWS=150)


@pytest.mark.emulator
def test_less_work_a_launch_means_more_launches(run_python):
    whole, in_parts = (
        int(run_python(TRAIN + COUNT, json.dumps(JOBS[0]), QUICKWOOD_LAUNCH_ROWS=rows))
        for rows in (0, 2000)  # which only the pairs of the queries exceed
    )
    assert in_parts >= whole + 2 * 4


@pytest.mark.emulator
@pytest.mark.parametrize("watchdog", [0, 1])
def test_the_driver_says_which_cards_have_one(run_python, watchdog):
    code = "from quickwood.__main__ import report; print(report())"
    assert ("in short launches" in run_python(code, EMULATED_WATCHDOG=watchdog)) == watchdog
