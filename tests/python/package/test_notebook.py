"""Progress bars and the stop button in a real Jupyter kernel."""

import sys

import pytest

pytest.importorskip("ipykernel")
manager = pytest.importorskip("jupyter_client.manager")

SET_UP = """
import time, numpy as np, quickwood as lgb
X = np.random.default_rng(0).normal(size=(3000, 20))
params = {"verbosity": 0, "device_type": "cpu", "num_threads": 1, "num_leaves": 100}
model = lgb.train(params, lgb.Dataset(X, X[:, 0] * X[:, 1]), 10)
rows = np.broadcast_to(X[0], (5_000_000, 20))
"""
SLOW_TRAINING = """
lgb.train(params, lgb.Dataset(X, X[:, 0]), 8, callbacks=[lambda _: time.sleep(0.12)])
print("done")
"""


class Notebook:
    def __init__(self, kernel, client):
        self.kernel, self.client = kernel, client

    def run(self, code, stop_on=None):
        """Returns the cell's streams and the name of its error. Presses stop once text shows."""
        streams = {"stdout": "", "stderr": ""}

        def show(message):
            if message["msg_type"] == "stream":
                was_shown = stop_on is None or stop_on in streams["stderr"]
                streams[message["content"]["name"]] += message["content"]["text"]
                if not was_shown and stop_on in streams["stderr"]:
                    self.kernel.interrupt_kernel()

        reply = self.client.execute_interactive(code, output_hook=show, timeout=120)
        return streams, reply["content"].get("ename")


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    monkeypatch.delenv("QUICKWOOD_PROGRESS", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)  # the sockets are files, whose paths must be short
    kernel = manager.KernelManager(transport="ipc", ip="kernel", connection_file="kernel.json")
    kernel.kernel_spec.argv[0] = sys.executable
    kernel.start_kernel()
    client = kernel.client()
    try:
        client.start_channels()
        client.wait_for_ready(120)
        yield Notebook(kernel, client)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


@pytest.mark.large
def test_bars_are_drawn_and_the_stop_button_works(notebook):
    assert notebook.run(SET_UP)[1] is None
    streams, error = notebook.run(SLOW_TRAINING)
    assert (error, streams["stdout"]) == (None, "done\n")
    assert "training [" in streams["stderr"]
    assert "\n" not in streams["stderr"]
    assert streams["stderr"].split("\r")[-2].isspace()

    explain = "model.predict(rows, pred_contrib=True)"
    assert notebook.run(explain, stop_on="/5,000,000")[1] == "KeyboardInterrupt"
    assert notebook.run("print(model.predict(X).shape)")[0]["stdout"] == "(3000,)\n"
