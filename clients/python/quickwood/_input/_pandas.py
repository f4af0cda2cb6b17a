"""pandas frames, column by column and in place.

pandas alone has code of its own. Its Arrow export needs pyarrow and copies every column that is
not consecutive in memory, and frames made from a NumPy matrix have only such columns.
"""

from __future__ import annotations

import numbers
import sys
from typing import Any

import numpy as np

from .._core._dtypes import CODES, HostArray, readable
from .._core._native import ColumnKind, Levels
from . import _arrow, _columns, _levels
from ._columns import Chunk, Chunked
from ._rows import Finder, Rows

_REAL_OBJECTS = {"floating", "mixed-integer-float", "decimal", "empty"}
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_ARROW_TEXT = ("string", "large_string", "string_view")
_NO_CHUNKS = [Chunk(np.empty(0))]
_FIRST_CODE = [Chunk(np.zeros(1, np.int8))]
_MANY_ROWS = 1 << 14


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
    if not is_series(data):
        return data
    values = data.to_numpy(object)[None]
    return sys.modules["pandas"].DataFrame(values, columns=data.index, dtype=object, copy=False)


def names_of(frame: Any) -> list[str]:
    """Return the columns' labels as text."""
    return [str(label) for label in frame.columns.tolist()]


def only_dtype(frame: Any) -> np.dtype[Any] | None:
    """Return the NumPy type that all the columns have, if there is one."""
    dtypes = frame._mgr.get_dtypes().tolist()  # `dtypes` makes a Series, which counts for one row
    is_plain = all(isinstance(dtype, np.dtype) for dtype in dtypes)
    return dtypes[0] if is_plain and len(set(dtypes)) == 1 else None


def _is_arrow_text(dtype: Any) -> bool:
    is_string = isinstance(dtype, sys.modules["pandas"].StringDtype)
    return is_string and dtype.storage.startswith("pyarrow")


def quickest_form(data: Any) -> Any:
    """Return a long frame of numbers and Arrow's strings as an Arrow table; else `data`.

    The library finds the levels of those strings in less time than pandas takes to number them.
    """
    if not is_frame(data) or len(data) < _MANY_ROWS:
        return data
    arrays = list(data._iter_column_arrays())
    others = [array for array in arrays if not _is_arrow_text(array.dtype)]
    if len(others) == len(arrays) or not all(
        type(array) is np.ndarray and array.dtype in CODES and array.flags.contiguous
        for array in others
    ):
        return data
    pyarrow = sys.modules["pyarrow"]
    table = pyarrow.table(list(map(pyarrow.array, arrays)), names_of(data))
    return table if _arrow.is_arrow(table) else data


def _from_numbers(values: HostArray, what: str, missing: HostArray | None = None) -> Chunked:
    kind = ColumnKind.BOOLEAN if values.dtype.kind == "b" else ColumnKind.PLAIN
    return Chunked([Chunk(readable(values, what), missing)], None, kind)


def _from_times(array: Any) -> Chunked:
    values = np.asarray(array, array.dtype.base)  # in UTC, if they have a zone
    ticks = _TICKS_PER_SECOND[np.datetime_data(values.dtype)[0]]
    kind = ColumnKind.DURATION if values.dtype.kind == "m" else ColumnKind.TIME
    return Chunked([Chunk(values.view(np.int64))], None, kind, ticks)


def _from_categories(categorical: Any, what: str) -> Chunked:
    return Chunked([Chunk(categorical.codes)], _levels.of_dtype(categorical.dtype, what))


def _from_strings(array: Any, what: str) -> Chunked:
    if len(array) == 1 and type(text := array[0]) is str:  # pandas takes ten times as long
        return Chunked(_FIRST_CODE, _levels.of_strings([text], what), ColumnKind.TEXT)
    codes, values = sys.modules["pandas"].factorize(array)
    narrow = codes.astype(np.min_scalar_type(-len(values) - 1))
    return Chunked([Chunk(narrow)], _levels.of_strings(values.tolist(), what), ColumnKind.TEXT)


def _from_arrow_chunk(chunk: Any, dtype: np.dtype[Any]) -> Chunk:
    missing = np.asarray(chunk.is_null()) if chunk.null_count else None
    if dtype.kind == "b":  # Arrow packs these into bits
        return Chunk(np.asarray(chunk.fill_null(False)), missing)
    values = np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)
    return Chunk(values, missing)


