"""Scene files in and out, as NumPy arrays."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...common.files import whole_file
from ...errors import FormatError
from ...splats import Splats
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
    "zipped SOG": sog.read_zipped,
    "streamed SOG": streamed_sog.read,
    "glTF": gltf.read,
    "GLB": gltf.read,
    "checkpoint": checkpoint.read,
}


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Readers give only the cause of an error; this adds the file."""
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from error.__cause__
    except MemoryError as error:
        raise FormatError(f"{path}: the scene does not fit in this computer's memory") from error


def resolve(path: str | os.PathLike[str]) -> Path:
    """The file that load opens: path itself, a SOG folder's JSON, or a training folder's latest model."""
    given = Path(os.path.expanduser(path))
    with _naming(given):
        return scene_file(given)


def format_of(path: str | os.PathLike[str]) -> str:
    """A short name for the scene's format, such as "PLY" or "SPZ"."""
    file = resolve(path)
    with _naming(file):
        return identify(file)


def load(
    path: str | os.PathLike[str],
    *,
    level: int = 0,
    max_splats: int = 200_000_000,
    progress: Callable[[float], None] | None = None,
) -> Splats:
    """Read a scene in any supported format, from a file, a SOG folder or a training folder.

    level is a streamed SOG's level of detail, 0 being the finest. progress is called with the fraction
    done. A damaged or wrong file raises FormatError; one that cannot be opened raises OSError.
    """
    if not isinstance(level, int | np.integer) or level < 0:
        raise ValueError(f"level must be a whole number, zero or more; got {level!r}")
    file = resolve(path)
    request = Request(level, max_splats, progress)
    # A file may hold any bits; the splats that they spoil are counted at the end.
    with _naming(file), np.errstate(all="ignore"):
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
