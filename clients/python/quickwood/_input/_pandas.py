"""pandas frames, column by column and in place.

pandas alone has code of its own. Its Arrow export needs pyarrow and copies every column that is
not consecutive in memory, and frames made from a NumPy matrix have only such columns.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .._core._dtypes import readable
from .._core._native import Levels, LevelType, encode_all
from . import _columns
from ._columns import Chunk, Chunked
from ._rows import Rows

_NUMBER_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_LEVEL_TYPES = {
    "integer": LevelType.INTEGER,
    "floating": LevelType.REAL,
    "mixed-integer-float": LevelType.REAL,
    "boolean": LevelType.BOOLEAN,
}


def is_frame(data: Any) -> bool:
    """Say whether `data` is a pandas DataFrame, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def is_series(data: Any) -> bool:
    """Say whether `data` is a pandas Series, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.Series)


def as_row(data: Any) -> Any:
    """Return a Series, such as ``frame.iloc[0]``, as a frame of one row; else `data`."""
    return data.astype(object).to_frame().T if is_series(data) else data


def names_of(frame: Any) -> list[str]:
    """Return the columns' labels as text."""
    return [str(label) for label in frame.columns.tolist()]


def _levels(index: Any, what: str, *, ordered: bool = False) -> Levels:
    kind = _LEVEL_TYPES.get(index.inferred_type, LevelType.TEXT)
    texts = [str(value) for value in index.tolist()]
    if kind == LevelType.BOOLEAN:
        texts = [text.lower() for text in texts]
    try:
        return Levels(encode_all(texts), len(texts), kind, ordered)
    except ValueError as error:
        raise ValueError(f"{what} has a level that cannot be stored. {error}") from None


def _from_categories(categorical: Any, what: str) -> Chunked:
    levels = _levels(categorical.categories, what, ordered=bool(categorical.ordered))
    return Chunked([Chunk(categorical.codes)], levels)


def _from_strings(series: Any, what: str) -> Chunked:
    codes, values = series.factorize(sort=True)
    narrow = codes.astype(np.min_scalar_type(-len(values) - 1))
    return Chunked([Chunk(narrow)], _levels(values, what), is_text=True)


def _from_arrow_chunk(chunk: Any, dtype: np.dtype[Any]) -> Chunk:
    missing = np.asarray(chunk.is_null()) if chunk.null_count else None
    if dtype.kind == "b":  # Arrow packs these into bits
        return Chunk(np.asarray(chunk.fill_null(False)), missing)
    values = np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)
    return Chunk(values, missing)


def _from_arrow(series: Any, what: str) -> Chunked:
    types = sys.modules["pyarrow"].types
    column = series.array.__arrow_array__()
    if types.is_dictionary(column.type):
        return _from_categories(column.to_pandas().array, what)
    if types.is_decimal(column.type) or types.is_null(column.type):
        column = column.cast("float64")
    elif str(column.type) in ("string", "large_string", "string_view"):
        return _from_strings(series, what)
    elif series.dtype.kind not in "iufb":
        raise _unusable(series, what)
    dtype = np.dtype(column.type.to_pandas_dtype())
    chunks = [_from_arrow_chunk(chunk, dtype) for chunk in column.chunks if len(chunk)]
    return Chunked(chunks or [Chunk(np.empty(0, dtype))])


def _from_objects(series: Any, what: str) -> Chunked:
    content = sys.modules["pandas"].api.types.infer_dtype(series, skipna=True)
    if content == "string":
        return _from_strings(series, what)
    if content not in _NUMBER_OBJECTS:
        raise ValueError(
            f"{what} holds objects that are not all numbers or all strings (pandas calls them "
            f"'{content}'). Convert it to a number, string or category type"
        )
    return Chunked([Chunk(series.to_numpy(dtype=np.float64, na_value=np.nan))])


def _from_nullable(series: Any, what: str) -> Chunked:
    array = series.array
    # pandas has no public way to a masked array's parts that does not copy them.
    values, missing = getattr(array, "_data", None), getattr(array, "_mask", None)
    if isinstance(values, np.ndarray) and isinstance(missing, np.ndarray):
        return Chunked([Chunk(readable(values, what), np.ascontiguousarray(missing))])
    return Chunked([Chunk(readable(np.asarray(array), what))])


def _unusable(series: Any, what: str) -> ValueError:
    return ValueError(
        f"{what} has the type {series.dtype}, but pandas dtypes must be int, float, bool, string "
        "or category. Convert it or leave it out"
    )


def _column(series: Any, name: str) -> Chunked:
    pandas, dtype, what = sys.modules["pandas"], series.dtype, f"Column {name!r}"
    if isinstance(dtype, np.dtype) and dtype.kind in "iufb":
        return Chunked([Chunk(readable(series.to_numpy(), what))])
    if isinstance(dtype, pandas.CategoricalDtype):
        return _from_categories(series.array, what)
    if isinstance(dtype, pandas.StringDtype):
        return _from_strings(series, what)
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(series, what)
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        return _from_objects(series, what)
    if dtype.kind in "iufb":
        return _from_nullable(series, what)
    raise _unusable(series, what)


def rows_of(frame: Any) -> Rows:
    """Return a frame's rows."""
    names = names_of(frame)
    named = zip(frame.items(), names, strict=True)
    return _columns.rows_of(
        [_column(series, name) for (_, series), name in named], len(frame), names
    )
