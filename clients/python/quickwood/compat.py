"""LightGBM's internal names that other packages reach for. Quickwood itself uses none of them."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
from collections.abc import Mapping
from typing import Any

from . import _results
from ._core import _log, _params
from ._core._native import ModelFormat
from ._model import _IMPORTANCES, rounds

ZERO_THRESHOLD = 1e-35

_log_info = _log.info
_log_warning = _log.warning
_format_eval_result = _results.describe


class _ConfigAliases:
    """The names under which parameters are known."""

    @classmethod
    def get(cls, *args: str) -> set[str]:
        """Return these main names with their aliases."""
        return {name for key in args for name in cls.get_sorted(key)}

    @classmethod
    def get_sorted(cls, name: str) -> list[str]:
        """Return a main name and then its aliases, strongest first."""
        return list(_params.spellings(name)) if _params.main_name(name) == name else [name]

    @classmethod
    def get_by_alias(cls, *args: str) -> set[str]:
        """Return all names of the parameters that these stand for."""
        return {name for key in args for name in _params.spellings(key)}


def _choose_param_value(
    main_param_name: str, params: Mapping[str, Any], default_value: Any
) -> dict[str, Any]:
    """Return a copy of `params` that has this parameter, and only under its main name."""
    return _params.settled(params, main_param_name, default_value)


_FEATURE_IMPORTANCE_TYPE_MAPPER = _IMPORTANCES


def _json_default_with_numpy(obj: Any) -> Any:
    """Return a NumPy value as ``json`` can write it."""
    return obj.tolist()


def _safe_call(ret: None) -> None:
    """Take the result of a function of ``_LIB``, which has raised already if it failed."""


class _LIB:
    """The one function of LightGBM's C library that onnxmltools calls."""

    @staticmethod
    def LGBM_BoosterDumpModel(booster: Any, *arguments: Any) -> None:
        """Write the JSON dump if the buffer has room, and in any case the size that it needs."""
        first, count, importance, room, size, buffer = arguments
        kept, kind = rounds(first.value, count.value), list(_IMPORTANCES)[importance.value]
        text = booster._text(ModelFormat.JSON, kept, kind).encode() + b"\0"
        ctypes.cast(size, ctypes.POINTER(ctypes.c_int64))[0] = len(text)
        if len(text) <= room.value:
            ctypes.memmove(buffer, text, len(text))


_PACKAGES = {
    "CFFI_INSTALLED": "cffi",
    "DASK_INSTALLED": "dask",
    "GRAPHVIZ_INSTALLED": "graphviz",
    "MATPLOTLIB_INSTALLED": "matplotlib",
    "PANDAS_INSTALLED": "pandas",
    "PYARROW_INSTALLED": "pyarrow",
    "SKLEARN_INSTALLED": "sklearn",
}
_BORROWED = {
    "LGBMNotFittedError": "sklearn.exceptions.NotFittedError",
    "_LGBMAssertAllFinite": "sklearn.utils.assert_all_finite",
    "_LGBMBaseCrossValidator": "sklearn.model_selection.BaseCrossValidator",
    "_LGBMCheckClassificationTargets": "sklearn.utils.multiclass.check_classification_targets",
    "_LGBMCheckSampleWeight": "sklearn.utils.validation._check_sample_weight",
    "_LGBMClassifierBase": "sklearn.base.ClassifierMixin",
    "_LGBMComputeSampleWeight": "sklearn.utils.compute_sample_weight",
    "_LGBMCpuCount": "joblib.cpu_count",
    "_LGBMGroupKFold": "sklearn.model_selection.GroupKFold",
    "_LGBMLabelEncoder": "sklearn.preprocessing.LabelEncoder",
    "_LGBMModelBase": "sklearn.base.BaseEstimator",
    "_LGBMRegressorBase": "sklearn.base.RegressorMixin",
    "_LGBMStratifiedKFold": "sklearn.model_selection.StratifiedKFold",
    "_LGBMValidateData": "sklearn.utils.validation.validate_data",
    "_sklearn_version": "sklearn.__version__",
    "concat": "pandas.concat",
    "pd_CategoricalDtype": "pandas.CategoricalDtype",
    "pd_DataFrame": "pandas.DataFrame",
    "pd_Series": "pandas.Series",
}


def __getattr__(name: str) -> Any:
    """Look other packages up only when asked, so that importing Quickwood stays quick."""
    if name in _PACKAGES:
        return importlib.util.find_spec(_PACKAGES[name]) is not None
    if name in _BORROWED:
        module, _, attribute = _BORROWED[name].rpartition(".")
        return getattr(importlib.import_module(module), attribute)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
