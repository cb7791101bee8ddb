"""Large arrays in memory that earlier ones have left. New pages take longer to get than to fill."""

import math
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

RECYCLED_BYTES = range(2**24, 2**30)  # an allocator keeps smaller blocks itself


class Recycler:
    """Keeps the memory of one array for each name, once nothing refers to that array or to a view of it."""

    def __init__(self) -> None:
        self._spare: dict[str, NDArray[np.uint8]] = {}

    def empty(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        size = math.prod(shape) * dtype.itemsize
        if size not in RECYCLED_BYTES:
            return np.empty(shape, dtype)
        block = self._spare.pop(name, None)
        if block is None or len(block) != size:
            block = np.empty(size, np.uint8)
        # Through a memoryview, so that NumPy makes this array, and not the block, the base of every view.
        array = np.frombuffer(block.data, dtype)
        weakref.finalize(array, _keep, weakref.ref(self), name, block).atexit = False
        return array.reshape(shape)


def _keep(owner: weakref.ref[Recycler], name: str, block: NDArray[np.uint8]) -> None:
    if recycler := owner():
        recycler._spare[name] = block
