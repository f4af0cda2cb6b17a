"""Every function of lib_lightgbm.so. Each test also runs on LightGBM's own library, which shows
that what it expects is LightGBM's convention and not ours."""

import ctypes
import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from lgbm_calls import (
    CONTRIB,
    FLOAT32,
    FLOAT64,
    INT32,
    LEAF,
    NORMAL,
    OUT,
    PROTOTYPES,
    RAW,
    Api,
    CallFailed,
    array_at,
    arrow_chunks,
    arrow_stream,
    names_of,
    pointers,
    sparse,
    strings,
    text_of,
)
from numpy.testing import assert_allclose, assert_array_equal
from ranks import free_ports

from quickwood.dropin import engine_path

lightgbm = pytest.importorskip("lightgbm")
pa = pytest.importorskip("pyarrow")
sp = pytest.importorskip("scipy.sparse")

N = 400
X = np.random.default_rng(0).normal(size=(N, 4)).round(2) * (np.arange(N * 4).reshape(N, 4) % 7 > 1)
Y = (X[:, 0] + X[:, 1] * X[:, 2]).astype(np.float32)
CLASSES = np.digitize(Y, [-0.4, 0.4]).astype(np.float32)
QUIET = "verbosity=-1 num_threads=1 "
TREES = QUIET + "num_leaves=6 force_col_wise=true "
MULTICLASS = TREES + "objective=multiclass num_class=3"
LIBRARIES = {
    "quickwood": engine_path(),
    "lightgbm": next(Path(lightgbm.__file__).parent.glob(f"*/lib_lightgbm{engine_path().suffix}")),
}


@pytest.fixture(params=LIBRARIES)
def api(request):
    return Api(LIBRARIES[request.param], request.param == "quickwood")


def labelled(api, dataset, label=Y):
    api.DatasetSetField(dataset, "label", label, len(label), FLOAT32)
    return dataset


def dataset_of(api, rows=X, label=Y, reference=None, params=QUIET):
    rows = np.ascontiguousarray(rows)
    handle = api.DatasetCreateFromMat(rows, FLOAT64, *rows.shape, 1, params, reference, OUT)
    return labelled(api, handle, label)


def trained(api, dataset=None, params=TREES, rounds=3):
    booster = api.BoosterCreate(dataset or dataset_of(api), params, OUT)
    for _ in range(rounds):
        assert api.BoosterUpdateOneIter(booster, OUT) == 0
    return booster


def predicted(api, booster, kind=NORMAL, rounds=(0, -1)):
    out = np.empty(api.BoosterCalcNumPredict(booster, N, kind, *rounds, OUT))
    length = api.BoosterPredictForMat(booster, X, FLOAT64, *X.shape, 1, kind, *rounds, "", OUT, out)
    assert length == len(out)
    return out.reshape(N, -1)


def scores(api, booster, index=0):
    out = np.empty(api.BoosterGetNumPredict(booster, index, OUT))
    assert api.BoosterGetPredict(booster, index, OUT, out) == len(out)
    return out


def model_text(api, booster):
    return text_of(lambda *room: api.BoosterSaveModelToString(booster, 0, -1, 0, *room))


def field(api, dataset, name):
    length, address, kind = api.DatasetGetField(dataset, name, OUT, OUT, OUT)
    return array_at(address, [np.float32, np.float64, np.int32][kind], length).tolist()


def assert_holds_x(api, dataset):
    assert (api.DatasetGetNumData(dataset, OUT), api.DatasetGetNumFeature(dataset, OUT)) == X.shape
    assert_array_equal(predicted(api, trained(api, dataset)), predicted(api, trained(api)))


def batches():
    return pa.table({f"Column_{i}": X[:, i] for i in range(4)}).to_batches(150)


def test_all_98_are_exported_and_called_here(api):
    source = Path(__file__).read_text()
    assert len(PROTOTYPES) == 98
    assert [name for name in PROTOTYPES if not hasattr(api.library, f"LGBM_{name}")] == []
    assert [name for name in PROTOTYPES if f"api.{name}(" not in source] == []


