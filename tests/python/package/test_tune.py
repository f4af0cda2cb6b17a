"""``tune``: what it searches, what it leaves alone, its folds and its clock."""

import pickle
import sys

import numpy as np
import pytest
from api_support import QUIET, trees

import quickwood as qw
from quickwood._tune import _search
from quickwood.basic import LightGBMError

optuna = pytest.importorskip("optuna")
pd = pytest.importorskip("pandas")

P = {**QUIET, "device_type": "cpu"}
QUICK = {**P, "learning_rate": 0.5}


def table(n_rows, seed=0):
    """Many levels that each shift the label a little, which splits on raw levels overfit."""
    rng, shifts = np.random.default_rng(seed), np.random.default_rng(99).normal(size=100)
    shop, size = rng.integers(100, size=n_rows), rng.normal(size=n_rows)
    x = pd.DataFrame({"shop": [f"s{s}" for s in shop], "size": size, "noise": rng.random(n_rows)})
    return x, shifts[shop] + size + rng.normal(size=n_rows)


X, Y = table(800)


def tuned(params=(), n_trials=3, data=None, **options):
    return qw.tune({**QUICK, **dict(params)}, data or qw.Dataset(X, Y), n_trials, **options)


@pytest.fixture
def calls(monkeypatch):
    """The parameters and the folds of each batch."""
    seen = []

    def spy(params_list, data, folds):
        seen.append((params_list, folds))
        return qw.cv_many(params_list, data, folds=folds)

    monkeypatch.setattr(_search, "cv_many", spy)
    return seen


def test_it_beats_the_defaults_and_keeps_its_findings(calls, capfd):
    model, (x, y) = qw.tune(P, qw.Dataset(X, Y), 10), table(3000, 1)
    errors = [np.mean((m.predict(x) - y) ** 2) for m in (model, qw.train(P, qw.Dataset(X, Y)))]
    assert errors[0] < 0.9 * errors[1]
    assert [len(batch) for batch, _ in calls] == [8, 2]
    trials = pd.DataFrame(model.trials)
    assert trials.number.tolist() == list(range(10))
    searched = "learning_rate num_iterations num_leaves min_data_in_leaf lambda_l2 feature_fraction"
    for name in (*searched.split(), "bagging_fraction", "category_encoders"):
        assert trials[name].nunique() > 1
    best = trials.loc[trials.score.idxmin()]
    assert model.best_score == {"cv": {"l2": best.score}}
    assert model.best_params["num_leaves"] == best.num_leaves
    assert model.num_trees() == round(best.num_iterations * 4 / 3)
    assert trees(qw.train(model.best_params, qw.Dataset(X, Y))) == trees(model)
    assert capfd.readouterr() == ("", "")
    assert optuna.logging.get_verbosity() == optuna.logging.INFO

    copy = pickle.loads(pickle.dumps(model))
    assert (copy.trials, copy.best_params) == (model.trials, model.best_params)
    copy.model_from_string(model.model_to_string(1))
    assert (copy.trials, copy.best_params) == ([], {})


def test_a_seed_repeats_itself():
    first, again, other = (tuned(n_trials=10, seed=seed) for seed in (1, 1, 2))
    assert first.trials == again.trials != other.trials
    assert trees(first) == trees(again)
    assert tuned({"seed": 1}).trials != tuned({"seed": 2}).trials


@pytest.mark.gpu
def test_a_gpu_finds_the_same():
    fixed = {"num_iterations": 3, "num_leaves": 3, "max_bin": 15}
    on_gpu, on_cpu = (
        tuned({**fixed, "device_type": device}, 2, qw.Dataset(X[:200], Y[:200]), nfold=2)
        for device in ("cuda", "cpu")
    )
    assert on_gpu.trials == on_cpu.trials
    assert trees(on_gpu) == trees(on_cpu)


def test_what_is_given_is_left_alone_under_any_name(calls):
    given = {"n_estimators": 7, "max_leaves": 5, "reg_lambda": 0, "subsample_freq": 0}
    given |= {"category_encoders": "raw", "min_child_samples": 33}
    model = tuned(given)
    assert (model.num_trees(), model.best_params["max_leaves"]) == (7, 5)
    for params in calls[0][0]:
        assert given.items() <= params.items()
    free = {"path_smooth", "feature_fraction", "cat_smooth", "cat_l2"}
    assert set(model.trials[0]) == {"number", "score", "stdv", "num_iterations", *free}
    assert "[min_data_in_leaf: 33]" in model.model_to_string()


def test_given_rounds_are_a_limit_under_early_stopping():
    assert tuned({"num_iterations": 2, "early_stopping_round": 5}).num_trees() == 2
    assert tuned({"num_iterations": 500, "early_stopping_round": 5}).num_trees() < 100


