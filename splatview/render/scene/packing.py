"""Splats as the GPU stores them, in elements of 16 bytes: two of shape, and f16 colour coefficients."""

import numpy as np
from numpy.typing import NDArray

from ...gpu import wgsl
from ...gpu.shaders import ceil_div
from ...splats import Splats

ELEMENT = 16
SHAPE_ELEMENTS = wgsl.constant("render/project", "SHAPE_ELEMENTS")
LARGEST_HALF = 65504


def colour_elements(degree: int) -> int:
    return ceil_div(3 * (degree + 1) ** 2, 8)


def _row_max(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.maximum.reduce(list(rows.T))[:, None]  # many times quicker than max(axis=1) on short rows


def pack_shapes(splats: Splats, rows: slice) -> NDArray[np.float32]:
    """Mean and largest scale as f32; quaternion, roots of the scales' ratios and opacity in 16 bits."""
    scales, quats = splats.scales[rows], splats.quats[rows]
    if splats.kernel == "disc":
        scales = scales * np.array([1, 1, 0], np.float32)
    largest = _row_max(scales)
    packed = np.empty((len(scales), 8), np.float32)
    packed[:, :3] = splats.means[rows]
    packed[:, 3:4] = largest
    ratios = np.divide(scales, largest, out=np.zeros_like(scales), where=largest > 0)
    packed.view(np.int16)[:, 8:12] = np.rint(quats / _row_max(np.abs(quats)) * 32767)
    packed.view(np.uint16)[:, 12:15] = np.rint(np.sqrt(ratios) * 65535)
    packed.view(np.uint16)[:, 15] = np.rint(splats.opacities[rows] * 65535)
    return packed


def run_bounds(shapes: NDArray[np.float32], starts: NDArray[np.int64]) -> NDArray[np.float32]:
    """For each run of packed shapes, the least and then the most of x, y, z and the largest scale."""
    columns = np.ascontiguousarray(shapes[:, :4].T)
    return np.vstack([end.reduceat(columns, starts, axis=1) for end in (np.minimum, np.maximum)]).T


def pack_colours(splats: Splats, rows: slice) -> NDArray[np.float16]:
    sh = splats.sh[rows]
    packed = np.zeros((len(sh), 8 * colour_elements(splats.sh_degree)), np.float16)
    packed[:, : sh[0].size] = np.clip(sh.reshape(len(sh), -1), -LARGEST_HALF, LARGEST_HALF)
    return packed
