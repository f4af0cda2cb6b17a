"""The classes that LightGBM keeps under this name."""

from ._booster import Booster
from ._core._errors import LGBMDeprecationWarning, LightGBMError
from ._core._log import register_logger
from ._dataset import Dataset
from ._input._batches import Sequence
from ._results import EvalResult
from .compat import ZERO_THRESHOLD, _choose_param_value, _ConfigAliases, _log_info, _log_warning

__all__ = [
    "ZERO_THRESHOLD",
    "Booster",
    "Dataset",
    "EvalResult",
    "LGBMDeprecationWarning",
    "LightGBMError",
    "Sequence",
    "_ConfigAliases",
    "_choose_param_value",
    "_log_info",
    "_log_warning",
    "register_logger",
]

# Pickles name a class by this, so they outlive changes to our private modules.
for _class in (Booster, Dataset, EvalResult, LGBMDeprecationWarning, LightGBMError, Sequence):
    _class.__module__ = __name__
