"""The first stages of every frame: they project the visible splats, and put them in depth order."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...gpu import wgsl
from ...gpu.adapters import is_cpu
from ...gpu.commands import Command
from ...sort.dispatches import SortMemory
from ...sort.passes import SortPasses
from ..storage.streams import STREAMS, sh_vectors
from .spec import FrameResources, FrameSpec, Numbered
from .stage import FRAME, INSTANCES, Buffer, Stage, StageBuilder, Step

DEPTH_BINS = wgsl.constant("frame/depth_key", "DEPTH_BINS")
COUNTER_STRIDE = wgsl.constant("frame/depth_key", "COUNTER_STRIDE")
VECTOR = np.dtype((np.uint32, 4))
DEPTH_HISTOGRAM = np.dtype((np.uint8, 3 * COUNTER_STRIDE + 4 * DEPTH_BINS))  # Three counters, and the bins.


class Hook(NamedTuple):
    """A WGSL file that a rasterizer adds to a shader of another stage, and the buffers that the file uses."""

    shader: str = ""
    buffers: tuple[Buffer, ...] = ()


def _depth_sort(spec: FrameSpec) -> SortPasses:
    return SortPasses(spec.compiler, spec.depth_bits, spec.slots, keeps_keys=False)


def _projected_vectors(spec: FrameSpec) -> int:
    return spec.splat_vectors * spec.slots // (2 if spec.splits_projected else 1)


def _slots(spec: FrameSpec) -> int:
    return spec.slots


PROJECTED = Buffer("projected", VECTOR, _projected_vectors)
PROJECTED_ODD = Buffer("projected_odd", VECTOR, _projected_vectors)
DEPTH_HISTOGRAMS = Buffer("depth_histograms", DEPTH_HISTOGRAM, lambda spec: spec.views)
KEY_RANGES = Buffer("key_ranges", VECTOR, lambda spec: spec.views * DEPTH_BINS)
VISIBLE = Buffer("visible", wgsl.struct_dtype("frame/visible", "Visible"), lambda _: 1)
# Projection writes an ordered depth for each slot. The sort turns those into its keys in place.
DEPTHS = Buffer("depths", np.uint32, _slots, is_transient=True)
# The sort's result: the visible slots, nearest first.
SORTED_SLOTS = Buffer("sorted_slots", np.uint32, _slots, is_transient=True)
# Each pass of the sort moves the keys and the slots to their other buffers.
SPARE_KEYS = Buffer("spare_depth_keys", np.uint32, _slots, is_transient=True)
SPARE_SLOTS = Buffer("spare_sorted_slots", np.uint32, _slots, is_transient=True)
SORT_TABLE = Buffer("depth_sort_table", np.uint8, lambda spec: _depth_sort(spec).table_bytes)
SORT_HEADERS = Buffer("depth_sort_headers", np.uint8, lambda spec: _depth_sort(spec).header_bytes)


def projected_buffers(spec: FrameSpec) -> tuple[Buffer, ...]:
    return (PROJECTED, PROJECTED_ODD) if spec.splits_projected else (PROJECTED,)


def projection_stages(spec: FrameSpec, after_projection: Hook, at_start: Hook) -> list[Stage]:
    """Return the stages that project, cull and sort, with a rasterizer's hooks in them."""
    projected = (*projected_buffers(spec), DEPTHS, DEPTH_HISTOGRAMS, *after_projection.buffers)
    fitted = (DEPTH_HISTOGRAMS, KEY_RANGES, VISIBLE, *at_start.buffers)
    sorting = (DEPTHS, SPARE_KEYS, SORTED_SLOTS, SPARE_SLOTS, SORT_TABLE, SORT_HEADERS)
    return [
        Stage(
            "project", partial(_project, hook=after_projection), reads=(FRAME, INSTANCES), writes=projected
        ),
        Stage("compact", partial(_fit_keys, hook=at_start), reads=(FRAME,), writes=fitted),
        Stage("compact", _compact, reads=(FRAME, KEY_RANGES), writes=sorting),
        Stage("sort", _sort, reads=(VISIBLE,), writes=sorting),
    ]


def _project(stage: StageBuilder, hook: Hook) -> list[Step]:
    """Make a dispatch for each page."""
    spec = stage.spec
    shader = stage.shader(
        "render/project",
        **{f"{stream.name.upper()}_STREAM": number for number, stream in enumerate(STREAMS)},
        SH_TERMS=(spec.sh_degree + 1) ** 2,
        SH_VECTORS=sh_vectors(spec.sh_degree),
        MODIFIERS=tuple(Numbered(name, number) for number, name in enumerate(spec.modifiers)),
        LISTS_ASSIGNMENTS=spec.lists_assignments,
        MIXED_COLOUR_SPACES=len(spec.colour_spaces) > 1,
        SORTS_BY_DISTANCE=spec.sorts_by_distance,
        HIGHLIGHTS_SELECTION=spec.is_for_host,
        PROJECTION_HOOK=hook.shader,
        PROJECTED_ACCESS="storage, read_write",
        WRITES_PROJECTED=True,
        # A second splat makes the code twice as long, and a CPU adapter is slow to compile it.
        SPLATS_PER_THREAD=1 if is_cpu(spec.device) else 2,
        UNROLL=True,  # The harmonics are indexed by constants, so their loops are unrolled on a CPU too.
    )
    bind_group = shader.bind(stage)

    def project_pages(resources: FrameResources) -> list[Command]:
        commands: list[Command] = []
        for page in resources.layout.pages:
            own = {"page": page.page, "clusters": page.clusters, "assignments": page.assignments}
            late = shader.bind_late({**resources.named, **own})
            groups = page.assignment_count if spec.lists_assignments else spec.views * len(page.words)
            commands.append(shader.over(groups, bind_group, *late))
        return commands

    return [project_pages]


def _fit_keys(stage: StageBuilder, hook: Hook) -> list[Step]:
    return [stage.dispatch("render/fit_keys", stage.spec.views, START_HOOK=hook.shader)]


def _sort_memory(stage: StageBuilder, sort: SortPasses) -> SortMemory:
    """Arrange the buffers so that the last pass writes the slots into SORTED_SLOTS."""
    slots = stage[SORTED_SLOTS.name], stage[SPARE_SLOTS.name]
    if sort.passes % 2:
        slots = slots[::-1]
    keys = stage[DEPTHS.name], stage[SPARE_KEYS.name]
    return SortMemory(keys, slots, stage[SORT_TABLE.name], stage[SORT_HEADERS.name])


def _compact(stage: StageBuilder) -> Sequence[Step]:
    """Turn depths into keys, and sort by their lowest digit. That pass also drops the culled slots."""
    sort = _depth_sort(stage.spec)
    memory, slot_count = _sort_memory(stage, sort), stage[FRAME.name]
    resources = {buffer.name: stage[buffer.name] for buffer in (FRAME, KEY_RANGES)}
    make_keys = sort.make_keys(memory, slot_count, "frame/sort_key", resources)
    return [make_keys, *sort.one_pass(0, memory, slot_count, compacts=True)]


def _sort(stage: StageBuilder) -> Sequence[Step]:
    sort = _depth_sort(stage.spec)
    return sort.from_pass(1, _sort_memory(stage, sort), stage[VISIBLE.name])
