"""One round of boosting, and what may happen between two."""

import numpy as np
import pytest
from boosting import (
    QUIET,
    advance,
    assert_alike,
    assert_identical,
    both,
    fit,
    labelled,
    mixed,
    numbers,
    plain,
    start,
    whole_numbers,
)
from device_producers import InterfaceArray
from oracle import tree_text, trees_of

import quickwood


def seen_scores(booster, dataset=None):
    """The scores that a custom metric is given."""
    seen = []

    def metric(scores, _):
        seen.append(np.array(scores))
        return "seen", 0, False

    if dataset is None:
        booster.eval_train(metric)
    else:
        booster.eval(dataset, "valid", metric)
    return seen[0]


@pytest.mark.parametrize("n_classes", [1, 4])
def test_exact_derivatives_give_lightgbms_trees(n_classes):
    x, y = mixed()
    label = y if n_classes == 1 else np.digitize(y, (-1, 0, 1))
    params = {"objective": "none", "num_class": n_classes}
    boosters = (start(library, params, x, label, categorical_feature=[3]) for library in both())
    assert_identical(*(advance(booster, 12, whole_numbers) for booster in boosters))


@pytest.mark.parametrize("objective", ["regression", "regression_l1", "binary", "multiclass"])
@pytest.mark.parametrize("origin", ["average", "zero", "init_score"])
def test_the_first_trees_carry_the_initial_score(objective, origin):
    x, y = plain()
    params, fields = labelled(objective, y)
    params |= {"boost_from_average": origin != "zero", "num_leaves": 4}
    if origin == "init_score":
        fields["init_score"] = np.cos(np.arange(len(y) * params.get("num_class", 1)))
    assert_alike(*(fit(library, params, x, rounds=3, **fields) for library in both()), 1e-7)


@pytest.mark.parametrize(
    ("params", "init_score", "expected"),
    [({}, None, 7), ({"boost_from_average": False}, None, 7), ({}, np.ones(2000), 0)],
)
def test_a_round_without_a_split_is_kept_only_if_it_is_the_first(params, init_score, expected):
    x, y = plain()
    y += 7 - y.mean()
    for library in both():
        booster = start(library, {**params, "min_gain_to_split": 1e9}, x, y, init_score=init_score)
        assert [booster.update() for _ in range(3)] == [True] * 3
        assert booster.num_trees() == 1
        assert booster.predict(x[:1]) == pytest.approx(expected)
        assert seen_scores(booster)[0] == pytest.approx(expected + (init_score is not None))


def test_a_class_without_rows_gets_constant_trees():
    x, y = plain()
    params = {"objective": "multiclass", "num_class": 3, "feature_fraction": 0.8, "num_leaves": 4}
    ours, theirs = (fit(library, params, x, 2 * (y > 0), 3) for library in both())
    assert [tree["num_leaves"] for tree in trees_of(ours)] == ["4", "1", "4"] * 3
    assert_alike(ours, theirs, 1e-7)


def test_a_discarded_round_does_not_repeat_its_draws():
    x, y = plain(400, 3)
    params = {"extra_trees": True, "min_gain_to_split": 150, "learning_rate": 0.01}
    booster = start(quickwood, params, x, y)
    failed = [booster.update() for _ in range(40)]
    assert not all(failed[failed.index(True, 1) :])


@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.int64])
def test_custom_derivatives_may_have_any_type(dtype, device):
    x, y = plain(500)
    params = {"objective": "none", "num_leaves": 4}

    def cast(to):
        return lambda *arguments: [part.astype(to) for part in whole_numbers(*arguments)]

    expected = fit(quickwood, params, x, y, 2, cast(np.float32))
    actual = fit(quickwood, {**params, "device_type": device}, x, y, 2, cast(dtype))
    assert tree_text(actual) == tree_text(expected)


@pytest.mark.parametrize(
    "place",
    [
        {"device_type": "cpu"},
        {"device_type": "cuda"},
        {"device_type": "cuda", "gpu_device_id_list": [0, 0]},
    ],
    ids=str,
)
def test_derivatives_on_a_gpu_reach_a_run_anywhere(place, gpu):
    x, y = plain(500)
    label = np.digitize(y, (-0.5, 0.8))
    params = {"objective": "none", "num_class": 3, "num_leaves": 4}

    def on_gpu(*arguments):
        return [InterfaceArray(np.asfortranarray(part)) for part in whole_numbers(*arguments)]

    expected = fit(quickwood, params, x, label, 2, whole_numbers)
    assert tree_text(fit(quickwood, params | place, x, label, 2, on_gpu)) == tree_text(expected)


