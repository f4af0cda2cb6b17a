"""Turns whatever holds a table in memory into rows that the library can read in place."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .._core._dtypes import CODES, HostArray, address, readable
from .._core._native import Array, ColumnKind, Place, Table, TableKind
from . import _arrow, _columns, _device, _pandas, _vectors
from ._rows import Finder, Rows

_FEW_CELLS = 1 << 16  # copying a frame this small is quicker than visiting its columns
_FEW_COLUMNS = 16
_HOST = Place()
_INDEX_DTYPES = (np.dtype(np.int32), np.dtype(np.int64))


def is_sparse(data: Any) -> bool:
    """Say whether `data` is a SciPy sparse matrix or array, without importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))


def as_frame(data: Any) -> Any:
    """Return `data` as a narwhals DataFrame, or None if it is no kind of frame."""
    import narwhals.stable.v2 as nw  # it takes longer to import than we do

    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and isinstance(data, pyarrow.RecordBatch):
        data = pyarrow.Table.from_batches([data])
    frame = nw.from_native(data, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(f"Input must be 2 dimensional (rows, columns), but its shape is {shape}")
    if shape[1] >= 2**31:
        raise ValueError(f"Input has {shape[1]} columns, and the limit is {2**31 - 1}")


def dense_table(start: int, array: HostArray | _device.View) -> Table:
    """Describe a matrix whose first element is at `start`."""
    return Table(TableKind.DENSE, *array.shape, _HOST, start, CODES[array.dtype], *array.strides)


def _from_numpy(array: HostArray) -> Rows:
    _check_shape(array.shape)
    if array.dtype.kind in "OUS":  # column by column, so that an error can name the one at fault
        converted = np.empty(array.shape, order="F")
        for index, column in enumerate(array.T):
            try:
                converted[:, index] = readable(column, f"Column {index}")
            except ValueError as error:
                raise ValueError(f"{error}. Only a frame or a file may hold text") from None
        array = converted
    array = readable(array, "The input")
    return Rows([dense_table(address(array), array)], array)


def _from_masked(array: HostArray) -> Rows:
    _check_shape(array.shape)
    values = readable(np.ma.getdata(array), "The input").T
    masks = np.ascontiguousarray(np.ma.getmaskarray(array).T)
    columns = [
        _columns.Chunked([_columns.Chunk(*pair)], None, ColumnKind.CODES)
        for pair in zip(values, masks, strict=True)
    ]
    return _columns.rows_of(columns, len(array), None)


def _from_sparse(matrix: Any) -> Rows:
    _check_shape(matrix.shape)
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    values = np.ascontiguousarray(readable(matrix.data, "The input"))
    offsets, indices = (
        np.ascontiguousarray(part, part.dtype if part.dtype in _INDEX_DTYPES else np.int64)
        for part in (matrix.indptr, matrix.indices)
    )
    arrays = (Array(address(a), CODES[a.dtype], len(a)) for a in (values, offsets, indices))
    return Rows([_sparse_table(matrix.format, matrix.shape, *arrays)], (values, offsets, indices))


def _sparse_table(
    form: str, shape: tuple[int, ...], values: Array, offsets: Array, indices: Array
) -> Table:
    n_lines = shape[form == "csc"]
    if offsets.length != n_lines + 1:
        raise ValueError(f"The sparse input has {offsets.length} offsets and needs {n_lines + 1}")
    table = Table(TableKind.CSR if form == "csr" else TableKind.CSC, *shape, offsets.place)
    table.values, table.dtype = values.data, values.dtype
    table.offsets, table.offset_dtype = offsets.data, offsets.dtype
    table.indices, table.index_dtype = indices.data, indices.dtype
    table.n_values = min(values.length, indices.length)
    return table


def _from_device_sparse(matrix: Any) -> Rows:
    _check_shape(matrix.shape)
    form, parts = _device.sparse_parts(matrix)
    vectors = [_vectors.vector(part, "The input") for part in parts]
    place = vectors[1].array.place
    for vector in vectors:
        own = vector.array.place
        if (
            len(vector.shape) != 1
            or not own.on_gpu
            or (vector.array.length and own.gpu != place.gpu)
        ):
            raise ValueError("A sparse matrix's arrays must be 1-D, and all on one GPU")
        if vector.array.length and own.stream != place.stream:
            _device.wait_for(vector.array)  # a table names only one stream
    table = _sparse_table(form, matrix.shape, *(vector.array for vector in vectors))
    return Rows([table], vectors, family=_device.family(parts[0], place.gpu))


def _from_device(array: Any) -> Rows:
    view = _device.view(array, "The input")
    _check_shape(view.shape)
    table = dense_table(view.address, view)
    table.place = view.place
    return Rows([table], view, family=_device.family(array, view.place.gpu))


def _from_pandas(frame: Any, find: Finder | None) -> Rows:
    if frame.shape[1] > _FEW_COLUMNS and frame.size <= _FEW_CELLS:
        dtype = _pandas.only_dtype(frame)
        if dtype is not None and dtype in CODES and dtype.kind != "b":
            values = readable(frame.to_numpy(), "The input")
            return _columns.rows_of_matrix(values, _pandas.names_of(frame))
    return _pandas.rows_of(frame, find)


def _from_other_frame(data: Any) -> Rows:
    table = as_frame(data).to_arrow()
    if not _arrow.is_arrow(table):
        raise TypeError(f"Reading a {type(data).__name__} needs pyarrow 14 or later")
    return _arrow.rows_of(table)


def is_table(data: Any) -> bool:
    """Say whether `data` has rows and columns."""
    return len(getattr(data, "shape", ())) == 2


def _from_parts(items: list[Any] | tuple[Any, ...], find: Finder | None) -> Rows:
    parts = list(rows_of_each(items, find, "Part"))
    tables = [table for part in parts for table in part.tables]
    if len({(table.place.on_gpu, table.place.gpu) for table in tables}) > 1:
        raise ValueError("The parts of the input must all be on the host or all on one GPU")
    return Rows(tables, parts, parts[0].names, parts[0].family)


def are_named_rows(data: Any) -> bool:
    """Say whether `data` is a list of pandas Series or of named tuples."""
    first = data[0] if isinstance(data, list | tuple) and data else None
    return _pandas.is_series(first) or hasattr(first, "_fields")


def _from_named_rows(items: list[Any] | tuple[Any, ...], find: Finder | None) -> Rows:
    def names_of(row: Any) -> list[Any]:
        return list(row.index if _pandas.is_series(row) else getattr(row, "_fields", ()))

    names, rows = names_of(items[0]), []
    for index, row in enumerate(items):
        own, values = names_of(row), list(row)
        if own != names:
            by_name = dict(zip(own, values, strict=False))
            if by_name.keys() != set(names) or len(by_name) < max(len(own), len(names)):
                raise ValueError(f"Row {index} has the columns {own}, but the first has {names}")
            values = [by_name[name] for name in names]
        rows.append(values)
    if (pandas := sys.modules.get("pandas")) is not None:
        return _from_pandas(pandas.DataFrame(rows, columns=names), find)
    return _columns.rows_of_matrix(readable(np.array(rows, object), "The input"), names)


def _from_list(items: list[Any] | tuple[Any, ...], find: Finder | None) -> Rows:
    if items and all(map(is_table, items)):
        return _from_parts(items, find)
    if are_named_rows(items):
        return _from_named_rows(items, find)
    try:
        array = np.array(items)
        if array.dtype == object and array.ndim == 1 and any(map(np.ndim, array)):
            raise ValueError  # as NumPy itself does from 1.24
    except ValueError:
        raise ValueError("The rows of a list must all have the same length") from None
    return _from_numpy(array)


def rows_of_each(parts: Iterable[Any], find: Finder | None, what: str) -> Iterator[Rows]:
    """Yield the rows of each part of one table, with the columns of the first."""
    names, n_columns = None, 0
    for index, part in enumerate(parts):
        rows = rows_of(narrowed(part, names), find)
        if index == 0:
            names, n_columns = rows.names, rows.n_columns
        if rows.n_columns != n_columns:
            raise ValueError(
                f"{what} {index} has {rows.n_columns} columns, but the first has {n_columns}"
            )
        for expected, found in zip(names or (), rows.names or (), strict=False):
            if expected != found:
                raise ValueError(
                    f"{what} {index} has column {found!r} where the first has {expected!r}"
                )
        yield rows


def rows_of(data: Any, find: Finder | None = None) -> Rows:
    """Return the rows of a table in host or GPU memory. `find` says which columns are read."""
    if isinstance(data, np.ndarray):
        return _from_masked(data) if _vectors.has_mask(data) else _from_numpy(np.asarray(data))
    if isinstance(data, list | tuple):
        return _from_list(data, find)
    if _pandas.is_frame(data):
        return _from_pandas(data, find)
    for accepts, convert in _READERS:
        if accepts(data):
            return convert(data)
    raise TypeError(f"Cannot use data of type {type(data).__name__} as a table of features")


def gpu_of(data: Any) -> int | None:
    """Return the GPU that holds a table or its parts, or None if it lies elsewhere."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    family = rows_of(first).family if _device.is_table(first) else None
    return None if family is None else family.gpu


def _from_array_like(data: Any) -> Rows:
    return _from_numpy(np.asarray(data.detach() if getattr(data, "requires_grad", False) else data))


_READERS: tuple[tuple[Callable[[Any], bool], Callable[[Any], Rows]], ...] = (
    (is_sparse, _from_sparse),
    (_device.is_sparse, _from_device_sparse),
    (_device.is_on_gpu, _from_device),
    (lambda data: len(getattr(data, "shape", ())) == 1, _from_array_like),  # which refuses it
    (_arrow.is_arrow, _arrow.rows_of),
    (lambda data: as_frame(data) is not None, _from_other_frame),
    (lambda data: hasattr(data, "__array__"), _from_array_like),
)


def narrowed(data: Any, names: list[str] | None) -> Any:
    """Return just these columns, in this order, of a frame that has them all; else `data`."""
    if _pandas.is_frame(data):  # whose labels need not be text, nor distinct
        own = _pandas.names_of(data)
        places = {name: place for place, name in enumerate(own)}
        if names is None or names == own or len(places) < len(own) or set(names) - set(places):
            return data
        return data.iloc[:, [places[name] for name in names]]
    frame = None if names is None or isinstance(data, np.ndarray) else as_frame(data)
    if frame is None or names is None or names == frame.columns:
        return data
    return frame[names].to_native() if len(set(names) & set(frame.columns)) == len(names) else data


def take_rows(data: Any, rows: HostArray) -> Any:
    """Return some rows of a table, in the table's own type."""
    if isinstance(data, list | tuple):
        return np.vstack(data)[rows]
    if is_sparse(data):
        return (data if data.format in ("csr", "csc") else data.tocsr())[rows]
    frame = as_frame(data)
    return data[rows] if frame is None else frame[rows].to_native()


def side_by_side(left: Any, right: Any) -> Any:
    """Join two tables' columns, keeping the type of the first. Return None if that cannot be."""
    if not (is_table(left) and is_table(right)) or any(map(_device.is_table, (left, right))):
        return None
    if is_sparse(left):
        sparse = sys.modules["scipy.sparse"]
        other = right if is_sparse(right) else sparse.csr_matrix(np.asarray(right))
        return sparse.hstack([left, other], format=left.format)
    if is_sparse(right):
        right = right.toarray()
    if _pandas.is_frame(left):
        pandas = sys.modules["pandas"]
        other = right if _pandas.is_frame(right) else pandas.DataFrame(np.asarray(right))
        return pandas.concat([left, other.set_axis(left.index)], axis=1)
    return np.hstack([np.asarray(left), np.asarray(right)])
