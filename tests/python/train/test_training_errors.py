"""Bad input, too little memory, and what a round copies."""

import numpy as np
import pytest
from boosting import QUIET, advance, fit, labelled, plain, start, whole_numbers
from oracle import tree_text

import quickwood
from quickwood.basic import LightGBMError

SMALL = {"num_leaves": 4}


@pytest.mark.parametrize(
    ("params", "fields", "names"),
    [
        (
            {"boosting": "goss", "subsample": 0.5, "bagging_freq": 1},
            {},
            ("goss", "bagging_fraction"),
        ),
        ({"boosting": "goss", "top_rate": 0.7, "other_rate": 0.4}, {}, ("top_rate", "other_rate")),
        ({"boosting": "rf"}, {}, ("boosting=rf", "bagging_freq", "feature_fraction")),
        ({"boosting": "rf", "feature_fraction": 0.5, "objective": "none"}, {}, ("rf", "custom")),
        (
            {"boosting": "rf", "feature_fraction": 0.5},
            {"init_score": np.ones(2000)},
            ("boosting=rf", "init_score"),
        ),
        ({"linear_tree": True, "objective": "l1"}, {}, ("linear_tree", "regression_l1")),
        ({"monotone_constraints": [1] * 5, "objective": "mape"}, {}, ("monotone_con", "mape")),
        ({"monotone_constraints": [1]}, {}, ("monotone_constraints", "5 columns")),
        ({"objective": "binary", "num_class": 2}, {}, ("objective=binary", "num_class=2")),
        ({"metric": "multi_logloss"}, {}, ("objective=regression", "metric=multi_logloss")),
        (
            {"bagging_by_query": True, "bagging_fraction": 0.5, "bagging_freq": 1},
            {},
            ("bagging_by_query", "group"),
        ),
        ({}, {"init_score": np.ones(4000)}, ("init_score", "num_class is 1")),
    ],
)
def test_what_cannot_go_together_is_named(params, fields, names):
    x, y = plain()
    with pytest.raises(LightGBMError) as caught:
        fit(quickwood, params, x, y, 1, **fields)
    for name in names:
        assert name in str(caught.value)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"bagging_fraction": 0.05, "bagging_freq": 1},
        {"data_sample_strategy": "goss", "learning_rate": 1},
        {"use_quantized_grad": True},
        {"num_class": 3, "feature_fraction": 0.5},
    ],
    ids=str,
)
@pytest.mark.parametrize(("part", "value"), [("gradient", np.nan), ("hessian", -np.inf)])
def test_a_derivative_that_is_not_finite_names_its_round_and_row(params, part, value, device):
    x, y = plain(1200)
    params = {**SMALL, **params, "objective": "none", "min_data_in_leaf": 1}
    booster = fit(quickwood, {**params, "device_type": device}, x, y > 0, 2, whole_numbers)

    def broken(scores, dataset):
        derivatives = whole_numbers(scores, dataset)
        derivatives[part == "hessian"].reshape(1200, -1)[[1100, 777], -1] = value
        return derivatives

    where = "In round 3, class 2" if "num_class" in params else "In round 3"
    with pytest.raises(LightGBMError, match=f"{where}: the {part} of row 777 is"):
        booster.update(fobj=broken)
    expected = fit(quickwood, params, x, y > 0, 3, whole_numbers)
    assert tree_text(advance(booster, 1, whole_numbers)) == tree_text(expected)


def test_a_built_in_objective_that_overflows_says_where():
    x, y = plain()
    init_score = np.zeros(2000)
    init_score[5] = 100
    with pytest.raises(LightGBMError, match="In round 1: the gradient of row 5 is"):
        fit(quickwood, {"objective": "poisson"}, x, y**2, 1, init_score=init_score)


def test_negative_hessians_are_summed_as_they_are():
    x, y = plain()
    h = np.where(np.arange(2000) % 10, 1.0, -2.0)
    booster = fit(quickwood, {**SMALL, "objective": "none", "eta": 1}, x, y, 1, lambda *_: (y, h))
    leaves = booster.predict(x, pred_leaf=True).ravel().astype(int)
    expected = -np.bincount(leaves, y) / np.bincount(leaves, h)
    np.testing.assert_allclose(booster.predict(x), expected[leaves], 1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boosting": "dart"}, "Cannot change boosting"),
        ({"objective": "multiclass", "num_class": 3}, "Cannot change num_class"),
        ({"max_bin": 7}, "Cannot change max_bin"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"learning_rate": 1, "objective": "cross_entropy"}, "another link"),
        ({"learning_rate": 1, "objective": "lambdarank"}, "(?i)quer"),
        ({"num_leaves": 9, "forcedsplits_filename": "no such file"}, "no such file"),
        ({"device_type": "cuda", "gpu_device_id": 63}, "GPU|driver"),
    ],
)
def test_a_refused_change_of_parameters_changes_nothing(change, message):
    x, y = plain()
    params = {"feature_fraction": 0.5, "bagging_fraction": 0.5, "bagging_freq": 3}
    booster = fit(quickwood, params, x, y, 2)
    with pytest.raises(LightGBMError, match=message):
        booster.reset_parameter(change)
    assert (
        advance(booster, 2).model_to_string() == fit(quickwood, params, x, y, 4).model_to_string()
    )


