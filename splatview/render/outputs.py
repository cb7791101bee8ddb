"""The table of outputs: the images that a frame can produce. Each has a file of its name in shaders/outputs/.

There are two kinds. A *blended* output sums a value of each splat by the blend weights, as colour does. Its
file has `NAME_value(splat)` and `finish_NAME(sum)`. A *surface* output is a value of one splat: the one that
takes the pixel's transmittance down to one half. Its file has `NAME_value(splat, slot)`.

An output that `encode` can show also has `show_NAME(texel)`, which returns a colour.
"""

from typing import Any, NamedTuple

import numpy as np

SCALAR_DTYPES = {"f32": np.float32, "i32": np.int32}


class Output(NamedTuple):
    """One row of the table. Shaders read its fields too, as `$name` and so on."""

    name: str
    field: str  # The field of `Frame` that receives it.
    format: str  # The format of its finished texture.
    channels: tuple[int, ...] = ()  # The shape of one pixel in that field.
    value_type: str = ""  # For a blended output, the WGSL type of a splat's value.
    layer_format: str = ""  # For a blended output, the format in which raster units sum it.
    scalar: str = "f32"  # The WGSL type of its texture's channels.
    empty_value: int = 0  # For a surface output, its value where a pixel has no surface.

    @property
    def is_blended(self) -> bool:
        return bool(self.value_type)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.format == "rgba8unorm" else SCALAR_DTYPES[self.scalar])


# A frame's first output is always one of these three. Its fourth channel is alpha.
COLOUR = Output("colour", "rgba", "rgba8unorm", (4,), "vec3f", "rgba16float")
FLOAT_COLOUR = COLOUR._replace(format="rgba32float", layer_format="rgba32float")
# For a host's target that the image is blended over, or that takes something other than sRGB bytes.
HDR_COLOUR = COLOUR._replace(format="rgba16float")

DEPTH = Output("depth", "depth", "r32float", value_type="f32", layer_format="r32float")
NORMALS = Output("normals", "normals", "rgba32float", (3,), "vec3f", "rgba16float")
MEDIAN = Output("median", "depth", "r32float")
INSTANCE = Output("instance", "instance", "r32sint", scalar="i32", empty_value=-1)
INDEX = Output("index", "index", "r32sint", scalar="i32", empty_value=-1)

# What `encode` draws in place of colour, for each value of its argument `show`.
SHOWN = {"colour": (), "depth": (DEPTH,), "median": (MEDIAN,), "normals": (NORMALS,), "ids": (INSTANCE,)}
