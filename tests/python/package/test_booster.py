"""What Booster, Dataset and train do beyond, or otherwise than, LightGBM's."""

import copy
import gc
import logging
import os
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from api_support import QUIET, classes, fit, regression, trees

import quickwood
from quickwood.basic import LightGBMError

X, Y = regression()
COPIERS = [copy.copy, copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))]


@pytest.mark.parametrize("duplicate", COPIERS)
def test_a_copy_is_whole_and_independent(duplicate):
    data = quickwood.Dataset(X, Y)
    model = quickwood.train(QUIET, data, 5, [data], keep_training_booster=True)
    model.best_iteration, model.note = 3, "mine"
    twin, before = duplicate(model), model.predict(X)
    assert (twin.params, twin.best_score, twin.note) == (model.params, model.best_score, "mine")
    assert trees(twin) == trees(model)
    model.set_leaf_output(0, 0, 9.0).update()
    np.testing.assert_array_equal(twin.predict(X), before)
    assert (model.predict(X) != before).any()


def test_a_built_dataset_can_be_pickled():
    data = quickwood.Dataset(X, Y, weight=1 + (Y > 0), params=QUIET).construct()
    twin = pickle.loads(pickle.dumps(data))
    assert trees(quickwood.train(QUIET, twin, 3)) == trees(quickwood.train(QUIET, data, 3))


def test_cv_models_are_saved_and_loaded(tmp_path):
    result = quickwood.cv(
        QUIET, quickwood.Dataset(X, Y), 2, stratified=False, return_cvbooster=True
    )
    models = result["cvbooster"].save_model(tmp_path / "folds.json")
    for twin in [quickwood.CVBooster(tmp_path / "folds.json"), pickle.loads(pickle.dumps(models))]:
        np.testing.assert_array_equal(twin.predict(X), models.predict(X))
    assert [path.name for path in tmp_path.iterdir()] == ["folds.json"]
    with pytest.raises(LightGBMError, match="not a saved CVBooster"):
        models.model_from_string(models.boosters[0].model_to_string())


def test_train_keeps_full_precision_when_it_cuts_the_model():
    def run(keep):
        stop, valid = quickwood.early_stopping(2, verbose=False), quickwood.Dataset(X, -Y)
        data = quickwood.Dataset(X, Y)
        return quickwood.train(
            QUIET, data, 9, [valid], keep_training_booster=keep, callbacks=[stop]
        )

    cut, kept = run(False), run(True)
    assert (cut.num_trees(), kept.num_trees()) == (1, 3)
    assert cut.dump_model()["tree_info"] == kept.dump_model()["tree_info"]
    with pytest.raises(LightGBMError, match="keep_training_booster"):
        cut.update()


def test_train_lets_go_of_data_without_the_garbage_collector():
    rows = X.copy()
    data = quickwood.Dataset(rows, Y)
    watched = [weakref.ref(rows), weakref.ref(data)]
    gc.disable()
    try:
        model = quickwood.train(QUIET, data, 2, [data.create_valid(X, Y)])
        del rows, data
        assert [item() for item in watched] == [None, None]
    finally:
        gc.enable()
    assert model.num_trees() == 2


def test_train_releases_device_memory_also_after_an_error(emulator, run_python):
    output = run_python(
        """
        import ctypes, sys, numpy as np, quickwood
        get = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").emulator_get
        X = np.random.default_rng(0).normal(size=(3000, 3))
        params = {"device_type": "cuda", "verbosity": -1, "num_leaves": 3}
        data = quickwood.Dataset(X, X[:, 0], params=params)
        models = [quickwood.train(params, data, 1)]
        print(get(b"used_bytes", -1))
        try:
            quickwood.train(params, data, 2, callbacks=[lambda env: 1 / 0])
        except ZeroDivisionError:
            print(get(b"used_bytes", -1))
        models.append(quickwood.train(params, data, 1, keep_training_booster=True))
        print(get(b"used_bytes", -1))
        """,
        QUICKWOOD_GPU_CACHE_MB=0,
    )
    released, failed, kept = map(int, output.split())
    assert released == failed < kept - 3000 * 8


def test_parameters_of_train_reach_the_dataset(capsys):
    data = quickwood.Dataset(X, Y, params={"max_bin": 100})
    params = {"verbose": -1, "max_bins": 7}
    quickwood.train(params, data, 1)
    assert data.feature_num_bin(0) == 7
    assert capsys.readouterr() == ("", "")
    assert params == {"verbose": -1, "max_bins": 7}


def test_a_dataset_with_its_raw_data_is_binned_again():
    data = quickwood.Dataset(np.round(X * 2).clip(0), Y, params=QUIET, free_raw_data=False)
    data.construct().set_weight(1 + (Y > 0))
    model = quickwood.train({"max_bin": 4, **QUIET}, data.set_categorical_feature([0]), 2)
    options = {"weight": 1 + (Y > 0), "categorical_feature": [0]}
    assert trees(model) == trees(fit(data.data, Y, 2, {"max_bin": 4, "num_leaves": 31}, **options))


