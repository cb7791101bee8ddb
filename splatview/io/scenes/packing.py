"""Ways of packing values that several formats share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...splats import Floats

BYTES = np.arange(256, dtype=np.float64)  # for tables that map a byte to its value

# For each index of the dropped component, where the four components stand in (a, b, c, dropped).
_PLACES = np.array([[3, 0, 1, 2], [0, 3, 1, 2], [0, 1, 3, 2], [0, 1, 2, 3]])


def lerp(low: Any, high: Any, fraction: Any) -> NDArray[Any]:
    return low + (high - low) * fraction


def bit_fields(words: NDArray[Any], *widths: int) -> NDArray[Any]:
    """(N, len(widths)) integers cut from the low end of each word, highest field first."""
    sizes = np.array(widths, np.uint32)
    shifts = sum(widths) - np.cumsum(sizes, dtype=np.uint32)
    return (words[:, None] >> shifts) & ((1 << sizes) - 1)


def smallest_three(kept: NDArray[Any], dropped: NDArray[Any]) -> NDArray[Any]:
    """Unit quaternions from three components and the index of the fourth, which is not negative."""
    fourth = np.sqrt(np.maximum(0, 1 - np.einsum("ij,ij->i", kept, kept)))
    return np.take_along_axis(np.column_stack([kept, fourth]), _PLACES[dropped], axis=1)


def wxyz(xyzw: NDArray[Any]) -> Floats:
    return np.roll(xyzw, 1, axis=-1).astype(np.float32, copy=False)
