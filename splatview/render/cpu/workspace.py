"""The memory that frames work in. It is kept, since new pages take longer to get than to fill."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .rays import rays_of

ALIGNMENT = 64  # A line of the processor's cache, in bytes.
MAX_KEPT_RAYS = 4
MAX_SURPLUS = 4  # A block is given back once it is this many times as large as is needed.
MIN_RETURNED_BYTES = 2**24


class Workspace:
    """Named arrays, and `rays_of`, which keeps the rays of the latest few cameras."""

    def __init__(self) -> None:
        self.rays_of = lru_cache(MAX_KEPT_RAYS)(rays_of)
        self._blocks: dict[str, NDArray[np.uint8]] = {}

    def array(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """Return an uninitialised array, in the memory of the last one that had this name."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        block = self._blocks.pop(name, None)
        if block is None or not size <= len(block) <= max(MAX_SURPLUS * size, MIN_RETURNED_BYTES):
            del block
            block = np.empty(size + size // 8 + ALIGNMENT, np.uint8)
            block = block[-block.ctypes.data % ALIGNMENT :]
        self._blocks[name] = block
        return block[:size].view(dtype).reshape(shape)

    def zeros(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        array = self.array(name, shape, dtype)
        array.fill(0)
        return array
