"""Values go by value, whatever their type, and a bare matrix holds codes."""

import csv
import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from device_producers import InterfaceArray, SparseMatrix
from matching import PARAMS, Refusal, as_lightgbm_writes_it, fit, in_polars, reloaded, shops
from numpy.testing import assert_allclose, assert_array_equal

import quickwood
from quickwood._input._device import to_host

DAYS = pd.to_datetime(["1969-12-31", "2024-02-29", "2024-03-01"])


@pytest.fixture(params=[reloaded, as_lightgbm_writes_it])
def model_of(request):
    return lambda levels, **options: request.param(fit(*shops(levels, **options), rounds=8))


def predicted(model, shop):
    return model.predict(pd.DataFrame({"shop": shop, "area": 0.0})).round(2).tolist()


@pytest.mark.parametrize(
    ("levels", "given"),
    [
        ([10, 20, 30], [10, 20, 30]),
        ([1, 2, 3], [1.0, 2.0, 3.0]),
        ([10, 20, 30], ["10", " 20", "30.0"]),
        (["1010", "2020", "03030"], [1010, 2020, 3030]),
        (["1010", "2020", "3+"], ["1010.0", "2020", "3+"]),
        ([False, True], [0, 1]),
        ([0, 1], [False, True]),
        ([False, True], ["FALSE", "True"]),
        (["False", "True"], [False, True]),
        ([0.1, 0.2, 0.7], np.float32([0.1, 0.2, 0.7])),
        (np.float32([0.1, 0.2, 0.7]), [0.1, 0.2, 0.7]),
        ([0.1, 0.25], [decimal.Decimal("0.10"), decimal.Decimal("0.25")]),
        ([2**62, 2**62 + 1], [str(2**62), str(2**62 + 1)]),
        ([str(2**62), str(2**62 + 1)], [2**62, 2**62 + 1]),
        (DAYS, DAYS.date),
        (DAYS, DAYS.strftime("%Y-%m-%d")),
        (DAYS.strftime("%Y-%m-%d"), DAYS),
    ],
)
def test_levels_match_in_any_type(model_of, levels, given):
    model, expected = model_of(levels), list(range(1, len(levels) + 1))
    frame = pd.DataFrame({"shop": given, "area": 0.0})
    for table in frame, frame.astype({"shop": "category"}), frame.astype(object):
        assert model.predict(table).round(2).tolist() == expected
    for table in (
        pa.table(frame),
        *in_polars(frame),
        pa.table(frame.astype({"shop": "category"})),
    ):
        assert model.predict(table).round(2).tolist() == expected


def test_new_levels_are_missing(model_of):
    assert predicted(model_of([10, 20]), [1, 15, 20]) == [0, 0, 2]
    assert predicted(model_of([10, 20]), ["other", "20"]) == [0, 2]
    assert predicted(model_of(["7", "1.1"]), ["007", "1.10", "x"]) == [0, 0, 0]
    assert predicted(model_of(["a", "b"]), [np.nan, np.nan]) == [0, 0]


@pytest.mark.parametrize(
    ("levels", "given"),
    [
        ([10, 20], ["a", "b"]),
        ([10, 20], DAYS),
        ([10, 20], [True, False]),
        ([0.5, 1.5], [0, 1]),
        (["a", "b"], [0.5, 1.5]),
        (["a", "b"], [True, False]),
        (["a", "b"], pd.Categorical([0, 1])),
        (DAYS, ["a", "b"]),
    ],
)
def test_a_type_that_can_match_no_level_is_refused(model_of, levels, given):
    with pytest.raises(Refusal, match=r"\(shop\).*can match none of its levels"):
        predicted(model_of(levels), given)


def test_integers_are_the_codes_of_words(model_of):
    assert predicted(model_of(["a", "b"]), [0, 1, -1, 2, None]) == [1, 2, 0, 0, 0]


def test_levels_that_print_alike_stay_distinct(model_of):
    frame, y = shops([7, "7", 8, "none"])
    model = model_of([7, "7", 8, "none"])
    assert model.pandas_categorical == [[7, "7", 8, "none"]]
    assert_allclose(model.predict(frame), y, atol=0.01)
    assert predicted(model, ["8"]) == [3]
    with pytest.raises(Refusal, match=r"\(shop\).*more than one of the levels"):
        predicted(model_of(["01", "1"]), [1])


