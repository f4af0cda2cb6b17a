"""multi_strategy=multi_output_tree: one tree a round, with a value for each output."""

import numpy as np
import pytest
from boosting import SHAPE, numbers
from oracle import tree_text, trees_of
from several_outputs import OBJECTIVES, SHARED, SMALL, last_metrics, targets, train

import quickwood as qw
from quickwood.basic import LightGBMError

CLASSES = {"objective": "multiclass", "num_class": 3}
BAGGING = {"bagging_fraction": 0.6, "bagging_freq": 1}
MODES = {
    "plain": {},
    "classes": CLASSES | {"feature_fraction": 0.6},
    "one against all": CLASSES | {"objective": "ova", "is_unbalance": True},
    "labels": {"objective": "binary", **BAGGING},
    "renewal": {"objective": "l1", **BAGGING},
    "goss": {"boosting": "goss", "learning_rate": 0.6},
    "dart": {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5},
    "forest": {"boosting": "rf", **BAGGING},
    "quantized": {"use_quantized_grad": True},
    "linear": {"linear_tree": True},
    "monotone": {"monotone_constraints": [1] + [0] * 7, "path_smooth": 5},
    "costs": {"cegb_penalty_feature_lazy": [0.001] * 8, "extra_trees": True},
}


def data_for(params, rows=600, seed=0, unknown=0.0):
    if "num_class" not in params:
        return targets(params.get("objective", "l2"), rows, seed, unknown)
    x, y = targets("l2", rows, seed)
    return x, y.argmax(1)


def leaf_values(model, number):
    """One round's values, as leaves by outputs."""
    trees = trees_of(model)[3 * number : 3 * number + 3]
    return np.column_stack([numbers(tree, "leaf_value") for tree in trees])


