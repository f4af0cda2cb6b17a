"""The least that can own GPU memory: arrays made with the driver alone, real or emulated."""

import ctypes
import functools
import os
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest

NON_BLOCKING = 1


@functools.cache
def context(gpu):
    driver, handle = ctypes.CDLL("libcuda.so.1"), c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(byref(handle), gpu) == 0
    return driver, handle


def drive(gpu, name, *arguments):
    driver, handle = context(gpu)
    assert driver.cuCtxPushCurrent_v2(handle) == 0
    status = getattr(driver, name)(*arguments)
    assert driver.cuCtxPopCurrent_v2(byref(c_void_p())) == 0
    assert status == 0, f"{name} gave {status}"


class Memory:
    def __init__(self, gpu, content):
        self.gpu, self.pointer, size = gpu, c_void_p(), c_size_t(len(content))
        drive(gpu, "cuMemAlloc_v2", byref(self.pointer), c_size_t(max(len(content), 1)))
        drive(gpu, "cuMemcpyHtoDAsync_v2", self.pointer, content, size, None)
        drive(gpu, "cuStreamSynchronize", None)

    def __del__(self):
        drive(self.gpu, "cuMemFree_v2", self.pointer)


class Producer:
    """A copy of `array` that is not there yet: it is queued on a stream of the producer's own.

    `array` may be a view, whose offset and strides are kept.
    """

    def __init__(self, array, gpu=0):
        self.array, self.gpu, self.stream = array, gpu, c_void_p()
        base = array if array.base is None else array.base
        content = base.tobytes("A")
        self.offset = array.ctypes.data - base.ctypes.data
        self.source, self.memory = Memory(gpu, content), Memory(gpu, b"\xff" * len(content))
        drive(gpu, "cuStreamCreate", byref(self.stream), NON_BLOCKING)
        pointers = self.memory.pointer, self.source.pointer
        drive(gpu, "cuMemcpyAsync", *pointers, c_size_t(len(content)), self.stream)

    def __del__(self):
        drive(self.gpu, "cuStreamSynchronize", self.stream)
        drive(self.gpu, "cuStreamDestroy_v2", self.stream)


class InterfaceArray(Producer):
    """Its consumer must wait for the stream."""

    @property
    def __cuda_array_interface__(self):
        return {
            **self.array.__array_interface__,
            "data": (self.memory.pointer.value + self.offset, True),
            "stream": self.stream.value,
        }


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )


def tensor_in(capsule):
    prototype = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)
    return Tensor.from_address(
        prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    )


class DLPackArray(Producer):
    """It waits for its own stream, but only if its consumer asks for that."""

    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, stream=None):
        if stream != -1:
            drive(self.gpu, "cuStreamSynchronize", self.stream)
        capsule = self.array.__dlpack__()
        tensor = tensor_in(capsule)
        tensor.data, tensor.byte_offset = self.memory.pointer, self.offset
        tensor.device[:] = self.__dlpack_device__()
        return capsule


def download(capsule, dtype, count):
    tensor, out = tensor_in(capsule), np.empty(count, dtype)
    arguments = c_void_p(out.ctypes.data), c_void_p(tensor.data), c_size_t(out.nbytes), None
    drive(tensor.device[1], "cuMemcpyDtoHAsync_v2", *arguments)
    drive(tensor.device[1], "cuStreamSynchronize", None)
    return out


class SparseMatrix:
    """A SciPy matrix on a GPU, as CuPy holds one."""

    def __init__(self, matrix, producer=InterfaceArray, gpu=0):
        self.format, self.shape = matrix.format, matrix.shape
        parts = matrix.data, matrix.indptr, matrix.indices
        self.data, self.indptr, self.indices = (producer(part.copy(), gpu) for part in parts)

    def tocsr(self):
        raise AssertionError("CSR and CSC are read as they are")


def real_library(name):
    """Return the library's module, and functions that move arrays to the GPU and back."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip(name)
    if name == "cupy":
        return module, module.asarray, module.asnumpy
    if name == "torch":
        return module, lambda a: module.as_tensor(a, device="cuda"), lambda t: t.cpu().numpy()
    if module.default_backend() != "gpu":
        pytest.skip("JAX has no GPU support here")
    return module.numpy, module.numpy.asarray, np.asarray
