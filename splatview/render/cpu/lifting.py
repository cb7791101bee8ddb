"""The stages that carry values between splats and pixels by the blend weights, in either direction.

Features go from the splats to the pixels, and contributions are their transpose. Each walk of a tile handles
a group of 16 channels, with one channel in each lane.
"""

from typing import Any, NamedTuple

import numpy as np

from ..kernels import MAX_FINITE
from . import records, tasks
from .compiling import inlined, stage
from .grid import BLOCKS, TILE_SIZE, place_of
from .lanes import LANES, broadcast, greatest, load, mask_of, scratch_maker, store, trailing_zeros
from .rays import Rays
from .walking import (
    OWN_PLANES,
    Projected,
    Tile,
    absorb,
    any_kernel,
    is_traced,
    list_of,
    pixels_inside,
    ray_of,
    read_plane,
    start_tile,
    tile_numbered,
    trace_record,
    traced_blocks,
    walk,
)

OCCLUDER, WEIGHT, PLANES = range(OWN_PLANES, OWN_PLANES + 3)
new_pixels = scratch_maker(np.float32, BLOCKS, PLANES, LANES)
new_channels = scratch_maker(np.float32, BLOCKS, LANES, LANES)  # By block, pixel and channel.


class Carrying(NamedTuple):
    """What one walk carries."""

    to_pixels: bool  # True for features, and False for contributions.
    image: Any  # (H, W, D). Contributions may have one with no rows, which counts as 1 everywhere.
    first_channel: int
    # (rows, LANES). Features read a row for each slot. Contributions add to a row for each tile intersection.
    values: Any
    peaks: Any  # For contributions, the greatest blend weight of each tile intersection.
    occluder: Any  # (H, W, 1), or with no rows.
    rays: Rays


@stage
def carry(queue: Any, turns: int, tiles: Any, projected: Projected, carrying: Carrying) -> None:
    """A task is one tile. For contributions, no two of the tiles may lie in the same bin."""
    pixels, channels = new_pixels(), new_channels()
    image, first = carrying.image, carrying.first_channel
    count = min(LANES, image.shape[2] - first)
    for _ in range(turns):
        task = tasks.next_task(queue)
        if task < 0:
            return
        tile = tile_numbered(projected, tiles[task])
        blocks = start_tile(projected, tile, pixels)
        if len(carrying.occluder):
            read_plane(projected, tile, pixels, OCCLUDER, carrying.occluder, 0)
        for block in range(BLOCKS):
            for lane in range(LANES):
                store(channels, (block, lane), broadcast(len(image) == 0))
        left, top, width, height = pixels_inside(projected, tile)
        for y in range(0 if carrying.to_pixels or not len(image) else height):
            for x in range(width):
                block, lane = place_of(x, y)
                for channel in range(count):
                    channels[block, lane, channel] = image[top + y, left + x, first + channel]
        walk(projected, tile, pixels, blocks, _take, (carrying, channels))
        for y in range(height if carrying.to_pixels else 0):
            for x in range(width):
                block, lane = place_of(x, y)
                for channel in range(count):
                    image[top + y, left + x, first + channel] = channels[block, lane, channel]


@inlined
def _take(
    projected: Projected,
    tile: Tile,
    pixels: Any,
    intersection: int,
    slot: Any,
    blocks: int,
    open_blocks: int,
    state: Any,
) -> int:
    carrying, channels = state
    if is_traced(projected, slot):
        blocks |= traced_blocks(projected, tile, slot, carrying.rays)
    remaining = blocks & open_blocks
    if not remaining:
        return 0
    values = load(carrying.values, np.int64(slot) if carrying.to_pixels else intersection)
    peak = broadcast(0.0)
    while remaining:
        block = trailing_zeros(remaining)
        remaining &= remaining - 1
        log_alpha, _ = any_kernel(projected, tile, pixels, slot, block, carrying.rays)
        if len(carrying.occluder):
            is_ahead = projected.records[slot, records.DEPTH] <= load(pixels, (block, OCCLUDER))
            log_alpha = np.where(is_ahead, log_alpha, -MAX_FINITE)
        weight = absorb(pixels, block, log_alpha)
        if not mask_of(weight > 0.0):
            continue
        store(pixels, (block, WEIGHT), weight)
        if carrying.to_pixels:
            for lane in range(LANES):
                store(
                    channels,
                    (block, lane),
                    load(channels, (block, lane)) + pixels[block, WEIGHT, lane] * values,
                )
        else:
            peak = np.maximum(peak, weight)
            block_sum = broadcast(0.0)
            for lane in range(LANES):
                block_sum += pixels[block, WEIGHT, lane] * load(channels, (block, lane))
            values += block_sum
    if not carrying.to_pixels:
        store(carrying.values, intersection, values)
        carrying.peaks[intersection] = max(carrying.peaks[intersection], greatest(peak))
    return blocks & open_blocks


@stage
def add_to_slots(slots: Any, sums: Any, peaks: Any, slot_sums: Any, slot_peaks: Any) -> None:
    """Add what some tile intersections have gathered to their slots. One thread does it, in order."""
    for intersection in range(len(slots)):
        if peaks[intersection] > 0:
            slot = slots[intersection]
            store(slot_sums, slot, load(slot_sums, slot) + load(sums, intersection))
            slot_peaks[slot] = max(slot_peaks[slot], peaks[intersection])


@stage
def strongest_at(projected: Projected, x: int, y: int, rays: Rays) -> tuple[int, float]:
    """Return the slot with the greatest blend weight at a pixel, or -1, and the depth of its hit there."""
    pixels = new_pixels()
    tile = Tile(x // TILE_SIZE, y // TILE_SIZE)
    block, lane = place_of(x % TILE_SIZE, y % TILE_SIZE)
    start_tile(projected, tile, pixels)
    best_slot, best_weight, depth = -1, 0.0, 0.0
    start, end = list_of(projected, tile)
    for intersection in range(start, end):
        slot = projected.lists.slots[intersection]
        log_alpha, _ = any_kernel(projected, tile, pixels, slot, block, rays)
        store(pixels, (block, WEIGHT), absorb(pixels, block, log_alpha))
        if pixels[block, WEIGHT, lane] > best_weight:
            best_slot, best_weight = slot, pixels[block, WEIGHT, lane]
            store(pixels, (block, WEIGHT), trace_record(projected, slot, ray_of(rays, tile, block))[1])
            depth = pixels[block, WEIGHT, lane]
    return best_slot, depth
