"""The flags that the commands share, and the scenes, cameras and renderer that they describe."""

import os
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace, _ActionsContainer
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import splatview as sv

from ..camera import Matrix
from ..errors import describe
from ..framing import focus_point, sample_of, sees_scene, up_of
from ..gpu import no_gpu_advice
from . import values
from .messages import UsageError, note, progress_bar, warn

DEFAULT_SIZE = (1280, 720)
MOVED_WORLD = (
    "the cameras see almost none of the scene. nerfstudio and gsplat move and rescale the world before "
    "training: give that change to --camera-transform, as a 4x4 matrix or the run's "
    "dataparser_transforms.json"
)


class View(NamedTuple):
    """A camera, with the point and the axis that it orbits."""

    camera: sv.Camera
    target: Matrix
    up: Matrix


def add_scene_options(parser: ArgumentParser) -> None:
    """The flags that `load_scene` reads."""
    group = parser.add_argument_group("scene")
    add = group.add_argument
    add("--up", type=values.direction, metavar="AXIS|X,Y,Z", help="up direction, such as -y or z")
    add("--antialiased", action=BooleanOptionalAction, help="override what the file says of its training")
    add("--blur", type=values.blur, metavar="PX2", help="override the file's 2D blur, usually 0.3")
    add_loading_options(group)


def add_loading_options(parser: _ActionsContainer) -> None:
    """The flags that `read_scene` reads."""
    add = parser.add_argument
    add("--level", type=values.at_least(0), default=0, metavar="N", help="level of a streamed SOG; 0: finest")
    add("--max-splats", type=values.at_least(1), default=SUPPRESS, metavar="N", help="refuse larger files")


def add_adapter_option(parser: ArgumentParser) -> None:
    parser.add_argument("--adapter", metavar="A", help="index, part of a name, or cpu (default: the fastest)")


def add_options(parser: ArgumentParser, *, depth_bits: int = 16) -> None:
    """Every flag that viewing and rendering share. `args.background` is None for transparent."""
    add_scene_options(parser)
    add = parser.add_argument_group("camera").add_argument
    add("--size", type=values.size, metavar="WxH", help="size in pixels (default: the camera's, or 1280x720)")
    add("--eye", type=values.point, metavar="X,Y,Z", help="where the camera is")
    add("--target", type=values.point, metavar="X,Y,Z", help="the point that it looks at")
    add("--fov", type=values.fov, metavar="DEG", help="vertical field of view (default: 50)")
    add("--cameras", type=Path, metavar="PATH", help="cameras.json, transforms.json, a COLMAP model, ...")
    add(
        "--camera-transform",
        type=values.transform,
        metavar="MATRIX|FILE",
        help="from the cameras' world to the scene's: 16 numbers, or dataparser_transforms.json",
    )
    add = parser.add_argument_group("drawing").add_argument
    add(
        "--background",
        type=values.background,
        default=(0.0, 0.0, 0.0),
        metavar="COLOR",
        help="a name, RRGGBB in hex, R,G,B in 0..1, or transparent (default: black)",
    )
    add("--method", choices=("auto", "quads", "tiles"), default="auto", help="how splats are blended")
    add(
        "--depth-bits",
        type=int,
        choices=(16, 24, 32),
        default=depth_bits,
        help="width of the sort keys; 32 gives the exact order (default: %(default)s)",
    )
    add_adapter_option(parser)


def load_scene(path: str | os.PathLike[str], args: Namespace) -> sv.Splats:
    """Load a scene and apply the flags that override its settings."""
    return with_overrides(read_scene(path, args), args)


def read_scene(path: str | os.PathLike[str], args: Namespace) -> sv.Splats:
    """Load a scene as it is, with a progress bar if that is slow."""
    limits = {name: getattr(args, name) for name in ("level", "max_splats") if name in args}
    layout = "{l_bar}{bar}| {elapsed}"
    with progress_bar(f"loading {Path(path).name}", 1, leave=False, bar_format=layout) as bar:

        def advance(done: float) -> None:
            bar.update(done - bar.n)

        return sv.load(path, progress=advance, **limits)


