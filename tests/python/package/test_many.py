"""`train_many` and `cv_many` give what loops over `train` and `cv` do, and `cv` trains its folds
side by side with the same results."""

import ctypes
import signal
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import quickwood as lgb
from quickwood._core import _log
from quickwood._core._native import lib
from quickwood.basic import LightGBMError

BASE = {"objective": "binary", "num_leaves": 4, "verbosity": -1, "num_threads": 4}
STOPS = {"early_stopping_round": 3, "learning_rate": 0.6}
BAGS = {"bagging_fraction": 0.5, "bagging_freq": 2, "feature_fraction": 0.6}


def squared_error(scores, dataset):
    return scores - dataset.get_label(), np.ones_like(scores)


TRIALS = [
    {},
    STOPS,
    {**STOPS, **BAGS, "metric": ["auc", "binary_logloss"]},
    {**STOPS, "metric": ["binary_logloss", "auc"], "first_metric_only": True},
    {**STOPS, "early_stopping_min_delta": 0.02, "objective": "regression", "metric": "l1"},
    {"early_stopping_round": 50, "learning_rate": 0.9},
    {**STOPS, "objective": "multiclass", "num_class": 2, "n_estimators": 9},
    {"boosting": "dart", "drop_rate": 0.5},
    {**STOPS, **BAGS, "boosting": "rf"},
    {"data_sample_strategy": "goss", "learning_rate": 0.5, "metric": "None"},
    {**STOPS, **BAGS, "min_gain_to_split": 12, "early_stopping_round": 6},  # has futile iterations
    {"objective": squared_error, "metric": "l2", **STOPS},
    {"min_data_in_leaf": 2, **BAGS},  # finds the rare column
    {"num_iterations": 1},
]


def rows(n_rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    X[5:, 4] = 0
    return X, X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=n_rows) > 0


def datasets(n_rows=400, **options):
    training = lgb.Dataset(*rows(n_rows, 0), **options)
    others = [lgb.Dataset(*rows(150, seed), reference=training, **options) for seed in (1, 2)]
    return training, others


def facts(booster):
    scores = [(name, list(values.items())) for name, values in booster.best_score.items()]
    text = booster.model_to_string(num_iteration=-1)
    return text, booster.best_iteration, scores, booster.params, booster.name_valid_sets


def check_like_train(trials, n_rounds, choose_sets=lambda _, others: others, **options):
    trials = [{**BASE, **trial} for trial in trials]
    training, others = datasets(**options)
    together = lgb.train_many(trials, training, n_rounds, choose_sets(training, others))
    training, others = datasets(**options)
    apart = [lgb.train(p, training, n_rounds, choose_sets(training, others)) for p in trials]
    assert list(map(facts, together)) == list(map(facts, apart))
    return together


def cv_facts(result):
    models = result.pop("cvbooster")
    return list(result.items()), models.best_iteration, list(map(facts, models.boosters))


def check_like_cv(trials, n_rounds, n_rows=400, **options):
    trials = [{**BASE, **trial} for trial in trials]
    options["return_cvbooster"] = True
    together = lgb.cv_many(trials, datasets(n_rows)[0], n_rounds, **options)
    training = datasets(n_rows)[0]
    apart = [lgb.cv(params, training, n_rounds, **options) for params in trials]
    assert list(map(cv_facts, together)) == list(map(cv_facts, apart))


@pytest.fixture
def messages(monkeypatch):
    """The lines that are logged, each with its thread."""
    lines = []
    monkeypatch.setattr(_log, "output", _log._Output())

    def note(line):
        lines.append((threading.get_ident(), line))

    lgb.register_logger(SimpleNamespace(info=note, warning=note))
    return lines


def test_each_model_is_that_of_its_own_train():
    boosters = check_like_train(TRIALS, 25)
    assert len({booster.best_iteration for booster in boosters}) > 4
    assert boosters[1].predict(rows(3, 5)[0]).shape == (3,)
    assert boosters[0].device.startswith("cpu")


def test_the_training_set_is_measured_and_never_stops_a_trial():
    check_like_train(TRIALS[:3], 15, lambda training, others: [others[0], training])
    with pytest.warns(UserWarning, match="Only training set"):
        check_like_train([STOPS], 8, lambda training, _: training)


