"""Labels of several columns, with a tree for each output."""

import pickle

import numpy as np
import pytest
from oracle import tree_text, trees_of
from several_outputs import OBJECTIVES, SMALL, last_metrics, targets, train, trees_of_output

import quickwood as qw
from quickwood.basic import LightGBMError

VARIANTS = [{"objective": objective} for objective in OBJECTIVES] + [
    {"objective": "l2", "reg_sqrt": True},
    {"objective": "l2", "linear_tree": True},
    {"objective": "l2", "boost_from_average": False, "monotone_constraints": [1] + [0] * 7},
    {"objective": "binary", "is_unbalance": True, "sigmoid": 0.7},
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("params", VARIANTS, ids=str)
def test_each_output_equals_a_run_on_its_column(params, weighted):
    x, y = targets(params["objective"])
    weight = np.linspace(0.2, 3, len(y)) if weighted else None
    model = train(params, x, y, weight=weight)
    assert model.predict(x).shape == y.shape
    for k in range(3):
        alone = train(params, x, y[:, k], weight=weight)
        assert trees_of_output(model, k) == trees_of(alone)
        np.testing.assert_array_equal(model.predict(x)[:, k], alone.predict(x))


@pytest.mark.parametrize("objective", ["l2", "l1"])
def test_each_column_has_the_precision_that_it_would_have_alone(objective):
    x, y = targets()
    y[:, 1] += 1.7e9
    model = train({"objective": objective}, x, y)
    for k in range(3):
        assert trees_of_output(model, k) == trees_of(train({"objective": objective}, x, y[:, k]))
    np.testing.assert_array_equal(qw.Dataset(x, y).construct().get_label(), y)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("params", VARIANTS, ids=str)
def test_an_output_with_unknown_cells_equals_a_run_on_its_known_rows(params, weighted):
    x, y = targets(params["objective"], unknown=0.3)
    params = {**SMALL, **params, "min_data_in_leaf": 30}
    weight = np.linspace(0.2, 3, len(y)) if weighted else None
    rows = qw.Dataset(x, y, weight=weight, params=params)
    model = qw.train(params, rows, 4)
    for k in range(3):
        known = np.flatnonzero(~np.isnan(y[:, k]))
        alone = qw.train(params, rows.subset(known).construct().set_label(y[known, k]), 4)
        np.testing.assert_array_equal(model.predict(x)[:, k], alone.predict(x))
        for tree in trees_of_output(model, k):
            counts = np.array(tree["leaf_count"].split(), int)
            assert counts.sum() == len(known)
            assert counts.min() >= 30


@pytest.mark.parametrize(
    "sampling",
    [{"bagging_fraction": 0.5, "bagging_freq": 1}, {"boosting": "goss", "learning_rate": 0.6}],
)
def test_a_bag_holds_only_known_cells(sampling):
    x, y = targets()
    y[8:, 0] = y[x[:, 0] > 0, 2] = np.nan
    model = train(sampling | {"min_data_in_leaf": 10}, x, y, 5)
    assert np.ptp(model.predict(x)[:, 0]) == 0
    last = trees_of_output(model, 2)[-1]
    n_drawn, n_known = int(last["internal_count"].split()[0]), np.sum(~np.isnan(y[:, 2]))
    assert 0.2 * n_known < n_drawn < 0.6 * n_known


@pytest.mark.filterwarnings("ignore:Converting column-vector")
def test_one_column_is_a_plain_label():
    x, y = targets()
    model = train({}, x, y[:, :1])
    assert model.predict(x).shape == (len(x),)
    assert model.model_to_string() == train({}, x, y[:, 0]).model_to_string()
    y[5, 0] = np.nan
    with pytest.raises(LightGBMError, match="row 5 has NaN"):
        train({}, x, y[:, :1])


def test_labels_come_back_from_subsets_files_and_pickles(tmp_path):
    x, y = targets(unknown=0.2)
    rows = qw.Dataset(x, y, params=SMALL).save_binary(tmp_path / "rows.bin")
    expected = tree_text(qw.train(SMALL, rows, 2))
    for copy in qw.Dataset(tmp_path / "rows.bin", params=SMALL), pickle.loads(pickle.dumps(rows)):
        np.testing.assert_array_equal(copy.construct().get_label(), y.astype("f4"))
        assert tree_text(qw.train(SMALL, copy, 2)) == expected
    np.testing.assert_array_equal(rows.subset([7, 2]).construct().label, y.astype("f4")[[7, 2]])


def test_every_kind_of_table_gives_the_same_labels():
    pandas, polars, arrow = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))
    x, y = targets("binary", unknown=0.2)
    frame = pandas.DataFrame(y).astype({0: "Int8", 1: "bool", 2: "boolean"}).add_prefix("y")
    table = arrow.Table.from_pandas(frame)
    masked = np.ma.masked_invalid(y)
    for label in y.tolist(), np.asfortranarray(y), masked, frame, table, polars.from_arrow(table):
        np.testing.assert_array_equal(qw.Dataset(x, label).construct().get_label(), y)


def test_losses_are_means_over_known_cells():
    (x, y), (new_x, new_y) = targets(), targets(seed=1, unknown=0.3)
    weight = np.linspace(0.2, 3, len(new_y))
    valid = {"data": new_x, "label": new_y, "weight": weight}
    model, found = last_metrics({"metric": ["l2", "rmse", "l1", "r2"]}, x, y, valid)
    errors = np.ma.masked_invalid(model.predict(new_x) - new_y)
    cells = np.broadcast_to(weight[:, None], errors.shape)
    assert found["l2"] == pytest.approx(np.ma.average(errors**2, weights=cells))
    assert found["rmse"] == pytest.approx(found["l2"] ** 0.5)
    assert found["l1"] == pytest.approx(np.ma.average(abs(errors), weights=cells))
    labels = np.ma.masked_invalid(new_y)
    spreads = np.ma.average((labels - np.ma.average(labels, 0, weight)) ** 2, 0, weight)
    assert found["r2"] == pytest.approx(np.mean(1 - np.ma.average(errors**2, 0, weight) / spreads))


