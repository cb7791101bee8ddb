"""The table of outputs. Each has a file of its name in shaders/outputs/."""

from typing import NamedTuple


class Output(NamedTuple):
    name: str
    field: str  # of Frame
    format: str  # of its image
    channels: int  # that the field keeps
    kind: str  # the WGSL type of a splat's value, which is summed by the blend weights
    layer: str  # the format in which quads sum it


# Alpha is colour's fourth channel. It is the coverage, from which every output's weights follow.
COLOUR = Output("colour", "rgba", "rgba8unorm", 4, "vec3f", "rgba16float")
FLOAT_COLOUR = COLOUR._replace(format="rgba32float", layer="rgba32float")
HDR_COLOUR = COLOUR._replace(format="rgba16float")  # for a target that is mixed with, or is finer than 8 bits
DEPTH = Output("depth", "depth", "r32float", 1, "f32", "r32float")

OUTPUTS = COLOUR, DEPTH
