"""The same programs under Quickwood and LightGBM give the same results."""

import numpy as np
import pytest
from api_support import classes, regression
from oracle import AS_LIGHTGBM

import quickwood

lightgbm = pytest.importorskip("lightgbm")
pd = pytest.importorskip("pandas")
sparse = pytest.importorskip("scipy.sparse")
model_selection = pytest.importorskip("sklearn.model_selection")

BASE = {"verbosity": -1, "num_threads": 1, "num_leaves": 6, "force_col_wise": True, **AS_LIGHTGBM}
X, Y = regression(1003)
VALID_X, VALID_Y = regression(400, seed=1)
GRADES = classes(4, 1000)
SIZES = [10, 30] * 25
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        for key in theirs:
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif sparse.issparse(theirs):
        assert ours.format == theirs.format
        assert_same(ours.toarray(), theirs.toarray())
    elif isinstance(theirs, pd.DataFrame):
        # LightGBM's have been through its model text, which keeps six digits.
        pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, rtol=2e-5, atol=1e-7)
    elif isinstance(theirs, np.ndarray | float):
        assert (np.shape(ours), np.asarray(ours).dtype) == (
            np.shape(theirs),
            np.asarray(theirs).dtype,
        )
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7)
    else:
        assert ours == theirs


def huber(scores, dataset):
    error = scores - dataset.get_label()
    return error / np.sqrt(1 + error**2), np.ones_like(error)


def worst(predictions, dataset):
    errors = np.abs(predictions - dataset.get_label())
    return [("worst", errors.max(), False), ("close", np.mean(errors < 1), True)]


@program
def custom_objective_and_metrics(lgb):
    history, data = {}, lgb.Dataset(X, Y)
    model = lgb.train(
        {**BASE, "objective": huber, "metric": "l1", "feature_fraction": 0.7},
        data,
        8,
        valid_sets=[data.create_valid(VALID_X, VALID_Y), data],
        feval=worst,
        callbacks=[lgb.record_evaluation(history), lgb.log_evaluation(4)],
    )
    return model.predict(VALID_X), history, model.best_score, model.best_iteration


@program
def custom_multiclass(lgb):
    def softmax(scores, dataset):
        p = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
        return p - np.eye(4)[dataset.get_label().astype(int)], 2 * p * (1 - p)

    def hits(predictions, dataset):
        return "hits", np.mean(predictions.argmax(1) == dataset.get_label()), True

    start = np.random.default_rng(0).normal(size=(1000, 4))
    data = lgb.Dataset(*GRADES, init_score=start)
    model = lgb.train({**BASE, "objective": softmax, "num_class": 4}, data, 3, [data], feval=hits)
    return model.predict(VALID_X), model.best_score, data.get_init_score()


@program
def early_stopping(lgb):
    outcomes = []
    noisy = VALID_Y + np.random.default_rng(2).normal(size=400)
    for options in [{}, {"first_metric_only": True}, {"min_delta": [0.02, 0.01]}]:
        for keep in [False, True]:
            data = lgb.Dataset(X, Y + np.random.default_rng(3).normal(size=len(Y)) * 3)
            model = lgb.train(
                {**BASE, "metric": ["l2", "l1"], "learning_rate": 0.3},
                data,
                40,
                [data, lgb.Dataset(VALID_X, noisy)],
                ["seen", "unseen"],
                keep_training_booster=keep,
                callbacks=[lgb.early_stopping(3, **options)],
            )
            assert model.best_iteration < 35
            outcomes += model.best_iteration, model.num_trees(), model.best_score, model.predict(X)
    return outcomes


@program
def stopping_from_params(lgb):
    params = {**BASE, "n_iter_no_change": 2, "n_estimators": 9}
    model = lgb.train(params, lgb.Dataset(X, Y), 50, [lgb.Dataset(X, -Y)])
    return model.best_iteration, model.num_trees(), model.params["num_iterations"]


