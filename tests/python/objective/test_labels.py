"""Labels, weights, initial scores and query ids: the right result, or an error with the row."""

import numpy as np
import pytest
from boosting import QUIET, labelled, plain
from numpy.testing import assert_allclose, assert_array_equal
from oracle import tree_text

import quickwood
from quickwood.basic import LightGBMError

pd = pytest.importorskip("pandas")

X, Y = plain(200, 3)
ROW = np.arange(200) == 77
TIMES = 1.7e9 + np.where(X[:, 0] > 0, 10.25, -10.25)
STUMP = {"learning_rate": 1, "num_leaves": 2}


def train(params, rounds=1, x=X, init_model=None, **fields):
    data = quickwood.Dataset(x, **fields)
    return quickwood.train({**QUIET, **params}, data, rounds, init_model=init_model)


def squared_error(scores, data):
    return scores - data.get_label(), np.ones(len(scores))


SPOILERS = {
    "nan": lambda values: np.where(ROW, np.nan, values),
    "infinite": lambda values: np.where(ROW, -np.inf, values),
    "masked": lambda values: np.ma.array(values.astype(int), mask=ROW),
    "none": lambda values: [None if bad else v for v, bad in zip(values, ROW, strict=True)],
    "na": lambda values: pd.Series(values, dtype="Float64").mask(ROW),
}


@pytest.mark.parametrize("field", ["label", "weight", "init_score"])
@pytest.mark.parametrize("kind", SPOILERS)
def test_a_value_that_is_no_number_is_named(field, kind):
    with pytest.raises(LightGBMError, match="row 77 has"):
        train({}, **{"label": Y, field: SPOILERS[kind](np.ones(200))})


@pytest.mark.parametrize(
    "objective",
    ["l1", "poisson", "binary", "multiclass", "multiclassova", "rank_xendcg", squared_error],
)
def test_every_objective_refuses_a_nan_label(objective, device):
    params, fields = labelled(objective, np.abs(Y))
    fields["label"] = SPOILERS["nan"](fields["label"])
    with pytest.raises(LightGBMError, match="row 77 has NaN"):
        train({**params, "device_type": device}, **fields)


@pytest.mark.parametrize(
    ("objective", "label"),
    [("binary", 0.1), ("binary", 2), ("multiclass", 1.5), ("multiclassova", -1)],
)
@pytest.mark.parametrize("is_validation", [False, True])
def test_a_label_that_is_no_class_is_named(objective, label, is_validation):
    params, fields = labelled(objective, Y)
    sets = [quickwood.Dataset(X, np.where(ROW, label, fields["label"]))]
    sets.insert(0 if is_validation else 1, quickwood.Dataset(X, **fields))
    with pytest.raises(LightGBMError, match=f"row 77 has {label}$"):
        quickwood.train({**QUIET, **params, "metric": "None"}, sets[0], 1, valid_sets=sets[1:])


def test_binary_takes_both_pairs_of_labels():
    models = [train({"objective": "binary"}, label=np.where(Y > 0, 1, low)) for low in (0, -1)]
    assert tree_text(models[0]) == tree_text(models[1])


@pytest.mark.parametrize(
    ("weight", "message"), [(np.zeros(200), "all are 0"), (1 - 2.0 * ROW, "row 77 has -1")]
)
def test_unusable_weights(weight, message, device):
    with pytest.raises(LightGBMError, match=message):
        train({"device_type": device}, label=Y, weight=weight)
    valid = quickwood.Dataset(X, Y, weight=weight)
    with pytest.raises(LightGBMError, match=message):
        quickwood.train(QUIET, quickwood.Dataset(X, Y), 1, valid_sets=[valid])


# ---- Labels that float32 would blur


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"reg_sqrt": True},
        {"objective": "l1"},
        {"objective": "huber", "alpha": 99},
        {"objective": "gamma"},
    ],
)
@pytest.mark.usefixtures("each_path")
def test_timestamps_are_told_apart(params, device):
    data = quickwood.Dataset(X, TIMES)
    params = {**QUIET, **STUMP, **params, "metric": "l1", "device_type": device}
    model = quickwood.train(params, data, 1, valid_sets=[data])
    assert_allclose(model.predict(X), TIMES, rtol=0, atol=1e-3)
    error = np.abs(model.predict(X) - TIMES).mean()
    assert model.best_score["training"]["l1"] == pytest.approx(error, abs=1e-6)