def test_multi_label_metrics_agree_with_scikit_learn():
    scores = pytest.importorskip("sklearn.metrics")
    (x, y), (new_x, new_y) = targets("binary"), targets("binary", seed=1, unknown=0.3)
    names = ["auc", "average_precision", "binary_logloss", "binary_error", "kldiv"]
    params = {"objective": "binary", "metric": names}
    model, found = last_metrics(params, x, y, {"data": new_x, "label": new_y})
    p, known = model.predict(new_x), ~np.isnan(new_y)
    columns = [(new_y[known[:, k], k], p[known[:, k], k]) for k in range(3)]
    assert found["auc"] == pytest.approx(np.mean([scores.roc_auc_score(*c) for c in columns]))
    precisions = [scores.average_precision_score(*column) for column in columns]
    assert found["average_precision"] == pytest.approx(np.mean(precisions))
    assert found["binary_logloss"] == pytest.approx(scores.log_loss(new_y[known], p[known]))
    assert found["kullback_leibler"] == pytest.approx(found["binary_logloss"])
    assert found["binary_error"] == pytest.approx(np.mean((p[known] > 0.5) != new_y[known]))


def test_a_validation_set_may_lack_a_whole_column():
    x, y = targets()
    partial = np.where([True, False, True], y, np.nan)
    model, found = last_metrics({}, x, y, {"data": x, "label": partial})
    assert found["l2"] == pytest.approx(np.nanmean((model.predict(x) - partial) ** 2))
    with pytest.raises(LightGBMError, match="every one of the Dataset's is NaN"):
        last_metrics({}, x, y, {"data": x, "label": y * np.nan})


def test_a_custom_objective_has_an_output_for_each_column():
    x, y = targets()

    def squared_error(scores, rows):
        return (scores - rows.get_label()).astype("f4"), np.ones(scores.shape)

    valid = {"data": x, "label": y}
    model, found = last_metrics({"objective": squared_error, "metric": "l2"}, x, y, valid)
    built_in, expected = last_metrics({"boost_from_average": False}, x, y, valid)
    assert tree_text(model) == tree_text(built_in)
    assert found == expected


def test_initial_scores_have_a_column_for_each_output():
    x, y = targets()
    start = np.roll(y, 1, axis=1) / 2
    model = train({}, x, y, init_score=start)
    assert trees_of_output(model, 2) == trees_of(train({}, x, y[:, 2], init_score=start[:, 2]))


@pytest.mark.parametrize(
    ("objective", "value", "message"),
    [
        ("l2", np.inf, "finite number.*row 17 has inf"),
        ("poisson", -1, "not be negative.*row 17 has -1"),
        ("binary", 2, "0 and 1.*row 17 has 2"),
        ("cross_entropy", 1.5, r"in \[0, 1\].*row 17 has 1.5"),
    ],
)
def test_a_bad_label_is_named_by_row_and_column(objective, value, message):
    x, y = targets(objective, unknown=0.3)
    good, y[17, 2] = y.copy(), value
    with pytest.raises(LightGBMError, match=f"column 2 of the labels.*{message}"):
        train({"objective": objective}, x, y)
    if objective != "poisson":  # whose metric takes any number
        with pytest.raises(LightGBMError, match=f"column 2 of the labels.*{message}"):
            last_metrics({"objective": objective}, x, good, {"data": x, "label": y})


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"objective": "multiclass", "num_class": 3}, "objective=multiclass takes one column"),
        ({"objective": "lambdarank"}, "objective=lambdarank takes one column"),
        ({"objective": "xentlambda"}, "objective=cross_entropy_lambda takes one column"),
        ({"metric": "ndcg"}, "metric=ndcg takes one column"),
        ({"metric": "multi_logloss"}, "metric=multi_logloss takes one column"),
        ({"num_class": 2}, "must be 3 for objective=binary with these labels, but num_class=2"),
        ({"pos_bagging_fraction": 0.5, "bagging_freq": 1}, "pos_bagging_fraction .* one column"),
    ],
)
def test_what_cannot_work_is_refused_by_name(params, message):
    with pytest.raises(LightGBMError, match=message):
        train({"objective": "binary", **params}, *targets("binary"))


def test_labels_of_another_shape_are_refused():
    x, y = targets()
    with pytest.raises(ValueError, match="label has 3 rows, but the data has 600"):
        train({}, x, y.T)
    with pytest.raises(LightGBMError, match="Length of labels differs"):
        train({}, x, y.ravel())
    with pytest.raises(LightGBMError, match=r"from 1 to \d+ columns, not 0"):
        train({}, x, y[:, :0])
    with pytest.raises(LightGBMError, match="column 1 of the labels: Every label is NaN"):
        train({}, x, np.where([True, False, True], y, np.nan))
    for first, second in (y, y[:, :2]), (y, y[:, 0]), (y[:, 0], y):
        with pytest.raises(LightGBMError, match="but training began with labels of"):
            last_metrics({}, x, first, {"data": x, "label": second})
        booster = qw.Booster(SMALL, qw.Dataset(x, first))
        booster.train_set.set_label(second)
        with pytest.raises(LightGBMError, match="but training began with labels of"):
            booster.update()
        with pytest.raises(LightGBMError, match=r"The base model has \d trees in each round"):
            qw.train(SMALL, qw.Dataset(x, second), 1, init_model=train({}, x, first))
