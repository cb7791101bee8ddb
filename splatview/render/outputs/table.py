"""The table of outputs. Each has a file of its name in shaders/outputs/.

A blended output is a value of each splat, summed by the blend weights; a cut tile's sheets merge as colour
does. Its file has NAME_of(splat), scale_NAME(first_depth, last_depth) and finish_NAME(sum). A surface output
is a value of the splat that takes a pixel's coverage to one half, and its file has NAME_at(splat, slot).
show_NAME(texel) gives a colour for either.
"""

from typing import Any, NamedTuple

import numpy as np


class Output(NamedTuple):
    name: str
    field: str  # of Frame
    format: str  # of its image
    channels: tuple[int, ...] = ()  # the field's shape for each pixel
    kind: str = ""  # if it is blended: the WGSL type of a splat's value,
    layer: str = ""  # and the format in which quads sum it
    scalar: str = "f32"
    nothing: int = 0  # where a pixel has no surface

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.format == "rgba8unorm" else f"{self.scalar[0]}4")


# Alpha is colour's fourth channel. It is the coverage, from which every output's weights follow.
COLOUR = Output("colour", "rgba", "rgba8unorm", (4,), "vec3<Real>", "rgba16float")
DEPTH = Output("depth", "depth", "r32float", kind="Real", layer="r32float")
NORMALS = Output("normals", "normals", "rgba32float", (3,), "vec3<Real>", "rgba16float")
MEDIAN = Output("median", "depth", "r32float")
INSTANCE = Output("instance", "instance", "r32sint", scalar="i32", nothing=-1)
INDEX = Output("index", "index", "r32sint", scalar="i32", nothing=-1)
OUTPUTS = COLOUR, DEPTH, NORMALS, MEDIAN, INSTANCE, INDEX

FLOAT_COLOUR = COLOUR._replace(format="rgba32float", layer="rgba32float")
HDR_COLOUR = COLOUR._replace(format="rgba16float")  # for a target that is mixed with, or finer than 8 bits
