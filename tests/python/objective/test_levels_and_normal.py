"""Lists of quantiles and expectiles, and the mean and deviation of a normal distribution."""

import numpy as np
import pytest
from oracle import trees_of
from own_losses import LEVELS, differences, measure, newton, normal_loss, one_step, rows_for, train

import quickwood as qw

X, Y, WEIGHT = rows_for("normal")
NORMAL = {"objective": "normal"}
SHARED = {"multi_strategy": "multi_output_tree"}
PLAIN = {**NORMAL, "normal_calibration": False}


def pinball(level, error):
    return np.maximum(level * error, (level - 1) * error)


def lopsided_square(level, error):
    return np.where(error > 0, level, 1 - level) * error**2


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize(
    "params",
    [
        {"objective": "quantile"},
        {"objective": "quantile", "reg_sqrt": True},
        {"objective": "expectile"},
    ],
)
def test_each_level_is_the_model_of_that_level_and_columns_never_cross(params, weight):
    levels = [0.45, 0.5, 0.55]
    model = train({**params, "alpha": levels}, X, Y, 20, weight=weight)
    singles = [train({**params, "alpha": level}, X, Y, 20, weight=weight) for level in levels]
    for k, single in enumerate(singles):
        assert trees_of(model)[k::3] == trees_of(single)
    crossing = np.column_stack([single.predict(X) for single in singles])
    assert (np.diff(crossing) < 0).any()
    np.testing.assert_array_equal(model.predict(X), np.sort(crossing))


@pytest.mark.parametrize("objective", ["quantile", "expectile"])
def test_levels_that_share_their_trees_learn_as_well(objective):
    x, y, _ = rows_for(objective, 3000)
    params = {"objective": objective, "alpha": LEVELS, "min_data_in_leaf": 30}
    own, shared = (train(params | more, x[:2000], y[:2000], 100) for more in ({}, SHARED))
    leaves = shared.predict(x, pred_leaf=True)
    assert (leaves[:, ::3] == leaves[:, 2::3]).all()
    losses = [measure(params, y[2000:], m.predict(x[2000:]))[objective] for m in (own, shared)]
    assert losses[1] < 1.05 * losses[0]


def test_a_list_of_one_level_is_that_level():
    listed, alone = (train({"objective": "quantile", "alpha": a}, X, Y) for a in ([0.3], 0.3))
    assert listed.model_to_string() == alone.model_to_string()
    assert qw.Booster(model_str=listed.model_to_string()).params["alpha"] == 0.3


@pytest.mark.parametrize("objective", ["quantile", "expectile"])
def test_metrics_are_means_over_the_sorted_columns(objective):
    scores = np.random.default_rng(1).standard_normal((len(Y), 3))
    params = {"objective": objective, "alpha": LEVELS, "metric": ["quantile", "expectile"]}
    errors = Y[:, None] - np.sort(scores)
    expected = {
        name: np.average(loss(np.array(LEVELS), errors).mean(1), weights=WEIGHT)
        for name, loss in (("quantile", pinball), ("expectile", lopsided_square))
    }
    assert measure(params, Y, scores, WEIGHT) == pytest.approx(expected, rel=1e-12)


def test_expectile_steps_by_the_derivatives_of_its_loss():
    scores = np.random.default_rng(1).standard_normal(len(Y))
    g, h = differences(lambda s: WEIGHT * lopsided_square(0.2, Y - s) / 2, scores)
    [(leaves, values)] = one_step({"objective": "expectile", "alpha": 0.2}, X, Y, scores, WEIGHT)
    np.testing.assert_allclose(values, newton(leaves, g, h), rtol=1e-5)


@pytest.mark.parametrize("level", [0.001, 0.5, 0.999])
def test_expectile_starts_from_that_of_the_labels(level):
    model = train({"objective": "expectile", "alpha": level}, 0 * X, Y + 1000, 1, weight=WEIGHT)
    errors = np.float32(Y + 1000) - model.predict(X[:1])
    assert abs(WEIGHT @ (np.where(errors > 0, level, 1 - level) * errors)) < 1e-8


def test_expectile_takes_several_columns_of_labels():
    params = {"objective": "expectile", "alpha": 0.8}
    both = train(params, X, np.c_[Y, -Y]).predict(X)
    np.testing.assert_array_equal(both[:, 1], train(params, X, -Y).predict(X))


