"""Arrays in GPU memory: those that come in, and those that go back in the caller's own type."""

from __future__ import annotations

import math
import sys
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from ctypes import byref, c_int32, c_void_p
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from .._core._calls import call
from .._core._dtypes import CODES, HostArray, address
from .._core._native import Array, Place, Table, TableKind, lib
from . import _dlpack

_HOST_TYPES = (np.ndarray, list, tuple, type(None))


def is_on_gpu(array: Any) -> bool:
    """Say whether `array` is one array in GPU memory."""
    if isinstance(array, _HOST_TYPES):
        return False
    return _dlpack.is_on_gpu(array) or hasattr(array, "__cuda_array_interface__")


def is_sparse(matrix: Any) -> bool:
    """Say whether `matrix` is a sparse matrix in GPU memory: CuPy's, PyTorch's or JAX's."""
    if "sparse" in str(getattr(matrix, "layout", "")):
        return bool(getattr(matrix, "is_cuda", False))
    is_like_scipys = hasattr(type(matrix), "tocsr") or hasattr(type(matrix), "todense")
    return is_like_scipys and is_on_gpu(getattr(matrix, "data", None))


def is_table(data: Any) -> bool:
    """Say whether `data` is an array or a sparse matrix in GPU memory."""
    return is_sparse(data) or is_on_gpu(data)


def sparse_parts(matrix: Any) -> tuple[str, tuple[Any, Any, Any]]:
    """Return ``"csr"`` or ``"csc"``, with a sparse GPU matrix's values, offsets and indices."""
    if hasattr(matrix, "crow_indices"):
        if str(matrix.layout) == "torch.sparse_csc":
            return "csc", (matrix.values(), matrix.ccol_indices(), matrix.row_indices())
        matrix = matrix.to_sparse_csr()
        return "csr", (matrix.values(), matrix.crow_indices(), matrix.col_indices())
    form = str(getattr(matrix, "format", type(matrix).__name__)).lower()
    if form not in ("csr", "csc", "bcsr"):
        if not hasattr(matrix, "tocsr"):
            raise TypeError(f"A sparse matrix on a GPU must be CSR or CSC, not {form.upper()}")
        matrix = matrix.tocsr()
    return "csc" if form == "csc" else "csr", (matrix.data, matrix.indptr, matrix.indices)


def wait_for(array: Array) -> None:
    """Return once the work queued on the stream of a GPU array, which is not empty, has run."""
    call(lib.qw_gpu_copy, byref(c_int32()), None, array.data, byref(array.place), 1)


