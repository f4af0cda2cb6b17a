"""Files that released versions saved still open, and no name that they offered has gone."""

import ctypes
import pickle

import numpy as np
import program
import pytest
import releases
from numpy.testing import assert_allclose, assert_array_equal

import quickwood
from quickwood.dropin import engine_path

each_version = pytest.mark.parametrize(
    "folder", releases.version_folders(), ids=lambda folder: folder.name
)


def unpickled(folder, name):
    return pickle.loads((folder / f"{name}.pickle").read_bytes())


def names_in(folder, kind):
    lines = (folder / "names.txt").read_text().splitlines()
    names = [line.split()[1] for line in lines if line.split()[0] == kind]
    assert names
    return names


def test_this_version_has_left_its_files():
    assert releases.FIXTURES / quickwood.__version__ in releases.version_folders(), releases.__doc__


@each_version
def test_models_predict_what_they_did(folder, device):
    expected = np.load(folder / "expected.npz")
    for model in quickwood.Booster(model_file=folder / "model.txt"), unpickled(folder, "booster"):
        assert_array_equal(model.predict(expected["x"], device_type=device), expected["booster"])
    assert_array_equal(unpickled(folder, "folds").predict(expected["x"][:, :3]), expected["folds"])


@each_version
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_an_estimator_predicts_what_it_did_and_can_be_fitted_again(folder):
    base = pytest.importorskip("sklearn.base")
    expected, classifier = np.load(folder / "expected.npz"), unpickled(folder, "classifier")
    x = expected["x"][:, :3]
    assert_array_equal(classifier.predict_proba(x), expected["classifier"])
    assert_array_equal(classifier.predict(x), expected["words"])
    again = base.clone(classifier).fit(x, expected["targets"])
    assert_allclose(again.predict_proba(x), expected["classifier"], atol=1e-5)


@each_version
def test_datasets_train_the_model_that_they_did(folder, device):
    expected = np.load(folder / "expected.npz")
    files = [quickwood.Dataset(folder / name) for name in ("dataset.bin", "sparse.bin")]
    for dataset in *files, unpickled(folder, "dataset"):
        model = quickwood.train({**releases.PARAMS, "device_type": device}, dataset, 3)
        assert_allclose(model.predict(expected["x"]), expected["booster"], atol=1e-5)
        assert model.pandas_categorical[0][:3] == ["level 0", "level 1", "level 10"]
        for field in "label", "weight", "init_score", "group":
            assert_array_equal(getattr(dataset, f"get_{field}")(), expected[field])


@each_version
def test_the_programs_model_with_text_levels_predicts_what_it_did(folder, tmp_path):
    rows, expected = folder / "places.csv", np.loadtxt(folder / "places.predicted")
    files = [f"input_model={folder / 'places.txt'}", f"output_result={tmp_path / 'results'}"]
    program.run("task=predict", f"data={rows}", "header=true", *files)
    assert_array_equal(np.loadtxt(tmp_path / "results"), expected)
    params = releases.PARAMS | releases.FEW_PER_LEVEL
    again = quickwood.train(params, quickwood.Dataset(folder / "places.csv.bin"), 3)
    assert_allclose(again.predict(rows, data_has_header=True), expected, atol=1e-5)


@each_version
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("name", ["regressor", "multiclass", "ranker"])
def test_estimators_fitted_on_categories_predict_what_they_did(folder, name):
    pytest.importorskip("sklearn")
    pytest.importorskip("pandas")
    predicted = unpickled(folder, name).predict(releases.places(folder)[0])
    assert_array_equal(predicted, np.load(folder / "estimators.npz")[name])


@each_version
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("name", ["dask_regressor", "dask_classifier", "dask_ranker"])
def test_dask_estimators_predict_what_they_did(folder, name):
    pytest.importorskip("sklearn")
    pytest.importorskip("distributed")
    expected = np.load(folder / "estimators.npz")
    assert_array_equal(unpickled(folder, name).to_local().predict(expected["x"]), expected[name])


@each_version
def test_folds_saved_as_json_predict_what_they_did(folder):
    pytest.importorskip("pandas")
    predicted = quickwood.CVBooster(folder / "folds.json").predict(releases.places(folder)[0])
    assert_array_equal(predicted, np.load(folder / "training.npz")["folds"])


@each_version
def test_pickled_datasets_of_each_source_train_the_model_that_they_did(folder, monkeypatch):
    pytest.importorskip("pandas")
    pytest.importorskip("scipy")
    monkeypatch.chdir(folder)
    expected, x = np.load("training.npz"), np.load("estimators.npz")["x"][:, :1]
    for name, dataset in unpickled(folder, "training")["datasets"].items():
        model = quickwood.train(releases.PARAMS, dataset, 3)
        rows = "places.csv" if name == "path" else x
        predicted = model.predict(rows, data_has_header=True)
        assert_allclose(predicted, expected[name], atol=1e-5, err_msg=name)


@each_version
def test_pickled_callbacks_results_and_errors_work(folder):
    pytest.importorskip("scipy")
    kept, x = unpickled(folder, "training"), np.load(folder / "estimators.npz")["x"][:, :1]
    losses = list(kept["history"]["training"]["l2"])
    assert kept["results"][0].metric_value == kept["best_score"]["training"]["l2"] == losses[-1]
    dataset = kept["datasets"]["matrix"]
    kept["history"].clear()
    watched = [dataset, dataset.create_valid(x, dataset.label)]
    model = quickwood.train(releases.PARAMS, dataset, 3, watched, callbacks=kept["callbacks"])
    assert_allclose(model.predict(x), np.load(folder / "training.npz")["booster"], atol=1e-5)
    assert_allclose(kept["history"]["training"]["l2"], losses, atol=1e-5)
    kinds = [quickwood.basic.LightGBMError, quickwood.basic.LGBMDeprecationWarning]
    assert [type(error) for error in kept["errors"]] == kinds


@each_version
def test_no_public_name_has_gone(folder):
    pytest.importorskip("sklearn")
    assert set((folder / "names.txt").read_text().splitlines()) - releases.public_names() == set()


@each_version
def test_the_libraries_export_every_function(folder):
    libraries = {
        "qw": quickwood._core._native.lib._library,
        "LGBM": ctypes.CDLL(str(engine_path())),
    }
    names = names_in(folder, "function")
    assert [name for name in names if not hasattr(libraries[name.split("_")[0]], name)] == []


@each_version
def test_the_program_takes_every_flag_and_command(folder):
    """Words are read in order, so the version appears only if those before it are known."""
    program.run("--no-such-flag=1", "--version", status=2)
    program.run("no-such-command", "--version", status=2)
    for flag in names_in(folder, "flag"):
        value = (
            "" if flag in ("--resume", "--help", "-h") else "=0.5" if flag == "--holdout" else "=2"
        )
        program.run(flag + value, "--version")
    for command in names_in(folder, "command"):
        program.run(command, "--version")
