"""Every metric against LightGBM's, on the same scores: those of a set before any tree."""

import numpy as np
import pytest

import quickwood

lightgbm = pytest.importorskip("lightgbm")

N_ROWS = 3000
REGRESSION = "l2,rmse,l1,quantile,huber,fair,mape,r2,poisson,tweedie"
BINARY = "binary_logloss,binary_error,auc,average_precision"
ENTROPY = "cross_entropy,cross_entropy_lambda,kullback_leibler"
MULTICLASS = {"metric": "multi_logloss,multi_error,auc_mu", "num_class": 4}
COSTS = [5, 1, 2, 3, 1, 5, 0.5, 2, 4, 1, 5, 1, 2, 2, 7, 5]
SHAPES = {"alpha": 0.3, "fair_c": 2.5, "tweedie_variance_power": 1.2}

CASES = [
    ("real", {"objective": "regression", "metric": REGRESSION}),
    ("real", {"objective": "regression", "reg_sqrt": True, "metric": REGRESSION, **SHAPES}),
    ("positive", {"objective": "gamma", "metric": f"{REGRESSION},gamma,gamma_deviance"}),
    ("positive", {"objective": "regression", "metric": "gamma,gamma_deviance"}),
    ("binary", {"objective": "binary", "metric": f"{BINARY},{ENTROPY},l2"}),
    ("binary", {"objective": "binary", "sigmoid": 12, "metric": f"{BINARY},{ENTROPY}"}),
    ("binary", {"objective": "custom", "metric": f"{BINARY},{ENTROPY}"}),
    ("shares", {"objective": "cross_entropy", "metric": ENTROPY}),
    ("shares", {"objective": "cross_entropy_lambda", "metric": ENTROPY}),
    ("classes", {"objective": "multiclass", **MULTICLASS}),
    ("classes", {"objective": "multiclassova", "multi_error_top_k": 2, **MULTICLASS}),
    ("classes", {"objective": "custom", "auc_mu_weights": COSTS, **MULTICLASS}),
    ("grades", {"objective": "lambdarank", "metric": "ndcg,map"}),
    (
        "grades",
        {
            "objective": "regression",
            "metric": "map,ndcg,auc",
            "eval_at": [500, 1, 10],
            "label_gain": [0, 1, 2, 7.5],
        },
    ),
]


def labels_of(kind, signal, rng):
    noisy = signal + rng.standard_normal(len(signal))
    return {
        "real": 3 * noisy,
        "positive": np.exp(noisy),
        "binary": noisy > 0.5,
        "shares": np.clip(0.3 * noisy + 0.4, 0, 1),
        "classes": np.digitize(noisy, (-1, 0, 1)),
        "grades": np.digitize(noisy, (0.5, 1.5, 2.5)),
    }[kind]


def evaluate(library, params, fields):
    x = np.arange(len(fields["label"]), dtype=float).reshape(-1, 1)
    params = {"verbose": -1, "num_threads": 1, **params}
    booster = library.Booster(params, library.Dataset(x, params=params, **fields))
    return [tuple(result)[1:4] for result in booster.eval_train()]


def drift_of_lightgbms_total(weight):
    """Two metrics divide by a float32 running sum of the weights, taken two at a time."""
    weight, n_odd = weight.astype(np.float32), len(weight) % 2
    terms = np.concatenate([weight[:n_odd], weight[n_odd::2] + weight[n_odd + 1 :: 2]])
    return float(np.cumsum(terms)[-1]) / weight.sum(dtype=float)


@pytest.mark.parametrize("variant", ["plain", "weights", "ties"])
@pytest.mark.parametrize(("kind", "params"), CASES)
def test_metrics_equal_lightgbms(device, kind, params, variant):
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((N_ROWS, params.get("num_class", 1)))
    fields = {"label": labels_of(kind, scores[:, 0], rng), "init_score": scores.squeeze()}
    if variant != "plain":
        fields["weight"] = rng.uniform(0.1, 3, N_ROWS)
    if variant == "ties":
        # Its gamma metric is NaN where a prediction is 0.
        shift = 0.25 if kind == "positive" else 0
        fields["init_score"] = np.rint(2 * scores.squeeze()) / 2 + shift
    if kind == "grades":
        fields["group"] = [1, 2, 3, 4, 990] + [20] * 100
        if "weight" in fields:  # it does not weigh a query with nothing to gain
            fields["label"][np.cumsum(fields["group"]) - 1] = 1

    ours = evaluate(quickwood, {**params, "device_type": device}, fields)
    theirs = evaluate(lightgbm, params, fields)
    assert [name for name, _, _ in ours] == [name for name, _, _ in theirs]
    for (name, value, is_higher_better), (_, expected, direction) in zip(ours, theirs, strict=True):
        if name in ("cross_entropy", "kullback_leibler") and "weight" in fields:
            expected *= drift_of_lightgbms_total(fields["weight"])
        assert value == pytest.approx(expected, rel=1e-9, abs=1e-9), name
        assert is_higher_better == (direction or name == "r2")


def test_weighted_cross_entropy_is_right_where_lightgbms_drifts():
    """Every row loses ln 2, so that is the mean under any weights and in any order."""
    params = {"objective": "cross_entropy", "metric": "cross_entropy"}
    weight = np.r_[np.full(100_000, 0.1), np.full(100_001, 3.3)]
    errors = []
    for order in (weight, weight[::-1].copy()):
        fields = {"label": np.ones(len(order)), "init_score": np.zeros(len(order)), "weight": order}
        ((_, ours, _),), ((_, theirs, _),) = (
            evaluate(library, params, fields) for library in (quickwood, lightgbm)
        )
        assert ours == pytest.approx(np.log(2), rel=1e-14)
        assert theirs * drift_of_lightgbms_total(order) == pytest.approx(ours, rel=1e-9)
        errors.append(theirs / ours - 1)
    assert min(np.abs([*errors, errors[0] - errors[1]])) > 1e-5


@pytest.mark.parametrize("score", [0.0, 1.0])
def test_degenerate_sets_equal_lightgbms(score):
    params = {"objective": "regression", "metric": "r2,ndcg,map"}
    fields = {"label": np.zeros(40), "init_score": np.full(40, score), "group": [0, 20, 0, 0, 20]}
    values = [value for _, value, _ in evaluate(quickwood, params, fields)]
    assert values == [value for _, value, _ in evaluate(lightgbm, params, fields)]
    assert values[0] == 1 - score


def test_auc_mu_ties_what_differs_only_by_rounding(device):
    """0.3 - 0.1 and 0.2 - 0.0 are not the same double."""
    rng = np.random.default_rng(0)
    fields = {"label": np.arange(600) % 3, "init_score": 0.1 * rng.integers(-4, 5, (600, 3))}
    params = {"objective": "multiclass", "num_class": 3, "metric": "auc_mu"}
    ((_, ours, _),) = evaluate(quickwood, {**params, "device_type": device}, fields)
    ((_, theirs, _),) = evaluate(lightgbm, params, fields)
    assert ours == pytest.approx(theirs, abs=1e-12)
