"""Datasets: how rows are stored, and that every way of giving them stores the same."""

import numpy as np
import pytest
from binned import (
    BUNDLED,
    PLAIN,
    SPARSE,
    SPREAD,
    Saved,
    build,
    columns_of,
    every_storage,
    expected_bins,
    row_bins,
    saved,
)
from device_producers import InterfaceArray
from oracle import tree_text

import quickwood

sparse = pytest.importorskip("scipy.sparse")
pandas = pytest.importorskip("pandas")
pyarrow = pytest.importorskip("pyarrow")

X, OPTIONS = every_storage(2600)
Y = np.nan_to_num(X[:, :45]).sum(axis=1)
NAMES = [f"Column_{i}" for i in range(X.shape[1])]


def options(**params):
    return {**OPTIONS, "params": {**OPTIONS["params"], **params}}


@pytest.fixture(scope="module")
def whole():
    return build(X, Y, **OPTIONS)


def test_every_kind_of_storage_keeps_every_bin(whole):
    columns = columns_of(whole)
    assert [c.storage for c in columns[:7]] == [PLAIN, PLAIN, SPREAD, SPARSE, PLAIN, None, BUNDLED]
    np.testing.assert_array_equal(row_bins(whole), expected_bins(X, columns))


def test_values_that_clash_in_a_bundle_are_kept(whole, device):
    x = X[:300].copy()
    x[::2, 6:] = np.random.default_rng(0).integers(0, 2, x[::2, 6:].shape)
    for data in x, sparse.csr_matrix(x):
        valid = build(data, device=device, reference=whole)
        np.testing.assert_array_equal(row_bins(valid), expected_bins(x, columns_of(whole)))


@pytest.mark.parametrize(
    ("params", "storages"),
    [
        ({}, {PLAIN, BUNDLED}),
        ({"enable_bundle": False}, {PLAIN, SPARSE}),
        ({"enable_bundle": False, "is_enable_sparse": False}, {PLAIN}),
    ],
)
def test_storage_does_not_change_the_trees(params, storages):
    x = X[:, np.r_[0, 1, 6:110]]
    x = np.where(np.arange(x.shape[1]) < 36, x, x > 0)
    fit = {"num_leaves": 15, "min_data_in_leaf": 5, "verbose": -1}
    plain = build(x, Y, params={**fit, "enable_bundle": False, "is_enable_sparse": False})
    dataset = build(x, Y, params={**fit, **params})
    assert {c.storage for c in columns_of(dataset)} - {None} == storages
    assert tree_text(quickwood.train(fit, dataset, 5)) == tree_text(quickwood.train(fit, plain, 5))


@pytest.mark.parametrize("n_rows", [5000, 20_000])
def test_one_hot_groups_share_a_column(n_rows):
    rng = np.random.default_rng(0)
    x = np.hstack([np.eye(n)[rng.integers(0, n, n_rows)] for n in (4, 40, 9)])
    assert [c.bundle for c in columns_of(build(x))] == [0] * 4 + [4] * 40 + [44] * 9


def shuffled_with_repeats(kind):
    """Each value as two halves, in no order, and some stored zeros."""
    given = kind(X)
    lines = np.repeat(np.arange(len(given.indptr) - 1), np.diff(given.indptr))
    order = np.lexsort((np.random.default_rng(0).random(3 * given.nnz), np.tile(lines, 3)))
    values = np.r_[given.data / 2, given.data / 2, np.zeros_like(given.data)][order]
    return kind((values, np.tile(given.indices, 3)[order], 3 * given.indptr), X.shape)


def with_wide_indices():
    matrix = sparse.csr_array(X.astype(np.float64))
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def arrow_chunks():
    columns = [pyarrow.array(column, from_pandas=True) for column in X.T]
    table = pyarrow.table(columns, names=NAMES)
    return pyarrow.concat_tables([table[:7], table[7:7], table[7:1001], table[1001:]])


