"""Blending in compute: each tile of the image works through its bin's list."""

import math

from ...gpu import wgsl
from ...gpu.native import Command
from ...gpu.shaders import ceil_div
from ..buffers import CLASSES, TILE
from ..frame_inputs import FrameInputs
from ..outputs.table import FLOAT_COLOUR
from .stage import Context, Step

BLOCKS_PER_TILE = (TILE // wgsl.constant("frame/segments", "BLOCK")) ** 2
SEARCHED_TILES = wgsl.constant("render/find_lists", "TILES")
MERGE_THREADS = wgsl.constant("render/merge", "THREADS")
CLEAR_THREADS = wgsl.constant("render/clear_surface", "THREADS")


def plan(frame: Context) -> list[Step]:
    views, tiles = frame.setup.views, frame.buffers.tiles
    return [
        frame.dispatch("find_lists", views * ceil_div(tiles, SEARCHED_TILES)),
        frame.dispatch("plan", views * ceil_div(tiles, CLASSES)),
    ]


def blend(frame: Context) -> list[Step]:
    half = "shader-f16" in frame.setup.compiler.features and frame.setup.outputs[0] != FLOAT_COLOUR
    # Unrolled on a CPU too, where Mesa 22 allows an invocation only 65,535 turns of its loops.
    return [
        frame.dispatch(
            "blend", frame.buffers.segments * BLOCKS_PER_TILE, HALF=half, KEEPS_SLOTS=False, UNROLL=True
        )
    ]


def merge(frame: Context) -> list[Step]:
    return [frame.dispatch("merge", frame.buffers.cut_tiles * TILE**2 // MERGE_THREADS)]


def surface(frame: Context) -> list[Step]:
    # It reads only the light of the sheets, and stages no blended output.
    shader = frame.shader("surface", KEEPS_SLOTS=True, BLENDED=(), UNROLL=True)
    groups, bound = frame.buffers.segments * BLOCKS_PER_TILE, shader.bind(frame)

    def walk(inputs: FrameInputs) -> list[Command]:
        return [
            shader.over(groups, bound, *shader.bind_late({"owners": inputs.layout.owners, **inputs.textures}))
        ]

    return [frame.dispatch("clear_surface", ceil_div(math.prod(frame.setup.image_size), CLEAR_THREADS)), walk]
