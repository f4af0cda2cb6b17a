"""Each command's help and options, and `bench`."""

import re
import shlex

import numpy as np
import pytest
from program import run, write_table

COMMANDS = re.findall(r"(?m)^  quickwood ([a-z][a-z-]+) ", run("--help").stdout)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_its_own_help_whose_example_runs(command):
    text = run(command, "--help").stdout
    assert text.startswith(f"Usage: quickwood {command} ")
    assert text == run("help", command).stdout == run(command, "absent", "--wrong", "-h").stdout
    example = shlex.split(text.split("Example:\n")[1].split(">")[0])
    assert example[:2] == ["quickwood", command]
    table = {"id": range(80), "x": np.arange(80) % 2, "churned": ["yes", "no"] * 40}
    for name in "sales", "test", "new", "june":
        write_table(f"{name}.csv", table)
    run("train", "sales.csv", "--label", "churned", "n_iter=2")
    run(*example[1:], *["--seconds", 0] * (command == "bench"), CUDA_VISIBLE_DEVICES="")


def test_the_commands():
    assert {"train", "cv", "evaluate", "predict", "bench", "save-binary"} < set(COMMANDS)


UNUSED = {
    "train rows": [
        "--keep=id",
        "--folds=3",
        "--format=csv",
        "--raw",
        "--refit-decay-rate=0",
        "task=refit",
    ],
    "cv rows": ["-o=m", "--holdout=0.2", "--valid=v", "--init=m", "--resume", "--num-machines=2"],
    "evaluate m rows": [
        "--num-leaves=3",
        "--keep=id",
        "-o=m",
        "--raw",
        "--max-bin=9",
        "--ignore=a",
    ],
    "predict m rows": ["--metric=auc", "--holdout=0.2", "--weight=w", "--categorical=a", "eta=1"],
    "refit m rows": ["--num-leaves=3", "--max-bin=9", "--valid=v", "n_iter=3", "--holdout=0.2"],
    "convert m": ["--label=y", "--raw", "--keep=id", "device=cuda"],
    "save-binary rows": ["--num-leaves=3", "--objective=binary", "--format=c"],
    "bench": ["--num-leaves=3", "-o=m", "--config=c"],
    "info": ["--label=y", "-o=m", "num_leaves=3"],
    "params": ["--raw"],
}


@pytest.mark.parametrize("command", UNUSED)
def test_an_option_that_a_command_does_not_use_is_refused(command):
    words = command.split()
    for option in UNUSED[command]:
        done = run(*words, option, status=2)
        assert f"{words[0]} has no use for {option.split('=')[0]}. See" in done.stderr
    assert "Unknown parameter colour" in run(*words, "colour=red", status=2).stderr


def rows_of(report):
    lines = [line for line in report.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[1:]]


def test_bench_without_a_gpu_times_the_cpu():
    report = run("bench", "--seconds", 0, CUDA_VISIBLE_DEVICES="").stdout
    assert [row[0] for row in rows_of(report)] == ["regression", "binary", "multiclass", "ranking"]
    assert "no GPU to compare" in report
    other = run("bench", "--seconds", 1, "--num-threads", 1, CUDA_VISIBLE_DEVICES="").stdout
    assert [row[3] for row in rows_of(other)[:4]] == [row[3] for row in rows_of(report)]


def test_bench_compares_each_gpu(gpu):
    report = run("bench", "--seconds", 0 if gpu == "emulator" else 15, EMULATED_GPUS=2).stdout
    n_gpus = len(re.findall(r"(?m)^GPU \d", report))
    assert "Driver: CUDA" in report
    assert {len(row) for row in rows_of(report)} == {5 + n_gpus}
    assert f"All {report.count(' equal  ')} models" in report
    assert report.count(" equal  ") == n_gpus * len(rows_of(report)) >= 4


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("fault", "word"),
    [({"EMULATED_LOST_BYTES": 1600}, "DIFFERS"), ({"EMULATED_FAIL_CALL": 99}, "FAILED")],
)
def test_bench_fails_on_a_faulty_card(fault, word):
    done = run("bench", "--seconds", 0, status=1, EMULATED_GPUS=1, **fault)
    assert word in [row[-1].split()[1] for row in rows_of(done.stdout)]
    assert "did not give the CPU's results" in done.stderr


@pytest.mark.parametrize(
    ("option", "by_name", "by_number"),
    [("--monotone-constraints", "b:-1", "0,-1"), ("--interaction-constraints", "[b]", "[1]")],
)
def test_constraints_name_columns_as_other_options_do(option, by_name, by_number):
    rows = np.arange(200)
    write_table("rows.csv", {"y": rows % 7 + rows % 11, "a": rows % 7, "b": rows % 11})
    free, named, numbered = (
        run("train", "rows.csv", "n_iter=2", *words).stdout
        for words in ([], [option, by_name], [option, by_number])
    )
    assert free != named == numbered


def test_predict_passes_over_no_kind_of_prediction():
    write_table("rows.csv", {"y": range(50), "a": range(50)})
    run("train", "rows.csv", "n_iter=1")
    assert "not both" in run("predict", "model.txt", "rows.csv", "--raw", "--leaf", status=2).stderr
    words = "task=predict", "input_model=model.txt", "data=rows.csv", "predict_interactions=true"
    assert "is not a parameter" in run(*words, status=2).stderr
