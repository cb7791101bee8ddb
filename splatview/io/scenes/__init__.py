"""Scene files in and out, as NumPy arrays."""

import logging
import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...common.files import whole_file
from ...splats import Splats
from ...splats.arrays import Arrays
from ..diagnosis import naming
from . import saving, sog_tree, streamed_sog_writer
from .detection import identify, scene_file
from .formats import FORMATS, WRITTEN, named_by
from .level_files import has_levels, load_levels, save_levels
from .request import Request
from .writer import SaveRequest, Writer

__all__ = ["format_of", "has_levels", "load", "load_levels", "resolve", "save", "save_levels"]

PathLike = str | os.PathLike[str]
Callback = Callable[[float], None]

# Hints that are too common to be warnings. The commands print them.
notes = logging.getLogger("splatview.notes")


def resolve(path: PathLike) -> Path:
    """Return the file that `load` opens: the path itself, a SOG folder's JSON, or a folder's latest model."""
    given = Path(os.path.expanduser(path))
    with naming(given):
        return scene_file(given)


def format_of(path: PathLike) -> str:
    """Return a short name for a scene's format, such as "PLY" or "SPZ"."""
    file = resolve(path)
    with naming(file):
        return identify(file)


def load(
    path: PathLike,
    *,
    up: str | ArrayLike | None = None,
    kernel: str | None = None,
    antialiased: bool | None = None,
    blur: float | None = None,
    level: int = 0,
    max_splats: int | None = None,
    linear_opacity: bool | None = None,
    linear_scales: bool | None = None,
    progress: Callback | None = None,
) -> Splats:
    """Read a scene in any supported format. The file's content decides the format.

    Splats with invalid values are dropped, and a warning counts them. A training run's model gets the
    run's kernel and blur, and the run's folder also gives the up direction.

    Args:
        path: A scene file, a SOG folder or a training folder.
        up: The direction that is up, as three numbers or an axis such as `"z"`, in place of what the file
            says. It moves no splat.
        kernel: `"ellipse"`, `"disc"` or `"ray"`, in place of what the file says.
        antialiased: Whether the scene was trained with antialiasing, in place of what the file says.
        blur: The screen filter's variance in square pixels, in place of what the file says.
        level: The level of detail of a scene that has several. 0 is the finest.
        max_splats: The most splats to accept, in place of the usual limits on a file's size.
        linear_opacity: Whether a PLY holds its opacities as they are, and not as logits. By default the
            values decide.
        linear_scales: Whether a PLY holds its scales as they are, and not as logarithms. By default the
            values decide.
        progress: A function that is called with the fraction done, from 0 to 1.

    Returns:
        The scene, with unit quaternions.

    Raises:
        FormatError: The file is damaged, is no splat scene, or is over a limit.
        OSError: The file cannot be opened.
        ValueError: An argument is invalid.
    """
    if not isinstance(level, int | np.integer) or level < 0:
        raise ValueError(f"level must be a whole number, zero or more; got {level!r}")
    overrides = _overrides(up=up, kernel=kernel, antialiased=antialiased, blur=blur)
    file = resolve(path)
    request = Request(
        progress,
        level=level,
        max_splats=max_splats,
        linear_opacity=linear_opacity,
        linear_scales=linear_scales,
    )
    request.include(file)
    # A file may hold any bits. The splats that they spoil are counted at the end.
    with naming(file), np.errstate(all="ignore"):
        row = FORMATS[identify(file)]
        draft = row.read(file, request.part(0, 0.9))
        splats = draft.finish()
    if file.name.lower() == sog_tree.NAME:
        splats = saving.remember_input(splats, file, draft.unread, streamed_sog_writer.HOLDS)
    elif named := named_by(file):
        splats = saving.remember_input(splats, file, draft.unread, FORMATS[named].writer)
    for message in dict.fromkeys(draft.warnings):
        warnings.warn(f"{file}: {message}", stacklevel=4)
    if row.comes_both_ways_up and "up" not in draft.settings | overrides:
        notes.info(
            "%s does not say which way is up; if it is upside down, give --up y", file, extra={"file": file}
        )
    request.report(1)
    return replace(splats, **overrides) if overrides else splats


def _overrides(**settings: Any) -> dict[str, Any]:
    """Return the settings that were given, checked before any time goes on reading."""
    given = {name: value for name, value in settings.items() if value is not None}
    checked = Splats(**vars(Arrays.zeros(0, 0)), **given)
    return {name: getattr(checked, name) for name in given}


def writer_for(path: PathLike) -> Writer | None:
    """Return the writer that a name stands for, or None for the name of levels of detail.

    Raises:
        ValueError: Nothing is written under such a name.
    """
    if Path(path).name.lower() == sog_tree.NAME:
        return None
    name = named_by(path)
    if name and (writer := FORMATS[name].writer):
        return writer
    cause = "that format is only read" if name else "the name stands for no format that is written"
    raise ValueError(
        f"{os.fspath(path)}: {cause}; it must end in one of {', '.join(WRITTEN)}, or be DIR/{sog_tree.NAME}"
    )


def save(splats: Splats, path: PathLike, *, lossy: bool = False, progress: Callback | None = None) -> None:
    """Write a scene in the format that the name stands for. See `Splats.save`."""
    writer, request = writer_for(path), SaveRequest(progress, lossy=lossy)
    if writer is None:
        save_levels(splats, path, lossy=lossy, progress=progress)
        return
    target = Path(os.path.expanduser(path))
    lost = saving.losses(splats, writer)
    with naming(os.fspath(path)), whole_file(os.path.expanduser(path)) as file, np.errstate(over="ignore"):
        saving.protect_input(splats, target, lost, request)
        writer.write(saving.fitted(splats, writer, request), file, request)
        # Inside the block, so that a program that makes warnings errors keeps its old file.
        for message in dict.fromkeys([*lost.values(), *request.warnings]):
            warnings.warn(f"{os.fspath(path)}: {message}", stacklevel=3)
    request.report(1)