def test_without_validation_sets():
    check_like_train([{}, BAGS], 5, lambda *_: None)
    assert lgb.train_many([], datasets()[0]) == []


@pytest.mark.parametrize("n_rounds", range(4, 16))
def test_a_trial_whose_last_round_also_ends_its_patience(n_rounds):
    check_like_train([{**STOPS, "metric": ["auc", "binary_error"]}], n_rounds)


def test_a_long_trial_takes_over_the_threads_of_those_that_finish():
    long = {"num_iterations": 400, "early_stopping_round": 10_000, **BAGS}
    trials = [long, {**long, "linear_tree": True}, {}, {}]
    check_like_train(trials, 1, params={"linear_tree": True})
    # On a busy machine, 400 such rounds can end before the other trials have had a core.
    longer = ({**long, "num_iterations": n_rounds} for n_rounds in (400, 2000, 10_000))
    firsts = (check_like_train([trial, {}, {}, {}], 1)[0] for trial in longer)
    assert any(model.device != "cpu, 1 thread" for model in firsts)


def test_trials_may_bin_differently_if_the_raw_data_is_kept():
    trials = [{"max_bin": n_bins} for n_bins in (4, 4, 255, 7, 15, 4, 31)]
    check_like_train(trials, 4, free_raw_data=False)


def test_other_bins_without_raw_data_are_refused_by_name():
    trials = [{**BASE, "min_data_in_leaf": 1}, {**BASE, "min_data_in_leaf": 1, "max_bin": 7}]
    with pytest.raises(LightGBMError, match=r"^Trial 1: .*max_bin"):
        lgb.train_many(trials, datasets()[0], 2)


@pytest.mark.parametrize(
    ("bad", "kind", "words"),
    [
        ({"num_leaves": 1}, LightGBMError, "num_leaves"),
        ({"objective": "lambdarank"}, LightGBMError, "quer"),  # found only once it has begun
        ({"num_iterations": 0}, ValueError, "rounds"),
        ({"lambda_l2": {}}, TypeError, "lambda_l2"),
        ({**STOPS, "metric": "None"}, LightGBMError, "For early stopping"),
    ],
)
def test_an_error_names_its_trial_and_ends_the_others(bad, kind, words):
    endless = {**BASE, "num_iterations": 10**8}
    training, others = datasets()
    with pytest.raises(kind, match=f"^Trial 2: .*{words}"):
        lgb.train_many([endless, endless, {**BASE, **bad}], training, 5, others)
    with pytest.raises(kind, match=f"^Trial 1: .*{words}"):
        lgb.cv_many([endless, {**BASE, **bad}], training, 5, stratified=False)


def test_arguments_of_the_wrong_type():
    with pytest.raises(TypeError, match="list of dictionaries"):
        lgb.train_many(BASE, datasets()[0])
    with pytest.raises(TypeError, match="Trial 1: Parameters must be a dictionary"):
        lgb.train_many([BASE, "binary"], datasets()[0])
    with pytest.raises(TypeError, match=r"cv_many\(\) only accepts Dataset"):
        lgb.cv_many([BASE], rows(9, 0)[0])


def test_messages_reach_the_calling_thread(messages):
    lgb.train_many([{**BASE, "verbosity": 1}, BASE, {**BASE, "verbosity": 1}], datasets()[0], 2)
    assert {thread for thread, _ in messages} == {threading.get_ident()}
    assert sum("Start training from score" in line for _, line in messages) == 2
    assert sum("has finished" in line for _, line in messages) == 2


@pytest.mark.parametrize("search", [lgb.train_many, lgb.cv_many])
def test_ctrl_c(search):
    training = datasets()[0].construct()
    options = {"stratified": False} if search is lgb.cv_many else {}
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        search([BASE] * 6, training, 10**8, **options)
    assert len(search([BASE], training, 2, **options)) == 1


# ---- Folds ----


def test_each_result_is_that_of_its_own_cv():
    check_like_cv(TRIALS, 20, nfold=3)


def test_options_of_cv_many():
    check_like_cv(TRIALS[:3], 12, nfold=9, stratified=False, seed=3, eval_train_metric=True)
    check_like_cv([STOPS], 12, metrics="auc", shuffle=False)


