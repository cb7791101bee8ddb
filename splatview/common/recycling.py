"""Reusing the memory of large arrays, since new pages take longer to get than to fill."""

import math
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

RECYCLED_BYTES = range(2**24, 2**30)  # The allocator keeps smaller blocks by itself.


class Recycler:
    """Keeps the memory of one array for each name, once nothing refers to that array or to a view of it."""

    def __init__(self) -> None:
        self._spare: dict[str, NDArray[np.uint8]] = {}

    def empty(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        """Return an array as `np.empty` does, in the memory of the last one of this name if that is free."""
        size = math.prod(shape) * dtype.itemsize
        if size not in RECYCLED_BYTES:
            return np.empty(shape, dtype)
        block = self._spare.pop(name, None)
        if block is None or len(block) != size:
            block = np.empty(size, np.uint8)
        # With a memoryview between them, this array and not the block is the base of every later view.
        # So it is finalised only when the last of those views has gone.
        array = np.frombuffer(block.data, dtype)
        weakref.finalize(array, _keep, weakref.ref(self), name, block).atexit = False
        return array.reshape(shape)


def _keep(owner: weakref.ref[Recycler], name: str, block: NDArray[np.uint8]) -> None:
    if recycler := owner():
        recycler._spare[name] = block