@program
def learning_rate_schedules(lgb):
    schedules = [lambda done: 0.5 * 0.8**done, [0.3, 0.3, 0.2, 0.1, 0.1]]
    return [
        lgb.train(
            BASE, lgb.Dataset(X, Y), 5, callbacks=[lgb.reset_parameter(learning_rate=s)]
        ).predict(X)
        for s in schedules
    ]


@program
def continued_training(lgb):
    first = lgb.train(BASE, lgb.Dataset(X, Y), 4)
    other, seen = lgb.Dataset(VALID_X, VALID_Y), []
    model = lgb.train(
        BASE,
        other,
        3,
        [lgb.Dataset(X, Y)],
        init_model=first,
        callbacks=[
            lambda env: seen.append((env.iteration, env.begin_iteration, env.end_iteration))
        ],
    )
    return model.predict(X), model.best_score, seen, first.num_trees(), model.predict(X, 2, 3)


@program
def round_by_round(lgb):
    data = lgb.Dataset(X, Y, weight=1 + (Y > 0))
    model = lgb.Booster(BASE, data).add_valid(data.create_valid(VALID_X, VALID_Y), "held out")
    done = [model.update() for _ in range(3)]
    model.rollback_one_iter().reset_parameter({"num_leaves": 3}).update()
    results = (
        model.eval_train(worst) + model.eval_valid() + model.eval(data.create_valid(X, -Y), "x")
    )
    return done, [list(item) for item in results], model.current_iteration(), model.predict(X)


@program
def ranking(lgb):
    data = lgb.Dataset(*GRADES, group=SIZES)
    valid = data.create_valid(*classes(4, 1000, seed=5), group=SIZES[::-1])
    model = lgb.train({**BASE, "objective": "lambdarank", "eval_at": [1, 5]}, data, 4, [valid])
    return model.predict(X), model.best_score, data.get_group(), data.get_field("group")


@program
def categorical_frames(lgb):
    def frame(seed, order):
        rng = np.random.default_rng(seed)
        town = pd.Categorical(rng.choice(["a", "b", "c", "d", "e", "f", None], 1500), order)
        size = pd.Categorical(rng.choice([30, 10, 20], 1500), [30, 10, 20], ordered=True)
        return pd.DataFrame({"x": rng.normal(size=1500), "town": town, "size": size})

    rows = frame(0, list("fbcdea"))
    y = rows.x + rows.town.isin(["a", "d"]) * 2 + (rows["size"] == 10)
    outcomes = []
    for chosen in ["auto", ["town", "size"], []]:
        data = lgb.Dataset(rows, y, categorical_feature=chosen)
        model = lgb.train({**BASE, "learning_rate": 0.5}, data, 4)
        outcomes += model.predict(frame(1, list("gabcdef"))), model.feature_importance()
    return outcomes, model.pandas_categorical, data.pandas_categorical, model.feature_name()


@program
def assigned_levels(lgb):
    codes = np.random.default_rng(0).integers(0, 4, len(X))
    rows = pd.DataFrame({"x = y": X[:, 0], "town": pd.Categorical.from_codes(codes, list("abcd"))})
    model = lgb.train(BASE, lgb.Dataset(rows, Y + 3 * (codes == 1)), 3)
    outcomes = []
    for levels in [list("abcd")], [np.array(list("bcda"))]:
        model.pandas_categorical = levels
        reloaded = lgb.Booster(model_str=model.model_to_string())
        outcomes += model.predict(rows), reloaded.predict(rows), reloaded.pandas_categorical or []
    assert not np.array_equal(outcomes[0], outcomes[3])
    return outcomes


@program
def cv_plain_and_stratified(lgb):
    return [
        lgb.cv(
            BASE, lgb.Dataset(X, Y), 3, nfold=4, stratified=False, seed=3, eval_train_metric=True
        ),
        lgb.cv(
            BASE, lgb.Dataset(X, Y), 2, stratified=False, shuffle=False, metrics="l1", feval=worst
        ),
        lgb.cv({**BASE, "objective": "binary"}, lgb.Dataset(*classes(2, 2000)), 1, nfold=3, seed=1),
    ]


