"""The value of one metric on one Dataset."""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple


class _Members(NamedTuple):
    dataset_name: str
    metric_name: str
    metric_value: float
    maximize: bool
    metric_std_dev: float | None = None


class EvalResult(_Members):
    """One metric on one Dataset. It unpacks into four values, or five in cross-validation.

    Attributes:
        dataset_name: The Dataset's name, such as ``"valid_0"``.
        metric_name: The metric's name.
        metric_value: Its value; in cross-validation, the mean over the folds.
        maximize: Whether higher is better.
        metric_std_dev: The standard deviation over the folds, or None.
    """

    __slots__ = ()

    def is_cv_result(self) -> bool:
        """Return whether this comes from cross-validation."""
        return self.metric_std_dev is not None

    def __len__(self) -> int:
        return 4 if self[4] is None else 5

    def __iter__(self) -> Iterator[Any]:
        return iter(self[: len(self)])


def distinct_name(name: str, taken: Container[str]) -> str:
    """Return the first of `name`, ``name_2``, ``name_3`` and so on that is not taken."""
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    return free


def by_name(results: Iterable[EvalResult]) -> dict[str, dict[str, float]]:
    """Return the values under the names of their Dataset and metric."""
    values: dict[str, dict[str, float]] = defaultdict(OrderedDict)
    for dataset_name, metric, value, *_ in results:
        values[dataset_name][metric] = value
    return values


def describe(value: Any, show_stdv: bool = True) -> str:
    """Return a result as it appears in the log."""
    text = f"{value[0]}'s {value[1]}: {value[2]:g}"
    return f"{text} + {value[4]:g}" if show_stdv and len(value) == 5 else text
