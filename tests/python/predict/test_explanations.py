"""SHAP interaction values and interventional values, against sums over subsets and against shap."""

import ctypes
import itertools
import math

import numpy as np
import pytest
import scipy.sparse
from device_producers import InterfaceArray

import quickwood
from quickwood._core._native import PredictKind, library_path
from quickwood._input._device import to_host
from quickwood._predict import Prediction
from quickwood.basic import LightGBMError

BASE = {"verbosity": -1, "device_type": "cpu", "num_threads": 1, "min_data_in_leaf": 3}
CLOSE = {"rtol": 0, "atol": 1e-12}


def table(n_rows=600, seed=0):
    """Column 1 has missing values, 3 is never used, and 4 has categories."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n_rows, 6))
    x[:, 3], x[:, 4] = 1, rng.integers(0, 9, n_rows)
    y = x[:, 0] * x[:, 1] + np.sin(3 * x[:, 4]) * (1 + x[:, 2]) + (x[:, 5] > 0) * x[:, 0]
    x[rng.random(n_rows) < 0.2, 1] = np.nan
    return x, y


def train(x, y, rounds=3, categories=(), **params):
    dataset = quickwood.Dataset(x, y, categorical_feature=list(categories))
    return quickwood.train(BASE | {"min_data_per_group": 5} | params, dataset, rounds)


X, Y = table()
ROWS = table(7, seed=1)[0]
ROWS[:3, 4] = np.nan, 77, -1
COLUMNS = np.column_stack([Y, X[:, 1] * X[:, 2], np.where(X[:, 0] > 0, np.nan, X[:, 5] - Y)])
TIMES = np.exp(Y)
BOUNDS = np.column_stack([TIMES, np.where(X[:, 2] > 1, np.inf, TIMES)])
SHARED = {"multi_strategy": "multi_output_tree", "num_leaves": 12}
KINDS = {
    "numbers": lambda: train(X, Y),
    "categories": lambda: train(X, Y, categories=[4]),
    "classes": lambda: train(X, np.digitize(Y, [-1, 1]), 2, [4], objective="softmax", num_class=3),
    "encoded": lambda: train(X, Y, categories=[4], category_encoders="target,count"),
    "columns": lambda: train(X, COLUMNS, 2, [4], category_encoders="target", num_leaves=12),
    "shared": lambda: train(X, COLUMNS, 2, [4], **SHARED),
    "shared encoded": lambda: train(
        X, COLUMNS[:, 1:], 2, [4], category_encoders="target", **SHARED
    ),
    "quantiles": lambda: train(X, Y, 2, [4], objective="quantile", alpha=[0.4, 0.5], num_leaves=9),
    "normal": lambda: train(X, Y, 2, [4], objective="normal", num_leaves=9),
    "cox": lambda: train(X, TIMES * np.sign(1 - X[:, 2]), 2, [4], objective="cox", num_leaves=9),
    "aft": lambda: train(X, BOUNDS, 2, [4], objective="aft", num_leaves=9),
    "forest": lambda: train(X, Y, boosting="rf", feature_fraction=0.7, num_leaves=9),
    "stumps": lambda: train(X, Y, num_leaves=2),
    "constant": lambda: train(X, Y, min_gain_to_split=1e9),
}


# ---- Sums over subsets


def goes_left(node, value):
    if node["decision_type"] == "==":
        return not np.isnan(value) and str(int(value)) in node["threshold"].split("||")
    if np.isnan(value) and node["missing_type"] == "NaN":
        return node["default_left"]
    return np.nan_to_num(value) <= node["threshold"]


def count(node):
    return node.get("leaf_count", node.get("internal_count"))


def expectation(node, row, known):
    """The tree's output where columns that are not known follow the training rows."""
    if "leaf_value" in node:
        return node["leaf_value"]
    children = node["left_child"], node["right_child"]
    if known[node["split_feature"]]:
        return expectation(children[not goes_left(node, row[node["split_feature"]])], row, known)
    return sum(count(child) * expectation(child, row, known) for child in children) / count(node)


def subsets(n):
    return np.array(list(itertools.product([False, True], repeat=n)))


def shapley(worth):
    """From the worth of each subset, in an array with an axis of two for each player."""
    n = worth.ndim
    sizes = subsets(n - 1).sum(axis=1)
    weights = [1 / (n * math.comb(n - 1, size)) for size in sizes]
    return np.array([np.diff(worth, axis=i).ravel() @ weights for i in range(n)])


