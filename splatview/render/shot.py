"""Everything that one frame shows, fixed at the time it was asked for."""

from dataclasses import dataclass

import numpy as np
import wgpu
from numpy.typing import NDArray

from ..camera import PROJECTIONS, Camera
from ..gpu import wgsl
from .layout import Layout

FRAME = wgsl.struct_dtype("render/frame", "Frame")
STATUS = wgsl.struct_dtype("render/status", "Status")
JACOBIAN_MARGIN = 0.15
LARGEST = 3e38
CELLS_ACROSS = 256
SMALLEST_CELL_SHIFT = 3
FULLY_SURVEYED_SLOTS = 2**14

Colour = tuple[float, float, float]


def status_offset(field: str) -> int:
    return int((STATUS.fields or {})[field][1])


@dataclass(slots=True)
class Shot:
    camera: Camera
    layout: Layout
    instance_rows: bytes
    method: str
    depth_bits: int
    max_degree: int
    background: Colour | None = None
    origin: tuple[int, int] = (0, 0)
    depth: bool = False  # whether to blend depth as well as colour
    host_depth: wgpu.GPUTextureView | None = None

    def parameters(self) -> NDArray[np.void]:
        """The Frame of frame.wgsl, less the fields that a stage fills in for itself."""
        camera = self.camera
        width, height = camera.width, camera.height
        (fx, _, cx), (_, fy, cy), _ = camera.K.tolist()
        margin_x, margin_y = JACOBIAN_MARGIN * width, JACOBIAN_MARGIN * height
        frame = np.zeros((), FRAME)
        frame["chunks"] = self.layout.chunks
        frame["size"] = width, height
        frame["focal"] = fx, fy
        frame["centre"] = cx, cy
        frame["least_slope"] = -(cx + margin_x) / fx, -(cy + margin_y) / fy
        frame["most_slope"] = (width - cx + margin_x) / fx, (height - cy + margin_y) / fy
        frame["near"] = max(camera.near, -LARGEST)
        frame["far"] = min(camera.far, LARGEST)
        frame["projection"] = PROJECTIONS.index(camera.projection)
        frame["max_degree"] = self.max_degree
        frame["sample_weight"] = 1 if self.layout.slots <= FULLY_SURVEYED_SLOTS else 64
        frame["cell_shift"] = max(
            SMALLEST_CELL_SHIFT, ((max(width, height) - 1) // CELLS_ACROSS).bit_length()
        )
        frame["origin"] = self.origin
        if self.background is not None:
            frame["background"] = *self.background, 1
        if self.host_depth is not None:
            frame["host_decode"] = _depth_decoding(camera)
        return frame


def _depth_decoding(camera: Camera) -> tuple[float, float, float, float]:
    slope, offset = camera.to_matrices()[1][2, 2:].tolist()
    if camera.projection == "orthographic":
        return offset / slope, -1 / slope, 1, 0
    sign = 1 if offset > 0 else -1  # keeps the denominator positive up to infinity
    return sign * offset, 0, sign * slope, sign
