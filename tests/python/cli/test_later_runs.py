"""What the program takes from a model, a snapshot or an earlier option."""

from pathlib import Path

import numpy as np
import pytest
from program import QUICK, run, trees_in


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("rows.csv", "id,y,w,a,b")


def write(name, names, label=lambda i: i, header=True):
    table = [{"id": i, "y": label(i), "w": 1 + i % 2, "a": i // 9, "b": i % 7} for i in range(60)]
    lines = [",".join(str(row[key]) for key in names.split(",")) + "\n" for row in table]
    Path(name).write_text((names + "\n") * header + "".join(lines))
    return name


def trees(name):
    return trees_in(Path(name).read_text())


@pytest.mark.parametrize("roles", [("y", "id", "w"), (1, 0, 1)], ids=["names", "indices"])
@pytest.mark.parametrize("command", ["train", "refit"])
def test_roles_come_from_the_model(roles, command):
    given = ["--label", roles[0], "--ignore", roles[1], "--weight", roles[2]]
    run("train", "rows.csv", *given, *QUICK, "-o", "first")
    start = ["train", "--init", "first", *QUICK] if command == "train" else ["refit", "first"]
    run(*start, "rows.csv", *given, "-o", "expected")
    assert "\nid=" not in Path("expected").read_text()
    plain = write("plain.csv", "id,y,w,a,b", header=False)
    for name in "rows.csv", write("mixed.csv", "b,w,a,y"), plain:
        if (command, name) != ("refit", "plain.csv") or roles[0] == 1:
            run(*start, name, "-o", "second")
            assert trees("second") == trees("expected")


def test_classes_are_kept_with_the_model():
    write("rows.csv", "y,a", lambda i: 200 + i // 27 * 100)
    run("train", "rows.csv", "--objective", "multiclass", "--valid", "rows.csv", *QUICK, "-o", "m")
    assert "classes: 3\n" in run("info", "m").stdout
    run("train", "rows.csv", "--init", "m", *QUICK)
    assert "labels: 200 300 400\n" in run("info", "model.txt").stdout
    chances = np.loadtxt(run("predict", "model.txt", "rows.csv").stdout.splitlines())
    assert chances.argmax(axis=1).tolist() == [i // 27 for i in range(60)]
    other = write("other.csv", "y,a", lambda i: 250)
    assert "250 is none of the 3 classes" in run("train", other, "--init", "m", status=1).stderr


def test_repeated_lists_add_up():
    options = ["--ignore", "id", "--ignore", "a", "--metric", "l1", "metric=l2"]
    done = run("train", "rows.csv", "--label", "y", *options, *QUICK)
    assert [line.split("\t")[1] for line in done.stdout.splitlines()] == ["l1", "l2"]
    assert "feature_infos=none [1:2] none [0:6]\n" in Path("model.txt").read_text()


def test_predicting_obeys_an_option_or_refuses_it():
    run("train", "rows.csv", *QUICK)
    predict = ["predict", "model.txt", "rows.csv"]
    first = run(*predict, "--num-iterations", 1).stdout
    assert first == run(*predict, "num_iteration_predict=1").stdout != run(*predict).stdout
    assert "no use for --metric" in run(*predict, "--metric", "auc", status=2).stderr


@pytest.mark.parametrize("change", [["other.csv"], ["rows.csv", "--num-leaves", 3]])
def test_resuming_refuses_a_snapshot_of_another_run(change):
    write("other.csv", "id,y,w,a,b", lambda i: -i)
    options = ["--label", "y", "--snapshot-freq", 3, "--resume", *QUICK]
    run("train", "rows.csv", *options)
    whole = trees("model.txt")
    assert "snapshot of another run" in run("train", *change, *options, status=1).stderr
    assert "Resuming" in run("train", "rows.csv", *options).stderr
    assert trees("model.txt") == whole


@pytest.mark.parametrize("start", [["refit", "model.txt"], ["train", "--init", "./model.txt"]])
def test_the_input_model_is_replaced_only_if_named(start):
    run("train", "rows.csv", "--label", "y", *QUICK)
    before = Path("model.txt").read_bytes()
    other = write("other.csv", "id,y,w,a,b", lambda i: -i)
    assert "would replace the input model" in run(*start, other, status=2).stderr
    assert Path("model.txt").read_bytes() == before
    run(*start, other, "-o", "model.txt")
    assert Path("model.txt").read_bytes() != before