def test_normal_steps_by_the_gradients_of_its_loss():
    """The mean is in units of the labels' deviation, and weights in units of a typical one."""
    mean, log_deviation = np.random.default_rng(1).standard_normal((2, len(Y))) / 2
    unit = np.sqrt(np.cov(Y, aweights=WEIGHT, ddof=0))
    weight = WEIGHT * WEIGHT.sum() / (WEIGHT @ WEIGHT)
    of_mean, of_scale = one_step(PLAIN, X, Y, np.c_[mean, log_deviation], WEIGHT)
    g, h = differences(lambda s: weight * normal_loss(Y, unit * s, log_deviation), mean / unit)
    np.testing.assert_allclose(of_mean[1], unit * newton(of_mean[0], g, h), rtol=1e-5)
    g, observed = differences(lambda s: weight * normal_loss(Y, mean, s), log_deviation)
    h = (observed + 2 * weight) / 2
    np.testing.assert_allclose(of_scale[1], newton(of_scale[0], g, h), rtol=1e-5)


def test_normal_starts_from_the_mean_and_the_deviation():
    found = train(NORMAL, 0 * X, Y, 3, weight=WEIGHT).predict(X[:1])[0]
    expected = np.average(Y, weights=WEIGHT), np.sqrt(np.cov(Y, aweights=WEIGHT, ddof=0))
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_normal_reports_its_likelihood_and_the_errors_of_its_mean():
    scores = np.random.default_rng(1).standard_normal((len(Y), 2))
    found = measure({**NORMAL, "metric": ["normal", "l2"]}, Y, scores, WEIGHT)
    expected = {"normal_nll": normal_loss(Y, *scores.T), "l2": (Y - scores[:, 0]) ** 2}
    assert found == pytest.approx({k: np.average(v, weights=WEIGHT) for k, v in expected.items()})


@pytest.mark.parametrize("unit", [2.0**-30, 2.0**40])
def test_normal_is_the_same_in_any_units(unit):
    params = {**NORMAL, "lambda_l1": 1, "lambda_l2": 5, "min_gain_to_split": 5}
    usual = train(params, X, Y, 30, weight=WEIGHT).predict(X)
    found = train(params, X, Y * unit, 30, weight=WEIGHT / unit**0.5).predict(X)
    np.testing.assert_allclose(found / unit, usual, rtol=1e-5, atol=1e-6)


def known_noise(kind, rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 6))
    mean = {"flat": 0, "waves": 3 * np.sin(3 * x[:, 0]) * x[:, 1] + 2 * x[:, 2]}[kind]
    deviation = 0.3 + np.abs(x[:, 3])
    return x, mean + deviation * rng.standard_normal(rows), deviation


@pytest.mark.parametrize(
    ("kind", "rows", "rounds", "contrast"),
    [("flat", 1000, 100, 1.5), ("waves", 500, 400, 1), ("waves", 4000, 100, 1.5)],
)
def test_intervals_cover_new_rows_with_default_settings(kind, rows, rounds, contrast):
    """Noisy rows get wider intervals; less so where the mean's own error is large."""
    params = {**NORMAL, "verbosity": -1, "num_threads": 1}
    model = qw.train(params, qw.Dataset(*known_noise(kind, rows, 0)[:2]), rounds)
    x, y, true_deviation = known_noise(kind, 4000, 1)
    mean, deviation = model.predict(x).T
    assert model.current_iteration() == rounds
    assert 0.85 < np.mean(np.abs(y - mean) < 1.645 * deviation) < 0.95
    assert deviation[true_deviation > 1].mean() > contrast * deviation[true_deviation < 0.6].mean()


@pytest.mark.parametrize("rows", [100, 300, 1500])
def test_intervals_fit_where_many_columns_each_matter_a_little(rows):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (rows + 4000, 40))
    y = x[:, :15].sum(1) + 0.7 * rng.standard_normal(len(x))
    params = {**NORMAL, "verbosity": -1, "num_threads": 1}
    mean, deviation = qw.train(params, qw.Dataset(x[:rows], y[:rows])).predict(x[rows:]).T
    assert 0.85 < np.mean(np.abs(y[rows:] - mean) < 1.645 * deviation) < 0.95


