"""The classes that LightGBM keeps under this name."""

from ._booster import Booster
from ._core._errors import LGBMDeprecationWarning, LightGBMError
from ._core._log import register_logger
from ._dataset import Dataset
from ._input._batches import Sequence
from ._results import EvalResult
from .compat import (
    _FEATURE_IMPORTANCE_TYPE_MAPPER,
    _LIB,
    ZERO_THRESHOLD,
    _choose_param_value,
    _ConfigAliases,
    _json_default_with_numpy,
    _log_info,
    _log_warning,
    _safe_call,
)

__all__ = [
    "ZERO_THRESHOLD",
    "_FEATURE_IMPORTANCE_TYPE_MAPPER",
    "_LIB",
    "Booster",
    "Dataset",
    "EvalResult",
    "LGBMDeprecationWarning",
    "LightGBMError",
    "Sequence",
    "_ConfigAliases",
    "_choose_param_value",
    "_json_default_with_numpy",
    "_log_info",
    "_log_warning",
    "_safe_call",
    "register_logger",
]

# Pickles name a class by this, so they outlive changes to our private modules.
for _class in (Booster, Dataset, EvalResult, LGBMDeprecationWarning, LightGBMError, Sequence):
    _class.__module__ = __name__
