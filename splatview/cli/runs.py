"""What the commands take from a training run, where no flag says otherwise."""

import os
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import splatview as sv

from ..errors import describe
from ..io.cameras import locate
from ..io.cameras.common import CameraFile, blaming
from ..io.cameras.world import moved, world_transform
from ..io.runs import Trainer, find_run, views_in_scene
from .messages import warn

FROM_RUN = object()  # the background, until the files are known

Paths = Sequence[str | os.PathLike[str]]


def camera_file(args: Namespace) -> Path | None:
    """The file of --cameras, unless that names a run with no camera file of its own."""
    try:
        return locate(args.cameras) if args.cameras else None
    except sv.FormatError:
        if find_run(args.cameras):
            return None
        raise


def run_of(args: Namespace, paths: Paths) -> Trainer | None:
    """The run that --cameras names, or else that of the first scene."""
    if args.cameras and not camera_file(args):
        return find_run(args.cameras, args.data)
    return find_run(paths[0], args.data) if paths else None


def fill_in_background(args: Namespace) -> None:
    if getattr(args, "background", None) is FROM_RUN:
        run = run_of(args, args.files)
        args.background = run.background() if run else (0.0, 0.0, 0.0)


def cameras_of(run: Trainer, splats: sv.Splats, args: Namespace) -> list[sv.Camera]:
    try:
        cameras = sv.Run(run, splats, views_in_scene(run, splats), args.distortion).cameras
    except (sv.FormatError, OSError) as error:
        if args.cameras or args.data:
            raise
        # Nobody asked for them, so a fault in them must not keep the scene from opening.
        warn(f"going on without cameras: {describe(error)}")
        return []
    if args.cameras and not cameras:
        raise no_cameras(args.cameras)
    if args.camera_transform is None:
        return cameras
    return moved(cameras, world_transform(args.camera_transform, CameraFile()))


def no_cameras(run: object) -> sv.FormatError:
    return sv.FormatError(f"{run}: the run has no cameras; give its dataset's folder to --data")


def spare_photographs(run: Trainer, output: Path) -> None:
    """Pictures are named for the run's photographs, and in their folder would replace them."""
    if not output.is_dir():
        return
    with suppress(sv.FormatError, OSError), blaming(run.given):  # with no dataset, there is nothing to spare
        homes = {(photo.folder / photo.name).parent for _, photo, _ in run.views() if photo}
        homes |= {home.with_name("images") for home in homes if home.name.startswith("images_")}
        if any(home.is_dir() and home.samefile(output) for home in homes):
            raise sv.SplatviewError(f"{output} holds the dataset's own images: choose another folder")
