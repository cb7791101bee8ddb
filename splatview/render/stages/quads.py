"""Blending with the raster units: one indirect draw of the sorted splats."""

import numpy as np

from ...gpu import memory, wgsl
from ...gpu.native import Draw
from ...gpu.shaders import ceil_div
from ..buffers import VISIBLE
from .stage import Context, Step

CORNERS = 4 * np.arange(wgsl.constant("frame/counts", "QUADS_PER_BATCH"))[:, None] + [0, 1, 2, 2, 1, 3]
SIDE = wgsl.constant("render/resolve", "SIDE")


def draw(frame: Context) -> list[Step]:
    layers = [frame[f"{output.name}_layer"] for output in frame.setup.outputs]
    shader = frame.shader("quads", targets=tuple(layer.texture.format for layer in layers), blend=True)
    device, bound, box = frame.device, shader.bind(frame), (0, 0, *frame.setup.image_size)
    indices = memory.upload(device, "quad corners", CORNERS.astype(np.uint16), memory.Usage.INDEX)
    vertices = indices, frame["visible"].buffer, wgsl.offset_of(VISIBLE, "quad_indices")
    return [
        lambda inputs: [
            Draw(
                shader.name,
                shader,
                (bound, *shader.bind_late(inputs.textures)),
                layers,
                box,
                vertices,
                True,
            )
        ]
    ]


def resolve(frame: Context) -> list[Step]:
    width, height = frame.setup.image_size
    return [frame.dispatch("resolve", ceil_div(width, SIDE) * ceil_div(height, SIDE))]
