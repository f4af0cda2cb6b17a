"""Rows given as dictionaries, as a web service has them. They need no library of frames."""

from __future__ import annotations

import datetime
import decimal
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._core._native import ColumnKind, Levels
from . import _columns, _levels
from ._columns import Chunk, Chunked
from ._rows import Finder, Rows
from ._vectors import is_missing

_NUMBERS = (int, float, np.bool_, numbers.Real, decimal.Decimal)
_MICROSECONDS = 10**6


def are_records(data: Any) -> bool:
    """Say whether `data` is a dictionary, or a list that starts with one."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    return isinstance(first, Mapping) and not hasattr(first, "tocsr")  # SciPy's dok_matrix is one


def _in_utc(value: Any) -> Any:
    if getattr(value, "tzinfo", None) is None:
        return value
    return value.astimezone(datetime.timezone.utc).replace(tzinfo=None)


def _texts(values: list[Any], what: str) -> Chunked:
    codes: dict[str, int] = {}
    numbered = [-1 if v is None else codes.setdefault(str(v), len(codes)) for v in values]
    levels = _levels.of_strings(list(codes), what)
    return Chunked([Chunk(np.array(numbered, np.int32))], levels, ColumnKind.TEXT)


def _numbers(values: list[Any], present: list[Any]) -> Chunked:
    kind, dtype = ColumnKind.PLAIN, "float64"
    if present and all(isinstance(value, bool | np.bool_) for value in present):
        kind, dtype = ColumnKind.BOOLEAN, "uint8"
    elif present and all(isinstance(v, int | np.integer) and abs(int(v)) < 2**63 for v in present):
        dtype = "int64"  # a double would blur long identifiers
    missing = np.array([v is None for v in values]) if len(present) < len(values) else None
    return Chunked([Chunk(np.array([v or 0 for v in values], dtype), missing)], None, kind)


def _column(values: list[Any], name: str) -> Chunked:
    values = [None if is_missing(value) else value for value in values]
    present, what = [value for value in values if value is not None], f"Column {name!r}"
    for types, dtype, kind in (
        (datetime.date | np.datetime64, "M8[us]", ColumnKind.TIME),
        (datetime.timedelta | np.timedelta64, "m8[us]", ColumnKind.DURATION),
    ):
        if present and all(isinstance(value, types) for value in present):
            ticks = np.array([_in_utc(value) for value in values], dtype).view(np.int64)
            return Chunked([Chunk(ticks)], None, kind, _MICROSECONDS)
    if all(isinstance(value, _NUMBERS) for value in present):
        return _numbers(values, present)
    for value in present:
        if not isinstance(value, (str, datetime.time, *_NUMBERS)):
            raise ValueError(
                f"{what} holds a {type(value).__name__}. A dictionary is one row, whose values are "
                "numbers, strings, dates or None, and a column's dates cannot mix with the others"
            )
    return _texts(values, what)


def _values(records: Sequence[Mapping[Any, Any]], key: Any) -> list[Any]:
    for index, record in enumerate(records):
        if key not in record:
            raise ValueError(f"Row {index} has no {key!r}. Give None for a missing value")
    return [record[key] for record in records]


def _numbered(keys: list[Any], n_columns: int) -> list[Any]:
    """Return the keys of a matrix's columns in the order of their numbers."""
    by_number = {str(key).removeprefix("Column_"): key for key in keys}
    for column in range(n_columns):
        if str(column) not in by_number:
            raise ValueError(
                f"The rows have no 'Column_{column}'. The model's columns have no other names: "
                "train it on a frame, or with feature_name"
            )
    return [by_number[str(column)] for column in range(n_columns)]


def _unread(records: Sequence[Mapping[Any, Any]], key: Any) -> Chunked:
    has_levels = isinstance(records[0].get(key), str)
    return Chunked([Chunk(np.empty(0))], Levels() if has_levels else None)


def rows_of(data: Any, find: Finder, n_unnamed: int) -> Rows:
    """Return one row or a list of them. `n_unnamed` is the model's width if it has no names."""
    records = [data] if isinstance(data, Mapping) else data
    for index, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise TypeError(f"Row {index} is a {type(record).__name__}, but row 0 is a dictionary")
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not keys:
        raise ValueError("The rows have no keys")
    keys = _numbered(keys, n_unnamed) if n_unnamed else keys
    features = find([str(key) for key in keys])
    columns = [
        _column(_values(records, key), str(key)) if feature >= 0 else _unread(records, key)
        for key, feature in zip(keys, features, strict=True)
    ]
    return _columns.rows_of(columns, len(records), [str(key) for key in keys])