@pytest.mark.parametrize("factor", [2.0**-140, 2.0**-60, 2.0**100])
def test_the_size_of_gradients_does_not_matter(factor):
    x, y = plain()
    y = np.rint(8 * y)
    params = {"objective": "none", "gradient_bits": 16}

    def first_tree(scale):
        derivatives = y * scale, np.ones_like(y)
        return fit(quickwood, params, x, y, 1, lambda *_: derivatives)

    ours, unscaled = trees_of(first_tree(factor))[0], trees_of(first_tree(1))[0]
    assert (ours["threshold"], ours["leaf_count"]) == (
        unscaled["threshold"],
        unscaled["leaf_count"],
    )


def test_one_wild_label_does_not_flatten_the_rest():
    x, y = plain(4000)
    wild = y.copy()
    wild[17] = 1e9
    params = {"gradient_bits": 16, "min_data_in_leaf": 1, "boost_from_average": False}
    errors = [
        np.median(np.abs(fit(library, params, x, wild, 30).predict(x) - y)) for library in both()
    ]
    assert errors[0] < 1.05 * errors[1] < 0.3


@pytest.mark.parametrize(
    ("rows", "params", "bits"),
    [(9_999, {}, 40), (10_000, {}, 24), (10_000, {"gpu_use_dp": True}, 40)],
)
def test_the_default_precision_follows_the_size_of_the_data(rows, params, bits):
    x = np.zeros((rows, 100), np.float32)
    x[:, :5], y = plain(rows)

    def model(**more):
        return tree_text(fit(quickwood, {"num_leaves": 4, **more}, x, y, 1))

    assert model(**params) == model(gradient_bits=bits) != model(gradient_bits=64 - bits)


@pytest.mark.parametrize(
    "params",
    [
        {"max_bin": 600, "min_data_in_bin": 1},
        {"enable_bundle": False},
        {"objective": "multiclass", "zero_as_missing": True},
        {"linear_tree": True},
        {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5},
        {"objective": "binary", "boosting": "rf", "feature_fraction": 0.5},
    ],
    ids=lambda params: ",".join(params),
)
def test_scores_are_the_models_predictions(params, device):
    x, y = mixed(2400)
    x = np.c_[x, np.eye(40, dtype=np.float32)[np.arange(len(x)) % 40]]  # to be bundled, or sparse
    more, fields = labelled(params.get("objective", "regression"), y + 9 * (x[:, 9] - x[:, 30]))
    params = {"enable_bundle": True, **params, **more, "device_type": device, "num_leaves": 12}
    label = fields["label"]
    booster = start(quickwood, params, x[:1600], label[:1600], categorical_feature=[3])
    early, late = (booster.train_set.create_valid(x[1600:], label[1600:]) for _ in range(2))
    booster.add_valid(early, "early")
    for _ in range(4):
        advance(booster, 1).eval_valid()
    booster.add_valid(late, "late")
    tolerance = 1e-14 if "boosting" in params else 0
    for dataset, rows in ((None, x[:1600]), (early, x[1600:]), (late, x[1600:])):
        np.testing.assert_allclose(seen_scores(booster, dataset), booster.predict(rows), tolerance)


@pytest.mark.parametrize("params", [{}, {"cegb_penalty_feature_lazy": [0.05] * 5}])
def test_rollback_leaves_no_trace(params):
    x, y = plain()
    booster = start(quickwood, params, x, y + 3)
    booster.add_valid(booster.train_set.create_valid(x[:500], y[:500] + 3), "valid")
    states = []
    for _ in range(4):
        states.append((tree_text(booster), booster.eval_train(), booster.eval_valid()))
        booster.update()
    for state in reversed(states):
        booster.rollback_one_iter()
        assert (tree_text(booster), booster.eval_train(), booster.eval_valid()) == state
    assert booster.rollback_one_iter().current_iteration() == 0
    assert tree_text(advance(booster, 6)) == tree_text(fit(quickwood, params, x, y + 3, 6))


def test_bags_and_columns_move_on_after_a_rollback():
    x, y = mixed()
    params = {
        "objective": "none",
        "bagging_fraction": 0.6,
        "bagging_freq": 2,
        "colsample_bytree": 0.6,
    }
    boosters = [
        fit(library, params, x, y, 3, whole_numbers).rollback_one_iter() for library in both()
    ]
    assert_identical(*(advance(booster, 3, whole_numbers) for booster in boosters))


