"""Scene files in and out, as NumPy arrays."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...common.files import whole_file
from ...splats import Splats
from ..diagnosis import naming
from .detection import identify, scene_file
from .formats import FORMATS, WRITTEN, named_by
from .progress import Progress
from .request import Request

__all__ = ["format_of", "load", "resolve", "save"]


def resolve(path: str | os.PathLike[str]) -> Path:
    """The file that load opens: path itself, a SOG folder's JSON, or a training folder's latest model."""
    given = Path(os.path.expanduser(path))
    with naming(given):
        return scene_file(given)


def format_of(path: str | os.PathLike[str]) -> str:
    """A short name for the scene's format, such as "PLY" or "SPZ"."""
    file = resolve(path)
    with naming(file):
        return identify(file)


def load(
    path: str | os.PathLike[str],
    *,
    level: int = 0,
    max_splats: int | None = None,
    linear_opacity: bool = False,
    linear_scales: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Splats:
    """Read a scene in any supported format, from a file, a SOG folder or a training folder.

    level is a streamed SOG's level of detail, 0 being the finest. max_splats takes the place of the usual
    limits. linear_opacity and linear_scales are for a PLY that wrongly holds them without the logit or the
    logarithm. progress is called with the fraction done. A damaged or wrong file raises FormatError; one
    that cannot be opened raises OSError.
    """
    if not isinstance(level, int | np.integer) or level < 0:
        raise ValueError(f"level must be a whole number, zero or more; got {level!r}")
    file = resolve(path)
    request = Request(
        progress,
        level=level,
        max_splats=max_splats,
        linear_opacity=linear_opacity,
        linear_scales=linear_scales,
    )
    request.include(file)
    # A file may hold any bits; the splats that they spoil are counted at the end.
    with naming(file), np.errstate(all="ignore"):
        draft = FORMATS[identify(file)].read(file, request.part(0, 0.9))
        splats = draft.finish()
    for message in dict.fromkeys(draft.warnings):
        warnings.warn(f"{file}: {message}", stacklevel=4)
    request.report(1)
    return splats


def save(
    splats: Splats, path: str | os.PathLike[str], *, progress: Callable[[float], None] | None = None
) -> None:
    """Write the format that the name stands for, or PLY if it stands for none. See Splats.save."""
    row, work = FORMATS[named_by(path) or "PLY"], Progress(progress)
    if row.write is None:
        raise ValueError(
            f"{os.fspath(path)}: that format is only read; these are written: {', '.join(WRITTEN)}"
        )
    with naming(os.fspath(path)), whole_file(os.path.expanduser(path)) as file, np.errstate(over="ignore"):
        for loss in row.losses(splats):
            warnings.warn(f"{os.fspath(path)}: this format {loss}", stacklevel=3)
        row.write(splats, file, work)
    work.report(1)
