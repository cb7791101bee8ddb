"""The ray of each pixel, and bundles of rays by which traced splats find the pixels that they may touch.

A bundle is a box around the directions of some pixels' rays. Bundles form a tree in which each node has 8 x 8
children: blocks make up a tile, tiles a region, and regions a root. A splat is tested against all 64 children
of a node at once. The tree knows nothing of the lens, so seams, poles and lidars are no special case.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...camera.lenses import Lens
from ..kernels import MAX_FINITE, Trace, Vector, dot
from ..refusals import check_fits_in_memory
from . import tasks
from .compiling import helper, inlined, stage
from .grid import BLOCKS, BLOCKS_ACROSS, pixel_centres, tiles_along
from .lanes import LANES, leading_zeros, load, mask_of, store, trailing_zeros
from .lenses import LensFunction, call_lens, new_table, ray_finder

ROUNDING_ROOM = 1e-6  # A bundle is made this much larger, for the rounding of sums with it.
MAX_SHARE_OF_EYE = 0.99  # A splat that comes nearer to holding the eye within its extent touches everything.
BYTES_PER_PIXEL = 16  # An estimate, for its direction and its share of the bundles.
NO_TILE = 2**15 - 1


class Rays(NamedTuple):
    """The rays of one image.

    Each array of bundles is (rows, columns, 6, 64). For each node of that level, it has the centre and the
    half sizes of each child's bundle.
    """

    directions: NDArray[
        np.float32
    ]  # (tile rows, tile columns, BLOCKS, 3, LANES); zero where there is no ray.
    tiles: NDArray[np.float32]
    regions: NDArray[np.float32]
    roots: NDArray[np.float32]


# This takes their place in a frame that needs none.
NO_RAYS = Rays(np.zeros((0,) * 5, np.float32), *(np.zeros((0,) * 4, np.float32) for _ in range(3)))


def rays_of(lens: Lens, intrinsics: tuple[float, float, float, float], size: tuple[int, int]) -> Rays:
    """Return the rays of an image, from its fx, fy, cx and cy and its width and height."""
    columns, rows = map(tiles_along, size)
    check_fits_in_memory("The rays of {}x{} pixels".format(*size), BYTES_PER_PIXEL * size[0] * size[1])
    directions = np.empty((rows, columns, BLOCKS, 3, LANES), np.float32)
    bounds = np.empty((rows, columns, 6, BLOCKS), np.float32)
    tasks.run(_find_rays, rows * columns, ray_finder(lens), intrinsics, size, directions, bounds)
    levels = [_as_bundles(bounds)]
    for _ in range(2):
        bounds = _parents_of(bounds)
        levels.append(_as_bundles(bounds))
    return Rays(directions, *levels)


@stage
def _find_rays(
    queue: Any, turns: int, finder: LensFunction, intrinsics: Any, size: Any, directions: Any, bounds: Any
) -> None:
    """Fill in the directions, and each block's lowest and highest components. A task is one tile."""
    fx, fy, cx, cy = intrinsics
    table = new_table()
    for _ in range(turns):
        tile = tasks.next_task(queue)
        if tile < 0:
            return
        row, column = divmod(tile, directions.shape[1])
        for block in range(BLOCKS):
            x, y = pixel_centres(column, row, block)
            store(table, 0, (x - cx) / fx)
            store(table, 1, (y - cy) / fy)
            call_lens(finder, table, 0)
            ray = load(table, 0), load(table, 1), load(table, 2)
            with_rays = mask_of((dot(ray, ray) > 0.0) & (x < size[0]) & (y < size[1]))
            for axis in range(3):
                store(directions, (row, column, block, axis), ray[axis])
                low, high = MAX_FINITE, -MAX_FINITE
                for lane in range(LANES):
                    if with_rays >> lane & 1:
                        low, high = min(low, table[axis, lane]), max(high, table[axis, lane])
                bounds[row, column, axis, block], bounds[row, column, 3 + axis, block] = low, high


