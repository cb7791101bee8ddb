"""Training runs: a module for each trainer says where its models, settings, cameras and photographs are."""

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
from .nerfstudio import Nerfstudio
from .opensplat import OpenSplat
from .run import Run, upright, views_in_scene
from .sharp import Sharp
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
MOST_TRIED = 20  # subfolders, for a hint

TRAINERS = Gsplat, Nerfstudio, Brush, OpenSplat, Sharp, Inria  # the last takes any folder with a cameras.json


def find_run(path: PathLike, data: PathLike | None = None) -> Trainer | None:
    """The run that this path is or lies in. Neither its model nor its dataset is read."""
    given, dataset = Path(os.path.expanduser(path)), None if data is None else Path(os.path.expanduser(data))
    return next(filter(None, (trainer.of(given, dataset) for trainer in TRAINERS)), None)


def require_run(path: PathLike, data: PathLike | None = None) -> Trainer:
    os.stat(os.path.expanduser(path))
    if run := find_run(path, data):
        return run
    for inner in sorted(Path(os.path.expanduser(path)).glob("*/"))[:MOST_TRIED]:
        if find_run(inner):
            raise FormatError(f"{os.fspath(path)}: is not a training run; name one in it, such as {inner}")
    names = ", ".join(sorted(trainer.name for trainer in TRAINERS))
    raise FormatError(f"{os.fspath(path)}: is not a training run, nor in one; these are read: {names}")


def resolve(path: PathLike) -> Path:
    """The file that load opens: path itself, a SOG folder's JSON, or a training run's newest model."""
    return _files(path, find_run(path))[0]


def format_of(path: PathLike) -> str:
    """A short name for the scene's format, such as "PLY" or "SPZ"."""
    return scenes.format_of(resolve(path))


@wraps(scenes.load, assigned=())  # for its signature
def load(path: PathLike, **options: Any) -> Splats:
    """Read a scene in any supported format, from a file, a SOG folder or a training run.

    level is a streamed SOG's level of detail, 0 being the finest. progress is called with the fraction
    done. A damaged or wrong file raises FormatError; one that cannot be opened raises OSError.
    A run's model gets the run's kernel and blur, and its folder also brings the up direction.
    """
    run = find_run(path)
    splats = _read(path, run, options)
    if run and os.path.isdir(run.given):
        with suppress(FormatError, OSError):  # nobody asked for the cameras
            return upright(splats, views_in_scene(run, splats))
    return splats


def load_run(
    path: PathLike, *, data: PathLike | None = None, distortion: bool = False, **options: Any
) -> Run:
    """A training run, from its folder or a file in it. Other options are those of `load`.

    data is the dataset, where it has moved; without one, there is a warning and no cameras. With distortion,
    cameras and photographs keep their lenses, where the trainer undistorted them.
    """
    run = require_run(path, data)
    splats = _read(path, run, options)
    try:
        views = views_in_scene(run, splats)
        return Run(run, upright(splats, views), views, distortion)
    except (FormatError, OSError) as error:
        if data is not None:
            raise
        warnings.warn(f"going on without cameras: {describe(error)}", stacklevel=2)
        return Run(run, splats, [])


def _files(path: PathLike, run: Trainer | None) -> list[Path]:
    """The scene files that a path stands for, newest first, and as relative as the path is."""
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
    newest, *older = _files(path, run)
    try:
        splats = scenes.load(newest, **options)
    except FormatError as error:
        # A fork's checkpoint may have any layout, while its PLY has the usual one.
        if newest.suffix == ".ply" or not (ply := next((f for f in older if f.suffix == ".ply"), None)):
            raise
        warnings.warn(f"{error}. Taking the older {ply}", stacklevel=3)
        splats = scenes.load(ply, **options)
    settings = run.settings() if run and run.models() else {}  # others' files in the run have their own
    return replace(splats, **settings) if settings else splats
