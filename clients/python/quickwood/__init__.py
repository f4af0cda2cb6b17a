"""Quickwood: gradient-boosted trees on GPUs and CPUs, with LightGBM's interface.

import quickwood as lgb
model = lgb.train({"objective": "binary"}, lgb.Dataset(X, y))
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._core._native import lib as _lib
from ._input._device import DeviceArray
from ._tune import tune
from .basic import Booster, Dataset, EvalResult, Sequence, register_logger
from .callback import (
    EarlyStopException,
    early_stopping,
    log_evaluation,
    record_evaluation,
    reset_parameter,
)
from .engine import CVBooster, cv, cv_many, train, train_many

if TYPE_CHECKING:
    from .dask import DaskLGBMClassifier, DaskLGBMRanker, DaskLGBMRegressor
    from .plotting import (
        create_tree_digraph,
        plot_importance,
        plot_metric,
        plot_split_value_histogram,
        plot_tree,
    )
    from .sklearn import LGBMClassifier, LGBMModel, LGBMRanker, LGBMRegressor

__version__: str = _lib.qw_version().decode()

__all__ = [
    "Booster",
    "CVBooster",
    "DaskLGBMClassifier",
    "DaskLGBMRanker",
    "DaskLGBMRegressor",
    "Dataset",
    "DeviceArray",
    "EarlyStopException",
    "EvalResult",
    "LGBMClassifier",
    "LGBMModel",
    "LGBMRanker",
    "LGBMRegressor",
    "Sequence",
    "create_tree_digraph",
    "cv",
    "cv_many",
    "early_stopping",
    "log_evaluation",
    "plot_importance",
    "plot_metric",
    "plot_split_value_histogram",
    "plot_tree",
    "record_evaluation",
    "register_logger",
    "reset_parameter",
    "train",
    "train_many",
    "tune",
]

# These are imported when first used: scikit-learn alone takes ten times as long as we do.
_LAZY_MODULES = ("dask", "dropin", "plotting", "sklearn")


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return importlib.import_module(f".{name}", __package__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = (
        "dask" if name.startswith("Dask") else "sklearn" if name.startswith("LGBM") else "plotting"
    )
    value = globals()[name] = getattr(__getattr__(home), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
