"""Training on from a saved model, and refitting one."""

import numpy as np
import pytest
from boosting import (
    QUIET,
    assert_alike,
    assert_rises_with_first_column,
    both,
    fit,
    labelled,
    mixed,
    plain,
    squared_error,
    whole_numbers,
)
from oracle import tree_text, trees_of
from random_jobs import draw_job

import quickwood

SAMPLED = {"bagging_fraction": 0.7, "bagging_freq": 3, "feature_fraction": 0.6}
PAID_BY_ROW = {
    "data_sample_strategy": "goss",
    "learning_rate": 0.6,
    "cegb_penalty_feature_lazy": [0.02] * 8,
}
RUNS = {
    "plain": {},
    "sampled": SAMPLED,
    "multiclass": {"objective": "multiclass", **SAMPLED},
    "custom": {"objective": whole_numbers, **SAMPLED},
    "keyed draws": {
        "extra_trees": True,
        "feature_fraction_bynode": 0.5,
        "use_quantized_grad": True,
    },
    "goss": {"data_sample_strategy": "goss", "learning_rate": 0.3},
    "forest": {"boosting": "rf", **SAMPLED},
    "linear": {"linear_tree": True},
    "xendcg": {"objective": "rank_xendcg"},
    "positions": {"objective": "lambdarank"},
    "cegb": {
        "cegb_penalty_feature_lazy": [0.02] * 8,
        "cegb_penalty_feature_coupled": [30] * 8,
        **SAMPLED,
    },
    "goss and cegb": PAID_BY_ROW,
    "goss and cegb, classes": {**PAID_BY_ROW, "objective": "multiclass", "learning_rate": 1.2},
    "goss and cegb, positions": {**PAID_BY_ROW, "objective": "lambdarank"},
    "goss and cegb, forest": {**PAID_BY_ROW, "boosting": "rf"},
}


def trainer_of(params, *, keeps_rows):
    """A function that trains some rounds. Without the rows, scores have to come from the bins."""
    x, y = mixed(2000)
    x = x + np.float64(1e-9) * (np.arange(8) != 3)
    more, fields = labelled(params.get("objective", "regression"), y)
    if more["objective"] == "lambdarank":
        fields["position"] = np.arange(len(y)) % 20
    params = {**QUIET, **more, "num_leaves": 10, **params}

    def train(rounds, base=None):
        binning = {**QUIET, "linear_tree": params.get("linear_tree", False)}
        dataset = quickwood.Dataset(x, **fields, categorical_feature=[3], params=binning)
        if not keeps_rows:
            dataset.construct()
        return quickwood.train(params, dataset, rounds, init_model=base, keep_training_booster=True)

    return train


def reloaded(booster, **options):
    return quickwood.Booster(model_str=booster.model_to_string(**options))


@pytest.mark.parametrize("keeps_rows", [True, False])
@pytest.mark.parametrize("name", RUNS)
def test_a_continued_run_gives_the_model_of_an_unbroken_one(name, keeps_rows):
    train = trainer_of(RUNS[name], keeps_rows=keeps_rows)
    continued = train(4, reloaded(train(1, reloaded(train(4)))))
    whole = train(9)
    assert tree_text(continued) == tree_text(whole)
    assert continued.eval_train() == whole.eval_train()


@pytest.mark.parametrize("keeps_rows", [True, False])
def test_continued_dart_drops_the_earlier_trees_too(keeps_rows):
    train = trainer_of(
        {"boosting": "dart", "drop_rate": 0.4, "skip_drop": 0.2}, keeps_rows=keeps_rows
    )
    assert_alike(train(8, reloaded(train(8))), train(16), 1e-7)


def test_random_runs_continue_exactly(tmp_path):
    n_compared = 0
    for seed in range(130, 190):
        job = draw_job(seed, tmp_path)
        params = {**job.params, **QUIET}
        if params.get("boosting") == "dart" or len(job.y) * params.get("num_class", 1) > 4000:
            continue
        dataset = quickwood.Dataset(job.x, job.y, **job.dataset, free_raw_data=False)
        half, whole = (quickwood.train(params, dataset, rounds) for rounds in (2, 4))
        continued = quickwood.train(params, dataset, 2, init_model=reloaded(half))
        assert tree_text(continued) == tree_text(whole), seed
        n_compared += 1
    assert n_compared >= 20


@pytest.mark.parametrize("name", ["sampled", "positions", "goss and cegb, positions"])
def test_a_model_cut_short_continues_as_it_went_on(name, device):
    train = trainer_of({**RUNS[name], "device_type": device}, keeps_rows=True)
    whole = train(9)
    assert tree_text(train(5, reloaded(whole, num_iteration=4))) == tree_text(whole)


def test_a_class_without_rows_draws_no_columns_in_a_model_cut_short_either():
    x, y = plain()
    params = {**QUIET, "objective": "multiclass", "num_class": 4, "feature_fraction": 0.4}
    data = quickwood.Dataset(x, np.digitize(y, (-1, 1)))
    whole = quickwood.train(params, data, 4)
    continued = quickwood.train(params, data, 2, init_model=reloaded(whole, num_iteration=2))
    assert tree_text(continued) == tree_text(whole)


