"""Blending with the raster units: one indirect draw of the sorted splats."""

from typing import Any

import numpy as np
import wgpu

from ..gpu import memory, native
from ..gpu.adapters import is_cpu
from ..gpu.shaders import drawing
from .layers import Layers, Size
from .project import Projector
from .shot import Shot, status_offset

QUADS_PER_BATCH = 1024


class Quads(Layers):
    def __init__(self, projector: Projector, size: Size) -> None:
        device = projector.device
        wide = "float32-blendable" in device.features
        # Mesa rounds f16 towards zero at each blend, and a CPU is no slower in f32.
        formats = "rgba32float" if wide and is_cpu(device) else "rgba16float", "r32float"
        super().__init__(projector, size, formats, wgpu.TextureUsage.RENDER_ATTACHMENT)
        corners = 4 * np.arange(QUADS_PER_BATCH)[:, None] + [0, 1, 2, 2, 1, 3]
        self._indices = memory.upload(device, "quad corners", corners.astype(np.uint16), memory.Usage.INDEX)

    def draw(self, encoder: wgpu.GPUCommandEncoder, shot: Shot, stamps: native.Timestamps | None) -> None:
        hidden = shot.host_depth is not None
        quads = drawing(
            self.device,
            "render/quads",
            self.formats[: 1 + shot.depth],
            True,
            DEPTH=shot.depth,
            HOST_DEPTH=hidden,
            NEEDS_DEPTH=shot.depth or hidden,
            **self.projector.record_constants(),
        )
        attachments: list[Any] = [
            {"view": view, "clear_value": (0, 0, 0, 0), "load_op": "clear", "store_op": "store"}
            for view in self.views(shot.depth).values()
        ]
        own = self.once(quads, lambda: quads.bind(self.projector.resources))
        writes = stamps and {
            "query_set": stamps.queries,
            "beginning_of_pass_write_index": stamps.first,
            "end_of_pass_write_index": stamps.first + 1,
        }
        raster = encoder.begin_render_pass(color_attachments=attachments, timestamp_writes=writes)
        raster.set_pipeline(quads.pipeline)
        for index, bind_group in enumerate((own, *self.host_groups(quads, shot.host_depth))):
            raster.set_bind_group(index, bind_group)
        raster.set_viewport(0, 0, shot.camera.width, shot.camera.height, 0, 1)
        raster.set_index_buffer(self._indices, "uint16")
        raster.draw_indexed_indirect(self.projector.status, status_offset("quad_indices"))
        raster.end()