@pytest.mark.parametrize(
    "change",
    [
        {"learning_rate": 0.3},
        {"num_leaves": 50, "lambda_l2": 1e5, "min_data_in_leaf": 30},
        {"bagging_fraction": 0.6},
        {"feature_fraction": 0.7},
        {"feature_fraction_seed": 11},
    ],
    ids=lambda change: ",".join(change),
)
def test_parameters_change_as_they_do_in_lightgbm(change):
    x, y = mixed()
    params = {
        "objective": "none",
        "bagging_fraction": 0.7,
        "bagging_freq": 2,
        "feature_fraction": 0.6,
    }
    boosters = [fit(library, params, x, y, 3, whole_numbers) for library in both()]
    assert_identical(
        *(advance(each.reset_parameter(change), 4, whole_numbers) for each in boosters)
    )


def test_bagging_can_be_turned_off_and_on():
    booster = fit(quickwood, {"bagging_fraction": 0.7, "bagging_freq": 2}, *plain(), 1)
    for freq in (0, 5):
        advance(booster.reset_parameter({"bagging_freq": freq}), 1)
    first, second, third = (numbers(tree, "leaf_count").sum() for tree in trees_of(booster))
    assert first == third < second == 2000


def test_a_new_objective_takes_over_and_the_metric_stays():
    x, y = plain()
    ours, theirs = (
        advance(fit(library, {}, x, y, 2).reset_parameter({"objective": "huber", "alpha": 0.5}), 3)
        for library in both()
    )
    assert_alike(ours, theirs, 1e-7)
    assert [result[1] for result in ours.eval_train()] == ["l2"]
    assert [result[1] for result in ours.reset_parameter({"metric": "l1"}).eval_train()] == ["l1"]


def test_a_run_moves_between_devices(gpu):
    x, y = plain(600)
    params = {"num_leaves": 5, "bagging_fraction": 0.7, "bagging_freq": 3}
    booster = fit(quickwood, params, x, y, 2)
    assert not advance(booster.reset_parameter({"device_type": "cuda"}), 2).device.startswith("cpu")
    assert advance(booster.reset_parameter({"device_type": "cpu"}), 2).device.startswith("cpu")
    assert tree_text(booster) == tree_text(fit(quickwood, params, x, y, 6))


def test_training_moves_to_other_rows_as_in_lightgbm():
    x, y = mixed()
    other = mixed(2500, seed=1)
    params = {"objective": "none", "bagging_fraction": 0.7, "bagging_freq": 2}
    boosters = [fit(library, params, x, y, 3, whole_numbers) for library in both()]
    for library, booster in zip(both(), boosters, strict=True):
        dataset = library.Dataset(
            *other, reference=booster.train_set, params=booster.train_set.params
        )
        booster.update(dataset, whole_numbers)
    assert_identical(*(advance(booster, 3, whole_numbers) for booster in boosters))


@pytest.mark.parametrize("field", ["label", "weight", "init_score", "group"])
def test_a_field_set_during_a_run_counts_from_the_next_call(field, device):
    x, y = plain(600)
    params, fields = labelled("lambdarank" if field == "group" else "regression", y)
    params = {**QUIET, **params, "num_leaves": 5, "device_type": device, "exact_leaf_counts": None}
    value = [30] * 20 if field == "group" else 1 + np.abs(x[:, 3])
    booster = fit(quickwood, params, x, rounds=2, **fields)
    base = quickwood.Booster(model_str=booster.model_to_string())
    booster.eval_train()
    booster.train_set.set_field(field, value)
    dataset = quickwood.Dataset(x, **{**fields, field: value})
    expected = quickwood.train(params, dataset, 2, init_model=base, keep_training_booster=True)
    assert tree_text(advance(booster, 2)) == tree_text(expected)
    assert booster.eval_train() == expected.eval_train()
    assert tree_text(booster) != tree_text(fit(quickwood, params, x, rounds=4, **fields))


def test_scores_follow_an_edit_of_the_model():
    x, y = plain()
    booster = fit(quickwood, {}, x, y, 3)
    booster.set_leaf_output(1, 2, 5.0)
    np.testing.assert_array_equal(seen_scores(booster), booster.predict(x))


def test_the_log_has_lightgbms_lines(capsys):
    x, y = plain()
    lines = {}
    for library in both():
        fit(library, {"verbosity": 1, "min_gain_to_split": 1e9}, x, y + 3, 2)
        fit(library, {"verbosity": 1}, np.ones_like(x), y, 1)
        lines[library] = capsys.readouterr().out
    for fragment in (
        "[Info] Total Bins 1275",
        "[Info] Number of data points in the train set: 2000, number of used features: 5",
        f"[Info] Start training from score {str(np.mean(y) + 3)[:6]}",
        "[Warning] No further splits with positive gain",
        "[Warning] Stopped training because there are no more leaves that meet the split",
        "[Warning] There are no meaningful features",
    ):
        assert fragment in lines[quickwood]
        assert fragment in lines[both()[1]]
