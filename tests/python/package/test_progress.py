"""Progress bars appear only where someone is watching, and Ctrl-C stops long calls."""

import functools
import io
import os
import signal
import sys
import threading
import time

import numpy as np
import pytest
from api_support import QUIET, fit, regression, trees
from device_producers import InterfaceArray

import quickwood
from quickwood._core import _progress

X, Y = regression()


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.fixture
def screen(monkeypatch):
    """Returns what `work` writes to a kind of stream, when bars draw without delay."""
    monkeypatch.setattr(_progress, "DELAY_S", 0)
    monkeypatch.setattr(_progress, "PERIOD_S", 0)
    monkeypatch.delenv("QUICKWOOD_PROGRESS", raising=False)

    def run(work, kind=Terminal):
        stream = kind()
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stderr", stream)
            patch.setattr(sys, "stdout", stream)
            work()
        return stream.getvalue()

    return run


def visible(text):
    """What is left on a terminal, where a carriage return goes back over the line."""
    lines = []
    for raw in text.split("\n"):
        line = ""
        for part in raw.split("\r"):
            line = part + line[len(part) :]
        lines.append(line.rstrip())
    return lines


def train(verbosity=0, callbacks=None):
    data = quickwood.Dataset(X, Y)
    params = {"verbosity": verbosity, "num_leaves": 3}
    return quickwood.train(params, data, 4, [data], callbacks=callbacks)


@pytest.mark.parametrize("kind", [Terminal, Notebook])
def test_training_shows_a_bar_and_rubs_it_out(screen, kind):
    text = screen(train, kind)
    assert "training [========        ] 2/4 " in text
    assert "training's l2: " in text
    assert visible(text) == [""]


def test_log_lines_are_not_mixed_with_the_bar(screen):
    def work():
        train(callbacks=[quickwood.log_evaluation(2)])

    assert visible(screen(work)) == screen(work, io.StringIO).split("\n")


def test_pipes_and_quiet_runs_get_no_bar(screen, monkeypatch):
    assert screen(train, io.StringIO) == ""
    assert screen(lambda: train(verbosity=-1)) == ""
    monkeypatch.setenv("QUICKWOOD_PROGRESS", "0")
    assert screen(train) == ""
    monkeypatch.setenv("QUICKWOOD_PROGRESS", "1")
    assert "2/4" in screen(train, io.StringIO)


def test_cv_and_predictions_show_bars(screen):
    params, model = {"verbosity": 0, "num_leaves": 3}, train()
    assert "3/3" in screen(
        lambda: quickwood.cv(params, quickwood.Dataset(X, Y), 3, stratified=False)
    )
    assert "predicting 600 " in screen(lambda: model.predict(lambda: [X[:9], X[9:]]))


def interrupt(work, number=signal.SIGINT, exception=KeyboardInterrupt, ready=lambda: True):
    """Signal `work` soon after it starts. Return the CPU time that this thread then spent."""
    clock, spent = time.pthread_getcpuclockid(threading.get_ident()), []
    begun = time.clock_gettime(clock)

    def send():
        while time.clock_gettime(clock) < begun + 0.15 or not ready():
            time.sleep(0.01)
        spent.append(time.clock_gettime(clock))
        os.kill(os.getpid(), number)

    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    with pytest.raises(exception):
        work()
    sender.join()
    return time.clock_gettime(clock) - spent[0]


@pytest.fixture(scope="module")
def deep():
    return fit(
        *regression(5000, 20), 30, {"num_leaves": 200, "min_data_in_leaf": 2, "device_type": "cpu"}
    )


def endless_explanation(model):
    rows = np.broadcast_to(regression(1, 20)[0], (1_000_000, 20))
    return lambda: model.predict(rows, pred_contrib=True, num_threads=1)


def test_ctrl_c_stops_a_long_prediction(deep, capfd):
    rows, hook = regression(3, 20)[0], sys.unraisablehook
    before = deep.predict(rows, pred_contrib=True)
    assert interrupt(endless_explanation(deep)) < 2
    np.testing.assert_array_equal(deep.predict(rows, pred_contrib=True), before)
    assert sys.unraisablehook is hook
    assert capfd.readouterr().err == ""


def test_a_long_prediction_shows_a_bar_unless_the_model_is_quiet(deep, screen):
    talkative = quickwood.Booster({"device_type": "cpu"}, model_str=deep.model_to_string())
    talkative.predict(regression(1, 20)[0], pred_contrib=True, num_threads=1)  # which prepares it
    text = screen(lambda: interrupt(endless_explanation(talkative)))
    assert "/1,000,000 " in text
    assert visible(text) == [""]
    assert screen(lambda: interrupt(endless_explanation(deep))) == ""


