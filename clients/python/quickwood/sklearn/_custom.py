"""Custom objectives and metrics, from the estimators' convention to that of ``train``."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from .._core._cluster import Whole
from .._dataset import Dataset
from .._input import _device


class OnDataset:
    """Lets ``function(y_true, y_pred[, weight[, group]])`` be called with scores and a Dataset."""

    def __init__(self, function: Callable[..., Any], role: str) -> None:
        self._function, self._is_metric = function, role == "eval"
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
        arguments = [dataset.get_label(), predictions, *(get() for get in extras)]
        if self._is_metric and dataset._cluster is not None:
            whole = Whole(dataset._cluster, dataset._runs, dataset.num_data())
            arguments = _of_all_ranks(arguments, whole)
        return self._function(*arguments)


def _of_all_ranks(arguments: list[Any], whole: Whole) -> list[Any]:
    """Return a metric's arguments as one machine would have them, so that its value is exact."""
    collected = []
    for values, collect in zip(arguments, [whole.rows] * 3 + [whole.queries], strict=False):
        is_on_gpu = _device.is_on_gpu(values)
        every: Any = collect(_device.to_host(values, "A field") if is_on_gpu else values)
        collected.append(_device.family(values).upload(every) if is_on_gpu else every)
    return collected