def test_a_bad_label_set_during_a_run_can_be_put_right():
    x, y = plain()
    params, fields = labelled("multiclass", y)
    booster = fit(quickwood, params, x, rounds=2, **fields)
    booster.train_set.set_label(fields["label"] + 1)
    with pytest.raises(LightGBMError, match=r"Label must be in \[0, 3\)"):
        booster.update()
    booster.train_set.set_label(fields["label"])
    assert tree_text(advance(booster, 2)) == tree_text(
        fit(quickwood, params, x, rounds=4, **fields)
    )


def test_a_refused_validation_set_is_not_added():
    x, y = plain()
    booster = fit(quickwood, {"metric": "gamma"}, x, y, 2)
    with pytest.raises(LightGBMError, match="gamma"):
        booster.add_valid(booster.train_set.create_valid(x, y), "bad")
    booster.add_valid(booster.train_set.create_valid(x, np.exp(y)), "good")
    assert [result[0] for result in booster.eval_valid()] == ["good"]
    assert tree_text(advance(booster, 1)) == tree_text(fit(quickwood, {}, x, y, 3))


def test_the_custom_objective_needs_derivatives():
    booster = start(quickwood, {"objective": "none"}, *plain())
    with pytest.raises(LightGBMError, match="objective"):
        booster.update()
    assert not booster.update(fobj=whole_numbers)


def test_what_cannot_fit_is_refused_at_once_with_both_sizes(device):
    x = np.arange(4_000_000, dtype=np.float32)[:, None]
    params = {"objective": "multiclass", "num_class": 100_000, "device_type": device}
    with pytest.raises(LightGBMError, match=r"need 6400000000000 bytes and \d+ are available"):
        start(quickwood, params, x, x[:, 0] % 100_000)
    assert fit(quickwood, {**SMALL, "device_type": device}, *plain(), 1).num_trees() == 1


@pytest.mark.usefixtures("in_waves")
def test_auto_moves_to_the_cpu_when_the_gpu_runs_out_of_memory(emulator, capsys):
    x, y = plain(1500)
    params = {**QUIET, **SMALL, "bagging_fraction": 0.7, "bagging_freq": 2}
    expected = tree_text(fit(quickwood, params, x, y, 3))
    n_moves = 0
    for n_good_rounds in (None, 0, 1):
        for n_allocations in (1, 2, 4):
            dataset = quickwood.Dataset(x, y, params={**params, "device_type": "cuda"}).construct()
            if n_good_rounds is None:
                emulator.set("fail_alloc", n_allocations)
            booster = quickwood.Booster({**params, "device_type": "auto"}, dataset)
            if n_good_rounds is not None:
                assert not advance(booster, n_good_rounds).device.startswith("cpu")
                emulator.set("fail_alloc", n_allocations)
            assert tree_text(advance(booster, 3 - (n_good_rounds or 0))) == expected
            has_moved = booster.device.startswith("cpu")
            assert ("[Warning]" in capsys.readouterr().out) == has_moved
            n_moves += has_moved
            emulator.set("fail_alloc", 0)
    assert n_moves >= 6


def test_any_allocation_of_a_first_resident_round_may_fail(emulator):
    """The initial scores have been added by then. It goes on in waves, or on the CPU."""
    x, y = plain(300)
    params = {**QUIET, **SMALL, "bagging_fraction": 0.7, "bagging_freq": 2}
    expected, devices = tree_text(fit(quickwood, params, x, y, 2)), set()
    for n_allocations in range(1, 7):
        dataset = quickwood.Dataset(x, y, params={**params, "device_type": "cuda"}).construct()
        booster = quickwood.Booster({**params, "device_type": "auto"}, dataset)
        emulator.set("fail_alloc", n_allocations)
        assert tree_text(advance(booster, 2)) == expected
        emulator.set("fail_alloc", 0)
        devices.add(booster.device.startswith("cpu"))
    assert devices == {True, False}


def bytes_of_a_round(emulator, params, rows):
    x, y = plain(rows, 3)
    more, fields = labelled(params.get("objective", "regression"), y)
    params = {**SMALL, **params, **more, "device_type": "cuda", "max_bin": 15, "gradient_bits": 24}
    booster = start(quickwood, params, x, **fields)
    booster.add_valid(booster.train_set.create_valid(x, **fields), "valid")
    for _ in range(2):
        emulator.reset("uploaded_bytes")
        emulator.reset("downloaded_bytes")
        advance(booster, 1).eval_valid()
        booster.eval_train()
    return emulator.get("uploaded_bytes") + emulator.get("downloaded_bytes")


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "binary", "metric": "auc,binary_logloss,average_precision"},
        {"objective": "regression_l1", "bagging_fraction": 0.5, "bagging_freq": 1},
        {"objective": "multiclass", "metric": "auc_mu,multi_error", "boosting": "goss", "eta": 1},
        {"objective": "lambdarank", "metric": "ndcg,map", "use_quantized_grad": True},
        {"boosting": "dart", "skip_drop": 0, "drop_rate": 1, "linear_tree": True},
        {"boosting": "rf", "feature_fraction": 0.7, "metric": "r2"},
    ],
    ids=lambda params: ",".join(map(str, params.values())),
)
@pytest.mark.usefixtures("each_path")
def test_what_a_round_copies_does_not_grow_with_the_rows(params, emulator):
    few, many = (bytes_of_a_round(emulator, params, rows) for rows in (1000, 21_000))
    # Trees of other shapes take other waves. One bit for each further row would be 2,500 bytes.
    assert few > 0
    assert many - few < 2000
