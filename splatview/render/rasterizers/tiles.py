"""Blending in compute shaders, as gsplat does: each tile of the image blends its own list, front to back.

The splats are in depth order already. So a stable sort of their tile intersections by bin alone gives each
bin its list, nearest first. shaders/tiles/grid.wgsl and segments.wgsl explain bins, tiles and segments.
"""

import math
from collections import ChainMap
from collections.abc import Sequence
from typing import Any

import numpy as np
import wgpu

from ...gpu import wgsl
from ...gpu.adapters import is_cpu
from ...gpu.shaders import ceil_div
from ...sort.dispatches import SortMemory
from ...sort.passes import SortPasses
from ..frames.projection import SORTED_SLOTS, VISIBLE, Hook, projected_buffers
from ..frames.rasterizer import Overflow, Rasterizer
from ..frames.spec import FrameSpec, Job
from ..frames.stage import FRAME, INSTANCES, Buffer, Stage, StageBuilder, Step, image_of
from . import tile_sizes as sizes

SECTION_SIZE = 1 << wgsl.constant("tiles/sections", "SECTION_BITS")
SECTIONS_PER_GROUP = wgsl.constant("tiles/count_intersections", "SECTIONS_PER_GROUP")
SHARE_SIZE = wgsl.constant("tiles/sections", "SHARE_SIZE")
FIRST_SECTION_COUNT = wgsl.constant("tiles/sections", "SECTION_COUNTS")
CLASSES = wgsl.constant("tiles/tile_lists", "CLASSES")
TILES_PER_SEARCH = wgsl.constant("tiles/find_lists", "TILES_PER_GROUP")
MERGE_THREADS = wgsl.constant("tiles/cut_pixels", "THREADS")
CLEAR_THREADS = wgsl.constant("tiles/clear_surface", "THREADS")
TWO_WORDS = np.dtype((np.uint32, 2))


def _bin_sort(spec: FrameSpec) -> SortPasses:
    return SortPasses(spec.compiler, sizes.MAX_BINS.bit_length() - 1, sizes.intersection_capacity(spec))


def _sections(spec: FrameSpec) -> int:
    return ceil_div(spec.slots, SECTION_SIZE)


def _max_extra_tasks(spec: FrameSpec) -> int:
    return sizes.intersection_capacity(spec) // SHARE_SIZE + 1


CELL_BOXES = Buffer("cell_boxes", np.uint32, lambda spec: spec.slots, is_transient=True)
SORTED_CELL_BOXES = Buffer("sorted_cell_boxes", np.uint32, lambda spec: spec.slots, is_transient=True)
SECTION_COUNTS = Buffer("section_counts", TWO_WORDS, lambda spec: FIRST_SECTION_COUNT + _sections(spec))
EXTRA_TASKS = Buffer("extra_tasks", TWO_WORDS, _max_extra_tasks)

INTERSECTIONS = Buffer("intersections", wgsl.struct_dtype("tiles/grid", "Intersections"), lambda _: 1)
INTERSECTION_KEYS = Buffer("intersection_keys", np.uint32, sizes.intersection_capacity, is_transient=True)
INTERSECTION_SLOTS = Buffer("intersection_slots", np.uint32, sizes.intersection_capacity, is_transient=True)
SPARE_KEYS = Buffer("spare_intersection_keys", np.uint32, sizes.intersection_capacity, is_transient=True)
SPARE_SLOTS = Buffer("spare_intersection_slots", np.uint32, sizes.intersection_capacity, is_transient=True)
SORT_TABLE = Buffer("bin_sort_table", np.uint8, lambda spec: _bin_sort(spec).table_bytes)
SORT_HEADERS = Buffer("bin_sort_headers", np.uint8, lambda spec: _bin_sort(spec).header_bytes)

