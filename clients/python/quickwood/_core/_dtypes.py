"""NumPy's number types, and the library's codes for them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from ctypes import addressof, c_char
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

HostArray = NDArray[Any]

# In the order of `qw_dtype`.
DTYPES = tuple(map(np.dtype, ("f4", "f8", "i4", "i8", "i1", "i2", "u1", "u2", "u4", "u8", "f2")))
CODES: dict[np.dtype[Any], int] = {dtype: code for code, dtype in enumerate(DTYPES)}
CODES[np.dtype(bool)] = CODES[np.dtype(np.uint8)]


class _NotNumbersError(ValueError):
    """An array holds text or objects that do not read as numbers."""


def address(array: HostArray) -> int:
    """Return where the array's first element is."""
    if array.flags.carray and array.size:  # a third of the time, which counts for a single row
        return addressof(c_char.from_buffer(cast(Any, array)))
    start: int = array.__array_interface__["data"][0]
    return start


def readable(array: HostArray, what: str) -> HostArray:
    """Return `array` itself if the library can read it as it is, and otherwise a copy it can."""
    if array.dtype in CODES:
        return array if array.flags.aligned else array.copy()
    if array.dtype.newbyteorder("=") in CODES:
        return array.astype(array.dtype.newbyteorder("="))
    if array.dtype.kind not in "fOUS":
        raise ValueError(f"{what} must hold real numbers, but its type is {array.dtype}")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise _NotNumbersError(f"{what} must hold numbers: {error}") from None


@contextlib.contextmanager
def reading_field(name: str) -> Iterator[None]:
    """Add the remedy to the complaint about labels that are words."""
    try:
        yield
    except _NotNumbersError as error:
        if name != "label":
            raise
        remedy = "For classes that are words, use LGBMClassifier, or number them from 0"
        raise ValueError(f"{error}. {remedy}") from None
