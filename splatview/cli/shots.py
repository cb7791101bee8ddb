"""Which views `splatview render` draws, at which moments, and what their files are called."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

import splatview as sv

from ..batch import file_stems
from ..camera import framing
from ..camera.lenses import LENSES
from ..common.arrays import unit
from ..paths import interpolate, orbit
from . import options
from .first_view import aimed, first_view
from .messages import UsageError, warn
from .playback import Moment, Playback

OutputKind = Literal["image", "folder", "video"]

MAX_FRAMES = 1_000_000
MAX_STRETCH = 1.02  # The rounding of a downscaled size stays under this.


class Shot(NamedTuple):
    """One view to draw, and the name of its files without a suffix."""

    camera: sv.Camera
    moment: Moment
    stem: str


def check_flags(args: Namespace, kind: OutputKind) -> None:
    """Refuse flags that contradict each other, before any long load."""
    _check_count(args.orbit or args.interpolate or args.frames or 1, kind)
    if args.orbit and args.every:
        raise UsageError("--every chooses among cameras, and --orbit makes its own")
    if args.frames and args.time is not None:
        raise UsageError("--time holds one moment, and --frames plays them all")
    if args.fov and args.projection and LENSES[args.projection].is_panoramic:
        raise UsageError("a panorama shows the whole sphere, so it takes no --fov")
    if _is_aimed(args) and _asks_for_dataset(args) and not args.orbit:
        raise UsageError("--eye, --target and --fov make a camera, so they do not go with a file of cameras")


def plan_shots(args: Namespace, playback: Playback, kind: OutputKind) -> list[Shot]:
    """Return the shots that the flags ask for. A film plays the scenes' whole time over its frames."""
    may_play = playback.changes and args.time is None and kind != "image"
    # A film is framed for its start, its middle and its end.
    samples = playback.samples(playback.film_moments(3) if may_play else [playback.single_moment()])
    cameras, stems = _plan_cameras(args, samples, kind, may_play)
    if may_play and len(cameras) == 1:
        cameras = [cameras[0]] * (args.frames or playback.natural_frames)
        stems = _numbered(len(cameras))
    elif args.frames and len(cameras) > 1:
        raise UsageError(f"--frames is for one still camera, and there are {len(cameras):,} cameras")
    _check_count(len(cameras), kind)
    if may_play and (kind == "video" or is_film(stems)):
        moments = playback.film_moments(len(cameras))
    else:
        moments = [playback.single_moment()] * len(cameras)
    return list(map(Shot, cameras, moments, stems))


def is_film(stems: Sequence[str]) -> bool:
    """Whether these views are the frames of one film, numbered from 0 as those of an orbit or a path are."""
    return all(stem.isdecimal() and int(stem) == number for number, stem in enumerate(stems))


def _plan_cameras(
    args: Namespace, samples: list[sv.Splats], kind: OutputKind, may_play: bool
) -> tuple[list[sv.Camera], list[str]]:
    """Return the cameras, and the stems of their files."""
    dataset = options.load_cameras(args, args.files, samples)
    if not dataset and (args.every or args.interpolate):
        raise UsageError(f"{'--every' if args.every else '--interpolate'} needs --cameras")
    if args.orbit:
        start, target, up = first_view(args, samples, dataset, turntable=True)
        cameras = orbit(options.with_planes(start, args), target, up, args.orbit)
        return cameras, file_stems(cameras)
    # A training run stands for all its cameras, unless one image or a camera of the user's own is asked for.
    if _asks_for_dataset(args) or (dataset and kind != "image" and not _is_aimed(args) and not args.frames):
        return _dataset_cameras(args, dataset, samples)
    if kind == "video" and not may_play:
        raise UsageError("a video needs --orbit FRAMES or --cameras PATH, or a scene that moves")
    camera = options.with_planes(first_view(args, samples, dataset).camera, args)
    return [camera], file_stems([replace(camera, name=Path(args.files[0]).resolve().stem)])


def _dataset_cameras(
    args: Namespace, dataset: list[sv.Camera], samples: list[sv.Splats]
) -> tuple[list[sv.Camera], list[str]]:
    """Choose among a file's cameras or fly through them, and give them the size and lens of the flags."""
    cameras = dataset
    stems = file_stems(cameras)  # These come first, so that a view's name never depends on --every.
    if args.every:
        chosen = sorted(range(len(cameras)), key=lambda place: cameras[place].name)[:: args.every]
        cameras, stems = [cameras[place] for place in chosen], [stems[place] for place in chosen]
    if args.interpolate:
        if len(cameras) < 2:
            raise UsageError("--interpolate needs at least two cameras")
        cameras = interpolate(cameras, args.interpolate)
        stems = file_stems(cameras)
    if args.projection and (args.fov or any(camera.projection != args.projection for camera in cameras)):
        cameras = _with_projection(args, cameras, dataset, samples)
    elif args.size:
        _warn_of_stretching(cameras, *args.size)
        cameras = [camera.resized(*args.size) for camera in cameras]
    return cameras, stems


def _with_projection(
    args: Namespace, cameras: list[sv.Camera], dataset: list[sv.Camera], samples: list[sv.Splats]
) -> list[sv.Camera]:
    """Put the lens of --projection at each camera's pose. Panoramas are also made level."""
    is_panorama = LENSES[args.projection].is_panoramic
    world_up = unit(args.up or framing.up_of(dataset))
    # Only an orthographic lens depends on the target's distance. One for all keeps a film's scale steady.
    focus = framing.focus_point(cameras[0], framing.sample_of(samples))
    distance = np.linalg.norm(focus - cameras[0].position)
    changed = []
    for camera in cameras:
        _, down, forward, eye = np.linalg.inv(camera.view)[:3].T
        up = world_up if is_panorama else unit(-down)
        sized = camera.refitted(*args.size) if args.size else camera
        try:
            new = aimed(args, sized, eye, eye + distance * unit(forward), up)
        except ValueError as error:
            raise UsageError(str(error)) from error
        changed.append(replace(new, far=camera.far))
    return changed


def _warn_of_stretching(cameras: Sequence[sv.Camera], width: int, height: int) -> None:
    for camera in cameras:
        stretch = width * camera.height / (height * camera.width)
        if max(stretch, 1 / stretch) > MAX_STRETCH + 1 / min(width, height):
            kept = f"{max(1, round(height * camera.width / camera.height))}x{height}"
            warn(f"--size stretches the {camera.width}x{camera.height} views; {kept} would keep their shape")
            return


def _check_count(views: int, kind: OutputKind) -> None:
    if kind == "image" and views > 1:
        raise UsageError(f"{views:,} views do not fit in one image: use -o folder/ or -o out.mp4")
    if views > MAX_FRAMES:
        raise UsageError(f"{views:,} views are over the limit of {MAX_FRAMES:,}: take fewer with --every")


def _is_aimed(args: Namespace) -> bool:
    """Whether the flags make a camera. With --projection, --fov only describes the lens."""
    return bool(args.eye or args.target or (args.fov and not args.projection))


def _asks_for_dataset(args: Namespace) -> bool:
    return bool(args.cameras or args.every or args.interpolate)


def _numbered(count: int) -> list[str]:
    digits = max(5, len(str(count - 1)))
    return [f"{number:0{digits}d}" for number in range(count)]