def test_timestamps_outlast_saving_subsets_refit_and_more_rounds(tmp_path):
    quickwood.Dataset(X, TIMES, params=QUIET).save_binary(tmp_path / "rows.bin")
    part = quickwood.Dataset(tmp_path / "rows.bin").subset(range(150))
    first = quickwood.train({**QUIET, **STUMP}, part, 1)
    assert_array_equal(part.get_label(), TIMES[:150])
    np.savetxt(tmp_path / "rows.csv", np.c_[TIMES + 3, X], "%.17g", ",")
    for model in (
        first.refit(X, TIMES + 3, decay_rate=0),
        train(
            STUMP, label=TIMES + 3, init_model=first.refit(X, 2 * TIMES - 1.7e9 + 3, decay_rate=0)
        ),
        train({**STUMP, "objective": squared_error}, 2, label=TIMES + 3),
        train(STUMP, x=tmp_path / "rows.csv"),
    ):
        assert_allclose(model.predict(X), TIMES + 3, rtol=0, atol=0.01)


def test_ordinary_labels_are_read_as_float32():
    assert tree_text(train({}, 3, label=Y)) == tree_text(train({}, 3, label=Y.astype("f4")))


# ---- Columns that hold weights and query ids

FRAME = pd.DataFrame(X, columns=list("abc"))
IDS = np.arange(200) // 20
WEIGHT = np.abs(Y)


@pytest.mark.parametrize("ids", [IDS, IDS / 2, IDS + 2**60, np.char.add("q", IDS.astype(str))])
def test_the_rows_of_a_query_must_be_together(ids):
    data = quickwood.Dataset(FRAME.assign(q=ids), Y, group="q", params=QUIET).construct()
    assert data.get_group().tolist() == [20] * 10
    with pytest.raises(LightGBMError, match="row 77 has the query id of row 20"):
        quickwood.Dataset(FRAME.assign(q=np.where(ROW, ids[20], ids)), Y, group="q").construct()


@pytest.mark.parametrize("dtype", ["float", "string", "object"])
def test_a_missing_query_id_is_named(dtype):
    frame = FRAME.assign(q=pd.Series(IDS).astype(dtype).mask(ROW))
    with pytest.raises(LightGBMError, match="row 77 is missing"):
        quickwood.Dataset(frame, Y, group="q").construct()


def test_scattered_query_ids_in_a_file(tmp_path):
    np.savetxt(tmp_path / "rows.csv", np.c_[Y, np.where(ROW, 1, IDS), X], "%g", ",")
    with pytest.raises(LightGBMError, match="row 77 has the query id of row 20"):
        quickwood.Dataset(tmp_path / "rows.csv", params={"group_column": 0}).construct()


@pytest.mark.parametrize("kind", ["frame", "text", "arrow", "matrix", "sparse"])
def test_columns_that_the_parameters_name_are_obeyed_in_memory(kind):
    table = FRAME.assign(w=WEIGHT, q=IDS)
    params = {**QUIET, "weight_column": "name:w", "group_column": "name:q"}
    if kind in ("text", "arrow"):
        table["q"] = "q" + table["q"].astype(str)
    if kind == "arrow":
        table = pytest.importorskip("pyarrow").Table.from_pandas(table)
    if kind in ("matrix", "sparse"):
        table, params = table.to_numpy(), {**QUIET, "weight_column": 3, "group_column": 4}
    if kind == "sparse":
        table = pytest.importorskip("scipy.sparse").csr_matrix(table)
    data, valid = quickwood.Dataset(table, Y), quickwood.Dataset(table, Y)
    model = quickwood.train(params, data, 3, valid_sets=[valid])
    expected = train({}, 3, label=Y, weight=WEIGHT).predict(X)
    assert_allclose(model.predict(table), expected)
    assert data.get_group().tolist() == valid.get_group().tolist() == [20] * 10
    error = np.average((expected - Y) ** 2, weights=WEIGHT)
    assert model.best_score["valid_0"]["l2"] == pytest.approx(error, rel=1e-5)


@pytest.mark.parametrize("ids", [2**60 + IDS.astype(np.int64), [f"q{i}" for i in IDS]])
@pytest.mark.parametrize("form", ["frame", "parts", "arrow"])
def test_query_ids_of_a_numbered_column_stay_apart(ids, form):
    table = FRAME.assign(w=WEIGHT, q=ids)
    if form == "parts":
        table = [table[:30], table[30:]]
    if form == "arrow":
        table = pytest.importorskip("pyarrow").Table.from_pandas(table)
    data = quickwood.Dataset(table, Y, params={**QUIET, "weight_column": 3, "group_column": 4})
    for dataset in data.construct(), quickwood.Dataset(table, Y, reference=data).construct():
        assert dataset.get_group().tolist() == [20] * 10
        assert_allclose(dataset.get_weight(), WEIGHT, rtol=1e-6)


