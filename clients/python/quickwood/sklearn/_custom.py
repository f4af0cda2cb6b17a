"""Custom objectives and metrics, from the estimators' convention to that of ``train``."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from .._dataset import Dataset


class OnDataset:
    """Lets ``function(y_true, y_pred[, weight[, group]])`` be called with scores and a Dataset."""

    def __init__(self, function: Callable[..., Any], role: str) -> None:
        self._function = function
        parameters = inspect.signature(function).parameters.values()
        by_position = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
        self._n_arguments = sum(parameter.kind in by_position for parameter in parameters)
        if not 2 <= self._n_arguments <= 4:
            raise TypeError(
                f"Self-defined {role} function should have 2, 3 or 4 arguments, "
                f"got {self._n_arguments}"
            )

    def __call__(self, predictions: Any, dataset: Dataset) -> Any:
        extras = (dataset.get_weight, dataset.get_group)[: self._n_arguments - 2]
        return self._function(dataset.get_label(), predictions, *(get() for get in extras))
