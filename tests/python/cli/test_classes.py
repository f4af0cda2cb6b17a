"""Labels that are words."""

import csv
from pathlib import Path

import numpy as np
import pytest
from program import QUICK, on_machines, run, table_of, trees_in, write_table

import quickwood
from quickwood.basic import LightGBMError

N = 60
PARAMS = {"header": True, "verbose": -1, "min_data": 2, "num_threads": 1, "device_type": "cpu"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(labels, name="rows.csv", **options):
    return write_table(
        name, {"y": np.resize(labels, N), "x": np.arange(N) % len(labels)}, **options
    )


def model():
    return quickwood.Booster(model_file="model.txt")


def trees(name="model.txt"):
    return trees_in(Path(name).read_text())


@pytest.mark.parametrize(
    ("labels", "classes", "numbers"),
    [
        (["dog", "cat"], ["cat", "dog"], [1, 0]),
        (
            ["dog", "None", "émeu, petit", "cat"],
            ["None", "cat", "dog", "émeu, petit"],
            [2, 0, 3, 1],
        ),
        (["Yes", "no"], ["no", "Yes"], [1, 0]),
        (["yes", "no", "YES", "yes", "0"], ["no", "yes"], [1, 0, 1, 1, 0]),
        (["TRUE", "False"], [False, True], [1, 0]),
        (["A", "B", "0"], ["0", "A", "B"], [1, 2, 0]),
        (["a", "A", "Aa"], ["A", "Aa", "a"], [2, 0, 1]),
        ([" <=50K", " >50K ", "<=50K"], ["<=50K", ">50K"], [0, 1, 0]),
    ],
    ids=str,
)
def test_words_train_the_model_of_their_numbers(labels, classes, numbers):
    objective = "binary" if len(classes) == 2 else "multiclass"
    run("train", write(numbers), "--objective", objective, *QUICK, "-o", "numbers.txt")
    done = run("train", write(labels), *QUICK)
    assert f"The labels are {len(classes)} classes" in done.stderr
    assert trees() == trees("numbers.txt")
    assert f"\nobjective={objective} " in Path("model.txt").read_text()
    assert model().class_names() == classes


def test_the_classes_outlast_saving_continuing_and_refitting():
    run("save-binary", write(["dog", "cat", "emu"]))
    run("train", "rows.csv.bin", "--valid", write(["Dog", "cat "], "some.csv"), *QUICK, "-o", "m")
    run("train", "some.csv", "--init", "m", "n_iter=1", "-o", "more")
    run("refit", "more", "rows.csv")
    assert "labels: cat, dog, emu\n" in run("info", "model.txt").stdout
    predicted = table_of(run("predict", "model.txt", "rows.csv", "--keep", "y"))
    assert predicted["prediction"] == predicted["y"]
    for start in ["train", "--init", "m"], ["evaluate", "m"], ["train", "rows.csv", "--valid"]:
        done = run(*start, write(["dog", "fox"], "new.csv"), status=1)
        assert "line 3, column 1 (y): the label fox is none of the 3 classes" in done.stderr
    run("save-binary", write(["dog", "cat", "fox"], "new.csv"))
    done = run("train", "new.csv.bin", "--init", "m", status=1)
    assert 'Class 2 is "fox" in the Dataset, but "emu"' in done.stderr


@pytest.mark.parametrize("later", [["1", "0"], ["true", "false"], ["YES", "No"]])
def test_yes_and_no_may_be_spelt_otherwise_later(later):
    run("train", write(["yes", "no"]), *QUICK)
    expected = run("evaluate", "model.txt", "rows.csv").stdout
    assert run("evaluate", "model.txt", write(later)).stdout == expected


def test_an_objective_that_is_given_stands():
    run("train", write(["yes", "no"]), "--objective", "regression", *QUICK)
    assert "\nobjective=regression\n" in Path("model.txt").read_text()
    run("train", write(["a", "b"]), "--objective", "ova", *QUICK)
    assert "\nobjective=multiclassova num_class:2" in Path("model.txt").read_text()
    for objective in "binary", "regression":
        done = run("train", write(["a", "b", "c"]), "--objective", objective, status=1)
        assert f"3 classes (a, b, c), which objective={objective} cannot take" in done.stderr
    assert "but num_class=4" in run("train", "rows.csv", "--num-class", 4, status=1).stderr


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([*range(9), "ten"], '"ten" is not a number, as most labels are'),
        ([*[0] * 9, "fraud"], '"fraud" is not a number'),
        ([1.5, 2.5, *["unknown"] * 5], '"unknown" is not a number'),
        ([f"customer {i}" for i in range(N)], "hardly repeats"),
        (["cat"], 'every label is "cat"'),
        (["cat", "dog", ""], "the label is missing"),
        (["cat", "dog", "NA"], "the label is missing"),
        (["yes", "no", "?"], "the label is missing"),
        (["cat", "dog", "Cat"], "could be one class or two"),
    ],
    ids=range(9),
)
def test_what_are_no_classes_is_refused(labels, cause):
    done = run("train", write(labels), status=1)
    assert "column 1 (y)" in done.stderr
    assert cause in done.stderr


