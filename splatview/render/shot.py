"""Everything that one frame shows, fixed at the time it was asked for."""

from dataclasses import dataclass

import wgpu

from ..camera import PROJECTIONS, Camera
from ..gpu import wgsl
from .layout import Layout

FRAME = wgsl.Packer(wgsl.struct_dtype("render/frame", "Frame"))
STATUS = wgsl.struct_dtype("render/status", "Status")
JACOBIAN_MARGIN = 0.15
LARGEST = 3e38
CELLS_ACROSS = 256
SMALLEST_CELL_SHIFT = 3
FULLY_SURVEYED_SLOTS = 2**14

Colour = tuple[float, float, float]


def status_offset(field: str) -> int:
    assert STATUS.fields is not None
    return int(STATUS.fields[field][1])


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

    def parameters(
        self, footprints_at: int, pair_capacity: int = 0, pair_ceiling: int = 0, spare_segments: int = 0
    ) -> bytes:
        """The Frame of frame.wgsl."""
        camera = self.camera
        width, height = camera.width, camera.height
        (fx, _, cx), (_, fy, cy), _ = camera.K.tolist()
        margin_x, margin_y = JACOBIAN_MARGIN * width, JACOBIAN_MARGIN * height
        return FRAME.pack(
            chunks=self.layout.chunks,
            footprints_at=footprints_at,
            size=(width, height),
            focal=(fx, fy),
            centre=(cx, cy),
            least_slope=(-(cx + margin_x) / fx, -(cy + margin_y) / fy),
            most_slope=((width - cx + margin_x) / fx, (height - cy + margin_y) / fy),
            near=min(max(camera.near, -LARGEST), LARGEST),
            far=min(max(camera.far, -LARGEST), LARGEST),
            projection=PROJECTIONS.index(camera.projection),
            max_degree=self.max_degree,
            sample_weight=1 if self.layout.slots <= FULLY_SURVEYED_SLOTS else 64,
            cell_shift=max(SMALLEST_CELL_SHIFT, ((max(width, height) - 1) // CELLS_ACROSS).bit_length()),
            pair_capacity=pair_capacity,
            pair_ceiling=pair_ceiling,
            spare_segments=spare_segments,
            origin=self.origin,
            background=(0, 0, 0, 0) if self.background is None else (*self.background, 1),
            host_decode=(0, 0, 0, 0) if self.host_depth is None else _depth_decoding(camera),
        )


def _depth_decoding(camera: Camera) -> tuple[float, float, float, float]:
    """The inverse of to_matrices' depth. Perspective counts from the far plane, so that nothing cancels."""
    near, far = camera.near, camera.far
    if camera.projection == "orthographic":
        first, last = (far, near) if camera.reversed_z else (near, far)
        return first, last - first, 0, 0
    return 1 / far, 1 / near - 1 / far, 0 if camera.reversed_z else 1, 0
