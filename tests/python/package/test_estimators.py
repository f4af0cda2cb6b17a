"""The scikit-learn estimators, against scikit-learn's own checks and LightGBM's estimators."""

import pickle
import warnings

import numpy as np
import pytest
from api_support import classes, regression
from oracle import AS_LIGHTGBM

import quickwood

sklearn = pytest.importorskip("sklearn")
lightgbm = pytest.importorskip("lightgbm")
pd = pytest.importorskip("pandas")
checks = pytest.importorskip("sklearn.utils.estimator_checks")
selection = pytest.importorskip("sklearn.model_selection")
pipeline = pytest.importorskip("sklearn.pipeline")
preprocessing = pytest.importorskip("sklearn.preprocessing")

SMALL = {"n_estimators": 4, "num_leaves": 6, "verbose": -1, "n_jobs": 1, **AS_LIGHTGBM}
X, Y = regression()
VALID = regression(300, seed=1)


@pytest.mark.parametrize("name", ["LGBMClassifier", "LGBMRegressor"])
def test_scikit_learns_checks_pass_wherever_they_do_for_lightgbm(name):
    pytest.importorskip("sklearn", minversion="1.6")  # whose checks can go on after a failure

    def failures(library):
        estimator = getattr(library, name)(
            n_estimators=15, min_child_samples=2, num_leaves=7, verbose=-1, n_jobs=1
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results = checks.check_estimator(estimator, on_fail=None)
        assert len(results) > 40
        return {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}

    ours, theirs = failures(quickwood), failures(lightgbm)
    # LightGBM is spared this one, and test_estimators_of_outputs.py runs it at the defaults. Leaves
    # of two rows give scores a last bit apart, and it asks that their probabilities differ too.
    ours.pop("check_classifier_multioutput", None)
    assert {check: error for check, error in ours.items() if check not in theirs} == {}


def assert_same_fit(run, rows=X):
    ours, theirs = run(quickwood), run(lightgbm)
    for method in ["predict", "predict_proba", "decision_function"]:
        if hasattr(theirs, method):
            found, wanted = (getattr(model, method)(rows) for model in (ours, theirs))
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(found, wanted, rtol=1e-6, atol=1e-7)
            else:
                np.testing.assert_array_equal(found, wanted)
    for name in [
        "n_features_in_",
        "best_iteration_",
        "n_estimators_",
        "feature_name_",
        "feature_importances_",
    ]:
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    assert list(ours.evals_result_) == list(theirs.evals_result_)
    for name, history in theirs.evals_result_.items():
        pd.testing.assert_frame_equal(pd.DataFrame(ours.evals_result_[name]), pd.DataFrame(history))
    assert hasattr(ours, "feature_names_in_") == hasattr(theirs, "feature_names_in_")


def test_regressor_matches():
    def weighted(y, predicted, weight):
        return "weighted", np.average(np.abs(y - predicted), weights=weight), False

    def run(library):
        seed = np.random.RandomState(1)
        model = library.LGBMRegressor(**SMALL, colsample_bytree=0.8, random_state=seed, max_bin=31)
        return model.fit(
            X,
            Y,
            sample_weight=1 + (Y > 0),
            eval_X=(X, VALID[0]),
            eval_y=(Y, VALID[1]),
            eval_sample_weight={1: np.linspace(1, 2, 300)},
            eval_metric=["l1", weighted],
            callbacks=[library.early_stopping(2, verbose=False)],
        )

    assert_same_fit(run)


def test_custom_objective_and_continuing_match():
    def run(library):
        first = library.LGBMRegressor(**SMALL).fit(*VALID)
        model = library.LGBMRegressor(
            **SMALL, objective=lambda y, p: (np.tanh(p - y), np.ones(len(y)))
        )
        return model.fit(X, Y, init_model=first, eval_X=VALID[0], eval_y=VALID[1])

    assert_same_fit(run)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("class_weight", ["balanced", {"oak": 3, "ash": 1.5}])
def test_classifier_matches(n_classes, class_weight):
    rows, codes = classes(n_classes, 2000)
    frame, y = pd.DataFrame(rows, columns=list("abcde")), np.array(["oak", "ash", "elm"])[codes]

    def run(library):
        with pytest.warns(FutureWarning, match="eval_set"):
            return library.LGBMClassifier(**SMALL, class_weight=class_weight).fit(
                frame,
                y,
                sample_weight=np.linspace(1, 2, len(y)),
                eval_set=[(frame[:300], y[:300])],
                eval_names=["first"],
                eval_class_weight=[class_weight],
                eval_metric="error",
            )

    assert_same_fit(run, frame)


def test_ranker_matches():
    rows, grades = classes(4, 1000)

    def run(library):
        options = {"eval_X": rows[:300], "eval_y": grades[:300], "eval_group": [[30] * 10]}
        return library.LGBMRanker(**SMALL).fit(
            rows, grades, group=[20] * 50, eval_at=[2, 7], **options
        )

    assert_same_fit(run)


def test_grid_search_over_a_pipeline_in_two_processes():
    def search(library, n_jobs):
        steps = pipeline.make_pipeline(
            preprocessing.StandardScaler(), library.LGBMRegressor(**SMALL)
        )
        grid = {"lgbmregressor__num_leaves": [2, 6], "lgbmregressor__max_bin": [3, 63]}
        return selection.GridSearchCV(steps, grid, cv=2, n_jobs=n_jobs).fit(X, Y).cv_results_

    scores = search(quickwood, 2)["mean_test_score"]
    assert len(set(scores)) == 4
    np.testing.assert_allclose(scores, search(lightgbm, 1)["mean_test_score"], rtol=1e-6)


def test_metadata_routing():
    pytest.importorskip("sklearn", minversion="1.6")  # whose pipelines can transform `eval_X`
    weight = 1 + 9 * (Y > 0)
    with sklearn.config_context(enable_metadata_routing=True):
        model = quickwood.LGBMRegressor(**SMALL).set_fit_request(
            sample_weight=True, eval_X=True, eval_y=True
        )
        scaler = preprocessing.StandardScaler().set_fit_request(sample_weight=False)
        steps = pipeline.Pipeline([("scale", scaler), ("trees", model)], transform_input=["eval_X"])
        steps.fit(X * 50, Y, sample_weight=weight, eval_X=VALID[0] * 50, eval_y=VALID[1])
    error = np.mean((steps.predict(VALID[0] * 50) - VALID[1]) ** 2)
    assert model.best_score_["valid_0"]["l2"] == pytest.approx(error)
    assert steps.predict(X * 50).mean() > Y.mean() + 0.3


def test_extra_parameters_survive_cloning_pickling_and_subclassing():
    class Shallow(quickwood.LGBMRegressor):
        def __init__(self, *, note="none", **kwargs):
            self.note = note
            super().__init__(**kwargs)

    params = sklearn.clone(Shallow(note="mine", max_bin=9, num_leaves=3)).get_params()
    assert (params["note"], params["max_bin"], params["num_leaves"]) == ("mine", 9, 3)
    model = quickwood.LGBMRegressor(**SMALL, max_bin=9).fit(X, Y)
    twin = pickle.loads(pickle.dumps(model))
    assert twin.get_params() == model.get_params()
    np.testing.assert_array_equal(twin.predict(X), model.predict(X))


def test_a_second_fit_forgets_the_first():
    model = quickwood.LGBMClassifier(**SMALL)
    model.fit(pd.DataFrame(classes(3)[0][:, :2], columns=["a", "b"]), classes(3)[1])
    model.fit(*classes(2))
    assert (model.objective_, model.n_classes_, model.n_features_in_) == ("binary", 2, 5)
    assert not hasattr(model, "feature_names_in_")


def test_mistakes_are_named():
    rows, y = classes(2)
    with pytest.raises(ValueError, match=r"unseen labels: \[2\]"):
        quickwood.LGBMClassifier(**SMALL).fit(rows, y, eval_X=rows, eval_y=y + 1)
    with pytest.raises(ValueError, match="eval_group"):
        quickwood.LGBMRanker(**SMALL).fit(rows, y, group=[900], eval_X=rows, eval_y=y)
    with pytest.raises(TypeError, match="2, 3 or 4 arguments, got 1"):
        quickwood.LGBMRegressor(objective=lambda y: y).fit(X, Y)


def test_probabilities_under_objectives_that_give_none():
    x, y = X[:, :1], X[:, 0] > 0
    options = {**SMALL, "learning_rate": 1.5, "n_estimators": 3}
    squares = quickwood.LGBMClassifier(objective="l2", **options).fit(x, y)
    means = squares.predict(x, raw_score=True)
    assert means.min() < 0 and means.max() > 1
    assert np.array_equal(squares.predict_proba(x)[:, 1], means.clip(0, 1))
    rates, odds = (
        quickwood.LGBMClassifier(objective=name, **options).fit(x, y)
        for name in ("xentlambda", "xentropy")
    )
    assert np.allclose(rates.predict_proba(x), odds.predict_proba(x), atol=0.02)
