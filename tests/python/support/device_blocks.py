"""A stand-in for CuPy's arrays as the blocks of a Dask array, for the emulator."""

import numpy as np
from device_producers import Memory

from quickwood._input import _device


class Block:
    """In GPU memory. It has only the operations that Dask and the workers may use."""

    def __init__(self, values):
        self._values = np.array(values, order="C")
        self._memory = Memory(0, self._values.tobytes()) if self._values.size else None
        self.shape, self.dtype, self.ndim = values.shape, values.dtype, values.ndim

    @property
    def __cuda_array_interface__(self):
        address = self._memory.pointer.value if self._memory else 0
        return {
            "version": 3,
            "data": (address, False),
            "shape": self.shape,
            "typestr": self.dtype.str,
        }

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_function__(self, function, types, arguments, options):
        first, *others = arguments
        first = first._values if first is self else [block._values for block in first]
        return Block(function(first, *others, **options))

    def __len__(self):
        return self.shape[0]

    def __getitem__(self, index):
        return Block(self._values[index])

    def __reduce__(self):
        return Block, (self._values,)

    def copy(self):
        return Block(self._values)

    def astype(self, dtype):
        return Block(self._values.astype(dtype))

    def sum(self):
        return self._values.sum()


def download(block):
    assert _device.is_on_gpu(block)
    return _device.to_host(block, "A block")
