"""The flags that the commands share, and the scenes, cameras and renderer that they describe."""

import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace, _ActionsContainer
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

import splatview as sv

from ..camera import framing
from ..gpu import no_gpu_advice
from ..io import has_levels
from ..levels import Scene, sample_of
from ..render import METHODS
from ..render.method_choice import CPU, CPU_REMEDY, has_cpu_extra
from ..render.renderer import ORDERS
from ..splats import KERNELS, upright_transforms
from . import runs, values
from .loading import add_loading_options, built_levels, read_scene
from .messages import UsageError, note, warn

AnyScene = TypeVar("AnyScene", sv.Splats, sv.Levels)

MOVED_WORLD = (
    "the cameras see almost none of the scene. nerfstudio and gsplat move and rescale the world before "
    "training: give the run's folder to --cameras, or that change to --camera-transform, as a 4x4 matrix or "
    "the run's dataparser_transforms.json"
)


def add_scene_options(parser: ArgumentParser) -> None:
    """Add the flags that `load_scene` reads."""
    group = parser.add_argument_group("scene")
    add = group.add_argument
    add("--up", type=values.direction, metavar="AXIS|X,Y,Z", help="up direction, such as -y or z")
    add("--kernel", choices=KERNELS, help="a splat's shape: 3DGS, 2DGS or 3DGUT (default: the file's)")
    add("--antialiased", action=BooleanOptionalAction, help="override what the file says of its training")
    add("--blur", type=values.blur, metavar="PX2", help="override the file's 2D blur, usually 0.3")
    add_loading_options(group)


def add_adapter_option(parser: _ActionsContainer) -> None:
    """Add --adapter."""
    parser.add_argument("--adapter", metavar="A", help="index, part of a name, or cpu (default: the fastest)")


def add_data_option(parser: _ActionsContainer) -> None:
    """Add --data."""
    parser.add_argument("--data", type=values.path, metavar="DIR", help="a run's dataset, if it has moved")


def add_options(
    parser: ArgumentParser, *, depth_bits: int | str = "auto", projections: Sequence[str] = ()
) -> None:
    """Add every flag that viewing and rendering share. `args.background` is None for transparent."""
    add_scene_options(parser)
    group = parser.add_argument_group("camera")
    add = group.add_argument
    add("--size", type=values.size, metavar="WxH", help="size in pixels (default: the camera's, or 1280x720)")
    add("--eye", type=values.point, metavar="X,Y,Z", help="where the camera is")
    add("--target", type=values.point, metavar="X,Y,Z", help="the point that it looks at")
    add("--fov", type=values.fov, metavar="DEG", help="vertical field of view (default: 50)")
    if projections:
        add("--projection", choices=projections, help="the lens (default: the camera's, or perspective)")
    add("--near", type=values.number, metavar="D", help="leave out nearer splats (default: the camera's)")
    add("--far", type=values.number, metavar="D", help="leave out farther splats (default: the camera's)")
    add(
        "--cameras",
        type=values.path,
        metavar="PATH",
        help="cameras.json, transforms.json, a COLMAP model, a run",
    )
    add(
        "--camera-transform",
        type=values.transform,
        metavar="MATRIX|FILE",
        help="from the cameras' world to the scene's: 16 numbers, or dataparser_transforms.json",
    )
    add(
        "--distortion",
        action=BooleanOptionalAction,
        help="draw through the cameras' lenses (default: yes for a camera file; a run follows its trainer)",
    )
    add_data_option(group)
    group = parser.add_argument_group("drawing")
    group.add_argument(
        "--background",
        type=values.background,
        default=runs.FROM_RUN,
        metavar="COLOR",
        help="a name, RRGGBB in hex, R,G,B in 0..1, or transparent (default: the run's, or black)",
    )
    add_renderer_options(group, depth_bits=depth_bits)
    group.add_argument(
        "--order",
        choices=ORDERS,
        default="auto",
        help="how splats are sorted; by distance, nothing pops as the camera turns (default: auto)",
    )
    group.add_argument(
        "--budget",
        type=values.count,
        metavar="N",
        help="the most splats in a frame, such as 2M, met by levels of detail",
    )


