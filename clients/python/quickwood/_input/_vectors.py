"""Labels, weights, scores and derivatives, as the library's ``qw_array``."""

from __future__ import annotations

import datetime
import math
import sys
from ctypes import byref, c_int64, c_void_p, pointer
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core._calls import call
from .._core._dtypes import CODES, DTYPES, HostArray, address, readable
from .._core._native import Array, Distinct, Recoding, lib, view
from . import _device


@dataclass
class Vector:
    """Consecutive numbers on the host or a GPU. Pass it to the library as it is."""

    array: Array
    shape: tuple[int, ...]  # of what it was made from
    keeper: object

    @property
    def _as_parameter_(self) -> Any:
        return byref(self.array)


def has_mask(values: Any) -> bool:
    """Say whether this is a masked array, without paying for the import of ``numpy.ma``."""
    return "numpy.ma" in sys.modules and isinstance(values, np.ma.MaskedArray)


def is_missing(value: Any) -> bool:
    """Say whether it is None, pandas' NA, masked, or unequal to itself as NaN and NaT are."""
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant"):
        return True
    differs = value != value  # an array, for an array
    return differs is True or differs is np.True_


def on_host(values: Any, what: str) -> HostArray:
    """Return anything like an array of numbers as a NumPy array."""
    if _device.is_on_gpu(values):
        return _device.to_host(values, what)
    if getattr(values, "requires_grad", False):
        values = values.detach()
    try:
        if has_mask(values) and np.ma.is_masked(values):
            values = np.where(values.mask, np.nan, readable(values.data, what))
        array = np.asarray(values)
        if array.dtype.kind == "O" and hasattr(values, "isna"):  # pandas' NA is no number
            array = np.where(values.isna(), np.nan, array)
    except ValueError as error:
        raise ValueError(f"{what} is not a regular array: {error}") from None
    if array.ndim == 0:
        raise TypeError(
            f"Wrong type({type(values).__name__}) for {what}. "
            "It should be a list, an array or a series"
        )
    return readable(array, what)


def labels_of(values: Any) -> Any:
    """Return dates and durations as seconds, as the library reads features; else `values`."""
    described = (getattr(values, key) for key in ("dtype", "type") if hasattr(type(values), key))
    kind = str(next(described, "")).lower()
    if isinstance(values, list | tuple) or kind == "object":
        items = values if isinstance(values, list | tuple) else np.ravel(values)
        first = next((item for item in items if not is_missing(item)), None)
        if isinstance(first, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64):
            return np.array([_seconds(item) for item in items]).reshape(np.shape(values))
    if not kind.startswith(("date", "timestamp", "timedelta", "duration")):
        return values
    array = np.asarray(values)
    if array.dtype.kind == "O":  # pandas gives times with a zone so
        return labels_of(array)
    seconds = (array - np.zeros((), array.dtype)) / np.timedelta64(1, "s")
    return np.where(np.ma.getmaskarray(values), np.nan, seconds) if has_mask(values) else seconds


def _seconds(time: Any) -> float:
    if is_missing(time):
        return math.nan
    if isinstance(time, datetime.timedelta):
        return time.total_seconds()
    if isinstance(time, datetime.datetime) and time.tzinfo is not None:
        return time.timestamp()
    is_date = isinstance(time, datetime.date)
    return float(labels_of(np.array(time, "M8[us]" if is_date else None)))


def vector(values: Any, what: str, *, by_column: bool = False) -> Vector:
    """Flatten `values` row after row, or column after column, copying only if that is needed."""
    if not _device.is_on_gpu(values):
        host = on_host(values, what)
        flat = host.ravel("F" if by_column else "C")
        return Vector(Array(address(flat), CODES[flat.dtype], flat.size), host.shape, flat)
    source = _device.view(values, what)
    shape = source.shape
    if not source.is_packed(by_column=by_column):
        family = _device.family(values, source.place.gpu)
        source = _device.view(family.packed(values, by_column=by_column), what)
    array = Array(source.address, CODES[source.dtype], math.prod(shape), source.place)
    return Vector(array, shape, source)


def copy_of(array: Array) -> HostArray:
    """Return a copy of numbers that the library lends in host memory."""
    dtype = DTYPES[array.dtype]
    if not array.length:
        return np.empty(0, dtype)
    return np.frombuffer(view(array.data, array.length * dtype.itemsize), dtype).copy()


def copy_at(start: int | None, dtype: str, length: int) -> HostArray:
    """Return a copy of numbers in host memory."""
    return copy_of(Array(start, CODES[np.dtype(dtype)], length))


def query_sizes(ids: HostArray) -> HostArray:
    """Return the sizes of the queries, from an id of any type for each row."""
    if ids.dtype.kind not in "biuf":
        numbers: dict[Any, int] = {}
        ids = np.array(
            [np.nan if is_missing(i) else numbers.setdefault(i, len(numbers)) for i in ids.tolist()]
        )
    sizes, count = c_void_p(), c_int64()
    call(lib.qw_query_sizes, vector(ids, "The query ids"), byref(sizes), byref(count))
    try:
        return copy_at(sizes.value, "float64", count.value).astype(np.int64)
    finally:
        lib.qw_free(sizes)


def distinct(values: Any, what: str, most: int) -> tuple[HostArray, HostArray] | None:
    """Return the distinct values as float64, and their counts; or None if there are over `most`.

    They are found where `values` lies.
    """
    found = Distinct()
    try:
        call(lib.qw_array_distinct, vector(values, what), most, byref(found))
        if found.count > most:
            return None
        return copy_at(found.values, "float64", found.count), copy_at(
            found.counts, "int64", found.count
        )
    finally:
        lib.qw_free(found.values)
        lib.qw_free(found.counts)


def recoded(values: Any, old: HostArray, new: HostArray, factors: Any = None) -> Any:
    """Return a GPU array with each of the ascending `old` values replaced, times its factor.

    The result has the type of `new`, which is float32 or float64.
    """
    source = vector(values, "The labels")
    family = _device.family(values, source.array.place.gpu)
    keys, replacements = (np.ascontiguousarray(part, np.float64) for part in (old, new))
    recoding = Recoding(address(keys), address(replacements), len(keys))
    if factors is not None:
        if not _device.is_on_gpu(factors) or _device.family(factors).gpu != family.gpu:
            factors = _device.Family(family.gpu).upload(on_host(factors, "The weight"))
        scale = vector(factors, "The weight")
        recoding.factors = pointer(scale.array)
    out = family.empty(source.shape, new.dtype.name)
    target = _device.view(out, "The result")
    call(lib.qw_array_recode, source, byref(recoding), CODES[new.dtype], target.address)
    return family.deliver(out)
