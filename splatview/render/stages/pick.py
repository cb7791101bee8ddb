"""Listing the splats that show at one pixel."""

from ...gpu import wgsl
from ...gpu.shaders import ceil_div
from .stage import Context, Step

THREADS = wgsl.constant("render/pick", "THREADS")


def find_hits(frame: Context) -> list[Step]:
    return [frame.dispatch("pick", ceil_div(frame.setup.slots, THREADS))]
