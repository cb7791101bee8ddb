"""An order of splats in which neighbours in space are mostly neighbours in the list."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Each number of seven bits, with two zeros put before each bit. Reading its binary digits as octal does that.
_SPREAD = np.array([int(f"{value:b}", 8) for value in range(128)], np.uint64)


def morton_order(points: NDArray[Any]) -> NDArray[np.intp]:
    """Return the indices that sort (N, 3) points along a Z-order curve.

    Each axis has 21 bits, so the grid stays fine even when far floaters stretch it.
    """
    if not len(points):
        return np.empty(0, np.intp)
    codes = np.zeros(len(points), np.uint64)
    for axis, values in enumerate(points.T):
        offsets = values.astype(np.float64) - values.min()
        cells = (offsets * ((2**21 - 1) / (offsets.max() or 1))).astype(np.uint32)
        for shift in 0, 7, 14:
            codes |= _SPREAD[(cells >> shift) & 127] << (3 * shift + axis)
    return codes.argsort(kind="stable")
