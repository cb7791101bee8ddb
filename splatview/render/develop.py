"""The last stage in compute: from the blended layer to a capture's images, or a host's storage texture."""

import wgpu

from ..gpu import memory
from ..gpu.native import Dispatch
from ..gpu.shaders import ceil_div, kernel
from .layers import Layers
from .shot import Shot

COLOUR_FORMATS = {"uint8": "rgba8unorm", "float32": "rgba32float"}
SIDE = 16


def capture_images(layers: Layers, shot: Shot, dtype: str) -> list[wgpu.GPUTextureView]:
    """Colour, and depth if the shot has it. The next capture overwrites them."""

    def image(format: str) -> wgpu.GPUTextureView:
        usage = wgpu.TextureUsage.STORAGE_BINDING | wgpu.TextureUsage.COPY_SRC
        return layers.once(
            format,
            lambda: memory.create_texture(layers.device, "image", layers.size, format, usage).create_view(),
        )

    return [image(format) for format in [COLOUR_FORMATS[dtype], "r32float"][: 1 + shot.depth]]


def develop(
    layers: Layers, shot: Shot, images: list[wgpu.GPUTextureView], dtype: str, opaque: bool
) -> Dispatch:
    """Alpha is 1 if opaque, and the splats' coverage if not."""
    switches = {"FLOATS": dtype == "float32", "DEPTH": shot.depth, "OPAQUE": opaque}
    step = kernel(layers.device, "render/develop", SIDE=SIDE, **switches)
    bound = layers.bound_to(images[0])
    if step not in bound:
        bound[step] = step.bind(
            {**layers.resources(shot.depth), "image": images[0], "depth_image": images[-1]}
        )
    return step.over(ceil_div(shot.camera.width, SIDE) * ceil_div(shot.camera.height, SIDE), bound[step])
