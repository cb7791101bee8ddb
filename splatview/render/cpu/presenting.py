"""`Renderer.encode` by the CPU method: the image is drawn at once, uploaded, and laid on the target."""

from collections.abc import Callable
from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...camera import Camera
from ...common import false_color
from ...frame import Frame
from ...gpu import memory, recording, shaders
from ...gpu.commands import Draw
from .. import outputs
from ..frames.spec import Composite
from ..host import EncodeCall, HostTargets
from .engine import CpuEngine

# How each output that `encode` can show becomes colours.
FALSE_COLOURS: dict[str, Callable[..., NDArray[np.uint8]]] = {
    "depth": false_color.depth_colors,
    "normals": false_color.normal_colors,
    "instance": false_color.id_colors,
}


class Presenter:
    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self._host_targets = HostTargets(device)

    def encode(
        self, engine: CpuEngine, encoder: wgpu.GPUCommandEncoder, camera: Camera, call: EncodeCall
    ) -> None:
        job = self._host_targets.job_for(call)
        ((_, target),) = job.textures
        # The GPU's shaders would write some targets directly, and their jobs name no draw.
        composite = job.composite or Composite("rgba8unorm", linear=False, over=False)
        if call.shown:
            image = _shown_image(engine, camera, call)
        else:
            dtype = np.uint8 if job.outputs[0] == outputs.COLOUR else np.float32
            image = engine.arrays.empty("rgba", (camera.height, camera.width, 4), np.dtype(dtype))
            engine.draw_for_host(camera, Frame(image), call.background)

        texture = memory.upload_texture(
            self._device, image, "rgba8unorm" if image.dtype == np.uint8 else "rgba32float"
        )
        shader = shaders.compiler(self._device, plain=True).shader(
            "render/present",
            targets=(composite.format,),
            blend=composite.over,
            LINEAR_TARGET=composite.linear,
        )
        viewport = (*job.origin, camera.width, camera.height)
        recording.record(
            encoder, [Draw(shader.name, shader, [shader.bind({"image": texture})], [target], viewport, 3)]
        )


def _shown_image(engine: CpuEngine, camera: Camera, call: EncodeCall) -> NDArray[np.float32]:
    """Return a premultiplied picture of another output than colour."""
    (output,), size = call.shown, (camera.height, camera.width)
    image = np.empty((*size, 4), np.float32)
    fields: dict[str, Any] = {output.field: np.empty(size + output.channels, output.dtype)}
    if output == outputs.MEDIAN:
        fields["depth_kind"] = "median"
    engine.draw_for_host(camera, Frame(image, **fields), None)
    alpha = image[..., 3:]
    image[..., :3] = FALSE_COLOURS[output.field](fields[output.field]) * (alpha / 255)
    if call.background is not None:
        image += (1 - alpha) * np.array([*call.background, 1], np.float32)
    return image