def sums_by_leaf(leaves, values):
    return np.eye(leaves.max() + 1)[leaves].T @ values


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_outputs_share_their_splits_and_all_learn(objective):
    x, y = targets(objective)
    params = {**SHARED, "objective": objective, "learning_rate": 0.3, "alpha": 0.6}
    model = train(params, x, y, 20)
    trees = trees_of(model)
    assert len(trees) == 60
    for number, tree in enumerate(trees):
        assert [tree.get(key) for key in SHAPE] == [trees[number // 3 * 3].get(k) for k in SHAPE]
    errors = [np.abs(model.predict(x, num_iteration=n) - y).mean(0) for n in (1, 20)]
    assert np.all(errors[1] < 0.9 * errors[0])


@pytest.mark.parametrize("task", ["l2", "binary", "multiclass"])
def test_a_leaf_takes_a_newton_step_for_each_output(task):
    params = {**SHARED, **(CLASSES if task == "multiclass" else {"objective": task})}
    params |= {"lambda_l1": 0.5, "lambda_l2": 2, "max_delta_step": 0.9, "learning_rate": 0.3}
    params |= {"cat_l2": 0}
    x, y = data_for(params)
    weight = np.linspace(0.5, 2, len(y))
    model = train(params, x, y, 3, weight=weight)
    p, leaves = model.predict(x, num_iteration=2), model.predict(x, pred_leaf=True)[:, -1]
    g = p - (np.eye(3)[y] if task == "multiclass" else y)
    h = {"l2": np.ones_like(p), "binary": p * (1 - p), "multiclass": 1.5 * p * (1 - p)}[task]
    g, h = (sums_by_leaf(leaves, weight[:, None] * values) for values in (g, h))
    step = -np.sign(g) * np.maximum(np.abs(g) - 0.5, 0) / (h + 2)
    np.testing.assert_allclose(leaf_values(model, 2), 0.3 * step.clip(-0.9, 0.9), atol=1e-6)
    np.testing.assert_allclose(numbers(trees_of(model)[-1], "leaf_weight"), h[:, 2], rtol=1e-5)


def test_gains_are_each_outputs_own():
    x, y = targets()
    model = train({**SHARED, "learning_rate": 1, "cat_l2": 0}, x, y, 1)
    gains = [numbers(tree, "split_gain").sum() for tree in trees_of(model)]
    expected = ((y - y.mean(0)) ** 2 - (y - model.predict(x)) ** 2).sum(0)
    np.testing.assert_allclose(gains, expected, rtol=1e-4)


def test_renewed_leaves_are_medians_of_the_known_cells():
    x, y = targets(unknown=0.2)
    model = train({**SHARED, "objective": "l1", "learning_rate": 1, "min_data_in_leaf": 1}, x, y, 1)
    leaves = model.predict(x, pred_leaf=True)[:, 0]
    expected = [np.nanmedian(y[leaves == leaf], axis=0) for leaf in range(7)]
    np.testing.assert_allclose(leaf_values(model, 0), expected, atol=1e-6)


@pytest.mark.parametrize("objective", ["l2", "l1"])
def test_no_value_rests_on_fewer_known_cells_than_a_leaf_needs(objective):
    x = np.repeat([[0.0], [1.0]], 100, axis=0)
    y = np.column_stack([10 * x[:, 0], np.full(200, np.nan)])
    y[:30, 1], y[100:105, 1] = 1, 8
    params = {**SHARED, "objective": objective, "learning_rate": 1, "categorical_feature": []}
    of_all = 2 if objective == "l2" else 1
    np.testing.assert_allclose(train(params, x, y, 1).predict([[0], [1]]), [[0, 1], [10, of_all]])
    found = train(params | {"min_data_in_leaf": 5}, x, y, 1).predict([[0], [1]])
    np.testing.assert_allclose(found, [[0, 1], [10, 8]])


def test_no_linear_leaf_rests_on_fewer_known_cells_than_a_leaf_needs():
    x = np.linspace(-1, 1, 200)[:, None]
    y = np.column_stack([1000.0 * (x[:, 0] > 0), np.zeros(200)])
    y[100:, 1], y[100:104, 1] = np.nan, np.arange(4)
    params = {**SHARED, "linear_tree": True, "num_leaves": 2, "categorical_feature": []}
    assert np.ptp(train(params, x, y).predict(x[110:])[:, 1]) == 0
    assert np.ptp(train(params | {"min_data_in_leaf": 3}, x, y).predict(x[110:])[:, 1]) > 0


@pytest.mark.parametrize(
    ("first", "then"), [({}, "multi_output_tree"), (SHARED, "one_output_per_tree")]
)
def test_the_strategy_may_change_during_a_run(first, then):
    x, y = targets()
    booster = qw.Booster(SMALL | first, qw.Dataset(x, y))
    booster.update()
    booster.reset_parameter({"multi_strategy": then}).update()
    params = SMALL | {"multi_strategy": then}
    expected = qw.train(params, qw.Dataset(x, y), 1, init_model=train(first, x, y, 1))
    np.testing.assert_allclose(booster.predict(x), expected.predict(x), atol=1e-12)


def test_rows_without_any_label_do_not_count():
    x, y = targets(unknown=0.2)
    y[::2] = np.nan
    rows = qw.Dataset(x, y, params=SMALL)
    models = [qw.train(SMALL | SHARED, part, 3) for part in (rows, rows.subset(range(1, 600, 2)))]
    assert tree_text(models[0]) == tree_text(models[1])


def test_outputs_of_unlike_units_get_like_attention():
    x, y = targets(rows=1500)
    units = np.array([2**20, 1, 2**-20])
    same, unlike = (train(SHARED, x, y * unit, 40).predict(x) / unit for unit in (1, units))
    np.testing.assert_allclose(unlike, same, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sign", [1, -1])
def test_outputs_that_mirror_each_other_do_not_cancel(seed, sign):
    x, y = targets()
    model = train({**SHARED, "seed": seed}, x, y[:, :1] * [1, sign], 3)
    np.testing.assert_allclose(
        model.predict(x)[:, 0], train({}, x, y[:, 0], 3).predict(x), atol=1e-5
    )


def test_one_output_gives_the_ordinary_trees():
    x, y = targets()
    assert tree_text(train(SHARED, x, y[:, 0])) == tree_text(train({}, x, y[:, 0]))


@pytest.mark.parametrize("boosts", [True, False])
def test_a_class_without_rows_keeps_its_first_score(boosts):
    params = CLASSES | {"num_class": 4, "boost_from_average": boosts}
    x, y = data_for(params)
    shared, own = (train(params | how, x, y).predict(x, raw_score=True) for how in (SHARED, {}))
    np.testing.assert_array_equal(shared[:, 3], own[:, 3])


def test_a_monotone_constraint_binds_every_output():
    x, y = targets()  # the second output falls with the first feature
    params = {**SHARED, "monotone_constraints": [1] + [0] * 7}
    sweep = np.repeat(x[:50], 40, axis=0)
    sweep[:, 0] = np.tile(np.linspace(-3, 3, 40), 50)
    steps = np.diff(train(params, x, y, 20).predict(sweep).reshape(50, 40, 3), axis=1)
    assert steps.min() >= 0
    assert steps[:, :, [0, 2]].sum(1).min() > 0.5
    with pytest.raises(LightGBMError, match="needs monotone_constraints_method=basic"):
        train(params | {"monotone_constraints_method": "advanced"}, x, y)


def test_a_custom_objective_may_leave_unknown_cells_as_nan():
    x, y = targets(unknown=0.2)

    def squared_error(scores, rows):
        return scores - rows.get_label(), np.ones(scores.shape)

    for how in SHARED, {}:
        custom = train(how | {"objective": squared_error}, x, y)
        assert tree_text(custom) == tree_text(train(how | {"boost_from_average": False}, x, y))


@pytest.mark.parametrize("name", MODES)
def test_scores_in_training_are_those_of_prediction(name):
    params = SMALL | SHARED | MODES[name]
    (x, y), (new_x, new_y) = data_for(params, unknown=0.1), data_for(params, seed=1)
    rows, seen = qw.Dataset(x, y), []

    def keep(predictions, _):
        seen.append(predictions.copy())
        return "kept", 0, False

    model = qw.train(params, rows, 5, valid_sets=[rows, qw.Dataset(new_x, new_y)], feval=keep)
    for found, features in zip(seen[-2:], (x, new_x), strict=True):
        np.testing.assert_allclose(found, model.predict(features), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", MODES)
@pytest.mark.parametrize("how", [SHARED, {}], ids=["shared", "own"])
def test_a_run_that_is_continued_from_text_equals_an_unbroken_one(name, how):
    params = SMALL | how | MODES[name]
    x, y = data_for(params, unknown=0.1)
    base = qw.Booster(model_str=train(params, x, y, 3).model_to_string())
    continued = qw.train(params, qw.Dataset(x, y), 3, init_model=base)
    np.testing.assert_allclose(continued.predict(x), train(params, x, y, 6).predict(x), atol=1e-12)


@pytest.mark.parametrize("rows", [1, 3, 700])
def test_walking_each_tree_once_gives_the_sums_of_all_trees(device, rows):
    x, y = targets(rows=700)
    model, x = train(SHARED, x, y, 19), x[:rows]
    leaves = model.predict(x, pred_leaf=True, device_type=device)
    expected = np.zeros((rows, 3))
    for number, tree in enumerate(trees_of(model)):
        expected[:, number % 3] += numbers(tree, "leaf_value")[leaves[:, number]]
    np.testing.assert_array_equal(model.predict(x, device_type=device), expected)
    # After a round of separate trees, every tree is walked by itself.
    mixed = qw.train(SMALL, qw.Dataset(*targets()), 1, init_model=model)
    np.testing.assert_array_equal(mixed.predict(x, pred_leaf=True)[:, :-3], leaves)


def test_prediction_may_stop_early_for_classes_but_not_for_labels():
    options = {"pred_early_stop": True, "pred_early_stop_freq": 2, "pred_early_stop_margin": 0}
    x, y = data_for(CLASSES)
    model = train(CLASSES | SHARED, x, y, 6)
    np.testing.assert_array_equal(model.predict(x, **options), model.predict(x, num_iteration=2))
    model = train({"objective": "binary"}, *targets("binary"), 6)
    np.testing.assert_array_equal(model.predict(x, **options, verbosity=-1), model.predict(x))


@pytest.mark.parametrize("how", [SHARED, {}], ids=["shared", "own"])
def test_early_stopping_cv_contributions_and_refitting(how):
    (x, y), (new_x, new_y) = targets(unknown=0.1), targets(seed=1)
    params = SMALL | how | {"learning_rate": 0.8, "early_stopping_round": 3}
    model, _ = last_metrics(params, x, y, {"data": new_x, "label": new_y}, 100)
    assert 1 < model.best_iteration < 90
    error = np.mean((model.predict(new_x) - new_y) ** 2)
    assert model.best_score["valid_0"]["l2"] == pytest.approx(error)

    found = qw.cv(SMALL | how, qw.Dataset(x, y), 5, nfold=3, stratified=False)["valid l2-mean"]
    assert found == sorted(found, reverse=True)
    assert 0.4 < found[-1] / np.nanvar(y, axis=0).mean() < 0.9

    parts = model.predict(new_x, pred_contrib=True).reshape(len(new_x), 3, -1)
    np.testing.assert_allclose(parts.sum(2), model.predict(new_x), atol=1e-9)
    new_y += np.array([0, 5, -5])
    moved = train(how | {"learning_rate": 1}, x, y).refit(new_x, new_y, decay_rate=0)
    np.testing.assert_allclose(moved.predict(new_x).mean(0), new_y.mean(0), atol=1e-4)


GPU_CASES = {
    "shared": (SHARED | BAGGING, 0.2),
    "classes": (SHARED | CLASSES, 0),
    "many leaves": (SHARED | {"num_leaves": 2100, "min_data_in_leaf": 1, "max_bin": 255}, 0),
    "own": ({"objective": "binary", "is_unbalance": True}, 0),
    "own with unknown cells": ({"objective": "poisson", **BAGGING}, 0.2),
}


@pytest.mark.parametrize("name", GPU_CASES)
def test_a_gpu_gives_the_same_trees_and_metrics(gpu, name):
    params, unknown = GPU_CASES[name]
    is_large = name == "many leaves"  # more counters than shared memory holds
    if is_large and gpu == "emulator":
        pytest.skip("too slow on the emulator")
    x, y = data_for(params, 5000 if is_large else 700, unknown=unknown)
    valid = {"data": x[:200], "label": y[:200]}
    runs = [last_metrics(params | {"device_type": on}, x, y, valid) for on in ("cpu", "cuda")]
    assert tree_text(runs[0][0]) == tree_text(runs[1][0])
    assert runs[0][1] == runs[1][1]
