"""scikit-learn's base classes, or stand-ins that let ``from quickwood import *`` work without."""

from __future__ import annotations

import importlib.util
from typing import TYPE_CHECKING, Any

IS_INSTALLED = importlib.util.find_spec("sklearn") is not None

if TYPE_CHECKING or not IS_INSTALLED:

    class BaseEstimator:
        if TYPE_CHECKING:

            def get_params(self, deep: bool = True) -> dict[str, Any]: ...
            def __sklearn_tags__(self) -> Any: ...

    class ClassifierMixin:
        pass

    class RegressorMixin:
        pass

    class NotFittedError(ValueError, AttributeError):
        pass

else:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import NotFittedError

__all__ = ["IS_INSTALLED", "BaseEstimator", "ClassifierMixin", "NotFittedError", "RegressorMixin"]