@program
def cv_with_groups(lgb):
    params = {**BASE, "objective": "lambdarank", "eval_at": [3]}
    splitter = model_selection.GroupKFold(4)
    return [
        lgb.cv(params, lgb.Dataset(*GRADES, group=SIZES), 2, nfold=3),
        lgb.cv(params, lgb.Dataset(*GRADES, group=SIZES), 2, folds=splitter),
    ]


@program
def cv_with_custom_folds(lgb):
    def shift(train_set, valid_set, params):
        train_set.construct().set_label(train_set.get_label() + 0.25)
        return train_set, valid_set, {**params, "learning_rate": 0.6}

    result = lgb.cv(
        {**BASE, "objective": huber, "metric": "l2"},
        lgb.Dataset(X, Y + np.random.default_rng(3).normal(size=len(Y)) * 3),
        50,
        folds=model_selection.TimeSeriesSplit(3).split(X),
        fpreproc=shift,
        callbacks=[lgb.early_stopping(2), lgb.log_evaluation(2)],
        return_cvbooster=True,
    )
    models = result.pop("cvbooster")
    assert models.best_iteration < 45
    return result, models.best_iteration, models.predict(VALID_X), models.num_trees()


@program
def cv_continued(lgb):
    first = lgb.train(BASE, lgb.Dataset(VALID_X, VALID_Y), 3)
    data = lgb.Dataset(X, Y, free_raw_data=False)
    return lgb.cv(BASE, data, 2, nfold=3, stratified=False, init_model=first)


@program
def kinds_of_prediction(lgb):
    outcomes = []
    thin = np.where(np.abs(X[:40]) < 0.5, 0, X[:40])
    start = np.random.default_rng(0).normal(size=4000)
    for params, data, rounds in [
        (BASE, lgb.Dataset(X, Y), 1),
        (
            {**BASE, "objective": "multiclass", "num_class": 4},
            lgb.Dataset(*GRADES, init_score=start),
            2,
        ),
    ]:
        model = lgb.train(params, data, rounds)
        for rows in [
            thin,
            thin[:1],
            sparse.csr_matrix(thin),
            sparse.csc_matrix(thin),
            thin.tolist(),
        ]:
            for kind in ["validate_features", "raw_score", "pred_leaf", "pred_contrib"]:
                outcomes.append(model.predict(rows, **{kind: True}))
    return outcomes


@program
def looking_inside(lgb):
    model = lgb.train(BASE, lgb.Dataset(X, Y, feature_name=list("abcde")), 5)
    return [
        model.trees_to_dataframe(),
        model.get_split_value_histogram("a"),
        model.get_split_value_histogram(0, bins=3, xgboost_style=True),
        model.get_split_value_histogram(4),
        model.feature_importance(iteration=2),
        (model.lower_bound(), model.upper_bound(), model.get_leaf_output(1, 2)),
        model.set_leaf_output(1, 2, 5.0).predict(X),
        model.shuffle_models(1, 4).predict(X, num_iteration=2),
        list(model.dump_model()),
    ]


@program
def subsets_and_added_features(lgb):
    left = lgb.Dataset(X[:, :2], Y, feature_name=["a", "b"], params=BASE, free_raw_data=False)
    right = lgb.Dataset(X[:, 2:], feature_name=["c", "d", "e"], params=BASE, free_raw_data=False)
    whole = left.construct().add_features_from(right.construct())
    part = whole.subset(list(range(102, 901, 2))).construct()
    sizes = part.num_data(), part.num_feature(), part.feature_num_bin("c")
    return lgb.train(BASE, part, 3).predict(X), part.get_data(), part.get_label(), sizes


@pytest.mark.parametrize("run", PROGRAMS, ids=lambda function: function.__name__)
def test_program_gives_lightgbms_results_and_output(run, capsys):
    theirs = run(lightgbm)
    their_output = capsys.readouterr().out
    assert_same(run(quickwood), theirs)
    assert capsys.readouterr().out == their_output