def _parents_of(bounds: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the bounds of the next level up, in which each of these nodes is one child."""
    rows, columns = bounds.shape[:2]
    parent_rows, parent_columns = -(-rows // BLOCKS_ACROSS), -(-columns // BLOCKS_ACROSS)
    whole = np.empty((parent_rows * BLOCKS_ACROSS, parent_columns * BLOCKS_ACROSS, 6), np.float32)
    whole[..., :3], whole[..., 3:] = MAX_FINITE, -MAX_FINITE
    whole[:rows, :columns, :3] = bounds[:, :, :3].min(axis=3)
    whole[:rows, :columns, 3:] = bounds[:, :, 3:].max(axis=3)
    grouped = whole.reshape(parent_rows, BLOCKS_ACROSS, parent_columns, BLOCKS_ACROSS, 6)
    return grouped.transpose(0, 2, 4, 1, 3).reshape(parent_rows, parent_columns, 6, BLOCKS)


def _as_bundles(bounds: NDArray[np.float32]) -> NDArray[np.float32]:
    """Turn lows and highs into centres and half sizes. A bundle of no rays is all zero."""
    low, high = bounds[:, :, :3], bounds[:, :, 3:]
    centres = (low + high) / 2
    half_sizes = np.maximum(high - low, 0) / 2 + ROUNDING_ROOM * np.abs(centres)
    return np.ascontiguousarray(np.concatenate([centres, half_sizes], axis=2))


@inlined
def _range_of(vector: Vector, centre: Vector, half_size: Vector) -> tuple[Any, Any]:
    """Return the middle and the half width of the range of a vector's dot products with a bundle's rays."""
    return dot(vector, centre), dot((abs(vector[0]), abs(vector[1]), abs(vector[2])), half_size)


@helper
def touched_children(traced: Trace, max_falloff: Any, bundles: Any, row: int, column: int) -> int:
    """Return a bit for each child of a node in which a splat's falloff may be within max_falloff."""
    share_of_eye = max_falloff * traced.bend
    if share_of_eye > MAX_SHARE_OF_EYE:
        return -1
    # The splat shows where u² + v² is below this times w².
    limit = 1.001 * max_falloff / (1.0 - share_of_eye)
    touched = 0
    for first in range(0, BLOCKS, LANES):
        node = bundles[row, column]
        centre = load(node, (0, first)), load(node, (1, first)), load(node, (2, first))
        half_size = load(node, (3, first)), load(node, (4, first)), load(node, (5, first))
        u, u_spread = _range_of(traced.u, centre, half_size)
        v, v_spread = _range_of(traced.v, centre, half_size)
        w, w_spread = _range_of(traced.w, centre, half_size)
        least_u, least_v = np.maximum(np.abs(u) - u_spread, 0.0), np.maximum(np.abs(v) - v_spread, 0.0)
        most_w = np.maximum(w + w_spread, 0.0)
        touched |= mask_of(least_u * least_u + least_v * least_v < limit * most_w * most_w) << first
    return touched


@helper
def touched_tiles(traced: Trace, max_falloff: Any, rays: Rays) -> tuple[int, int, int, int]:
    """Return the first column and row and the last column and row of the tiles that a splat may touch.

    If it touches none, the first lie beyond the last.
    """
    left, top, right, bottom = NO_TILE, NO_TILE, -1, -1
    for root in range(rays.roots.shape[0] * rays.roots.shape[1]):
        root_row, root_column = divmod(root, rays.roots.shape[1])
        regions = touched_children(traced, max_falloff, rays.roots, root_row, root_column)
        while regions:
            child = trailing_zeros(regions)
            regions &= regions - 1
            row = BLOCKS_ACROSS * root_row + child // BLOCKS_ACROSS
            column = BLOCKS_ACROSS * root_column + child % BLOCKS_ACROSS
            if row >= rays.regions.shape[0] or column >= rays.regions.shape[1]:
                continue
            tiles = touched_children(traced, max_falloff, rays.regions, row, column)
            if tiles:
                # Each byte of the mask is one row, so folding the bytes together leaves the columns.
                columns = tiles | tiles >> 32
                columns |= columns >> 16
                columns = (columns | columns >> 8) & 255
                left = min(left, BLOCKS_ACROSS * column + trailing_zeros(columns))
                right = max(right, BLOCKS_ACROSS * column + 63 - leading_zeros(columns))
                top = min(top, BLOCKS_ACROSS * row + trailing_zeros(tiles) // BLOCKS_ACROSS)
                bottom = max(bottom, BLOCKS_ACROSS * row + (63 - leading_zeros(tiles)) // BLOCKS_ACROSS)
    return left, top, min(right, rays.tiles.shape[1] - 1), min(bottom, rays.tiles.shape[0] - 1)