def test_columns_that_the_parameters_name_are_obeyed_in_batches():
    table = FRAME.assign(w=WEIGHT, q=IDS)
    params = {**QUIET, "weight_column": "name:w", "group_column": "name:q"}
    data = quickwood.Dataset(lambda: [table[:30], table[30:]], Y, params=params).construct()
    assert data.get_group().tolist() == [20] * 10
    assert_allclose(data.get_weight(), WEIGHT, rtol=1e-6)


@pytest.mark.parametrize("x", [X, FRAME])
@pytest.mark.parametrize("column", ["name:w", 3])
def test_an_absent_weight_column_is_an_error(x, column):
    with pytest.raises(LightGBMError, match=f"weight_column is {column}, but"):
        train({"weight_column": column}, x=x, label=Y)


def test_the_label_column_of_a_frame_is_no_feature():
    model = train({"label_column": "name:y"}, x=FRAME.assign(y=Y))
    assert_array_equal(model.predict(FRAME), train({}, label=Y).predict(X))


@pytest.mark.parametrize("valid_in_batches", [False, True])
def test_a_run_names_the_weights_and_queries_of_batches(valid_in_batches):
    rng = np.random.default_rng(0)
    x, y, weights = rng.random((120, 2)), rng.integers(0, 3, 120), rng.uniform(0.5, 4, 120)
    frame = pytest.importorskip("pandas").DataFrame(x, columns=["a", "b"])
    frame = frame.assign(w=weights, q=np.arange(120) // 10)
    params = {**QUIET, "objective": "lambdarank", "device_type": "cpu"}
    plain = quickwood.Dataset(x, y, weight=weights, group=[10] * 12)
    expected = quickwood.train(params, plain, 2, [plain])

    def batches():
        return [frame[:55], frame[55:]]

    data = quickwood.Dataset(batches, y)
    valid = data.create_valid(batches if valid_in_batches else frame, y)
    params |= {"weight_column": "name:w", "group_column": "name:q"}
    model = quickwood.train(params, data, 2, [valid])
    np.testing.assert_array_equal(model.predict(frame), expected.predict(x))
    assert model.best_score["valid_0"] == expected.best_score["training"]
    with pytest.raises(LightGBMError, match="weight_column"):
        quickwood.train(params | {"weight_column": "name:a"}, data, 1)


@pytest.mark.parametrize("source", ["frame", "matrix", "batches"])
def test_a_model_to_continue_or_refit_names_the_weights(source):
    rng = np.random.default_rng(0)
    x, y, weights = rng.random((120, 2)), rng.random(120), rng.uniform(0.1, 4, 120)
    frame = pytest.importorskip("pandas").DataFrame(x, columns=["a", "b"]).assign(w=weights)
    params = {**QUIET, "device_type": "cpu"}
    base = quickwood.train(params | {"weight_column": "name:w"}, quickwood.Dataset(frame, y), 2)
    data = {"frame": frame, "matrix": frame.to_numpy(), "batches": lambda: [frame[:50], frame[50:]]}
    plain = frame[["a", "b"]]

    def later(table, weight=None):
        dataset = quickwood.Dataset(table, y, weight=weight)
        continued = quickwood.train(params, dataset, 2, init_model=base)
        return [model.predict(plain) for model in (continued, base.refit(table, y, weight=weight))]

    assert_array_equal(later(data[source]), later(plain, weights))
    assert_array_equal(later(data[source], np.ones(120)), later(plain))


@pytest.mark.parametrize("form", ["ms", "zoned", "arrow", "list", "duration", "column"])
def test_labels_that_are_times_are_seconds(form):
    pandas, arrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    seconds = 1_700_000_000.0 + np.arange(60)
    frame = pandas.DataFrame({"x": np.arange(60)})

    def given(times):
        label = {
            "ms": lambda: times.to_numpy("M8[ms]"),
            "zoned": lambda: times.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
            "arrow": lambda: arrow.array(times),
            "list": lambda: times.tolist(),
            "duration": lambda: times - pandas.Timestamp(0),
            "column": lambda: "y",
        }[form]()
        return frame.assign(y=times) if form == "column" else frame, label

    times = pandas.Series(pandas.to_datetime(seconds, unit="s"))
    assert_array_equal(quickwood.Dataset(*given(times)).construct().get_label(), seconds)
    model = quickwood.LGBMRegressor(n_estimators=1, **QUIET).fit(*given(times))
    assert np.mean(model.predict(frame)) == pytest.approx(seconds.mean(), abs=0.01)
    with pytest.raises(LightGBMError, match="row 7"):
        quickwood.train(QUIET, quickwood.Dataset(*given(times.mask(frame.x == 7))), 1)
