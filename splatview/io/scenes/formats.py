"""The table of scene formats: how each is read and written, and what it cannot hold."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ...splats import KERNELS, Splats
from ...splats.arrays import sample
from . import (
    checkpoint,
    compressed_ply,
    gltf,
    gltf_writer,
    ksplat,
    ply,
    sog,
    sog_writer,
    splat,
    spz,
    streamed_sog,
)
from .draft import ANTIALIASED, Draft
from .progress import Progress
from .request import Request


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    read: Callable[[Path, Request], Draft]
    write: Callable[[Splats, BinaryIO, Progress], None] | None = None  # it leaves out what it cannot hold
    degree: int = 4  # the highest that is written
    kernels: tuple[str, ...] = ("ellipse",)
    keeps: tuple[str, ...] = ()  # which other settings are written
    step: Callable[[Splats], float] = lambda _: 0  # what centres are rounded to, where that can be coarse

    def losses(self, splats: Splats) -> Iterator[str]:
        """What writing these splats will lose, in words that follow "this format"."""
        if splats.sh_degree > self.degree:
            yield f"holds SH up to degree {self.degree}, not {splats.sh_degree}; the rest is dropped"
        if splats.kernel not in self.kernels:
            yield f"cannot hold the kernel; open the file with --kernel {splats.kernel}"
        if any(splats.origin) and "origin" not in self.keeps:
            yield f"cannot hold the origin, so centres are written relative to {splats.origin}"
        if splats.up != Splats.up and "up" not in self.keeps:
            yield "cannot say which way is up; open the file with --up {:g},{:g},{:g}".format(*splats.up)
        antialiased = splats.antialiased and "antialiased" in self.keeps
        blur = splats.blur if "blur" in self.keeps else ANTIALIASED["blur"] if antialiased else Splats.blur
        if (antialiased, blur) != (splats.antialiased, splats.blur):
            flags = f"{'--antialiased ' * splats.antialiased}--blur {splats.blur:g}"
            yield f"cannot hold the scene's screen filter; open the file with {flags}"
        if splats and (step := self.step(splats)) > np.median(sample(splats.scales).max(axis=1)):
            yield f"rounds these centres to {step:.2g}, which is more than a typical splat's size"


_IN_COMMENTS = "up", "antialiased", "blur"
FORMATS = {
    "PLY": Format((".ply",), ply.read, ply.write, 4, KERNELS, (*_IN_COMMENTS, "origin")),
    "compressed PLY": Format(
        (".compressed.ply",),
        compressed_ply.read,
        compressed_ply.write,
        compressed_ply.DEGREE,
        KERNELS,
        _IN_COMMENTS,
    ),
    "splat": Format((".splat",), splat.read, splat.write, 0),
    "ksplat": Format((".ksplat",), ksplat.read),
    "SPZ": Format((".spz",), spz.read, spz.write, keeps=("antialiased",), step=spz.step),
    "zipped SOG": Format(
        (".sog",),
        sog.read,
        sog_writer.write,
        sog_writer.DEGREE,
        ("ellipse", "disc"),
        ("antialiased",),
        sog_writer.step,
    ),
    "SOG": Format((), sog.read),
    "streamed SOG": Format(
        (), streamed_sog.read, None, sog_writer.DEGREE, KERNELS, (*_IN_COMMENTS, "origin"), sog_writer.step
    ),
    "GLB": Format((".glb",), gltf.read, gltf_writer.write, gltf_writer.DEGREE, keeps=("up", "origin")),
    "glTF": Format((".gltf",), gltf.read),
    "checkpoint": Format((".pt", ".pth", ".ckpt"), checkpoint.read),
}
SUFFIXES = {suffix: name for name, row in FORMATS.items() for suffix in row.suffixes}
WRITTEN = tuple(suffix for suffix, name in SUFFIXES.items() if FORMATS[name].write)


def named_by(path: str | os.PathLike[str]) -> str | None:
    """The format that a file's name stands for."""
    endings = [suffix for suffix in SUFFIXES if os.fspath(path).lower().endswith(suffix)]
    return SUFFIXES[max(endings, key=len)] if endings else None