def with_overrides(splats: sv.Splats, args: Namespace) -> sv.Splats:
    """The splats with --up, --antialiased and --blur in place of their own settings."""
    flags: dict[str, Any] = {name: getattr(args, name) for name in ("up", "antialiased", "blur")}
    given = {name: value for name, value in flags.items() if value is not None}
    return replace(splats, **given) if given else splats


def make_renderer(args: Namespace, scenes: Sequence[sv.Splats] = ()) -> sv.Renderer:
    """A renderer that holds the scenes. It says so when it fell back to a CPU adapter."""
    renderer = sv.Renderer(adapter=args.adapter, method=args.method, depth_bits=args.depth_bits)
    if renderer.adapter.kind == "cpu" and not (args.adapter or os.environ.get("SPLATVIEW_ADAPTER")):
        note(f"no GPU found, so drawing on the CPU with {renderer.adapter.name}. {no_gpu_advice()}")
    for splats in scenes:
        renderer.add(splats)
    return renderer


def find_cameras(scene: str | os.PathLike[str]) -> Path | None:
    """The cameras.json of the training folder that this path is, or lies in."""
    path = Path(os.path.abspath(scene))
    # The layout is RUN/point_cloud/iteration_N/point_cloud.ply, and any step of it may be given.
    runs = [path, *(folder.parent for folder in (path, *path.parents)[:3] if folder.name == "point_cloud")]
    return next((file for run in runs if (file := run / "cameras.json").is_file()), None)


def load_cameras(
    args: Namespace, paths: Sequence[str | os.PathLike[str]], scenes: Sequence[sv.Splats]
) -> list[sv.Camera]:
    """The cameras of --cameras, or else of the first scene's training folder, or else none."""
    if args.cameras:
        cameras = sv.load_cameras(args.cameras, transform=args.camera_transform, default_size=args.size)
        if not sees_scene(cameras, sample_of(scenes)):
            warn(MOVED_WORLD)
        return cameras
    found = find_cameras(paths[0]) if paths else None
    if found is None:
        if args.camera_transform is not None:
            raise UsageError("--camera-transform needs --cameras")
        return []
    # Nobody asked for this file, so a fault in it must not keep the scene from opening.
    try:
        cameras = sv.load_cameras(found, transform=args.camera_transform)
    except (sv.FormatError, OSError) as error:
        warn(f"going on without cameras: {describe(error)}")
        return []
    if sees_scene(cameras, sample_of(scenes)):
        return cameras
    warn(f"going on without {found}: {MOVED_WORLD}")
    return []


def first_view(
    args: Namespace,
    scenes: Sequence[sv.Splats],
    cameras: Sequence[sv.Camera] = (),
    *,
    turntable: bool = False,
) -> View:
    """The first of the cameras, or else a view of the whole, as changed by the camera flags."""
    sample = sample_of(scenes)
    up = np.array(args.up or (up_of(cameras) if cameras else sample.up), dtype=np.float64)
    if cameras:
        width, height = args.size or (cameras[0].width, cameras[0].height)
        camera = cameras[0].refitted(width, height)
        target = focus_point(camera, sample)
    else:
        width, height = args.size or DEFAULT_SIZE
        upright = replace(sample, up=tuple(up))
        camera = sv.Camera.framing(
            upright, width=width, height=height, fov=args.fov or 50, turntable=turntable
        )
        target = focus_point(camera, sample)
    if args.eye or args.target or (cameras and (args.fov or args.up)):
        target = np.array(args.target or target)
        fov = args.fov or (camera.fov if camera.projection == "perspective" else 50)
        eye = args.eye or camera.position
        try:
            camera = sv.Camera.look_at(
                eye, target, up=up, fov=fov, width=width, height=height, near=camera.near
            )
        except ValueError as error:
            raise UsageError(str(error)) from error
    return View(camera, target, up / np.linalg.norm(up))
