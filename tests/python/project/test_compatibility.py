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
    """Words are read in order, so the help appears only if those before it are known."""
    program.run("--no-such-flag=1", "--help", status=2)
    program.run("no-such-command", "--help", status=2)
    for flag in names_in(folder, "flag"):
        program.run(flag if flag == "--resume" else f"{flag}=1", "--help")
    for command in names_in(folder, "command"):
        program.run(command, "--help")
