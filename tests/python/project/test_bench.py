"""The benchmarks' bookkeeping, on which the published figures rest. Nothing here is timed."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).resolve().parents[3] / "bench"
pytestmark = pytest.mark.skipif(not BENCH.is_dir(), reason="the source release has no benchmarks")

FAILING_LIBRARY = """
import os, signal, time
from quickwood import Dataset, __version__, train as real_train

def train(params, data, rounds):
    how = params.pop("how")
    if how == "refuse":
        raise ValueError("not this job")
    if rounds > 1 and params["num_leaves"] == 4:
        os.kill(os.getpid(), signal.SIGKILL) if how == "crash" else time.sleep(600)
    return real_train(params, data, rounds)
"""


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    return importlib.import_module


def test_a_race_records_each_kind_of_failure_and_goes_on(tmp_path):
    (tmp_path / "failing.py").write_text(FAILING_LIBRARY)
    path = tmp_path / "results.jsonl"
    command = [sys.executable, BENCH / "race.py", "--results", path, "--workloads", "small"]
    command += ["--scale", "0.01", "--rounds", "2", "--growth", "4,8", "--threads", "1"]
    command += ["quickwood:repeats=2", "failing:how=crash", "failing:how=refuse"]
    command += ["failing:how=hang:limit=0.2:growth=4", "absent:growth=4"]
    python_path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    subprocess.run(command, env={**os.environ, "PYTHONPATH": python_path}, check=True)
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert [line.get("error") for line in lines] == [
        *(None, None, "crash", None, "refuses", "refuses", "over 0.2 s", "not installed")
    ]
    assert len(lines[0]["totals_s"]) == 2
    assert lines[3]["score"] == lines[1]["score"] != lines[0]["score"]


def test_a_lead_is_over_the_fastest_peer_and_never_rounded_up(bench):
    tables = bench("race_tables")
    heat = {"quickwood": {"bin_s": 0.5, "train_s": 1.5}, "falcata": {"error": "crash"}}
    assert tables.lead(heat) is None
    heat |= {"xgboost": {"bin_s": 1, "train_s": 4.99}, "lightgbm": {"error": "over 8 s"}}
    assert tables.lead_text(tables.lead(heat)) == "2.9"
    heat["lightgbm"] = {"error": "over 5 s"}
    assert tables.lead_text(tables.lead(heat)) == "over 2.5"
    assert tables.lead_text(tables.lead(heat, tables.training_s)) == "3.3"


def test_a_summary_has_the_mean_the_least_and_the_most_memory(bench):
    def heat(bin_s, train_s, peak_mb):
        own = {"bin_s": 1, "train_s": 1, "peak_mb": 100}
        return {"quickwood": own, "peer": {"bin_s": bin_s, "train_s": train_s, "peak_mb": peak_mb}}

    tables = bench("race_tables")
    heats = {"a": heat(3.1, 1, 300), "b": heat(7.4, 9.2, 1000)}
    assert tables.summary(heats) == ["4.1", "2.0", "3.0"]
    assert tables.greatest_memory_share(heats) == "34%"


def test_the_report_fills_every_block_of_the_page(bench):
    report = bench("report")
    text = "".join((report.DOCS / name).read_text() for name in report.PAGES)
    assert sorted(report.BLOCK.findall(text)) == sorted(report.BLOCKS)


def test_doubles_are_priced_at_a_t4s_rate(bench):
    kernels = bench("kernels")

    def launches(metrics, *values):
        rows = [["Kernel Name", *metrics], [""] * (1 + len(values)), *[["kernel", *values]] * 2]
        lines = ('"' + '","'.join(row) + '"' for row in rows)
        return kernels.read_launches("\n".join(["==PROF== Connected", *lines]))

    # Each launch: 1 ms at half of 3.2 TB/s, which is 10 ms on a T4, and 2 ms of a T4's doubles.
    timed = launches(kernels.METRICS, "1,000,000", "1.2e9", "4e8", "37.5", "12.5")
    slow = "DFMA: 7,000,000; DSETP.GT.AND: 800,000; F2F.F32.F64: 12,000; F2I.S64: 500"
    cheap = "DEPBAR.LE: 1; F2I.TRUNC.NTZ: 2; IMAD.WIDE: 4; LDG.E.64: 8; MUFU.RCP64H: 16"
    counted = launches([kernels.OPCODES], f"7,812,531 ({slow}; {cheap})")
    summary = kernels.summarise(kernels.add_up(timed, counted))
    assert summary["round"]["warp_doubles"] == 2 * 7_812_500
    assert summary["kernels"]["kernel"]["launches"] == 2
    assert summary["round"]["bandwidth_share"] == 0.5
    assert (summary["peak_gb_per_s"], summary["t4_round_ms"]) == (3200, 20)
    assert (summary["t4_share"], summary["t4_share_of_traffic"]) == (0.2, 0.4)
