"""An order of splats in which neighbours in space are mostly neighbours in the list."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Seven bits, each followed by two zeros.
_SPREAD = np.array([int(f"{value:b}", 8) for value in range(128)], np.uint64)


def morton_order(points: NDArray[Any]) -> NDArray[np.intp]:
    """Indices that follow a Z-order curve, with 21 bits an axis so that far floaters do no harm."""
    codes = np.zeros(len(points), np.uint64)
    for axis, values in enumerate(points.T if len(points) else ()):
        offsets = values.astype(np.float64) - values.min()
        cells = (offsets * ((2**21 - 1) / (offsets.max() or 1))).astype(np.uint32)
        for shift in 0, 7, 14:
            codes |= _SPREAD[cells >> shift & 127] << (3 * shift + axis)
    return codes.argsort(kind="stable")
