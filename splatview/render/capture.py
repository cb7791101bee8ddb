"""Captures: their options, and the sharing of their cameras out among frames."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice
from operator import length_hint
from typing import Any

import numpy as np
import wgpu
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..camera import Camera, Matrix
from ..common.arrays import affine_matrix, finite_array, one_of, refuse_rows
from ..frame import Frame
from ..gpu import memory
from .drawer import Drawer
from .frame_inputs import LARGEST, Colour
from .outputs import table
from .outputs.readback import Readback, in_turn
from .outputs.target import checked_colour
from .scene.instances import checked_tints

COLOURS = {"uint8": table.COLOUR, "float32": table.FLOAT_COLOUR}
DEPTHS = {False: (), True: (table.DEPTH,), "expected": (table.DEPTH,), "median": (table.MEDIAN,)}
MOST_STREAMED_PIXELS = 2**21  # in one frame of capture_many
MOST_LAST_PIXELS = 2**20


@dataclass
class Options:
    outputs: tuple[table.Output, ...]
    background: Colour | None
    pictures: dict[str, NDArray[Any]]  # (..., H, W, channels), by their names as textures

    @classmethod
    def of(
        cls,
        background: ArrayLike | None = (0, 0, 0),
        depth: bool | str = False,
        ids: bool = False,
        normals: bool = False,
        occluder: ArrayLike | None = None,
        dtype: DTypeLike = np.uint8,
    ) -> "Options":
        try:
            dtype = np.dtype(dtype).name
        except TypeError:
            dtype = str(dtype)
        one_of("dtype", dtype, tuple(COLOURS))
        if isinstance(depth, str):
            one_of("depth", depth, (False, True, "expected", "median"))
        outputs = COLOURS[dtype], *DEPTHS[depth if isinstance(depth, str) else bool(depth)]
        outputs += (table.NORMALS,) * bool(normals) + (table.INSTANCE, table.INDEX) * bool(ids)
        pictures = {} if occluder is None else {"occluder": _occluder(occluder)}
        if _is_picture(background):
            return cls(outputs, (0, 0, 0), pictures | {"picture": _picture(background)})
        return cls(outputs, checked_colour(background), pictures)

    def check_sizes(self, camera: Camera, leading: tuple[int, ...] = ()) -> None:
        size = camera.height, camera.width
        for name, picture in self.pictures.items():
            if picture.shape[:-1] not in (size, leading + size):
                name, more = ("background", (3,)) if name == "picture" else (name, ())
                shapes = " or ".join(str(shape + more) for shape in dict.fromkeys([size, leading + size]))
                raise ValueError(f"{name} must have shape {shapes}; got {picture.shape[:-1] + more}")


def _is_picture(background: Any) -> bool:
    try:
        return np.ndim(background) > 2
    except ValueError:  # ragged, and so no colour either
        return False


def _numbers(name: str, values: Any, kinds: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype != np.uint8 and array.dtype.kind not in kinds:
        raise ValueError(f"{name} must hold floats{' or uint8' * (kinds == 'f')}; got {array.dtype}")
    return array


def _picture(values: Any) -> NDArray[Any]:
    colours = _numbers("background", values, "f")
    if colours.shape[-1] != 3:
        raise ValueError(f"background must be a colour, or a picture of three channels; got {colours.shape}")
    if colours.dtype != np.uint8:
        refuse_rows(
            "background", ~((colours >= 0) & (colours <= 1)).all(axis=(-3, -2, -1)), "must lie in 0..1"
        )
    padded = np.empty((*colours.shape[:-1], 4), np.uint8 if colours.dtype == np.uint8 else np.float32)
    padded[..., :3] = colours
    return padded


def _occluder(values: ArrayLike) -> NDArray[Any]:
    depths = np.atleast_2d(_numbers("occluder", values, "fiu"))
    refuse_rows("occluder", np.isnan(depths).any(axis=(-2, -1)), "holds NaN; inf or 0 stands for nothing")
    return np.where(depths == 0, LARGEST, depths).clip(-LARGEST, LARGEST).astype(np.float32)[..., None]


def _texture(device: wgpu.GPUDevice, picture: NDArray[Any], views: slice) -> wgpu.GPUTextureView:
    """One picture for all views, or those of these views, one below the other."""
    chosen = picture if picture.ndim == 3 else picture.reshape(-1, *picture.shape[-3:])[views]
    format = "r32float" if picture.shape[-1] == 1 else COLOURS[picture.dtype.name].format
    return memory.upload_texture(device, chosen.reshape(-1, *picture.shape[-2:]), format)


def _start(
    drawer: Drawer,
    camera: Camera,
    options: Options,
    into: list[Frame],
    rows: bytes,
    first: int = 0,
) -> Readback:
    count = len(into) * len(into[0].rgba) // camera.height
    views = slice(first, first + count)
    textures = {name: _texture(drawer.device, picture, views) for name, picture in options.pictures.items()}
    drawer.table.choose(camera, rows, wait=True)
    setup = drawer.setup(camera, options.outputs, tuple(textures), views=count)
    return Readback(drawer.workspace, setup, drawer.inputs(camera, options.background, textures), rows, into)


def _blank(drawer: Drawer, options: Options, camera: Camera, leading: tuple[int, ...] = ()) -> Frame:
    shape, empty = (*leading, camera.height, camera.width), drawer.workspace.arrays.empty
    arrays: dict[str, Any] = {o.field: empty(o.field, shape + o.channels, o.dtype) for o in options.outputs}
    return Frame(**arrays, transparent=options.background is None)


def _most_views(drawer: Drawer, camera: Camera, options: Options) -> int:
    """The views of a frame share its layout, so where a budget limits the levels, each is a frame."""
    if drawer.table.selection().limited:
        return 1
    if drawer.table.layout().contents.streams:
        drawer.table.choose(camera, drawer.rows(camera), wait=True)
    return drawer.workspace.most_views(drawer.setup(camera, options.outputs))


def _next_views(camera: Camera, left: int, most: int) -> int:
    """Nothing is drawn while the last frame is copied out, so a large one leaves a quarter to another."""
    if left > most:
        return most
    return left - left // 4 if left * camera.width * camera.height > MOST_LAST_PIXELS else left


def one(drawer: Drawer, camera: Camera, options: Options) -> Frame:
    options.check_sizes(drawer.checked(camera))
    readback = _start(drawer, camera, options, [_blank(drawer, options, camera)], drawer.rows(camera))
    readback.start_copy(idle=True)
    return readback.finish()[0]


def many(opened: Callable[[], Drawer], cameras: Iterable[Camera], options: Options) -> Iterator[Frame]:
    """Neighbours in a list share frames where they differ only in pose and intrinsics.

    Quads round differently in a batch, so they take none. An iterator may move things as it goes.
    """
    batches = isinstance(cameras, Collection) and opened().method_for(options.outputs) == "tiles"

    def kind(camera: Any) -> Any:
        if not isinstance(camera, Camera):
            return None
        return camera.width, camera.height, camera.projection, camera.distortion, camera.near, camera.far

    def readbacks() -> Iterator[Readback]:
        left = length_hint(cameras)
        for _, alike in groupby(cameras, kind) if batches else [(None, iter(cameras))]:
            for camera in alike:
                drawer, group = opened(), [camera]
                options.check_sizes(drawer.checked(camera))
                if batches and (most := MOST_STREAMED_PIXELS // (camera.width * camera.height)) > 1:
                    most = min(most, _most_views(drawer, camera, options))
                    group += islice(alike, _next_views(camera, max(left, 1), most) - 1)
                left -= len(group)
                rows = drawer.table.seen_from(
                    np.array([c.view for c in group]), np.array([c.K for c in group])
                )
                yield _start(
                    drawer, group[-1], options, [_blank(drawer, options, camera) for _ in group], rows
                )

    return in_turn(readbacks())


def batch(
    drawer: Drawer,
    camera: Camera,
    options: Options,
    views: ArrayLike,
    Ks: ArrayLike | None,
    transforms: ArrayLike | None,
    tints: ArrayLike | None,
    out: Frame | None,
) -> Frame:
    poses, lenses = _checked_cameras(drawer.checked(camera), views, Ks)
    leading, count = poses.shape[:-2], math.prod(poses.shape[:-2])
    worlds = leading[0], len(drawer.table.transforms)
    moved = None if transforms is None else affine_matrix("transforms", transforms, worlds)
    tinted = None if tints is None else checked_tints("tints", tints, (*worlds, 4))
    options.check_sizes(camera, leading)
    frame = _blank(drawer, options, camera, leading)
    if out is not None:
        frame = _checked_out(out, frame)
    stacked: dict[str, Any] = {
        name: a.reshape(-1, *a.shape[len(leading) + 1 :]) for name, a in frame.arrays().items()
    }
    poses, lenses = poses.reshape(-1, 4, 4), lenses.reshape(-1, 3, 3)

    def readbacks() -> Iterator[Readback]:
        done, most = 0, _most_views(drawer, camera, options)
        while done < count:
            part = done + np.arange(_next_views(camera, count - done, most))
            world = part // (count // leading[0])
            own = (None if settings is None else settings[world] for settings in (moved, tinted))
            rows = drawer.table.seen_from(poses[part], lenses[part], *own)
            own_rows = slice(done * camera.height, (done + len(part)) * camera.height)
            into = Frame(**{name: array[own_rows] for name, array in stacked.items()})
            yield _start(drawer, camera, options, [into], rows, done)
            done += len(part)

    for _ in in_turn(readbacks()):
        pass
    return frame


def _checked_cameras(camera: Camera, views: ArrayLike, Ks: ArrayLike | None) -> tuple[Matrix, Matrix]:
    try:
        shape = np.shape(views)
    except ValueError as error:
        raise ValueError(f"views must be an array of numbers: {error}") from error
    if len(shape) not in (3, 4) or shape[-2:] != (4, 4):
        raise ValueError(f"views must have shape (B, 4, 4) or (B, C, 4, 4); got {shape}")
    leading = shape[:-2]
    poses = affine_matrix("views", views, leading)
    refuse_rows("views", np.linalg.det(poses) == 0, "cannot be inverted")
    if Ks is None:
        return poses, np.broadcast_to(camera.K, (*leading, 3, 3))
    lenses = finite_array("Ks", Ks, (*leading, 3, 3), len(leading))
    focal = lenses[..., [0, 1], [0, 1]]
    rest = np.abs(lenses[..., [1, 2, 2, 2], [0, 0, 1, 2]] - (0, 0, 0, 1)).max(axis=-1)
    wrong = (focal <= 0).any(axis=-1) | (rest > 0) | (np.abs(lenses[..., 0, 1]) > 1e-6 * focal[..., 0])
    refuse_rows("Ks", wrong, "must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx, fy > 0")
    return poses, lenses


def _checked_out(out: Frame, blank: Frame) -> Frame:
    def kinds(frame: Frame) -> dict[str, Any]:
        return {name: (array.shape, array.dtype) for name, array in frame.arrays().items()}

    if not isinstance(out, Frame) or kinds(out) != kinds(blank):
        raise ValueError(f"out must be like the result, {blank!r}; got {out!r:.200}")
    if not all(array.flags.c_contiguous and array.flags.writeable for array in out.arrays().values()):
        raise ValueError("out must have arrays that are contiguous and writable")
    return out if out.transparent == blank.transparent else replace(out, transparent=blank.transparent)
