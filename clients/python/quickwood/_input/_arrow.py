"""Tables from any library that speaks Arrow's C interface. The C library reads the batches."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, addressof, byref, c_char_p, c_int, c_int64, c_void_p
from typing import Any

from .._core._native import Table, TableKind
from ._capsule import capsule_pointer
from ._rows import Rows

_Release = ctypes.CFUNCTYPE(None, c_void_p)
_Getter = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)


class _Schema(ctypes.Structure):
    _fields_ = (
        ("format", c_char_p),
        ("name", c_char_p),
        ("metadata", c_void_p),
        ("flags", c_int64),
        ("n_children", c_int64),
        ("children", POINTER(c_void_p)),
        ("dictionary", c_void_p),
        ("release", _Release),
        ("private_data", c_void_p),
    )


class _Batch(ctypes.Structure):
    _fields_ = (
        ("length", c_int64),
        ("null_count", c_int64),
        ("offset", c_int64),
        ("n_buffers", c_int64),
        ("n_children", c_int64),
        ("buffers", c_void_p),
        ("children", c_void_p),
        ("dictionary", c_void_p),
        ("release", _Release),
        ("private_data", c_void_p),
    )


class _Stream(ctypes.Structure):
    _fields_ = (
        ("get_schema", _Getter),
        ("get_next", _Getter),
        ("get_last_error", ctypes.CFUNCTYPE(c_char_p, c_void_p)),
        ("release", _Release),
        ("private_data", c_void_p),
    )

    def fill(self, getter: Any, out: _Schema | _Batch) -> None:
        code = getter(byref(self), byref(out))
        if code:
            reason = self.get_last_error(byref(self)) or f"error {code}".encode()
            raise ValueError(f"Cannot read the Arrow data: {reason.decode(errors='replace')}")


class _Contents:
    """All that a stream has yielded, which is released with this object."""

    def __init__(self, source: Any) -> None:
        self.schema = _Schema()
        self.batches: list[_Batch] = []
        capsule = source.__arrow_c_stream__(None)  # early Polars 1 has no default
        stream = _Stream.from_address(capsule_pointer(capsule, b"arrow_array_stream"))
        stream.fill(stream.get_schema, self.schema)
        while True:
            batch = _Batch()
            stream.fill(stream.get_next, batch)
            if not batch.release:
                break
            self.batches.append(batch)

    def __del__(self) -> None:
        for item in (self.schema, *self.batches):
            if item.release:
                item.release(byref(item))


def is_arrow(data: Any) -> bool:
    """Say whether `data` offers Arrow's C interface."""
    return hasattr(type(data), "__arrow_c_stream__") or hasattr(type(data), "__arrow_c_array__")


def rows_of(data: Any) -> Rows:
    """Return the batches of an Arrow table, without copying them."""
    keeper: object
    if hasattr(data, "__arrow_c_stream__"):
        keeper = contents = _Contents(data)
        schema, batches = contents.schema, contents.batches
    else:
        keeper = schema_capsule, batch_capsule = data.__arrow_c_array__()
        schema = _Schema.from_address(capsule_pointer(schema_capsule, b"arrow_schema"))
        batches = [_Batch.from_address(capsule_pointer(batch_capsule, b"arrow_array"))]
    if schema.format != b"+s":
        raise ValueError(f"Input must be 2 dimensional, but this {type(data).__name__} is a column")
    n_columns = schema.n_children
    fields = (_Schema.from_address(schema.children[column]) for column in range(n_columns))
    names = [(field.name or b"").decode() for field in fields]
    tables = [
        Table(
            TableKind.ARROW,
            batch.length,
            n_columns,
            schema=addressof(schema),
            batch=addressof(batch),
        )
        for batch in batches
    ]
    return Rows(tables or [Table(TableKind.DENSE, 0, n_columns)], keeper, names)
