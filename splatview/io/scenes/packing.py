"""Ways of packing values that several formats share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...splats import Floats, Splats
from ...splats.rotations import unit_quats

BYTES = np.arange(256, dtype=np.float64)  # for tables that map a byte to its value
SMALLEST = np.float32(np.exp(-20))  # stands for a size of zero where logarithms are quantised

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


def xyzw(quats: NDArray[Any]) -> NDArray[Any]:
    return np.roll(quats, -1, axis=-1)


def fractions_of(values: NDArray[Any], low: Any, high: Any) -> NDArray[Any]:
    """What lerp turns back into these values."""
    span = np.subtract(high, low, dtype=np.float64)
    return (values - np.asarray(low, np.float64)) / np.where(span > 0, span, 1)


def to_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def packed_bits(fields: NDArray[Any], *widths: int) -> NDArray[np.uint32]:
    """The words that bit_fields cuts into these (N, len(widths)) numbers, once they are rounded."""
    return (np.rint(fields).astype(np.int64) @ (1 << sum(widths) - np.cumsum(widths))).astype("<u4")


def drop_largest(quats: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """What smallest_three turns back into these rotations."""
    dropped = abs(quats).argmax(axis=1)
    ordered = np.take_along_axis(unit_quats(quats), _PLACES.argsort()[dropped], axis=1)
    return ordered[:, :3] * np.sign(ordered[:, 3:]), dropped


def sizes_of(splats: Splats, rows: Any = slice(None)) -> Floats:
    """The scales, with discs flat, so that programs that know only ellipsoids draw them well."""
    return splats.scales[rows] * np.array([1, 1, splats.kernel != "disc"], np.float32)


def log_sizes_of(splats: Splats, rows: Any = slice(None)) -> Floats:
    return np.log(np.maximum(sizes_of(splats, rows), SMALLEST))
