"""Exception and warning types."""

from __future__ import annotations

import inspect
import os
import warnings


class LightGBMError(Exception):
    """An error that Quickwood reports. It has LightGBM's name so that handlers keep working."""


class CancelledError(LightGBMError):
    """Work has ended because its thread was asked to stop."""


class LGBMDeprecationWarning(FutureWarning):
    """Warns of an argument that LightGBM's interface has replaced."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Raise a warning that points at the first caller outside this package."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