def test_a_running_booster_sees_new_labels():
    data = quickwood.Dataset(X, Y)
    model = quickwood.Booster({**QUIET, "learning_rate": 1}, data)
    model.update()
    data.set_label(Y + 100)
    model.update()
    assert model.predict(X).mean() == pytest.approx(Y.mean() + 100)


def test_parameter_values_of_any_python_type(tmp_path):
    quote = "'" if os.name == "nt" else '"'  # which Windows allows in no name
    bins = tmp_path / f"my {quote}forced{quote} bins.json"
    bins.write_text('[{"feature": 0, "bin_upper_bound": [0.25]}]')
    params = {
        "forcedbins_filename": bins,
        "max_bin_by_feature": np.array([4, 9, 9, 9, 9]),
        "interaction_constraints": [[0], (1, 2)],
        "learning_rate": np.float32(0.5),
        "use_missing": np.False_,
        "metric": {"l2", "l1"},
        "max_depth": None,
    }
    model = quickwood.Booster(model_str=fit(X, Y, 5, params).model_to_string())
    assert model.get_split_value_histogram(0)[1][-1] == 0.25
    assert model.params["interaction_constraints"] == [[0], [1, 2]]
    assert (model.params["learning_rate"], model.params["metric"]) == (0.5, ["l1", "l2"])
    assert model.params["use_missing"] is False


@pytest.mark.parametrize("n_classes", [2, 3])
def test_predict_starts_from_init_score(n_classes):
    rows, y = classes(n_classes)
    params = (
        {"objective": "binary"} if n_classes == 2 else {"objective": "multiclass", "num_class": 3}
    )
    start = np.random.default_rng(0).normal(size=(len(y), 3) if n_classes == 3 else len(y))
    data, seen = quickwood.Dataset(rows, y, init_score=start), []
    model = quickwood.train(
        {**QUIET, **params}, data, 3, [data], feval=lambda p, _: seen.append(p) or ("none", 0, True)
    )
    for form in (rows, [rows[:100], rows[100:]], lambda: [rows[:7], rows[7:]]):
        np.testing.assert_allclose(model.predict(form, init_score=start), seen[-1], rtol=1e-12)
    with pytest.raises(ValueError, match="init_score must have the shape"):
        model.predict(rows, init_score=start[1:])
    with pytest.raises(ValueError, match="pred_leaf"):
        model.predict(rows, init_score=start, pred_leaf=True)


def test_continuing_equals_one_run(tmp_path):
    params = {**QUIET, "bagging_fraction": 0.7, "bagging_freq": 1}
    start = np.linspace(0, 1, len(Y))
    whole = quickwood.train(params, quickwood.Dataset(X, Y, init_score=start), 6)
    used = quickwood.Dataset(X, Y, init_score=start)
    half = quickwood.train(params, used, 3).save_model(tmp_path / "half.txt")
    for data, base in [
        (used, half),
        (quickwood.Dataset(X, Y, init_score=start), tmp_path / "half.txt"),
    ]:
        np.testing.assert_array_equal(
            quickwood.train(params, data, 3, init_model=base).predict(X), whole.predict(X)
        )


def test_text_and_saved_files(tmp_path):
    path, saved = tmp_path / "rows.csv", tmp_path / "rows.bin"
    np.savetxt(path, np.column_stack([Y, X]), delimiter=",", header="y,a,b,c,d,e", comments="")
    expected, params = fit(X, Y), {"header": True}
    model = fit(path, None, params=params)
    assert (trees(model), model.feature_name()) == (trees(expected), list("abcde"))
    for kind in ["raw_score", "pred_leaf", "pred_contrib"]:
        found = model.predict(path, data_has_header=True, **{kind: True})
        wanted = expected.predict(X, **{kind: True})
        assert found.dtype == wanted.dtype and np.array_equal(found, wanted)
    quickwood.Dataset(X, Y, params=QUIET).save_binary(saved)
    longer = trees(fit(X, Y, 6))
    for data in [quickwood.Dataset(path, params=params), quickwood.Dataset(saved)]:
        assert (
            trees(quickwood.train({**QUIET, "num_leaves": 7}, data, 2, init_model=model)) == longer
        )


def test_refit():
    loaded = quickwood.Booster(model_str=fit(X, Y + 100).model_to_string())
    np.testing.assert_allclose(loaded.refit(X, Y + 100, 0).predict(X), loaded.predict(X), rtol=1e-6)
    np.testing.assert_allclose(loaded.refit(X, -Y, 1).predict(X), loaded.predict(X))
    assert np.corrcoef(loaded.refit(X, -Y, 0).predict(X), Y)[0, 1] < -0.5


