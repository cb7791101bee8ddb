"""What a frame is made from: its setup, which decides its commands, and the inputs that change freely."""

from typing import Any, NamedTuple

from ..camera import PROJECTIONS, Camera
from ..gpu import wgsl
from ..gpu.memory import binding_limit
from ..gpu.shaders import Compiler
from .outputs.table import Output
from .scene.layout import Layout

FRAME = wgsl.Packer(wgsl.struct_dtype("frame/frame", "Frame"))
CELLS_ACROSS = wgsl.constant("frame/footprint", "CELLS_ACROSS")
RECORD_BYTES = 16 * wgsl.constant("frame/records", "RECORD_VECTORS")
SMALLEST_CELL_SHIFT = 3
MOST_FITTED_BITS = 24  # a float32 can share out no more keys
LARGEST = 3e38

Colour = tuple[float, float, float]


class Composite(NamedTuple):
    """How the finished image is drawn onto a host's target."""

    format: str
    linear: bool  # the target takes linear light
    over: bool  # it keeps what it holds
    shown: tuple[Output, ...] = ()  # an output to show in place of colour


class FrameSetup(NamedTuple):
    """Frames with equal setups have the same commands."""

    compiler: Compiler
    method: str  # "quads", "tiles", or "pick" for the splats at one pixel
    size: tuple[int, int]
    projection: str
    slots: int  # that there is room for
    rows: int  # of instances, likewise
    degree: int
    depth_bits: int
    outputs: tuple[Output, ...]  # colour first
    occluded: bool = False
    direct: bool = False  # the colour image is the host's target
    composite: Composite | None = None

    @property
    def split_records(self) -> bool:
        return RECORD_BYTES * self.slots > binding_limit(self.compiler.device)

    def switches(self) -> dict[str, Any]:
        """The constants that any shader may use. What a frame does not need is compiled out by them."""
        colour, *blended = self.outputs
        return {
            **{name.upper(): name == self.projection for name in PROJECTIONS},
            "FITTED_BITS": min(self.depth_bits, MOST_FITTED_BITS),
            "SPLIT_RECORDS": self.split_records,
            "RECORD_ACCESS": "storage",
            "OCCLUDED": self.occluded,
            "DIRECT": self.direct,
            "COLOUR_FORMAT": colour.format,
            "BYTES": colour.format == "rgba8unorm",
            "HDR": colour.format == "rgba16float",
            "FLOATS": colour.format == "rgba32float",
            "BLENDED": tuple(blended),
            "SHOWING": False,
        }


class FrameInputs(NamedTuple):
    """Everything that one frame shows, fixed at the time it was asked for."""

    camera: Camera
    layout: Layout
    instance_rows: bytes
    max_degree: int
    background: Colour | None
    textures: dict[str, Any]  # the host's: "target", "occluder", and "colour_image" if direct
    origin: tuple[int, int] = (0, 0)

    def parameters(self, setup: FrameSetup, tile_budget: tuple[int, int, int]) -> bytes:
        """The Frame of frame.wgsl."""
        camera, background = self.camera, self.background
        return FRAME.pack(
            slots=self.layout.slots,
            max_degree=self.max_degree,
            size=setup.size,
            near=min(max(camera.near, -LARGEST), LARGEST),
            far=min(max(camera.far, -LARGEST), LARGEST),
            origin=self.origin,
            background=(*(background or (0, 0, 0)), setup.direct),
            occluder_decoding=_depth_decoding(camera) if setup.occluded else (0, 0, 0),
            straight=background is None and setup.composite is None,
            cell_shift=max(SMALLEST_CELL_SHIFT, ((max(setup.size) - 1) // CELLS_ACROSS).bit_length()),
            pair_capacity=tile_budget[0],
            pair_ceiling=tile_budget[1],
            spare_segments=tile_budget[2],
        )


def _depth_decoding(camera: Camera) -> tuple[float, float, float]:
    """The inverse of to_matrices' depth. Perspective counts from the far plane, so that nothing cancels."""
    near, far = camera.near, camera.far
    if camera.projection == "orthographic":
        first, last = (far, near) if camera.reversed_z else (near, far)
        return first, last - first, 0
    return 1 / far, 1 / near - 1 / far, 0 if camera.reversed_z else 1
