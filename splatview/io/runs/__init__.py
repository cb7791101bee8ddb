"""Training runs. A module for each trainer says where its models, settings, cameras and photographs are."""

import os
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

from ...errors import FormatError, describe
from ...splats import Splats
from .. import scenes
from .brush import Brush
from .gsplat import Gsplat
from .inria import Inria
from .lichtfeld import LichtFeld
from .nerfstudio import Nerfstudio
from .opensplat import OpenSplat
from .run import Run, upright, views_in_scene
from .sharp import Sharp
from .threedgrut import ThreeDGrut
from .trainer import Trainer

__all__ = [
    "Run",
    "Trainer",
    "find_run",
    "format_of",
    "load",
    "load_run",
    "require_run",
    "resolve",
    "views_in_scene",
]

PathLike = str | os.PathLike[str]
MAX_SUBFOLDERS_TRIED = 20  # in search of a run to suggest

# INRIA comes last, because it takes any folder that has a cameras.json.
TRAINERS = Gsplat, Nerfstudio, ThreeDGrut, Brush, OpenSplat, LichtFeld, Sharp, Inria


def find_run(path: PathLike, data: PathLike | None = None) -> Trainer | None:
    """Return the run that this path is or lies in, if any. Neither its model nor its dataset is read."""
    given = Path(os.path.expanduser(path))
    dataset = None if data is None else Path(os.path.expanduser(data))
    for trainer in TRAINERS:
        if run := trainer.of(given, dataset):
            return run
    return None


def require_run(path: PathLike, data: PathLike | None = None) -> Trainer:
    """Return the run that this path is or lies in, or raise an error that says what to give instead."""
    given = Path(os.path.expanduser(path))
    given.stat()  # a mistyped path is reported as missing
    if run := find_run(path, data):
        return run
    for subfolder in sorted(given.glob("*/"))[:MAX_SUBFOLDERS_TRIED]:
        if find_run(subfolder):
            raise FormatError(f"{given}: is not a training run; name one in it, such as {subfolder}")
    names = ", ".join(sorted(trainer.name for trainer in TRAINERS))
    raise FormatError(f"{given}: is not a training run, nor in one; these are read: {names}")


def resolve(path: PathLike) -> Path:
    """Find the file that `load` would open.

    Args:
        path: A scene file, a folder that holds one scene, or a training run.

    Returns:
        The path itself, the entry file of the scene's folder, or the run's newest model.

    Raises:
        FormatError: The folder holds no scene, or the run has saved no model yet.
    """
    return _scene_files(path, find_run(path))[0]


def format_of(path: PathLike) -> str:
    """Name a scene's format, which is told from its content.

    Args:
        path: Anything that `load` takes.

    Returns:
        A short name, such as "PLY" or "SPZ".

    Raises:
        FormatError: The file is in no format that is read.
        OSError: The file cannot be opened.
    """
    return scenes.format_of(resolve(path))


# The signature and the docstring are those of scenes.load. This adds what a training run knows: its model
# gets the run's kernel and blur, and its folder also brings the up direction of its photographs.
@wraps(scenes.load, assigned=("__doc__",))
def load(path: PathLike, **options: Any) -> Splats:
    run = find_run(path)
    splats = _read(path, run, options)
    if run and os.path.isdir(run.given) and options.get("up") is None:
        with suppress(FormatError, OSError):  # nobody asked for the cameras
            return upright(splats, views_in_scene(run, splats))
    return splats


def load_run(
    path: PathLike, *, data: PathLike | None = None, distortion: bool | None = None, **options: Any
) -> Run:
    """Open a training run, with its cameras and photographs.

    If the dataset is not found and `data` is not given, there is a warning, and the run lacks the cameras
    that the dataset held.

    Args:
        path: The run's folder, which stands for its newest model, or a model or subfolder in it.
        data: The dataset's folder, if it is no longer where the run's settings say.
        distortion: With None, lenses are treated as the trainer treated them. With True, the cameras keep
            their distortion and the photographs stay as they were taken. With False, both are undistorted
            even if the trainer learnt through the lens.
        **options: The keyword arguments of `load`, such as `max_splats` and `progress`.

    Returns:
        The run.

    Raises:
        FormatError: The path is in no run, the model is damaged or incomplete, or `data` is not the run's
            dataset.
        OSError: A file cannot be opened.
    """
    run = require_run(path, data)
    splats = _read(path, run, options)
    try:
        views = views_in_scene(run, splats)
        if options.get("up") is None:
            splats = upright(splats, views)
        return Run(run, splats, views, distortion)
    except (FormatError, OSError) as error:
        if data is not None:
            raise
        warnings.warn(f"going on without cameras: {describe(error)}", stacklevel=2)
        return Run(run, splats, [])


def _scene_files(path: PathLike, run: Trainer | None) -> list[Path]:
    """List the scene files that a path stands for, newest first. They are relative if the path is."""
    typed = Path(os.path.expanduser(path))
    if run and (models := run.models()):
        return [Path(os.path.normpath(typed / os.path.relpath(model, run.given))) for model in models]
    try:
        return [scenes.resolve(path)]
    except FormatError:
        if run and run.config:
            raise FormatError(f"{typed}: {run.name} has saved no model there yet") from None
        raise


def _read(path: PathLike, run: Trainer | None, options: dict[str, Any]) -> Splats:
    newest, *older = _scene_files(path, run)
    try:
        splats = scenes.load(newest, **options)
    except FormatError as error:
        # A fork's checkpoint may have any layout, while its PLY has the usual one.
        older_plys = [file for file in older if file.suffix == ".ply"]
        if newest.suffix == ".ply" or not older_plys:
            raise
        warnings.warn(f"{error}. Taking the older {older_plys[0]}", stacklevel=3)
        splats = scenes.load(older_plys[0], **options)
    # A file that another program put in the run keeps the settings that it states itself.
    if not (run and run.models()):
        return splats
    settings = {name: value for name, value in run.splat_settings().items() if options.get(name) is None}
    return replace(splats, **settings) if settings else splats