@pytest.mark.parametrize(
    ("params", "label", "options"),
    [
        ({"objective": "binary", "metric": "auc,binary_logloss"}, Y > 0, {}),
        ({"objective": "multiclass", "num_class": 3}, np.digitize(Y, [-1, 1]), {}),
        ({"objective": "lambdarank"}, np.digitize(Y, [-1, 1]), {"group": [10] * 80}),
        ({"objective": lambda s, d: (s - d.get_label(), np.ones_like(s)), "metric": "l1"}, Y, {}),
        ({"boosting": "dart", "max_depth": 1, "max_drop": 2}, Y, {}),
        ({"boosting": "rf"}, Y, {}),
        ({"boosting": "goss"}, Y, {}),
        ({"cegb_penalty_feature_coupled": [0.1] * 3, "monotone_constraints": {"size": 1}}, Y, {}),
    ],
    ids=["auc", "classes", "ranking", "custom", "dart", "forest", "goss", "costs"],
)
def test_other_kinds_of_run(params, label, options):
    model = tuned(params, 2, qw.Dataset(X, label, **options), nfold=2)
    ((metric, score),) = model.best_score["cv"].items()
    scores = [trial["score"] for trial in model.trials]
    assert scores[0] != scores[1]
    assert score == (max if metric in ("auc", "ndcg@1") else min)(scores)
    predicted = model.predict(X).reshape(len(X), -1)[:, -1]
    assert np.corrcoef(predicted, Y)[0, 1] > 0.5


@pytest.mark.parametrize("form", ["built", "saved", "pickled"])
def test_a_dataset_that_has_left_out_a_rare_column(form, tmp_path):
    x = np.c_[X[["size", "noise"]], np.arange(800) < 12]
    data = qw.Dataset(x, Y + 20 * x[:, 2], params={"verbosity": -1}).construct()
    if form == "saved":
        data.save_binary(tmp_path / "rows.bin")
        data = qw.Dataset(tmp_path / "rows.bin")
    model = tuned(data=pickle.loads(pickle.dumps(data)) if form == "pickled" else data)
    assert min(trial["min_data_in_leaf"] for trial in model.trials) == (
        10 if form == "built" else 13
    )


def test_folds_of_its_own_have_like_labels(calls):
    tuned({"objective": "binary"}, 1, qw.Dataset(X, np.arange(800) < 40))
    held = [rows for _, rows in calls[0][1]]
    assert sorted(np.concatenate(held)) == list(range(800))
    assert [np.sum(rows < 40) for rows in held] == [10] * 4


def test_folds_share_the_rarest_of_several_labels(calls):
    rows = np.arange(800)
    tuned({"objective": "binary"}, 1, qw.Dataset(X, np.c_[rows % 2, rows < 40]))
    assert [np.sum(held < 40) for _, held in calls[0][1]] == [10] * 4


def test_groups_stay_whole(calls):
    selection = pytest.importorskip("sklearn.model_selection")
    for folds in (None, selection.GroupShuffleSplit(2)):
        tuned(n_trials=1, groups=X.shop, folds=folds)
        for training, held in calls[-1][1]:
            assert not set(X.shop[training]) & set(X.shop[held])
    assert [len(folds) for _, folds in calls] == [4, 2]
    with pytest.raises(ValueError, match="KFold ignores groups"):
        tuned(groups=X.shop, folds=selection.KFold(2))


def test_given_folds_serve_every_batch(calls):
    tuned(n_trials=9, folds=iter([(range(500), range(500, 800))]))
    assert [[rows.tolist() for _, rows in folds] for _, folds in calls] == [
        [[*range(500, 800)]]
    ] * 2


def test_a_time_limit(calls, monkeypatch):
    # Each trial takes a second on this clock.
    monkeypatch.setattr(_search, "monotonic", lambda: sum(len(batch) for batch, _ in calls))
    unlimited = tuned(n_trials=5).trials
    assert tuned(n_trials=5, timeout=100).trials == unlimited
    assert tuned(n_trials=5, timeout=1e-9).trials == unlimited[:1]
    assert 3 <= len(tuned(n_trials=50, timeout=3.5).trials) <= 4


def test_the_time_limit_cuts_a_batch_short(monkeypatch):
    batches = []

    def endless_after_the_first(params_list, data, folds):
        batches.append(params_list)
        endless = {"num_iterations": 10**8, "early_stopping_round": 0} if batches[1:] else {}
        return qw.cv_many([params | endless for params in params_list], data, folds=folds)

    monkeypatch.setattr(_search, "cv_many", endless_after_the_first)
    monkeypatch.setattr(_search, "monotonic", lambda: 100 * (len(batches) > 1))
    assert (len(tuned(timeout=10).trials), len(batches)) == (1, 2)


def test_it_shows_a_bar(monkeypatch, capsys):
    monkeypatch.setenv("QUICKWOOD_PROGRESS", "1")
    monkeypatch.setattr("quickwood._core._progress.DELAY_S", 0)
    monkeypatch.setattr("quickwood._core._progress.PERIOD_S", 0)
    tuned({"verbosity": 0}, 9)
    shown = capsys.readouterr().err
    assert "tuning [" in shown
    assert "8/9" in shown
    assert "best l2: " in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_trials": 0}, "n_trials"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": "soon"}, "timeout"),
        ({"nfold": 1}, "nfold"),
        ({"groups": [1, 2]}, "each of 800 rows"),
        ({"groups": np.arange(800) % 2}, "the 2 groups"),
        ({"groups": Y, "folds": [([0], [1])]}, "list their rows"),
        ({"folds": []}, "empty"),
        ({"params": {"metric": "None"}}, "needs a metric"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        tuned(**options)


def test_without_optuna_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(LightGBMError, match=r"quickwood\[tune\]"):
        tuned()
