"""LightGBM's C interface through ctypes, typed from the adapter's header."""

import ctypes
import re
from pathlib import Path

import numpy as np

HEADER = Path(__file__).parents[3] / "clients/lgbm/exports.h"
PROTOTYPES = {
    name: [argument.strip() for argument in arguments.split(",") if argument != "void"]
    for name, arguments in re.findall(r"LGBM_(\w+)\((.*?)\);", HEADER.read_text(), re.DOTALL)
}
SCALARS = {
    "int": ctypes.c_int,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "size_t": ctypes.c_size_t,
    "double": ctypes.c_double,
    "uint8_t": ctypes.c_uint8,
}
FLOAT32, FLOAT64, INT32, INT64 = range(4)
NORMAL, RAW, LEAF, CONTRIB = range(4)
OUT = object()  # in place of an argument: a result, which the call then returns


class CallFailed(Exception):
    pass


def as_argument(value, declaration):
    scalar = None if "*" in declaration else SCALARS.get(declaration.split()[0])
    if scalar:
        return scalar(value)
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, str | Path):
        return str(value).encode()
    return ctypes.c_void_p(value) if isinstance(value, int) else value


def result_for(declaration):
    words = declaration.removeprefix("const ").split()
    return (
        SCALARS.get(words[0], ctypes.c_void_p) if "**" not in declaration else ctypes.c_void_p
    )()


class Api:
    """`api.Name(...)` calls LGBM_Name, and raises CallFailed with the last error on -1."""

    def __init__(self, path, is_ours):
        self.library = ctypes.CDLL(str(path))
        self.library.LGBM_GetLastError.restype = ctypes.c_char_p
        self.is_ours = is_ours

    def GetLastError(self):
        return self.library.LGBM_GetLastError().decode()

    def __getattr__(self, name):
        def call(*values):
            results, arguments = [], []
            for value, declaration in zip(values, PROTOTYPES[name], strict=True):
                if value is OUT:
                    results.append(result_for(declaration))
                    arguments.append(ctypes.byref(results[-1]))
                else:
                    arguments.append(as_argument(value, declaration))
            status = getattr(self.library, f"LGBM_{name}")(*arguments)
            if status != 0:
                assert status == -1
                raise CallFailed(self.GetLastError())
            found = [result.value for result in results]
            return found[0] if len(found) == 1 else found

        return call


def text_of(call):
    """Asks with too little room, which must be left alone, and then with just enough."""
    small = ctypes.create_string_buffer(b"x")
    size = call(1, OUT, small)
    assert small.value == b"x"
    buffer = ctypes.create_string_buffer(size)
    assert call(size, OUT, buffer) == size == len(buffer.value) + 1
    return buffer.value.decode()


def names_of(call, n_buffers=20, size=64):
    buffers = [ctypes.create_string_buffer(size) for _ in range(n_buffers)]
    count, longest = call(n_buffers, OUT, size, OUT, pointers(map(ctypes.addressof, buffers)))
    return [buffer.value.decode() for buffer in buffers[:count]], count, longest


def pointers(addresses):
    return np.array(list(addresses), np.uintp)


def strings(texts):
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


def array_at(address, dtype, length):
    return np.frombuffer(ctypes.string_at(address, length * np.dtype(dtype).itemsize), dtype)


def sparse(matrix):
    """The seven arguments that describe a CSR or CSC matrix."""
    return (
        matrix.indptr,
        INT32 if matrix.indptr.dtype == np.int32 else INT64,
        matrix.indices,
        matrix.data,
        FLOAT32 if matrix.dtype == np.float32 else FLOAT64,
        len(matrix.indptr),
        matrix.nnz,
    )


def arrow_chunks(chunks):
    """The count, the array of ArrowArray and the ArrowSchema."""
    arrays, schema = np.zeros((len(chunks), 10), np.uintp), np.zeros(9, np.uintp)
    for index, chunk in enumerate(chunks):
        chunk._export_to_c(arrays[index].ctypes.data, *([schema.ctypes.data] * (index == 0)))
    return len(chunks), arrays, schema


def arrow_stream(source):
    """Moves an ArrowArrayStream out of its capsule."""
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule = source.__arrow_c_stream__()
    words = (ctypes.c_size_t * 5).from_address(get_pointer(capsule, b"arrow_array_stream"))
    stream = np.array(words, np.uintp)
    words[3] = 0  # its `release`
    return stream
