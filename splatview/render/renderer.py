"""The renderer's public face."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import wgpu
from numpy.typing import ArrayLike, DTypeLike

from ..camera import Camera, Matrix, finite_array
from ..common.attributes import NoTypos
from ..errors import DeviceError, SplatviewError
from ..frame import Frame
from ..gpu import AdapterInfo, describe, memory, open_device
from ..gpu.adapters import check_owned, check_usable, checked_device
from ..gpu.shaders import compiler
from ..splats import Splats
from .frame_inputs import Colour, Composite, FrameInputs, FrameSetup
from .outputs.hit import Hit, pick
from .outputs.readback import Readback, in_turn
from .outputs.stats import Stats, measure
from .outputs.table import COLOUR, DEPTH, FLOAT_COLOUR, HDR_COLOUR, Output
from .outputs.target import Host, Surface, checked_colour
from .scene.instances import Instance, InstanceTable
from .workspace import Workspace

# GPUs built for compute, with few raster units or none.
DATA_CENTRE_GPU = re.compile(r"\b(A30|A[18]00|G?H[128]00|H20|G?B[123]00|Instinct|MI\d{3}X?)\b")
COLOURS = {"uint8": COLOUR, "float32": FLOAT_COLOUR}


def _one_of(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}; got {value!r}")


class Parts(NamedTuple):
    """All that holds GPU memory."""

    table: InstanceTable
    workspace: Workspace
    host: Host


class Renderer(NoTypos):
    """Draws instances of splats, all in one depth order. Use it from one thread at a time."""

    device: wgpu.GPUDevice
    adapter: AdapterInfo

    def __init__(
        self,
        splats: Splats | None = None,
        *,
        device: wgpu.GPUDevice | None = None,
        adapter: int | str | None = None,
        method: str = "auto",
        depth_bits: int = 16,
    ) -> None:
        if device is not None and adapter is not None:
            raise ValueError("give a device or an adapter, not both")
        self.device = checked_device(open_device(adapter) if device is None else device)
        self.adapter = describe(self.device)
        self.method, self.depth_bits, self.max_sh_degree = method, depth_bits, 4
        self._last_camera: Camera | None = None
        self._parts: Parts | None = Parts(
            InstanceTable(self.device), Workspace(self.device), Host(self.device)
        )
        if splats is not None:
            self.add(splats)

    @property
    def method(self) -> str:
        """ "quads" or "tiles". Assigning "auto" picks the one that suits the adapter."""
        return self._method

    @method.setter
    def method(self, method: str) -> None:
        _one_of("method", method, ("auto", "quads", "tiles"))
        if method == "auto":
            method = "tiles" if DATA_CENTRE_GPU.search(self.adapter.name) else "quads"
        self._method = method

    @property
    def depth_bits(self) -> int:
        """The width of the sort keys. 32 gives the exact order."""
        return self._depth_bits

    @depth_bits.setter
    def depth_bits(self, bits: int) -> None:
        _one_of("depth_bits", bits, (16, 24, 32))
        self._depth_bits = int(bits)

    @property
    def max_sh_degree(self) -> int:
        """Harmonics above this degree are left out of the colour."""
        return self._max_sh_degree

    @max_sh_degree.setter
    def max_sh_degree(self, degree: int) -> None:
        _one_of("max_sh_degree", degree, (0, 1, 2, 3, 4))
        self._max_sh_degree = int(degree)

    @property
    def _open(self) -> Parts:
        if self._parts is None:
            raise SplatviewError("This renderer is closed")
        check_usable(self.device)
        return self._parts

    @property
    def instances(self) -> list[Instance]:
        """A new list of the instances, in the order they were added."""
        return self._open.table.instances

    @property
    def transforms(self) -> Matrix:
        """The matrices of all instances, (N, 4, 4). Assigning them is quicker than moving each in turn."""
        transforms = self._open.table.transforms
        return finite_array("transforms", transforms, transforms.shape)

    @transforms.setter
    def transforms(self, transforms: ArrayLike) -> None:
        self._open.table.move_all(transforms)

    def add(self, splats: Splats, transform: ArrayLike | None = None) -> Instance:
        """Place splats with a 4x4 object-to-world matrix. Instances of one Splats share its GPU data."""
        return self._open.table.add(splats, transform)

    def remove(self, instance: Instance) -> None:
        self._open.table.remove(instance)

    def _frame(
        self,
        camera: Camera,
        outputs: tuple[Output, ...],
        background: Colour | None,
        textures: dict[str, Any],
        origin: tuple[int, int] = (0, 0),
        composite: Composite | None = None,
        method: str = "",
    ) -> tuple[FrameSetup, FrameInputs]:
        table, workspace, _ = self._open
        self._last_camera = camera
        if not method:  # sums that need float32 cannot be blended by every rasteriser
            blendable = "float32-blendable" in self.device.features
            method = self._method if blendable or all("32" not in o.layer for o in outputs) else "tiles"
        layout, shaders = table.layout(), compiler(self.device)
        setup = FrameSetup(
            compiler=shaders,
            method=method,
            size=(camera.width, camera.height),
            projection=camera.projection,
            slots=workspace.room_for(shaders, layout.slots),
            rows=1 << len(layout.first_chunks).bit_length(),
            degree=layout.degree,
            depth_bits=self._depth_bits,
            outputs=outputs,
            occluded="occluder" in textures,
            direct="colour_image" in textures,
            composite=composite,
        )
        return setup, FrameInputs(
            camera, layout, table.seen_by(camera), self._max_sh_degree, background, textures, origin
        )

    def _checked(self, camera: Camera) -> Camera:
        if not isinstance(camera, Camera):
            raise TypeError(f"camera must be a Camera; got {type(camera).__name__}")
        longest = self.device.limits["max-texture-dimension-2d"]
        if max(camera.width, camera.height) > longest:
            raise DeviceError(
                f"{camera.width}x{camera.height} exceeds the device's limit of {longest} pixels a side"
            )
        return camera

    def encode(
        self,
        encoder: wgpu.GPUCommandEncoder,
        camera: Camera,
        target: Surface,
        *,
        background: Sequence[float] | None = None,
        depth: Surface | None = None,
        viewport: Sequence[int] | None = None,
        format: str | None = None,
        linear: bool = False,
        show_depth: bool = False,
    ) -> None:
        """Record a frame into the caller's encoder, with camera and instances as they are now.

        background=None draws over what the target holds. depth is the host's depth buffer, which is
        only read. viewport is (x, y, width, height). format names a view's own format. linear writes
        linear light, for HDR hosts. show_depth draws expected depth as a colour ramp.
        """
        _, workspace, host = self._open
        check_owned(self.device, "encoder", encoder, wgpu.GPUCommandEncoder, "command encoder")
        colour, shown = checked_colour(background), (DEPTH,) if show_depth else ()
        surface = host.target(self._checked(camera), target, viewport, format)
        textures = {} if depth is None else {"occluder": host.depth(depth, camera, surface)}
        composite, srgb = None, surface.format.endswith("-srgb")
        if surface.storage and colour and not (linear or shown):
            textures["colour_image"], first = surface.view, COLOUR
        else:
            textures["target"] = surface.view
            composite = Composite(surface.format, srgb or bool(linear), colour is None, shown)
            first = COLOUR if colour and (srgb or ("8unorm" in surface.format and not linear)) else HDR_COLOUR
        setup, inputs = self._frame(camera, (first, *shown), colour, textures, surface.origin, composite)
        workspace.follow_demand(setup)
        workspace.record(encoder, setup, inputs)

    def capture(
        self,
        camera: Camera,
        *,
        background: Sequence[float] | None = (0, 0, 0),
        depth: bool = False,
        dtype: DTypeLike = np.uint8,
    ) -> Frame:
        """Draw one frame into arrays. background=None gives straight alpha; dtype may be np.float32."""
        readback = self._readback(camera, _outputs(dtype, depth), checked_colour(background))
        readback.start_copy()
        return readback.finish()

    def _readback(self, camera: Camera, outputs: tuple[Output, ...], background: Colour | None) -> Readback:
        return Readback(self._open.workspace, *self._frame(self._checked(camera), outputs, background, {}))

    def capture_many(
        self,
        cameras: Iterable[Camera],
        *,
        background: Sequence[float] | None = (0, 0, 0),
        depth: bool = False,
        dtype: DTypeLike = np.uint8,
    ) -> Iterator[Frame]:
        """Yield a frame for each camera, in order, drawing a few ahead.

        Each shows the instances as they were when its camera was taken from cameras.
        """
        if isinstance(cameras, Camera):
            raise TypeError("cameras must be an iterable of cameras; for one, use capture")
        outputs, colour, _ = _outputs(dtype, depth), checked_colour(background), self._open
        return in_turn(self._readback(camera, outputs, colour) for camera in cameras)

    def pick(self, camera: Camera, x: float, y: float) -> Hit | None:
        """The splat that contributes most to the pixel in column x and row y, if any shows there."""
        self._checked(camera)
        if not (0 <= x < camera.width and 0 <= y < camera.height):
            raise ValueError(f"({x}, {y}) lies outside the {camera.width}x{camera.height} image")
        frame = self._frame(camera, (COLOUR,), None, {}, (math.floor(x), math.floor(y)), method="pick")
        return pick(self._open.workspace, *frame, self.instances)

    def stats(self, frames: int = 1) -> Stats:
        """Draw the latest camera's view again under timers, and wait. Times are the mean over frames.

        Ordinary frames carry no timers. An idle GPU runs slowly, so use many frames for a benchmark.
        """
        parts = self._open
        if frames not in range(1, 51):
            raise ValueError(f"frames must be a whole number from 1 to 50; got {frames!r}")
        if self._last_camera is None:
            return Stats()
        camera, usage = self._last_camera, wgpu.TextureUsage.RENDER_ATTACHMENT
        target = memory.create_texture(
            self.device, "image", (camera.width, camera.height), COLOUR.format, usage
        )
        composite = Composite(target.format, linear=False, over=False)
        frame = self._frame(
            camera, (COLOUR,), (0, 0, 0), {"target": target.create_view()}, composite=composite
        )
        return measure(parts.workspace, *frame, int(frames))

    def close(self) -> None:
        """Let go of the GPU memory. Frames that are already recorded can still be submitted."""
        if self._parts is not None:
            self._parts.table.close()
        self._parts = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _outputs(dtype: DTypeLike, depth: bool) -> tuple[Output, ...]:
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = str(dtype)
    _one_of("dtype", name, tuple(COLOURS))
    return (COLOURS[name], DEPTH) if depth else (COLOURS[name],)
