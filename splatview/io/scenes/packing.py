"""Ways of packing values that several scene formats share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...splats import Floats, Splats
from ...splats.arrays import sample
from ...splats.rotations import unit_quats

Y_DOWN = (0.0, -1.0, 0.0)  # the up direction that viewers assume for SPZ, SOG and .splat, as for a PLY
BYTES = np.arange(256, dtype=np.float64)  # for tables that map a byte to its value
MIN_RELATIVE_SIZE = float(np.exp(-16))  # of a typical splat. It stands for zero, which has no logarithm.

# For each index of the dropped component, where the four components stand in (a, b, c, dropped).
_PLACES = np.array([[3, 0, 1, 2], [0, 3, 1, 2], [0, 1, 3, 2], [0, 1, 2, 3]])


def lerp(low: Any, high: Any, fraction: Any) -> NDArray[Any]:
    """Interpolate linearly: a fraction of 0 gives `low`, and 1 gives `high`."""
    return low + (high - low) * fraction


def fractions_of(values: NDArray[Any], low: Any, high: Any) -> NDArray[Any]:
    """Return the fractions that `lerp` turns back into these values."""
    span = np.subtract(high, low, dtype=np.float64)
    return (values - np.asarray(low, np.float64)) / np.where(span > 0, span, 1)


def to_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Round the values, and clip them to 0..255."""
    return np.rint(values).clip(0, 255).astype(np.uint8)


def bit_fields(words: NDArray[Any], *widths: int) -> NDArray[Any]:
    """Cut (N,) words into (N, len(widths)) integers. The last field is the word's lowest bits."""
    sizes = np.array(widths, np.uint32)
    shifts = sum(widths) - np.cumsum(sizes, dtype=np.uint32)
    return (words[:, None] >> shifts) & ((1 << sizes) - 1)


def packed_bits(fields: NDArray[Any], *widths: int) -> NDArray[np.uint32]:
    """Round (N, len(widths)) numbers and pack each row into a word. `bit_fields` undoes it."""
    shifts = sum(widths) - np.cumsum(widths)
    return (np.rint(fields).astype(np.int64) @ (1 << shifts)).astype("<u4")


def drop_largest(quats: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Encode (N, 4) rotations by their "smallest three" components.

    Returns:
        The (N, 3) components that are kept, and the (N,) index of the largest, which is dropped. The
        quaternion is normalised first, and negated if that makes the largest component positive.
    """
    dropped = abs(quats).argmax(axis=1)
    ordered = np.take_along_axis(unit_quats(quats), _PLACES.argsort()[dropped], axis=1)
    return ordered[:, :3] * np.sign(ordered[:, 3:]), dropped


def smallest_three(kept: NDArray[Any], dropped: NDArray[Any]) -> NDArray[Any]:
    """Return the (N, 4) unit quaternions that `drop_largest` encoded."""
    fourth = np.sqrt(np.maximum(0, 1 - np.einsum("ij,ij->i", kept, kept)))
    return np.take_along_axis(np.column_stack([kept, fourth]), _PLACES[dropped], axis=1)


def wxyz(xyzw: NDArray[Any]) -> Floats:
    """Reorder quaternions from x, y, z, w to splatview's w, x, y, z."""
    return np.roll(xyzw, 1, axis=-1).astype(np.float32, copy=False)


def xyzw(quats: NDArray[Any]) -> NDArray[Any]:
    """Reorder quaternions from splatview's w, x, y, z to x, y, z, w."""
    return np.roll(quats, -1, axis=-1)


def sizes_of(splats: Splats, rows: Any = slice(None)) -> Floats:
    """Return the scales to write. Discs are made flat, for programs that know only ellipsoids."""
    sizes = splats.scales[rows].copy()
    if splats.kernel == "disc":
        sizes[:, 2] = 0
    return sizes


def typical_size(splats: Splats) -> float:
    """Return the median length of the longest axis of the splats that can be seen, or 1 if none can."""
    rows = sample(np.arange(len(splats)))
    lengths = sizes_of(splats, rows).max(axis=1)
    lengths = lengths[(lengths > 0) & (splats.opacities[rows] > 0)]
    return float(np.quantile(lengths, 0.5, method="lower")) if len(lengths) else 1.0


def log_sizes_of(splats: Splats) -> Floats:
    """Return the logarithms of the sizes, with a floor that suits the scene's units."""
    floor = max(MIN_RELATIVE_SIZE * typical_size(splats), float(np.finfo(np.float32).tiny))
    return np.log(np.maximum(sizes_of(splats), floor))