FORMS = {
    "rows": lambda: X,
    "columns of float64": lambda: np.asfortranarray(X, np.float64),
    "backwards with gaps": lambda: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "blocks": lambda: [X[:5], np.asfortranarray(X[5:900]), X[900:].astype(np.float64)],
    "csr with repeats": lambda: shuffled_with_repeats(sparse.csr_matrix),
    "csc with repeats": lambda: shuffled_with_repeats(sparse.csc_matrix),
    "csr with wide indices": with_wide_indices,
    "frame": lambda: pandas.DataFrame(X, columns=NAMES).astype({"Column_4": "int8"}),
    "arrow": arrow_chunks,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bytes(form, device, monkeypatch):
    monkeypatch.setenv("QUICKWOOD_CHUNK_KB", "300")
    same = options(bin_construct_sample_cnt=400, linear_tree=True)
    assert saved(build(FORMS[form](), Y, device=device, **same)) == saved(build(X, Y, **same))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["e", "b", "B", "h", "H", "i", "I", "q", "Q", "?"])
def test_every_type_gives_the_bytes_of_float64(dtype, order, device):
    rng = np.random.default_rng(0)
    x = np.frombuffer(rng.bytes(300 * 3 * 8), "B" if dtype == "?" else dtype)[:900]
    x = np.asarray((x > 99 if dtype == "?" else x).reshape(300, 3), order=order)
    assert saved(build(x, device=device)) == saved(build(x.astype(np.float64)))


def test_threads_do_not_change_the_bytes(whole):
    for n_threads in 1, 7:
        assert saved(build(X, Y, **options(num_threads=n_threads))) == saved(whole)


def test_ignored_columns_are_unused():
    columns = columns_of(build(X[:, :4], params={"ignore_column": "1,3"}))
    assert [c.n_bins > 0 for c in columns] == [True, False, True, False]


@pytest.mark.usefixtures("each_path")
def test_huge_category_codes_cost_no_memory(device):
    codes = np.array([3, 1000, 50_000_000, 70_000_000])
    x = np.tile(codes, 500)[:, None]
    y = np.tile([1.0, 5.0, 2.0, 7.0], 500)
    dataset = build(x, y, device=device, categorical_feature=[0])
    np.testing.assert_array_equal(columns_of(dataset)[0].bounds, [-1, *codes])
    params = {"learning_rate": 1, "max_cat_to_onehot": 8, "verbose": -1, "device_type": device}
    np.testing.assert_allclose(quickwood.train(params, dataset, 1).predict(x), y)


def test_the_range_of_category_codes():
    x = np.tile([0, 1, 2**28 - 1, -1], 40)[:, None]
    assert row_bins(build(x, categorical_feature=[0]))[:4, 0].tolist() == [1, 2, 3, 0]
    with pytest.raises(quickwood.basic.LightGBMError, match="as large as 268435456"):
        build(x + 1, categorical_feature=[0])
    with pytest.raises(quickwood.basic.LightGBMError, match="2147483648 is no category code"):
        build(np.r_[x, [[2**31]]], categorical_feature=[0])


@pytest.mark.parametrize("n_rows", [100, 1])
@pytest.mark.parametrize("value", [1, np.nan])
def test_constant_data_has_no_features(value, n_rows, device, capsys):
    dataset = build(np.full((n_rows, 3), value), device=device, params={"verbose": 0})
    assert row_bins(dataset).tolist() == [[-1] * 3] * n_rows
    assert "no meaningful features" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "fragment"),
    [
        ("{}", "not a list"),
        ("[{", "line 1"),
        ('[{"feature": 0}]', "bin_upper_bound"),
        ('[{"feature": 4, "bin_upper_bound": [1]}]', "feature 4, but there are 4 columns"),
        ('[{"feature": 1, "bin_upper_bound": ["a"]}]', "not a number"),
    ],
)
def test_bad_forced_bins_are_named(content, fragment, tmp_path):
    (tmp_path / "bins.json").write_text(content)
    with pytest.raises(quickwood.basic.LightGBMError, match=f"bins.json.*{fragment}"):
        build(X[:, :4], params={"forcedbins_filename": tmp_path / "bins.json"})


# ---- Levels ----


def levels_of(*chunks):
    table = pyarrow.table({"c": pyarrow.chunked_array(chunks)})
    return columns_of(build(table, params={"min_data_in_leaf": 1}))[0].levels


def dictionary(*levels):
    return pyarrow.DictionaryArray.from_arrays(pyarrow.array([0, None], "int8"), levels)


