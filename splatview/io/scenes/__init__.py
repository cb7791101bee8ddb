"""Scene files in and out, as NumPy arrays."""

import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...common.files import whole_file
from ...errors import FormatError
from ...levels import Levels
from ...splats import Splats
from ..diagnosis import naming
from . import sog_tree, streamed_sog, streamed_sog_writer
from .detection import identify, scene_file
from .formats import FORMATS, WRITTEN, named_by
from .progress import Progress
from .request import Request

__all__ = ["format_of", "has_levels", "load", "load_levels", "resolve", "save", "save_levels"]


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


def has_levels(path: str | os.PathLike[str]) -> bool:
    """Whether this is for load_levels. What is wrong with a path is left for load to say."""
    with suppress(FormatError, OSError):
        return format_of(path) == "streamed SOG"
    return False


def load_levels(path: str | os.PathLike[str]) -> Levels:
    """Open a streamed SOG, given its lod-meta.json or its folder. Chunks are read when a frame needs them."""
    file = resolve(path)
    with naming(file):
        try:
            return streamed_sog.read_levels(file)
        except FormatError:  # only now, since to identify a city's tree takes as long as to read it
            if (name := identify(file)) == "streamed SOG":
                raise
        raise FormatError(f"it is {name}, which has no levels; make them with Levels.build(load(path))")


def save_levels(
    levels: Levels, path: str | os.PathLike[str], *, progress: Callable[[float], None] | None = None
) -> None:
    """See Levels.save."""
    given, work = Path(os.path.expanduser(path)), Progress(progress)
    folder = given.parent if given.name.lower() == sog_tree.NAME else given
    if folder == given and not folder.is_dir() and (named_by(folder) or folder.suffix.lower() == ".json"):
        raise ValueError(f"{given}: levels are saved in a folder, or as {sog_tree.NAME} in one")
    for loss in FORMATS["streamed SOG"].losses(levels[: min(len(levels), streamed_sog_writer.CHUNK_SIZE)]):
        warnings.warn(f"{given}: this format {loss}", stacklevel=3)
    streamed_sog_writer.write(levels, folder, work)
    work.report(1)
