"""`Renderer`, the public face of this package."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import wgpu
from numpy.typing import ArrayLike, DTypeLike

from ..camera import Camera
from ..common.arrays import Matrix, affine_matrix, finite_array, one_of
from ..common.parsing import parse_count
from ..frame import Frame
from ..gpu import AdapterInfo, describe, open_device
from ..gpu.adapters import check_owned, checked_device
from ..levels import Scene
from . import capture
from .batches import Batch
from .capture_options import CaptureOptions, view_colours
from .engines import Engines
from .host import EncodeCall, TextureOrView, checked_background, checked_viewport
from .instance_table import Entry, InstanceTable
from .instances import Instance
from .method_choice import CPU
from .outputs import SHOWN
from .results import Contribution, Hit, Stats
from .settings import Optics
from .weighted_views import sum_contributions

ORDERS = ("auto", "depth", "distance")
SHOWN_NAMES = tuple(SHOWN)
AUTO_DEPTH_BITS = 24  # Keys of 16 bits, and 8 more below them, by which the pass that compacts breaks ties.
MAX_STATS_FRAMES = 50
PROCESSOR = AdapterInfo(-1, "the processor", "Numba", "cpu")


class Renderer:
    """Draws instances of splats, all in one depth order. Use it from one thread at a time.

    A wrong argument to any method raises `ValueError` or `TypeError`, and leaves the renderer working. Once
    it is closed, every use raises `SplatviewError`. Once its device is lost, every use raises `DeviceError`.

    Args:
        splats: `Splats` or `Levels` to add at once.
        device: The wgpu device to draw on. By default one is opened when it is first needed.
        adapter: The adapter on which to open it: an index into `adapters()`, a part of its name, or `"cpu"`.
            The default is the variable `SPLATVIEW_ADAPTER`, or else the fastest adapter.
        method: The first value of `method`.
        depth_bits: The first value of `depth_bits`.

    Raises:
        DeviceError: There is no such adapter, or neither an adapter nor the extra `cpu`; the adapter draws
            wrongly by every method; or the scene does not fit.
    """

    __slots__ = ("__weakref__", "_engines", "_instances", "_table")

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
        if adapter is not None:
            device = open_device(adapter)
        self._table = InstanceTable()
        self._instances: dict[Instance, Entry] = {}
        self._engines = Engines(self._table, None if device is None else checked_device(device), method)
        self.depth_bits = depth_bits
        if splats is not None:
            self.add(splats)

    @property
    def device(self) -> wgpu.GPUDevice:
        """The wgpu device that it draws on. With the method `"cpu"`, asking for it is what opens one."""
        return self._engines.device

    @property
    def adapter(self) -> AdapterInfo:
        """What draws: the device's adapter or, with the method `"cpu"`, the processor, of index -1."""
        return PROCESSOR if self.method == CPU else describe(self.device)

    @property
    def method(self) -> str:
        """How splats are drawn: `"tiles"` in compute shaders, `"quads"` by the raster units, or `"cpu"`.

        `"cpu"` is compiled Python. It needs the extra of that name, and no graphics driver.

        You can also assign `"auto"`, which reads back as the method in use. On a GPU, that is the one that
        was faster at its first use. Without a GPU it is `"cpu"` or, without the extra, quads. The variable
        `SPLATVIEW_METHOD` overrides that choice, with a method or with `"shaders"` for any but `"cpu"`.

        Outputs that quads cannot produce, such as ids and features, use tiles.
        """
        return self._engines.options.method

    @method.setter
    def method(self, method: str) -> None:
        self._engines.set_method(method)

    @property
    def depth_bits(self) -> int:
        """How many bits of depth decide the order of the splats: 16, 24 or 32, which is the exact order.

        You can also assign `"auto"`, which refines the 16-bit keys by 8 more bits, and so reads back as 24.
        The method `"cpu"` always sorts by all 32.
        """
        return self._engines.options.depth_bits

    @depth_bits.setter
    def depth_bits(self, bits: int | str) -> None:
        one_of("depth_bits", bits, ("auto", 16, 24, 32))
        in_use = AUTO_DEPTH_BITS if bits == "auto" else int(bits)
        self._engines.change_options(depth_bits=in_use)

    @property
    def order(self) -> str:
        """What the splats are sorted by: `"depth"` along the camera's axis, or `"distance"` from the eye.

        Distance does not change as a camera turns, so nothing pops, and a cube map has no seams. The default,
        `"auto"`, is the trainers' order by depth, except for panoramas, lidars and fisheyes of over 180°.
        """
        return self._engines.options.order

    @order.setter
    def order(self, order: str) -> None:
        one_of("order", order, ORDERS)
        self._engines.change_options(order=order)

    @property
    def max_sh_degree(self) -> int:
        """The highest degree of spherical harmonics that is used for colour, from 0 to 4."""
        return self._engines.options.max_sh_degree

    @max_sh_degree.setter
    def max_sh_degree(self, degree: int) -> None:
        one_of("max_sh_degree", degree, (0, 1, 2, 3, 4))
        self._engines.change_options(max_sh_degree=int(degree))

    @property
    def budget(self) -> int | None:
        """The most splats that are chosen for a view, among `Levels`. A fade in `encode` briefly draws more.

        None draws the finest level. You can also assign text such as `"2M"`.
        """
        return self._engines.budget

    @budget.setter
    def budget(self, budget: int | str | None) -> None:
        self._engines.set_budget(None if budget is None else parse_count(budget, "budget"))

    @property
    def loading(self) -> int:
        """How many splats of `Levels` are still to come, or are fading in. Draw again until it is 0."""
        return self._engines.latest_for_host().loading

    @property
    def load_errors(self) -> list[str]:
        """A message for each damaged chunk of `Levels` that frames have met. Other levels take its place."""
        return self._engines.latest_for_host().load_errors

    @property
    def instances(self) -> list[Instance]:
        """A new list of the instances, in the order in which they were added."""
        self._engines.current()
        return list(self._instances)

    @property
    def transforms(self) -> Matrix:
        """(N, 4, 4) the matrices of all instances. Assigning them is quicker than moving each in turn."""
        transforms = self._engines.current().table.transforms
        return finite_array("transforms", transforms, transforms.shape)

    @transforms.setter
    def transforms(self, transforms: ArrayLike) -> None:
        table = self._engines.current().table
        table.transforms[:] = affine_matrix("transforms", transforms, (len(table),))

    def add(self, splats: Scene, transform: ArrayLike | None = None) -> Instance:
        """Place a scene in the world.

        Instances of the same object share one upload. Of `Levels`, only the coarsest is uploaded now, and
        frames bring in the rest as they need it.

        Args:
            splats: `Splats` or `Levels`.
            transform: The 4x4 object-to-world matrix. The default is the identity.

        Returns:
            The new instance.

        Raises:
            DeviceError: The scene does not fit the device.
        """
        entry = self._engines.current().table.add(splats, transform)
        instance = Instance(self._table, entry)
        self._instances[instance] = entry
        return instance

    def remove(self, instance: Instance) -> None:
        """Take an instance out of the world. Its memory is freed unless another instance shares it.

        Args:
            instance: One that `add` returned.

        Raises:
            SplatviewError: It was removed before.
            ValueError: It belongs to another renderer.
        """
        table = self._engines.current().table
        if not isinstance(instance, Instance):
            raise TypeError(f"expected an Instance, as Renderer.add returns; got {type(instance).__name__}")
        if instance not in self._instances:
            _ = instance.splats  # This raises if the instance was removed.
            raise ValueError("This instance belongs to another renderer")
        table.remove(self._instances.pop(instance))

    def encode(
        self,
        encoder: wgpu.GPUCommandEncoder,
        camera: Camera,
        target: TextureOrView,
        *,
        background: Sequence[float] | str | None = None,
        depth: TextureOrView | None = None,
        viewport: Sequence[int] | None = None,
        format: str | None = None,
        linear: bool = False,
        show: str = "colour",
    ) -> None:
        """Record a frame into your encoder, with the camera and the instances as they are now.

        Call it after your opaque meshes, outside any pass. It submits nothing, and waits for nothing.
        The method `"cpu"` draws the image during the call, unless there is a `depth`, which only shaders
        can read.

        Args:
            encoder: A command encoder of this renderer's device.
            camera: The view. It must have the viewport's size.
            target: A single-sampled texture or view with `RENDER_ATTACHMENT` usage. Its format is
                `rgba8unorm` or `bgra8unorm`, plain or `-srgb`; `rgba16float`; or `rgb10a2unorm`.
            background: None draws over what the target holds. A colour, as a name or as three numbers in
                0..1, replaces that, with an alpha of 1.
            depth: Your depth buffer, which hides the splats whose centres lie behind it. It is only read. It
                is single-sampled, of the target's size, in any depth format, with `TEXTURE_BINDING` usage.
            viewport: `(x, y, width, height)` in pixels, from the top left. The default is the whole target.
            format: The format of the view, if it is not the texture's. wgpu does not tell a view's format, so
                a wrong one fails only at `encoder.finish()`.
            linear: Whether to write linear light, for an HDR host.
            show: What to draw: `"colour"`; `"depth"` or `"median"`, from warm for near to cool for far;
                `"normals"`, as a normal map; or `"ids"`, with a colour for each instance.

        Raises:
            DeviceError: The image or the scene is too large for the device.
        """
        engines = self._engines
        capture.check_camera(engines.current(probe_device=False), camera)  # Checking the target probes it.
        check_owned(engines.device, "encoder", encoder, wgpu.GPUCommandEncoder, "command encoder")
        one_of("show", show, SHOWN_NAMES)
        colour, box = checked_background(background), checked_viewport(viewport)
        call = EncodeCall(Optics.of(camera), target, depth, colour, box, format, bool(linear), SHOWN[show])
        engines.encode(encoder, camera, call)

    def capture(
        self,
        camera: Camera,
        *,
        background: ArrayLike | str | None = (0, 0, 0),
        depth: bool | str = False,
        ids: bool = False,
        normals: bool = False,
        features: str | None = None,
        occluder: ArrayLike | None = None,
        dtype: DTypeLike = np.uint8,
    ) -> Frame:
        """Draw one frame into NumPy arrays.

        Args:
            camera: The view, which also gives the image's size, H by W.
            background: A colour, as a name or as three numbers in 0..1; an (H, W, 3) picture, of uint8 or of
                floats in 0..1; or None for straight colour with alpha.
            depth: True or `"expected"` for the splats' depths averaged by their blend weights, or `"median"`
                for the depth of the surface splat, which takes the pixel's transmittance down to one half.
            ids: Whether to find the surface splat's instance and index.
            normals: Whether to blend the splats' normals.
            features: The name of an attribute of the splats to blend, of 1 to 1,024 channels. An instance
                that lacks it gives zeros. It is uploaded when it is first drawn.
            occluder: (H, W) depths of your own meshes, with inf or 0 for nothing. A splat is hidden at a
                pixel where its centre lies behind that.
            dtype: `np.uint8` or `np.float32`, for the colour.

        Returns:
            The image, and the other outputs that were asked for.

        Raises:
            DeviceError: The image is too large for the device, or its features for the memory.
            FormatError: A chunk of `Levels` that the view needs is damaged.
        """
        options = CaptureOptions.checked(background, depth, ids, normals, features, occluder, dtype)
        return capture.capture_one(self._engines.current(), camera, options)

    def capture_many(
        self,
        cameras: Iterable[Camera],
        *,
        background: ArrayLike | str | None = (0, 0, 0),
        depth: bool | str = False,
        ids: bool = False,
        normals: bool = False,
        features: str | None = None,
        occluder: ArrayLike | None = None,
        dtype: DTypeLike = np.uint8,
    ) -> Iterator[Frame]:
        """Draw a frame for each camera, and yield them in order while the next ones are drawn.

        Each frame shows the instances as they were when its camera was taken. A list is taken in batches, so
        move instances only from a generator. An error comes after the frames before it.

        Args:
            cameras: Any iterable of cameras, of any sizes.
            background: As for `capture`.
            depth: As for `capture`.
            ids: As for `capture`.
            normals: As for `capture`.
            features: As for `capture`.
            occluder: As for `capture`.
            dtype: As for `capture`.

        Returns:
            An iterator of frames, which may be dropped at any point.
        """
        if isinstance(cameras, Camera):
            raise TypeError("cameras must be an iterable of cameras; for one, use capture")
        options = CaptureOptions.checked(background, depth, ids, normals, features, occluder, dtype)
        return capture.capture_many(self._engines.current, cameras, options)

    def capture_batch(
        self,
        camera: Camera | Sequence[Camera] | Sequence[Sequence[Camera]],
        views: ArrayLike | None = None,
        *,
        Ks: ArrayLike | None = None,
        transforms: ArrayLike | None = None,
        tints: ArrayLike | None = None,
        out: Frame | None = None,
        torch_device: Any = None,
        background: ArrayLike | str | Sequence[str] | None = (0, 0, 0),
        depth: bool | str = False,
        ids: bool = False,
        normals: bool = False,
        features: str | None = None,
        occluder: ArrayLike | None = None,
        dtype: DTypeLike = np.uint8,
    ) -> Frame:
        """Draw many views of B worlds at once, each of which may place and tint the N instances its own way.

        Args:
            camera: One camera, which gives the size, lens, near and far of all `views`. Or, without `views`,
                a list of B cameras or B lists of C, which differ only in pose and intrinsics.
            views: (B, 4, 4) world-to-camera matrices, or (B, C, 4, 4) for C cameras in each world.
            Ks: (B, 3, 3) or (B, C, 3, 3) intrinsics, like `views`. The default is the camera's.
            transforms: (B, N, 4, 4) for each world, or (N, 4, 4) for all. The default is the instances' own,
                which stay as they are.
            tints: (B, N, 4) or (N, 4), likewise.
            out: An earlier result with the same shapes and outputs, to be filled again.
            torch_device: A PyTorch device such as `"cuda"`. The frame then holds tensors there. Arguments may
                be tensors in any case.
            background: As for `capture`. It may also be a colour for each world or for each view, or a
                picture for each view.
            depth: As for `capture`.
            ids: As for `capture`.
            normals: As for `capture`.
            features: As for `capture`.
            occluder: As for `capture`, or one such image for each view.
            dtype: As for `capture`.

        Returns:
            One frame, whose arrays have the leading axes (B,) or (B, C).
        """
        engine = self._engines.current()
        batch = Batch.checked(camera, views, Ks, transforms, tints, len(engine.table))
        engine.check_size(batch.camera)
        colours = view_colours(background, batch.camera, batch.shape)
        shared_background = background if colours is None else (0, 0, 0)
        options = CaptureOptions.checked(shared_background, depth, ids, normals, features, occluder, dtype)
        options.check_against(batch.camera, batch.shape)
        if colours is not None:
            options = options.with_view_colours(colours, batch.camera)
        return capture.capture_batch(engine, batch, options, out, torch_device)

    def contributions(
        self, cameras: Iterable[Camera], weights: Iterable[ArrayLike] | None = None
    ) -> list[Contribution]:
        """Sum each splat's blend weights over the pixels of many views.

        This is the transpose of drawing features: it lifts images on to the splats. Both arguments may be
        generators, and memory does not grow with the views. The same input gives the same numbers.

        Args:
            cameras: The views.
            weights: An (H, W) or (H, W, D) image for each camera, such as a mask or a feature map. A splat's
                blend weight at a pixel is multiplied by that pixel's value. By default all pixels count as 1.

        Returns:
            A `Contribution` for each of `instances`.

        Raises:
            ValueError: There are too few images, one has the wrong shape, or the budget does not allow the
                finest level of `Levels`.
        """
        return sum_contributions(self._engines.current(), cameras, weights)

    def pick(self, camera: Camera, x: float, y: float) -> Hit | None:
        """Find the splat that contributes most to a pixel. It waits, and knows nothing of meshes.

        Args:
            camera: The view.
            x: The pixel's column.
            y: The pixel's row.

        Returns:
            The splat, or None if none shows there.
        """
        engine = self._engines.current()
        capture.check_camera(engine, camera)
        if not (0 <= x < camera.width and 0 <= y < camera.height):
            raise ValueError(f"({x}, {y}) lies outside the {camera.width}x{camera.height} image")
        column, row = math.floor(x), math.floor(y)
        picked = engine.pick(camera, (column, row))
        if picked is None:
            return None
        position = camera.unproject(column + 0.5, row + 0.5, picked.depth)
        return Hit(self.instances[picked.instance], picked.row, position)

    def stats(self, frames: int = 1) -> Stats:
        """Draw the latest camera's view again under timers, and wait for it. Other frames carry no timers.

        Args:
            frames: How many times to draw it, from 1 to 50. An idle GPU runs slowly, so a benchmark needs
                many.

        Returns:
            The frame's counts, and its mean times.
        """
        engine = self._engines.current()
        if frames not in range(1, MAX_STATS_FRAMES + 1):
            raise ValueError(f"frames must be a whole number from 1 to {MAX_STATS_FRAMES}; got {frames!r}")
        return engine.stats(int(frames))

    def close(self) -> None:
        """Free the memory, as the end of a `with` block does. Recorded frames can still be submitted."""
        while self._instances:
            self._table.remove(self._instances.popitem()[1])
        self._engines.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