def test_numbers_arrive_as_categories_or_text(tmp_path):
    frame, y = (part[1::5] for part in shops([2019, 2020, 2021]))
    frame, y = frame[y > 0], y[y > 0]
    plain = frame.astype({"shop": int})
    model = fit(pd.concat([plain] * 3), np.tile(y, 3))
    plain.to_parquet(tmp_path / "sales", partition_cols=["shop"])
    assert_allclose(np.sort(model.predict(tmp_path / "sales")), np.sort(y), atol=0.01)
    for table in frame, plain.astype(str):
        assert_allclose(model.predict(table), y, atol=0.01)
    with pytest.raises(Refusal, match=r'\(shop\): Row 1: "next" is not a number'):
        predicted(model, ["2019", "next"])
    with pytest.raises(Refusal, match=r"\(shop\).*dates or times, but held numbers"):
        predicted(model, DAYS)


MATRICES = [np.array, np.ma.masked_array, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix]


@pytest.mark.parametrize("form", MATRICES)
def test_a_matrix_holds_codes_or_levels_that_are_no_codes(model_of, form):
    def predict(levels, values):
        return (
            model_of(levels).predict(form(np.c_[np.zeros(len(values)), values])).round(2).tolist()
        )

    assert predict([10, 20, 30], [0, 2, -1, 3, 10, 30, 15]) == [1, 3, 0, 0, 1, 3, 0]
    assert predict(["1010", "2020"], [1, 1010]) == [2, 1]
    assert predict([1, 2, 3], [0, 1, 2, -1, 4]) == [1, 2, 3, 0, 0]
    with pytest.raises(Refusal, match=r"\(shop\): Row 1: 3 is one of its levels"):
        predict([1, 2, 3], [1, 3])


def test_unseen_codes_of_ordered_levels_are_missing():
    model = fit(*shops(["low", "mid", "top"], ordered=True), rounds=8)
    assert model.predict(np.c_[np.zeros(3), [-1, 2, 3]]).round(2).tolist() == [0, 3, 0]


def test_validation_and_continued_training_match_values_too(model_of):
    frame, y = shops(["1010", "2020", "3030"])
    retyped, base = frame.astype({"shop": float}), model_of(["1010", "2020", "3030"])
    runs = [
        quickwood.train(
            PARAMS, quickwood.Dataset(t, y * y), 3, [quickwood.Dataset(t, y)], init_model=base
        )
        for t in (frame, retyped, retyped.to_numpy())
    ]
    for run in runs[1:]:
        assert run.best_score == runs[0].best_score
        assert_array_equal(run.predict(frame), runs[0].predict(frame))