def test_the_header_of_a_table_of_words_is_no_class():
    write_table("rows.csv", {"kind": ["dog", "cat"] * 9, "sound": ["bark", "purr"] * 9})
    for start in ["train", "rows.csv"], ["data=rows.csv"]:
        assert '"kind", so this could be a header' in run(*start, status=1).stderr
    for option in "--header", "--label=kind":
        run("train", "rows.csv", option, *QUICK)
        assert model().class_names() == ["cat", "dog"]
    run("train", "rows.csv", "--no-header", *QUICK)
    assert model().class_names() == ["cat", "dog", "kind"]
    run("train", "-", *QUICK, stdin=Path("rows.csv").read_text().split("\n", 1)[1])
    assert model().class_names() == ["cat", "dog"]


def test_num_class_confirms_classes_that_look_doubtful():
    run("train", write(["cat", "dog", "Cat"]), "--num-class", 3, *QUICK)
    assert model().class_names() == ["Cat", "cat", "dog"]
    run("train", write(["NA", "FR"], quoting=csv.QUOTE_NONNUMERIC), *QUICK)
    assert model().class_names() == ["FR", "NA"]


def test_a_class_far_down_the_file_is_found():
    write_table("rows.csv", {"y": ["b"] * 3000 + ["a"] * 9, "x": range(3009)})
    run("train", "rows.csv", *QUICK, "bin_construct_sample_cnt=900", QUICKWOOD_CHUNK_BYTES=999)
    assert model().class_names() == ["a", "b"]


def test_python_reads_them_too():
    path = write(["dog", "cat", "emu"])
    booster = quickwood.train(PARAMS, quickwood.Dataset(path), 5)
    assert booster.class_names() == ["cat", "dog", "emu"]
    assert booster.predict([[0], [1], [2]]).argmax(axis=1).tolist() == [1, 0, 2]
    other = quickwood.train(PARAMS, quickwood.Dataset(path, np.arange(N) / 7), 5)
    assert (other.class_names(), other.num_model_per_iteration()) == (None, 1)
    with pytest.raises(LightGBMError, match="3 classes"):
        quickwood.train(PARAMS | {"objective": "l1"}, quickwood.Dataset(path), 1)


def test_the_program_knows_the_classes_of_an_estimator():
    pd = pytest.importorskip("pandas")
    frame = pd.read_csv(write(["dog", "cat", "emu"]))
    estimator = quickwood.LGBMClassifier(n_estimators=9, min_child_samples=2, verbose=-1)
    estimator.fit(frame[["x"]], frame.y).booster_.save_model("model.txt")
    done = run("evaluate", "model.txt", "rows.csv", "--metric", "multi_error")
    assert done.stdout == "multi_error\t0\n"


def test_machines_with_files_of_their_own_agree_on_the_classes():
    labels = ["dog", "cat"] * 15 + ["emu", "dog"] * 15
    for name, rows in {"all": slice(None), "top": slice(30), "rest": slice(30, None)}.items():
        write_table(name, {"y": labels[rows], "x": range(N)[rows]})
    options = ["header=true", "num_iterations=2", "min_data=2", "num_threads=1"]
    run("data=all", "output_model=model.txt", *options)
    on_machines(["top", "rest"], "pre_partition=true", *options)
    assert trees("rank0.txt") == trees("rank1.txt") == trees()
    assert quickwood.Booster(model_file="rank0.txt").class_names() == ["cat", "dog", "emu"]