def _packed_strides(shape: tuple[int, ...], size_bytes: int) -> tuple[int, ...]:
    return tuple(size_bytes * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass
class View:
    """Someone's GPU array, borrowed for as long as this object lives."""

    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    place: Place
    keeper: object

    def is_packed(self, *, by_column: bool = False) -> bool:
        """Say whether the elements are consecutive, row after row or column after column."""
        step = -1 if by_column else 1
        shape, strides = self.shape[::step], self.strides[::step]
        packed = _packed_strides(shape, self.dtype.itemsize)
        return all(n <= 1 or a == b for n, a, b in zip(shape, strides, packed, strict=True))


def _locate(description: dict[str, Any], what: str) -> Place:
    if description.get("mask") is not None:
        raise ValueError(f"{what} has a mask; put NaN where a value is missing")
    stream = description.get("stream")
    if stream == 0:
        raise ValueError(f"{what} names stream 0, which __cuda_array_interface__ does not allow")
    gpu = c_int32()
    if math.prod(description["shape"]):
        call(lib.qw_gpu_locate, description["data"][0], byref(gpu))
    return Place(True, gpu.value, stream)


def _borrow(array: Any, what: str) -> tuple[dict[str, Any], Place, object]:
    """Take an array that offers DLPack. One that then refuses is copied by way of the host."""
    gpu = int(array.__dlpack_device__()[1])
    try:
        with family(array, gpu).current():
            description, gpu, keeper = _dlpack.borrow(array, what, gpu)
    except _dlpack.REFUSALS as refusal:
        try:
            values = np.asarray(array.__array__())
        except (AttributeError, *_dlpack.REFUSALS):
            raise refusal from None
        if values.dtype not in CODES:
            raise ValueError(f"{what} has the type {values.dtype}; convert it to float32") from None
        keeper = copy = Family(gpu).upload(values)
        description = copy.__cuda_array_interface__
    return description, Place(True, gpu, None), keeper


def view(array: Any, what: str) -> View:
    """Borrow a GPU array. Work on it will wait for whatever its producer has queued."""
    if getattr(array, "requires_grad", False):
        array = array.detach()
    if _dlpack.is_on_gpu(array):
        description, place, keeper = _borrow(array, what)
    else:
        description, keeper = array.__cuda_array_interface__, array
        place = _locate(description, what)
    dtype, shape = np.dtype(description["typestr"]), tuple(description["shape"])
    if dtype not in CODES:
        raise ValueError(f"{what} must hold real numbers, but its type is {dtype}")
    strides = tuple(description.get("strides") or _packed_strides(shape, dtype.itemsize))
    return View(description["data"][0], dtype, shape, strides, place, keeper)


class DeviceArray:
    """A result in GPU memory, for callers whose array library Quickwood does not know.

    Any library can take it without a copy, through DLPack or ``__cuda_array_interface__``.

    Args:
        shape: The length of each axis.
        dtype: The NumPy type of the elements.
        gpu: The number of the GPU to allocate on.
        by_column: Lay the elements out column after column.

    Attributes:
        shape: The length of each axis.
        dtype: The NumPy type of the elements.
        gpu: The number of the GPU that holds it.
    """

    def __init__(self, shape: tuple[int, ...], dtype: Any, gpu: int, *, by_column: bool = False):
        self.shape, self.dtype, self.gpu = shape, np.dtype(dtype), gpu
        step = -1 if by_column else 1
        strides = _packed_strides(shape[::step], self.dtype.itemsize)[::step]
        memory = c_void_p()
        call(
            lib.qw_gpu_allocate, gpu, max(math.prod(shape), 1) * self.dtype.itemsize, byref(memory)
        )
        weakref.finalize(self, lib.qw_gpu_free, gpu, memory).atexit = False
        # There is no stream to name: the library's work is complete when its call returns.
        self.__cuda_array_interface__ = {
            "version": 3,
            "data": (memory.value, False),
            "typestr": self.dtype.str,
            "shape": shape,
            "strides": strides,
        }

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, gpu={self.gpu})"

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.CUDA, self.gpu

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("A DeviceArray is lent in place; copy it after taking it")
        return _dlpack.lend(self.__cuda_array_interface__, self.gpu, self)

    def to_numpy(self) -> HostArray:
        """Return a copy in host memory."""
        return to_host(self, "The array")


