"""Blending with the GPU's raster units: one indirect draw of a quad for each splat, back to front."""

import numpy as np
import wgpu

from ...gpu import memory, wgsl
from ...gpu.adapters import is_cpu
from ...gpu.commands import Command, Draw
from ...gpu.shaders import ceil_div
from ..frames.projection import SORTED_SLOTS, VISIBLE, Hook, projected_buffers
from ..frames.rasterizer import Rasterizer
from ..frames.spec import FrameResources, FrameSpec, Job
from ..frames.stage import FRAME, INSTANCES, Buffer, Stage, StageBuilder, Step, Texture, image_of
from ..outputs import Output

QUADS_PER_GROUP = wgsl.constant("quads/grouping", "QUADS_PER_GROUP")
RESOLVE_SIDE = wgsl.constant("quads/resolve", "SIDE")
CORNERS_OF_TRIANGLES = [0, 1, 2, 2, 1, 3]

DRAW_ARGUMENTS = Buffer(
    "draw_arguments", wgsl.struct_dtype("quads/start_frame", "DrawArguments"), lambda _: 1
)


class QuadRasterizer(Rasterizer):
    """Draws the quads into a layer for each output, and then resolves the layers into the images."""

    name = "quads"
    batches_match_single_views = False  # A view's place in the layer changes how its corners are rounded.
    at_start = Hook("quads/start_frame", (DRAW_ARGUMENTS,))

    def supports(self, job: Job, device: wgpu.GPUDevice) -> bool:
        """Refuse follow-ups and surface outputs, since raster units only sum, and float32 if they lack it."""
        if job.follow_up is not None and job.outputs:
            return False
        if not all(output.is_blended for output in job.outputs):
            return False
        needs_float32 = any(output.layer_format.endswith("32float") for output in job.outputs)
        return not needs_float32 or "float32-blendable" in device.features

    def stages(self, spec: FrameSpec) -> list[Stage]:
        layers = tuple(_layer_of(output, spec) for output in spec.outputs)
        splats = (FRAME, INSTANCES, *projected_buffers(spec), VISIBLE, SORTED_SLOTS, DRAW_ARGUMENTS)
        return [
            Stage("blend", _draw, reads=splats, writes=layers),
            Stage("composite", _resolve, reads=(FRAME, *layers), writes=tuple(map(image_of, spec.outputs))),
        ]


def _layer_of(output: Output, spec: FrameSpec) -> Texture:
    """Return the texture into which an output's values are blended."""
    format = output.layer_format
    # Mesa rounds half precision towards zero at each blend, and a CPU is no slower in float32.
    if output == spec.colour and is_cpu(spec.device) and "float32-blendable" in spec.device.features:
        format = "rgba32float"
    return Texture(f"{output.name}_layer", format, "RENDER_ATTACHMENT|TEXTURE_BINDING")


def _draw(stage: StageBuilder) -> list[Step]:
    spec = stage.spec
    layers = [_layer_of(output, spec) for output in spec.outputs]
    targets = [stage[layer.name] for layer in layers]
    shader = stage.shader("quads/draw", targets=tuple(layer.format for layer in layers), blend=True)
    bind_group = shader.bind(stage)
    corners = 4 * np.arange(QUADS_PER_GROUP)[:, None] + CORNERS_OF_TRIANGLES
    indices = memory.upload(spec.device, "quad corners", corners.astype(np.uint16), memory.Usage.INDEX)
    vertices = indices, stage[DRAW_ARGUMENTS.name].buffer, 0

    def draw(resources: FrameResources) -> list[Command]:
        bind_groups = bind_group, *shader.bind_late(resources.named)
        return [
            Draw(shader.name, shader, bind_groups, targets, (0, 0, *spec.image_size), vertices, clear=True)
        ]

    return [draw]


def _resolve(stage: StageBuilder) -> list[Step]:
    width, height = stage.spec.image_size
    return [stage.dispatch("quads/resolve", ceil_div(width, RESOLVE_SIDE) * ceil_div(height, RESOLVE_SIDE))]