def test_the_last_error_belongs_to_its_thread(api):
    with pytest.raises(CallFailed, match='max_bin should be of type int, got "x"'):
        dataset_of(api, params="max_bin=x")
    dataset_of(api)
    assert "max_bin" in api.GetLastError()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: api.GetLastError()).result() == "Everything is fine"


def test_messages_come_in_three_parts_at_the_last_verbosity(api):
    parts = []
    callback = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(parts.append)

    def on_its_own_thread():
        api.RegisterLogCallback(callback)
        for params in ("verbosity=-1 shape=1", "size=1", "verbosity=0 colour=1"):
            dataset_of(api, params=params)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(on_its_own_thread).result()
    assert parts == [b"[LightGBM] [Warning] ", b"Unknown parameter: colour", b"\n"]


@pytest.mark.parametrize("order", ["adapter package", "package adapter"])
def test_the_adapter_and_the_package_each_get_their_own_messages(order, run_python):
    code = """
        import ctypes, sys
        for name in sys.argv[2:]:
            if name == "adapter":
                adapter = ctypes.CDLL(sys.argv[1])
            else:
                import quickwood
        row, handle = (ctypes.c_double * 1)(1), ctypes.c_void_p()
        for _ in range(2):
            adapter.LGBM_DatasetCreateFromMat(row, 1, 1, 1, 1, b"one=1", None, ctypes.byref(handle))
            quickwood.Dataset([[1.0]], params={"other": 1}).construct()
            sys.stdout.flush()
    """
    lines = run_python(code, engine_path(), *order.split()).splitlines()
    assert [line for line in lines if "Unknown" in line] == 2 * [
        "[LightGBM] [Warning] Unknown parameter: one",
        "[Quickwood] [Warning] Unknown parameter: other",
    ]


def test_aliases_are_lightgbms():
    ours, theirs = (
        json.loads(text_of(lambda *room, api=api: api.DumpParamAliases(*room)))
        for api in (Api(path, None) for path in LIBRARIES.values())
    )
    own = {
        *("gradient_bits", "exact_leaf_counts", "decimal_mark", "allow_negative_weights"),
        *("multi_strategy", "normal_calibration", "survival_times"),
        *("aft_loss_distribution", "aft_loss_distribution_scale"),
        *("category_encoders", "num_target_encoding_folds", "prior_weight"),
    }
    assert not own & theirs.keys()
    theirs["alpha"] += ["quantile_alpha", "expectile_alpha"]  # XGBoost's names
    assert ours == theirs | {name: [] for name in own}


def test_the_cap_on_threads(api):
    api.SetMaxThreads(3)
    assert api.GetMaxThreads(OUT) == 3
    api.SetMaxThreads(-5)
    assert api.GetMaxThreads(OUT) == -1


# ---- Datasets -----------------------------------------------------------------------------------


def test_datasets_from_every_kind_of_matrix(api):
    top, bottom = X[:150].copy(), np.asfortranarray(X[150:])
    blocks = pointers([top.ctypes.data, bottom.ctypes.data])
    tail = (QUIET, None, OUT)
    chunks = arrow_chunks(batches())
    for dataset in (
        api.DatasetCreateFromMat(np.asfortranarray(X), FLOAT64, N, 4, 0, *tail),
        api.DatasetCreateFromMats(
            2, blocks, FLOAT64, np.int32([150, 250]), 4, np.int32([1, 0]), *tail
        ),
        api.DatasetCreateFromCSR(*sparse(sp.csr_matrix(X)), 4, *tail),
        api.DatasetCreateFromCSC(*sparse(sp.csc_matrix(X)), N, *tail),
        api.DatasetCreateFromArrow(*chunks, *tail),
        api.DatasetCreateFromArrowStream(arrow_stream(pa.Table.from_batches(batches())), *tail),
    ):
        assert_holds_x(api, labelled(api, dataset))
    assert not chunks[1][:, 8].any(), "the chunks were not released"


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.linux
def test_a_dataset_from_a_cpp_function(api, tmp_path):
    source = """
        #include <functional>
        #include <vector>
        using Row = std::vector<std::pair<int, double>>;
        extern "C" void *rows_of(const double *x) {
            return new std::function<void(int, Row &)>([x](int row, Row &out) {
                out.clear();
                for (int i = 0; i < 4; i++) if (x[row * 4 + i]) out.emplace_back(i, x[row * 4 + i]);
            });
        }"""
    command = ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "rows.so"]
    subprocess.run(command, input=source.encode(), check=True)
    rows_of = ctypes.CDLL(tmp_path / "rows.so").rows_of
    rows_of.restype = ctypes.c_void_p
    function = rows_of(ctypes.c_void_p(X.ctypes.data))
    assert_holds_x(
        api, labelled(api, api.DatasetCreateFromCSRFunc(function, N, 4, QUIET, None, OUT))
    )