def test_order_of_levels():
    assert levels_of(["b", "é", None], ["a", "", "B"]) == ["", "B", "a", "b", "é"]
    assert levels_of(dictionary("z", "x"), dictionary("y", "x")) == ["z", "x", "y"]
    assert levels_of(dictionary("x", "z"), dictionary("w", "y")) == ["w", "x", "y", "z"]
    assert levels_of(dictionary(9, 10), dictionary(-3, 2**62 + 1)) == [
        "-3",
        "9",
        "10",
        str(2**62 + 1),
    ]


@pytest.mark.parametrize("kind", ["string", "large_string", "string_view"])
def test_strings_act_as_the_categories_of_pandas(kind):
    words = np.random.default_rng(0).choice(["x", "a rather long word", "ж", "", None], 500)
    frame = pandas.DataFrame({"c": pandas.Categorical(words[3:])})
    table = pyarrow.table({"c": pyarrow.array(words, getattr(pyarrow, kind)())})[3:]
    assert saved(build(table)) == saved(build(frame))


# ---- Fields ----


def test_labels_are_kept_as_given_and_other_fields_must_be_finite(device):
    given = np.array([0.1, -2, np.nan, np.inf, -np.inf])
    place = InterfaceArray if device == "cuda" else np.array
    dataset = build(np.arange(5.0)[:, None], device=device)
    dataset.set_field("label", place(given))
    np.testing.assert_array_equal(dataset.get_field("label"), given.astype(np.float32))
    for name in ("weight", "init_score"):
        with pytest.raises(quickwood.basic.LightGBMError, match=r"finite.* row 2 has NaN"):
            dataset.set_field(name, place(given))
        assert dataset.get_field(name) is None


@pytest.mark.parametrize(
    ("middle", "spread", "dtype"),
    [(1_700_000_001, spread, "f8") for spread in (0, 10, 10_000_000)]
    + [(1.1, 1e-6, "f8"), (1000.1, 10, "f4"), (0.1, 0, "f4"), (2**40, 2**30, "f4")],
)
def test_labels_stay_float64_only_where_float32_would_blur_them(middle, spread, dtype, device):
    y = middle + spread * np.resize([-1.0, 1], 50)
    dataset = build(X[:50, :2], InterfaceArray(y) if device == "cuda" else y, device=device)
    np.testing.assert_array_equal(dataset.get_field("label"), y.astype(dtype), strict=True)
    part = dataset.subset(range(5, 30)).construct()
    np.testing.assert_array_equal(part.get_field("label"), y[5:30].astype(dtype), strict=True)


# ---- Pieces ----


def test_subset(device):
    fields = {"weight": Y**2, "init_score": np.c_[Y, -Y], "position": np.arange(len(X)) % 7}
    same = options(linear_tree=True)
    parent = build(X, Y, device=device, group=[0, 600, 1000, 1000], **fields, **same)
    rows = np.r_[5:600:3, 1600:2600:2]
    fields = {name: values[rows] for name, values in fields.items()}
    expected = build(X[rows], Y[rows], reference=parent, group=[199, 500], **fields)
    assert saved(parent.subset(rows).construct()) == saved(expected)


def test_added_features(device):
    x, more = every_storage(len(X), seed=1)
    more["params"] |= {"linear_tree": True}
    first = build(X, Y, device=device, **options(linear_tree=True))
    second = build(x, **more)
    expected = np.hstack([row_bins(first), row_bins(second)])
    first.add_features_from(second)
    np.testing.assert_array_equal(row_bins(first), expected)
    assert Saved(saved(first)).names[109:111] == ["Column_109", "D2_Column_0"]
    assert saved(build(np.hstack([X, x]), Y, reference=first)) == saved(first)
    assert quickwood.train({"verbose": -1}, first, 2).num_feature() == 220


def test_features_that_cannot_be_added(whole):
    with pytest.raises(quickwood.basic.LightGBMError, match="different number of rows"):
        build(X[:100, :3]).add_features_from(whole)
    with pytest.raises(quickwood.basic.LightGBMError, match="linear_tree"):
        build(X[:, :3], params={"linear_tree": True}).add_features_from(whole)


# ---- Memory ----


@pytest.fixture(scope="module")
def tall():
    return np.random.default_rng(0).integers(0, 9, (60_000, 32)).astype(np.float32)