def interactions_by_subsets(model, row):
    dump, n = model.dump_model(), len(row)
    n_classes = dump["num_tree_per_iteration"]
    found = np.zeros((n_classes, n + 1, n + 1))
    for k in range(n_classes):
        trees = [tree["tree_structure"] for tree in dump["tree_info"][k::n_classes]]
        worth = np.array([sum(expectation(t, row, s) for t in trees) for s in subsets(n)])
        worth = worth.reshape([2] * n) / (len(trees) if dump["average_output"] else 1)
        for i, own in enumerate(shapley(worth)):
            pairs = shapley(np.diff(worth, axis=i).squeeze(i)) / 2
            found[k, i, :n] = np.insert(pairs, i, own - pairs.sum())
        found[k, n, n] = worth.flat[0]
    return found if n_classes > 1 else found[0]


def interventional_by_subsets(model, row, background):
    n = len(row)
    mixed = np.where(subsets(n)[:, None], row, background).reshape(-1, n)
    worth = model.predict(mixed, raw_score=True).reshape(2**n, len(background), -1).mean(axis=1)
    return np.concatenate([[*shapley(own.reshape([2] * n)), own[0]] for own in worth.T])


@pytest.mark.parametrize("kind", KINDS)
def test_interactions_equal_the_sums_over_subsets(kind, device):
    model = KINDS[kind]()
    found = model.predict(ROWS, pred_interactions=True, device_type=device)
    assert found.shape == (*model.predict(ROWS).shape, 7, 7)
    expected = [interactions_by_subsets(model, row) for row in ROWS[:4]]
    np.testing.assert_allclose(found[:4], expected, **CLOSE)
    np.testing.assert_array_equal(found, found.swapaxes(-1, -2))
    contributions = model.predict(ROWS, pred_contrib=True)
    np.testing.assert_allclose(found.sum(axis=-1).reshape(7, -1), contributions, **CLOSE)


@pytest.mark.parametrize("kind", KINDS)
def test_interventional_values_equal_the_sums_over_subsets(kind, device):
    model, background = KINDS[kind](), np.r_[X[:43], ROWS[:2]]
    found = model.predict(ROWS, pred_contrib=True, background=background, device_type=device)
    expected = [interventional_by_subsets(model, row, background) for row in ROWS]
    np.testing.assert_allclose(found, expected, **CLOSE)


def chain(n_columns):
    """One tree whose longest path has all the columns: each split takes off the rows of one."""
    x = np.eye(n_columns + 1)[np.arange(3 * n_columns + 3) % (n_columns + 1), :-1]
    y = x @ 1.2 ** -np.arange(n_columns) * np.tile([1, -1], len(x))[np.argmax(x, axis=1)]
    params = {"num_leaves": n_columns + 1, "learning_rate": 1, "gradient_bits": 48}
    model = train(x, y, 1, **params)
    assert (model.feature_importance() == 1).all()
    return model, x


def test_paths_of_many_columns(device):
    model, x = chain(70)
    rows, background = x[[70, 69, 3]] + x[[70, 68, 66]], x[[70, 67, 1]] + x[[70, 65, 64]]
    found = model.predict(rows, pred_contrib=True, background=background, device_type=device)
    expected = np.zeros((3, 71))
    for (i, row), other in itertools.product(enumerate(rows), background):
        differ = np.flatnonzero(row != other)
        mixed = np.tile(other, (2 ** len(differ), 1))
        mixed[:, differ] = np.where(subsets(len(differ)), row[differ], other[differ])
        if len(differ):
            expected[i, differ] += shapley(model.predict(mixed).reshape([2] * len(differ))) / 3
    expected[:, -1] = model.predict(background).mean()
    np.testing.assert_allclose(found, expected, **CLOSE)
    opposite = model.predict(x[70:71], pred_contrib=True, background=np.ones((1, 70)))
    np.testing.assert_allclose(opposite.sum(), model.predict(x[70:71]), **CLOSE)
    pairs = model.predict(rows, pred_interactions=True, device_type=device)
    np.testing.assert_allclose(pairs.sum(axis=2), model.predict(rows, pred_contrib=True), **CLOSE)


def test_interactions_on_a_path_that_takes_two_passes():
    model, x = chain(10)
    row = x[9] + x[7]
    found = model.predict(row[None], pred_interactions=True)[0]
    np.testing.assert_allclose(found, interactions_by_subsets(model, row), **CLOSE)


# ---- The shap package


def test_shap_gives_the_same_for_one_output_without_categories():
    shap, lightgbm = pytest.importorskip("shap"), pytest.importorskip("lightgbm")
    x = X.astype(np.float32).astype(float)
    model = train(x, Y, 10, num_leaves=60)
    theirs = lightgbm.Booster(model_str=model.model_to_string())
    expected = shap.TreeExplainer(theirs).shap_interaction_values(x[:40])
    found = model.predict(x[:40], pred_interactions=True)
    np.testing.assert_allclose(found[:, :-1, :-1], expected, rtol=0, atol=1e-8)
    explainer = shap.TreeExplainer(theirs, x[100:130], feature_perturbation="interventional")
    found = model.predict(x[:40], pred_contrib=True, background=x[100:130])
    np.testing.assert_allclose(found[:, :-1], explainer.shap_values(x[:40]), rtol=0, atol=1e-6)
    np.testing.assert_allclose(found[:, -1], explainer.expected_value, rtol=0, atol=1e-6)