def test_a_generator_of_folds_serves_every_trial():
    pairs = [(np.arange(300), np.arange(300, 400)), (np.arange(100, 400), np.arange(100))]
    trials = [BASE, {**BASE, "objective": squared_error, "metric": "l2"}, {**BASE, **BAGS}]
    together = lgb.cv_many(trials, datasets()[0], 3, iter(pairs))
    assert together == [lgb.cv(params, datasets()[0], 3, pairs) for params in trials]
    with pytest.raises(ValueError, match="folds is empty"):
        lgb.cv_many(trials, datasets()[0], 3, iter(()))


@pytest.mark.parametrize("trial", [BAGS, {"boosting": "dart"}, {"min_gain_to_split": 1e9}])
def test_folds_side_by_side_give_the_results_and_messages_of_one_thread(trial, messages):
    def run(n_threads):
        params = {**BASE, **trial, "num_threads": n_threads, "verbosity": 1}
        result = lgb.cv(params, datasets()[0], 6, nfold=3, return_cvbooster=True)
        models = result.pop("cvbooster")
        trees = [
            text.split("end of trees")[0] for text in (b.model_to_string() for b in models.boosters)
        ]
        said = [item for item in messages if "Training on" not in item[1]]
        messages.clear()
        return models.boosters[0].device, (result, trees, said)

    device, outcome = run(6)
    assert device == "cpu, 2 threads"
    assert outcome == run(1)[1]


def test_the_mean_and_deviation_are_numpys():
    for count in [*range(1, 40), 127, 128, 129, 300, 1001]:
        values = np.random.default_rng(count).lognormal(size=count)
        summary = lib.qw_summarise_folds((ctypes.c_double * count)(*values), count)
        assert (summary.mean, summary.deviation) == (np.mean(values), np.std(values))


# ---- On a GPU ----

CUDA = {"device_type": "cuda", "max_bin": 15, "min_data_in_leaf": 1}


def test_trials_on_a_gpu_and_the_cpu(gpu):
    trials = [CUDA, {**CUDA, **STOPS, **BAGS, "metric": "auc"}, {**CUDA, "device_type": "cpu"}]
    boosters = check_like_train(trials, 5, n_rows=200)
    assert [booster.device.startswith("cpu") for booster in boosters] == [False, False, True]
    check_like_cv(trials[:2], 3, n_rows=100, nfold=2)


def test_trials_on_several_gpus_take_turns(emulator):
    if emulator.get("gpus") < 2:
        pytest.skip("needs two emulated GPUs")
    check_like_train([CUDA, {**CUDA, "num_gpu": 2}, {**CUDA, "gpu_device_id": 1}], 2, n_rows=200)


def test_the_rows_go_to_the_gpu_once_and_nothing_else_stays(emulator):
    X = np.random.default_rng(0).integers(0, 3, (3000, 64))
    used_bytes = emulator.get("used_bytes")

    def uploaded_bytes(n_trials):
        training = lgb.Dataset(X, X[:, 0] > 0, params={"verbosity": -1}).construct()
        emulator.reset("uploaded_bytes")
        boosters = lgb.train_many(
            [{**BASE, "device_type": "cuda", "num_leaves": 2}] * n_trials, training, 1
        )
        del training
        assert emulator.get("used_bytes") == used_bytes
        assert len(boosters) == n_trials
        return emulator.get("uploaded_bytes")

    assert uploaded_bytes(4) - uploaded_bytes(1) < X.size


def test_models_that_do_not_fit_together_take_turns(emulator, messages, monkeypatch):
    X, y = rows(20_000, 0)
    params = {**BASE, "num_leaves": 2, "max_bin": 15, "verbosity": 1}
    training = lgb.Dataset(X, y, params=params).construct()
    monkeypatch.setenv("QUICKWOOD_AUTO_GPU", "1")
    emulator.reset("peak_bytes")
    expected = lgb.train(params, training, 2)
    emulator.set("memory_mb", -(-emulator.get("peak_bytes") * 5 // 4 >> 20))
    boosters = lgb.train_many([params] * 5, training, 2)
    assert any("waits for memory" in line for _, line in messages)
    for booster in boosters:
        assert booster.device == expected.device != "cpu"
        assert booster.model_to_string() == expected.model_to_string()