SMALL_SAMPLE = {"bin_construct_sample_cnt": 100}


def test_raw_rows_are_never_whole_on_the_card(emulator, tall, monkeypatch):
    monkeypatch.setenv("QUICKWOOD_CHUNK_KB", "256")
    before = emulator.get("used_bytes")
    emulator.reset("peak_bytes")
    emulator.reset("downloaded_bytes")
    build(tall, device="cuda", params=SMALL_SAMPLE)
    assert tall.size <= emulator.get("peak_bytes") - before < tall.nbytes / 2
    assert emulator.get("downloaded_bytes") < 40_000


def test_rows_too_many_for_one_card_fit_on_several(emulator, tall):
    if emulator.get("gpus") < 4:
        pytest.skip("needs EMULATED_GPUS=4")
    emulator.set("memory_mb", emulator.get("used_bytes") // 2**20 + 1)
    with pytest.raises(quickwood.basic.LightGBMError, match=r"GPU.*\d+.*\d+"):
        build(tall, device="cuda", params=SMALL_SAMPLE)
    dataset = build(tall, device="cuda", params={**SMALL_SAMPLE, "num_gpu": 4})
    assert all(emulator.get("used_bytes", gpu) >= tall.size / 4 for gpu in range(4))
    assert saved(dataset) == saved(build(tall, params=SMALL_SAMPLE))


def test_auto_takes_the_cpu_when_the_card_is_full(emulator, tall, monkeypatch, capsys):
    monkeypatch.setenv("QUICKWOOD_AUTO_GPU", "1")
    emulator.set("memory_mb", emulator.get("used_bytes") // 2**20 + 1)
    dataset = build(tall, device="auto", params=SMALL_SAMPLE)
    assert "Using the CPU instead" in capsys.readouterr().out
    assert saved(dataset) == saved(build(tall, params=SMALL_SAMPLE))


def test_sparse_memory_follows_the_stored_values(run_python):
    code = """
        import numpy as np, scipy.sparse, quickwood
        rng = np.random.default_rng(0)
        n_values = 40_000 * 20
        parts = rng.random(n_values), rng.integers(0, 30_000, n_values), range(0, n_values + 1, 20)
        x = scipy.sparse.csr_matrix(parts)
        peak_kb = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        before = peak_kb()
        params = {"device_type": "cpu", "feature_pre_filter": False, "num_threads": 2}
        dataset = quickwood.Dataset(x, params=params).construct()
        assert dataset.feature_num_bin(7) > 2
        print((peak_kb() - before) * 1024 // n_values)
    """
    assert int(run_python(code)) < 100  # a byte for each cell would be 1,500


@pytest.mark.large
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def test_more_than_two_billion_cells(device):
    block = np.random.default_rng(0).integers(0, 4, (8000, 3000), np.int8)
    x = np.tile(block, (100, 1))
    x[:-8000, -1] = 0
    params = {"device_type": device, "verbose": -1, "num_leaves": 2, "learning_rate": 1}
    y = x[:, -1] > 1
    model = quickwood.train(params, quickwood.Dataset(x, y), 1)
    np.testing.assert_allclose(model.predict(x[-8000:]), y[-8000:], atol=1e-6)


@pytest.mark.large
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def test_more_than_two_billion_stored_values(device):
    """Zeros that were never written take no memory. The signal lies behind 2^31 of them."""
    n_blank, width, n_rows = 2**26, 32, 2**26 + 4000
    starts = np.minimum(np.arange(n_rows + 1), n_blank) * width
    starts[n_blank:] += np.arange(4001)
    x = sparse.csr_matrix((n_rows, 3), dtype=np.int8)
    x.data, x.indices = np.zeros(starts[-1], np.int8), np.zeros(starts[-1], np.int64)
    x.indptr = starts
    x.data[-4000:], x.indices[-4000:] = 1, 2
    y = np.arange(n_rows) >= n_blank
    params = {"device_type": device, "verbose": -1, "num_leaves": 2, "learning_rate": 1}
    model = quickwood.train(params, quickwood.Dataset(x, y), 1)
    np.testing.assert_allclose(model.predict([[0, 0, 0], [0, 0, 1]]), [0, 1], atol=1e-6)
