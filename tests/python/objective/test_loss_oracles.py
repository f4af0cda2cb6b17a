"""Steps and metrics against those of XGBoost, CatBoost and scikit-survival on the same rows."""

import json

import numpy as np
import pytest
from loss_oracles import FIXTURE, SCALE
from numpy.testing import assert_allclose
from own_losses import DISTRIBUTIONS, measure, one_step, train

RECORD = json.loads(FIXTURE.read_text())
ROWS = {name: np.array(values) for name, values in RECORD["rows"].items()}
X, SCORES, WEIGHT = ROWS["group"][:, None], ROWS["scores"], ROWS["weight"]
BOUNDS = np.column_stack([ROWS["lower"], ROWS["upper"]])
COX = {"objective": "survival_cox"}


def assert_as_xgboost(name, params, y, weight):
    [(_, values)] = one_step({**params, "min_data_in_leaf": 1}, X, y, SCORES, weight)
    assert_allclose(values[:4], RECORD["xgboost"][name], atol=2e-6)


def assert_metric_as_xgboost(name, params, y, weight):
    [value] = measure(params, y, SCORES, weight).values()
    assert value == pytest.approx(RECORD["xgboost"][f"{name} metric"], rel=1e-6)


def test_cox_without_ties_steps_as_xgboost():
    assert_as_xgboost("cox", COX, ROWS["signed"], None)
    assert_metric_as_xgboost("cox", COX, ROWS["tied"], None)


def test_levels_as_xgboost():
    expectile = {"objective": "expectile", "alpha": 0.2}
    assert_as_xgboost("expectile", expectile, ROWS["signed"], WEIGHT)
    assert_metric_as_xgboost("expectile", expectile, ROWS["signed"], WEIGHT)
    assert_metric_as_xgboost(
        "quantile", {**expectile, "metric": "quantile"}, ROWS["signed"], WEIGHT
    )


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_aft_as_xgboost(name):
    params = {"objective": "survival_aft", "aft_loss_distribution": name}
    scaled = {**params, "aft_loss_distribution_scale": SCALE}
    assert_as_xgboost(f"aft {name}", scaled, BOUNDS, WEIGHT)
    assert_metric_as_xgboost(f"aft {name}", params, BOUNDS, WEIGHT)


def test_normal_starts_and_steps_as_catboost():
    theirs, y = RECORD["catboost"], ROWS["amount"]
    params = {"objective": "normal", "normal_calibration": False, "learning_rate": 1}
    start = train(params, 0 * X, y, 1).predict(X[:1], raw_score=True)[0]
    assert_allclose(start, theirs["start"], rtol=1e-6)
    steps = train(params, X, y, 1).predict(X[:4], raw_score=True) - start
    of_mean, of_scale = (theirs["scores"] - start).T
    # With m a leaf's mean of z^2, its scale steps by (m - 1) / 2m and ours by (m - 1) / (m + 1).
    assert_allclose(steps, np.c_[of_mean, of_scale / (1 - of_scale)], rtol=1e-4)
    found = measure(params, y, np.array(theirs["scores"])[ROWS["group"]])
    assert found == {"normal_nll": pytest.approx(theirs["metric"], rel=1e-6)}


def test_cox_with_ties_is_scikit_survivals():
    theirs, y = RECORD["scikit-survival"], ROWS["tied"]
    fitted = train({**COX, "learning_rate": 0.5}, X, y, 60).predict(X[:4], raw_score=True)
    assert_allclose(fitted - fitted[0], theirs["coefficients"], atol=1e-6)
    curve = train(COX, 0 * X, y, 1, init_score=SCORES).predict_survival(X[:1], theirs["times"])
    assert_allclose(curve[0], theirs["survival"], rtol=1e-12)
    found = measure({**COX, "metric": "c_index"}, y, SCORES)
    assert found == {"concordance_index": theirs["concordance"]}
