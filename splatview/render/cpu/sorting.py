"""Two counting sorts: the radix sort by depth, and the binning of the sorted splats into lists for tiles.

Both work alike. The input is cut into parts, one for each task. A first pass counts what each part adds to
each bucket, a prefix sum turns the counts into positions, and a second pass writes to those. So both are
stable, however many parts there are.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import tasks
from .compiling import stage
from .lanes import LANES
from .workspace import Workspace

CULLED = -1  # The depth key of a slot whose splat does not show.
DIGIT_BITS = 11  # Three passes sort all 32 bits of a key, so the order is exact.
DIGITS = 2**DIGIT_BITS
MIN_PART_SIZE = 2**16  # A smaller part takes less time than waking a thread for it.
MAX_PART_SIZE = 2**18
MAX_BINS = 2**14
# Bins grow from one tile to 2 x 2 tiles and so on, until the lists are no longer than the greater of these.
MAX_INTERSECTIONS_PER_SPLAT = 8
ALWAYS_ALLOWED_INTERSECTIONS = 2**23
LIST_PADDING = 2 * LANES  # Blending reads this far beyond the end of a list.


class TileLists(NamedTuple):
    """For each bin, the slots of the splats that may touch it, nearest first."""

    slots: NDArray[np.int32]  # All lists end to end. An entry is a tile intersection.
    starts: NDArray[np.int64]  # (bins + 1,)
    bin_shift: int  # A bin is 2**bin_shift tiles a side.
    bins_across: int


def _parts_for(count: int) -> tuple[int, int]:
    """Return the number of parts and their size."""
    size = min(max(-(-count // (2 * tasks.thread_count())), MIN_PART_SIZE), MAX_PART_SIZE)
    return -(-count // size), size


def _positions(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Turn (parts, buckets) counts into first positions, in place. Return the buckets' bounds."""
    up_to_part = counts.cumsum(axis=0)
    starts = np.zeros(counts.shape[1] + 1, np.int64)
    if len(counts):
        up_to_part[-1].cumsum(out=starts[1:])
    np.subtract(up_to_part, counts, out=counts)
    counts += starts[:-1]
    return starts


def sort_by_depth(keys: NDArray[np.int32], workspace: Workspace) -> NDArray[np.int64]:
    """Sort the slots by their keys, as unsigned numbers, and leave out the culled ones.

    Each element of the result has a slot in its low 32 bits, and that slot's key in the high ones.
    """
    source, target = (workspace.array(name, keys.shape, np.int64) for name in ("keyed slots", "spare slots"))
    for shift in range(32, 64, DIGIT_BITS):
        parts, size = _parts_for(len(source))
        counts = np.zeros((parts, DIGITS + 1), np.int64)
        tasks.run(_radix_pass, parts, keys, source, target, counts, size, shift, False)
        visible = _positions(counts)[DIGITS]
        tasks.run(_radix_pass, parts, keys, source, target, counts, size, shift, True)
        source, target = target[:visible], source[:visible]
    return source


@stage
def _radix_pass(
    queue: Any,
    turns: int,
    keys: Any,
    source: Any,
    target: Any,
    counts: Any,
    size: int,
    shift: int,
    writes: bool,
) -> None:
    for _ in range(turns):
        part = tasks.next_task(queue)
        if part < 0:
            return
        for index in range(part * size, min(part * size + size, len(source))):
            is_first_pass = shift == 32
            element = (
                np.int64(keys[np.uint64(index)]) << 32 | index if is_first_pass else source[np.uint64(index)]
            )
            digit = np.uint64(element) >> np.uint64(shift) & np.uint64(DIGITS - 1)
            bucket = np.uint64(DIGITS) if element >> 32 == CULLED else digit
            position = counts[part, bucket]
            counts[part, bucket] = position + 1
            if writes:
                target[np.uint64(position)] = element


def bin_into_tiles(
    order: NDArray[np.int64], boxes: NDArray[np.int64], tiles: tuple[int, int], workspace: Workspace
) -> TileLists:
    """Make the tiles' lists.

    Args:
        order: The result of `sort_by_depth`.
        boxes: For each slot, the first column and row and the last column and row of its tiles, as 16 bits
            each, from the lowest bits up.
        tiles: How many columns and rows of tiles the image has.
        workspace: Where the lists are kept.
    """
    parts, size = _parts_for(len(order))
    sorted_boxes = workspace.array("sorted boxes", order.shape, np.int64)
    areas = np.zeros(parts, np.int64)
    max_intersections = max(MAX_INTERSECTIONS_PER_SPLAT * len(order), ALWAYS_ALLOWED_INTERSECTIONS)
    shift = 0
    while True:
        across, down = (((count - 1) >> shift) + 1 for count in tiles)
        if across * down <= MAX_BINS:
            tasks.run(_gather_boxes, parts, order, boxes, sorted_boxes, areas, size, shift)
            if areas.sum() <= max_intersections:
                break
        shift += 1

    slots = workspace.array("tile lists", (int(areas.sum()) + LIST_PADDING,), np.int32)
    slots[-LIST_PADDING:] = 0
    counts = np.zeros((parts, across * down), np.int64)
    tasks.run(_binning_pass, parts, order, sorted_boxes, slots, counts, size, across, False)
    starts = _positions(counts)
    tasks.run(_binning_pass, parts, order, sorted_boxes, slots, counts, size, across, True)
    return TileLists(slots, starts, shift, across)


@stage
def _gather_boxes(
    queue: Any, turns: int, order: Any, boxes: Any, sorted_boxes: Any, areas: Any, size: int, shift: int
) -> None:
    """Put the boxes in the splats' order and in units of bins, and sum their areas in each part."""
    kept_bits = (0xFFFF >> shift) * 0x0001_0001_0001_0001
    for _ in range(turns):
        part = tasks.next_task(queue)
        if part < 0:
            return
        area = 0
        for index in range(part * size, min(part * size + size, len(order))):
            box = boxes[np.uint32(order[np.uint64(index)])] >> shift & kept_bits
            sorted_boxes[np.uint64(index)] = box
            extent = (box >> 32) - (box & 0xFFFF_FFFF)
            area += ((extent & 0xFFFF) + 1) * ((extent >> 16) + 1)
        areas[part] = area


@stage
def _binning_pass(
    queue: Any,
    turns: int,
    order: Any,
    boxes: Any,
    slots: Any,
    counts: Any,
    size: int,
    across: int,
    writes: bool,
) -> None:
    for _ in range(turns):
        part = tasks.next_task(queue)
        if part < 0:
            return
        for index in range(part * size, min(part * size + size, len(order))):
            box, slot = boxes[np.uint64(index)], order[np.uint64(index)]
            left, row, right, bottom = box & 0xFFFF, box >> 16 & 0xFFFF, box >> 32 & 0xFFFF, box >> 48
            # One loop goes through all rows, since the processor mispredicts the end of each loop.
            column = left
            while row <= bottom:
                bucket = np.uint64(row * across + column)
                position = counts[part, bucket]
                counts[part, bucket] = position + 1
                if writes:
                    slots[np.uint64(position)] = slot
                row += column == right
                column = left if column == right else column + 1
