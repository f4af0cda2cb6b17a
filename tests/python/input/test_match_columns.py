"""Columns go by name, in predicting, validation, continued training and refit."""

import pickle
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matching import PARAMS, Refusal, as_lightgbm_writes_it, fit, numbers, polars, reloaded
from numpy.testing import assert_array_equal

import quickwood

FRAME, Y = numbers()
MOVED = FRAME[["c", "a", "b"]].assign(tags=[[1]] * len(Y), note="x")


@pytest.fixture(params=["pandas", "polars", "arrow", "parquet", "batches"])
def sent(request, tmp_path):
    def send(frame):
        if request.param == "polars":
            return polars().from_pandas(frame)
        frame.to_parquet(tmp_path / "rows.parquet")
        return {
            "pandas": frame,
            "arrow": pa.table(frame),
            "parquet": tmp_path / "rows.parquet",
            "batches": lambda: [frame[:70], frame[70:].iloc[:, ::-1]],
        }[request.param]

    return send


def all_uses(model, data):
    """What predicting, a validation set, continued training and refit make of the data."""
    valid = [quickwood.Dataset(data, Y)]
    scored = quickwood.train(PARAMS, quickwood.Dataset(FRAME, Y), 2, valid_sets=valid)
    continued = quickwood.train(PARAMS, quickwood.Dataset(data, -Y), 2, init_model=model)
    assert continued.feature_name() == list("abc")
    predictions = [m.predict(FRAME) for m in (continued, model.refit(data, -Y))]
    return [*model.predict(data), scored.best_score["valid_0"]["l2"], *np.ravel(predictions)]


def test_moved_and_extra_columns_change_nothing(sent):
    model = fit(FRAME, Y)
    assert_array_equal(all_uses(model, sent(MOVED)), all_uses(model, FRAME))


def test_an_absent_column_is_named(sent):
    model, data = fit(FRAME, Y), sent(FRAME.rename(columns={"a": "row_id"}))
    for use in (
        lambda: model.predict(data),
        lambda: model.refit(data, Y),
        lambda: quickwood.Dataset(data, Y, quickwood.Dataset(FRAME, Y)).construct(),
        lambda: quickwood.train(PARAMS, quickwood.Dataset(data, Y), 1, init_model=model),
    ):
        with pytest.raises(Refusal, match='no feature "a"'):
            use()


def test_a_column_without_splits_is_needed_only_to_train():
    step = 1.0 * (FRAME.a > 0)
    model = fit(FRAME, step, {"num_leaves": 2}, rounds=1)
    assert_array_equal(model.predict(FRAME[["a"]]), model.predict(FRAME))
    refitted = model.refit(FRAME[["a"]], 2 * step).predict(FRAME)
    assert_array_equal(refitted, model.refit(FRAME, 2 * step).predict(FRAME))
    with pytest.raises(Refusal, match='no feature "b"'):
        quickwood.train(PARAMS, quickwood.Dataset(FRAME[["a"]], step), 1, init_model=model)


def test_an_ignored_column_need_not_be_there_and_stays_ignored():
    frame = FRAME.assign(tags=[[1]] * len(Y), id=Y)
    model = reloaded(fit(frame, Y, {"ignore_column": "name:tags,id"}))
    assert_array_equal(model.predict(FRAME), fit(FRAME, Y).predict(FRAME))
    continued = quickwood.train(PARAMS, quickwood.Dataset(frame, Y), 2, init_model=model)
    assert list(continued.feature_importance()[3:]) == [0, 0]


def test_columns_go_by_position_only_where_a_side_has_no_names():
    named, unnamed = fit(FRAME, Y), fit(FRAME.to_numpy(), Y)
    expected = named.predict(FRAME)
    for names in (
        [0, 1, 2],
        ["Column_0", "Column_1", "Column_2"],
        ["column_1", "column_2", "column_3"],
    ):
        assert_array_equal(named.predict(FRAME.set_axis(names, axis=1)), expected)
    assert_array_equal(unnamed.predict(FRAME), expected)
    with pytest.raises(Refusal, match="pass a matrix"):
        named.predict(FRAME.set_axis(list("xyz"), axis=1))
    with pytest.raises(Refusal, match="number of features"):
        unnamed.predict(FRAME.assign(d=1))


def test_numbered_columns_that_have_moved_are_found():
    frame = FRAME.set_axis([0, 1, 2], axis=1)
    model = fit(frame, Y)
    assert_array_equal(model.predict(frame[[2, 0, 1]]), model.predict(frame))


@pytest.mark.parametrize("given", [list("xyz"), list("bca")])
def test_a_renamed_model_answers_to_both_names(given):
    dataset = pickle.loads(
        pickle.dumps(quickwood.Dataset(FRAME, Y, feature_name=given, params=PARAMS).construct())
    )
    model, expected = reloaded(quickwood.train(PARAMS, dataset, 4)), fit(FRAME, Y).predict(FRAME)
    assert model.feature_name() == given
    for frame in FRAME, MOVED, FRAME.set_axis(given, axis=1):
        assert_array_equal(model.predict(frame), expected)


def test_feature_name_places_the_columns_of_data_that_continues_a_model():
    model = fit(FRAME, Y)
    expected = quickwood.train(PARAMS, quickwood.Dataset(FRAME, -Y), 2, init_model=model)
    moved = FRAME[["c", "a", "b"]]
    for data in moved.to_numpy(), moved.set_axis(list("xyz"), axis=1):
        dataset = quickwood.Dataset(data, -Y, feature_name=list("cab"))
        continued = quickwood.train(PARAMS, dataset, 2, init_model=model)
        assert_array_equal(continued.predict(FRAME), expected.predict(FRAME))


