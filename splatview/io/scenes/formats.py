"""The table of scene formats: the names that stand for each, and its reader and writer."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...levels import Levels
from . import (
    checkpoint,
    compressed_ply,
    gltf,
    gltf_writer,
    ksplat,
    lcc,
    lcc2,
    ply,
    ply_writer,
    sog,
    sog_writer,
    splat,
    splatv,
    spz,
    streamed_sog,
)
from .draft import Draft
from .request import Request
from .writer import Writer


@dataclass(frozen=True)
class Format:
    """A scene format. detection.py recognises its files."""

    suffixes: tuple[str, ...]
    read: Callable[[Path, Request], Draft]
    writer: Writer | None = None
    comes_both_ways_up: bool = False  # whether files that declare no up are commonly +Y up as well as -Y
    read_levels: Callable[[Path], Levels] | None = None  # for a format that has levels of detail


FORMATS = {
    "PLY": Format((".ply",), ply.read, ply_writer.WRITER),
    "compressed PLY": Format((".compressed.ply",), compressed_ply.read, compressed_ply.WRITER),
    "splat": Format((".splat",), splat.read, splat.WRITER),
    "splatv": Format((".splatv",), splatv.read),
    "ksplat": Format((".ksplat",), ksplat.read),
    "SPZ": Format((".spz",), spz.read, spz.WRITER, comes_both_ways_up=True),
    "zipped SOG": Format((".sog",), sog.read, sog_writer.WRITER),
    "SOG": Format((), sog.read),
    "streamed SOG": Format((), streamed_sog.read, read_levels=streamed_sog.read_levels),
    "LCC": Format((".lcc",), lcc.read, read_levels=lcc.read_levels),
    "LCC2": Format((".lcc2",), lcc2.read, read_levels=lcc2.read_levels),
    "GLB": Format((".glb",), gltf.read, gltf_writer.WRITER),
    "glTF": Format((".gltf",), gltf.read),
    "checkpoint": Format((".pt", ".pth", ".ckpt"), checkpoint.read),
}
SUFFIXES = {suffix: name for name, row in FORMATS.items() for suffix in row.suffixes}
WRITTEN = tuple(suffix for suffix, name in SUFFIXES.items() if FORMATS[name].writer)


def named_by(path: str | os.PathLike[str]) -> str | None:
    """Return the format that a file's name stands for, as a key of FORMATS."""
    endings = [suffix for suffix in SUFFIXES if os.fspath(path).lower().endswith(suffix)]
    return SUFFIXES[max(endings, key=len)] if endings else None
