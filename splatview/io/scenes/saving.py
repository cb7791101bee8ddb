"""Fitting a scene to what a format can hold, and saying what that leaves out."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...common.arrays import Matrix
from ...splats import ARRAYS, SCENE_FIELDS, SH_COUNTS, Splats
from ...splats.arrays import Arrays
from ...splats.provenance import InputFile
from ...splats.transform import rotate_in_place
from ...splats.up import rotation_between
from .draft import ANTIALIASED
from .ply_elements import elements_to_write
from .record import make_record
from .writer import SaveRequest, Writer


def losses(splats: Splats, writer: Writer) -> dict[str, str]:
    """Return what a format loses of a scene: a sentence for each field of `Splats` that it affects."""
    kept = _kept_fields(writer)
    lost = {}
    if splats.sh_degree > writer.max_degree:
        lost["sh"] = f"holds SH up to degree {writer.max_degree}, not {splats.sh_degree}; the rest is dropped"
    if splats.motion is not None and "motion" not in kept:
        lost["motion"] = (
            f"cannot hold motion, so only time {splats.motion.middle:g} is written; .ply keeps it"
        )
    if splats.attributes and "attributes" not in kept:
        names = ", ".join(map(repr, splats.attributes))
        lost["attributes"] = f"cannot hold attributes, so these are left out: {names}; .ply keeps them"
    if splats.comments and "comments" not in kept:
        lost["comments"] = (
            f"cannot hold comments, so these are left out: {', '.join(map(repr, splats.comments))}"
        )
    elements = [element.name for element in splats.provenance.ply_elements]
    if "provenance" in kept:
        for element in elements_to_write(splats):
            elements.remove(element.name)
        cause = "cannot keep PLY elements that refer to changed splats, or that share a name"
    else:
        cause = "cannot hold a PLY's other elements"
    if elements:
        lost["provenance"] = f"{cause}, so these are left out: {', '.join(map(repr, elements))}"
    if splats.color_space != Splats.color_space and "color_space" not in kept:
        lost["color_space"] = "cannot declare linear light, so the colours are converted to sRGB"
    if splats.kernel != Splats.kernel and "kernel" not in kept:
        lost["kernel"] = f"cannot hold the kernel; open the file with --kernel {splats.kernel}"
    if any(splats.origin) and "origin" not in kept:
        lost["origin"] = f"cannot hold the origin, so centres are written relative to {splats.origin}"
    if "up" not in kept and not np.array_equal(_turn(splats, writer), np.eye(3)):
        lost["up"] = (
            "cannot say which way is up, so the scene was turned to stand upright, "
            "and its cameras do not fit the new file"
        )
    antialiased = splats.antialiased and "antialiased" in kept
    assumed_blur = ANTIALIASED["blur"] if antialiased else Splats.blur
    if antialiased != splats.antialiased or ("blur" not in kept and splats.blur != assumed_blur):
        flag = "--antialiased " if splats.antialiased else ""
        lost["blur"] = (
            f"cannot hold the scene's screen filter; open the file with {flag}--blur {splats.blur:g}"
        )
    return {name: f"this format {loss}" for name, loss in lost.items()}


def fitted(splats: Splats, writer: Writer, request: SaveRequest) -> Splats:
    """Return the scene as the writer takes it, and fill in the request's record."""
    kept, turn = _kept_fields(writer), _turn(splats, writer)
    if writer.stores_record:
        request.record.update(make_record(splats, turn, with_origin="origin" not in writer.keeps))
    if "motion" not in kept:
        splats = splats.at()
    if "color_space" not in kept:
        splats = splats.in_color_space("srgb")
    splats = replace(
        splats,
        sh=splats.sh[:, : SH_COUNTS[writer.max_degree]],
        attributes=splats.attributes if "attributes" in kept else {},
    )
    if np.array_equal(turn, np.eye(3)):
        return splats
    arrays = Arrays(*(getattr(splats, name).copy() for name in ARRAYS))
    rotate_in_place(arrays, turn)
    return replace(splats, **vars(arrays), up=writer.up or splats.up, origin=tuple(turn @ splats.origin))


def remember_input(splats: Splats, path: Path, unread: list[str], writer: Writer | None) -> Splats:
    """Note on a loaded scene what would be lost if it were saved over its file."""
    if writer is None:
        return splats
    unwritten = tuple(losses(splats, writer))
    if splats.provenance.ply_elements:  # An edit may yet outdate them.
        unwritten += ("provenance",)
    if unread or unwritten:
        file = InputFile(_identity(path), tuple(dict.fromkeys(unread)), unwritten)
        return replace(splats, provenance=replace(splats.provenance, inputs=(file,)))
    return splats


def protect_input(splats: Splats, path: Path, lost: dict[str, str], request: SaveRequest) -> None:
    """Refuse to replace a file that the scene came from, if the new file would lack part of it."""
    for file in splats.provenance.inputs:
        if not path.exists() or _identity(path) != file.identity:
            continue
        causes = [lost[name] for name in file.unwritten if name in lost]
        if file.unread:
            causes.insert(0, f"the new file would lack its {', '.join(file.unread)}")
        if causes:
            request.refuse(f"the scene came from this file, and {causes[0]}", "another file")


def _kept_fields(writer: Writer) -> set[str]:
    return {*writer.keeps, *(SCENE_FIELDS if writer.stores_record else ())}


def _turn(splats: Splats, writer: Writer) -> Matrix:
    return np.eye(3) if writer.up is None else rotation_between(splats.up, writer.up)


def _identity(path: Path) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
