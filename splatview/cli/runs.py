"""What the commands take from a training run or a camera file, where no flag says otherwise."""

import os
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import splatview as sv

from ..camera import Matrix
from ..camera.framing import up_of
from ..errors import describe
from ..io.cameras import colmap, locate, read_cameras
from ..io.cameras.common import CameraFile, blaming
from ..io.cameras.world import moved, world_transform
from ..io.runs import Trainer, find_run, views_in_scene
from ..io.runs.copies import world_of_copy
from .messages import note, warn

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
    path = camera_file(args)
    if run is None or splats is None:
        return _cameras_of_file(path, args.camera_transform, run, args) if path else []
    if path is None:
        cameras_for = partial(_cameras_of_run, run, args)
    elif args.camera_transform is None and (file := read_cameras(path, args.size)).is_dataset:
        cameras_for = partial(_cameras_of_dataset, path, file, run, args)
    else:
        return _cameras_of_file(path, args.camera_transform, run, args)
    if args.camera_transform is not None:  # the user has said where the scene lies
        return cameras_for(splats)
    return _following_a_copy(cameras_for, run, paths[0], splats)


def turn_of_copy(
    name: object, copy: sv.Splats, model: sv.Splats, cameras: Sequence[sv.Camera]
) -> Matrix | None:
    """Find the change from the world of a run's model and cameras to a copy's, or None if none fits."""
    to_copy = world_of_copy(copy, model, ups=[model.up, up_of(cameras)])
    if to_copy is not None and not np.array_equal(to_copy, np.eye(4)):
        note(f"{name} was turned when it was saved, so the run's cameras are turned with it")
    return to_copy


def _following_a_copy(
    cameras_for: Callable[[sv.Splats], list[sv.Camera]],
    run: Trainer,
    path: str | os.PathLike[str],
    splats: sv.Splats,
) -> list[sv.Camera]:
    """Return a run's cameras for the scene at `path`, turned with it if it is a turned copy of the model.

    `cameras_for` gives the cameras for splats that lie in the run's own world.
    """
    model = _model_to_compare(run, path)
    if model is None:
        return cameras_for(splats)
    cameras = cameras_for(model)
    if not cameras:
        return []
    to_copy = turn_of_copy(path, splats, model, cameras)
    return cameras_for(splats) if to_copy is None else moved(cameras, to_copy)


def _model_to_compare(run: Trainer, scene_path: str | os.PathLike[str]) -> sv.Splats | None:
    """Load the run's model, unless it has none that opens, or the scene is itself one of its models."""
    scenes_run = find_run(scene_path)
    if scenes_run and scenes_run.models() and scenes_run.folder.samefile(run.folder):
        return None
    models = run.models() or run.whole_run().models()
    try:
        return sv.load(models[0]) if models else None
    except (sv.FormatError, OSError) as error:
        warn(f"going on without the run's own model to compare with: {describe(error)}")
        return None


def _cameras_of_dataset(
    path: Path, file: CameraFile, run: Trainer, args: Namespace, splats: sv.Splats
) -> list[sv.Camera]:
    """Load a dataset's camera file, and move its world as the run's trainer did."""
    with blaming(path):
        transform = run.world_of_file(file, splats)
    return _cameras_of_file(path, transform, run, args)


def _cameras_of_file(path: Path, transform: Any, run: Trainer | None, args: Namespace) -> list[sv.Camera]:
    keeps_distortion = args.distortion is not False
    cameras = sv.load_cameras(path, transform=transform, default_size=args.size, distortion=keeps_distortion)
    planes = run.planes() if run else {}
    default_planes = sv.Camera.near, sv.Camera.far
    return [
        replace(camera, **planes) if (camera.near, camera.far) == default_planes else camera
        for camera in cameras
    ]


def _cameras_of_run(run: Trainer, args: Namespace, splats: sv.Splats) -> list[sv.Camera]:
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
