"""What an estimator takes over from the model that it continues."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._booster import Booster
from .._core._dtypes import HostArray
from .._loop import base_model


class BaseModel:
    """The ``init_model`` of ``fit``: a fitted estimator, or whatever ``train`` takes."""

    def __init__(self, given: Any) -> None:
        is_estimator = hasattr(type(given), "booster_")
        self._model = base_model(given.booster_ if is_estimator else given)
        self.booster = Booster._of(self._model)
        own = getattr(given, "objective_", None)
        self.objective = own if callable(own) else self._model.objective()
        self._classes = getattr(given, "classes_", None)
        self._is_multi_label = getattr(given, "_is_multi_label", False)

    def classes_for(self, found: HostArray) -> HostArray:
        """Return the classes that the trees stand for, given those in the new targets."""
        classes = self._model.class_names if self._classes is None else self._classes
        if self._is_multi_label:
            raise ValueError("init_model was fitted on several labels, but y has one column")
        if classes is not None:
            return np.array(classes)
        count = max(self._model.info().n_trees_per_round, 2)
        is_code = [label in range(count) for label in found.tolist()]
        if all(is_code):
            return np.arange(count).astype(found.dtype)
        if len(found) != count or any(is_code):
            raise ValueError(
                f"init_model has {count} classes and does not name them, so it is not known which "
                f"of them those of y are. Pass the fitted classifier as init_model, or number the "
                f"classes from 0 to {count - 1}"
            )
        return found
