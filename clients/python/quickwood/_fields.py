"""A built Dataset's labels, weights, initial scores, queries and positions."""

from __future__ import annotations

from ctypes import byref
from typing import Any

import numpy as np

from ._core import _log
from ._core._calls import call
from ._core._dtypes import HostArray, reading_field
from ._core._errors import LightGBMError
from ._core._native import Array, DatasetHandle, lib
from ._input import _device, _vectors

# In the order of `qw_field`.
NAMES = ("label", "weight", "init_score", "group", "position")
_PRECISE_LABEL = len(NAMES)


def main_name(name: str) -> str:
    """Check a field's name, and return it without its alias."""
    name = "group" if name == "query" else name
    if name not in NAMES:
        raise LightGBMError(f"Field not found: {name!r}. The fields are {', '.join(NAMES)}")
    return name


def _check_shape(name: str, shape: tuple[int, ...], n_rows: int) -> None:
    if len(shape) == 1:
        return
    if len(shape) == 2 and (name == "init_score" or (name == "label" and shape[1] != 1)):
        if shape[0] != n_rows:
            raise ValueError(f"{name} has {shape[0]} rows, but the data has {n_rows}")
    elif shape[1:] == (1,):
        _log.warning(f"Converting column-vector to 1d array for {name}")
    else:
        allowed = "1-D or 2-D" if name in ("label", "init_score") else "1-D"
        raise TypeError(f"Wrong type for {name}: it must be {allowed}, but its shape is {shape}")


def write(handle: DatasetHandle, name: str, values: Any) -> None:
    """Set a field, or remove it if `values` is None."""
    if name in ("label", "init_score"):
        values = _vectors.labels_of(values)
    with reading_field(name):
        vector = _vectors.vector([] if values is None else values, name, by_column=True)
    _check_shape(name, vector.shape, lib.qw_dataset_n_rows(handle))
    if name == "label" and vector.shape[1:] not in ((), (1,)):
        call(lib.qw_dataset_set_labels, handle, vector, vector.shape[1])
    else:
        call(lib.qw_dataset_set_field, handle, NAMES.index(name), vector)


def _field_to_read(handle: DatasetHandle, name: str) -> int:
    if name == "label" and lib.qw_dataset_field_length(handle, _PRECISE_LABEL):
        return _PRECISE_LABEL
    return NAMES.index(name)


def read(handle: DatasetHandle, name: str) -> HostArray | None:
    """Return a copy of a field as the library keeps it, or None if it is not set."""
    array = Array()
    call(lib.qw_dataset_field, handle, _field_to_read(handle, name), byref(array))
    if not array.length:
        return None
    values, n_rows = _vectors.copy_of(array), lib.qw_dataset_n_rows(handle)
    if name in ("label", "init_score") and len(values) > n_rows:
        return values.reshape((n_rows, -1), order="F")
    return values


def read_as_given(handle: DatasetHandle, name: str) -> HostArray | None:
    """Return a field as it is set: queries by their sizes rather than their boundaries."""
    values = read(handle, name)
    return np.diff(values) if name == "group" and values is not None else values


def read_to_gpu(handle: DatasetHandle, name: str, family: _device.Family) -> Any:
    """Return the labels or weights as a GPU array, or None if there are none."""
    field = _field_to_read(handle, name)
    length = lib.qw_dataset_field_length(handle, field)
    if not length:
        return None
    n_rows = lib.qw_dataset_n_rows(handle)
    shape = (length,) if length == n_rows else (n_rows, length // n_rows)
    out = family.empty(shape, "float64" if field == _PRECISE_LABEL else "float32", by_column=True)
    target = _device.view(out, name)
    call(lib.qw_dataset_copy_field, handle, field, target.address, length, byref(target.place))
    return family.deliver(out)


def are_ones(handle: DatasetHandle, weights: Any) -> bool:
    """Say whether there is a weight for each row, and all are 1."""
    n_rows = lib.qw_dataset_n_rows(handle)
    if not _device.is_on_gpu(weights):
        on_host = _vectors.on_host(weights, "weight")
        return len(on_host) == n_rows and bool(np.all(on_host == 1))
    found = _vectors.distinct(weights, "weight", most=1)
    return found is not None and (found[0].tolist(), found[1].tolist()) == ([1], [n_rows])