def test_datasets_in_files(api, tmp_path):
    np.savetxt(tmp_path / "rows.csv", np.c_[Y, X], delimiter=",", fmt="%.17g")
    params = QUIET + "precise_float_parser=true"
    dataset = api.DatasetCreateFromFile(tmp_path / "rows.csv", params, None, OUT)
    if api.is_ours:  # LightGBM keeps any file that is there, and reports success
        earlier = api.DatasetCreateFromFile(tmp_path / "rows.csv", params + " max_bin=3", None, OUT)
        api.DatasetSaveBinary(earlier, tmp_path / "saved")
        api.DatasetFree(earlier)
        with pytest.raises(CallFailed, match="not a saved Dataset"):
            api.DatasetSaveBinary(dataset, tmp_path / "rows.csv")
    api.DatasetSaveBinary(dataset, tmp_path / "saved")
    assert np.loadtxt(tmp_path / "rows.csv", delimiter=",").shape == (N, 5), "it was overwritten"
    api.DatasetDumpText(dataset, tmp_path / "dump")
    last_rows = (tmp_path / "dump").read_text().strip().splitlines()[-N:]
    bins = np.array([int(row.split(",")[0]) for row in last_rows])
    assert (np.diff(bins[np.argsort(X[:, 0])]) >= 0).all()
    assert bins.max() + 1 == api.DatasetGetFeatureNumBin(dataset, 0, OUT)
    api.DatasetFree(dataset)
    assert_holds_x(api, api.DatasetCreateFromFile(tmp_path / "saved", QUIET, None, OUT))


def test_rows_pushed_after_a_sample(api, request):
    params = "bin_construct_sample_cnt=3 verbosity=-1"
    rows = np.empty(api.GetSampleCount(1000, params, OUT), np.int32)
    assert api.SampleIndices(1000, params, rows, OUT) == 3
    is_even = request.node.callspec.params["api"] == "quickwood"
    assert rows.tolist() == ([861, 946, 981] if is_even else [524, 642, 946])
    assert api.SampleIndices(4, params, rows, OUT) == 3
    assert rows.tolist() == [0, 1, 2]
    assert api.GetSampleCount(2, params, OUT) == 2

    indices = [np.flatnonzero(column).astype(np.int32) for column in X.T]
    values = [column[column != 0] for column in X.T]
    dataset = api.DatasetCreateFromSampledColumn(
        pointers(part.ctypes.data for part in values),
        pointers(part.ctypes.data for part in indices),
        *(4, np.int32([len(part) for part in values]), N, N, N, QUIET, OUT),
    )
    api.DatasetPushRows(dataset, X[:100], FLOAT64, 100, 4, 0)
    api.DatasetPushRowsByCSR(dataset, *sparse(sp.csr_matrix(X[100:])), 4, 100)
    assert_holds_x(api, labelled(api, dataset))


