"""The `quickwood` program: LightGBM's config files, the natural form, and how it fails."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from program import PROGRAM, on_machines, run, trees_in

import quickwood

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1500, 5)).round(3)
SIGNAL = (X[:, 0] + X[:, 1] * X[:, 2] + RNG.normal(size=1500) / 3).round(3)
GRADES = np.digitize(SIGNAL, [-0.5, 0.7])
TASKS = {
    "regression": (SIGNAL, {"metric": "l2"}),
    "binary": (SIGNAL > 0, {"metric": "binary_logloss", "feature_fraction": 0.8}),
    "multiclass": (GRADES, {"metric": "multi_logloss", "num_class": 3}),
    "lambdarank": (GRADES, {"metric": "ndcg", "ndcg_eval_at": 5}),
}
PARTS = {"train.tsv": slice(1000), "test.tsv": slice(1000, None)}
SAMPLED = ["bagging_freq=2", "bagging_fraction=0.7", "feature_fraction=0.6", "num_leaves=7"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_rows(SIGNAL)


def save_rows(label):
    for name, rows in PARTS.items():
        np.savetxt(name, np.c_[label, X][rows], "%g", "\t")


def trees_of(path="model.txt"):
    return trees_in(Path(path).read_text())


def predictions(*options, model="model.txt"):
    return np.loadtxt(run("predict", model, "test.tsv", *options).stdout.splitlines())


def write_side_files(objective, n_classes):
    for name, rows in PARTS.items():
        np.savetxt(f"{name}.weight", (np.arange(1500) % 3 + 1)[rows] / 2)
        np.savetxt(f"{name}.init", X[rows, :n_classes] / 4, delimiter="\t")
        if objective == "lambdarank":
            Path(f"{name}.query").write_text("20\n" * (len(X[rows]) // 20))


@pytest.mark.parametrize("objective", TASKS)
def test_config_files_match_python_and_lightgbm(objective, device):
    label, params = TASKS[objective]
    params = {**params, "objective": objective, "num_trees": 5, "num_leaves": 7}
    params["exact_leaf_counts"] = False
    n_classes = params.get("num_class", 1)
    save_rows(label)
    write_side_files(objective, n_classes)
    Path("train.conf").write_text(
        "# what to do\ntask = train\ndata = train.tsv\nvalid_data = test.tsv # held out\n\n"
        "is_training_metric = true\n" + "".join(f"{k} = {v}\n" for k, v in params.items())
    )
    Path("predict.conf").write_text("task=predict\ndata=test.tsv\ninput_model=LightGBM_model.txt")
    done = run("config=train.conf", f"device_type={device}")
    run("config=predict.conf", f"device_type={device}")
    assert "Finished training" in done.stderr
    assert "Iteration:5, training" in done.stdout

    dataset = quickwood.Dataset(
        X[:1000],
        label[:1000],
        weight=np.loadtxt("train.tsv.weight"),
        init_score=np.loadtxt("train.tsv.init"),
        group=[20] * 50 if objective == "lambdarank" else None,
    )
    booster = quickwood.train({**params, "verbosity": -1, "device_type": "cpu"}, dataset)
    assert_array_equal(np.loadtxt("LightGBM_predict_result.txt"), booster.predict(X[1000:]))

    lightgbm = pytest.importorskip("lightgbm")
    theirs = lightgbm.Dataset("train.tsv")
    best = lightgbm.train(
        {**params, "verbosity": -1, "num_threads": 1},
        theirs,
        valid_sets=[theirs.create_valid("test.tsv")],
    ).best_score["valid_0"]
    ((name, value),) = best.items()
    assert_allclose(
        float(done.stdout.split(f"Iteration:5, valid_1 {name} : ")[1].split()[0]), value, 1e-3
    )


def test_the_command_line_beats_the_config_file():
    Path("a.conf").write_text(
        "data = train.tsv\nnum_iterations = 9\nnum_leaves = 9\ncolour = red\n"
    )
    done = run("config=a.conf", "num_trees=2", "num_leaves=3", "output_model=model.txt")
    assert trees_of()[1].count("num_leaves=3") == trees_of()[1].count("Tree=") == 2
    assert done.stderr.count("Unknown parameter: colour") == 1


def test_the_natural_form_prints_results_and_tells_the_rest():
    save_rows(GRADES)
    done = run(
        "train",
        "train.tsv",
        "--valid",
        "test.tsv",
        "--objective=multiclass",
        "n_iter=4",
        "num_leaves=5",
    )
    booster = quickwood.Booster(model_file="model.txt")
    chances = booster.predict(X[1000:])
    loss = -np.log(chances[np.arange(500), GRADES[1000:]]).mean()
    assert done.stdout.splitlines()[1:] == [f"valid_1\tmulti_logloss\t{loss:g}"]
    assert done.stderr.startswith("Saved model.txt: 4 rounds on 1000 rows of 5 features")
    assert_array_equal(predictions(), chances)
    assert_array_equal(predictions("--raw"), booster.predict(X[1000:], raw_score=True))
    assert_array_equal(predictions("--leaf"), booster.predict(X[1000:], pred_leaf=True))
    assert_array_equal(predictions("--contrib"), booster.predict(X[1000:], pred_contrib=True))
    some = predictions("--start-iteration-predict", 1, "--num-iteration-predict", 2)
    assert_array_equal(some, booster.predict(X[1000:], start_iteration=1, num_iteration=2))
    assert run("train", "train.tsv", "-q", "n_iter=1").stderr == ""
    assert "rounds: 1\nclasses: 1\nfeatures: 5" in run("info", "model.txt").stdout


def test_early_stopping_keeps_the_best_round():
    done = run("train", "train.tsv", "--valid=test.tsv", "early_stopping=3", "eta=0.8", "-v")
    losses = [float(line.split()[-1]) for line in done.stdout.splitlines() if "Iteration" in line]
    assert trees_of()[1].count("Tree=") == np.argmin(losses) + 1 == len(losses) - 3


def test_descriptions():
    assert run("--version").stdout == f"quickwood {quickwood.__version__}\n"
    assert "quickwood predict MODEL DATA" in run("--help").stdout
    assert quickwood.__version__ in run("info").stdout
    assert run("params", "eta").stdout.startswith("learning_rate (double, default 0.1)")


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        ("", 2, "Usage"),
        ("fit train.tsv", 2, "Unknown command fit"),
        ("train", 2, "Usage: quickwood train DATA"),
        ("train train.tsv test.tsv", 2, "one too many"),
        ("train train.tsv --colour red", 2, "Unknown option --colour"),
        ("train train.tsv --label", 2, "--label needs a value"),
        ("train train.tsv --num-leaves 1", 2, "num_leaves must be > 1"),
        ("train train.tsv -o train.tsv", 2, "would replace train.tsv"),
        ("task=predict data=test.tsv", 2, "needs input_model"),
        ("train absent.tsv", 1, "absent.tsv: No such file"),
        ("config=absent.conf", 1, "absent.conf: No such file"),
        ("train train.tsv -o absent/model.txt", 1, "Could not write absent/model.txt"),
        ("predict train.tsv test.tsv", 1, "train.tsv"),
    ],
)
def test_failures_have_a_status_and_a_message(arguments, status, expected):
    done = run(*arguments.split(), status=status)
    assert expected in done.stderr
    assert (done.stdout, sorted(os.listdir())) == ("", ["test.tsv", "train.tsv"])


@pytest.mark.linux
def test_output_is_whole_or_as_it_was():
    import resource

    run("train", "train.tsv", "n_iter=5")
    before = Path("model.txt").read_text()

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    command = [PROGRAM, "train", "train.tsv", "n_iter=6"]
    done = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert (done.returncode, Path("model.txt").read_text()) == (1, before)
    assert "Could not write" in done.stderr

    with Path("test.tsv").open("a") as rows:
        rows.write("1\t2\n")
    Path("out").write_text("as it was")
    run("predict", "model.txt", "test.tsv", "-o", "out", status=1, QUICKWOOD_CHUNK_BYTES=100)
    assert Path("out").read_text() == "as it was"
    assert sorted(os.listdir()) == ["model.txt", "out", "test.tsv", "train.tsv"]

    with Path("out").open("a") as out:
        subprocess.run([PROGRAM, "predict", "model.txt", "train.tsv"], stdout=out, check=True)
    assert Path("out").read_text().startswith("as it was")


@pytest.mark.linux
def test_a_terminal_gets_a_bar_and_ctrl_c_stops_the_run():
    ours, theirs = os.openpty()
    command = [PROGRAM, "train", "train.tsv", "n_iter=10000000", "eta=1e-6", "num_threads=1"]
    with subprocess.Popen(command, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b"%" not in shown:
            shown += os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    os.close(ours)
    assert b" of 10000000 [" in shown
    assert sorted(os.listdir()) == ["test.tsv", "train.tsv"]


def test_a_killed_run_resumes_to_the_same_model():
    command = ["train", "train.tsv", "n_iter=10", "--snapshot-freq", 3, "--resume", *SAMPLED]
    run(*command)
    whole = trees_of()
    for lost in ("model.txt", "model.txt.snapshot_iter_9", "model.txt.snapshot_iter_6"):
        os.remove(lost)
    assert "Resuming from model.txt.snapshot_iter_3" in run(*command).stderr
    assert trees_of() == whole
    run("data=train.tsv", "input_model=model.txt.snapshot_iter_6", "n_iter=4", *SAMPLED)
    assert trees_of("LightGBM_model.txt") == whole


def test_continuing_and_refitting_on_other_rows_match_python():
    run("train", "train.tsv", "n_iter=3", "objective=huber", "alpha=0.5", "-o", "first.txt")
    first = quickwood.Booster(model_file="first.txt")
    params = {"objective": "huber", "alpha": 0.5, "verbosity": -1}
    run("train", "test.tsv", "--init", "first.txt", "n_iter=2", "--valid", "train.tsv")
    more = quickwood.train(params, quickwood.Dataset(X[1000:], SIGNAL[1000:]), 2, init_model=first)
    assert_array_equal(predictions(), more.predict(X[1000:]))

    refitted = first.refit(X[1000:], SIGNAL[1000:], decay_rate=0.5).predict(X[1000:])
    run("refit", "first.txt", "test.tsv", "--refit-decay-rate", 0.5)
    assert_array_equal(predictions(), refitted)
    run("task=refit", "input_model=first.txt", "data=test.tsv", "refit_decay_rate=0.5")
    assert_array_equal(predictions(model="LightGBM_model.txt"), refitted)
    assert_array_equal(np.loadtxt("LightGBM_predict_result.txt"), predictions("--leaf"))


def test_saved_rows_and_pipes_train_the_same_model():
    run("train", "train.tsv", "n_iter=3")
    expected = trees_of()
    run("train", "-", "n_iter=3", "-o", "piped.txt", stdin=Path("train.tsv").read_text())
    run("task=save_binary", "data=train.tsv")
    run("train", "train.tsv.bin", "n_iter=3", "-o", "saved.txt")
    save_rows(-SIGNAL)
    run("train", "train.tsv", "n_iter=3", "-o", "newer.txt")
    os.remove("train.tsv")
    run("train", "train.tsv", "n_iter=3", "-o", "gone.txt")
    assert trees_of("piped.txt") == trees_of("saved.txt") == trees_of("gone.txt") == expected
    assert trees_of("newer.txt") != expected


def test_converting():
    run("data=train.tsv", "n_iter=2", "convert_model_language=cpp", "convert_model=trained.c")
    run("task=convert_model", "input_model=LightGBM_model.txt")
    source = run("convert", "LightGBM_model.txt").stdout
    assert "#include" in source
    assert source == Path("gbdt_prediction.cpp").read_text() == Path("trained.c").read_text()
    run("convert", "LightGBM_model.txt", "-o", "model.json")
    assert len(json.loads(Path("model.json").read_text())["tree_info"]) == 2


@pytest.mark.parametrize("ranks", [False, True])
def test_machines_grow_the_trees_of_one(ranks):
    lines = [
        f"{GRADES[i]},{i // 35},{X[i, 0]},{'abcdef'[int(X[i, 1] > 0) + i // 400]},{X[i, 2]}\n"
        for i in range(1500)
    ]
    for name, rows in {"all": slice(None), "top": slice(700), "rest": slice(700, None)}.items():
        Path(name).write_text("".join(lines[rows]))
        np.savetxt(f"{name}.weight", (np.arange(1500) % 3 + 1)[rows])
    options = ["n_iter=3", "bin_construct_sample_cnt=600", "num_threads=1", *SAMPLED]
    options += ["objective=lambdarank", "group=0"] if ranks else []
    run("data=all", "output_model=model.txt", *options)
    on_machines(["all"] * 3, "tree_learner=data", "valid=top", *options)
    assert trees_of("rank0.txt") == trees_of("rank2.txt") == trees_of()
    run("task=save_binary", "data=all", *options)
    on_machines(["all.bin"] * 2, *options)
    assert trees_of("rank1.txt") == trees_of()
    os.remove("rank1.txt")
    on_machines(["top", "rest"], "pre_partition=true", *options)
    assert trees_of("rank1.txt") == trees_of()


def test_one_machines_bad_file_stops_them_all():
    with Path("test.tsv").open("a") as rows:
        rows.write("1\t2\n")
    for done in on_machines(["train.tsv", "test.tsv"], "pre_partition=true", status=1):
        assert "test.tsv, line 501: 2 fields" in done.stderr
    assert "pre_partition" in on_machines(["train.tsv", "test.tsv"], status=1)[0].stderr
