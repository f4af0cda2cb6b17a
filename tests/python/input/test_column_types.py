"""What training makes of a table's columns, and what a model keeps of their levels."""

import pickle
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from device_producers import InterfaceArray, SparseMatrix
from matching import PARAMS, Refusal, fit, in_polars, polars, reloaded, shops
from numpy.testing import assert_allclose, assert_array_equal

import quickwood

VALUES = np.random.default_rng(0).permutation(600) * 1.25
PLAIN = pd.DataFrame({"x": VALUES})


@pytest.mark.parametrize("form", ["{}", "{:.2f} kg", "USD {:.2f}", "${:,.2f}"])
def test_strings_that_are_numbers_are_read_as_numbers(form):
    frame = pd.DataFrame({"x": ["n/a", None, *map(form.format, VALUES[2:])]})
    plain = PLAIN.assign(x=[np.nan, np.nan, *VALUES[2:]])
    expected = fit(plain, VALUES).predict(plain)
    for table in frame, *in_polars(frame), lambda: [frame[:100], frame[100:]]:
        model = reloaded(fit(table, VALUES))
        assert model.pandas_categorical == []
        assert_array_equal(model.predict(table), expected)
        assert_array_equal(model.predict(plain), expected)


def test_a_stray_word_or_unit_among_numbers_is_refused():
    amounts = pd.DataFrame({"x": [f"{value} kg" for value in VALUES]})
    with pytest.raises(Refusal, match=r'\(x\).*"3 lb" does not have the unit'):
        fit(amounts, VALUES).predict(pd.DataFrame({"x": ["3 lb"]}))
    mixed = pd.DataFrame({"x": [f"{i} {'kg' if i % 2 else 'lb'}" for i in range(200)]})
    with pytest.raises(Refusal, match=r"\(x\).* does not have the unit"):
        fit(mixed, VALUES[:200])
    stray = pd.DataFrame({"x": ["ask", *map(str, VALUES[1:])]})
    with pytest.raises(Refusal, match=r'\(x\).*"ask" is not a number'):
        fit(stray, VALUES)
    quickwood.Dataset(stray, VALUES, categorical_feature=["x"], params=PARAMS).construct()


@pytest.mark.parametrize("levels", [["1010", "2020"], ["1.1", "1.10"], ["-", "?", "NA", "None"]])
def test_a_few_codes_held_as_strings_are_levels(levels):
    frame, y = shops(levels)
    model = fit(frame.astype({"shop": object}), y, rounds=8)
    assert model.pandas_categorical == [levels]
    assert_allclose(model.predict(frame), y, atol=0.01)


def test_naming_one_category_leaves_text_categorical():
    frame, y = shops(list("abcd"))
    frame = frame.astype({"shop": object}).assign(k=np.arange(len(y)) % 3)
    root = fit(frame, y % 2, categorical_feature=["k"]).dump_model()["tree_info"][0]
    assert root["tree_structure"]["decision_type"] == "=="


@pytest.mark.parametrize("code", [-20, 4e9, 0.5])
def test_numbers_that_are_no_codes_are_refused(code):
    with pytest.raises(Refusal, match=r"\(x\): It is categorical, but .* is no category code"):
        fit(pd.DataFrame({"x": [code, 1, 2] * 20}), VALUES[:60], categorical_feature=["x"])


@pytest.mark.parametrize("code", [-20, 4e9, 0.5, np.inf])
@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        lambda x: pd.DataFrame(x).astype({0: "float32"}),
        scipy.sparse.csc_matrix,
        lambda x: lambda: np.array_split(x, 3),
        pytest.param(InterfaceArray, marks=pytest.mark.gpu),
        pytest.param(lambda x: SparseMatrix(scipy.sparse.csr_matrix(x)), marks=pytest.mark.gpu),
    ],
)
def test_what_is_no_code_is_refused_outside_the_sample_too(form, code):
    def build():
        params = {"bin_construct_sample_cnt": 20, "verbose": -1}
        quickwood.Dataset(form(x), categorical_feature=[1, 3], params=params).construct()

    x = np.tile([[0.5, 1, -7.5, 2], [1.5, -1, 4e9, np.nan]], (100, 1))
    build()
    x[150, 3] = code
    with pytest.raises(Refusal, match=r"Column 3 .* the value of row 150 is no category code"):
        build()


def test_huge_codes_are_refused_before_training(device):
    frame = pd.DataFrame({"x": 2_000_000_000 + np.arange(60) % 3})
    dataset = quickwood.Dataset(frame, categorical_feature=["x"], params={"device_type": device})
    with pytest.raises(Refusal, match=r"\(x\).* has category codes as large as 200000000"):
        dataset.construct()


def test_a_model_file_that_large_codes_would_swell_is_refused():
    codes = 200_000_000 + np.arange(60) % 3
    frame, slowly = pd.DataFrame({"x": codes}), {"learning_rate": 0.1}
    model = fit(frame, codes % 3, slowly, 12, categorical_feature=["x"])
    with pytest.raises(Refusal, match=r"\(x\) has category codes as large as 20000000"):
        model.model_to_string()


