"""Our names and signatures against LightGBM's, and the cost of importing the package."""

import importlib
import inspect

import numpy as np
import pytest
from api_support import QUIET, regression

import quickwood

lightgbm = pytest.importorskip("lightgbm")

MODULES = ["", ".basic", ".callback", ".engine", ".plotting", ".sklearn"]
KEYWORD_ONLY = inspect.Parameter.KEYWORD_ONLY


def public_names():
    for suffix in MODULES:
        for name in importlib.import_module(f"lightgbm{suffix}").__all__:
            yield suffix, name
    yield ".callback", "CallbackEnv"


def shape_of(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


def assert_same_signature(ours, theirs, where):
    """Ours may only add arguments that are optional and passed by keyword."""
    expected = shape_of(theirs)
    found = [
        item
        for item in shape_of(ours)
        if item in expected or item[1] != KEYWORD_ONLY or item[2] is inspect.Parameter.empty
    ]
    assert found == expected, where


def spelt_out(class_name, method):
    """LightGBM's Dask `fit` leaves the local one's later arguments to **kwargs; ours names them."""
    if not (class_name.startswith("Dask") and method.__name__ == "fit"):
        return method
    local = getattr(lightgbm, class_name.removeprefix("Dask")).fit
    positional = [item for item in shape_of(method)[:-1] if item[1] != KEYWORD_ONLY]
    assert shape_of(local)[: len(positional)] == positional
    assert all(item in shape_of(local) for item in shape_of(method)[:-1])
    return local


@pytest.mark.parametrize(("suffix", "name"), list(public_names()))
def test_public_name_has_lightgbms_signatures(suffix, name):
    theirs = getattr(importlib.import_module(f"lightgbm{suffix}"), name)
    ours = getattr(importlib.import_module(f"quickwood{suffix}"), name)
    assert ours.__doc__
    if not inspect.isclass(theirs):
        assert_same_signature(ours, theirs, name)
        return
    if inspect.isfunction(theirs.__init__):
        assert_same_signature(ours.__init__, theirs.__init__, name)
    for base in theirs.__mro__[1:]:
        if base.__module__ == "builtins":
            assert issubclass(ours, base)
    for member, value in inspect.getmembers(theirs):
        if not member.startswith("_"):
            assert hasattr(ours, member), f"{name}.{member}"
            if inspect.isfunction(value):
                assert_same_signature(
                    getattr(ours, member), spelt_out(name, value), f"{name}.{member}"
                )


def test_objects_have_lightgbms_attributes():
    def objects(library):
        dataset = library.Dataset(*regression(), params=QUIET)
        booster = library.train(QUIET, dataset, 1, keep_training_booster=True)
        callbacks = (
            library.early_stopping(1),
            library.log_evaluation(),
            library.record_evaluation({}),
            library.reset_parameter(),
        )
        return dataset, booster, library.CVBooster(), *callbacks

    for ours, theirs in zip(objects(quickwood), objects(lightgbm), strict=True):
        missing = [name for name in vars(theirs) if name[0] != "_" and not hasattr(ours, name)]
        assert not missing


def test_results_unpack_as_lightgbms():
    for members in [("valid", "l2", 0.5, False), ("valid", "l2", 0.5, False, 0.1)]:
        ours, theirs = quickwood.EvalResult(*members), lightgbm.EvalResult(*members)
        assert (len(ours), list(ours), ours[:3]) == (len(theirs), list(theirs), theirs[:3])
        describe = quickwood.callback._format_eval_result
        assert describe(ours, True) == lightgbm.callback._format_eval_result(theirs, True)


def test_internal_names_that_other_packages_use():
    ours, theirs = quickwood.basic, lightgbm.basic
    for name in ["num_iterations", "learning_rate", "metric", "eta", "unknown"]:
        for method in ["get", "get_sorted", "get_by_alias"]:
            expected = getattr(theirs._ConfigAliases, method)(name)
            assert getattr(ours._ConfigAliases, method)(name) == expected
    for params in [
        {},
        {"n_estimators": 1, "nrounds": 2},
        {"num_iterations": 3, "n_iter": 4, "a": 0},
    ]:
        arguments = "num_iterations", params, 5
        assert ours._choose_param_value(*arguments) == theirs._choose_param_value(*arguments)
    for name in ["pd_DataFrame", "_LGBMStratifiedKFold", "SKLEARN_INSTALLED", "PANDAS_INSTALLED"]:
        assert getattr(quickwood.compat, name) is getattr(lightgbm.compat, name)


def test_import_loads_no_optional_package_and_no_driver(run_python):
    loaded = run_python("""
        import sys, numpy
        before = set(sys.modules)
        import quickwood
        packages = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*packages - sys.stdlib_module_names)
        print("libcuda" in open("/proc/self/maps").read())
    """)
    assert set(loaded.split()) - {"numpy"} == {"quickwood", "False"}


def test_works_with_numpy_alone(run_python):
    output = run_python("""
        import sys
        for name in ["scipy", "pandas", "pyarrow", "sklearn", "matplotlib", "dask"]:
            sys.modules[name] = None
        import numpy as np
        from quickwood import *
        X = np.arange(100.0).reshape(-1, 1)
        model = train({"verbosity": -1, "learning_rate": 1}, Dataset(X, X[:, 0] >= 50), 1)
        print(*model.predict([[0], [99]]).round(6))
        try:
            LGBMRegressor()
        except Exception as error:
            print(error)
    """)
    values, complaint = output.splitlines()
    np.testing.assert_allclose([float(value) for value in values.split()], [0, 1])
    assert "pip install scikit-learn" in complaint


def test_info_command(run_python):
    output = run_python("import runpy; runpy.run_module('quickwood', run_name='__main__')", "info")
    assert quickwood.__version__ in output
    assert "GPU" in output
