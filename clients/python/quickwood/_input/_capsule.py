"""Opens the capsules in which Arrow and DLPack producers hand over their C structures."""

from __future__ import annotations

import ctypes

# A prototype of our own, since `ctypes.pythonapi`'s attributes are shared with other packages.
_get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def capsule_pointer(capsule: object, name: bytes) -> int:
    """Return the address in a capsule, which must have this name."""
    pointer: int = _get_pointer(capsule, name)
    return pointer
