"""Data, and losses written afresh, for the tests of the objectives that LightGBM lacks."""

import numpy as np
from boosting import QUIET, plain
from own_labels import labels_for

import quickwood as qw

SMALL = {**QUIET, "num_leaves": 6, "max_bin": 31, "min_data_in_leaf": 10}
LEVELS = [0.1, 0.5, 0.9]
DISTRIBUTIONS = ["normal", "logistic", "extreme"]
CASES = {
    "quantiles": {"objective": "quantile", "alpha": LEVELS},
    "root_quantiles": {"objective": "quantile", "alpha": [0.49, 0.5, 0.51], "reg_sqrt": True},
    "expectile": {"objective": "expectile", "alpha": 0.123456789},
    "expectiles": {"objective": "expectile", "alpha": LEVELS},
    "shared_quantiles": {"objective": "quantile", "alpha": LEVELS}
    | {"multi_strategy": "multi_output_tree"},
    "normal": {"objective": "normal"},
    "cox": {"objective": "survival_cox"},
    "aft": {"objective": "survival_aft", "aft_loss_distribution": "logistic"}
    | {"aft_loss_distribution_scale": 0.7654321},
}


def rows_for(objective, rows=400, seed=0):
    """Features, labels and weights, which float32 holds exactly."""
    x, signal = plain(rows, 4, seed)
    rng = np.random.default_rng(seed + 50)
    y = labels_for(objective, signal, rng).astype(np.float32).astype(float)
    return x, y, rng.integers(1, 9, rows) / 4


def train(params, x, y, rounds=5, init_model=None, **fields):
    return qw.train({**SMALL, **params}, qw.Dataset(x, y, **fields), rounds, init_model=init_model)


def measure(params, y, scores, weight=None):
    """The metrics of these raw scores."""
    rows = qw.Dataset(np.zeros((len(y), 1)), y, weight=weight, init_score=scores)
    return {result[1]: result[2] for result in qw.Booster({**SMALL, **params}, rows).eval_train()}


def one_step(params, x, y, scores, weight):
    """For each output: the rows' leaves, and their values after a whole step from `scores`."""
    step = {"learning_rate": 1, "lambda_l2": 1, "max_delta_step": 0, **params}
    model = train(step, x, y, 1, init_score=scores, weight=weight)
    leaves = model.predict(x, pred_leaf=True).T
    assert all(len(set(column)) > 1 for column in leaves)
    return zip(leaves, model.predict(x, raw_score=True).reshape(len(x), -1).T, strict=True)


def newton(leaves, g, h):
    return (-np.bincount(leaves, g) / (np.bincount(leaves, h) + 1))[leaves]


def differences(loss, scores, step=1e-4):
    """The first and second derivatives of each row's loss, by finite differences."""
    low, middle, high = (loss(scores + shift) for shift in (-step, 0, step))
    return (high - low) / (2 * step), (high - 2 * middle + low) / step**2


def normal_loss(y, mean, log_deviation):
    return np.log(2 * np.pi) / 2 + log_deviation + ((y - mean) / np.exp(log_deviation)) ** 2 / 2


def cox_loss(y, scores, weight):
    """Minus the log of the partial likelihood, with ties as Breslow has them."""
    at_risk = np.abs(y) >= y[y > 0, None]
    return weight[y > 0] @ (np.log(at_risk @ (weight * np.exp(scores))) - scores[y > 0])


def breslow(y, scores, weight):
    """The times of events, and the baseline's cumulative hazard at each."""
    times = np.unique(y[y > 0])
    risks = (np.abs(y) >= times[:, None]) @ (weight * np.exp(scores))
    return times, np.cumsum((y == times[:, None]) @ weight / risks)


def concordance(lower, upper, risks, weight):
    """Pair by pair. A time is exact if its bounds are equal, and otherwise above the lower."""
    fails_first = (upper[:, None] < lower) | ((upper[:, None] == lower) & (lower < upper))
    pairs = fails_first * np.outer(weight, weight)
    return (pairs * (np.sign(risks[:, None] - risks) + 1) / 2).sum() / pairs.sum()


def distribution_of(name):
    from scipy import stats

    return {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}[name]


def aft_loss(name, scale, bounds, scores):
    """Each row's negative log likelihood."""
    law = distribution_of(name)
    with np.errstate(all="ignore"):
        low, high = (np.log(bounds.T) - scores) / scale
        exact = np.log(scale * bounds[:, 0]) - law.logpdf(low)
        above = law.logsf(low) + np.log(-np.expm1(law.logsf(high) - law.logsf(low)))
        below = law.logcdf(high) + np.log(-np.expm1(law.logcdf(low) - law.logcdf(high)))
    return np.where(low == high, exact, -np.where(low > 0, above, below))
