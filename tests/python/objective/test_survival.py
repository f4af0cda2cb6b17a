"""Cox's model and accelerated failure times: derivatives, metrics and survival curves."""

import pickle

import numpy as np
import pytest
from own_losses import (
    DISTRIBUTIONS,
    SMALL,
    aft_loss,
    breslow,
    concordance,
    cox_loss,
    differences,
    distribution_of,
    measure,
    newton,
    one_step,
    rows_for,
    train,
)

import quickwood as qw
from quickwood.basic import LightGBMError

COX, AFT = {"objective": "survival_cox"}, {"objective": "survival_aft"}
X, Y, WEIGHT = rows_for("survival_cox", 200)
BOUNDS = rows_for("survival_aft", 200)[1]
SCORES = np.random.default_rng(1).standard_normal(len(Y))
ONES = np.ones(len(Y))
TIMES = np.array([5, 0, 1, 2.5, 1e6])


def aft(name, scale):
    return {**AFT, "aft_loss_distribution": name, "aft_loss_distribution_scale": scale}


# ---- Derivatives


def test_cox_steps_by_the_derivatives_of_its_loss():
    y = np.r_[0, -0.5, Y[2:]]  # censored before any event

    def with_each_shifted(scores):
        shifts = np.diag(scores - SCORES)
        return np.array([cox_loss(y, SCORES + shift, WEIGHT) for shift in shifts])

    g, h = differences(with_each_shifted, SCORES, 1e-3)
    [(leaves, values)] = one_step(COX, X, y, SCORES, WEIGHT)
    np.testing.assert_allclose(values, newton(leaves, g, h), rtol=1e-5)


def test_cox_weights_are_repeated_rows_in_any_order():
    """Only the hessians differ, which a large penalty makes irrelevant."""
    counts = np.random.default_rng(2).integers(0, 3, len(Y))
    repeated = np.random.default_rng(3).permutation(np.repeat(np.arange(len(Y)), counts))
    x, params = X.round(), {**COX, "min_data_in_leaf": 1, "min_data_in_bin": 1, "num_leaves": 3}
    params |= {"lambda_l2": 1e10, "learning_rate": 1e8}
    weighed, copied = train(params, x, Y, weight=counts), train(params, x[repeated], Y[repeated])
    np.testing.assert_allclose(weighed.predict(x), copied.predict(x), rtol=1e-6)
    np.testing.assert_allclose(weighed.baseline_hazard(), copied.baseline_hazard(), rtol=1e-6)


