"""Which cameras `splatview render` draws, and what their files are called."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import splatview as sv

from ..batch import file_stems
from ..paths import interpolate, orbit
from . import options
from .first_view import first_view
from .messages import UsageError, warn

MOST_FRAMES = 1_000_000
MOST_STRETCH = 1.02  # rounding a downscaled size stays under this


class Shot(NamedTuple):
    camera: sv.Camera
    stem: str


def check_flags(args: Namespace, kind: str) -> None:
    """Refuse flags that contradict each other, before any long load."""
    _check_count(args.orbit or args.interpolate or 1, kind)
    if args.orbit and args.every:
        raise UsageError("--every chooses among cameras, and --orbit makes its own")
    if _aimed(args) and (args.cameras or args.every or args.interpolate) and not args.orbit:
        raise UsageError("--eye, --target and --fov make a camera, so they do not go with a file of cameras")


def plan_shots(args: Namespace, scenes: Sequence[sv.Splats], kind: str) -> list[Shot]:
    """The shots for an output of this kind: "image", "folder" or "video"."""
    cameras = options.load_cameras(args, args.files, scenes)
    if not cameras and (args.every or args.interpolate):
        raise UsageError(f"{'--every' if args.every else '--interpolate'} needs --cameras")
    asked = args.cameras or args.every or args.interpolate
    if args.orbit:
        shots = _named(orbit(*first_view(args, scenes, cameras, turntable=True), args.orbit))
    elif asked or (cameras and kind != "image" and not _aimed(args)):
        shots = _dataset_shots(args, cameras)
    elif kind == "video":
        raise UsageError("a video needs --orbit FRAMES or --cameras PATH")
    else:
        camera = first_view(args, scenes, cameras).camera
        shots = _named([replace(camera, name=Path(args.files[0]).resolve().stem)])
    _check_count(len(shots), kind)
    return shots


def _check_count(views: int, kind: str) -> None:
    if kind == "image" and views > 1:
        raise UsageError(f"{views:,} views do not fit in one image: use -o folder/ or -o out.mp4")
    if views > MOST_FRAMES:
        raise UsageError(f"{views:,} views are over the limit of {MOST_FRAMES:,}: take fewer with --every")


def _aimed(args: Namespace) -> bool:
    return bool(args.eye or args.target or args.fov)


def _named(cameras: Sequence[sv.Camera]) -> list[Shot]:
    return list(map(Shot, cameras, file_stems(cameras)))


def _dataset_shots(args: Namespace, cameras: list[sv.Camera]) -> list[Shot]:
    shots = _named(cameras)  # before choosing, so that a view's name never depends on --every
    if args.every:
        shots = sorted(shots, key=lambda shot: shot.camera.name)[:: args.every]
    if args.interpolate:
        if len(shots) < 2:
            raise UsageError("--interpolate needs at least two cameras")
        shots = _named(interpolate([shot.camera for shot in shots], args.interpolate))
    if not args.size:
        return shots
    width, height = args.size
    for camera, _ in shots:
        stretch = width * camera.height / (height * camera.width)
        if max(stretch, 1 / stretch) > MOST_STRETCH + 1 / min(width, height):
            kept = f"{max(1, round(height * camera.width / camera.height))}x{height}"
            warn(f"--size stretches the {camera.width}x{camera.height} views; {kept} would keep their shape")
            break
    return [Shot(camera.resized(width, height), stem) for camera, stem in shots]