@pytest.mark.parametrize("params", [{}, {"boosting": "dart", "drop_rate": 0.5}], ids=str)
def test_a_lightgbm_model_continues_on_other_bins_as_it_does_there(params):
    params = {**QUIET, **params, "num_leaves": 6}
    lightgbm = both()[1]
    text = lightgbm.train(params, lightgbm.Dataset(*mixed()), 4).model_to_string()
    x, y = mixed(seed=1)
    results = []
    for library in both():
        dataset, record = library.Dataset(x[:2000], y[:2000]), {}
        booster = library.train(
            {**params, "metric": "l1"},
            dataset,
            6,
            [dataset.create_valid(x[2000:], y[2000:])],
            init_model=library.Booster(model_str=text),
            callbacks=[library.record_evaluation(record)],
        )
        results.append((booster, record["valid_0"]["l1"]))
    assert_alike(results[0][0], results[1][0], 1e-6)
    np.testing.assert_allclose(results[0][1], results[1][1], 1e-6)


def test_other_bins_without_the_rows_are_refused():
    base = fit(quickwood, {}, *plain(), 2)
    dataset = quickwood.Dataset(*plain(seed=1), params=QUIET).construct()
    with pytest.raises(quickwood.basic.LightGBMError, match="bins cannot follow"):
        quickwood.train(QUIET, dataset, 1, init_model=base)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({}, {"boosting": "rf", "feature_fraction": 0.5}, "boosting=rf cannot continue"),
        ({"boosting": "rf", "feature_fraction": 0.5}, {}, "only boosting=rf"),
        ({}, {"objective": "multiclass", "num_class": 2}, "num_class=2"),
    ],
)
def test_a_base_of_another_kind_is_refused(first, second, message):
    x, y = plain()
    base = fit(quickwood, first, x, y > 0, 2)
    with pytest.raises(quickwood.basic.LightGBMError, match=message):
        quickwood.train(QUIET | second, quickwood.Dataset(x, y > 0), 1, init_model=base)


@pytest.mark.parametrize("entry", ["nan", "-1", "1e300", "0"])
def test_a_damaged_record_cannot_do_harm(entry):
    params = {"boosting": "dart", "skip_drop": 0, **SAMPLED}
    train = trainer_of(params, keeps_rows=True)
    text = train(4).model_to_string()
    for name in ("streams", "dart_weights"):
        at = text.index("[", text.index(f'"{name}"')) + 1
        text = text[:at] + entry + text[text.index(",", at) :]
    try:
        base = quickwood.Booster(model_str=text)
    except quickwood.basic.LightGBMError:
        assert entry == "nan"
    else:
        assert np.isfinite(train(3, base).predict(mixed(100)[0])).all()


# ---- Refit


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"boost_from_average": False},
        {"objective": "regression_l1"},
        {"objective": "multiclass"},
        {"objective": "lambdarank"},
        {"path_smooth": 20, "lambda_l1": 1, "max_delta_step": 0.8},
        {"monotone_constraints": [1, -1, 0, 0, 0]},
        {"linear_tree": True},
        {"boosting": "rf", "feature_fraction": 0.5},
    ],
    ids=str,
)
def test_refitting_on_the_same_rows_changes_nothing(params, device):
    x, y = plain(1000)
    more, fields = labelled(params.get("objective", "regression"), y)
    if "regression" in more["objective"]:
        fields["label"] = y + 100
    booster = reloaded(fit(quickwood, {**params, **more, "num_leaves": 8}, x, rounds=4, **fields))
    refitted = booster.refit(x, decay_rate=0, dataset_params={"device_type": device}, **fields)
    np.testing.assert_allclose(refitted.predict(x), booster.predict(x), rtol=1e-12, atol=1e-12)


def test_refitting_lightgbms_model_on_the_same_rows_changes_nothing():
    x, y = plain()
    booster = reloaded(fit(both()[1], {"learning_rate": 0.25}, x, y + 100, 5))
    np.testing.assert_allclose(booster.refit(x, y + 100, 0).predict(x), booster.predict(x), 1e-9)


@pytest.mark.parametrize("objective", ["regression", "binary", "multiclass"])
def test_without_an_initial_score_a_refit_is_lightgbms(objective):
    params, fields = labelled(objective, mixed()[1])
    params |= {"boost_from_average": False, "lambda_l2": 3}
    text = fit(both()[1], params, mixed()[0], rounds=20, **fields).model_to_string()
    x, y = mixed(500, seed=1)
    fields = {**labelled(objective, y)[1], "weight": 1 + np.arange(500) % 3}
    ours, theirs = (
        library.Booster(model_str=text).refit(x, decay_rate=0.4, **fields) for library in both()
    )
    assert_alike(ours, theirs, 1e-6, ("leaf_value", "internal_value"))


def test_a_refit_follows_a_shift_of_the_labels():
    x, y = plain()
    booster = fit(quickwood, {}, x, y, 20)
    refitted = booster.refit(x, y + 50, decay_rate=0)
    assert squared_error(refitted, x, y + 50) == pytest.approx(squared_error(booster, x, y), 1e-4)
    assert trees_of(booster.refit(x, y + 50, decay_rate=1)) == trees_of(booster)


def test_a_refit_keeps_monotone_constraints():
    x, y = plain()
    booster = fit(quickwood, {"monotone_constraints": [1, 0, 0, 0, 0]}, x, y, 20)
    refitted = booster.refit(x, y + 3 * np.sin(4 * x[:, 0]), decay_rate=0.2)
    assert_rises_with_first_column(refitted, x)