CLASS_COUNTS = Buffer("class_counts", np.uint32, lambda spec: spec.views * CLASSES)
TILE_LISTS = Buffer(
    "tile_lists",
    wgsl.struct_dtype("tiles/tile_lists", "TileList"),
    lambda spec: spec.views * sizes.tiles_per_view(spec),
)
SEGMENTS = Buffer("segments", wgsl.struct_dtype("tiles/segments", "Segment"), sizes.max_segments)
PARTIAL_SUMS = Buffer(
    "partial_sums", TWO_WORDS, lambda spec: sizes.max_partial_sums(spec) * sizes.partial_sum_stride(spec)
)
SATURATION = Buffer("saturation", np.uint32, lambda spec: sizes.max_cut_tiles(spec) * sizes.TILE_PIXELS)


def walked_buffers(spec: FrameSpec) -> tuple[Buffer, ...]:
    """Return what a shader reads if it imports tiles/walk.wgsl."""
    return FRAME, INSTANCES, *projected_buffers(spec), INTERSECTION_KEYS, INTERSECTION_SLOTS, SEGMENTS


class TileRasterizer(Rasterizer):
    """Bins the splats, cuts long lists into segments, blends each segment, and merges them."""

    name = "tiles"
    batches_match_single_views = True
    after_projection = Hook("tiles/after_projection", (CELL_BOXES,))
    at_start = Hook("tiles/start_frame", (SECTION_COUNTS, CLASS_COUNTS))
    coverage = Hook("tiles/cover_used_tiles", (TILE_LISTS,))
    overflow = Overflow(INTERSECTIONS, sizes.intersection_capacity)

    def supports(self, job: Job, device: wgpu.GPUDevice) -> bool:
        return True

    def stages(self, spec: FrameSpec) -> list[Stage]:
        images = tuple(map(image_of, (spec.colour, *spec.blended)))
        counted = (SORTED_CELL_BOXES, SECTION_COUNTS, EXTRA_TASKS)
        lists = (INTERSECTION_KEYS, INTERSECTION_SLOTS, SORT_HEADERS)
        stages = [
            Stage("bin", _count, reads=(FRAME, VISIBLE, SORTED_SLOTS, CELL_BOXES), writes=counted),
            Stage(
                "bin", _emit, reads=(FRAME, VISIBLE, SORTED_SLOTS, *counted), writes=(INTERSECTIONS, *lists)
            ),
            Stage(
                "bin sort",
                _sort,
                reads=(INTERSECTIONS,),
                writes=(*lists, SPARE_KEYS, SPARE_SLOTS, SORT_TABLE),
            ),
            Stage(
                "blend",
                _cut_lists,
                reads=(FRAME, INTERSECTIONS, INTERSECTION_KEYS),
                writes=(CLASS_COUNTS, TILE_LISTS, SEGMENTS),
            ),
            Stage("blend", _blend, reads=walked_buffers(spec), writes=(PARTIAL_SUMS, SATURATION, *images)),
            Stage(
                "blend",
                _merge,
                reads=(FRAME, SEGMENTS, TILE_LISTS, PARTIAL_SUMS),
                writes=(SATURATION, *images),
            ),
        ]
        if spec.surface:
            reads = (*walked_buffers(spec), PARTIAL_SUMS)
            stages.append(Stage("surface", _find_surface, reads, writes=tuple(map(image_of, spec.surface))))
        return stages

    def parameters(self, spec: FrameSpec, slots_per_view: int) -> dict[str, int]:
        # The limits follow the scene and not the buffers' present size, so earlier frames change no image.
        limit = sizes.max_intersections(spec, slots_per_view)
        capacity = min(sizes.intersection_capacity(spec), limit)
        if spec.follow_up is not None and spec.follow_up.is_only_result:
            capacity = sizes.starting_intersections(spec, slots_per_view)
        return {
            "cell_shift": sizes.cell_shift(spec),
            "intersection_capacity": capacity,
            "max_intersection_capacity": limit,
            "spare_segments": sizes.spare_segments(spec, slots_per_view),
        }

    def max_views(self, spec: FrameSpec) -> int:
        return sizes.MAX_BINS // sizes.tiles_per_view(spec)

    def coverage_vertices(self, spec: FrameSpec) -> int:
        return 6 * sizes.tiles_per_view(spec)


def _count(stage: StageBuilder) -> list[Step]:
    return [stage.dispatch("tiles/count_intersections", ceil_div(_sections(stage.spec), SECTIONS_PER_GROUP))]


