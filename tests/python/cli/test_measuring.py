"""`cv`, `train --holdout` and `evaluate`."""

import re
from pathlib import Path

import numpy as np
import pytest
from program import QUICK, metrics_of, run, trees_in, write_table

import quickwood

N = 200
RNG = np.random.default_rng(0)
X = RNG.normal(size=N).round(3)
Y = (X + RNG.normal(size=N) / 2).round(3)
TABLE = {"id": range(N), "x": X, "y": Y, "w": 1 + np.arange(N) % 3, "q": np.arange(N) // 10}
ROLES = ["--label", "y", "--ignore", "id,w,q"]


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table("rows.csv", TABLE)


def model_text():
    return Path("model.txt").read_text()


def test_the_held_out_rows_are_a_seeded_share_that_training_does_not_see():
    """Each row's label is a bit of its own, so a mean says which rows it is of."""

    def held_out(*options):
        done = run("train", "bits.csv", "--holdout", 0.25, "--metric", "l1", "n_iter=1", *options)
        kept = round(float(re.search("leaf_value=(.*)", model_text())[1]) * 15)
        rows = [row for row in range(20) if not kept >> row & 1]
        error = np.abs(2.0 ** np.array(rows) - kept / 15).mean()
        assert metrics_of(done)["valid_1", "l1"] == pytest.approx(error, rel=1e-5)
        assert len(rows) == 5
        return rows

    write_table("bits.csv", {"y": 2 ** np.arange(20), "x": [0] * 20})
    assert held_out() == held_out() != held_out("--seed", 1)


@pytest.mark.parametrize("labels", [["rare", "usual"], [1, 0]])
@pytest.mark.parametrize("seed", range(3))
def test_each_part_has_its_share_of_every_class(labels, seed):
    write_table("rows.csv", {"y": [labels[0]] * 20 + [labels[1]] * 180, "x": [0] * N})
    options = ["--objective", "binary", "--metric", "binary_error", "--seed", seed, "n_iter=1"]
    held = metrics_of(run("train", "rows.csv", "--holdout", 0.2, *options))
    assert list(held.values()) == [0.1, 0.1]
    assert "binary_error\t0.1\t0\n" in run("cv", "rows.csv", "--folds", 4, *options).stdout


def test_training_keeps_a_row_of_every_class():
    write_table("rows.csv", {"y": ["a", "b", *"cd" * 20], "x": range(42)})
    run("train", "rows.csv", "--holdout", 0.9, "n_iter=1")
    assert quickwood.Booster(model_file="model.txt").predict([[0]]).min() > 0.01


def test_queries_stay_whole():
    """If a model tells no rows apart, MAP@1 is the label of each query's first row."""
    write_table("rows.csv", {"y": np.arange(N) % 10 == 0, "q": TABLE["q"], "x": [0] * N})
    options = ["--group", "q", "--objective", "lambdarank", "--metric", "map", "--eval-at", 1]
    write_table("last.csv", {"y": np.arange(N) % 10 == 9, "q": TABLE["q"], "x": [0] * N})
    for name, expected in ("rows.csv", 1), ("last.csv", 0):
        done = run("train", name, "--holdout", 0.33, *options)
        assert "Holding out 70 rows" in done.stderr
        assert list(metrics_of(done).values()) == [expected] * 2
        assert f"map@1\t{expected}\t0\n" in run("cv", name, "--folds", 3, *options).stdout


def test_a_holdout_stops_training_early_and_serves_continued_training():
    options = [*ROLES, "--holdout", 0.3, "min_data=2", "--early-stopping", 3, "eta=0.5", "-v"]
    done = run("train", "rows.csv", *options, "-o", "first")
    losses = [float(line.split()[-1]) for line in done.stdout.splitlines() if "Iteration" in line]
    assert Path("first").read_text().count("Tree=") == np.argmin(losses) + 1 == len(losses) - 3
    write_table("other.csv", TABLE | {"x": (X * 0.99).round(2)})
    parts = metrics_of(run("train", "other.csv", "--init", "first", "--holdout", 0.5, *QUICK))
    whole = metrics_of(run("evaluate", "model.txt", "other.csv"))["l2",]
    assert np.mean(list(parts.values())) == pytest.approx(whole, rel=1e-4)


def test_cv_of_one_row_a_fold_is_that_of_python(device):
    write_table("few.csv", {"y": Y[:6], "x": X[:6]})
    params = {"min_data": 1, "min_data_in_bin": 1, "eta": 0.6, "metric": "l1,l2", "num_leaves": 3}
    options = [f"{key}={value}" for key, value in params.items()]
    done = run("cv", "few.csv", "--folds", 6, "n_iter=5", f"device={device}", *options)
    data = quickwood.Dataset(X[:6, None], Y[:6])
    expected = quickwood.cv(
        params | {"verbose": -1, "device": "cpu"}, data, 5, nfold=6, stratified=False
    )
    best = np.argmin(expected["valid l1-mean"])
    lines = [
        "\t".join(
            [name, *(f"{expected[f'valid {name}-{key}'][best]:g}" for key in ("mean", "stdv"))]
        )
        for name in ("l1", "l2")
    ]
    assert done.stdout.splitlines() == [
        "metric\tmean\tdeviation",
        *lines,
        f"best round\t{best + 1}",
    ]


def test_cv_finds_the_same_best_round_with_early_stopping():
    command = ["cv", "rows.csv", *ROLES, "min_data=2", "eta=0.3", "n_iter=30"]
    done = run(*command)
    assert 1 < int(done.stdout.split()[-1]) < 20
    assert (
        run(*command, "--early-stopping", 9).stdout == done.stdout != run(*command, "seed=1").stdout
    )
    assert run(*command, "-v").stdout.count("Iteration:") == 30


@pytest.mark.parametrize(
    ("label", "options"),
    [
        (Y, ["--weight", "w", "--metric", "l1,quantile", "--alpha", 0.3, "objective=quantile"]),
        (Y, ["--boosting", "rf", "bagging_fraction=0.6", "bagging_freq=1"]),
        (Y, ["--linear-tree", "reg_sqrt=true"]),
        (np.where(Y > 0, "up", "down"), ["--metric", "auc,binary_logloss", "sigmoid=2"]),
        (np.digitize(Y, [-1, 1]) * 100, ["--objective", "multiclass"]),
        (np.digitize(Y, [-1, 1]), ["--objective", "lambdarank", "--group", "q", "--eval-at", 3]),
    ],
    ids=range(6),
)
def test_evaluate_takes_the_roles_and_metrics_of_training(label, options):
    table = TABLE | {"y": label}
    write_table("rows.csv", table)
    write_table("test.csv", {key: table[key][:90] for key in "qwyx"} | {"note": ["n"] * 90})
    trained = metrics_of(run("train", "rows.csv", *ROLES, "--valid", "test.csv", *options, *QUICK))
    expected = {key[1:]: value for key, value in trained.items() if key[0] == "valid_1"}
    piped = run("evaluate", "model.txt", "-", stdin=Path("test.csv").read_text())
    assert metrics_of(piped) == pytest.approx(expected, rel=1e-5)


def test_evaluate_takes_other_metrics_rounds_and_initial_scores():
    run("train", "rows.csv", *ROLES, *QUICK)
    booster = quickwood.Booster(model_file="model.txt")
    errors = booster.predict("rows.csv", data_has_header=True, num_iteration=2) - Y
    command = ["evaluate", "model.txt", "rows.csv", "--metric", "l1", "--num-iterations", 2]
    assert run(*command).stdout == f"l1\t{np.abs(errors).mean():g}\n"
    weighted = np.average(np.abs(errors), weights=TABLE["w"])
    assert run(*command, "--weight", "w").stdout == f"l1\t{weighted:g}\n"
    np.savetxt("rows.csv.init", X)
    assert run(*command).stdout == f"l1\t{np.abs(errors + X).mean():g}\n"


def test_evaluate_reads_files_without_a_header():
    Path("rows.svm").write_text("".join(f"{y} 3:{x}\n" for x, y in zip(X, Y, strict=True)))
    np.savetxt("rows.tsv", np.c_[X, Y], "%g", "\t")
    for name, options in ("rows.svm", []), ("rows.tsv", ["--label", 1]):
        expected = metrics_of(run("train", name, *options, *QUICK))["training", "l2"]
        assert metrics_of(run("evaluate", "model.txt", name)) == {("l2",): expected}


@pytest.mark.parametrize("label", [[], ["--label", 0], ["--label", "y"]])
def test_no_other_column_passes_for_the_label(label):
    write_table("rows.csv", {"y": Y, "x": X})
    run("train", "rows.csv", *label, *QUICK)
    done = run("evaluate", "model.txt", write_table("new.csv", {"id": range(N), "x": X}), status=1)
    assert 'has no column "y"' in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("train rows.csv --holdout 20", 2, "between 0 and 1"),
        ("train rows.csv --holdout 0", 2, "between 0 and 1"),
        ("train rows.csv --holdout 20%", 2, "needs a number"),
        ("train rows.csv --holdout 0.001", 1, "too few rows, 200"),
        ("train rows.csv --holdout 0.2 --num-machines 2", 2, "for one machine"),
        ("train rows.csv --early-stopping 5", 2, "give --holdout"),
        ("cv rows.csv --folds 1", 2, "from 2 up"),
        ("cv rows.csv --folds 21 --group q", 1, "the 20 queries"),
        ("cv rows.csv --label y --objective poisson", 1, "quickwood: Label"),
        ("cv rows.csv --metric None", 2, "needs a metric"),
    ],
)
def test_what_cannot_be_measured_is_refused(arguments, status, cause):
    assert cause in run(*arguments.split(), status=status).stderr


def test_columns_are_named_in_any_letter_case():
    run("train", "rows.csv", *ROLES[:2], "--ignore", "id,w", "--categorical", "q", *QUICK)
    expected = trees_in(model_text())
    run("train", "rows.csv", "--label", "Y", "--ignore", "ID,W", "--categorical", "Q", *QUICK)
    assert trees_in(model_text()) == expected
    assert "[categorical_feature: 3]" in model_text()
    write_table("twins.csv", TABLE | {"Id": X})
    assert 'names "ID"' in run("train", "twins.csv", "--label=y", "--ignore=ID", status=1).stderr


def test_a_run_with_a_holdout_resumes():
    command = [
        "train",
        "rows.csv",
        *ROLES,
        "--holdout",
        0.2,
        "--snapshot-freq",
        3,
        "--resume",
        *QUICK,
    ]
    run(*command)
    whole = trees_in(model_text())
    assert "Resuming" in run(*command).stderr
    assert trees_in(model_text()) == whole
