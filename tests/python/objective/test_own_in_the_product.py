"""The objectives that LightGBM lacks, with the rest: devices, files, loops and estimators."""

import ctypes
import subprocess

import numpy as np
import pytest
from device_producers import InterfaceArray
from numpy.testing import assert_allclose, assert_array_equal
from own_losses import CASES, LEVELS, SMALL, concordance, measure, rows_for, train
from program import run
from ranks import trees

import quickwood as qw
from quickwood._core._native import ModelFormat, Rounds


@pytest.fixture(params=CASES)
def case(request):
    params = CASES[request.param]
    return params, *rows_for(params["objective"])


def test_the_gpu_gives_the_same_bits(gpu, case):
    params, x, y, weight = case
    models = [train({**params, "device_type": d}, x, y, 2, weight=weight) for d in ("cpu", "cuda")]
    assert trees(models[0]) == trees(models[1])
    assert_array_equal(models[1].predict(x, device_type="cuda"), models[0].predict(x))


@pytest.mark.parametrize("name", ["cox", "aft"])
def test_curves_are_the_same_wherever_the_rows_are(gpu, name):
    x, y, _ = rows_for(CASES[name]["objective"])
    model, times = train(CASES[name], x, y), [0, 3, 9]
    expected = model.predict_survival(x, times)
    assert_array_equal(model.predict_survival(x, times, device_type="cuda"), expected)
    on_gpu = model.predict_survival(InterfaceArray(x), times)
    assert_array_equal(qw._input._device.to_host(on_gpu, "The curves"), expected)


def test_threads_change_nothing():
    x, y, weight = rows_for("survival_cox", 40_000)
    params = {**CASES["cox"], "metric": ["cox", "c_index"]}
    y = y * (1 + np.arange(len(y)) % 50 / 100)
    models = [train({**params, "num_threads": n}, x, y, 2, weight=weight) for n in (1, 3)]
    assert trees(models[0]) == trees(models[1])


def test_a_saved_model_predicts_and_trains_on_as_if_unbroken(case):
    params, x, y, weight = case
    params = {**params, "learning_rate": 1 / 3}
    first = train(params, x, y, 3, weight=weight)
    loaded = qw.Booster(model_str=first.model_to_string())
    assert_array_equal(loaded.predict(x), first.predict(x))
    assert loaded.params["objective"] == params["objective"]
    growth = {key: params[key] for key in params.keys() & {"learning_rate", "multi_strategy"}}
    continued = train(growth, x, y, 3, loaded, weight=weight)
    assert_allclose(continued.predict(x), train(params, x, y, 6, weight=weight).predict(x), 1e-6)


def test_refitting_to_the_same_rows_gives_the_same_leaves(case):
    params, x, y, _ = case
    model = train({**params, "normal_calibration": False}, x, y)
    refitted = qw.Booster(model_str=model.model_to_string()).refit(x, y, decay_rate=0)
    assert_allclose(refitted.predict(x), model.predict(x), rtol=1e-5, atol=1e-6)


def test_lightgbm_gives_the_raw_scores_and_no_wrong_transform(case):
    lightgbm = pytest.importorskip("lightgbm")
    params, x, y, _ = case
    ours = train(params, x, y)
    theirs = lightgbm.Booster(model_str=ours.model_to_string())
    raw = ours.predict(x, raw_score=True)
    assert '\nquickwood={"version": 2, "objective": "' in ours.model_to_string()
    assert_array_equal(theirs.predict(x, raw_score=True), raw)
    is_survival = params["objective"].startswith("survival")
    assert_allclose(theirs.predict(x), ours.predict(x) if is_survival else raw, rtol=1e-14)
    contributions = ours.predict(x, pred_contrib=True)
    assert_allclose(contributions, theirs.predict(x, pred_contrib=True), atol=1e-10)
    assert_allclose(contributions.reshape(*raw.shape, -1).sum(-1), raw, atol=1e-10)


def test_a_file_whose_objective_does_not_fit_its_trees_is_refused():
    text = train(CASES["quantiles"], *rows_for("quantile")[:2]).model_to_string()
    for name in ("normal", "survival_cox"):
        with pytest.raises(qw.basic.LightGBMError, match=f"{name} has . trees a round"):
            qw.Booster(model_str=text.replace("quantile sorted", name))