def _from_arrow(array: Any, what: str) -> Chunked:
    pyarrow, column = sys.modules["pyarrow"], array.__arrow_array__()
    types, kind, ticks = pyarrow.types, ColumnKind.PLAIN, 0
    if types.is_dictionary(column.type):
        return _from_categories(column.to_pandas().array, what)
    if str(column.type) in _ARROW_TEXT:  # pandas cannot number the values of a string_view
        return _from_strings(type(array)(column.cast("large_string")), what)
    if types.is_decimal(column.type):
        return _from_objects(np.array(column.to_pylist(), object), what)  # a cast rounds twice
    if types.is_date(column.type) or types.is_null(column.type):
        column = column.cast("timestamp[ms]" if types.is_date(column.type) else "float64")
    if hasattr(column.type, "unit"):
        kind = ColumnKind.TIME if types.is_timestamp(column.type) else ColumnKind.DURATION
        ticks = _TICKS_PER_SECOND[column.type.unit]
        dtype = np.dtype(f"i{column.type.bit_width // 8}")
    elif array.dtype.kind in "iufb" or types.is_floating(column.type):
        dtype = np.dtype(column.type.to_pandas_dtype())
        kind = ColumnKind.BOOLEAN if dtype.kind == "b" else kind
    else:
        raise _unusable(array, what)
    chunks = [_from_arrow_chunk(chunk, dtype) for chunk in column.chunks if len(chunk)]
    return Chunked(chunks or [Chunk(np.empty(0, dtype))], None, kind, ticks)


def _from_objects(values: HostArray, what: str) -> Chunked:
    pandas = sys.modules["pandas"]
    if len(values) == 1 and isinstance(values[0], float | np.int64):  # a cell of a Series
        return _from_numbers(np.array([values[0]]), what)
    if pandas.api.types.infer_dtype(values, skipna=True) == "string":
        return _from_strings(values, what)
    missing = pandas.isna(values)
    present = values[~missing]
    content = pandas.api.types.infer_dtype(present)
    if content in ("date", "datetime", "datetime64"):
        return _from_times(pandas.to_datetime(values, utc=True).array)
    if content in ("timedelta", "timedelta64"):
        return _from_times(pandas.to_timedelta(values).array)
    if content in _REAL_OBJECTS or content in ("integer", "boolean"):
        exact = present.astype(float) if content in _REAL_OBJECTS else np.array(present.tolist())
        filled = np.zeros(len(values), exact.dtype)
        filled[~missing] = exact
        return _from_numbers(filled, what, missing)
    if content not in ("time", "period", "interval") and not all(
        isinstance(value, str | numbers.Real | np.bool_) for value in present
    ):
        raise ValueError(
            f"{what} holds objects that are not numbers, strings or dates (pandas calls them "
            f"'{content}'). Convert it, or leave it out"
        )
    texts = np.full(len(values), None, object)
    texts[~missing] = [str(value) for value in present]
    return _from_strings(texts, what)


def _from_nullable(array: Any, what: str) -> Chunked:
    # pandas has no public way to a masked array's parts that does not copy them.
    values, missing = getattr(array, "_data", None), getattr(array, "_mask", None)
    if isinstance(values, np.ndarray) and isinstance(missing, np.ndarray):
        return _from_numbers(values, what, np.ascontiguousarray(missing))
    return _from_numbers(np.asarray(array), what)


def _unusable(array: Any, what: str) -> ValueError:
    return ValueError(
        f"{what} has the type {array.dtype}, but pandas dtypes must be int, float, bool, string, "
        "category, date or time. Convert it or leave it out"
    )


def _column(array: Any, name: str) -> Chunked:
    pandas, dtype, what = sys.modules["pandas"], array.dtype, f"Column {name!r}"
    if isinstance(dtype, np.dtype) and dtype.kind in "iufb":
        return _from_numbers(np.asarray(array), what)
    if isinstance(dtype, pandas.CategoricalDtype):
        return _from_categories(array, what)
    if isinstance(dtype, pandas.StringDtype):
        return _from_strings(array, what)
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(array, what)
    if isinstance(dtype, pandas.PeriodDtype):
        return _from_times(array.to_timestamp())
    if dtype.kind in "Mm":
        return _from_times(pandas.array(array, copy=False))
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        return _from_objects(np.asarray(array), what)
    if dtype.kind in "iufb":
        return _from_nullable(array, what)
    raise _unusable(array, what)


def _unread(array: Any) -> Chunked:
    """Return what stands for a column that the library passes over."""
    pandas, dtype = sys.modules["pandas"], array.dtype
    has_levels = dtype.kind in "OU" and (
        isinstance(dtype, pandas.CategoricalDtype) or pandas.api.types.is_string_dtype(dtype)
    )
    return Chunked(_NO_CHUNKS, Levels() if has_levels else None)


def rows_of(frame: Any, find: Finder | None) -> Rows:
    """Return a frame's rows."""
    names = names_of(frame)
    features = find(names) if find and names else range(len(names))
    # The public ways to the columns make a Series of each, which is most of the cost of one row.
    arrays = frame._iter_column_arrays()
    columns = [
        _column(array, name) if feature >= 0 else _unread(array)
        for array, name, feature in zip(arrays, names, features, strict=True)
    ]
    return _columns.rows_of(columns, len(frame), names)
