"""Rows that a model has not seen: ``cv``'s predictions, and ``validation_fraction``."""

import numpy as np
import pytest
from api_support import QUIET, classes, regression
from numpy.testing import assert_allclose, assert_array_equal

import quickwood as qw

sklearn = pytest.importorskip("sklearn")

X, CLEAN = regression(300)
Y = CLEAN + np.random.default_rng(1).normal(size=300)
KINDS = classes(3, 300)[1]
ORDER = np.random.default_rng(2).permutation(300)
FOLDS = [(np.delete(ORDER, part), ORDER[part]) for part in np.array_split(np.arange(300), 3)]
P = {**QUIET, "device_type": "cpu", "num_leaves": 4, "learning_rate": 0.5}


def by_hand(models, folds=FOLDS):
    parts = [
        model.predict(X[rows]) for model, (_, rows) in zip(models.boosters, folds, strict=True)
    ]
    return np.concatenate(parts)[np.argsort(np.concatenate([rows for _, rows in folds]))]


def predicted(params, label=Y, rounds=40, folds=FOLDS, **options):
    data = qw.Dataset(X, label)
    options |= {"return_predictions": True, "return_cvbooster": True}
    return qw.cv({**P, **params}, data, rounds, folds, **options)


@pytest.mark.parametrize(
    ("params", "label"),
    [
        ({}, Y),
        ({"objective": "binary"}, Y > 0),
        ({"objective": "multiclass", "num_class": 3}, KINDS),
        ({"boosting": "rf", "feature_fraction": 0.6}, Y),
        ({"objective": lambda s, d: (s - d.get_label(), np.ones_like(s)), "metric": "l2"}, Y),
        pytest.param({"device_type": "cuda", "learning_rate": 1.5}, Y, marks=pytest.mark.gpu),
    ],
)
def test_predictions_are_those_of_the_best_round_in_the_rows_order(params, label):
    result = predicted({**params, "early_stopping_round": 2}, label)
    models = result["cvbooster"]
    assert models.best_iteration < min(models.current_iteration())
    assert_allclose(result["predictions"], by_hand(models), rtol=1e-12)


def test_predictions_need_neither_models_nor_early_stopping():
    plain = qw.cv(P, qw.Dataset(X, Y), 5, FOLDS, return_predictions=True)
    assert_array_equal(plain["predictions"], by_hand(predicted({}, rounds=5)["cvbooster"]))
    assert np.mean((plain["predictions"] - Y) ** 2) == pytest.approx(plain["valid l2-mean"][-1])
    assert "predictions" not in qw.cv(P, qw.Dataset(X, Y), 1, FOLDS)


def test_rows_held_out_never_or_twice():
    folds = [(range(100), range(100, 250)), (range(150), range(200, 300))]
    result = predicted({}, rounds=3, folds=folds)
    first, second = result["cvbooster"].predict(X)
    expected = np.r_[[np.nan] * 100, first[100:200], (first + second)[200:250] / 2, second[250:]]
    assert_allclose(result["predictions"], expected)


def test_predictions_include_a_continued_model_and_follow_fpreproc():
    base = qw.train(P, qw.Dataset(X, CLEAN), 3)
    result = predicted({}, rounds=2, init_model=base, fpreproc=lambda *fold: fold)
    assert_allclose(result["predictions"], by_hand(result["cvbooster"]))
    with pytest.raises(ValueError, match="keep the validation rows"):
        predicted({}, fpreproc=lambda rows, held, params: (rows, held.subset([0, 1]), params))


# ---- validation_fraction -----------------------------------------------------------------------


def fitted(kind, y, fit=(), **options):
    """The estimator, and what its metric was shown of the rows that were set aside."""
    seen = []

    def spy(label, _, weight, group):
        seen.append((label, weight, group))
        return "nothing", -len(seen), False

    model = kind(**{**P, "n_estimators": 200, **options})
    model.fit(X, y, eval_metric=spy, **dict(fit))
    return model, seen


def n_trained(model):
    return model.booster_.dump_model()["tree_info"][0]["tree_structure"]["internal_count"]


