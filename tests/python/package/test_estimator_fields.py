"""The estimators keep their classes, and put every weight where it belongs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from quickwood import LGBMClassifier, LGBMRanker, LGBMRegressor
from quickwood.basic import LightGBMError

P = {"verbose": -1, "n_jobs": 1, "device_type": "cpu", "n_estimators": 5, "learning_rate": 0.3}
RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(600, 3)), RNG.uniform(0.1, 2, 600)
Y = 2 * X[:, 0] + X[:, 1]
CODES = np.digitize(X[:, 0], [-0.7, 0, 0.7])
GRADES = np.array(["fair", "good", "poor", "top"])[CODES]


def as_given(model, form, folder):
    model.booster_.save_model(folder / "model.txt")
    return {"estimator": model, "booster": model.booster_, "file": folder / "model.txt"}[form]


@pytest.mark.parametrize("form", ["estimator", "booster", "file"])
@pytest.mark.parametrize("y", [GRADES, CODES, CODES + 1], ids=["text", "codes", "numbers"])
def test_a_continued_classifier_keeps_its_classes(y, form, tmp_path):
    first, batch = LGBMClassifier(**P).fit(X, y), CODES % 2 == 1
    second = LGBMClassifier(**P).fit(X[batch], y[batch], init_model=as_given(first, form, tmp_path))
    assert_array_equal(second.classes_, first.classes_)
    assert second.score(X[batch], y[batch]) > 0.9
    base = as_given(LGBMClassifier(**P).fit(X[CODES < 3], y[CODES < 3]), form, tmp_path)
    with pytest.raises(ValueError, match=r"unseen labels|not known which"):
        LGBMClassifier(**P).fit(X[CODES > 0], y[CODES > 0], init_model=base)


def test_classes_go_with_the_trees():
    model = LGBMClassifier(**P).fit(X, np.where(Y > 0, "yes", "no"))
    before = model.predict(X)
    with pytest.raises(TypeError):
        model.fit(X, np.where(Y > 0, "cat", "dog"), categorical_feature=["absent"])
    assert_array_equal(model.predict(X), before)
    other = LGBMClassifier(**P).fit(X, GRADES)
    model.booster_.model_from_string(other.booster_.model_to_string())
    assert_array_equal(model.predict(X), other.predict(X))


def test_class_weight_for_a_class_that_a_fold_lacks():
    weights, fold = {"fair": 1, "good": 2, "poor": 3}, CODES < 3
    models = [LGBMClassifier(class_weight=w, **P) for w in (weights, {**weights, "top": 9})]
    assert_array_equal(*(model.fit(X[fold], GRADES[fold]).predict_proba(X) for model in models))


def squared(y, p, w=1):
    return (p - y) * w, np.ones_like(p) * w


@pytest.mark.parametrize(
    "objective",
    [
        lambda y, p: squared(y, p),
        lambda y, p, third: squared(y, p, third),
        lambda y, p, weight=None: squared(y, p, weight),
        lambda y, p, scale=1.0: squared(y * scale, p),
        lambda y, p, weight=1.0: squared(y * weight, p),
        lambda y, p, scale=1.0, weights=None: squared(y * scale, p, weights),
        lambda y, p, *, sample_weight=None: squared(y, p, sample_weight),
        lambda y, p, group: squared(y + (group is not None), p),
    ],
)
def test_weights_count_once_under_a_custom_objective(objective):
    built_in = LGBMRegressor(boost_from_average=False, **P).fit(X, Y, W)
    custom = LGBMRegressor(objective=objective, **P).fit(X, Y, W)
    assert_allclose(custom.predict(X), built_in.predict(X), atol=1e-5)


@pytest.mark.parametrize("is_flat", [False, True])
def test_weights_reach_every_class(is_flat):
    def plain(y, p):
        parts = squared(np.eye(4)[y.astype(int)], p)
        return [part.ravel("F") for part in parts] if is_flat else parts

    def weighted(y, p, w):
        return squared(np.eye(4)[y.astype(int)], p, w[:, None])

    models = [LGBMClassifier(objective=f, class_weight={0: 3}, **P) for f in (plain, weighted)]
    assert_array_equal(*(model.fit(X, CODES, W).decision_function(X) for model in models))


def test_a_metric_keeps_its_options_and_cannot_drop_weights():
    def hit_rate(y, p, within=1.0):
        return "hit_rate", np.mean(np.abs(y - p) < within), True

    valid = {"eval_X": X[:99], "eval_y": Y[:99], "eval_metric": hit_rate}
    model = LGBMRegressor(**P).fit(X, Y, W, **valid)
    assert model.best_score_["valid_0"]["hit_rate"] == hit_rate(Y[:99], model.predict(X[:99]))[1]
    with pytest.raises(ValueError, match="hit_rate does not take"):
        model.fit(X, Y, eval_sample_weight=[W[:99]], **valid)


@pytest.mark.parametrize("weights", [W, W.tolist(), [W], {0: W}])
def test_the_weights_of_one_validation_set(weights):
    model = LGBMRegressor(**P).fit(X, Y, eval_X=X, eval_y=Y, eval_sample_weight=weights)
    expected = np.average((model.predict(X) - Y) ** 2, weights=W)
    assert model.best_score_["valid_0"]["l2"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("weights", [W.tolist(), [W] * 3, {"valid_0": W}, {2: W}])
def test_weights_that_belong_to_no_set(weights):
    with pytest.raises(ValueError, match="do not exist"):
        LGBMRegressor(**P).fit(X, Y, eval_X=(X, X), eval_y=(Y, Y), eval_sample_weight=weights)


def test_class_weights_of_one_validation_set():
    scores = [
        LGBMClassifier(**P).fit(X, Y > 0, eval_X=X, eval_y=Y > 0, **weights).best_score_
        for weights in (
            {"eval_class_weight": {0: 1, 1: 5}},
            {"eval_sample_weight": 1 + 4 * (Y > 0)},
        )
    ]
    assert scores[0] == scores[1]


def test_the_training_rows_in_other_queries():
    def n_queries(y, p, weight, group):
        return "n", len(group), True

    valid = {"eval_X": X, "eval_y": CODES, "eval_group": [[100] * 6], "eval_metric": n_queries}
    model = LGBMRanker(**P).fit(X, CODES, group=[10] * 60, **valid)
    assert model.best_score_["valid_0"]["n"] == 6


def logistic(y, scores):
    chances = 1 / (1 + np.exp(-scores))
    hits = y if scores.ndim == 1 else np.eye(scores.shape[1])[y.astype(int)]
    return chances - hits, chances * (1 - chances)


@pytest.mark.parametrize("y", [GRADES, np.where(CODES > 1, "yes", "no")], ids=["four", "two"])
def test_a_custom_objective_predicts_classes_and_no_false_probabilities(y):
    model = LGBMClassifier(objective=logistic, **P).fit(X, y)
    assert np.mean(model.predict(X) == y) == model.score(X, y) > 0.97
    assert_array_equal(model.predict_proba(X, raw_score=True), model.decision_function(X))
    with pytest.raises(LightGBMError, match="decision_function"):
        model.predict_proba(X)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize(
    ("alias", "option"),
    [("predict_raw_score", "raw_score"), ("contrib", "pred_contrib"), ("leaf_index", "pred_leaf")],
)
def test_a_classifier_obeys_the_kind_of_result_under_any_name(method, alias, option):
    predict = getattr(LGBMClassifier(**P).fit(X, CODES > 1), method)
    assert_array_equal(predict(X, **{alias: True}), predict(X, **{option: True}))


@pytest.mark.parametrize("form", ["name", "position", "argument", "matrix", "sparse", "batches"])
def test_class_weights_multiply_a_column_of_weights(form):
    table = np.column_stack([X, W])
    frame = pytest.importorskip("pandas").DataFrame(table, columns=list("abcw"))
    data, column, weight = {
        "name": (frame, "name:w", None),
        "position": (frame, 3, None),
        "argument": (frame, "", "w"),
        "matrix": (table, 3, None),
        "sparse": (pytest.importorskip("scipy.sparse").csr_matrix(table), 3, None),
        "batches": (lambda: [frame[:250], frame[250:]], "name:w", None),
    }[form]
    model = LGBMClassifier(class_weight={"top": 4}, weight_column=column, **P)
    model.fit(data, GRADES, sample_weight=weight)
    expected = LGBMClassifier(**P).fit(X, GRADES, W * np.where(GRADES == "top", 4, 1))
    assert_allclose(model.predict_proba(data), expected.predict_proba(X), rtol=1e-6)


def test_a_metric_cannot_drop_a_column_of_weights():
    table, model = np.column_stack([X, W]), LGBMRegressor(weight_column=3, **P)
    sets = {"eval_X": table[:99], "eval_y": Y[:99]}
    with pytest.raises((TypeError, ValueError), match="third argument"):
        model.fit(table, Y, eval_metric=lambda y, p: ("mean", np.mean(y), False), **sets)
    model.fit(table, Y, eval_metric=lambda y, p, w: ("mean", y @ w / w.sum(), False), **sets)
    assert_allclose(model.best_score_["valid_0"]["mean"], np.average(Y[:99], 0, W[:99]), 1e-4)


@pytest.mark.parametrize("estimator", [LGBMRegressor, LGBMClassifier])
@pytest.mark.parametrize("form", ["masked", "nan", "infinite", "none", "nullable", "column"])
def test_a_missing_target_is_refused_with_its_row(estimator, form):
    pandas, is_gap = pytest.importorskip("pandas"), np.arange(len(X)) == 17
    y = {
        "masked": np.ma.masked_array(CODES, is_gap),
        "infinite": np.where(is_gap, np.inf, CODES),
        "none": np.where(is_gap, None, GRADES),
        "nullable": pandas.Series(CODES > 1, dtype="boolean").mask(is_gap),
    }.get(form, np.where(is_gap, np.nan, CODES))
    data = (pandas.DataFrame(X).add_prefix("x").assign(y=y), "y") if form == "column" else (X, y)
    with pytest.raises((ValueError, LightGBMError), match="row 17"):
        estimator(**P).fit(*data)