def to_host(array: Any, what: str) -> HostArray:
    """Copy a GPU array to the host."""
    source = view(array, what)
    if 0 in source.shape:
        return np.empty(source.shape, source.dtype)
    reaches = [(n - 1) * stride for n, stride in zip(source.shape, source.strides, strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    span = np.empty(sum(map(abs, reaches)) + source.dtype.itemsize, np.uint8)
    start = source.address - before
    call(lib.qw_gpu_copy, address(span), None, start, byref(source.place), span.size)
    return np.ndarray(source.shape, source.dtype, span, before, source.strides)


class Family:
    """Makes arrays on one GPU. Subclasses make them in the type of one array library."""

    namespace: Any = None  # the library's NumPy-like module, if it has one

    def __init__(self, gpu: int) -> None:
        self.gpu = gpu

    def current(self) -> AbstractContextManager[Any]:
        """Return a context in which the library works on this GPU."""
        return nullcontext()

    def empty(self, shape: tuple[int, ...], dtype: str, *, by_column: bool = False) -> Any:
        """Return an array for the C library to fill."""
        return DeviceArray(shape, dtype, self.gpu, by_column=by_column)

    def deliver(self, array: Any, *, as_int32: bool = False) -> Any:
        """Return a filled array as the caller gets it."""
        return self._converted(array, "int32", by_column=False) if as_int32 else array

    def packed(self, array: Any, *, by_column: bool) -> Any:
        """Return a copy whose elements are consecutive."""
        return self._converted(array, "float64", by_column=by_column)

    def _converted(self, array: Any, dtype: str, *, by_column: bool) -> DeviceArray:
        source = view(array, "The array")
        if len(source.shape) > 2:
            raise TypeError(f"An array must be 1-D or 2-D, but its shape is {source.shape}")
        shape, strides = (*source.shape, 1)[:2], (*source.strides, 0)[:2]
        code = CODES[source.dtype]
        table = Table(TableKind.DENSE, *shape, source.place, source.address, code, *strides)
        out = DeviceArray(source.shape, dtype, self.gpu, by_column=by_column)
        start = view(out, "The array").address
        call(lib.qw_table_pack, byref(table), by_column, CODES[out.dtype], start)
        return out

    def compute(self, function: Callable[..., Any], array: Any, *constants: HostArray) -> Any:
        """Return ``function(namespace, array, *constants)`` as an array of this family."""
        if self.namespace is None:  # an unknown library offers no operations
            return self.upload(function(np, to_host(array, "The array"), *constants))
        with self.current():
            return function(self.namespace, array, *map(self.upload, constants))

    def upload(self, values: HostArray) -> Any:
        """Return a copy of a host array."""
        values = np.ascontiguousarray(values)
        array = self.empty(values.shape, values.dtype.name)
        target = view(array, "The array")
        place = byref(target.place)
        call(lib.qw_gpu_copy, target.address, place, address(values), None, values.nbytes)
        return self.deliver(array)


class _CuPy(Family):
    def __init__(self, gpu: int) -> None:
        super().__init__(gpu)
        self.namespace = sys.modules["cupy"]

    def current(self) -> AbstractContextManager[Any]:
        return cast("AbstractContextManager[Any]", self.namespace.cuda.Device(self.gpu))

    def empty(self, shape: tuple[int, ...], dtype: str, *, by_column: bool = False) -> Any:
        with self.current():
            return self.namespace.empty(shape, dtype, order="F" if by_column else "C")

    def deliver(self, array: Any, *, as_int32: bool = False) -> Any:
        with self.current():
            return array.astype("int32") if as_int32 else array

    def packed(self, array: Any, *, by_column: bool) -> Any:
        with self.current():
            return self.namespace.ascontiguousarray(array.T if by_column else array)


class _Torch(Family):
    def __init__(self, gpu: int) -> None:
        super().__init__(gpu)
        self.namespace = sys.modules["torch"]

    def current(self) -> AbstractContextManager[Any]:
        return cast("AbstractContextManager[Any]", self.namespace.cuda.device(self.gpu))

    def empty(self, shape: tuple[int, ...], dtype: str, *, by_column: bool = False) -> Any:
        options = {"dtype": getattr(self.namespace, dtype), "device": f"cuda:{self.gpu}"}
        if by_column:
            return self.namespace.empty(shape[::-1], **options).t()
        return self.namespace.empty(shape, **options)

    def deliver(self, array: Any, *, as_int32: bool = False) -> Any:
        return array.int() if as_int32 else array

    def packed(self, array: Any, *, by_column: bool) -> Any:
        return (array.t() if by_column else array).contiguous()


class _Jax(Family):
    """JAX's arrays cannot be written to, so it adopts ours once they are filled."""

    def __init__(self, gpu: int) -> None:
        super().__init__(gpu)
        self.namespace = sys.modules["jax"].numpy

    def deliver(self, array: Any, *, as_int32: bool = False) -> Any:
        adopted = self.namespace.from_dlpack(array)
        return adopted.astype("int32") if as_int32 else adopted

    def packed(self, array: Any, *, by_column: bool) -> Any:
        return array.ravel("F" if by_column else "C")


_FAMILIES = {"cupy": _CuPy, "torch": _Torch, "jax": _Jax, "jaxlib": _Jax}


def family(array: Any, gpu: int | None = None) -> Family:
    """Return the maker of arrays like this one, on its GPU."""
    packages = (cls.__module__.partition(".")[0] for cls in type(array).__mro__)
    maker = next((_FAMILIES[package] for package in packages if package in _FAMILIES), Family)
    return maker(view(array, "The array").place.gpu if gpu is None else gpu)
