"""Ctrl-C, workers and the drop-in's launcher, which differ most between systems."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from program import PROGRAM, run

import quickwood

# Has a console or a session of its own. It starts a command, waits until that has made a file, and
# presses Ctrl-C, which reaches them both.
TERMINAL = """
import ctypes, os, signal, subprocess, sys, time
if sys.platform == "win32":
    ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # which may be inherited as ignored
signal.signal(signal.SIGINT, lambda *_: None)
child = subprocess.Popen(sys.argv[2:], stdout=sys.stdout, stderr=sys.stderr)
while not os.path.exists(sys.argv[1]) and child.poll() is None:
    time.sleep(0.01)
os.kill(0, signal.CTRL_C_EVENT if sys.platform == "win32" else signal.SIGINT)
try:
    print("status", child.wait(120))
finally:
    child.kill()
"""
# One call of the library that would take hours.
LONG_CALL = """
import pathlib, sys, threading
import numpy as np
import quickwood
x = np.random.default_rng(0).random((3000, 12))
params = {"num_leaves": 500, "min_data_in_leaf": 1, "verbose": -1}
model = quickwood.train(params, quickwood.Dataset(x, x.sum(1)), 20)
rows = np.broadcast_to(x[0], (3_000_000, 12))
threading.Timer(0.3, pathlib.Path(sys.argv[1]).touch).start()
try:
    model.predict(rows, pred_contrib=True, device_type="cpu", num_threads=1)
except KeyboardInterrupt:
    print("interrupted, and still predicts", len(model.predict(x)))
"""
BY_CTRL_C = 0xC000013A if sys.platform == "win32" else -signal.SIGINT
X = np.random.default_rng(0).random((300, 4))


def press_ctrl_c(sign, *command):
    apart = {"start_new_session": True}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NO_WINDOW}
    arguments = [sys.executable, "-c", TERMINAL, sign, *command]
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **apart)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_ctrl_c_stops_a_call_of_the_library(tmp_path):
    said = press_ctrl_c(tmp_path / "began", sys.executable, "-c", LONG_CALL, tmp_path / "began")
    assert "interrupted, and still predicts 3000" in said


def test_ctrl_c_stops_the_program_which_then_resumes(tmp_path):
    np.savetxt(tmp_path / "rows.csv", X, delimiter=",")
    model = tmp_path / "model.txt"
    model.write_text("the model of yesterday")
    command = ["train", tmp_path / "rows.csv", "-o", model, "learning_rate=1e-6"]
    endless = [PROGRAM, *command, "num_iterations=100000000", "snapshot_freq=200"]
    said = press_ctrl_c(f"{model}.snapshot_iter_200", *endless)
    assert f"status {BY_CTRL_C}" in said and "quickwood: " in said
    assert model.read_text() == "the model of yesterday"
    assert not [name for name in os.listdir(tmp_path) if name.endswith(".tmp")]

    n_done = max(int(path.name.split("_")[-1]) for path in tmp_path.glob("*.snapshot_iter_*"))
    told = run(*command, f"num_iterations={n_done + 1}", "--resume").stderr
    assert f"snapshot_iter_{n_done}" in told
    assert quickwood.Booster(model_file=model).num_trees() == n_done + 1


def continued(model, device):
    params = {"device_type": device, "num_leaves": 4, "verbose": -1}
    return quickwood.train(params, quickwood.Dataset(X, X[:, 0]), 2, init_model=model)


def test_spawned_workers_take_and_give_models(device):
    first = continued(None, "cpu")
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as pool:
        models = list(pool.map(continued, [first, first], [device, "cpu"]))
    expected = continued(first, "cpu").predict(X)
    assert all(np.array_equal(model.predict(X), expected) for model in models)


def test_the_drop_in_passes_on_arguments_and_the_status():
    code = "import lightgbm, sys; print(lightgbm.train.__module__, sys.argv[1:]); sys.exit(7)"
    command = [sys.executable, "-m", "quickwood.dropin", "-c", code, "two words", '"']
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 7, done.stderr
    assert done.stdout.startswith("quickwood") and done.stdout.endswith("['two words', '\"']\n")


@pytest.mark.skipif(sys.platform != "darwin", reason="is about macOS")
def test_a_mac_says_that_it_has_no_gpu():
    with pytest.raises(quickwood.basic.LightGBMError, match="no GPU for Quickwood on macOS"):
        continued(None, "cuda")
