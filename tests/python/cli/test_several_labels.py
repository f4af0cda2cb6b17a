"""Files with several columns of labels."""

import re
from pathlib import Path

import numpy as np
import pytest
from program import QUICK, metrics_of, on_machines, run, table_of, trees_in, write_table

import quickwood

N = 90
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 2)).round(3)
Y = (X + RNG.normal(size=(N, 2)) / 2).round(3)
W = 1 + np.arange(N) % 3
TABLE = {"id": range(N), "b": Y[:, 1], "u": X[:, 0], "a": Y[:, 0], "v": X[:, 1], "w": W}
ROLES = ["--label", "a,b", "--ignore", "id", "--weight", "w"]
PARAMS = {"min_data": 2, "num_threads": 1, "eta": 0.5, "verbose": -1, "device": "cpu"}


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table("rows.csv", TABLE)


def predictions(*arguments):
    return np.loadtxt(run("predict", "model.txt", *arguments).stdout.splitlines())


def from_arrays(labels, **params):
    return quickwood.train(PARAMS | params, quickwood.Dataset(X, labels, weight=W), 4).predict(X)


def without_header(name, *columns):
    np.savetxt(name, np.transpose([TABLE[column] for column in columns]), "%g", ",")
    return name


@pytest.mark.parametrize(
    "roles",
    [
        ROLES,
        ["--label", "A", "--label", "b", "--ignore", 0, "--weight", 3],
        ["--label", "3,1", "--ignore", "id", "--weight", "w"],
        ["label=name:a, b", "ignore_column=0", "weight=3"],
    ],
    ids=range(4),
)
def test_the_columns_give_the_model_of_their_array(roles):
    run("train", "rows.csv", *roles, *QUICK)
    assert "\nfeature_names=id u v w\n" in Path("model.txt").read_text()
    np.testing.assert_array_equal(predictions("rows.csv"), from_arrays(Y))


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_every_command_takes_them(strategy, device):
    options = [*ROLES, *QUICK, "--multi-strategy", strategy, "--device", device]
    shuffled = write_table("test.csv", {key: TABLE[key] for key in "avwub"})
    trained = metrics_of(run("train", "rows.csv", "--valid", shuffled, *options))
    expected = from_arrays(Y, multi_strategy=strategy)
    loss = pytest.approx(np.average(((expected - Y) ** 2).mean(axis=1), weights=W), rel=1e-5)
    assert trained["valid_1", "l2"] == loss
    for name in shuffled, without_header("bare.csv", *TABLE):
        assert metrics_of(run("evaluate", "model.txt", name)) == {("l2",): loss}
    table = table_of(run("predict", "model.txt", "rows.csv", "--keep", "id"))
    assert list(table) == ["id", "prediction_a", "prediction_b"]
    np.testing.assert_array_equal(np.array(list(table.values())[1:], float).T, expected)
    held = metrics_of(run("train", "rows.csv", "--holdout", 0.3, *options))
    assert held["training", "l2"] < held["valid_1", "l2"] < Y.var()
    assert float(run("cv", "rows.csv", "--folds", 2, *options).stdout.split()[4]) < Y.var()


def test_a_file_to_predict_may_have_them_or_not():
    run("train", without_header("bare.csv", *"buav"), "--label", "2,0", *QUICK)
    expected = quickwood.Booster(model_file="model.txt").predict(X)
    np.testing.assert_array_equal(predictions("bare.csv"), expected)
    np.testing.assert_array_equal(predictions(without_header("new.csv", *"uv")), expected)
    moved = without_header("new.csv", *"uvab")
    np.testing.assert_array_equal(predictions(moved, "--label", "2,3"), expected)
    assert (
        "2 of the 3 columns"
        in run("predict", "model.txt", without_header("new.csv", *"uva"), status=1).stderr
    )
    table = table_of(run("predict", "model.txt", "bare.csv", "--format", "csv"))
    assert list(table) == ["prediction_0", "prediction_1"]


def test_an_empty_cell_is_an_unknown_label():
    is_unknown = np.arange(N) % 4 == 0
    write_table("rows.csv", TABLE | {"b": np.where(is_unknown, "", Y[:, 1].astype(str))})
    run("train", "rows.csv", *ROLES, *QUICK)
    labels = np.c_[Y[:, 0], np.where(is_unknown, np.nan, Y[:, 1])]
    np.testing.assert_array_equal(predictions("rows.csv"), from_arrays(labels))