def test_case_blanks_and_underscores():
    frame, y = numbers(["floor area", "Цена", "größe, m"])
    model = fit(frame, y)
    alike = frame.set_axis([" Floor_Area ", "цена", "GRÖßE, M"], axis=1)
    for each in model, as_lightgbm_writes_it(model):
        for table in frame, alike:
            assert_array_equal(each.predict(table.iloc[:, ::-1]), model.predict(frame))


def test_names_that_are_alike_are_not_guessed():
    frame, y = numbers(["ab", "AB", "c"])
    model = fit(frame, y)
    assert_array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(frame))
    with pytest.raises(Refusal, match='no feature "ab"'):
        model.predict(frame[["AB", "c"]])
    with pytest.raises(Refusal, match='ambiguous which column is the feature "ab"'):
        model.predict(frame.set_axis(["Ab", "aB", "c"], axis=1))
    with pytest.raises(Refusal, match='ambiguous which column is the feature "c"'):
        model.predict(pd.concat([frame, -frame[["c"]]], axis=1))


def test_a_mask_names_categorical_features():
    X = np.random.default_rng(8).integers(0, [40, 40, 4], (200, 3))
    model = fit(X, X[:, 2] % 2 * 9 + X[:, 0], categorical_feature=[False, False, True])
    infos = model.dump_model()["feature_infos"].values()
    assert [bool(info["values"]) for info in infos] == [False, False, True]
    with pytest.raises(ValueError, match="one boolean for each feature"):
        fit(X, X[:, 0], categorical_feature=np.array([False, True]))


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, lambda x: lambda: [x[:70], x[70:]]])
def test_feature_name_places_the_columns_of_a_refit(form, has_names):
    frame, y = numbers()
    model = fit(frame if has_names else frame.to_numpy(), y)
    order = [2, 0, 1]
    names = [model.feature_name()[i] for i in order]
    moved = model.refit(form(frame.to_numpy()[:, order]), -y, 0, feature_name=names)
    assert_array_equal(moved.predict(frame), model.refit(frame, -y, 0).predict(frame))


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("has_names", [True, False])
def test_feature_name_places_the_columns_of_a_refit_from_a_file(has_names, has_header, tmp_path):
    model, path = fit(FRAME if has_names else FRAME.to_numpy(), Y), tmp_path / "rows.csv"
    order = [2, 0, 1]
    names = [model.feature_name()[i] for i in order]
    rows = pd.DataFrame(np.c_[-Y, FRAME.to_numpy()[:, order]], columns=["y", "p", "q", "r"])
    rows.to_csv(path, index=False, header=has_header)
    moved = model.refit(path, -Y, 0, feature_name=names, dataset_params={"header": has_header})
    assert_array_equal(moved.predict(FRAME), model.refit(FRAME, -Y, 0).predict(FRAME))
    assert moved.feature_name() == model.feature_name()


@pytest.mark.parametrize("is_libsvm", [False, True])
def test_feature_name_places_the_columns_of_a_file_in_training_too(is_libsvm, tmp_path):
    def run(data, names):
        sets = [quickwood.Dataset(data, -Y, feature_name=names) for _ in range(2)]
        continued = quickwood.train(PARAMS, sets[0], 2, sets[1:], init_model=model)
        refitted = model.refit(data, -Y, 0, feature_name=names)
        score = continued.best_score["valid_0"]["l2"]
        return [score, *continued.predict(FRAME), *refitted.predict(FRAME)]

    model, path = fit(FRAME, Y), tmp_path / "rows.txt"
    row = "0 0:{} 1:{} 2:{}\n" if is_libsvm else "0,{},{},{}\n"
    path.write_text("".join(row.format(*values) for values in FRAME[list("cab")].to_numpy()))
    assert_array_equal(run(path, list("cab")), run(FRAME, "auto"))


def test_names_with_spaces_are_found_in_parquet_by_a_lightgbm_model(tmp_path):
    frame, y = numbers(["floor area", "year built", "lot size"])
    model = as_lightgbm_writes_it(fit(frame, y))
    frame.iloc[:, ::-1].to_parquet(tmp_path / "new.parquet")
    expected = model.predict(frame, validate_features=True)
    assert_array_equal(model.predict(tmp_path / "new.parquet"), expected)


@pytest.mark.parametrize("form", ["series", "tuples", "tuples without pandas"])
def test_a_list_of_rows_with_names_goes_by_them(form, monkeypatch):
    frame, y = numbers()
    model, moved = fit(frame, y), frame.assign(d=0.0)[["c", "d", "a", "b"]]
    estimator = quickwood.LGBMRegressor(n_estimators=2, verbose=-1).fit(frame, y)
    expected = model.predict(frame)
    rows = [row for _, row in moved.iterrows()] if form == "series" else [*moved.itertuples()]
    if form == "series":
        rows[3] = rows[3][::-1]
    assert_array_equal(estimator.predict(rows), estimator.predict(frame))
    if form == "tuples without pandas":
        monkeypatch.delitem(sys.modules, "pandas")
    assert_array_equal(model.predict(rows), expected)
    with pytest.raises(ValueError, match="Row 1 has the columns"):
        model.predict([rows[0], [0.0] * len(rows[0])])
