"""Other packages' own ways of using LightGBM. test_ecosystem.py runs these on the drop-in."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from api_support import QUIET, classes, regression

import quickwood

X, Y = regression()
VALID = regression(300, seed=1)


@pytest.fixture(scope="module")
def booster():
    assert lgb.Booster is quickwood.Booster
    rows = X.copy()
    rows[::7, 0] = np.nan
    return lgb.train(QUIET, lgb.Dataset(rows, Y), 8)


@pytest.fixture(scope="module")
def classifier():
    return lgb.LGBMClassifier(n_estimators=4, **QUIET).fit(*classes(3))


def test_shap(booster, classifier):
    import shap

    explained = shap.TreeExplainer(booster)(X[:50])
    np.testing.assert_allclose(
        explained.values.sum(1) + explained.base_values, booster.predict(X[:50])
    )
    # With background data, shap walks the dumped trees itself.
    walked = shap.TreeExplainer(classifier, X[:40], feature_perturbation="interventional")(X[:9])
    raw = classifier.predict(X[:9], raw_score=True)
    np.testing.assert_allclose(walked.values.sum(1) + walked.base_values, raw, atol=1e-5)


def test_shap_on_categories():
    import shap

    frame = pd.DataFrame(
        {"x": X[:, 0], "town": pd.Categorical(np.where(X[:, 1] > 0, "up", "down"))}
    )
    model = lgb.LGBMRegressor(n_estimators=3, **QUIET).fit(frame, X[:, 0] + X[:, 1])
    explainer = shap.TreeExplainer(model)
    values = explainer.shap_values(frame)
    assert np.abs(values[:, 1]).min() > 0
    np.testing.assert_allclose(values.sum(1) + explainer.expected_value, model.predict(frame))


@pytest.mark.parametrize("use_cv", [False, True])
def test_optuna_prunes(use_cv):
    import optuna
    from optuna_integration import LightGBMPruningCallback

    def objective(trial):
        params = {**QUIET, "learning_rate": trial.suggest_float("rate", 1e-3, 0.5)}
        data, callbacks = lgb.Dataset(X, Y), [LightGBMPruningCallback(trial, "l2")]
        if use_cv:
            result = lgb.cv(params, data, 6, nfold=2, stratified=False, callbacks=callbacks)
            return result["valid l2-mean"][-1]
        model = lgb.train(params, data, 6, [lgb.Dataset(*VALID)], callbacks=callbacks)
        return model.best_score["valid_0"]["l2"]

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=1))
    for rate in [0.2, 0.002, 0.4]:
        study.enqueue_trial({"rate": rate})
    study.optimize(objective, n_trials=3)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED", "COMPLETE"]
    assert study.best_params == {"rate": 0.4}


def test_optunas_tuner():
    from optuna_integration.lightgbm import LightGBMTuner

    params, valid = {**QUIET, "metric": "l2"}, lgb.Dataset(*VALID)
    tuner = LightGBMTuner(params, lgb.Dataset(X, Y), 3, [valid], show_progress_bar=False)
    tuner.tune_feature_fraction()
    tuner.tune_min_data_in_leaf()
    error = np.mean((tuner.get_best_booster().predict(VALID[0]) - VALID[1]) ** 2)
    assert tuner.best_score == pytest.approx(error)


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    mlflow.set_tracking_uri((tmp_path / "runs").as_uri())
    mlflow.set_experiment("trees")
    return mlflow


def test_mlflow_logs_and_loads(mlflow, booster, classifier):
    for model in (booster, classifier):
        with mlflow.start_run():
            logged = mlflow.lightgbm.log_model(model, name="model", pip_requirements=[])
        loaded = mlflow.lightgbm.load_model(logged.model_uri)
        assert type(loaded) is type(model)
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
        np.testing.assert_array_equal(
            mlflow.pyfunc.load_model(logged.model_uri).predict(X), model.predict(X)
        )


def test_mlflow_autologs(mlflow):
    mlflow.lightgbm.autolog(log_models=False)
    try:
        with mlflow.start_run() as run:
            model = lgb.LGBMRegressor(n_estimators=3, num_leaves=5, **QUIET)
            model.fit(X, Y, eval_X=VALID[0], eval_y=VALID[1])
    finally:
        mlflow.lightgbm.autolog(disable=True)
    recorded = mlflow.get_run(run.info.run_id).data
    assert recorded.params["num_leaves"] == "5"
    assert recorded.metrics["valid_0-l2"] == model.best_score_["valid_0"]["l2"]


def test_treelite(booster, classifier):
    import treelite

    for model in (booster, classifier.booster_):
        found = treelite.gtil.predict(treelite.frontend.from_lightgbm(model), X, nthread=1)
        np.testing.assert_allclose(found.squeeze(), model.predict(X), rtol=1e-6)


def test_onnx(booster, classifier):
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    onnxruntime.disable_telemetry_events()
    rows = VALID[0].astype(np.float32)

    def run(model, **options):
        types = [("rows", FloatTensorType([None, 5]))]
        graph = onnxmltools.convert_lightgbm(model, initial_types=types, **options)
        session = onnxruntime.InferenceSession(
            graph.SerializeToString(), providers=["CPUExecutionProvider"]
        )
        return session.run(None, {"rows": rows})

    labels, chances = run(classifier, zipmap=False)
    np.testing.assert_array_equal(labels, classifier.predict(rows))
    np.testing.assert_allclose(chances, classifier.predict_proba(rows), atol=1e-5)
    rows[::3, 0] = np.nan
    np.testing.assert_allclose(run(booster)[0].ravel(), booster.predict(rows), atol=1e-5)


def test_onnx_with_many_levels():
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    onnxruntime.disable_telemetry_events()
    rows = np.tile(np.arange(1000, dtype=np.float32), 4)[:, None]
    data = lgb.Dataset(rows, rows[:, 0] % 2, categorical_feature=[0])
    params = {"max_cat_threshold": 1000, "max_bin": 2000, "min_data_per_group": 1, "cat_smooth": 0}
    model = lgb.train({**params, "num_leaves": 2, "verbose": -1}, data, 1)
    graph = onnxmltools.convert_lightgbm(model, initial_types=[("x", FloatTensorType([None, 1]))])
    session = onnxruntime.InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    found = session.run(None, {"x": rows})[0].ravel()
    np.testing.assert_allclose(found, model.predict(rows), atol=1e-6)