@pytest.mark.parametrize("scale", [1, 1.5])
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_aft_steps_by_the_derivatives_of_its_loss(name, scale):
    g, h = differences(lambda s: aft_loss(name, scale, BOUNDS, s), SCORES + 1)
    g, h = np.clip(g, -15 / scale, 15 / scale), np.minimum(h, 15 / scale**2)
    [(leaves, values)] = one_step(aft(name, scale), X, BOUNDS, SCORES + 1, WEIGHT)
    np.testing.assert_allclose(values, newton(leaves, WEIGHT * g, WEIGHT * h), rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_aft_starts_from_the_best_constant(name, unit):
    bounds = (BOUNDS * unit).astype(np.float32).astype(float)
    start = train(aft(name, 0.3), 0 * X, bounds, 1, weight=WEIGHT).predict(X, raw_score=True)
    g, _ = differences(lambda s: aft_loss(name, 0.3, bounds, s), start)
    assert abs(np.average(np.clip(g, -50, 50), weights=WEIGHT)) < 1e-6


@pytest.mark.parametrize("params", [COX, aft("logistic", 0.2), aft("extreme", 0.2)])
def test_default_steps_stay_short_where_hessians_vanish(params):
    x = np.random.default_rng(0).standard_normal((3000, 1))
    times = np.exp(-3 * x[:, 0])
    y = times if params is COX else np.c_[times, times]
    model = train({**params, "max_bin": 255, "num_leaves": 31}, x, y, 30)
    start = model.predict(x, raw_score=True, num_iteration=1)
    assert np.ptp(start) <= 0.4001
    assert abs(np.corrcoef(model.predict(x, raw_score=True), x[:, 0])[0, 1]) > 0.9


# ---- Metrics


@pytest.mark.parametrize("spread", [1, 30])
@pytest.mark.parametrize("rows", [2, 200, 2500])
def test_partial_likelihood(rows, spread):
    """The later a row fails the lower is its score, so the last risks are minute."""
    rng = np.random.default_rng(rows)
    times = np.r_[1, rng.integers(1, 2 * rows, rows - 1)]
    y = times * np.r_[1, rng.choice([1, 1, -1], rows - 1)]
    scores = spread * (rng.random(rows) - 3 * times / rows)
    weight = np.exp2(rng.integers(-20, 20, rows))
    found = measure(COX, y, scores + 5000, weight)["survival_cox_nll"]
    assert found == pytest.approx(cox_loss(y, scores, weight) / weight[y > 0].sum(), abs=1e-9)


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize("scores", [SCORES, SCORES.round(), 0 * SCORES])
def test_concordance_counts_every_pair(scores, weight):
    weights, metric = ONES if weight is None else weight, {"metric": "c_index"}
    expected = concordance(np.abs(Y), np.where(Y > 0, Y, np.inf), scores, weights)
    for objective in ("survival_cox", "custom"):
        found = measure({"objective": objective, **metric}, Y, scores, weight)
        assert found == {"concordance_index": pytest.approx(expected, rel=1e-13)}
    found = measure({**AFT, **metric}, BOUNDS, scores, weight)["concordance_index"]
    assert found == pytest.approx(concordance(*BOUNDS.T, -scores, weights), rel=1e-13)


def test_concordance_by_hand():
    # The events at 1 and 1 each outrank three rows; that at 2 ties with one and loses to one.
    y, scores = np.array([1, 1, 2, -2, 3.0]), np.array([5, 4, 1, 1, 2.0])
    assert measure({**COX, "metric": "c_index"}, y, scores)["concordance_index"] == 6.5 / 8


def test_a_validation_set_without_events_has_no_metrics():
    model = qw.Booster({**SMALL, **COX, "metric": "cox,c_index"}, qw.Dataset(X, Y))
    results = model.eval(qw.Dataset(X, -np.abs(Y)), "censored")
    assert [(np.isnan(result[2]), result[3]) for result in results] == [(True, False), (True, True)]


@pytest.mark.parametrize("shift", [0, -12, 12])
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_aft_metrics_hold_far_in_the_tails(name, shift):
    scores = SCORES / 2 + shift / (4 if name == "extreme" and shift < 0 else 1)
    params = {**aft(name, 0.5), "metric": ["aft", "interval_accuracy"]}
    inside = (BOUNDS[:, 0] <= np.exp(scores)) & (np.exp(scores) <= BOUNDS[:, 1])
    expected = {
        "survival_aft_nll": aft_loss(name, 0.5, BOUNDS, scores),
        "interval_accuracy": inside,
    }
    expected = {key: np.average(values, weights=WEIGHT) for key, values in expected.items()}
    assert measure(params, BOUNDS, scores, WEIGHT) == pytest.approx(expected, rel=1e-11)


def test_a_narrow_interval_is_its_density_times_its_width():
    width = 2.0**-23
    labels = np.array([[[1, 1]], [[1, 1 + width]]])
    at_one, near = (measure(AFT, y, [0.3])["survival_aft_nll"] for y in labels)
    assert near == pytest.approx(at_one - np.log(width), abs=1e-6)


# ---- Curves


def assert_breslow(model, x=X, y=Y, weight=ONES, offset=0):
    scores = model.predict(x, raw_score=True) + offset
    times, hazards = breslow(y, scores, weight)
    np.testing.assert_allclose(model.baseline_hazard(), (times, hazards), rtol=1e-9)
    at_times = np.r_[0, hazards][np.searchsorted(times, TIMES, "right")]
    found = model.predict_survival(x, TIMES, init_score=offset if np.ndim(offset) else None)
    np.testing.assert_allclose(found, np.exp(-np.outer(np.exp(scores), at_times)), rtol=1e-9)


@pytest.mark.parametrize(
    "params",
    [{}, {"boosting": "dart", "drop_rate": 0.5}, {"boosting": "rf", "colsample_bytree": 0.5}],
)
def test_cox_curves_are_breslows(params):
    model = train({**COX, **params}, X, Y, weight=WEIGHT)
    for twin in (
        model,
        qw.Booster(model_str=model.model_to_string()),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_breslow(twin, weight=WEIGHT)


def test_curves_follow_offsets_later_rounds_and_refitting():
    assert_breslow(train(COX, X, Y, init_score=SCORES), offset=SCORES)
    model = train(COX, X, Y, init_model=train(COX, X, Y))
    assert_breslow(model)
    assert_breslow(model.refit(X[:120], Y[:120]), X[:120], Y[:120], ONES[:120])
    stepped = qw.Booster({**SMALL, **COX}, qw.Dataset(X, Y))
    for change in (stepped.update, stepped.update, stepped.rollback_one_iter):
        change()
        assert_breslow(stepped)


def test_curves_are_of_the_best_round():
    params = {**SMALL, **COX, "early_stopping_round": 3, "learning_rate": 0.5}
    rows, held_out = qw.Dataset(X, Y), qw.Dataset(*rows_for("survival_cox", 200, 1)[:2])
    kept = qw.train(params, rows, valid_sets=[held_out], keep_training_booster=True)
    assert 0 < kept.best_iteration < kept.current_iteration()
    assert_breslow(kept)
    assert_breslow(qw.Booster(model_str=kept.model_to_string()))
    assert_breslow(qw.train(params, rows, valid_sets=[held_out]))
    assert_breslow(qw.train_many([params], rows, valid_sets=[held_out])[0])
    fold = {"folds": [(np.arange(120), np.arange(120, 200))], "return_cvbooster": True}
    for result in (qw.cv(params, rows, **fold), qw.cv_many([params], rows, **fold)[0]):
        assert_breslow(result["cvbooster"].boosters[0], X[:120], Y[:120], ONES[:120])


def test_a_stale_baseline_is_never_used():
    model = train(COX, X, Y)
    with pytest.raises(LightGBMError, match=r"first 5 rounds.*cannot use 3 from round 0"):
        model.predict_survival(X, 1, num_iteration=3)
    cut = qw.Booster(model_str=model.model_to_string(num_iteration=3))
    for changed in (cut, model.set_leaf_output(0, 0, 1)):
        with pytest.raises(LightGBMError, match="no baseline hazard"):
            changed.predict_survival(X, 1)
        mended = changed.refit(X, Y, decay_rate=1)
        np.testing.assert_array_equal(mended.predict(X), changed.predict(X))
        assert_breslow(mended)


def test_times_may_be_durations_as_labels_may():
    days, day = np.round(Y * 10), np.timedelta64(1, "D")
    expected = train(COX, X, days).predict_survival(X, [20, 50])
    model, times = train(COX, X, days.astype(int) * day), np.array([20, 50]) * day
    for spelling in times, times.astype("m8[ns]"), times.tolist():
        np.testing.assert_array_equal(model.predict_survival(X, spelling), expected)
    np.testing.assert_array_equal(model.predict_survival(X, times[0].item()), expected[:, :1])


def test_a_curve_steps_at_a_time_that_float32_rounds_up():
    model = train(COX, X, Y / 10)
    assert model.baseline_hazard()[0][0] > 0.1
    assert (model.predict_survival(X, [0.0999, 0.1]) < 1).all(0).tolist() == [False, True]


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_aft_curves_are_the_distributions_tail(name):
    model = qw.Booster(model_str=train(aft(name, 0.87654321), X, BOUNDS).model_to_string())
    with np.errstate(divide="ignore"):
        z = np.log(TIMES / model.predict(X)[:, None]) / 0.87654321
    expected = distribution_of(name).sf(z)
    np.testing.assert_allclose(model.predict_survival(X, TIMES), expected, rtol=1e-10)
    assert model.predict_survival(X, 2).shape == (len(X), 1)


def test_folds_have_equal_shares_of_censored_rows():
    for params, y in ((COX, Y * 1.01), (AFT, BOUNDS)):
        result = qw.cv({**SMALL, **params}, qw.Dataset(X, y), 1, nfold=4, return_cvbooster=True)
        labels = [model.valid_sets[0].get_label() for model in result["cvbooster"].boosters]
        counts = [np.sum(y > 0 if y.ndim == 1 else y[:, 0] == y[:, 1]) for y in labels]
        assert np.ptp(counts) <= 1


# ---- Refusals


def changed(y, value):
    return np.concatenate([y[:7], [value], y[8:]])


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        (COX, changed(Y, np.nan), "survival_cox, but row 7 has"),
        (COX, changed(Y, -np.inf), "row 7 has -inf"),
        (COX, -np.abs(Y), "needs an event"),
        (COX, Y > 0, "every label is 0 or 1"),
        (AFT, np.c_[Y > 0, np.abs(Y)], "look like a flag of 0 or 1 and a time"),
        (COX, BOUNDS, "one column of labels.*negated if it is censored"),
        ({**COX, "metric": "l2"}, Y, "cannot report metric=l2"),
        ({**COX, "metric": "aft_nll"}, Y, "cannot report metric=survival_aft_nll"),
        ({"metric": "c_index"}, Y, "concordance_index needs objective=survival_cox or"),
        (AFT, Y, "two columns of labels.*has 1"),
        (AFT, changed(BOUNDS, [3, 2]), "row 7 has 3 and 2"),
        (AFT, changed(BOUNDS, [3, -1]), "row 7 has 3 and -1.*infinite if there is none"),
        (AFT, changed(BOUNDS, [-1, 2]), "row 7 has -1 and 2"),
        (AFT, changed(BOUNDS, [0, 0]), "row 7 has 0 and 0"),
        (AFT, changed(BOUNDS, [1, np.nan]), "row 7 has 1 and"),
        (AFT, changed(BOUNDS, [np.inf, np.inf]), "row 7 has inf and inf"),
        (AFT, np.c_[ONES, ONES * np.inf], "a finite upper bound"),
        (AFT, np.c_[0 * ONES, ONES], "a lower bound above 0"),
        (aft("weibull", 1), BOUNDS, "choices are normal, logistic, extreme"),
        (aft("normal", 0), BOUNDS, "aft_loss_distribution_scale must be"),
    ],
)
def test_what_cannot_work_is_refused(params, y, message):
    with pytest.raises(LightGBMError, match=message):
        train(params, X, y)


