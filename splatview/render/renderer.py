"""The renderer's public face."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import wgpu
from numpy.typing import ArrayLike, DTypeLike

from ..camera import Camera, Matrix, finite_array
from ..common.arrays import one_of
from ..common.attributes import NoTypos
from ..errors import SplatviewError
from ..frame import Frame
from ..gpu import AdapterInfo, describe, open_device
from ..gpu.adapters import check_owned, check_usable, checked_device
from ..gpu.native import is_destroyed
from ..levels import Scene
from . import capture, first_use
from .drawer import Drawer
from .outputs.table import DEPTH, INSTANCE, MEDIAN, NORMALS
from .outputs.target import Call, Host, Surface, checked_colour, checked_viewport
from .picking import Hit, pick
from .scene.instances import Instance
from .stats import Stats, measure

SHOWN = {"colour": (), "depth": (DEPTH,), "median": (MEDIAN,), "normals": (NORMALS,), "ids": (INSTANCE,)}
SHOWN_NAMES = tuple(SHOWN)
NO_FRAME: Any = None, None, ()
REFINING_BITS = 8  # below the 16 of a key; the pass that compacts orders by them


class Renderer(NoTypos):
    """Draws instances of splats, all in one depth order. Use it from one thread at a time."""

    device: wgpu.GPUDevice
    adapter: AdapterInfo

    def __init__(
        self,
        splats: Scene | None = None,
        *,
        device: wgpu.GPUDevice | None = None,
        adapter: int | str | None = None,
        method: str = "auto",
        depth_bits: int | str = "auto",
    ) -> None:
        if device is not None and adapter is not None:
            raise ValueError("give a device or an adapter, not both")
        self.device = checked_device(open_device(adapter) if device is None else device)
        self.adapter = describe(self.device)
        self._drawer = Drawer(self.device, "", partial(first_use.compiler_for, self.device))
        self._host, self._closed = Host(self.device), False
        self.depth_bits = depth_bits
        self.method = method
        if splats is not None:
            self.add(splats)

    @property
    def method(self) -> str:
        """ "quads" or "tiles". Assigning "auto" picks the one that was faster on this adapter."""
        return self._drawer.method

    @method.setter
    def method(self, method: str) -> None:
        one_of("method", method, ("auto", *first_use.METHODS))
        self._drawer.method = first_use.chosen(self._open().device, method)

    @property
    def depth_bits(self) -> int:
        """The width of the sort keys. 32 gives the exact order. "auto" refines 16, and reads back as that."""
        return self._drawer.key_bits - REFINING_BITS * self._refines_order

    @depth_bits.setter
    def depth_bits(self, bits: int | str) -> None:
        one_of("depth_bits", bits, ("auto", 16, 24, 32))
        self._refines_order = bits == "auto"
        self._drawer.key_bits = 16 + REFINING_BITS if bits == "auto" else int(bits)

    @property
    def refines_order(self) -> bool:
        """Whether depth_bits is "auto"."""
        return self._refines_order

    @property
    def max_sh_degree(self) -> int:
        """Harmonics above this degree are left out of the colour."""
        return self._drawer.max_degree

    @max_sh_degree.setter
    def max_sh_degree(self, degree: int) -> None:
        one_of("max_sh_degree", degree, (0, 1, 2, 3, 4))
        self._drawer.max_degree = int(degree)

    @property
    def budget(self) -> int | None:
        """The most splats in a frame, met by choosing among Levels for each view. None draws the finest."""
        return self._drawer.table.budget

    @budget.setter
    def budget(self, budget: int | None) -> None:
        if budget is not None and not (
            isinstance(budget, Real)
            and not isinstance(budget, bool)
            and 1 <= budget < math.inf
            and budget % 1 == 0
        ):
            raise ValueError(f"budget must be None or a whole number of splats, 1 or more; got {budget!r}")
        self._open().table.set_budget(None if budget is None else int(budget))

    @property
    def loading(self) -> int:
        """How many splats of levels the latest frame had to do without. Draw again until it is 0."""
        return self._open().table.selection().loading

    def _open(self) -> Drawer:
        if self._closed:
            raise SplatviewError("This renderer is closed")
        check_usable(self.device)
        return self._drawer

    @property
    def instances(self) -> list[Instance]:
        """A new list of the instances, in the order they were added."""
        return self._open().table.instances

    @property
    def transforms(self) -> Matrix:
        """The matrices of all instances, (N, 4, 4). Assigning them is quicker than moving each in turn."""
        transforms = self._open().table.transforms
        return finite_array("transforms", transforms, transforms.shape)

    @transforms.setter
    def transforms(self, transforms: ArrayLike) -> None:
        self._open().table.move_all(transforms)

    def add(self, splats: Scene, transform: ArrayLike | None = None) -> Instance:
        """Place splats with a 4x4 object-to-world matrix. Instances of one Splats share its GPU data.

        Of Levels, it uploads only the coarsest, and frames bring in the rest as they need it.
        """
        return self._open().table.add(splats, transform)

    def remove(self, instance: Instance) -> None:
        self._open().table.remove(instance)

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
        show: str = "colour",
        show_depth: bool = False,
    ) -> None:
        """Record a frame into the caller's encoder, with camera and instances as they are now.

        background=None draws over what the target holds. depth is the host's depth buffer, which is
        only read. viewport is (x, y, width, height). format names a view's own format. linear writes
        linear light, for HDR hosts. show draws "depth", "median", "normals" or "ids" as colours, and
        show_depth is short for the first.
        """
        drawer = self._open()
        check_owned(self.device, "encoder", encoder, wgpu.GPUCommandEncoder, "command encoder")
        one_of("show", show, SHOWN_NAMES)
        layout, shown = drawer.table.layout(), SHOWN["depth" if show_depth else show]
        call = Call(
            target, depth, checked_colour(background), checked_viewport(viewport), format, bool(linear), shown
        )
        if layout.contents.streams:
            layout = drawer.table.choose(drawer.checked(camera), drawer.rows(camera), wait=False)
            drawer.table.hold_for(encoder)
        # A host's next frame mostly differs in poses alone, and then the latest one's commands stand.
        lens = (
            drawer.checked(camera).projection,
            camera.distortion,
            camera.near,
            camera.far,
            camera.reversed_z,
        )
        key = call, lens, camera.width, camera.height, drawer.method, drawer.key_bits, drawer.max_degree
        latest, frame, textures = layout.latest_frame or NO_FRAME
        if (
            key != latest
            or any(map(is_destroyed, textures))
            or not drawer.workspace.follow_demand(frame.plan.buffers.setup)
        ):
            frame, textures = self._host.prepare(drawer, camera, call)
            layout.latest_frame = (key, frame, textures) if textures else None
        drawer.last_camera = camera
        frame.record(encoder, drawer.rows(camera))

    def capture(
        self,
        camera: Camera,
        *,
        background: ArrayLike | None = (0, 0, 0),
        depth: bool | str = False,
        ids: bool = False,
        normals: bool = False,
        occluder: ArrayLike | None = None,
        dtype: DTypeLike = np.uint8,
    ) -> Frame:
        """Draw one frame into arrays.

        background is a colour, an (H, W, 3) picture, or None for straight alpha. depth is True, "expected" or
        "median". occluder is (H, W) camera-space z, with inf or 0 for nothing. dtype may be np.float32.
        """
        return capture.one(
            self._open(), camera, capture.Options.of(background, depth, ids, normals, occluder, dtype)
        )

    def capture_many(self, cameras: Iterable[Camera], **options: Any) -> Iterator[Frame]:
        """Yield a frame for each camera, in order, drawing a few ahead. The options are capture's.

        Each shows the instances as they were when its camera was taken from cameras.
        """
        if isinstance(cameras, Camera):
            raise TypeError("cameras must be an iterable of cameras; for one, use capture")
        return capture.many(self._open, cameras, capture.Options.of(**options))

    def capture_batch(
        self,
        camera: Camera,
        views: ArrayLike,
        *,
        Ks: ArrayLike | None = None,
        transforms: ArrayLike | None = None,
        tints: ArrayLike | None = None,
        out: Frame | None = None,
        **options: Any,
    ) -> Frame:
        """Draw many views at once, with the camera's size and lens, into one Frame led by their axes.

        views is (B, 4, 4) world-to-camera, or (B, C, 4, 4) for C cameras in each of B worlds; Ks matches it.
        transforms (B, N, 4, 4) and tints (B, N, 4) give each world's N instances. out is an earlier such
        Frame, to be filled again. The options are capture's; a picture or occluder may have those axes.
        """
        return capture.batch(
            self._open(), camera, capture.Options.of(**options), views, Ks, transforms, tints, out
        )

    def pick(self, camera: Camera, x: float, y: float) -> Hit | None:
        """The splat that contributes most to the pixel in column x and row y, if any shows there."""
        drawer = self._open()
        if not (0 <= x < drawer.checked(camera).width and 0 <= y < camera.height):
            raise ValueError(f"({x}, {y}) lies outside the {camera.width}x{camera.height} image")
        return pick(drawer, camera, (math.floor(x), math.floor(y)))

    def stats(self, frames: int = 1) -> Stats:
        """Draw the latest camera's view again under timers, and wait. Times are the mean over frames.

        Ordinary frames carry no timers. An idle GPU runs slowly, so use many frames for a benchmark.
        """
        drawer = self._open()
        if frames not in range(1, 51):
            raise ValueError(f"frames must be a whole number from 1 to 50; got {frames!r}")
        if (camera := drawer.last_camera) is None:
            return Stats()
        if drawer.table.layout().held is None:  # the instances or the budget have changed since
            drawer.table.choose(camera, drawer.rows(camera), wait=False)
        return measure(drawer, camera, int(frames))

    def close(self) -> None:
        """Let go of the GPU memory. Frames that are already recorded can still be submitted."""
        self._closed, self._host = True, Host(self.device)
        self._drawer.table.close()
        self._drawer.workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
