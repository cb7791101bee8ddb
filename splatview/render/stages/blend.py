"""Blending in compute: each tile of the image works through its bin's list."""

from ...gpu import wgsl
from ..buffers import TILE
from .stage import Context, Step

BLOCKS_PER_TILE = (TILE // wgsl.constant("frame/segments", "BLOCK")) ** 2
MERGE_THREADS = wgsl.constant("render/merge", "THREADS")


def plan(frame: Context) -> list[Step]:
    return [frame.dispatch("plan", 1)]


def blend(frame: Context) -> list[Step]:
    # Unrolled on a CPU too, where Mesa 22 allows an invocation only 65,535 turns of its loops.
    groups, stride = frame.buffers.segments * BLOCKS_PER_TILE, frame.buffers.sheet_stride
    return [frame.dispatch("blend", groups, SHEET_STRIDE=stride, UNROLL=True)]


def merge(frame: Context) -> list[Step]:
    groups = frame.buffers.tiles * TILE**2 // MERGE_THREADS
    return [frame.dispatch("merge", groups, SHEET_STRIDE=frame.buffers.sheet_stride)]
