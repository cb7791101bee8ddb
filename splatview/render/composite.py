"""The last stage of encode: putting the blended layer on the host's target."""

from typing import NamedTuple

import wgpu

from ..gpu import native
from ..gpu.shaders import drawing
from .layers import Layers
from .shot import Shot
from .tiles import Tiles, tile_count


class Target(NamedTuple):
    view: wgpu.GPUTextureView
    format: str
    linear: bool = False
    storage: bool = False  # the view can be written from compute, and lasts from frame to frame


def composite(layers: Layers, shot: Shot, target: Target) -> native.Draw:
    over = shot.background is None
    used_tiles = over and isinstance(layers, Tiles)

    def prepare() -> tuple[wgpu.GPURenderPipeline, wgpu.GPUBindGroup]:
        srgb = target.format.endswith("-srgb")
        shader = drawing(
            layers.device,
            "render/composite",
            (target.format,),
            over,
            BACKGROUND=not over,
            BYTES=srgb or ("8unorm" in target.format and not target.linear),
            LINEAR=srgb or target.linear,
            USED_TILES=used_tiles,
            DEPTH=shot.depth,
            KEY_BITS=layers.projector.key_bits * shot.depth,
        )
        return shader.pipeline, shader.bind(layers.resources(shot.depth))

    prepared = layers.once((target.format, target.linear, over, shot.depth), prepare)
    size = shot.camera.width, shot.camera.height
    return native.Draw(*prepared, 6 * tile_count(size) if used_tiles else 3, (*shot.origin, *size))
