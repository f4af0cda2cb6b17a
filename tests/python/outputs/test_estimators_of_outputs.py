"""A `y` of several columns, in the estimators and in cv."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from device_producers import InterfaceArray
from several_outputs import SHARED, SMALL, targets, train

import quickwood as qw
from quickwood.basic import LightGBMError

checks = pytest.importorskip("sklearn.utils.estimator_checks")
metrics = pytest.importorskip("sklearn.metrics")
selection = pytest.importorskip("sklearn.model_selection")

PARAMS = SMALL | {"n_estimators": 4}
CHECKS = [
    (qw.LGBMRegressor, "check_regressor_multioutput"),
    (qw.LGBMClassifier, "check_classifier_multioutput"),
    (qw.LGBMClassifier, "check_classifiers_multilabel_representation_invariance"),
    (qw.LGBMClassifier, "check_classifiers_multilabel_output_format_predict"),
    (qw.LGBMClassifier, "check_classifiers_multilabel_output_format_predict_proba"),
    (qw.LGBMClassifier, "check_classifiers_multilabel_output_format_decision_function"),
]
pytestmark = pytest.mark.filterwarnings("ignore:categorical_feature")


@pytest.mark.parametrize("how", [{}, SHARED], ids=["own", "shared"])
@pytest.mark.parametrize(("kind", "check"), CHECKS)
def test_scikit_learns_checks_apply_and_pass(kind, check, how):
    estimator = kind(verbose=-1, n_jobs=1, **how)
    found = checks.estimator_checks_generator(estimator)
    assert check in {getattr(each, "func", each).__name__ for _, each in found}
    getattr(checks, check)(kind.__name__, estimator)


@pytest.mark.parametrize("how", [{}, SHARED], ids=["own", "shared"])
def test_the_estimators_give_what_train_gives(how):
    weight = np.linspace(0.5, 2, 600)
    x, y = targets(unknown=0.1)
    model = qw.LGBMRegressor(**PARAMS, **how).fit(x, y, weight, eval_X=x[:99], eval_y=y[:99])
    np.testing.assert_array_equal(model.predict(x), train(how, x, y, weight=weight).predict(x))
    error = np.nanmean((model.predict(x) - y)[:99] ** 2)
    assert model.best_score_["valid_0"]["l2"] == pytest.approx(error)

    x, y = targets("binary", unknown=0.1)
    model = qw.LGBMClassifier(**PARAMS, **how).fit(x, y, eval_X=x, eval_y=y, eval_metric="error")
    model = pickle.loads(pickle.dumps(model))
    expected = train(how | {"objective": "binary"}, x, y).predict(x)
    np.testing.assert_array_equal(model.predict_proba(x), expected)
    np.testing.assert_array_equal(model.predict(x), expected > 0.5)
    assert list(model.best_score_["training"]) == ["binary_error", "binary_logloss"]
    assert model.classes_.tolist() == [0, 1, 2]


def test_labels_may_be_sparse_boolean_or_a_frame_with_gaps():
    pandas = pytest.importorskip("pandas")
    x, y = targets("binary")
    expected = qw.LGBMClassifier(**PARAMS).fit(x, y).predict(x)
    for labels in scipy.sparse.csr_matrix(y), y > 0, y.astype(int).tolist():
        np.testing.assert_array_equal(
            qw.LGBMClassifier(**PARAMS).fit(x, labels).predict(x), expected
        )
    assert qw.LGBMClassifier(**PARAMS).fit(x, y > 0).predict(x).dtype == bool
    x, y = targets("binary", unknown=0.1)
    frame = pandas.DataFrame(y).astype({0: "Int8", 1: "bool", 2: "boolean"})
    found, expected = (qw.LGBMClassifier(**PARAMS).fit(x, each).predict(x) for each in (frame, y))
    np.testing.assert_array_equal(found, expected)


def test_score_leaves_out_unknown_targets():
    weight = np.linspace(0.5, 2, 600)
    x, y = targets(unknown=0.3)
    model = qw.LGBMRegressor(**PARAMS).fit(x, y)
    of_columns = [
        metrics.r2_score(own[own == own], p[own == own], sample_weight=weight[own == own])
        for own, p in zip(y.T, model.predict(x).T, strict=True)
    ]
    assert model.score(x, y, weight) == pytest.approx(np.mean(of_columns))

    x, y = targets("binary", unknown=0.3)
    y[:50] = np.nan
    model = qw.LGBMClassifier(**PARAMS).fit(x, y)
    p, counts = model.predict(x), weight * (y == y).any(1)
    expected = metrics.accuracy_score(np.where(y == y, y, p), p, sample_weight=counts)
    assert model.score(x, y, weight) == pytest.approx(expected)


def test_labels_may_be_on_a_gpu(gpu):
    x, y = targets("binary", 200, unknown=0.1)
    for kind in qw.LGBMRegressor, qw.LGBMClassifier:
        models = [kind(**PARAMS, **SHARED).fit(x, each) for each in (InterfaceArray(y), y)]
        np.testing.assert_array_equal(*(model.booster_.predict(x) for model in models))


def test_scikit_learns_scorers_see_every_label():
    x, y = targets("binary")
    y, model = y.astype(int), qw.LGBMClassifier(**PARAMS)
    found = metrics.get_scorer("roc_auc")(model.fit(x, y), x, y)
    assert found == pytest.approx(metrics.roc_auc_score(y, model.predict_proba(x)))
    assert selection.cross_val_predict(model, x, y, cv=2, method="predict_proba").shape == y.shape


def test_a_classifier_of_labels_takes_other_objectives():
    x, y = targets("binary")

    def log_loss(labels, scores):
        p = 1 / (1 + np.exp(-scores))
        return p - labels, p * (1 - p)

    custom = qw.LGBMClassifier(**PARAMS, objective=log_loss).fit(x, y)
    built_in = qw.LGBMClassifier(**PARAMS, boost_from_average=False).fit(x, y)
    np.testing.assert_array_equal(custom.predict(x), built_in.predict(x))
    p = qw.LGBMClassifier(**PARAMS, objective="l2", learning_rate=1).fit(x, y).predict_proba(x)
    assert (p.min(), p.max()) == (0, 1)


@pytest.mark.parametrize(
    ("kind", "objective"), [(qw.LGBMRegressor, "poisson"), (qw.LGBMClassifier, "cross_entropy")]
)
def test_a_continued_estimator_keeps_its_objective(kind, objective):
    x, y = targets("binary")
    base = kind(**PARAMS, objective=objective).fit(x, y)
    expected = train({"objective": objective}, x, y, 8).predict(x)
    for given in base, qw.Booster(model_str=base.booster_.model_to_string()):
        model = kind(**PARAMS).fit(x, y, init_model=given)
        assert model.objective_ == objective
        np.testing.assert_array_equal(model.booster_.predict(x), expected)


def test_what_a_classifier_of_labels_cannot_do_is_refused():
    x, y = targets("binary")
    model, wrong = qw.LGBMClassifier(**PARAMS).fit(x, y), y.copy()
    wrong[17, 2] = 2
    for arguments, message in [
        ({"y": wrong}, "only 0, 1 and NaN, but row 17 has 2.0 in column 2"),
        ({"y": y, "eval_X": x, "eval_y": wrong}, "row 17 has 2.0 in column 2"),
        ({"y": y, "eval_X": x, "eval_y": y[:, 0]}, "must have the columns of the training set's"),
        ({"y": y[:, 0], "init_model": model}, "fitted on several labels, but y has one column"),
        ({"y": y[1:]}, "inconsistent numbers of samples"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(x, **arguments)
    assert model.predict(x).shape == y.shape
    assert model.fit(x, y[:, 0]).predict(x).shape == (600,)
    with pytest.raises(ValueError, match="class_weight takes a y of one column"):
        qw.LGBMClassifier(**PARAMS, class_weight="balanced").fit(x, y)
    with pytest.raises(LightGBMError, match="objective=lambdarank takes one column"):
        qw.LGBMRanker(**PARAMS).fit(x, y, group=[600])


def test_folds_share_out_the_rows_of_a_rare_label():
    x, y = targets("binary", unknown=0.1)
    y[:, 1], counts = np.arange(600) < 10, []

    def count(training, validation, params):
        counts.append(validation.get_label()[:, 1].sum())
        return training, validation, params

    qw.cv(SMALL | {"objective": "binary"}, qw.Dataset(x, y), 1, fpreproc=count)
    assert counts == [2] * 5
    with pytest.raises(ValueError, match="Pass stratified=False"):
        qw.cv(SMALL, qw.Dataset(*targets()), 1)
