"""`predict --keep`: predictions as CSV, beside the file's own columns."""

import csv
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from program import QUICK, run, table_of, write_table

N = 60
X = np.arange(N) % 3


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(labels, *options):
    write_table("rows.csv", {"y": np.array(labels)[X], "id": [f"{i:04}" for i in range(N)], "x": X})
    run("train", "rows.csv", "--ignore", "id", *options, *QUICK)


def predict(*options, name="rows.csv", **more):
    return run("predict", "model.txt", name, *options, **more)


def numbers(table, first):
    return np.array(list(table.values())[first:], float).T


def plain(*options):
    return np.loadtxt(predict(*options).stdout.splitlines(), ndmin=2)


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        (["dog", "cat", "emu"], [], ["cat", "dog", "emu"]),
        (["yes", "no", "no"], [], ["no", "yes"]),
        ([1, 0, 1], ["--objective", "binary"], ["0", "1"]),
        ([300, 200, 400], ["--objective", "multiclass"], ["200", "300", "400"]),
    ],
)
def test_a_classifier_gives_its_class_and_probabilities(labels, options, classes):
    train(labels, *options)
    table = table_of(predict("--keep", "id,y"))
    assert list(table) == ["id", "y", "prediction", *(f"probability_{name}" for name in classes)]
    assert table["id"] == [f"{i:04}" for i in range(N)]
    assert table["prediction"] == table["y"]
    chances = plain()
    assert_array_equal(
        numbers(table, 3), np.c_[1 - chances, chances] if len(classes) == 2 else chances
    )


@pytest.mark.parametrize(
    ("labels", "options", "names"),
    [
        ([1.5, 2, 9], [], ["prediction"]),
        ([1.5, 2, 9], ["--contrib"], ["contribution_id", "contribution_x", "expected_value"]),
        ([1.5, 2, 9], ["--leaf", "n_iter=2"], ["tree_0", "tree_1"]),
        (["a", "b", "b"], ["--raw"], ["score"]),
        (["a", "b", "c"], ["--raw"], ["score_a", "score_b", "score_c"]),
    ],
)
def test_other_results_are_named(labels, options, names):
    train(labels)
    table = table_of(predict("--format", "csv", *options))
    assert list(table) == names
    assert_array_equal(numbers(table, 0), plain(*options))


AS_THEY_ARE = [
    "a,b",
    'say "hi"',
    "two\nlines",
    " padded ",
    "007",
    "-5",
    "+1.5",
    "-1e-3",
    "NA",
    "",
    "é;ü",
]
FORMULAS = [
    "=1+1",
    "+cmd|x",
    "-2+3",
    "@SUM(A1)",
    "\t=1",
    " =1",
    '=A("b","c")',
    "-",
    "\uff1d1",
    "-inf",
]


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_text_stays_text_and_no_cell_is_a_formula(delimiter):
    train(["=a", "-b", "c,d"])
    texts = AS_THEY_ARE + FORMULAS
    write_table("new.csv", {"x": X[: len(texts)], "=note": texts}, delimiter=delimiter)
    table = table_of(predict("--keep", "=note", name="new.csv"))
    assert table["'=note"] == AS_THEY_ARE + ["'" + text for text in FORMULAS]
    assert table["prediction"][:3] == ["'=a", "'-b", "c,d"]
    assert list(table)[2:] == ["probability_-b", "probability_=a", "probability_c,d"]


def test_every_row_keeps_its_own_columns():
    train([1.5, 2, 9])
    count = 5000
    write_table("new.csv", {"id": range(count), "a,b": range(count), "x": np.arange(count) % 3})
    options = ["--keep", "a,b", "--keep", "ID", "--num-threads", 2, "-o", "out.csv"]
    predict(*options, name="-", stdin=Path("new.csv").read_text(), QUICKWOOD_CHUNK_BYTES=300)
    with Path("out.csv").open() as out:
        header, *lines = csv.reader(out)
    assert header == ["a,b", "id", "prediction"]
    assert_array_equal(
        np.array(lines, float), np.c_[range(count), range(count), np.resize(plain()[:3], count)]
    )


def test_columns_without_names_or_with_a_taken_one():
    train([1.5, 2, 9])
    Path("new.csv").write_text("7,1\n,\n")
    assert table_of(predict("--keep", 0, name="new.csv"))["column_0"] == ["7", ""]
    Path("new.csv").write_bytes("prediction,x\nZürich,1\n".encode("cp1252"))
    table = table_of(predict("--keep", "prediction", name="new.csv"))
    assert (list(table), table["prediction"]) == (["prediction", "prediction_"], ["Zürich"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("key,x\n1,1\n", 'no column "id" to keep. Its columns are key, x'),
        ("x,key,Id,ID\n1,1,1,1\n", "ambiguous|more than one column"),
        ("1,1\n", "has no header"),
        ("1 1:1\n", "LibSVM"),
        ("id,x\n1,1\n2,two\n3,1\n4,1\n", "not a number"),
    ],
)
def test_what_cannot_be_kept_is_refused(text, cause):
    train([1.5, 2, 9])
    Path("new.csv").write_text(text)
    done = predict("--keep", "id", name="new.csv", status=1)
    assert any(words in done.stderr for words in cause.split("|"))
    assert done.stdout == ""