def test_a_model_stripped_of_its_levels_does_not_guess_them():
    rows = pd.DataFrame({"town": pd.Categorical(np.where(Y > 0, "a", "b"))})
    model = quickwood.train(BASE, quickwood.Dataset(rows, Y), 1)
    model.pandas_categorical = None
    with pytest.raises(quickwood.basic.LightGBMError, match="town"):
        model.predict(rows)


def loose_idioms(lgb):
    frame = pd.DataFrame(X, columns=list("abcde"))
    label = pd.Series(Y > 0, dtype="boolean")
    data = lgb.Dataset(frame, label)
    model = lgb.train(
        {**BASE, "metric": ["l1", None]},
        data,
        3,
        [data],
        feval=lambda scores, _: ("first", scores[:1], True),
    )
    scores = {name: np.ravel(value) for name, value in model.best_score["training"].items()}
    unnamed = lgb.train(BASE, lgb.Dataset(X, Y), 1)
    levels = [owner.pandas_categorical for owner in (model, data, unnamed)]
    return model.predict(frame.iloc[7]), scores, levels


def test_loose_idioms_work_as_in_lightgbm():
    assert_same(loose_idioms(quickwood), loose_idioms(lightgbm))


MISTAKES = {
    "array_for_dataset": lambda lgb: lgb.train(BASE, X),
    "array_for_validation": lambda lgb: lgb.train(BASE, lgb.Dataset(X, Y), 1, [X]),
    "no_rounds": lambda lgb: lgb.train(BASE, lgb.Dataset(X, Y), 0),
    "nothing_to_load": lambda lgb: lgb.Booster(),
    "short_labels": lambda lgb: lgb.Dataset(X, Y[:5]).construct(),
    "cube_of_labels": lambda lgb: lgb.Dataset(X, np.dstack([X, X])).construct(),
    "one_dimension": lambda lgb: lgb.Dataset(Y, Y).construct(),
    "dictionary": lambda lgb: lgb.Dataset({"a": 1}).construct(),
    "unknown_category": lambda lgb: lgb.Dataset(X, Y, categorical_feature=["z"]).construct(),
    "too_few_names": lambda lgb: lgb.Dataset(X, Y, feature_name=["a"]).construct(),
    "not_constructed": lambda lgb: lgb.Dataset(X, Y).num_data(),
    "freed": lambda lgb: lgb.Dataset(X, Y).construct().get_data(),
    "other_bins": lambda lgb: lgb.train({"max_bin": 7}, lgb.Dataset(X, Y).construct()),
    "odd_parameter": lambda lgb: lgb.train({"eta": {1: 2}}, lgb.Dataset(X, Y)),
    "nothing_to_watch": lambda lgb: lgb.train({"early_stopping_round": 2}, lgb.Dataset(X, Y)),
    "short_schedule": lambda lgb: lgb.train(
        BASE, lgb.Dataset(X, Y), callbacks=[lgb.reset_parameter(eta=[1])]
    ),
    "short_gradient": lambda lgb: lgb.train(
        {"objective": lambda s, _: (s[1:], s)}, lgb.Dataset(X, Y)
    ),
    "narrow_prediction": lambda lgb: lgb.train(BASE, lgb.Dataset(X, Y), 1).predict(X[:3, :2]),
    "dataset_prediction": lambda lgb: lgb.train(BASE, lgb.Dataset(X, Y), 1).predict(lgb.Dataset(X)),
    "odd_importance": lambda lgb: lgb.train(BASE, lgb.Dataset(X, Y), 1).feature_importance("x"),
    "odd_folds": lambda lgb: lgb.cv(BASE, lgb.Dataset(X, Y), folds=3),
    "odd_logger": lambda lgb: lgb.register_logger(3),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake_raises_lightgbms_type_of_exception(name):
    raised = []
    for library in (lightgbm, quickwood):
        with pytest.raises(
            (library.basic.LightGBMError, AttributeError, KeyError, TypeError, ValueError)
        ) as caught:
            MISTAKES[name](library)
        raised.append(caught.type.__name__)
    assert raised[0] == raised[1]