def test_streaming_with_metadata(api):
    buffer, size = api.DatasetSerializeReferenceToBinary(dataset_of(api), OUT, OUT)
    reference = np.uint8([api.ByteBufferGetAt(buffer, i, OUT) for i in range(size)])
    api.ByteBufferFree(buffer)
    dataset = api.DatasetCreateFromSerializedReference(reference, size, N, 0, QUIET, OUT)
    api.DatasetInitStreaming(dataset, 1, 1, 1, 2, 1, -1)
    weights, queries = np.float32(np.arange(N)), np.int32(np.arange(N) // 160)
    initial = np.arange(2.0 * N).reshape(2, N)

    def about(rows):
        return Y[rows], weights[rows], initial[:, rows].copy(), queries[rows], 0

    api.DatasetPushRowsWithMetadata(dataset, X[:100], FLOAT64, 100, 4, 0, *about(slice(100)))
    rest = sparse(sp.csr_matrix(X[100:]))
    api.DatasetPushRowsByCSRWithMetadata(dataset, *rest, 100, *about(slice(100, N)))
    api.DatasetMarkFinished(dataset)
    assert field(api, dataset, "weight") == weights.tolist()
    assert field(api, dataset, "init_score") == initial.ravel().tolist()
    assert field(api, dataset, "group") == [0, 160, 320, 400]
    api.DatasetSetField(dataset, "weight", None, 0, FLOAT32)
    api.DatasetSetField(dataset, "init_score", None, 0, FLOAT64)
    assert_holds_x(api, dataset)


def test_a_dataset_that_waits_is_finished_by_hand(api):
    dataset = api.DatasetCreateByReference(dataset_of(api), N, OUT)
    api.DatasetSetWaitForManualFinish(dataset, 1)
    api.DatasetPushRows(dataset, X, FLOAT64, N, 4, 0)
    if api.is_ours:
        with pytest.raises(CallFailed, match="finish"):
            api.BoosterCreate(dataset, TREES, OUT)
    api.DatasetMarkFinished(dataset)
    assert_holds_x(api, labelled(api, dataset))


def test_fields(api):
    pytest.importorskip("pyarrow", minversion="16")  # for the stream of a single column
    dataset = dataset_of(api)
    assert field(api, dataset, "weight") == []
    api.DatasetSetField(dataset, "position", np.int32([9, 4, 9, 7] * 100), N, INT32)
    assert field(api, dataset, "position") == [0, 1, 0, 2] * 100
    api.DatasetSetFieldFromArrow(
        dataset, "group", *arrow_chunks([pa.array([100]), pa.array([300])])
    )
    assert field(api, dataset, "group") == [0, 100, 400]
    column = pa.chunked_array([pa.array(range(-5, 100), pa.int16())[5:], range(100, N)], pa.int16())
    api.DatasetSetFieldFromArrowStream(dataset, "weight", arrow_stream(column))
    assert field(api, dataset, "weight") == list(range(N))
    with pytest.raises(CallFailed, match="Length of labels differs"):
        labelled(api, dataset, Y[:5])
    with pytest.raises(CallFailed):
        field(api, dataset, "colour")


def test_names_subsets_and_added_features(api):
    dataset = dataset_of(api, X[:, :2])
    api.DatasetSetFeatureNames(dataset, strings(["first one", "b"]), 2)
    cut = names_of(lambda *room: api.DatasetGetFeatureNames(dataset, *room), n_buffers=1, size=7)
    assert cut == (["first_"], 2, 10)
    api.DatasetAddFeaturesFrom(dataset, dataset_of(api, X[:, 2:]))
    assert_holds_x(api, dataset)

    booster = trained(api, dataset)
    names = names_of(lambda *room: api.BoosterGetFeatureNames(booster, *room))[0]
    assert names == ["first_one", "b", "Column_0", "Column_1"]
    api.BoosterValidateFeatureNames(booster, strings(names), 4)
    with pytest.raises(CallFailed, match="Expected 'b' at position 1 but found 'c'"):
        api.BoosterValidateFeatureNames(booster, strings([names[0], "c", *names[2:]]), 4)

    subset = api.DatasetGetSubset(dataset, np.int32([3, 5, 8]), 3, QUIET, OUT)
    assert field(api, subset, "label") == Y[[3, 5, 8]].tolist()
    api.DatasetUpdateParamChecking("max_bin=7", "max_bin=7 learning_rate=1")
    with pytest.raises(CallFailed, match="Cannot change max_bin after constructed Dataset handle"):
        api.DatasetUpdateParamChecking("max_bin=7", "max_bin=8")


# ---- Training -----------------------------------------------------------------------------------


def test_shape_scores_and_metrics(api):
    dataset = dataset_of(api, label=CLASSES)
    booster = api.BoosterCreate(dataset, MULTICLASS + " metric=multi_error,multi_logloss", OUT)
    api.BoosterAddValidData(booster, dataset_of(api, X[:50], CLASSES[:50], dataset))
    for _ in range(3):
        api.BoosterUpdateOneIter(booster, OUT)
    api.BoosterRollbackOneIter(booster)
    assert api.BoosterGetCurrentIteration(booster, OUT) == 2
    assert api.BoosterNumberOfTotalModel(booster, OUT) == 6
    assert (
        api.BoosterGetNumClasses(booster, OUT) == api.BoosterNumModelPerIteration(booster, OUT) == 3
    )
    assert (api.BoosterGetNumFeature(booster, OUT), api.BoosterGetLinear(booster, OUT)) == (4, 0)

    chances = predicted(api, booster)
    assert_allclose(scores(api, booster, 1), chances[:50].T.ravel())
    names = names_of(lambda *room: api.BoosterGetEvalNames(booster, *room))
    assert names == (["multi_error", "multi_logloss"], 2, 14)
    values = np.empty(api.BoosterGetEvalCounts(booster, OUT))
    assert api.BoosterGetEval(booster, 0, OUT, values) == 2
    assert_allclose(values[1], -np.log(chances[np.arange(N), CLASSES.astype(int)]).mean())
    with pytest.raises(CallFailed):
        api.BoosterGetNumPredict(booster, 2, OUT)
    api.BoosterFree(booster)
    assert api.DatasetGetNumData(dataset, OUT) == N


def test_a_round_that_cannot_split_says_so(api):
    booster = trained(api, rounds=1)
    api.BoosterResetParameter(booster, "min_gain_to_split=1e9")
    assert api.BoosterUpdateOneIter(booster, OUT) == 1
    assert api.BoosterGetCurrentIteration(booster, OUT) == 1


def test_custom_gradients_equal_the_objective(api):
    booster = trained(api, params=TREES + "objective=custom", rounds=0)
    for _ in range(3):
        gradients = np.float32(scores(api, booster) - Y)
        assert api.BoosterUpdateOneIterCustom(booster, gradients, np.ones(N, np.float32), OUT) == 0
    built_in = trained(api, params=TREES + "boost_from_average=false")
    assert_allclose(predicted(api, booster), predicted(api, built_in))


def test_new_training_data_gets_the_scores_so_far(api):
    dataset = dataset_of(api)
    booster = trained(api, dataset)
    api.BoosterResetTrainingData(booster, dataset_of(api, X[:90], Y[:90], dataset))
    assert_allclose(scores(api, booster), predicted(api, booster)[:90, 0])


def test_merging_continues_from_the_initial_scores(api):
    first = trained(api)
    so_far = predicted(api, first).ravel()
    dataset = dataset_of(api)
    api.DatasetSetField(dataset, "init_score", so_far, N, FLOAT64)
    booster = trained(api, dataset, rounds=0)
    api.BoosterMerge(booster, first)
    api.BoosterUpdateOneIter(booster, OUT)
    assert_allclose(predicted(api, booster), predicted(api, trained(api, rounds=4)))

    before = scores(api, booster)
    api.BoosterMerge(booster, first)
    assert_array_equal(scores(api, booster), before)
    assert_allclose(predicted(api, booster).ravel(), before + so_far)


def test_refit_gives_each_leaf_its_mean(api):
    params = TREES + "learning_rate=1 boost_from_average=false refit_decay_rate=0"
    first = trained(api, params=params, rounds=1)
    leaves = predicted(api, first, LEAF).astype(np.int32)
    booster = trained(api, dataset_of(api, label=2 * Y), params, rounds=0)
    api.BoosterMerge(booster, first)
    api.BoosterRefit(booster, leaves, N, 1)
    assert_allclose(predicted(api, booster), 2 * predicted(api, first), rtol=1e-6)


def test_linear_trees_say_so(api):
    params = TREES + "linear_tree=true"
    assert api.BoosterGetLinear(trained(api, dataset_of(api, params=params), params), OUT) == 1


# ---- Models -------------------------------------------------------------------------------------


def test_saving_and_loading(api, tmp_path):
    booster = trained(api, params=TREES + "learning_rate=0.25")
    api.BoosterSaveModel(booster, 1, 2, 0, tmp_path / "model.txt")
    n_rounds, part = api.BoosterCreateFromModelfile(tmp_path / "model.txt", OUT, OUT)
    assert n_rounds == 2
    assert_array_equal(predicted(api, part), predicted(api, booster, rounds=(1, 2)))
    n_rounds, whole = api.BoosterLoadModelFromString(model_text(api, booster), OUT, OUT)
    assert n_rounds == 3
    params = json.loads(text_of(lambda *room: api.BoosterGetLoadedParam(whole, *room)))
    assert (params["learning_rate"], params["metric"], params["force_col_wise"]) == (
        0.25,
        ["l2"],
        True,
    )
    assert text_of(lambda *room: api.BoosterGetLoadedParam(booster, *room)) == "{}"
    dump = json.loads(text_of(lambda *room: api.BoosterDumpModel(whole, 1, -1, 0, *room)))
    assert [tree["tree_index"] for tree in dump["tree_info"]] == [1, 2]


def test_the_parameters_block_is_lightgbms():
    params = TREES + "seed=7 data_seed=61 metric=None mc=1,0,0,0 eta=0.1234567"
    params += " interaction_constraints=[0,1],[2,3]"
    ours, theirs = (
        model_text(api, trained(api, dataset_of(api, params=params), params)).split(
            "\nparameters:"
        )[1]
        for api in (Api(path, None) for path in LIBRARIES.values())
    )
    assert ours.split("end of parameters")[0] == theirs.split("end of parameters")[0]


def test_leaves_bounds_importance_and_shuffling(api):
    booster = trained(api, rounds=5)

    def leaves():
        return np.array(
            [[api.BoosterGetLeafValue(booster, t, i, OUT) for i in range(6)] for t in range(5)]
        )

    api.BoosterSetLeafValue(booster, 1, 2, 50.0)
    before = leaves()
    assert before[1, 2] == 50
    assert_allclose(api.BoosterGetUpperBoundValue(booster, OUT), before.max(axis=1).sum())
    assert_allclose(api.BoosterGetLowerBoundValue(booster, OUT), before.min(axis=1).sum())
    splits = np.empty(4)
    api.BoosterFeatureImportance(booster, 2, 0, splits)
    assert splits.sum() == 10
    api.BoosterShuffleModels(booster, 1, 4)
    assert_array_equal(leaves(), before[[0, 2, 3, 1, 4]])
    with pytest.raises(CallFailed):
        api.BoosterGetLeafValue(booster, 5, 0, OUT)


# ---- Prediction ---------------------------------------------------------------------------------


@pytest.mark.parametrize("kind", [NORMAL, RAW, LEAF, CONTRIB])
def test_every_way_to_predict_agrees(api, kind, tmp_path):
    booster = trained(api, dataset_of(api, label=CLASSES), MULTICLASS)
    expected = predicted(api, booster, kind, (1, 2))
    assert expected.shape[1] == [3, 3, 6, 15][kind]
    how, row = (kind, 1, 2), sp.csr_matrix(X[7:8])

    def check(call, rows=slice(None)):
        out = np.full(expected[rows].size, np.nan)
        assert call(OUT, out) == out.size
        assert_allclose(out, expected[rows].ravel(), rtol=1e-12, atol=1e-15)

    row_addresses = pointers(row.ctypes.data for row in X)
    stream = arrow_stream(pa.Table.from_batches(batches()))
    check(
        lambda *out: api.BoosterPredictForCSR(booster, *sparse(sp.csr_matrix(X)), 4, *how, "", *out)
    )
    check(
        lambda *out: api.BoosterPredictForCSC(booster, *sparse(sp.csc_matrix(X)), N, *how, "", *out)
    )
    check(
        lambda *out: api.BoosterPredictForMats(
            booster, row_addresses, FLOAT64, N, 4, *how, "", *out
        )
    )
    check(
        lambda *out: api.BoosterPredictForArrow(booster, *arrow_chunks(batches()), *how, "", *out)
    )
    check(lambda *out: api.BoosterPredictForArrowStream(booster, stream, *how, "", *out))
    check(
        lambda *out: api.BoosterPredictForMatSingleRow(
            booster, X[7], FLOAT64, 4, 1, *how, "", *out
        ),
        7,
    )
    check(
        lambda *out: api.BoosterPredictForCSRSingleRow(booster, *sparse(row), 4, *how, "", *out), 7
    )

    # LightGBM 4.7.0 mixes up the kind, the first round and the count in the two that follow.
    if api.is_ours or kind == NORMAL:
        if not api.is_ours:
            how, expected = (0, 0, 0), predicted(api, booster)
        dense_config = api.BoosterPredictForMatSingleRowFastInit(booster, *how, FLOAT64, 4, "", OUT)
        sparse_config = api.BoosterPredictForCSRSingleRowFastInit(
            booster, *how, FLOAT64, 4, "", OUT
        )
        entries = (row.indptr, INT32, row.indices, row.data, 2, row.nnz)
        check(lambda *out: api.BoosterPredictForMatSingleRowFast(dense_config, X[7], *out), 7)
        api.FastConfigFree(dense_config)
        check(lambda *out: api.BoosterPredictForCSRSingleRowFast(sparse_config, *entries, *out), 7)
        api.FastConfigFree(sparse_config)

    header = "Column_3,Column_2,Column_1,Column_0"
    np.savetxt(tmp_path / "rows.csv", X[:, ::-1], "%.2f", ",", header=header, comments="")
    params = "precise_float_parser=true"
    api.BoosterPredictForFile(booster, tmp_path / "rows.csv", 1, *how, params, tmp_path / "out")
    assert_allclose(np.loadtxt(tmp_path / "out", delimiter="\t"), expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("form", [sp.csr_matrix, sp.csc_matrix])
def test_sparse_contributions_are_a_matrix_for_each_class(api, form):
    booster = trained(api, dataset_of(api, label=CLASSES), MULTICLASS)
    by_column = form is sp.csc_matrix
    lengths = np.zeros(2, np.int64)
    arrays = api.BoosterPredictSparseOutput(
        booster,
        *sparse(form(X)),
        N if by_column else 4,
        CONTRIB,
        0,
        -1,
        "",
        by_column,
        *(lengths, OUT, OUT, OUT),
    )
    offsets = array_at(arrays[0], np.int32, lengths[1]).reshape(3, -1)
    ends = offsets[:, -1].cumsum()[:2]
    indices = np.split(array_at(arrays[1], np.int32, lengths[0]), ends)
    values = np.split(array_at(arrays[2], np.float64, lengths[0]), ends)
    api.BoosterFreePredictSparse(*arrays, INT32, FLOAT64)
    parts = [form(part, (N, 5)).toarray() for part in zip(values, indices, offsets, strict=True)]
    assert_allclose(np.hstack(parts), predicted(api, booster, CONTRIB), atol=1e-12)


def test_threads_share_a_booster(api):
    booster = trained(api)
    kinds = [NORMAL, CONTRIB, LEAF] * 10
    with ThreadPoolExecutor(6) as pool:
        for kind, found in zip(
            kinds, pool.map(lambda k: predicted(api, booster, k), kinds), strict=True
        ):
            assert_array_equal(found, predicted(api, booster, kind))


def test_null_handles_are_errors_and_any_order_of_freeing_works():
    api = Api(LIBRARIES["quickwood"], True)
    for name, declarations in PROTOTYPES.items():
        if declarations and "Handle " in declarations[0] and "Free" not in name:
            with pytest.raises(CallFailed):
                getattr(api, name)(*[0] * len(declarations))
    dataset = dataset_of(api)
    booster = trained(api, dataset)
    api.DatasetFree(dataset)
    assert api.BoosterUpdateOneIter(booster, OUT) == 0
    assert len(scores(api, booster)) == N


# ---- Several machines ---------------------------------------------------------------------------


def check_two_ranks(api, connect):
    """Two threads, each with half of the rows, must agree on a model that has seen both."""

    def run(rank):
        rows = slice(rank * N // 2, (rank + 1) * N // 2)
        params = TREES + "tree_learner=data num_machines=2 pre_partition=true"
        dataset_of(api)
        connect(rank)
        booster = trained(api, dataset_of(api, X[rows], Y[rows], params=params), params)
        api.NetworkFree()
        assert_holds_x(api, dataset_of(api))
        assert f"internal_count={N} " in model_text(api, booster)
        return predicted(api, booster)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(run, range(2))
    assert_array_equal(first, second)
    if api.is_ours:
        assert_array_equal(first, predicted(api, trained(api)))


def test_ranks_over_sockets():
    api = Api(LIBRARIES["quickwood"], True)
    with free_ports(2) as ports:
        machines = ",".join(f"127.0.0.1:{port}" for port in ports)
        check_two_ranks(api, lambda rank: api.NetworkInit(machines, ports[rank], 1, 2))


def test_ranks_over_sockets_need_a_token(monkeypatch):
    monkeypatch.delenv("QUICKWOOD_CLUSTER_TOKEN")
    api = Api(LIBRARIES["quickwood"], True)
    with free_ports(2) as ports:
        machines = ",".join(f"127.0.0.1:{port}" for port in ports)
        with pytest.raises(Exception, match="variable QUICKWOOD_CLUSTER_TOKEN"):
            api.NetworkInit(machines, ports[0], 1, 2)


def test_ranks_over_the_callers_functions(api):
    pointer, size, sizes = ctypes.c_void_p, ctypes.c_int32, ctypes.POINTER(ctypes.c_int32)
    reducer = ctypes.POINTER(ctypes.CFUNCTYPE(None, pointer, pointer, size, size))
    barrier, posted, own = threading.Barrier(2, timeout=60), {}, threading.local()

    def exchange(address, n_bytes):
        posted[own.rank] = ctypes.string_at(address, n_bytes)
        barrier.wait()
        both = dict(posted)
        barrier.wait()
        return both

    @ctypes.CFUNCTYPE(None, pointer, size, size, sizes, sizes, size, pointer, size, reducer)
    def reduce_scatter(given, n_bytes, item_size, starts, lengths, _, out, __, reduce):
        both, start, length = exchange(given, n_bytes), starts[own.rank], lengths[own.rank]
        ctypes.memmove(out, both[0][start:], length)
        reduce[0](both[1][start:], out, item_size, length)

    @ctypes.CFUNCTYPE(None, pointer, size, sizes, sizes, size, pointer, size)
    def all_gather(given, n_bytes, starts, lengths, _, out, __):
        for rank, part in exchange(given, n_bytes).items():
            ctypes.memmove(out + starts[rank], part, lengths[rank])

    def connect(rank):
        own.rank = rank
        api.NetworkInitWithFunctions(2, rank, reduce_scatter, all_gather)

    check_two_ranks(api, connect)
