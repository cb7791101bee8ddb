"""A PLY's elements other than its splats, which are carried from the file that is loaded to those saved."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...splats import Splats
from ...splats.provenance import PlyElement
from .ply_container import PlyFile

_VERTEX_INDICES = {"vertex_index", "vertex_indices", "vertex1", "vertex2"}  # columns of faces and edges
# Two elements of Apple's SHARP, with the header lines that it gives them.
_COLOR_SPACE = "color_space", 1, ("property uchar color_space",)
_CAMERA_POSE = "extrinsic", 16, ("property float extrinsic",)


def read_elements(ply: PlyFile) -> tuple[PlyElement, ...]:
    """Return all the elements but the vertices."""
    elements = []
    for name, count in ply.counts.items():
        if name != "vertex":
            has_indices = not _VERTEX_INDICES.isdisjoint([*ply.columns(name), *ply.list_columns(name)])
            vertex_count = ply.counts["vertex"] if has_indices else None
            elements.append(PlyElement(name, count, *ply.verbatim(name), vertex_count))
    return tuple(elements)


def declare_linear_light(elements: Sequence[PlyElement]) -> bool:
    """Return whether SHARP's color_space element says that the colours are linear."""
    return any(_header(element) == _COLOR_SPACE and element.data == b"\1" for element in elements)


def elements_to_write(splats: Splats) -> list[PlyElement]:
    """Return the elements that still hold for the scene, brought up to date.

    Faces are left out once the splats that they join have changed. Of several elements with one name, which
    come from joining scenes, the first is written.
    """
    elements: dict[str, PlyElement] = {}
    for element in splats.provenance.ply_elements:
        if element.vertex_count not in (None, len(splats)):
            continue
        if _header(element) == _COLOR_SPACE:
            element = replace(element, data=b"\1" if splats.color_space == "linear" else b"\0")
        elif _header(element) == _CAMERA_POSE and element.transform is not None:
            element = replace(element, data=_moved_pose(element.data, np.reshape(element.transform, (4, 4))))
        elements.setdefault(element.name, element)
    return list(elements.values())


def _header(element: PlyElement) -> tuple[str, int, tuple[str, ...]]:
    return element.name, element.count, element.properties


def _moved_pose(data: bytes, transform: np.ndarray) -> bytes:
    """Return the world-to-camera matrix that sees the transformed scene as this one saw the original."""
    view = np.frombuffer(data, "<f4").reshape(4, 4) @ np.linalg.pinv(transform)
    view[:3] *= np.cbrt(abs(np.linalg.det(transform)))  # A camera's pose has no scale.
    return view.astype("<f4").tobytes()