def _emit(stage: StageBuilder) -> list[Step]:
    """List the tile intersections. The shader counts their keys' digits too, which saves the sort a pass."""
    spec, sort_constants = stage.spec, _bin_sort(stage.spec).constants
    constants = {name: sort_constants[name] for name in ("ONESWEEP", "PASSES", "DIGIT_BITS")}
    shader = stage.shader("tiles/emit_intersections", **constants)
    resources = ChainMap[str, Any]({"headers": stage[SORT_HEADERS.name]}, dict(stage))
    return [shader.dispatch(_max_extra_tasks(spec) + _sections(spec), resources)]


def _sort(stage: StageBuilder) -> Sequence[Step]:
    """Sort the intersections by bin. Their 12 bits take two passes, so they end up where they started."""
    keys = stage[INTERSECTION_KEYS.name], stage[SPARE_KEYS.name]
    slots = stage[INTERSECTION_SLOTS.name], stage[SPARE_SLOTS.name]
    memory = SortMemory(keys, slots, stage[SORT_TABLE.name], stage[SORT_HEADERS.name])
    return _bin_sort(stage.spec).from_pass(0, memory, stage[INTERSECTIONS.name])


def _cut_lists(stage: StageBuilder) -> list[Step]:
    views, tiles = stage.spec.views, sizes.tiles_per_view(stage.spec)
    return [
        stage.dispatch("tiles/find_lists", views * ceil_div(tiles, TILES_PER_SEARCH)),
        stage.dispatch("tiles/cut_lists", views * ceil_div(tiles, CLASSES)),
    ]


def _partial_sum_constants(spec: FrameSpec) -> dict[str, Any]:
    return {"PRECISE_SUMS": spec.needs_float32, "PARTIAL_SUM_STRIDE": sizes.partial_sum_stride(spec)}


def walk(stage: StageBuilder, shader: str, splats_per_step: int = 4, **constants: Any) -> Step:
    """Return the dispatch of a shader that imports tiles/walk.wgsl, over every block of every segment.

    Its inner loop is unrolled for splats_per_step splats, which is a power of two.
    """
    workgroups = sizes.max_segments(stage.spec) * sizes.BLOCKS_PER_TILE
    constants |= _partial_sum_constants(stage.spec)
    constants |= {"SPLATS_PER_STEP": splats_per_step, "STEP_HALVINGS": splats_per_step.bit_length() - 1}
    # It is unrolled on a CPU too, because Mesa 22 allows an invocation only 65,535 turns of its loops.
    return stage.dispatch(shader, workgroups, UNROLL=True, **constants)


def over_cut_pixels(stage: StageBuilder, shader: str, **constants: Any) -> Step:
    """Return the dispatch of a shader that imports tiles/cut_pixels.wgsl."""
    workgroups = sizes.max_cut_tiles(stage.spec) * sizes.TILE_PIXELS // MERGE_THREADS
    return stage.dispatch(shader, workgroups, **_partial_sum_constants(stage.spec), **constants)


def _blend(stage: StageBuilder) -> list[Step]:
    spec = stage.spec
    in_half_precision = "shader-f16" in spec.compiler.features and not spec.needs_float32
    wants_images = spec.follow_up is None or not spec.follow_up.is_only_result
    # Unrolling the inner loop further pays only where a splat takes few instructions, and a CPU adapter is
    # slow to compile the longer code.
    splats_per_step = 4
    if spec.only_ellipses and not is_cpu(spec.device):
        splats_per_step = 16 if in_half_precision else 8
    constants = {"HALF_PRECISION": in_half_precision, "WANTS_IMAGES": wants_images}
    return [walk(stage, "tiles/blend", splats_per_step, **constants)]


def _merge(stage: StageBuilder) -> list[Step]:
    return [over_cut_pixels(stage, "tiles/merge")]


def _find_surface(stage: StageBuilder) -> list[Step]:
    clear = stage.dispatch("tiles/clear_surface", ceil_div(math.prod(stage.spec.image_size), CLEAR_THREADS))
    return [clear, walk(stage, "tiles/surface", BLENDED=())]
