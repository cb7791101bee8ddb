"""What a scene remembers of the files that it came from, so that saving it loses nothing of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..common.arrays import Matrix


@dataclass(frozen=True)
class PlyElement:
    """An element of a PLY other than its splats, such as the camera that SHARP stores."""

    name: str
    count: int
    properties: tuple[str, ...]  # the header's "property ..." lines
    data: bytes  # the rows, in binary little-endian form
    # For faces and edges: the number of splats that their indices refer to, or -1 once those were reordered.
    vertex_count: int | None = None
    transform: tuple[float, ...] | None = None  # the 4x4 matrix, in rows, that has moved the splats since


@dataclass(frozen=True)
class InputFile:
    """A file that holds more than a save in its own format would write back."""

    identity: tuple[int, ...]  # recognises the file under any name, until the file changes
    unread: tuple[str, ...]  # what the file holds and the scene does not, such as "meshes"
    unwritten: tuple[str, ...]  # which of the scene's fields the format's writer would cut or leave out


@dataclass(frozen=True)
class Provenance:
    """The part of a scene's files that is neither splats nor settings."""

    ply_elements: tuple[PlyElement, ...] = ()
    inputs: tuple[InputFile, ...] = ()

    def transformed(self, matrix: Matrix) -> "Provenance":
        """Return the provenance of the scene after a 4x4 transform."""
        elements = []
        for element in self.ply_elements:
            earlier = np.eye(4) if element.transform is None else np.reshape(element.transform, (4, 4))
            elements.append(replace(element, transform=tuple((matrix @ earlier).ravel().tolist())))
        return replace(self, ply_elements=tuple(elements))

    def selected(self, rows: Any, count: int) -> "Provenance":
        """Return the provenance of the splats that a mask, indices or a slice select among `count`."""
        if all(element.vertex_count is None for element in self.ply_elements):
            return self
        if np.array_equal(np.arange(count)[rows], np.arange(count)):
            return self
        elements = (
            element if element.vertex_count is None else replace(element, vertex_count=-1)
            for element in self.ply_elements
        )
        return replace(self, ply_elements=tuple(elements))


def join_provenance(parts: Sequence[Provenance]) -> Provenance:
    """Return the provenance of scenes that are joined into one."""
    elements = dict.fromkeys(element for part in parts for element in part.ply_elements)
    inputs = dict.fromkeys(file for part in parts for file in part.inputs)
    return Provenance(tuple(elements), tuple(inputs))
