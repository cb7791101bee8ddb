"""What the commands take from a training run or a camera file, where no flag says otherwise."""

import os
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import splatview as sv

from ..errors import describe
from ..io.cameras import colmap, locate, read_cameras
from ..io.cameras.common import CameraFile, blaming
from ..io.cameras.world import moved, world_transform
from ..io.runs import Trainer, find_run, views_in_scene
from .messages import warn

FROM_RUN = object()  # the default of --background, until the files are known

Paths = Sequence[str | os.PathLike[str]]


def camera_file(args: Namespace) -> Path | None:
    """Return the camera file that --cameras names, or None if the flag is absent or names a run."""
    if not args.cameras:
        return None
    run = find_run(args.cameras)
    if run and run.models():
        return None
    try:
        return locate(args.cameras)
    except sv.FormatError:
        if run:  # it has saved no model yet
            return None
        raise


def run_of(args: Namespace, paths: Paths) -> Trainer | None:
    """Return the run that --cameras names, or else the run that the first scene lies in."""
    if args.cameras and not camera_file(args):
        return find_run(args.cameras, args.data)
    return find_run(paths[0], args.data) if paths else None


def fill_in_background(args: Namespace) -> None:
    """Replace the default of --background by the run's colour, or by black."""
    if getattr(args, "background", None) is FROM_RUN:
        run = run_of(args, args.files)
        args.background = run.background() if run else (0.0, 0.0, 0.0)


def load_cameras(args: Namespace, paths: Paths, splats: sv.Splats | None) -> list[sv.Camera]:
    """Load the cameras of --cameras, or else those of the run that the first scene, `splats`, lies in."""
    run = run_of(args, paths)
    if args.data and not run:
        warn("--data is for a training run, and is not used")
    if file := camera_file(args):
        return _cameras_of_file(file, run, splats, args)
    if run and splats is not None:
        return _cameras_of_run(run, splats, args)
    return []


def _cameras_of_file(
    path: Path, run: Trainer | None, splats: sv.Splats | None, args: Namespace
) -> list[sv.Camera]:
    transform = args.camera_transform
    if transform is None and run and splats is not None:
        file = read_cameras(path, args.size)
        if file.is_dataset:  # the run knows how its trainer moved the dataset's world
            with blaming(path):
                transform = run.world_of_file(file, splats)
    keeps_distortion = args.distortion is not False
    cameras = sv.load_cameras(path, transform=transform, default_size=args.size, distortion=keeps_distortion)
    planes = run.planes() if run else {}
    default_planes = sv.Camera.near, sv.Camera.far
    return [
        replace(camera, **planes) if (camera.near, camera.far) == default_planes else camera
        for camera in cameras
    ]


def _cameras_of_run(run: Trainer, splats: sv.Splats, args: Namespace) -> list[sv.Camera]:
    try:
        cameras = sv.Run(run, splats, views_in_scene(run, splats), args.distortion).cameras
    except (sv.FormatError, OSError) as error:
        if args.cameras or args.data:
            raise
        # Nobody asked for the cameras, so a fault in them must not keep the scene from opening.
        warn(f"going on without cameras: {describe(error)}")
        return []
    if args.cameras and not cameras:
        raise no_cameras(args.cameras)
    if args.camera_transform is None:
        return cameras
    return moved(cameras, world_transform(args.camera_transform, CameraFile()))


def camera_path_fps(args: Namespace) -> float | None:
    """Return the frame rate that the file of --cameras states, if the film is of just its frames."""
    if args.orbit or args.every or args.interpolate:
        return None
    path = camera_file(args)
    if path is None or colmap.is_part(path):
        return None
    return read_cameras(path, args.size).fps


def no_cameras(run: object) -> sv.FormatError:
    return sv.FormatError(f"{run}: the run has no cameras; give its dataset's folder to --data")


def spare_photographs(run: Trainer, output: Path) -> None:
    """Refuse to write into a folder of the run's photographs, since pictures get the same names."""
    if not output.is_dir():
        return
    with suppress(sv.FormatError, OSError), blaming(run.given):  # with no dataset, there is nothing to spare
        photos = [view.photo for view in run.views() if view.photo]
        folders = {(photo.folder / photo.name).parent for photo in photos}
        originals = {folder.with_name("images") for folder in folders if folder.name.startswith("images_")}
        if any(folder.is_dir() and folder.samefile(output) for folder in folders | originals):
            raise sv.SplatviewError(f"{output} holds the dataset's own images: choose another folder")
