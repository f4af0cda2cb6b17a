"""Custom objectives and metrics, from the estimators' convention to that of ``train``."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core._cluster import Whole
from .._dataset import Dataset
from .._input import _device, _vectors

_EXTRAS = ("weight", "group")
_ROLES = {
    **dict.fromkeys(("w", "ws", "wt", "wts", "wgt", "sw", "weight", "weights"), "weight"),
    **dict.fromkeys(("sample_weight", "sample_weights", "y_weight", "row_weight"), "weight"),
    **dict.fromkeys(("group", "groups", "group_sizes", "query", "query_sizes"), "group"),
}


def _extras_of(
    function: Callable[..., Any], role: str
) -> list[tuple[inspect.Parameter, str | None]]:
    """Return the parameters after the first two, each with the field that it takes, if any.

    One with a default is the function's own option, unless that is None and its name is a field's.
    """
    parameters = list(inspect.signature(function).parameters.values())
    by_position = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    n_needed = sum(p.default is p.empty for p in by_position)
    if len(by_position) < 2 or n_needed > 4:
        raise TypeError(
            f"Self-defined {role} function should have 2, 3 or 4 arguments, got {len(by_position)}"
        )
    extras = by_position[2:] + [p for p in parameters if p.kind is p.KEYWORD_ONLY]
    named = [
        _ROLES.get(p.name.lower()) if p.default is None or p.default is p.empty else None
        for p in extras
    ]
    unnamed = (field for field in _EXTRAS if field not in named)
    return [
        (p, field or (next(unnamed, None) if index + 2 < n_needed else None))
        for index, (p, field) in enumerate(zip(extras, named, strict=True))
    ]


def _weighted(values: Any, weights: Any) -> Any:
    """Return derivatives times their rows' weights. Flat ones lie class after class."""
    is_alike = _device.is_on_gpu(values) and type(values) is type(weights)
    if not (is_alike and _device.family(values).namespace is not None):
        values = _vectors.on_host(values, "The objective's result")
        weights = np.asarray(_vectors.on_host(weights, "weight"), np.float64)
    if len(values.shape) == 2 and len(values) == len(weights):
        return values * weights[:, None]
    if len(values.shape) == 1 and len(weights) and len(values) % len(weights) == 0:
        return (values.reshape(-1, len(weights)) * weights).reshape(-1)
    return values  # the trainer says what is wrong with the shape


class OnDataset:
    """Lets ``function(y_true, y_pred[, weight[, group]])`` be called with scores and a Dataset."""

    def __init__(self, function: Callable[..., Any], role: str) -> None:
        self._function, self._is_metric = function, role == "eval"
        self._extras = _extras_of(function, role)
        self._fields = {field for _, field in self._extras}

    def check_takes_weights(self) -> None:
        """Raise if this metric would leave out the weights that its validation sets were given."""
        if "weight" not in self._fields:
            name = getattr(self._function, "__name__", self._function)
            raise ValueError(
                f"A validation set has weights, which the metric {name} does not take. Give it a "
                "third argument, as in f(y_true, y_pred, weight)"
            )

    def __call__(self, predictions: Any, dataset: Dataset) -> Any:
        fields = [getattr(dataset, name) if name in self._fields else None for name in _EXTRAS]
        arguments = [dataset.get_label(), predictions, *fields]
        if self._is_metric and dataset._cluster is not None:
            whole = Whole(dataset._cluster, dataset._runs, dataset.num_data())
            arguments = _of_all_ranks(arguments, whole)
        given, keywords = dict(zip(_EXTRAS, arguments[2:], strict=True)), {}
        del arguments[2:]
        for parameter, field in self._extras:
            if parameter.kind is not parameter.KEYWORD_ONLY:
                arguments.append(parameter.default if field is None else given[field])
            elif field is not None:
                keywords[parameter.name] = given[field]
        result = self._function(*arguments, **keywords)
        if self._is_metric or "weight" in self._fields or (weights := dataset.weight) is None:
            return result
        return tuple(_weighted(values, weights) for values in result)


def _of_all_ranks(arguments: list[Any], whole: Whole) -> list[Any]:
    """Return a metric's arguments as one machine would have them, so that its value is exact."""
    collected = []
    for values, collect in zip(arguments, [whole.rows] * 3 + [whole.queries], strict=False):
        is_on_gpu = _device.is_on_gpu(values)
        every: Any = collect(_device.to_host(values, "A field") if is_on_gpu else values)
        collected.append(_device.family(values).upload(every) if is_on_gpu else every)
    return collected
