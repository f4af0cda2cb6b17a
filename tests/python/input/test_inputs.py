"""Tables as people hold them give the model that a float64 matrix gives."""

import copy
import tracemalloc

import numpy as np
import pytest
from api_support import QUIET, fit, regression, trees
from matching import in_polars, polars

import quickwood
from quickwood.basic import LightGBMError

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
sparse = pytest.importorskip("scipy.sparse")

WHOLE = np.random.default_rng(0).integers(0, 12, (500, 4))
TARGET = WHOLE[:, 0] + WHOLE[:, 1] * (WHOLE[:, 3] > 5.0)
NAMES = list("abcd")


def unaligned(array):
    raw = np.zeros(array.nbytes + 1, np.uint8)
    shifted = raw[1:].view(array.dtype).reshape(array.shape)
    shifted[:] = array
    return shifted


def arrow(array):
    return pa.table(dict(zip(NAMES, array.T, strict=True)))


def wide_indices(matrix):
    matrix.indptr, matrix.indices = matrix.indptr.astype("int64"), matrix.indices.astype("int64")
    return matrix


DTYPES = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", ">f8", "longdouble", "O"]
FORMS = {
    **{dtype: lambda a, dtype=dtype: a.astype(dtype) for dtype in DTYPES},
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(np.repeat(a, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "lists": lambda a: a.tolist(),
    "parts": lambda a: [a[:100].astype("f4"), a[100:100], sparse.csr_matrix(a[100:])],
    "csr": sparse.csr_matrix,
    "csr64": lambda a: wide_indices(sparse.csr_matrix(a)),
    "csc_array": sparse.csc_array,
    "coo": sparse.coo_matrix,
    "lil": sparse.lil_matrix,
    "pandas": lambda a: pd.DataFrame(a, columns=NAMES),
    "pandas_mixed": lambda a: pd.DataFrame(a, columns=NAMES).astype(
        {"a": "i1", "b": "f4", "c": "O"}
    ),
    "pandas_sparse": lambda a: pd.DataFrame(a).astype(pd.SparseDtype("float64", 0)),
    "pandas_chunked": lambda a: (
        pa.concat_tables([arrow(a[:7]), arrow(a[7:])])
        .to_pandas(types_mapper=pd.ArrowDtype)
        .astype({"b": "float32"})
    ),
    "polars": lambda a: polars().DataFrame(a, NAMES),
    "arrow": arrow,
    "arrow_sliced": lambda a: arrow(np.vstack([a[:3], a]))[3:],
    "arrow_chunked": lambda a: pa.concat_tables([arrow(a[:7]), arrow(a[7:])]),
    "arrow_batch": lambda a: arrow(a).to_batches()[0],
    "arrow_reader": lambda a: arrow(a).to_reader(64),
}


@pytest.fixture
def on_device(device, monkeypatch):
    """Makes `fit` train there, and gives the arguments with which `predict` runs there too."""
    monkeypatch.setitem(QUIET, "device_type", device)
    return {"device_type": device}


@pytest.fixture(scope="module")
def plain():
    return fit(WHOLE.astype(float), TARGET)


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_same_model_and_predictions(form, plain):
    model = fit(FORMS[form](WHOLE), TARGET)
    assert trees(model) == trees(plain)
    np.testing.assert_array_equal(
        model.predict(FORMS[form](WHOLE)), plain.predict(WHOLE.astype(float))
    )


@pytest.mark.parametrize(
    "convert",
    [
        list,
        pd.Series,
        lambda y: polars().Series(y),
        pa.array,
        lambda y: pa.chunked_array([y[:9], y[9:]]),
        lambda y: pd.array(y, "Int64"),
    ],
)
def test_any_form_of_label(convert, plain):
    assert trees(fit(WHOLE, convert(TARGET.astype(int)))) == trees(plain)


def test_missing_values_in_any_form(on_device):
    rng = np.random.default_rng(1)
    values = np.column_stack([WHOLE[:, :2], WHOLE[:, 2] > 5]).astype(float)
    values[rng.random(values.shape) < 0.2] = np.nan
    y = np.isnan(values) @ [1, 2, 3] + np.nan_to_num(values[:, 2])
    frame = pd.DataFrame(values, columns=list("abc"))
    nullable = frame.astype({"a": "Int64", "b": "double[pyarrow]", "c": "boolean"})
    backed = nullable.astype({"a": "int64[pyarrow]", "c": "bool[pyarrow]"})
    masked = np.ma.array(np.nan_to_num(values).astype(int), mask=np.isnan(values))
    expected = fit(values, y)
    assert all(expected.feature_importance())
    for data in [nullable, backed, masked, pa.table(nullable), *in_polars(nullable)]:
        assert trees(fit(data, y)) == trees(expected)
        np.testing.assert_array_equal(expected.predict(data, **on_device), expected.predict(values))


def coded(words, order):
    return pd.DataFrame({"word": pd.Categorical(words, order)})


LEVEL_FORMS = {
    "category": coded,
    "str": lambda words, _: pd.DataFrame({"word": pd.array(words, "string")}),
    "object": lambda words, _: pd.DataFrame({"word": pd.Series(words, dtype=object)}),
    "pandas_dictionary": lambda *a: pa.table(coded(*a)).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas_arrow_string": lambda words, _: pa.table({"word": words}).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "arrow_dictionary": lambda *a: pa.table(coded(*a)),
    "arrow_string": lambda words, _: pa.table({"word": words}),
    "polars_categorical": lambda words, _: polars().DataFrame(
        {"word": words}, {"word": polars().Categorical}
    ),
    "polars_string": lambda words, _: polars().DataFrame({"word": words}),
}


@pytest.mark.parametrize("form", LEVEL_FORMS)
def test_levels_are_stored_and_matched_by_value(form, on_device):
    worth = {"x": 1.0, "y": 5.0, "z": 2.0, None: 9.0}
    words = ["z", "x", None, "y"] * 100
    data = LEVEL_FORMS[form](words, list("xyz"))
    trained = fit(data, [worth[word] for word in words], 1, {"learning_rate": 1, "cat_l2": 0})
    assert trained.dump_model()["tree_info"][0]["tree_structure"]["decision_type"] == "=="
    model = quickwood.Booster(model_str=trained.model_to_string())
    for convert in LEVEL_FORMS.values():
        asked = convert(["new", "y", None, "x", "z"], ["z", "new", "y", "x"])
        np.testing.assert_allclose(model.predict(asked, **on_device), [9, 5, 9, 1, 2], rtol=1e-6)


@pytest.mark.parametrize(
    "levels", [[7, -3, 10**12], [0.1, 2.5, -1e-9], [True, False], list(pd.interval_range(0, 3))]
)
def test_levels_of_other_types(levels):
    codes = np.arange(300) % len(levels)
    frame = pd.DataFrame({"c": pd.Categorical.from_codes(codes, levels)})
    model = copy.copy(fit(frame, codes, 1, {"learning_rate": 1, "cat_l2": 0}))
    asked = pd.DataFrame({"c": pd.Categorical(levels, levels[::-1])})
    np.testing.assert_allclose(model.predict(asked), range(len(levels)), atol=1e-6)


@pytest.mark.parametrize("n_rows", [3, 40_000])
def test_numbers_are_matched_to_levels_in_a_frame_of_any_size(n_rows):
    """A small frame of one type takes a short cut."""
    values = np.resize([30.0, 10.0, 20.0], max(n_rows, 300))
    frame = pd.DataFrame({"level": values, "other": 0.0})
    training = frame.astype({"level": int}).astype({"level": "category"})
    model = fit(training, values, 2, {"min_data_per_group": 1})
    expected = model.predict(training)[:n_rows]
    assert len(set(expected)) == 3
    np.testing.assert_array_equal(model.predict(frame[:n_rows]), expected)


def test_any_column_name(tmp_path, on_device):
    names = ["size, m", "a[0]:b", "цена", "p\\q", "two\nlines", "a b", "a_b", "a b", 'say "x"', ""]
    X, _ = regression(n_columns=len(names))
    frame = pd.DataFrame(X, columns=names)
    fit(frame, X.sum(1), 8, {"num_leaves": 12}).save_model(tmp_path / "model.txt")
    model = quickwood.Booster(model_file=tmp_path / "model.txt")
    assert model.feature_name() == names
    assert len(set(model.dump_model()["feature_names"])) == len(names)
    assert set(model.trees_to_dataframe().split_feature.dropna()) == set(names)
    by_name = model.predict(frame, validate_features=True, **on_device)
    np.testing.assert_array_equal(by_name, model.predict(X))


def test_columns_in_another_order(on_device):
    X, y = regression()
    frame = pd.DataFrame(X, columns=list("abcde"))
    model, turned = fit(frame, y), frame[list("edcba")]
    with pytest.raises(LightGBMError, match="Expected 'a' at position 0 but found 'e'"):
        model.predict(turned, validate_features=True, **on_device)
    np.testing.assert_array_equal(model.predict(turned, **on_device), model.predict(X))


def test_sparse_rows_as_scipy_reads_them(plain, on_device):
    empty = sparse.csr_matrix((1, 4))
    np.testing.assert_array_equal(
        plain.predict(empty, **on_device), plain.predict(np.zeros((1, 4)))
    )
    twice = sparse.csr_matrix(([5.5, 5.5], [0, 0], [0, 2]), (1, 4))
    summed = plain.predict(twice, **on_device)
    assert summed == plain.predict([[11, 0, 0, 0]]) != plain.predict([[5.5, 0, 0, 0]])


def test_wide_integers_keep_their_precision(on_device):
    stamps = 1_700_000_000 + np.arange(40).reshape(-1, 1)
    y = stamps[:, 0] >= 1_700_000_020
    model = fit(stamps, y, 1, {"learning_rate": 1, "min_data_in_bin": 1})
    for data in [stamps, stamps.astype(float), pd.DataFrame(stamps)]:
        np.testing.assert_allclose(model.predict(data, **on_device), y, atol=1e-9)


def test_wide_labels_are_told_apart_or_warned_of(capsys, on_device):
    X = np.arange(200).reshape(-1, 1) % 2
    model = fit(X, 1_700_000_000 + 20 * X[:, 0] - 10, 1, {"learning_rate": 1, "verbosity": 0})
    low, high = model.predict([[0], [1]], **on_device)
    assert high - low > 10 or "precision" in capsys.readouterr().out


def test_fields_by_column_name(plain):
    frame = pd.DataFrame(WHOLE, columns=NAMES).assign(
        y=TARGET, query=["r"] * 30 + ["q"] * 70 + ["s"] * 400
    )
    for data in [frame, pa.table(frame), *in_polars(frame)]:
        dataset = quickwood.Dataset(data, "y", group="query", params=QUIET).construct()
        assert dataset.get_feature_name() == NAMES
        assert dataset.get_group().tolist() == [30, 70, 400]
        assert trees(quickwood.train({"num_leaves": 7, **QUIET}, dataset, 4)) == trees(plain)


@pytest.mark.parametrize("dtype", ["int8", "Int8", "int8[pyarrow]"])
def test_a_frame_is_not_copied(dtype):
    cells = np.random.default_rng(0).integers(0, 9, (50_000, 40), np.int8)
    frame = pd.DataFrame(cells).astype(dtype)
    tracemalloc.start()
    dataset = quickwood.Dataset(frame, params={**QUIET, "device_type": "cpu"}).construct()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dataset.num_data() == 50_000
    assert peak < cells.nbytes / 4


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
@pytest.mark.linux
def test_the_library_makes_no_float_copy_of_a_frame_either(device, run_python):
    code = """
        import sys, numpy as np, pandas, quickwood
        def build(rows):
            params = {"device_type": sys.argv[1], "verbosity": -1, "num_threads": 2}
            quickwood.Dataset(rows, params=params).construct()
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) << 10
        frame = pandas.DataFrame(np.random.default_rng(0).integers(0, 99, (50_000, 200), np.int8))
        before = build(frame[:1000])
        print((build(frame) - before) / frame.size)
    """
    assert float(run_python(code, device)) < 4  # bytes for each cell, of which its bin takes one


UNUSABLE = {
    "lists": (pd.DataFrame({"a": [1], "tags": [[1]]}), "'tags'.*not numbers, strings or dates"),
    "mixed": (pd.DataFrame({"odd": [1, b"x"]}), "'odd'.*not numbers"),
    "complex_column": (pd.DataFrame({"z": [1j]}), "'z'.*complex"),
    "nul_level": (pd.DataFrame({"w": ["a\0b"]}), "'w'.*NUL"),
    "arrow_lists": (pa.table({"a": [1], "nested": [[1]]}), "nested"),
    "words": (np.array([[1, "x"]], object), "Column 1.*'x'"),
    "complex": (np.ones((2, 2), complex), "complex"),
    "ragged": ([[1, 2], [3]], "same length"),
    "series": (pd.Series([1.0, 2.0]), "2 dimensional"),
    "uneven_parts": ([WHOLE, WHOLE[:, :2]], "Part 1 has 2 columns"),
    "generator": ((row for row in WHOLE), "only once"),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_unusable_input_is_named(name):
    data, message = UNUSABLE[name]
    with pytest.raises((LightGBMError, TypeError, ValueError), match=message):
        quickwood.Dataset(data, params=QUIET).construct()


def test_bytes_in_polars_are_named():
    with pytest.raises((LightGBMError, TypeError, ValueError), match=r"blob.*binary"):
        quickwood.Dataset(polars().DataFrame({"blob": [b"x"]}), params=QUIET).construct()


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table])
def test_strings_where_training_had_numbers(convert, plain):
    with pytest.raises((LightGBMError, ValueError), match=r'\(a\).*"x" is not a number'):
        plain.predict(convert({"a": ["x"], "b": [2], "c": [1], "d": [3]}))


def test_arrow_labels_that_dlpack_cannot_describe():
    assert trees(fit(WHOLE, pa.array(TARGET > 6))) == trees(fit(WHOLE, TARGET > 6))


def test_labels_that_are_words_get_a_remedy():
    frame = pd.DataFrame({"x": range(40), "Status": ["open", "shut"] * 20})
    for label in "Status", frame["Status"], frame["Status"].astype("category"):
        data = frame if isinstance(label, str) else frame[["x"]]
        with pytest.raises(ValueError, match=r"must hold numbers.*'open'.*use LGBMClassifier"):
            quickwood.Dataset(data, label).construct()
    with pytest.raises(ValueError, match=r"must hold numbers.*'open'$"):
        quickwood.Dataset(frame, frame["x"], weight="Status").construct()