@pytest.mark.parametrize("name", ["root_quantiles", "expectiles", "normal"])
def test_c_source_applies_the_transform(name, tmp_path):
    x, y, _ = rows_for("normal")
    model = train(CASES[name], x, y)
    (tmp_path / "model.c").write_text(model._model.to_text(ModelFormat.C, Rounds(0, 0)))
    command = ["cc", "-Wall", "-Werror", "-shared", "-fPIC", "model.c", "-lm", "-o", "model.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    found, source = np.zeros_like(model.predict(x)), ctypes.CDLL(str(tmp_path / "model.so"))
    for row, into in zip(x, found, strict=True):
        source.quickwood_predict(row.ctypes, into.ctypes)
    assert_allclose(found, model.predict(x), rtol=1e-14)


def test_early_stopping_and_cv_go_by_the_objectives_metric(case):
    pytest.importorskip("sklearn")
    x, y, weight = rows_for(case[0]["objective"], 1000)
    params = {**SMALL, **case[0], "early_stopping_round": 3, "learning_rate": 0.2}
    rows, parts = qw.Dataset(x, y, weight=weight), (np.arange(600), np.arange(600, 1000))
    shown = []

    def note(predictions, _):
        shown.append(predictions)
        return []

    model = qw.train(params, rows.subset(parts[0]), 400, [rows.subset(parts[1])], feval=note)
    [(name, best)] = model.best_score["valid_0"].items()
    assert 1 < model.best_iteration < 397
    assert_allclose(shown[model.best_iteration - 1], model.predict(x[600:]), rtol=1e-12)
    scores = model.predict(x[600:], raw_score=True)
    assert measure(params, y[600:], scores, weight[600:]) == {name: pytest.approx(best)}
    means = qw.cv(params, rows, 400, folds=[parts])[f"valid {name}-mean"]
    assert means[-1] == best == min(means) < means[0]


@pytest.mark.parametrize("name", ["quantiles", "normal"])
def test_categories_are_encoded_by_the_one_column_of_labels(name):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 60, (900, 1))
    y = 100 + np.sin(7.0 * x[:, 0]) + 0.1 * rng.standard_normal(900)
    params = {**CASES[name], "category_encoders": "target", "categorical_feature": [0]}
    middle = train(params, x, y, 30).predict(x)[:, int(name == "quantiles")]
    assert np.corrcoef(middle, y)[0, 1] > 0.95


@pytest.mark.parametrize("name", ["quantiles", "expectile", "normal", "cox", "aft"])
def test_the_regressor_is_train(name):
    pytest.importorskip("sklearn")
    params = CASES[name]
    x, y, weight = rows_for(params["objective"])
    model = qw.LGBMRegressor(n_estimators=5, **SMALL, **params)
    model.fit(x, y, sample_weight=weight, eval_X=x[:99], eval_y=y[:99])
    expected = train(params, x, y, weight=weight)
    assert_array_equal(model.predict(x), expected.predict(x))
    assert len(model.evals_result_["valid_0"]) == 1
    more = qw.LGBMRegressor(n_estimators=1, **SMALL).fit(x, y, init_model=expected)
    assert more.objective_ == params["objective"]
    if params["objective"].startswith("survival"):
        assert_array_equal(model.predict_survival(x, [2, 4]), expected.predict_survival(x, [2, 4]))


@pytest.mark.parametrize("name", ["quantiles", "normal", "cox", "aft"])
def test_the_regressors_score_suits_its_objective(name):
    metrics = pytest.importorskip("sklearn.metrics")
    x, y, weight = rows_for(CASES[name]["objective"])
    model = qw.LGBMRegressor(n_estimators=5, **SMALL, **CASES[name]).fit(x, y)
    p = model.predict(x)
    if name == "quantiles":
        losses = [
            metrics.mean_pinball_loss(y, column, sample_weight=weight, alpha=level)
            for column, level in zip(p.T, LEVELS, strict=True)
        ]
        expected = -np.mean(losses)
    elif name == "normal":
        expected = metrics.r2_score(y, p[:, 0], sample_weight=weight)
    elif name == "cox":
        expected = concordance(np.abs(y), np.where(y > 0, y, np.inf), p, weight)
    else:
        expected = concordance(*y.T, -p, weight)
    assert model.score(x, y, weight) == pytest.approx(expected)
    model.set_params(objective=None, alpha=None).fit(x, y, init_model=model.booster_)
    assert model.score(x, y, weight) > expected


@pytest.mark.parametrize("name", ["quantiles", "normal", "cox"])
def test_the_classifier_refuses_what_gives_no_probabilities(name):
    pytest.importorskip("sklearn")
    x, y, _ = rows_for("normal")
    with pytest.raises(ValueError, match=f"objective={CASES[name]['objective']} are no probab"):
        qw.LGBMClassifier(**CASES[name]).fit(x, y > 0)


def test_the_program_trains_and_draws_curves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y, _ = rows_for("survival_cox")
    np.savetxt("rows.csv", np.c_[y, x], delimiter=",")
    settings = [f"{key}={value}" for key, value in SMALL.items()]
    run("data=rows.csv", "objective=cox", "num_iterations=5", "output_model=m.txt", *settings)
    run("task=predict", "data=rows.csv", "input_model=m.txt", "survival_times=2,9", "name_pred=p")
    assert_allclose(np.loadtxt("p"), train(CASES["cox"], x, y).predict_survival(x, [2, 9]), 1e-12)
