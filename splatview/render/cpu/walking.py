"""Walking one tile's list from front to back, which every stage after binning does.

The walk goes in rounds of 16 splats. Each round first finds which blocks each splat touches, with one splat
in each lane. It then takes the splats one by one into those blocks, with one pixel in each lane.
"""

from typing import Any, NamedTuple

import numpy as np

from ..kernels import MAX_ALPHA, along_ray, ellipse_falloff
from . import records
from .compiling import inlined
from .grid import BLOCK_SIZE, BLOCKS, BLOCKS_ACROSS, TILE_SIZE, pixel_centres, place_of
from .lanes import (
    LANES,
    broadcast,
    clamp,
    exp2,
    gather,
    lane_numbers,
    load,
    mask_of,
    prefetch,
    scratch_maker,
    store,
    to_ints,
    trailing_zeros,
)
from .rays import Rays, touched_children
from .records import MIN_LOG_ALPHA, ellipse_at, trace_at
from .sorting import TileLists

MIN_TRANSMITTANCE = 1e-4  # Below this, a pixel is saturated, and takes no more splats.

# A tile's pixels are an array of shape (BLOCKS, planes, LANES), whose first planes are these.
X, Y, TRANSMITTANCE, OWN_PLANES = range(4)
new_masks = scratch_maker(np.int32, 2, LANES)


class Projected(NamedTuple):
    """A view whose splats are ready to be blended."""

    records: Any
    lists: TileLists
    width: int
    height: int
    has_traced_splats: bool
    depth_is_z: bool  # Whether a distance along a ray must be multiplied by the ray's z to give a depth.


class Tile(NamedTuple):
    column: int
    row: int


