"""What XGBoost, CatBoost and scikit-survival make of a few rows, which a fixture keeps.

With those installed, `python tests/python/support/loss_oracles.py` records it again.
"""

import json
from pathlib import Path

import numpy as np

FIXTURE = Path(__file__).parents[2] / "fixtures" / "loss-oracles.json"
SCALE = 1.5


def draw():
    """Rows in four groups, the only feature, so that every library finds the same leaves."""
    rng = np.random.default_rng(0)
    group = np.arange(60) % 4
    times = rng.permutation(60) / 8 + 0.5
    kinds = rng.integers(0, 5, 60)
    return {
        "group": group,
        "scores": np.round(8 * (group - 0.5 + rng.standard_normal(60) / 2)) / 8,
        "weight": rng.integers(1, 9, 60) / 4,
        "signed": np.where(kinds == 0, -times, times),
        "tied": np.where(kinds == 0, -1, 1) * np.ceil(times),
        "lower": np.select([kinds == 1, kinds == 2], [0, times / 2], times),
        "upper": np.where(kinds == 0, np.inf, times),
        "amount": (times + 4 * group) * 2.0**group,
    }


def of_xgboost(rows):
    import xgboost

    def data(label, **fields):
        bounds = {"label_lower_bound": rows["lower"], "label_upper_bound": rows["upper"]}
        x = rows["group"][:, None]
        return xgboost.DMatrix(x, rows[label], base_margin=rows["scores"], **bounds, **fields)

    def step(given, **params):
        params |= {"eta": 1, "reg_lambda": 1, "min_child_weight": 0, "nthread": 1}
        margins = xgboost.train(params, given, 1).predict(given, output_margin=True)
        return (margins - rows["scores"])[:4]

    def metric(given, **params):
        return float(xgboost.train(params, given, 0).eval(given).rpartition(":")[2])

    weighed, cox = data("signed", weight=rows["weight"]), {"objective": "survival:cox"}
    expectile = {"objective": "reg:expectileerror", "expectile_alpha": 0.2}
    found = {
        "cox": step(data("signed"), **cox),
        "cox metric": metric(data("tied"), **cox),
        "expectile": step(weighed, **expectile),
        "expectile metric": metric(weighed, **expectile),
        "quantile metric": metric(weighed, objective="reg:quantileerror", quantile_alpha=0.2),
    }
    for name in ("normal", "logistic", "extreme"):
        aft = {"objective": "survival:aft", "aft_loss_distribution": name}
        found[f"aft {name}"] = step(weighed, **aft, aft_loss_distribution_scale=SCALE)
        found[f"aft {name} metric"] = metric(weighed, **aft)
    return {"version": xgboost.__version__, **found}


def of_catboost(rows):
    import catboost

    params = {"loss_function": "RMSEWithUncertainty", "iterations": 1, "learning_rate": 1}
    params |= {"l2_leaf_reg": 0, "bootstrap_type": "No", "random_strength": 0}
    params |= {"leaf_estimation_iterations": 1, "leaf_estimation_backtracking": "No"}
    model = catboost.CatBoost({**params, "allow_writing_files": False, "verbose": False})
    model.fit(rows["group"][:, None], rows["amount"])
    return {
        "version": catboost.__version__,
        "start": model.get_scale_and_bias()[1],
        "scores": model.predict(rows["group"][:4, None], prediction_type="RawFormulaVal"),
        "metric": model.get_evals_result()["learn"]["RMSEWithUncertainty"][0],
    }


def of_scikit_survival(rows):
    import sksurv
    from sksurv.linear_model.coxph import BreslowEstimator, CoxPHSurvivalAnalysis
    from sksurv.metrics import concordance_index_censored
    from sksurv.util import Surv

    outcomes = rows["tied"] > 0, np.abs(rows["tied"])
    fitted = CoxPHSurvivalAnalysis(ties="breslow", tol=1e-14)
    fitted.fit(np.eye(4)[rows["group"], 1:], Surv.from_arrays(*outcomes))
    curves = BreslowEstimator().fit(rows["scores"], *outcomes).get_survival_function(np.zeros(1))
    return {
        "version": sksurv.__version__,
        "coefficients": np.r_[0, fitted.coef_],
        "times": curves[0].x,
        "survival": curves[0].y,
        "concordance": concordance_index_censored(*outcomes, rows["scores"])[0],
    }


if __name__ == "__main__":
    drawn = draw()
    peers = {"xgboost": of_xgboost, "catboost": of_catboost, "scikit-survival": of_scikit_survival}
    record = {"rows": drawn, **{name: measure(drawn) for name, measure in peers.items()}}
    FIXTURE.write_text(json.dumps(record, default=lambda array: array.tolist()) + "\n")