# ---- Sizes and kinds of input


def test_many_rows_on_threads_equal_single_rows():
    model, rows = train(X, Y, 10, [4], num_leaves=100), table(1100, seed=2)[0]
    for options in {"pred_interactions": True}, {"pred_contrib": True, "background": X[:300]}:
        found = model.predict(rows, num_threads=2, **options)
        alone = [model.predict(row[None], **options)[0] for row in rows[::97]]
        np.testing.assert_array_equal(found[::97], alone)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix])
def test_a_background_that_is_taken_in_parts(form, device, monkeypatch):
    model, background = KINDS["classes"](), X[:21]
    expected = model.predict(ROWS, pred_contrib=True, background=background)
    monkeypatch.setenv("QUICKWOOD_PATTERN_BYTES", "3000")
    found = model.predict(
        form(ROWS), pred_contrib=True, background=form(background), device_type=device
    )
    if form is not np.asarray:
        found = scipy.sparse.hstack(found).toarray()
    np.testing.assert_allclose(found, expected, **CLOSE)


def test_a_large_background_equals_the_mean_of_its_pieces():
    model, background = KINDS["categories"](), table(40_000, seed=3)[0]
    found = model.predict(ROWS, pred_contrib=True, background=background)
    pieces = [model.predict(ROWS, pred_contrib=True, background=b) for b in np.split(background, 8)]
    np.testing.assert_allclose(found, np.mean(pieces, axis=0), **CLOSE)


@pytest.mark.gpu
def test_rows_and_a_background_on_the_gpu(monkeypatch):
    model, background = KINDS["classes"](), X[:40]
    monkeypatch.setenv("QUICKWOOD_PATTERN_BYTES", "20000")
    expected = model.predict(ROWS, pred_contrib=True, background=background)
    options = {"pred_contrib": True, "background": InterfaceArray(background)}
    found = model.predict(InterfaceArray(ROWS), device_type="cuda", **options)
    np.testing.assert_allclose(to_host(found, "The result"), expected, **CLOSE)
    found = model.predict(InterfaceArray(ROWS), pred_interactions=True, device_type="cuda")
    expected = model.predict(ROWS, pred_interactions=True)
    np.testing.assert_allclose(to_host(found, "The result"), expected, **CLOSE)


@pytest.mark.emulator
def test_the_cpu_starts_afresh_when_the_gpu_fails_between_parts(emulator, monkeypatch):
    model, rows = train(X, Y, 60, num_leaves=200), X[:20]
    options = {"pred_contrib": True, "background": X[:40], "device_type": "auto", "verbosity": -1}
    expected = model.predict(rows, **options)
    monkeypatch.setenv("QUICKWOOD_AUTO_GPU", "1")
    monkeypatch.setenv("QUICKWOOD_PATTERN_BYTES", "100000")
    KINDS["stumps"]().predict(rows, pred_contrib=True, device_type="cuda")  # starts the card
    before = emulator.get("launches")
    emulator.set("fail_call", 300)
    np.testing.assert_allclose(model.predict(rows, **options), expected, **CLOSE)
    assert emulator.get("fail_call") == 0
    assert emulator.get("launches") > before + 6  # three for each part