def test_short_path_gives_the_long_paths_answers():
    model = fit(*classes(3), params={"objective": "multiclass", "num_class": 3})
    for count in [1, 2, 3, 4, None, 1]:  # more than the predictors that are kept
        for rows in [X[:1], X[:9:2, ::-1], X[:3].astype("f4"), X[:0]]:
            np.testing.assert_array_equal(
                model.predict(rows, 0, count), model.predict(rows, 0, count, num_threads=1)
            )


def test_threads_may_predict_while_another_trains():
    model = quickwood.Booster(QUIET, quickwood.Dataset(X, Y))
    model.update()
    expected = model.predict(X, pred_contrib=True)
    with ThreadPoolExecutor(4) as pool:
        rounds = [pool.submit(model.update) for _ in range(20)]
        answers = list(pool.map(lambda _: model.predict(X, 0, 1, pred_contrib=True), range(40)))
    assert not any(item.result() for item in rounds)
    assert trees(model) == trees(fit(X, Y, 21, {"num_leaves": 31}))
    np.testing.assert_array_equal(answers, [expected] * 40)


def test_registered_logger_gets_every_message(caplog, capsys, monkeypatch):
    monkeypatch.setattr(quickwood._core._log, "output", copy.copy(quickwood._core._log.output))
    quickwood.register_logger(logging.getLogger("trees"))
    data = quickwood.Dataset(X, Y)
    with caplog.at_level(logging.INFO):
        callbacks = [quickwood.log_evaluation(), quickwood.early_stopping(1)]
        quickwood.train({"colour": "red"}, data, 1, [data], callbacks=callbacks)
    assert "[Quickwood] [Warning] Unknown parameter: colour" in caplog.text
    assert "[1]\ttraining's l2: " in caplog.text
    assert caplog.records[-1].levelname == "WARNING"
    assert capsys.readouterr() == ("", "")


def test_an_error_in_the_logger_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(quickwood._core._log.output, "info", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fit(X, Y, params={"verbosity": 1})
    assert fit(X, Y).num_trees() == 4


@pytest.mark.parametrize("bad", [{"num_leaves": 0}, {"objective": "psychic"}, {"max_bin": 1}])
def test_a_dataset_survives_a_run_with_bad_parameters(bad):
    data = quickwood.Dataset(X, Y)
    with pytest.raises(LightGBMError, match=r"num_leaves|psychic|max_bin"):
        quickwood.train(bad, data)
    assert trees(quickwood.train({**QUIET, "num_leaves": 7}, data, 4)) == trees(fit(X, Y))


def test_a_doubtful_parameter_draws_one_warning(capsys):
    params = {"colour": "red", "max_bin": 9, "max_bins": 8, "verbosity": 0}
    quickwood.train(params, quickwood.Dataset(X, Y), 1, [quickwood.Dataset(X, Y)])
    output = capsys.readouterr().out
    assert output.count("Unknown parameter: colour") == output.count("max_bins=8 will be") == 1


def test_categorical_feature_in_params_of_a_built_dataset():
    rows, params = np.round(X).clip(0), {**QUIET, "categorical_feature": [0], "num_leaves": 7}
    kept = quickwood.Dataset(rows, Y, params=QUIET, free_raw_data=False).construct()
    assert trees(quickwood.train(params, kept, 4)) == trees(fit(rows, Y, categorical_feature=[0]))
    with pytest.raises(quickwood.basic.LightGBMError, match="Cannot change categorical_feature"):
        quickwood.train(params, quickwood.Dataset(rows, Y, params=QUIET).construct(), 4)


def test_device_follows_the_run(gpu):
    model = quickwood.Booster({**QUIET, "device_type": "cuda"}, quickwood.Dataset(X, Y))
    assert not model.device.startswith("cpu")
    model.reset_parameter({"device_type": "cpu"}).update()
    assert model.device == copy.copy(model).device == model.free_dataset().device == "cpu, 1 thread"


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="stratified=False"):
        quickwood.cv(QUIET, quickwood.Dataset(X, Y))
    with pytest.raises(LightGBMError, match="no leaf 0 in tree 4294967296"):
        fit(X, Y).get_leaf_output(2**32, 0)


def test_cv_leaves_nothing_behind(emulator):
    def run(num_leaves):
        params = {**QUIET, "device_type": "cuda", "num_leaves": num_leaves}
        data = quickwood.Dataset(X[:100], Y[:100])
        quickwood.cv(params, data, 1, nfold=2, stratified=False, callbacks=[stop])
        return weakref.ref(data), emulator.get("used_bytes")

    stop = quickwood.early_stopping(1, verbose=False)
    gc.collect()
    gc.disable()
    try:
        alive, used = zip(*map(run, [2, 3, 2, 3, 2, 3]), strict=True)
    finally:
        gc.enable()
    assert [item() for item in alive] == [None] * 6
    assert used[-1] <= used[1]
