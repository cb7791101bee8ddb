"""What a scene remembers of the files that it came from, so that saving it loses nothing of them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class PlyElement:
    """An element of a PLY other than its splats, such as the camera that SHARP stores."""

    name: str
    count: int
    properties: tuple[str, ...]  # the header's "property ..." lines
    data: bytes  # the rows, in binary little-endian form
    vertex_count: int | None = None  # for faces and edges: the number of splats that their indices refer to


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


def join_provenance(parts: Sequence[Provenance]) -> Provenance:
    """Return the provenance of scenes that are joined into one."""
    elements = dict.fromkeys(element for part in parts for element in part.ply_elements)
    inputs = dict.fromkeys(file for part in parts for file in part.inputs)
    return Provenance(tuple(elements), tuple(inputs))