def test_each_label_keeps_its_own_unit():
    units = {"a": [f"{y} kg" for y in Y[:, 0]], "b": [f"{y} cm" for y in Y[:, 1]]}
    write_table("rows.csv", TABLE | units)
    expected = metrics_of(run("train", "rows.csv", *ROLES, *QUICK))["training", "l2"]
    assert metrics_of(run("evaluate", "model.txt", "rows.csv")) == {("l2",): expected}
    write_table("new.csv", TABLE | units | {"b": units["a"]})
    assert "column 2 (b)" in run("evaluate", "model.txt", "new.csv", status=1).stderr


def test_yes_and_no_train_a_multi_label_classifier():
    words = np.where(Y > 0, "yes", "no")
    write_table("rows.csv", TABLE | {"a": words[:, 0], "b": words[:, 1]})
    trained = metrics_of(run("train", "rows.csv", *ROLES, *QUICK))
    loss = metrics_of(run("evaluate", "model.txt", "rows.csv"))["binary_logloss",]
    assert loss == trained["training", "binary_logloss"]
    expected = from_arrays(Y > 0, objective="binary")
    table = table_of(run("predict", "model.txt", "rows.csv", "--format", "csv"))
    assert list(table) == ["prediction_a", "prediction_b", "probability_a", "probability_b"]
    columns = np.array(list(table.values())).T
    np.testing.assert_array_equal(columns[:, :2], np.where(expected > 0.5, "yes", "no"))
    np.testing.assert_array_equal(columns[:, 2:].astype(float), expected)
    raw = table_of(run("predict", "model.txt", "rows.csv", "--format", "csv", "--raw"))
    assert list(raw) == ["score_a", "score_b"]


def test_they_outlast_saving_and_continuing():
    run("save-binary", "rows.csv", *ROLES, "min_data=2")
    run("train", "rows.csv.bin", "n_iter=2", *QUICK[2:], "-o", "first")
    run("train", "rows.csv", "--init", "first", "n_iter=2", *QUICK[2:])
    np.testing.assert_array_equal(predictions("rows.csv"), from_arrays(Y))
    run("refit", "first", "rows.csv")
    assert "prediction_b" in table_of(run("predict", "model.txt", "rows.csv", "--keep", "id"))


def test_machines_share_the_file():
    options = ["header=true", "label=name:a,b", "num_iterations=2", "num_threads=1"]
    run("data=rows.csv", "output_model=model.txt", *options)
    on_machines(["rows.csv"] * 2, *options)
    assert trees_in(Path("rank1.txt").read_text()) == trees_in(Path("model.txt").read_text())


def test_a_name_with_a_comma_is_one_label():
    write_table("rows.csv", {"a": X[:, 0], "b": X[:, 1], "a,b": Y[:, 0]})
    run("train", "rows.csv", "--label", "a,b", *QUICK)
    assert predictions("rows.csv").shape == (N,)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train rows.csv --label a,A", "has the column name:A twice"),
        ("train rows.csv --label a,,b", "an empty item"),
        ("train rows.csv --label a,c", 'no column "c"'),
        ("train rows.csv --label 0,1,2,3,4,5", "needs features"),
        ("train rows.csv --label a,b --weight b", "already the label"),
        ("train rows.csv --label a,b --objective multiclass", "one column of labels"),
        ("train words.csv --label a,b", 'column 2 (b): "cat" is not a number. Labels of several'),
        ("evaluate model.txt rows.csv --label b,a", "as training did"),
        ("evaluate model.txt rows.csv --label a", "The model has 2 outputs"),
        ("evaluate model.txt half.csv", 'no column "b"'),
    ],
)
def test_what_cannot_be_meant_is_refused(arguments, cause):
    write_table("words.csv", TABLE | {"b": ["cat", "dog"] * (N // 2)})
    write_table("half.csv", {key: TABLE[key] for key in "auvw"})
    run("train", "rows.csv", *ROLES, *QUICK)
    assert cause in run(*arguments.split(), status=1).stderr


@pytest.mark.parametrize("index", ["-1", '"1"', "2147483648"])
def test_a_damaged_list_of_labels_is_refused(index):
    run("train", "rows.csv", *ROLES, *QUICK)
    text = re.sub(r'"index": \d', f'"index": {index}', Path("model.txt").read_text())
    with pytest.raises(quickwood.basic.LightGBMError, match="more_labels"):
        quickwood.Booster(model_str=text)
