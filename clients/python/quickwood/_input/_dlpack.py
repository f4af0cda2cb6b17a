"""DLPack capsules for arrays in GPU memory, read and made."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._core._calls import call
from .._core._native import lib
from ._capsule import capsule_pointer

CUDA = 2
REFUSALS = (BufferError, RuntimeError, TypeError)  # of a producer that will not export
_CUDA_MANAGED = 13
_LEGACY_STREAM = 1
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}


class Tensor(ctypes.Structure):
    """``DLTensor``, with which the capsule's ``DLManagedTensor`` begins."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


def is_on_gpu(array: Any) -> bool:
    """Say whether `array` offers CUDA memory through DLPack."""
    # Some versions of pyarrow raise when asked this about booleans, strings or nulls.
    if not hasattr(type(array), "__dlpack_device__") or hasattr(type(array), "__arrow_c_array__"):
        return False
    return array.__dlpack_device__()[0] in (CUDA, _CUDA_MANAGED)


def _export(array: Any, gpu: int) -> Any:
    """Return a capsule whose contents are ready for work that follows the legacy default stream."""
    try:
        return array.__dlpack__(stream=_LEGACY_STREAM)
    except REFUSALS:  # TensorFlow takes no stream
        capsule = array.__dlpack__()
    call(lib.qw_gpu_wait, gpu)
    return capsule


def borrow(array: Any, what: str, gpu: int) -> tuple[dict[str, Any], int, object]:
    """Return the array's description in the array interface's terms, its GPU and its keeper.

    The capsule is only looked into and never consumed, so that dropping it gives the tensor back.
    """
    capsule = _export(array, gpu)
    tensor = Tensor.from_address(capsule_pointer(capsule, b"dltensor"))
    if tensor.device_type not in (CUDA, _CUDA_MANAGED):
        raise BufferError(f"{what} claims to be on a GPU, but its memory is not")
    if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        name = getattr(array, "dtype", f"DLPack code {tensor.code}")
        raise ValueError(f"{what} has the type {name}; convert it to float32")
    size_bytes = tensor.bits // 8
    axes = range(tensor.ndim)
    description = {
        "data": ((tensor.data or 0) + tensor.byte_offset, True),
        "typestr": f"={_KINDS[tensor.code]}{size_bytes}",
        "shape": tuple(tensor.shape[axis] for axis in axes),
        "strides": [tensor.strides[axis] * size_bytes for axis in axes] if tensor.strides else None,
    }
    return description, tensor.device_id, capsule


def lend(description: dict[str, Any], gpu: int, owner: object) -> Any:
    """Return a capsule for GPU memory, which keeps `owner` alive until its consumer is done.

    A consumer may call the deleter from any thread, or as Python exits, which a ctypes callback
    would not survive. So NumPy makes the capsule, from a view that nothing reads, and we relabel
    its device.
    """
    carrier: Any = SimpleNamespace(__array_interface__=description, owner=owner)
    capsule = np.asarray(carrier).__dlpack__()
    tensor = Tensor.from_address(capsule_pointer(capsule, b"dltensor"))
    tensor.device_type, tensor.device_id = CUDA, gpu
    return capsule
