"""Scene files in and out, as NumPy arrays."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...common.files import whole_file
from ...splats import Splats
from ..diagnosis import naming
from . import checkpoint, compressed_ply, gltf, ksplat, ply, sog, splat, spz, streamed_sog
from .detection import SUFFIXES, identify, scene_file
from .draft import Draft
from .request import Request

__all__ = ["format_of", "load", "resolve", "save"]

READERS: dict[str, Callable[[Path, Request], Draft]] = {
    "PLY": ply.read,
    "compressed PLY": compressed_ply.read,
    "splat": splat.read,
    "ksplat": ksplat.read,
    "SPZ": spz.read,
    "SOG": sog.read,
    "zipped SOG": sog.read,
    "streamed SOG": streamed_sog.read,
    "glTF": gltf.read,
    "GLB": gltf.read,
    "checkpoint": checkpoint.read,
}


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
        draft = READERS[identify(file)](file, request.part(0, 0.9))
        splats = draft.finish()
    for message in dict.fromkeys(draft.warnings):
        warnings.warn(f"{file}: {message}", stacklevel=2)
    request.report(1)
    return splats


def save(splats: Splats, path: str | os.PathLike[str]) -> None:
    """Write a standard 3DGS PLY with the scene's settings, whole or not at all."""
    suffix = Path(path).suffix.lower()
    if suffix != ".ply" and suffix in SUFFIXES:
        raise ValueError(f"{os.fspath(path)}: only PLY can be written; give the file a .ply name")
    with whole_file(os.path.expanduser(path)) as file:
        ply.write(splats, file)
