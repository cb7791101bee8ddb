"""What a frame is made from: its setup, which decides its commands, and the inputs that change freely."""

from typing import Any, NamedTuple

from ..camera import PROJECTIONS, Camera
from ..camera.lens import lens_of
from ..gpu import wgsl
from ..gpu.memory import binding_limit
from ..gpu.shaders import Compiler
from ..splats import KERNELS
from .outputs.table import COLOUR, FLOAT_COLOUR, HDR_COLOUR, NORMALS, Output
from .scene.layout import Layout

FRAME_FIELDS = wgsl.struct_dtype("frame/frame", "Frame")
FRAME = wgsl.Packer(FRAME_FIELDS)
CELLS_ACROSS = wgsl.constant("frame/footprint", "CELLS_ACROSS")
NO_LENS = lens_of("perspective", ())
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


class Kernel(NamedTuple):
    name: str
    number: int


class FrameSetup(NamedTuple):
    """Frames with equal setups have the same commands."""

    compiler: Compiler
    method: str  # "quads", "tiles", or "pick" for the splats at one pixel
    views: int
    size: tuple[int, int]  # of one view
    projection: str
    distorted: bool
    view_slots: int  # that there is room for
    view_rows: int  # of instances, likewise
    degree: int
    kernels: tuple[str, ...]
    depth_bits: int
    outputs: tuple[Output, ...]  # colour first
    textures: tuple[str, ...]  # the names of those among the inputs
    composite: Composite | None

    @property
    def slots(self) -> int:
        return self.views * self.view_slots

    @property
    def image_size(self) -> tuple[int, int]:
        """The views lie one below the other."""
        return self.size[0], self.views * self.size[1]

    @property
    def record_vectors(self) -> int:
        return 4 if self.kernels != ("ellipse",) or NORMALS in self.outputs else 2

    @property
    def split_records(self) -> bool:
        return 16 * self.record_vectors * self.slots > binding_limit(self.compiler.device)

    @property
    def blended(self) -> tuple[Output, ...]:
        return tuple(output for output in self.outputs if output.kind)

    @property
    def sheet_stride(self) -> int:
        """As in sheets.wgsl."""
        return 2 * len(self.blended) - (self.outputs[0] != FLOAT_COLOUR)

    def switches(self) -> dict[str, Any]:
        """The constants that any shader may use. What a frame does not need is compiled out by them."""
        colour = self.outputs[0]
        return {
            **{name.upper(): name == self.projection for name in PROJECTIONS},
            "DISTORTED": self.distorted,
            "KERNELS": tuple(Kernel(name, KERNELS.index(name)) for name in self.kernels),
            "ONLY_ELLIPSES": self.kernels == ("ellipse",),
            "FITTED_BITS": min(self.depth_bits, MOST_FITTED_BITS),
            "RECORD_VECTORS": self.record_vectors,
            "WIDE_RECORDS": self.record_vectors > 2,
            "SPLIT_RECORDS": self.split_records,
            "RECORD_ACCESS": "storage",
            "OCCLUDED": "occluder" in self.textures,
            "PICTURE": "picture" in self.textures,
            "DIRECT": "colour_image" in self.textures,
            "COLOUR_FORMAT": colour.format,
            "BYTES": colour == COLOUR,
            "HDR": colour == HDR_COLOUR,
            "FLOATS": colour == FLOAT_COLOUR,
            "BLENDED": self.blended[1:],
            "SURFACE": tuple(output for output in self.outputs if not output.kind),
            "SHEET_STRIDE": self.sheet_stride,
            "SHOWING": False,
            "HALF": False,
        }


class FrameInputs(NamedTuple):
    """What one frame shows, fixed at the time it was asked for. The instance rows say the rest."""

    camera: Camera  # all but its pose and intrinsics, which are in the instance rows
    layout: Layout
    max_degree: int
    background: Colour | None
    # Any of "occluder", "picture" (a background), and the host's "target" or, for compute, "colour_image".
    textures: dict[str, Any]
    origin: tuple[int, int]

    def parameters(self, views: int, tile_budget: tuple[int, int, int]) -> bytes:
        """The Frame of frame.wgsl."""
        camera, layout, textures = self.camera, self.layout, self.textures
        for_host, lens = "target" in textures or "colour_image" in textures, camera.lens or NO_LENS
        return FRAME.pack(
            slots=views * layout.slots,
            max_degree=self.max_degree,
            size=(camera.width, camera.height),
            near=min(max(camera.near, -LARGEST), LARGEST),
            far=min(max(camera.far, -LARGEST), LARGEST),
            origin=self.origin,
            background=(*(self.background or (0, 0, 0)), "colour_image" in textures),
            occluder_decoding=_depth_decoding(camera) if for_host and "occluder" in textures else (0, 0, 0),
            straight=self.background is None and not for_host,
            cell_shift=max(
                SMALLEST_CELL_SHIFT, ((max(camera.width, camera.height) - 1) // CELLS_ACROSS).bit_length()
            ),
            pair_capacity=tile_budget[0],
            pair_ceiling=tile_budget[1],
            spare_segments=tile_budget[2],
            views=views,
            view_slots=layout.slots,
            view_rows=len(layout.datasets),
            lens_fold=min(lens.fold, LARGEST / 1e10),
            lens_numerator=lens.numerator,
            lens_denominator=lens.denominator,
            lens_tangential=lens.tangential,
        )


def _depth_decoding(camera: Camera) -> tuple[float, float, float]:
    """The inverse of to_matrices' depth. Perspective counts from the far plane, so that nothing cancels."""
    near, far = camera.near, camera.far
    if camera.projection == "orthographic":
        first, last = (far, near) if camera.reversed_z else (near, far)
        return first, last - first, 0
    return 1 / far, 1 / near - 1 / far, 0 if camera.reversed_z else 1