@inlined
def tile_numbered(projected: Projected, number: int) -> Tile:
    row, column = divmod(number, (projected.width + TILE_SIZE - 1) // TILE_SIZE)
    return Tile(column, row)


@inlined
def start_tile(projected: Projected, tile: Tile, pixels: Any) -> int:
    """Clear a tile's pixels, and return the mask of its blocks that lie in the image."""
    blocks = 0
    for block in range(BLOCKS):
        x, y = pixel_centres(tile.column, tile.row, block)
        in_image = (x < projected.width) & (y < projected.height)
        store(pixels, (block, X), x)
        store(pixels, (block, Y), y)
        store(pixels, (block, TRANSMITTANCE), np.where(in_image, 1.0, 0.0))
        for plane in range(OWN_PLANES, pixels.shape[1]):
            store(pixels, (block, plane), broadcast(0.0))
        blocks |= (mask_of(in_image) != 0) << block
    return blocks


@inlined
def list_of(projected: Projected, tile: Tile) -> tuple[int, int]:
    """Return where the list of a tile's bin starts and ends."""
    lists = projected.lists
    number = (tile.row >> lists.bin_shift) * lists.bins_across + (tile.column >> lists.bin_shift)
    return lists.starts[number], lists.starts[number + 1]


@inlined
def walk(projected: Projected, tile: Tile, pixels: Any, open_blocks: int, take: Any, state: Any) -> None:
    """Call `take` for each splat of a tile's list, until all its pixels are saturated.

    The call is `take(projected, tile, pixels, intersection, slot, blocks, open_blocks, state)`. `blocks` are
    those that the splat's ellipse touches, and `open_blocks` those with an unsaturated pixel. It returns the
    blocks that it changed.
    """
    lists, masks = projected.lists, new_masks()
    start, end = list_of(projected, tile)
    for first in range(start, end, LANES):
        for ahead in range(first + LANES, first + 2 * LANES):
            slot = np.uint32(lists.slots[np.uint64(ahead)])
            prefetch(projected.records, slot, 0)
            prefetch(projected.records, slot, projected.records.shape[1] - 1)
        _find_touched_blocks(projected.records, load(lists.slots, first), tile, masks)
        changed = 0
        for lane in range(min(LANES, end - first)):
            slot = np.uint32(lists.slots[np.uint64(first + lane)])
            blocks = np.int64(np.uint32(masks[0, lane])) | np.int64(masks[1, lane]) << 32
            changed |= take(projected, tile, pixels, first + lane, slot, blocks, open_blocks, state)
        while changed:
            block = trailing_zeros(changed)
            changed &= changed - 1
            is_saturated = mask_of(load(pixels, (block, TRANSMITTANCE)) >= MIN_TRANSMITTANCE) == 0
            open_blocks ^= is_saturated << block
        if not open_blocks:
            return


@inlined
def _find_touched_blocks(table: Any, slots: Any, tile: Tile, masks: Any) -> None:
    """Write the low and the high half of the mask of blocks that each of 16 ellipses touches."""
    x = gather(table, slots, records.ELLIPSE) - TILE_SIZE * tile.column
    y = gather(table, slots, records.ELLIPSE + 1) - TILE_SIZE * tile.row
    x_per_u = 1.0 / gather(table, slots, records.ELLIPSE + 2)
    u_per_y, v_per_y = gather(table, slots, records.ELLIPSE + 3), gather(table, slots, records.ELLIPSE + 4)
    max_falloff = gather(table, slots, records.LOG_OPACITY) + (0.001 - MIN_LOG_ALPHA)
    # The ellipse reaches farthest to the left this far below its centre, and to the right as far above it.
    widest = u_per_y / v_per_y * np.sqrt(max_falloff / (u_per_y * u_per_y + v_per_y * v_per_y))
    for half in range(2):
        mask = lane_numbers() & 0
        for row in range(BLOCKS_ACROSS // 2):
            top = (BLOCK_SIZE * (BLOCKS_ACROSS // 2 * half + row) + 0.5) - y
            left_y, right_y = (
                clamp(widest, top, top + (BLOCK_SIZE - 1)),
                clamp(-widest, top, top + (BLOCK_SIZE - 1)),
            )
            left_v, right_v = v_per_y * left_y, v_per_y * right_y
            # Where the ellipse misses this row of blocks, the roots are NaN, and the span ends at column 0.
            left = x - (u_per_y * left_y + np.sqrt(max_falloff - left_v * left_v)) * x_per_u
            right = x - (u_per_y * right_y - np.sqrt(max_falloff - right_v * right_v)) * x_per_u
            start = to_ints(clamp((left + 0.49) * (1 / BLOCK_SIZE), 0.0, BLOCKS_ACROSS))
            end = to_ints(clamp((right + 3.51) * (1 / BLOCK_SIZE), 0.0, BLOCKS_ACROSS))
            mask |= (~(-1 << end) & -1 << start) << BLOCKS_ACROSS * row
        store(masks, half, mask)


@inlined
def absorb(pixels: Any, block: int, log_alpha: Any) -> Any:
    """Take a splat with these alphas out of a block's transmittance, and return its blend weights."""
    transmittance = load(pixels, (block, TRANSMITTANCE))
    shows = (log_alpha >= MIN_LOG_ALPHA) & (transmittance >= MIN_TRANSMITTANCE)
    weight = np.where(shows, np.minimum(exp2(log_alpha), MAX_ALPHA), 0.0) * transmittance
    store(pixels, (block, TRANSMITTANCE), transmittance - weight)
    return weight


@inlined
def is_traced(projected: Projected, slot: Any) -> bool:
    return projected.has_traced_splats and projected.records[slot, records.IS_TRACED] != 0


@inlined
def traced_blocks(projected: Projected, tile: Tile, slot: Any, rays: Rays) -> int:
    """Return the blocks whose rays may meet a traced splat."""
    max_falloff = np.float32(projected.records[slot, records.LOG_OPACITY] - MIN_LOG_ALPHA)
    return touched_children(trace_at(projected.records, slot), max_falloff, rays.tiles, tile.row, tile.column)


@inlined
def ray_of(rays: Rays, tile: Tile, block: int) -> Any:
    directions = rays.directions[tile.row, tile.column, block]
    return load(directions, 0), load(directions, 1), load(directions, 2)


@inlined
def hit_depth(projected: Projected, ray: Any, distance: Any, low: Any, high: Any) -> Any:
    """Turn the distance of a hit along a ray into its depth, within the record's HIT_BOUNDS."""
    return clamp(distance * ray[2] if projected.depth_is_z else distance, low, high)


@inlined
def trace_record(projected: Projected, slot: Any, ray: Any) -> tuple[Any, Any]:
    """Return a splat's least falloff along some rays, and the depths of those hits."""
    falloff, distance = along_ray(trace_at(projected.records, slot), ray)
    low, high = projected.records[slot, records.HIT_BOUNDS], projected.records[slot, records.HIT_BOUNDS + 1]
    return falloff, hit_depth(projected, ray, distance, low, high)


@inlined
def any_kernel(
    projected: Projected, tile: Tile, pixels: Any, slot: Any, block: int, rays: Rays
) -> tuple[Any, Any]:
    """Return a splat's log2(alpha) at a block's pixels, and the depths that it adds to expected depth."""
    table = projected.records
    falloff = ellipse_falloff(ellipse_at(table, slot), load(pixels, (block, X)), load(pixels, (block, Y)))
    depth = broadcast(table[slot, records.DEPTH])
    if is_traced(projected, slot):
        traced_falloff, depth = trace_record(projected, slot, ray_of(rays, tile, block))
        falloff = np.minimum(traced_falloff, falloff)
    return table[slot, records.LOG_OPACITY] - falloff, depth


@inlined
def pixels_inside(projected: Projected, tile: Tile) -> tuple[int, int, int, int]:
    """Return the x and y of a tile's first pixel, and how many of its columns and rows lie in the image."""
    left, top = TILE_SIZE * tile.column, TILE_SIZE * tile.row
    return left, top, min(TILE_SIZE, projected.width - left), min(TILE_SIZE, projected.height - top)


@inlined
def write_plane(projected: Projected, tile: Tile, pixels: Any, plane: int, image: Any, channel: int) -> None:
    """Copy one plane of a tile's pixels to one channel of an (H, W, C) image."""
    left, top, width, height = pixels_inside(projected, tile)
    for y in range(height):
        for x in range(width):
            block, lane = place_of(x, y)
            image[np.uint64(top + y), np.uint64(left + x), channel] = pixels[block, plane, lane]


@inlined
def read_plane(projected: Projected, tile: Tile, pixels: Any, plane: int, image: Any, channel: int) -> None:
    """Copy the other way. An image with a width of 1 has one value for each whole row."""
    left, top, width, height = pixels_inside(projected, tile)
    for y in range(height):
        for x in range(width):
            block, lane = place_of(x, y)
            pixels[block, plane, lane] = image[top + y, min(left + x, image.shape[1] - 1), channel]