def test_one_inspection_at_time_1_is_not_taken_for_flags():
    has_failed = X[:, 0] > 0
    times = train(AFT, X, np.where(has_failed[:, None], [0, 1], [1, np.inf])).predict(X)
    assert np.mean((times < 1) == has_failed) > 0.95


def test_validation_labels_and_weights_are_checked():
    model = qw.Booster({**SMALL, **AFT, "metric": "none"}, qw.Dataset(X, BOUNDS))
    with pytest.raises(LightGBMError, match="row 7 has 3 and 2"):
        model.add_valid(qw.Dataset(X, changed(BOUNDS, [3, 2])), "bad")
    with pytest.raises(LightGBMError, match=r"must not be negative.*row 7"):
        train({**COX, "allow_negative_weights": True}, X, Y, weight=changed(WEIGHT, -1))


def test_hazards_are_not_continued_as_times():
    with pytest.raises(LightGBMError, match="survival_cox, and objective=survival_aft has another"):
        train(AFT, X, BOUNDS, init_model=train(COX, X, Y))


def test_curves_are_refused_where_there_are_none():
    with pytest.raises(LightGBMError, match=r"survival_times needs.*objective=regression"):
        train({}, X, Y).predict_survival(X, 1)
    with pytest.raises(LightGBMError, match="Only a model of objective=survival_cox"):
        train(AFT, X, BOUNDS).baseline_hazard()
    model = train(COX, X, Y)
    with pytest.raises(LightGBMError, match="cannot be used with raw scores"):
        model.predict_survival(X, 1, raw_score=True)
    with pytest.raises(LightGBMError, match="survival_times must be >= 0"):
        model.predict_survival(X, -1)
    with pytest.raises(ValueError, match="times must be"):
        model.predict_survival(X, [])
