"""The last stage: putting the blended layer on a target."""

from typing import Any, NamedTuple

import wgpu

from ..gpu.shaders import drawing
from .layers import Layers
from .shot import Shot


class Target(NamedTuple):
    views: tuple[wgpu.GPUTextureView, ...]  # colour, and for a capture perhaps depth
    formats: tuple[str, ...]
    filled: bool  # nothing else in it has to be kept
    linear: bool = False
    capture: bool = False  # alpha is the splats' coverage, and colour without a background is straight


def composite(
    encoder: wgpu.GPUCommandEncoder, layers: Layers, shot: Shot, target: Target, **pass_options: Any
) -> None:
    over = shot.background is None and not target.capture

    def prepare() -> tuple[wgpu.GPURenderPipeline, wgpu.GPUBindGroup]:
        srgb = target.formats[0].endswith("-srgb")
        shader = drawing(
            layers.device,
            "render/composite",
            target.formats,
            over,
            BACKGROUND=shot.background is not None,
            CAPTURE=target.capture,
            LINEAR=target.linear or srgb,
            ROUND_TO_BYTES="8unorm" in target.formats[0] and (srgb or not target.linear),
            FLOAT_BITS=target.formats[0] == "rgba32uint",
            DEPTH=shot.depth,
            DEPTH_TARGET=len(target.views) == 2,
            DEPTH_IN_UNITS=layers.depth_in_units,
            KEY_BITS=layers.projector.key_bits,
        )
        return shader.pipeline, shader.bind(layers.resources(shot.depth))

    key = target.formats, target.linear, target.capture, shot.background is None, shot.depth
    pipeline, bind_group = layers.once(key, prepare)
    load = "clear" if target.filled and not over else "load"
    attachments: list[Any] = [{"view": view, "load_op": load, "store_op": "store"} for view in target.views]
    raster = encoder.begin_render_pass(color_attachments=attachments, **pass_options)
    raster.set_pipeline(pipeline)
    raster.set_bind_group(0, bind_group)
    size = shot.camera.width, shot.camera.height
    if shot.origin != (0, 0) or target.views[0].size[:2] != size:
        raster.set_viewport(*shot.origin, *size, 0, 1)
        raster.set_scissor_rect(*shot.origin, *size)
    raster.draw(3)
    raster.end()