def add_renderer_options(parser: _ActionsContainer, *, depth_bits: int | str) -> None:
    """Add the flags that `make_renderer` reads."""
    add = parser.add_argument
    add("--method", choices=("auto", *METHODS), default="auto", help="how splats are blended")
    add(
        "--depth-bits",
        type=lambda text: int(text) if text in ("16", "24", "32") else text,
        choices=("auto", 16, 24, 32),
        default=depth_bits,
        help="width of the sort keys; 32 gives the exact order (default: %(default)s)",
    )
    add_adapter_option(parser)
    parser.set_defaults(budget=None, order="auto")


def load_scene(path: str | os.PathLike[str], args: Namespace) -> sv.Splats:
    """Load a scene and apply the flags that override its settings."""
    return with_overrides(read_scene(path, args), args)


def open_scene(path: str | os.PathLike[str], args: Namespace, *, stream: bool) -> Scene:
    """Load a scene as `load_scene` does, or as levels.

    It becomes levels if its file holds them and `stream` is true, or if it is over its share of --budget.
    """
    if stream and "level" not in args and has_levels(path):
        return with_overrides(sv.load_levels(path), args)
    splats = load_scene(path, args)
    is_over_budget = args.budget and len(splats) * max(len(args.files), 1) > args.budget
    return built_levels(splats) if is_over_budget else splats


def with_overrides(splats: AnyScene, args: Namespace) -> AnyScene:
    """Return the splats with --up, --kernel, --antialiased and --blur in place of their own settings."""
    flags: dict[str, Any] = {name: getattr(args, name) for name in ("up", "kernel", "antialiased", "blur")}
    given = {name: value for name, value in flags.items() if value is not None}
    return replace(splats, **given) if given else splats


def make_renderer(args: Namespace, scenes: Sequence[Scene] = ()) -> sv.Renderer:
    """Return a renderer that holds the scenes, all the same way up as the first."""
    renderer = sv.Renderer(adapter=args.adapter, method=args.method, depth_bits=args.depth_bits)
    is_asked_for = args.adapter or os.environ.get("SPLATVIEW_ADAPTER") or args.method == CPU
    if renderer.adapter.kind == "cpu" and not is_asked_for:
        message = f"no GPU found, so drawing on the CPU. {no_gpu_advice()}"
        if not has_cpu_extra():
            message += f" Without one, this is much faster after {CPU_REMEDY}"
        note(message)
    renderer.budget = args.budget
    renderer.order = args.order
    for scene, transform in zip(scenes, upright_transforms(scenes), strict=True):
        renderer.add(scene, transform)
    return renderer


def upright_samples(scenes: Sequence[Scene]) -> list[sv.Splats]:
    """Return splats that stand for each scene where `make_renderer` puts it, for a camera to frame."""
    samples = []
    for scene, transform in zip(scenes, upright_transforms(scenes), strict=True):
        sample = sample_of(scene)
        if not np.array_equal(transform, np.eye(4)):
            # Framing needs no harmonics, and turning them would take most of the time.
            sample = replace(sample, sh=sample.sh[:, :1]).transformed(transform)
        samples.append(sample)
    return samples


def with_planes(camera: sv.Camera, args: Namespace) -> sv.Camera:
    """Return the camera with --near and --far in place of its own planes."""
    given = {name: getattr(args, name) for name in ("near", "far") if getattr(args, name) is not None}
    try:
        return replace(camera, **given) if given else camera
    except ValueError as error:
        raise UsageError(f"--near and --far: {error}") from error


def load_cameras(args: Namespace, paths: runs.Paths, scenes: Sequence[sv.Splats]) -> list[sv.Camera]:
    """Return the cameras of --cameras, or else those of the first scene's training run, or else none."""
    cameras = runs.load_cameras(args, paths, scenes[0] if scenes else None)
    cameras = [with_planes(camera, args) for camera in cameras]
    if not cameras and args.camera_transform is not None:
        raise UsageError("--camera-transform needs --cameras")
    if not cameras or framing.sees_scene(cameras, framing.sample_of(scenes)):
        return cameras
    warn(MOVED_WORLD if args.cameras else f"going on without the run's cameras: {MOVED_WORLD}")
    return cameras if args.cameras else []