def test_frames_files_rounds_and_no_rows(tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(X, columns=list("abcdef"))
    frame["e"] = pandas.Categorical([f"level {code:.0f}" for code in X[:, 4]])
    model = quickwood.train(BASE | {"min_data_per_group": 5}, quickwood.Dataset(frame, Y), 4)
    saved = frame[list("fedcba")].astype({"e": str})
    for options in {"pred_interactions": True}, {"pred_contrib": True, "background": X[50:90]}:
        expected = model.predict(X[:5], **options)
        parts = [model.predict(X[:5], first, 2, **options) for first in (0, 2)]
        np.testing.assert_allclose(sum(parts), expected, **CLOSE)
        assert model.predict(X[:0], **options).shape == (0, *expected.shape[1:])
        if "background" in options:
            options["background"] = saved[50:90]
        np.testing.assert_array_equal(model.predict(saved[:5], **options), expected)
        records = options | {"background": saved[50:90].to_dict("records")}
        np.testing.assert_array_equal(
            model.predict(
                saved[:5].to_dict("records"), **(records if "background" in options else options)
            ),
            expected,
        )
        saved[:5].to_csv(tmp_path / "rows.csv", index=False)
        np.testing.assert_allclose(
            model.predict(tmp_path / "rows.csv", data_has_header=True, **options), expected, **CLOSE
        )
    sparse = model.predict(scipy.sparse.csr_matrix(X[:5]), pred_interactions=True)
    np.testing.assert_array_equal(sparse, model.predict(X[:5], pred_interactions=True))


@pytest.mark.parametrize("kind", [PredictKind.INTERACTION, PredictKind.INTERVENTIONAL])
def test_a_table_of_results_names_its_columns(kind, tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(X[:, :2], columns=["a", "b"])
    model = quickwood.train(BASE, quickwood.Dataset(frame, COLUMNS[:, :2]), 2)
    frame[:3].to_csv(tmp_path / "rows.csv", index=False)
    prediction = Prediction(model._model, kind, 0, -1, {}, False)
    name, cell = "interaction_b:a_1", (1, 1, 0)
    if kind == PredictKind.INTERVENTIONAL:
        prediction.add_background(frame[9:20])
        name, cell = "contribution_b_1", (4,)
    output = (ctypes.c_char_p * 3)(bytes(tmp_path / "out.csv"))  # and no kept columns
    path = bytes(tmp_path / "rows.csv")
    write_table = ctypes.CDLL(str(library_path())).qw_predictor_write_table
    assert write_table(prediction._predictor, path, b"header=true", output, None) == 0
    found, expected = pandas.read_csv(tmp_path / "out.csv"), prediction.run(frame[:3])
    np.testing.assert_allclose(found[name], expected[(slice(None), *cell)], **CLOSE)
    np.testing.assert_allclose(found["expected_value_1"], expected.reshape(3, -1)[:, -1], **CLOSE)


def test_each_call_has_its_own_background_and_the_present_trees():
    model = quickwood.train(BASE, quickwood.Dataset(X, Y), 2, keep_training_booster=True)
    for background in X[:9], X[9:20]:
        found = model.predict(ROWS, pred_contrib=True, background=background)
        np.testing.assert_allclose(found[:, -1], model.predict(background).mean(), **CLOSE)
        np.testing.assert_allclose(found.sum(axis=1), model.predict(ROWS), **CLOSE)
        model.update()


def test_the_estimators_pass_both_on():
    pytest.importorskip("sklearn")
    regressor = quickwood.LGBMRegressor(n_estimators=2, **BASE).fit(X, Y)
    classifier = quickwood.LGBMClassifier(n_estimators=2, **BASE).fit(X, Y > 0)
    for method in regressor.predict, classifier.predict, classifier.predict_proba:
        for options in {"pred_interactions": True}, {"pred_contrib": True, "background": X[:9]}:
            expected = method.__self__.booster_.predict(ROWS, **options)
            np.testing.assert_array_equal(method(ROWS, **options), expected)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"background": X}, ValueError, "needs pred_contrib=True"),
        ({"background": X, "pred_interactions": True}, ValueError, "only with pred_contrib"),
        ({"pred_leaf": True, "pred_interactions": True}, ValueError, "cannot be used with"),
        ({"pred_contrib": True, "pred_interactions": True}, ValueError, "cannot be used with"),
        ({"init_score": np.zeros(7), "pred_interactions": True}, ValueError, "init_score"),
        ({"pred_contrib": True, "background": X[:0]}, LightGBMError, "at least one row"),
        ({"pred_contrib": True, "background": X[:, :2]}, LightGBMError, "^background: .*features"),
        ({"pred_contrib": True, "background": "rows.csv"}, TypeError, "cannot be a text file"),
        ({"pred_contrib": True, "background": quickwood.Dataset(X)}, TypeError, "raw data"),
    ],
)
def test_what_makes_no_sense_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        KINDS["stumps"]().predict(ROWS, **options)


def test_survival_curves_are_not_explained():
    for options in {"pred_interactions": True}, {"pred_contrib": True, "background": X}:
        with pytest.raises(LightGBMError, match="survival_times"):
            KINDS["aft"]().predict_survival(ROWS, [1, 2], **options)


def test_linear_trees_and_too_many_features_are_refused():
    linear = train(X, Y, linear_tree=True)
    for options in {"pred_interactions": True}, {"pred_contrib": True, "background": X}:
        with pytest.raises(LightGBMError, match="not possible with linear trees"):
            linear.predict(ROWS, **options)
    wide = scipy.sparse.eye(20, 50_000, format="csr")
    with pytest.raises(LightGBMError, match="at most 46339 features, but the model has 50000"):
        train(wide, np.arange(20), 1).predict(wide, pred_interactions=True)