@pytest.mark.parametrize(
    ("options", "n_held", "patience"),
    [
        ({"validation_fraction": 0.2}, 60, 10),
        ({"validation_fraction": 45, "n_iter_no_change": 3}, 45, 3),
        ({"early_stopping": True}, 30, 10),
        ({"early_stopping": True, "validation_fraction": 0.3, "early_stopping_rounds": 4}, 90, 4),
    ],
)
def test_rows_are_set_aside_to_stop_on(options, n_held, patience):
    model, seen = fitted(qw.LGBMRegressor, Y, {"sample_weight": np.abs(Y)}, **options)
    label, weight, _ = seen[0]
    assert (len(label), n_trained(model)) == (n_held, 300 - n_held)
    assert_array_equal(weight, np.abs(label))
    losses = model.evals_result_["valid_0"]["l2"]
    assert model.best_iteration_ == np.argmin(losses) + 1 == len(losses) - patience
    held = np.isin(Y.astype("f"), label)
    error = np.average((model.predict(X[held]) - Y[held]) ** 2, weights=weight)
    assert error == pytest.approx(min(losses), rel=1e-5)
    assert sklearn.clone(model).get_params().items() >= options.items()


def test_the_rows_follow_random_state():
    first, again, other = (
        fitted(qw.LGBMRegressor, Y, validation_fraction=0.1, random_state=seed)[1][0][0].tolist()
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_classes_keep_their_shares_and_stay_in_training():
    y = np.array(["a"] * 270 + ["b"] * 29 + ["c"])
    model, seen = fitted(qw.LGBMClassifier, y, validation_fraction=0.5)
    counts = np.bincount(seen[0][0].astype(int), minlength=3)
    assert np.abs(counts - [135, 14.5, 0]).max() <= 1
    assert (counts[2], model.predict_proba(X).shape) == (0, (300, 3))


def test_rows_with_several_labels_are_set_aside():
    model = qw.LGBMClassifier(**P, validation_fraction=0.2).fit(X, np.c_[Y > 0, Y > 1].astype(int))
    assert (n_trained(model), model.predict(X).shape) == (240, (300, 2))


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_label_and_rare_events_keep_their_shares(seed):
    is_rare = np.arange(300) % 15 == 0
    options = {"validation_fraction": 0.5, "random_state": seed, "n_estimators": 1}
    _, seen = fitted(qw.LGBMClassifier, np.c_[Y > 0, is_rare].astype(int), **options)
    assert seen[0][0][:, 1].sum() in (9, 10)
    times = np.exp(Y) * np.where(is_rare, 1, -1)
    _, seen = fitted(qw.LGBMRegressor, times, objective="survival_cox", **options)
    assert (seen[0][0] > 0).sum() in (9, 10)


def test_arguments_are_not_passed_over_among_the_parameters():
    with pytest.raises(qw.basic.LightGBMError, match="estimators take validation_fraction"):
        qw.train(P | {"validation_fraction": 0.2}, qw.Dataset(X, Y))
    with pytest.raises(qw.basic.LightGBMError, match="pred_interactions=True"):
        qw.LGBMRegressor(**P, pred_interactions=True).fit(X, Y)
    with pytest.raises(qw.basic.LightGBMError, match="pred_interactions=True"):
        qw.train(P, qw.Dataset(X, Y), 1).predict(X, predict_interactions=True)


def test_queries_are_set_aside_whole():
    _, seen = fitted(qw.LGBMRanker, KINDS, {"group": [15] * 20}, validation_fraction=0.2)
    assert seen[0][2].tolist() == [15] * 4


def test_a_validation_set_or_a_switch_overrules_the_fraction():
    valid = {"eval_X": X[:70], "eval_y": -Y[:70]}
    model, seen = fitted(qw.LGBMRegressor, Y, valid, validation_fraction=0.2)
    assert (n_trained(model), len(seen), len(seen[0][0])) == (300, 11, 70)
    model, seen = fitted(qw.LGBMRegressor, Y, validation_fraction=0.2, early_stopping=False)
    assert (n_trained(model), model.booster_.num_trees(), seen) == (300, 200, [])


def test_a_callback_brings_its_own_patience_and_a_model_can_be_continued():
    base = qw.LGBMRegressor(**P, n_estimators=1).fit(X, Y)
    fit = {"callbacks": [qw.early_stopping(15, verbose=False)], "init_model": base}
    model, _ = fitted(qw.LGBMRegressor, Y, fit, validation_fraction=0.2)
    assert 1 + len(model.evals_result_["valid_0"]["l2"]) == model.best_iteration_ + 15


@pytest.mark.parametrize("size", [0, 1.5, -3, 300, "some", True])
def test_a_bad_fraction_is_refused(size):
    with pytest.raises(ValueError, match="validation_fraction"):
        fitted(qw.LGBMRegressor, Y, validation_fraction=size)


def test_automatic_early_stopping_is_refused():
    with pytest.raises(qw.basic.LightGBMError, match="early_stopping"):
        fitted(qw.LGBMRegressor, Y, early_stopping="auto")
