"""The model that comes back is the one that was scored, and what it says of itself is true."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import quickwood
from quickwood import Booster, CVBooster, Dataset, EarlyStopException, LGBMRegressor
from quickwood.basic import LightGBMError

P = {"verbose": -1, "num_threads": 1, "device_type": "cpu", "num_leaves": 7, "learning_rate": 0.5}
FUTILE = {**P, "min_gain_to_split": 18, "bagging_fraction": 0.5, "bagging_freq": 1}


def numbers(rows, seed, noise):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, 2 * X[:, 0] + np.sin(3 * X[:, 1]) + noise * rng.normal(size=rows)


(X, Y), (V, Z) = numbers(600, 2, 1.5), numbers(100, 99, 0.1)


def run(params=P, rounds=100, patience=10, **options):
    options.setdefault("valid_sets", [Dataset(V, Z)])
    options.setdefault("callbacks", [quickwood.early_stopping(patience, verbose=False)])
    return quickwood.train(params, Dataset(X, Y), rounds, **options)


def l2(model):
    return pytest.approx(np.mean((model.predict(V) - Z) ** 2), rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("keeps", [False, True])
def test_rounds_that_could_not_split(seed, keeps):
    params = {**FUTILE, "learning_rate": 0.3, "seed": seed}
    model = run(params, 300, 40, keep_training_booster=keeps)
    assert model.best_score["valid_0"]["l2"] == l2(model)
    assert model.best_iteration <= model.current_iteration()


def test_folds_that_could_not_split():
    rows = np.arange(600)
    folds = [(rows[rows % 3 != k], rows[rows % 3 == k]) for k in range(3)]
    params = {**FUTILE, "learning_rate": 0.3, "early_stopping_round": 40}
    result = quickwood.cv(params, Dataset(X, Y), 300, folds, return_cvbooster=True)
    models = zip(result["cvbooster"].boosters, folds, strict=True)
    errors = [np.mean((model.predict(X[held]) - Y[held]) ** 2) for model, (_, held) in models]
    assert result["valid l2-mean"][-1] == pytest.approx(np.mean(errors), rel=1e-5)
    assert result["valid l2-stdv"][-1] == pytest.approx(np.std(errors), rel=1e-4)


@pytest.mark.parametrize("dart", [{"boosting": "DART"}, {"boost": "Dart"}])
def test_dart_in_any_spelling(dart):
    with pytest.warns(UserWarning, match="dart"):
        model = run({**P, **dart, "drop_rate": 0.5}, 30, 2)
    assert model.best_score["valid_0"]["l2"] == l2(model)


def test_own_callback_goes_back_under_dart():
    seen = []

    def stop(env):
        seen.append(env.evaluation_result_list)
        if env.iteration == 12:
            raise EarlyStopException(4, seen[4])

    model = run({**P, "boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}, callbacks=[stop])
    assert (model.best_iteration, model.best_score["valid_0"]["l2"]) == (5, l2(model))


def test_nan_is_never_the_best():
    values = iter([np.nan] * 5 + [3, 1, np.nan, 2, 2, 2])
    model = run({**P, "metric": "None"}, patience=3, feval=lambda *_: ("m", next(values), False))
    assert (model.best_iteration, model.best_score["valid_0"]["m"]) == (7, 1)
    model = run(feval=lambda *_: ("m", np.nan, True), patience=2)
    assert model.best_iteration == run(patience=2).best_iteration > 1


def test_two_metrics_of_one_name():
    history, feval = {}, lambda *_: ("l2", 100.0, False)
    model = run(rounds=3, feval=feval, callbacks=[quickwood.record_evaluation(history)])
    assert dict(model.best_score["valid_0"]) == {"l2": l2(model), "l2_2": 100}
    assert len(history["valid_0"]["l2"]) == 3
    plain, both = (
        quickwood.cv(P, Dataset(X, Y), 3, stratified=False, feval=f) for f in (None, feval)
    )
    assert both == {**plain, "valid l2_2-mean": [100] * 3, "valid l2_2-stdv": [0] * 3}


def test_names_do_not_decide_what_is_watched():
    expected = run().best_iteration
    assert run(valid_names=["training"]).best_iteration == expected
    data, params = Dataset(X, Y), {**P, "early_stopping_round": 10}
    model = quickwood.train(params, data, 100, [Dataset(V, Z), data], ["training"])
    assert (model.best_iteration, model.best_score["training"]["l2"]) == (expected, l2(model))
    assert list(model.best_score) == ["training_2", "training"]


@pytest.mark.parametrize("rounds", [2, 50])
def test_continued_run_that_never_improves(rounds):
    first = run(keep_training_booster=True)
    second = run({**P, "learning_rate": 1.9}, rounds, 5, init_model=first)
    assert second.best_iteration == second.num_trees() == first.best_iteration
    assert second.best_score["valid_0"]["l2"] == l2(first)


def test_continued_folds_that_never_improve():
    first = quickwood.train(P, Dataset(X, Y), 60)
    params = {**P, "early_stopping_round": 3, "learning_rate": 1}
    result = quickwood.cv(
        params, Dataset(X, Y), stratified=False, init_model=first, return_cvbooster=True
    )
    assert result["valid l2-mean"] == [pytest.approx(np.mean((first.predict(X) - Y) ** 2))]
    assert_array_equal(result["cvbooster"].predict(V), [first.predict(V)] * 5)


def test_best_round_goes_with_its_trees():
    other = quickwood.train({**P, "num_leaves": 3}, Dataset(X, Y), 60)
    model = run().model_from_string(other.model_to_string())
    assert_array_equal(model.predict(V), other.predict(V))
    assert (model.params["num_leaves"], model.best_score) == (3, {})

    model = run(keep_training_booster=True)
    refitted = model.refit(X, Y, decay_rate=1.0)
    assert_allclose(refitted.predict(V), model.predict(V), atol=1e-9)
    assert refitted.train_set.num_data() == 600
    model.update()
    assert_array_equal(model.predict(V), model.predict(V, num_iteration=-1))
    assert run().rollback_one_iter().best_iteration == -1


@pytest.mark.parametrize(
    "objective",
    [
        {"objective": "binary", "sigmoid": 0.7},
        {"objective": "quantile", "alpha": 0.2},
        {"objective": "regression", "reg_sqrt": True},
        {"objective": "multiclassova", "num_class": 2},
        {"objective": "tweedie", "tweedie_variance_power": 1.2},
    ],
    ids=lambda params: params["objective"],
)
def test_continuing_keeps_the_objective(objective):
    y = Y if "alpha" in objective else Y > 0
    first, whole = (quickwood.train({**P, **objective}, Dataset(X, y), n) for n in (3, 6))
    loaded = Booster(model_str=first.model_to_string())
    second = quickwood.train(P, Dataset(X, y), 3, init_model=loaded)
    assert_array_equal(second.predict(V), whole.predict(V))
    assert objective.items() <= second.params.items()


def test_estimator_keeps_the_objective():
    first = LGBMRegressor(objective="quantile", alpha=0.2, n_estimators=3, **P).fit(X, Y)
    second = LGBMRegressor(n_estimators=3, **P).fit(X, Y, init_model=first)
    assert second.objective_ == "quantile"
    assert_array_equal(second.predict(V), first.set_params(n_estimators=6).fit(X, Y).predict(V))


@pytest.mark.parametrize("other", [{"objective": "l2"}, {"objective": "poisson"}, {"sigmoid": 2}])
def test_another_link_is_refused(other):
    params = {**P, "objective": "binary"}
    first = quickwood.train(params, Dataset(X, Y > 0), 2, keep_training_booster=True)
    with pytest.raises(LightGBMError, match="another link"):
        quickwood.train({**P, **other}, Dataset(X, Y > 0), init_model=first)
    with pytest.raises(LightGBMError, match="another link"):
        first.reset_parameter(other)
    same = quickwood.train({**P, "objective": "xentropy"}, Dataset(X, Y > 0), 1, init_model=first)
    assert same.num_trees() == 3


def test_what_is_stored_has_a_version():
    folds = quickwood.cv(P, Dataset(X, Y), 1, stratified=False, return_cvbooster=True)["cvbooster"]
    for stored in (run(), Dataset(X, Y).construct(), folds, LGBMRegressor()):
        state = stored.__getstate__()
        assert state["format_version"] == 1
        assert "format_version" not in vars(pickle.loads(pickle.dumps(stored)))
        with pytest.raises(LightGBMError, match=r"version 2.*upgrade"):
            object.__new__(type(stored)).__setstate__({**state, "format_version": 2})
    saved = json.loads(folds.model_to_string())
    with pytest.raises(LightGBMError, match="upgrade"):
        CVBooster().model_from_string(json.dumps({**saved, "version": saved["version"] + 1}))


def test_dtreeviz_finds_the_number_of_classes():
    model = quickwood.train({**P, "objective": "multiclass", "num_class": 3}, Dataset(X, Y > 0), 1)
    assert model._Booster__num_class == 3
