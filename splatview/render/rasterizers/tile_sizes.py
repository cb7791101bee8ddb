"""How large the tile rasterizer's grids and lists are for a frame. shaders/tiles/ explains the terms."""

from ...gpu import memory, wgsl
from ...gpu.shaders import ceil_div
from ..frames.spec import FrameSpec, max_reserved_slots

MAX_BINS = wgsl.constant("tiles/grid", "MAX_BINS")
MAX_CELLS_ACROSS = wgsl.constant("tiles/grid", "MAX_CELLS_ACROSS")
TILE_SIZE = wgsl.constant("tiles/segments", "TILE_SIZE")
TILE_PIXELS = TILE_SIZE**2
BLOCK_SIZE = wgsl.constant("tiles/segments", "BLOCK_SIZE")
BLOCKS_PER_TILE = (TILE_SIZE // BLOCK_SIZE) ** 2

# The buffers of intersections start with this much room, and grow when a frame wants more.
INTERSECTIONS_PER_SLOT = 2
INTERSECTIONS_PER_TILE = 1024
# They may grow to the greater of these. With more, the splats are so large that larger bins do as well.
MAX_INTERSECTIONS_PER_SLOT = 8
MAX_INTERSECTIONS_OF_SMALL_FRAMES = 2**25
INTERSECTIONS_PER_VECTOR = 4  # tiles/queue.wgsl reads the buffers in vectors of 16 bytes.
# Each cut of a list balances the load, but a segment may then blend splats that those before it hide.
MIN_SPARE_SEGMENTS = 128
MAX_SPARE_SEGMENTS = 2048
SLOTS_PER_SPARE_SEGMENT = 8192
MAX_PARTIAL_SUM_BYTES = 48  # For one pixel, with every blended output.


def tiles_per_view(spec: FrameSpec) -> int:
    return ceil_div(spec.size[0], TILE_SIZE) * ceil_div(spec.size[1], TILE_SIZE)


def cell_shift(spec: FrameSpec) -> int:
    """Return the log2 of a cell's side. A cell is 8 x 8 pixels, unless the image would have too many."""
    return max(BLOCK_SIZE.bit_length() - 1, ((max(spec.size) - 1) // MAX_CELLS_ACROSS).bit_length())


def max_intersections(spec: FrameSpec, slots_per_view: int) -> int:
    """Return how far the buffers may grow."""
    useful = max(MAX_INTERSECTIONS_PER_SLOT * spec.views * slots_per_view, MAX_INTERSECTIONS_OF_SMALL_FRAMES)
    fitting = memory.binding_limit(spec.device) // 16 * INTERSECTIONS_PER_VECTOR
    return min(useful, fitting)


def starting_intersections(spec: FrameSpec, slots_per_view: int) -> int:
    bins = min(spec.views * tiles_per_view(spec), MAX_BINS)
    wanted = INTERSECTIONS_PER_SLOT * spec.views * slots_per_view + INTERSECTIONS_PER_TILE * bins
    return min(wanted, max_intersections(spec, slots_per_view))


def intersection_capacity(spec: FrameSpec) -> int:
    wanted = max(starting_intersections(spec, spec.slots_per_view), spec.demand)
    in_whole_vectors = ceil_div(wanted, INTERSECTIONS_PER_VECTOR) * INTERSECTIONS_PER_VECTOR
    return min(in_whole_vectors, max_intersections(spec, spec.slots_per_view))


def spare_segments(spec: FrameSpec, slots_per_view: int) -> int:
    """Return how many cuts the lists of one view may have in all."""
    for_small_scenes = min(slots_per_view // 1024 + tiles_per_view(spec), MIN_SPARE_SEGMENTS)
    wanted = max(for_small_scenes, slots_per_view // SLOTS_PER_SPARE_SEGMENT)
    # In the worst case each cut is in another tile, and so makes two segments that need partial sums.
    fitting = memory.binding_limit(spec.device) // (2 * TILE_PIXELS * MAX_PARTIAL_SUM_BYTES)
    return min(wanted, MAX_SPARE_SEGMENTS, fitting)


def max_segments(spec: FrameSpec) -> int:
    return spec.views * (tiles_per_view(spec) + spare_segments(spec, spec.slots_per_view))


def max_cut_tiles(spec: FrameSpec) -> int:
    return spec.views * min(tiles_per_view(spec), spare_segments(spec, spec.slots_per_view))


def max_partial_sums(spec: FrameSpec) -> int:
    """Return how many pixels all segments of all cut tiles may have together."""
    return (spec.views * spare_segments(spec, spec.slots_per_view) + max_cut_tiles(spec)) * TILE_PIXELS


def partial_sums_bound(slots: int) -> int:
    """Return an upper bound on the `max_partial_sums` of one view of `slots` slots, before it has a spec."""
    wanted_cuts = max(MIN_SPARE_SEGMENTS, max_reserved_slots(slots) // SLOTS_PER_SPARE_SEGMENT)
    return 2 * min(wanted_cuts, MAX_SPARE_SEGMENTS) * TILE_PIXELS


def partial_sum_stride(spec: FrameSpec) -> int:
    """Return how many 8-byte elements one pixel's partial sums take."""
    return (2 if spec.needs_float32 else 1) + 2 * len(spec.blended)