def test_string_views_in_pandas():
    frame, y = shops(list("abc"))
    views = pa.chunked_array(
        [pa.array(frame.shop.astype(object), pa.string_view(), from_pandas=True)]
    )
    viewed = frame.assign(shop=pd.arrays.ArrowExtensionArray(views))
    assert_allclose(fit(viewed, y, rounds=8).predict(viewed), y, atol=0.01)


def test_old_libraries_are_named(monkeypatch):
    pl = polars()
    for name in "__arrow_c_stream__", "__arrow_c_array__":
        monkeypatch.delattr(pl.DataFrame, name, raising=False)
    monkeypatch.setattr("narwhals.DataFrame.to_arrow", lambda self: object())
    with pytest.raises(TypeError, match="pyarrow 14 or later"):
        fit(pl.DataFrame({"x": VALUES}), VALUES)
    monkeypatch.delattr(pl.LazyFrame, "collect_batches")
    with pytest.raises(TypeError, match=r"Polars 1\.34 or later"):
        fit(pl.LazyFrame({"x": VALUES}), VALUES)


def customers():
    """Three customers come often, two of whom spend much, and all the others come once."""
    number = np.r_[np.arange(450), np.repeat([100.5, 200.5, 300.5], 50)]
    email = [f"person{n}@example.org" for n in number]
    frame = pd.DataFrame({"email": email, "town": list("abc") * 200})
    return frame, np.isin(number, [100.5, 200.5]) * 10.0 + np.arange(600) % 3


def addresses(model):
    saved = model.model_to_string() + str(model.dump_model()) + str(pickle.dumps(model))
    return set(re.findall(r"person([\d.]+)@", saved + str(model.pandas_categorical)))


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("ignored", [False, True])
def test_a_model_keeps_only_the_identifiers_that_it_names(dtype, ignored):
    lightgbm = pytest.importorskip("lightgbm")
    frame, y = customers()
    params = {"ignore_column": "name:email"} if ignored else {"min_data_in_bin": 1}
    dataset = quickwood.Dataset(frame.astype(dtype), y, params=params)
    model = quickwood.train({**PARAMS, **params}, dataset, 2, keep_training_booster=True)
    assert addresses(model) <= (set() if ignored else {"100.5", "200.5", "300.5"})
    expected = model.predict(frame)
    assert ignored or np.abs(expected - y).max() < 0.01
    theirs = lightgbm.Booster(model_str=model.model_to_string())
    assert_allclose(theirs.predict(frame.astype("category")), expected, atol=1e-12)
    assert_array_equal(reloaded(model).predict(frame), expected)
    codes = frame.astype("category").apply(lambda column: column.cat.codes).to_numpy()
    assert_array_equal(reloaded(model).predict(codes), expected)
    for data in dataset, quickwood.Dataset(frame, y):
        continued = quickwood.train(PARAMS, data, 1, init_model=reloaded(model))
        assert addresses(continued) <= {"100.5", "200.5", "300.5"}


@pytest.mark.parametrize(("count", "rest"), [(1, None), (8, None), (3, "unknown"), (8, "unknown")])
def test_a_few_identifiers_are_left_out_too(count, rest):
    frame = pd.DataFrame({"email": [f"user{i}@example.com" for i in range(count)] + [rest] * 40})
    model = fit(frame, np.arange(len(frame)) == 0, {"min_data_in_bin": 1, "min_data_in_leaf": 1})
    assert "example.com" not in model.model_to_string()
    assert_array_equal(reloaded(model).predict(frame), model.predict(frame))


def test_identifiers_of_a_file_or_a_saved_dataset_are_left_out_too(tmp_path):
    frame, y = (part[:450] for part in customers())
    frame.assign(y=y)[["y", "email", "town"]].to_csv(tmp_path / "rows.csv", index=False)
    quickwood.Dataset(frame, y, params=PARAMS).save_binary(tmp_path / "rows.bin")
    for model in fit(tmp_path / "rows.csv", params={"header": True}), fit(tmp_path / "rows.bin"):
        assert model.pandas_categorical == [[], ["a", "b", "c"]]


def test_addresses_that_a_category_type_only_lists_are_left_out():
    everyone = [f"user{i}@example.com" for i in range(300)]
    codes = np.tile([7, 20, 150], 40)
    frame, y = pd.DataFrame({"email": pd.Categorical.from_codes(codes, everyone)}), codes % 3
    model = reloaded(fit(frame, y))
    assert {level for level in model.pandas_categorical[0] if "@" in level} <= set(frame.email)
    assert_allclose(model.predict(frame), y, atol=0.01)


def test_a_small_batch_makes_no_identifier_of_a_models_levels():
    towns = [f"town {i:03}" for i in range(150)]
    frame, y = shops(towns)
    continued = quickwood.train(
        PARAMS,
        quickwood.Dataset(frame[:9], y[:9]),
        1,
        init_model=fit(frame, y, {"num_leaves": 2}, 1),
    )
    assert reloaded(continued).pandas_categorical == [towns]
