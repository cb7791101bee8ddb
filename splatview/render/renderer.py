"""The renderer's public face."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import wgpu
from numpy.typing import ArrayLike, DTypeLike

from ..camera import Camera, Matrix, finite_array
from ..errors import DeviceError, SplatviewError
from ..frame import Frame
from ..gpu import AdapterInfo, describe, open_device
from ..splats import Splats
from .capture import Capturer
from .develop import COLOUR_FORMATS
from .host import Host, Surface, checked_colour
from .instances import Instance, InstanceTable
from .pick import Hit, pick
from .pipeline import Pipeline
from .shot import Colour, Shot
from .stats import Stats, measure

# GPUs built for compute, with few raster units or none.
DATA_CENTRE_GPU = re.compile(r"\b(A30|A[18]00|G?H[128]00|H20|G?B[123]00|Instinct|MI\d{3}X?)\b")


def _one_of(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}; got {value!r}")


class Parts(NamedTuple):
    """All that holds GPU memory."""

    table: InstanceTable
    pipeline: Pipeline
    capturer: Capturer
    host: Host


class Renderer:
    """Draws instances of splats, all in one depth order. Use it from one thread at a time."""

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
        if device is not None and not isinstance(device, wgpu.GPUDevice):
            raise TypeError(f"device must be a wgpu device; got {type(device).__name__}")
        self.device = device or open_device(adapter)
        self.adapter: AdapterInfo = describe(self.device)
        self.method, self.depth_bits, self.max_sh_degree = method, depth_bits, 4
        self._last_camera: Camera | None = None
        pipeline = Pipeline(self.device)
        self._parts: Parts | None = Parts(
            InstanceTable(self.device), pipeline, Capturer(pipeline), Host(self.device)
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
        return self._parts

    @property
    def instances(self) -> list[Instance]:
        """A new list of the instances, in the order they were added."""
        return list(self._open.table.instances)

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

    def _shot(self, camera: Camera, background: Colour | None = None, depth: bool = False) -> Shot:
        table = self._open.table
        if not isinstance(camera, Camera):
            raise TypeError(f"camera must be a Camera; got {type(camera).__name__}")
        longest = self.device.limits["max-texture-dimension-2d"]
        if max(camera.width, camera.height) > longest:
            raise DeviceError(
                f"{camera.width}x{camera.height} exceeds the device's limit of {longest} pixels a side"
            )
        self._last_camera = camera
        # Depth summed in f16 is off by more than a percent.
        method = "tiles" if depth and "float32-blendable" not in self.device.features else self._method
        settings = method, self._depth_bits, self._max_sh_degree
        return Shot(
            camera, table.layout(), table.seen_through(camera.view), *settings, background, depth=bool(depth)
        )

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
        parts = self._open
        parts.host.check_encoder(encoder)
        shot = self._shot(camera, checked_colour(background), show_depth)
        checked, shot.origin = parts.host.target(camera, target, viewport, format, linear)
        if depth is not None:
            shot.host_depth = parts.host.depth(depth, camera, checked)
        parts.pipeline.follow_demand()
        parts.pipeline.draw(encoder, shot, checked)

    def capture(
        self,
        camera: Camera,
        *,
        background: Sequence[float] | None = (0, 0, 0),
        depth: bool = False,
        dtype: DTypeLike = np.uint8,
    ) -> Frame:
        """Draw one frame into arrays. background=None gives straight alpha; dtype may be np.float32."""
        return self._open.capturer.one(
            self._shot(camera, checked_colour(background), depth), _dtype_name(dtype)
        )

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
        colour = checked_colour(background)
        shots = (self._shot(camera, colour, depth) for camera in cameras)
        return self._open.capturer.many(shots, _dtype_name(dtype))

    def pick(self, camera: Camera, x: float, y: float) -> Hit | None:
        """The splat that contributes most to the pixel in column x and row y, if any shows there."""
        shot = self._shot(camera)
        if not (0 <= x < camera.width and 0 <= y < camera.height):
            raise ValueError(f"({x}, {y}) lies outside the {camera.width}x{camera.height} image")
        shot.origin = math.floor(x), math.floor(y)
        return pick(self._open.pipeline.projector_for(shot), shot, self.instances)

    def stats(self, frames: int = 1) -> Stats:
        """Draw the latest camera's view again under timers, and wait. Times are the mean over frames.

        Ordinary frames carry no timers. An idle GPU runs slowly, so use many frames for a benchmark.
        """
        parts = self._open
        if frames not in range(1, 51):
            raise ValueError(f"frames must be a whole number from 1 to 50; got {frames!r}")
        if self._last_camera is None:
            return Stats()
        shot = self._shot(self._last_camera, (0, 0, 0))
        return measure(parts.pipeline, shot, int(frames))

    def close(self) -> None:
        """Let go of the GPU memory. Frames that are already recorded can still be submitted."""
        if self._parts is not None:
            self._parts.table.close()
        self._parts = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _dtype_name(dtype: DTypeLike) -> str:
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = str(dtype)
    _one_of("dtype", name, tuple(COLOUR_FORMATS))
    return name