@pytest.mark.parametrize("named", ["auto", ["k"], ["k", "town", "zip"]])
def test_the_lists_of_lightgbm_find_their_columns(named, tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    k, grade, town, code = rng.integers(0, [[3], [3], [4], [4]], (4, 600))
    frame = pd.DataFrame(
        {
            "k": k,
            "same": pd.Categorical(["x"] * 600),
            "grade": pd.Categorical.from_codes(grade, [30, 20, 10], ordered=True),
            "floor area": rng.normal(size=600),
            "town": pd.Categorical.from_codes(town, list("dbca")),
            "zip": pd.Categorical.from_codes(code, [1010, 2020, 3030, 4040]),
        }
    )
    y = k + 3 * grade + 9 * (town % 2) + 20 * (code % 2) + frame["floor area"]
    theirs = lightgbm.train(PARAMS, lightgbm.Dataset(frame, y, categorical_feature=named), 5)
    ours, expected = quickwood.Booster(model_str=theirs.model_to_string()), theirs.predict(frame)
    plain = frame.astype({"zip": int, "town": str, "same": str})
    for table in frame, plain.iloc[:, ::-1], *in_polars(plain):
        assert_allclose(ours.predict(table), expected, atol=1e-9)


def test_a_lightgbm_model_predicts_from_its_own_csv_file(tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    frame, y = shops(["cafe", "bar", "pub"])
    theirs = lightgbm.train(PARAMS, lightgbm.Dataset(frame, y), 5)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    ours = quickwood.Booster(model_str=theirs.model_to_string())
    assert_allclose(
        ours.predict(tmp_path / "rows.csv", data_has_header=True), theirs.predict(frame)
    )


def test_a_model_that_lost_its_levels_refuses_words():
    frame, y = shops(list("abc"))
    text = as_lightgbm_writes_it(fit(frame, y)).model_to_string()
    with pytest.raises(Refusal, match=r"\(shop\).*is not a number"):
        quickwood.Booster(model_str=text[: text.index("pandas_categorical")]).predict(frame)


def test_times_are_the_same_numbers_in_every_form():
    days = pd.Series(pd.date_range("2020-01-01", periods=200))
    seconds = (days - pd.Timestamp(0)).dt.total_seconds()
    y = np.sqrt(np.arange(200.0))
    expected = fit(seconds.to_frame("day"), y).predict(seconds.to_frame("day"))
    forms = [
        *(days, days.dt.as_unit("ns"), days.dt.as_unit("s"), days.dt.date, days.dt.to_period("D")),
        *(days.astype(str), days.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        *(days.dt.date.astype(pd.ArrowDtype(pa.date32())), days.astype("timestamp[ms][pyarrow]")),
    ]
    tables = [form.to_frame("day") for form in forms]
    tables += [pa.table(tables[3]), *in_polars(tables[6]), seconds.to_frame("day")]
    for model in [reloaded(fit(table, y)) for table in tables]:
        for table in [*tables, tables[0].astype("category")]:
            assert_array_equal(model.predict(table), expected)
    with pytest.raises(Refusal, match=r"\(day\).*held dates or times"):
        fit(tables[0], y).predict(pd.DataFrame({"day": [20200101]}))


def test_durations_times_of_day_and_missing_times():
    spans = pd.Series(pd.to_timedelta([*range(0, 6000, 60), *[None] * 20], "s"))
    y = spans.dt.total_seconds().fillna(-5000) // 1000
    model = fit(spans.to_frame("t"), y, {"min_data_in_bin": 1}, rounds=8)
    clock = [
        None if pd.isna(s) else (datetime.datetime.min + s.to_pytimedelta()).time() for s in spans
    ]
    for table in spans.to_frame("t"), pa.table({"t": clock}), pd.DataFrame({"t": clock}):
        assert_allclose(model.predict(table), y, atol=0.01)
        assert '"duration": true' in fit(table, y).model_to_string()
    assert '"duration": true' in reloaded(fit(spans.astype(str).to_frame("t"), y)).model_to_string()
    assert '"duration"' not in fit((spans + pd.Timestamp(0)).to_frame("t"), y).model_to_string()


def test_dates_that_are_named_categorical_are_levels():
    frame, y = shops(DAYS)
    plain = frame.astype({"shop": DAYS.dtype})
    model = fit(plain, y, rounds=8, categorical_feature=["shop"])
    assert model.pandas_categorical == [[str(day) for day in DAYS]]
    assert_allclose(model.predict(frame), y, atol=0.01)


@pytest.mark.gpu
def test_a_matrix_on_a_gpu_is_read_as_on_the_host():
    model, X = fit(*shops([10, 20, 30]), rounds=8), np.c_[np.zeros(4), [0, 20, -1, 30]]
    for data in InterfaceArray(X), SparseMatrix(scipy.sparse.csc_matrix(X), InterfaceArray):
        assert to_host(model.predict(data), "The result").round(2).tolist() == [1, 2, 0, 3]


def test_a_level_typed_otherwise_is_found(model_of, tmp_path):
    model = model_of(["Paris", "Zürich", "Москва", "Na", "Acme Inc."])
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "Paris")
    typed = [
        "PARIS",
        "paris.",
        wide,
        "ZU\u0308RICH",
        "Москва".upper(),
        "acme inc",
        "NA",
        "Pari",
        "Paris...",
    ]
    expected = [1, 1, 1, 2, 3, 5, 0, 0, 0]
    assert predicted(model, typed) == predicted(model, pd.Categorical(typed)) == expected
    for table in in_polars(pd.DataFrame({"shop": typed, "area": 0.0})):
        assert_allclose(model.predict(table), expected, atol=0.01)
    pd.DataFrame({"area": 0, "shop": typed}).to_csv(path := tmp_path / "rows.csv", index=False)
    assert_allclose(model.predict(path, data_has_header=True), expected, atol=0.01)


def test_levels_that_differ_in_case_stay_distinct(model_of):
    assert predicted(model_of(["aB", "Ab", "c"]), ["aB", "Ab", "AB", "C"]) == [1, 2, 0, 3]


def test_an_identifier_is_matched_as_it_is_spelt():
    ids = ["Big"] * 30 + ["BIG"] + [f"id{i}x" for i in range(60)]
    frame, y = pd.DataFrame({"id": ids}), np.equal(ids, "Big") * 1.0
    assert_allclose(reloaded(fit(frame, y)).predict(frame), y, atol=0.01)


@pytest.mark.parametrize("levels", [["a", "b", "c"], [2, 7, 5000], ["2", "7", "x"]])
def test_a_long_column_of_integers_is_read_as_a_short_one(model_of, levels):
    model, values = model_of(levels), [0, 1, 2, 3, 7, -1, 5000, None]
    short = predicted(model, pd.array(values, "Int64"))
    assert len(set(short)) >= 3
    assert predicted(model, pd.array(values * 50, "Int64")) == short * 50


@pytest.mark.parametrize(
    "levels", [["a", "a ", " a", "b"], [" a", "b  "], [" ", "a"], ["NA ", "a"]]
)
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
def test_blanks_that_a_frame_had_are_found_in_its_file(levels, quoting, tmp_path):
    frame, y = shops(levels)
    model, path = fit(frame, y, rounds=8), tmp_path / "rows.csv"
    frame.assign(y=y)[["y", *frame]].to_csv(path, index=False, quoting=quoting)
    assert_allclose(model.predict(path, data_has_header=True), y, atol=0.01)
    for data in frame, path:
        valid = [quickwood.Dataset(data, y)]
        params = PARAMS | {"header": True}
        run = quickwood.train(params, quickwood.Dataset(data, 2 * y), 8, valid, init_model=model)
        assert_allclose(run.predict(frame), 2 * y, atol=0.02)
        assert run.best_score["valid_0"]["l2"] == pytest.approx(np.mean(y * y), abs=0.05)


@pytest.mark.parametrize("levels", [["a", "a ", " a", "b"], [" ", "a", " NA"], ["a\r\nb", "c\xa0"]])
def test_blanks_that_a_file_lost_are_passed_over_in_its_frame(levels, tmp_path):
    frame, y = shops(levels)
    frame.assign(y=y)[["y", *frame]].to_csv(path := tmp_path / "rows.csv", index=False)
    model = fit(path, params={"header": True})
    expected = model.predict(path, data_has_header=True)
    assert len(set(expected)) > 1
    assert_array_equal(model.predict(frame), expected)


def test_a_text_that_could_be_either_of_two_padded_levels_is_refused(model_of):
    assert predicted(model_of([" a", "a ", "b "]), ["a ", " a", "b"]) == [2, 1, 3]
    with pytest.raises(Refusal, match=r"\(shop\).*more than one of the levels"):
        predicted(model_of([" a", "a ", "b "]), ["a"])


def test_a_space_after_each_comma_is_passed_over_in_pandas_too(tmp_path):
    (path := tmp_path / "rows.csv").write_text("y,job\n" + "0, A\n10, B\n" * 9)
    model = fit(path, params={"header": True})
    assert_allclose(model.predict(pd.read_csv(path)[["job"]]), [0, 10] * 9, atol=1e-6)


@pytest.mark.parametrize("kind", ["string", "string_view", "pandas"])
def test_a_long_column_of_texts_is_read_as_a_short_one(kind):
    ends = [f"the same start {i} the same end" for i in range(4)]
    levels = ["", "a", "aa", "aba", "aaa", "aaaa", "aaaaa", "a" * 8, "a" * 9, "b ", " b", *ends]
    model = fit(*shops(levels), rounds=8)

    def table(texts):
        if kind == "pandas":
            return pd.DataFrame({"shop": pd.array(texts, "string[pyarrow]"), "area": 0.0})
        return pa.table({"shop": pa.array(texts, kind), "area": np.zeros(len(texts))})

    texts = [*levels, None, "new", "AA"]
    expected = model.predict(table(texts))
    assert len(set(expected.round(2))) > len(levels)
    assert_array_equal(model.predict(table(texts * 1000)), np.tile(expected, 1000))
    with pytest.raises(Refusal, match=r'\(shop\): Row 18000: "b" could be more than one'):
        model.predict(table(texts * 1000 + ["b"] * 1000))