def test_pruning_keeps_a_poor_split_that_opens_the_way_to_good_ones():
    """The mean is the exclusive or of two columns, and the other two are noise."""
    x = np.c_[np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (100, 1)), X[:, :2]]
    y = 10.0 * (x[:, 0] != x[:, 1]) + X[:, 3]
    params = {**NORMAL, "num_leaves": 31, "feature_contri": [1, 1, 1e-6, 1e-6]}
    pruned, whole = (train({**params, "normal_calibration": c}, x, y, 1) for c in (True, False))
    trees = [model.dump_model()["tree_info"][0] for model in (pruned, whole)]
    assert [tree["num_leaves"] > 4 for tree in trees] == [False, True]
    assert trees[0]["tree_structure"]["split_gain"] < 4
    steps = (pruned.predict(x)[:, 0] - y.mean()) / 0.1
    cells = (2 * x[:, 0] + x[:, 1]).astype(int)
    np.testing.assert_allclose(steps, (np.bincount(cells, y - y.mean()) / 100)[cells], rtol=1e-5)


def test_an_exact_fit_and_an_outlier_leave_the_deviation_finite():
    y = (X[:, 0] > 0).astype(float)
    exact = train({**PLAIN, "learning_rate": 0.5, "max_bin": 255}, X[:, :1] > 0, y, 100)
    assert 1e-7 < exact.predict(X[:, :1] > 0)[:, 1].min() < 1e-6
    y[0] = 1e6
    raw = train({**NORMAL, "learning_rate": 1}, X, y, 1).predict(X, raw_score=True)
    assert np.abs(raw[:, 1] - np.log(y.std())).max() <= 1


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"objective": "quantile", "alpha": [0.9, 0.1]}, Y, "must ascend.*0.1 follows 0.9"),
        ({"objective": "expectile", "alpha": [0.5, 0.5]}, Y, "must ascend"),
        ({"objective": "expectile", "alpha": [0.5, 1]}, Y, "< 1 for objective=expectile"),
        ({"objective": "expectile", "alpha": "[]"}, Y, "alpha needs at least one"),
        ({"objective": "huber", "alpha": LEVELS}, Y, "list only for.*objective=huber"),
        ({"objective": "quantile", "alpha": LEVELS}, np.c_[Y, Y, Y], "list for alpha.*has 3"),
        ({"objective": "quantile", "alpha": LEVELS, "num_class": 2}, Y, "must be 3"),
        ({"objective": "quantile", "alpha": LEVELS, "metric": "l2"}, Y, "several levels.*=l2"),
        ({"objective": "quantile", "alpha": LEVELS}, np.r_[Y[1:], np.nan], "row 399 has"),
        ({"metric": "expectile", "alpha": 2}, Y, "< 1 for metric=expectile"),
        ({"metric": "normal_nll"}, Y, "normal_nll needs objective=normal"),
        ({**NORMAL, "metric": "quantile"}, Y, "cannot report metric=quantile.*normal_nll, l2"),
        ({**NORMAL, "boosting": "rf", "feature_fraction": 0.5}, Y, "rf with objective=normal"),
        ({**NORMAL, "boosting": "dart"}, Y, "dart with objective=normal"),
        ({**NORMAL, **SHARED}, Y, "multi_output_tree with objective=normal"),
        ({**NORMAL, "monotone_constraints": [1, 0, 0, 0]}, Y, "monotone_constraints with"),
        ({**NORMAL, "reg_sqrt": True}, Y, "reg_sqrt with objective=normal"),
        ({"objective": "expectile", "reg_sqrt": True}, Y, "reg_sqrt with objective=expectile"),
        (NORMAL, np.c_[Y, Y], "normal takes one column"),
        (NORMAL, 0 * Y + 0.1, "labels that differ"),
        (NORMAL, np.r_[Y[:7], np.inf, Y[8:]], "row 7 has inf"),
    ],
)
def test_what_cannot_work_is_refused(params, y, message):
    with pytest.raises(qw.basic.LightGBMError, match=message):
        train(params, X, y)


def roll_back(booster):
    for _ in range(3):
        booster.rollback_one_iter()


@pytest.mark.parametrize("change", [roll_back, qw.Booster.shuffle_models])
def test_calibration_counts_the_trees_that_a_changed_model_has(change):
    params = {**NORMAL, "verbosity": -1, "device_type": "cpu"}
    booster = qw.Booster(params, qw.Dataset(X, Y))
    for _ in range(6):
        booster.update()
    change(booster)
    afresh = qw.train(params, qw.Dataset(X, Y), 4, init_model=booster)
    for _ in range(4):
        booster.update()
    np.testing.assert_allclose(booster.predict(X), afresh.predict(X), rtol=1e-9)