def test_other_signal_handlers_may_raise_too(deep):
    before = signal.signal(signal.SIGUSR1, lambda *_: sys.exit(3))
    try:
        assert interrupt(endless_explanation(deep), signal.SIGUSR1, SystemExit) < 2
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_ctrl_c_stops_binning_and_leaves_the_dataset_usable():
    wide = np.broadcast_to(regression(200_000)[0][:, :1], (200_000, 2000))
    data = quickwood.Dataset(wide, params={**QUIET, "device_type": "cpu"})
    assert interrupt(data.construct) < 2
    assert data.data is wide
    data.data = X
    assert data.construct().num_data() == len(X)


@pytest.mark.parametrize("stage", ["Finding bins", "Binning"])
@pytest.mark.parametrize("is_on_gpu", [False, True])
def test_ctrl_c_stops_binning_on_a_gpu(emulator, monkeypatch, stage, is_on_gpu):
    """Each stage would take the emulator many seconds."""
    column = regression(200_000)[0][:, :1].astype(np.float32)
    wide = np.broadcast_to(column, (200_000, 1000))
    rows = InterfaceArray(wide) if is_on_gpu else wide
    params = {**QUIET, "device_type": "cuda", "bin_construct_sample_cnt": 5000}
    reference = None
    if stage == "Binning":
        reference = quickwood.Dataset(
            wide[:300], params={**QUIET, "device_type": "cpu"}
        ).construct()
    else:
        monkeypatch.setenv("QUICKWOOD_CHUNK_KB", "100")
    data, stages = quickwood.Dataset(rows, reference=reference, params=params), []
    monkeypatch.setattr(_progress, "show_stage", lambda name, *_: stages.append(name))
    used_bytes = emulator.get("used_bytes")
    assert interrupt(data.construct, ready=lambda: stage in stages) < 2
    assert (stages[-1], emulator.get("used_bytes")) == (stage, used_bytes)
    data.data, data.reference = X, None
    assert data.construct().num_data() == len(X)


@pytest.mark.parametrize("is_on_gpu", [False, True])
def test_ctrl_c_stops_a_prediction_on_a_gpu(deep, emulator, is_on_gpu):
    few = regression(3, 20)[0]
    rows = np.broadcast_to(few[0], (200_000, 20))
    rows = InterfaceArray(rows) if is_on_gpu else rows
    explain = functools.partial(
        deep.predict, num_iteration=2, pred_contrib=True, device_type="cuda"
    )
    expected = explain(few)
    # A batch that suits a card would take the emulator minutes, so leave it little room.
    emulator.set("memory_mb", (emulator.get("used_bytes") >> 20) + (35 if is_on_gpu else 3))
    assert interrupt(lambda: explain(rows)) < 2
    np.testing.assert_array_equal(explain(few), expected)


def test_ctrl_c_stops_gradients_that_take_long():
    """There are two thousand million pairs."""
    n_rows, params = 256 * 4000, {**QUIET, "objective": "lambdarank", "device_type": "cpu"}
    grades = np.arange(n_rows) % 4
    data = quickwood.Dataset(grades[:, None], grades, group=[4000] * 256)
    model = quickwood.Booster({**params, "lambdarank_truncation_level": 4000}, data)
    assert interrupt(model.update) < 2
    model.reset_parameter({"lambdarank_truncation_level": 1}).update()
    assert model.current_iteration() == 1


def test_a_large_csc_matrix_is_turned_in_steps_that_can_be_stopped(monkeypatch):
    sparse = pytest.importorskip("scipy.sparse")
    rows, stages = np.tile(X.astype(np.float32), (1500, 1)), []
    indices = np.tile(np.arange(len(rows), dtype=np.int32), 5)
    matrix = sparse.csc_matrix((rows.ravel("F"), indices, np.arange(6) * len(rows)), rows.shape)
    model = fit(X[:, ::-1], Y, 2, {"device_type": "cpu"})  # the last column matters most
    expected = model.predict(rows)
    monkeypatch.setattr(_progress, "show_stage", lambda name, *_: stages.append(name))
    np.testing.assert_array_equal(model.predict(matrix), expected)
    assert "Transposing" in stages


def test_ctrl_c_stops_training_between_whole_rounds(device):
    rows, y = regression(30_000 if device == "cpu" else 3000)
    params = {**QUIET, "num_leaves": 7, "device_type": device}
    model = quickwood.Booster(params, quickwood.Dataset(rows, y))

    def forever():
        while True:
            model.update()

    assert interrupt(forever) < 2
    model.update()
    unbroken = fit(rows, y, model.current_iteration(), {**params, "device_type": "cpu"})
    assert trees(model) == trees(unbroken)
