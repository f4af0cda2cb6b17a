"""Tables that are read piece by piece, more than once, and never held whole."""

from __future__ import annotations

import abc
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core._dtypes import HostArray
from . import _arrow, _device, _pandas, _tables
from ._parquet import Parquet, is_parquet


class Sequence(abc.ABC):
    """Rows that are fetched on demand, from a file or a database for instance.

    Subclass it and pass an instance, or a list of them, as the `data` of a ``Dataset``.

    Attributes:
        batch_size: How many rows are asked for at a time.
    """

    batch_size = 4096

    @abc.abstractmethod
    def __getitem__(self, idx: int | slice | list[int]) -> HostArray:
        """Return one row for an integer, and a matrix of rows for a slice or a list."""

    @abc.abstractmethod
    def __len__(self) -> int:
        """Return the number of rows."""


@dataclass
class Batches:
    """A table that can be read from its start any number of times."""

    read: Callable[[], Iterable[Any]]
    n_rows: int | None = None  # if it is known without reading


def _read_sequences(sequences: list[Sequence]) -> Iterator[HostArray]:
    for sequence in sequences:
        n_rows, step = len(sequence), sequence.batch_size or Sequence.batch_size
        for start in range(0, n_rows, step):
            yield sequence[start : min(start + step, n_rows)]


def is_path(data: Any) -> bool:
    """Say whether `data` names a file or a folder."""
    return isinstance(data, str | os.PathLike)


def is_file_for_library(data: Any) -> bool:
    """Say whether `data` names a file that the C library reads: text, or a saved Dataset."""
    return is_path(data) and not is_parquet(data)


def _from_list(items: list[Any]) -> Batches | None:
    if all(isinstance(item, Sequence) for item in items):
        return Batches(lambda: _read_sequences(items), sum(map(len, items)))
    if all(is_path(item) and is_parquet(item) for item in items):
        return batches_of(Parquet([os.fspath(item) for item in items]))
    return None


def _is_whole_table(data: Any) -> bool:
    return hasattr(data, "shape") or _arrow.is_arrow(data) or _device.is_on_gpu(data)


def batches_of(data: Any) -> Batches | None:
    """Return `data` as batches, or None if it is a table in memory or a text file."""
    if isinstance(data, np.ndarray | Mapping | bytes | set) or _pandas.is_frame(data):
        return None
    if isinstance(data, Batches):
        return data
    if isinstance(data, Sequence) or is_path(data):
        return _from_list([data])
    if isinstance(data, list | tuple):
        return _from_list(list(data)) if data else None
    if hasattr(type(data), "count_rows") and hasattr(type(data), "to_batches"):
        return Batches(data.to_batches, data.count_rows())
    if hasattr(type(data), "collect_batches"):  # a lazy frame
        return Batches(data.collect_batches)
    if type(data).__name__ == "LazyFrame" and type(data).__module__.startswith("polars."):
        raise TypeError("Reading a LazyFrame needs Polars 1.34 or later. Upgrade, or collect() it")
    if _is_whole_table(data) or hasattr(data, "__array__"):
        return None
    if callable(data):
        return Batches(data)
    if isinstance(data, Iterator):
        raise TypeError(
            f"A {type(data).__name__} can be read only once. Pass a function that returns a fresh "
            "one on each call, or a list of the batches"
        )
    return Batches(data.__iter__) if isinstance(data, Iterable) else None


def take_rows(data: Any, rows: HostArray) -> Any:
    """Return some ascending rows of a table in memory or of ``Sequence`` objects."""
    parts = data if isinstance(data, list) else [data]
    if all(isinstance(part, Sequence) for part in parts):
        starts = np.cumsum([0, *map(len, parts)])
        owners = np.searchsorted(starts, rows, side="right") - 1
        return np.array(
            [parts[k][int(row - starts[k])] for k, row in zip(owners, rows, strict=True)]
        )
    if is_path(data) or batches_of(data) is not None:
        raise TypeError("Rows cannot be taken from data that is read from files or in batches")
    return _tables.take_rows(data, rows)
