"""The objectives that LightGBM lacks, and encoded categories, from every command."""

import numpy as np
import pytest
from program import QUICK, metrics_of, run, table_of, write_table

import quickwood

N = 120
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 1)).round(3)
TIME = np.exp(X[:, 0] + RNG.normal(size=N) / 2).round(3)
EVENT = np.arange(N) % 3 > 0
SIGNED = np.where(EVENT, TIME, -TIME)
UPPER = np.where(EVENT, TIME, np.inf)
TABLE = {"died": np.where(EVENT, "yes", "no"), "id": range(N), "x": X[:, 0], "time": TIME}
TABLE |= {"upper": UPPER, "signed": SIGNED}
PARAMS = {"min_data": 2, "num_threads": 1, "eta": 0.5, "verbose": -1, "device": "cpu"}

JOBS = {
    "quantiles": ("time", TIME, "objective=quantile alpha=0.1,0.9", "quantile_0.1 quantile_0.9"),
    "expectile": ("time", TIME, "objective=expectile alpha=0.3", "prediction"),
    "expectiles": ("time", TIME, "objective=expectile alpha=.2,.7", "expectile_0.2 expectile_0.7"),
    "normal": ("time", TIME, "objective=normal", "mean deviation"),
    "signed times": ("signed", SIGNED, "objective=cox", "prediction"),
    "events": ("time,died", SIGNED, "objective=cox metric=c_index", "prediction"),
    "bounds": (
        "time,upper",
        np.c_[TIME, UPPER],
        "objective=aft aft_loss_distribution=logistic aft_loss_distribution_scale=0.5",
        "prediction",
    ),
}


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table("rows.csv", TABLE)


def options_of(job):
    labels, _, settings, _ = JOBS[job]
    ignored = ",".join(set(TABLE) - {"x", *labels.split(",")})
    return ["rows.csv", "--label", labels, "--ignore", ignored, *settings.split(), *QUICK]


def from_arrays(job):
    _, labels, settings, _ = JOBS[job]
    params = PARAMS | dict(pair.split("=") for pair in settings.split())
    return quickwood.train(params, quickwood.Dataset(X, labels), 4, keep_training_booster=True)


def predicted(*options):
    table = table_of(run("predict", "model.txt", "rows.csv", "--keep", "id", *options))
    assert table.pop("id") == [str(row) for row in range(N)]
    return list(table), np.array(list(table.values()), float).T.squeeze()


@pytest.mark.parametrize("job", JOBS)
def test_files_give_the_metrics_and_predictions_of_arrays(job):
    booster = from_arrays(job)
    ((_, metric, value, _),) = booster.eval_train()
    value = pytest.approx(value, rel=1e-5)
    trained = run("train", *options_of(job), "--valid", write_table("same.csv", TABLE))
    assert metrics_of(trained) == {("training", metric): value, ("valid_1", metric): value}
    assert metrics_of(run("evaluate", "model.txt", "rows.csv")) == {(metric,): value}
    names, values = predicted()
    assert names == JOBS[job][3].split()
    np.testing.assert_array_equal(values, booster.predict(X))


@pytest.mark.parametrize("job", JOBS)
def test_rows_are_held_out_and_folded(job):
    options = [*options_of(job), "--early-stopping", 2]
    training, held = metrics_of(run("train", *options, "--holdout", 0.5)).values()
    name, mean, deviation = run("cv", *options, "--folds", 2).stdout.splitlines()[1].split()
    assert (name,) in metrics_of(run("evaluate", "model.txt", "rows.csv"))
    assert training != held == pytest.approx(float(mean), rel=0.5)
    assert float(deviation) > 0


@pytest.mark.parametrize("job", ["events", "bounds"])
def test_survival_curves_also_after_continuing(job):
    options = options_of(job)
    options[options.index("--num-iterations") + 1] = 2
    run("train", *options, "-o", "first")
    run("train", "rows.csv", "--init", "first", "n_iter=2", *QUICK[2:])
    names, values = predicted("--survival-times", "0.5,2")
    assert names == ["survival_0.5", "survival_2"]
    np.testing.assert_array_equal(values, from_arrays(job).predict(X, survival_times=[0.5, 2]))


@pytest.mark.parametrize("job", ["quantiles", "normal", "events", "bounds"])
def test_encoded_categories_go_with_each(job):
    levels = (X[:, 0] * 3).round()
    write_table("rows.csv", TABLE | {"x": [f"level {level:g}" for level in levels]})
    options = [*options_of(job), "--category-encoders", "target"]
    assert float(run("cv", *options, "--folds", 2).stdout.split()[4]) > 0
    run("train", *options, "--holdout", 0.2)
    assert abs(np.corrcoef(predicted()[1].reshape(N, -1)[:, 0], np.exp(X[:, 0]))[0, 1]) > 0.3


def test_raw_scores_are_named_for_what_they_are():
    run("train", *options_of("normal"))
    assert predicted("--raw")[0] == ["score_mean", "score_log_deviation"]
    run("train", *options_of("quantiles"))
    assert predicted("--raw")[0] == ["score_0.1", "score_0.9"]
    assert predicted("--contrib")[0][-1] == "expected_value_0.9"


@pytest.mark.parametrize("seed", range(3))
def test_each_fold_gets_its_share_of_the_events(seed):
    """A fold without one has no concordance."""
    write_table("rows.csv", TABLE | {"died": np.sort(TIME)[3] >= TIME})
    done = run("cv", *options_of("events"), "--folds", 4, "--seed", seed)
    assert float(done.stdout.split()[4]) >= 0.5


def test_an_event_at_time_0_is_an_event():
    losses = []
    for first in 0, 1e-6:
        write_table("rows.csv", TABLE | {"time": np.where(np.arange(N) % 9 == 1, first, TIME)})
        losses.append(run("train", *options_of("events")).stdout)
    assert losses[0] == losses[1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"died": 1 + EVENT}, "line 3, column 1 (died): the event is 2"),
        ({"died": np.where(EVENT, "1", "")}, "line 2, column 1 (died): the event is missing"),
        ({"time": SIGNED}, "line 2, column 4 (time): the time is -"),
    ],
    ids=range(3),
)
def test_what_is_no_time_or_event_is_refused(change, cause):
    write_table("rows.csv", TABLE | change)
    assert cause in run("train", *options_of("events"), status=1).stderr


def test_categories_are_encoded_without_the_held_out_labels():
    """Levels of 10 rows are too rare for splits on sets of them."""
    levels = np.arange(600) // 10
    plain = ["rows.csv", "--label", "y", "--metric", "auc", *QUICK]
    options = [*plain, "--category-encoders", "target,count"]
    table = {"y": np.where(levels % 2, "up", "down"), "c": [f"level {level}" for level in levels]}
    write_table("rows.csv", table)
    assert float(run("cv", *plain).stdout.split()[4]) < 0.7
    assert float(run("cv", *options).stdout.split()[4]) > 0.99
    assert metrics_of(run("train", *options, "--holdout", 0.2))["valid_1", "auc"] > 0.99
    assert metrics_of(run("evaluate", "model.txt", "rows.csv"))["auc",] > 0.99
    scored = table_of(run("predict", "model.txt", "rows.csv", "--keep", "y"))
    assert scored["y"] == scored["prediction"]
    write_table("rows.csv", table | {"y": np.random.default_rng(0).permutation(table["y"])})
    assert float(run("cv", *options).stdout.split()[4]) < 0.58
    assert metrics_of(run("train", *options, "--holdout", 0.5))["valid_1", "auc"] < 0.58
