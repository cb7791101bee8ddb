"""glTF and GLB with KHR_gaussian_splatting: every splat primitive of the scene, placed by its nodes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...errors import FormatError
from ..document import Json
from .draft import Draft
from .gltf_container import GltfFile, ShortBuffer
from .gltf_primitive import count_of, decode, is_splats
from .request import Request, cut_within
from .transform import Array, rotations_of, transformed


def read(path: Path, request: Request) -> Draft:
    file = GltfFile(path)
    uses: dict[str, tuple[Json, list[Array]]] = {}
    for mesh, matrix in _placed_meshes(file):
        uses.setdefault(mesh.place, (mesh, []))[1].append(matrix)
    placed = [
        (primitive, matrices, count_of(file, primitive) * len(matrices))
        for mesh, matrices in uses.values()
        for primitive in mesh["primitives"].entries()
        if is_splats(primitive)
    ]
    if not placed:
        held = "a mesh" if uses else "no mesh"
        raise FormatError(f"its scene holds {held}, and no Gaussian splats (KHR_gaussian_splatting)")
    counts = [count for *_, count in placed]
    request.admit(sum(counts))
    parts: list[Draft] = []
    for (primitive, matrices, _), step in zip(placed, request.split(counts), strict=True):
        try:
            local = decode(file, primitive, step)
        except ShortBuffer as short:
            raise cut_within(short.held, short.needed, sum(counts)) from None
        parts += [transformed(local, matrix) for matrix in matrices]
    draft = Draft.join(parts)
    draft.settings["up"] = (0, 1, 0)
    return draft


def _placed_meshes(file: GltfFile) -> Iterator[tuple[Json, Array]]:
    """Each use of a mesh, with its world matrix."""
    nodes = file.json.get("nodes", [])
    if not nodes.entries():
        yield from ((mesh, np.eye(4)) for mesh in file.json.get("meshes", []).entries())
        return
    pending = [(index, np.eye(4)) for index in reversed(_roots(file))]
    seen = set()
    while pending:
        index, parent = pending.pop()
        if index in seen:
            raise FormatError(f"nodes[{index}] is reached twice, but nodes must form a tree")
        seen.add(index)
        node = nodes.at(index)
        world = parent @ _local_matrix(node)
        if "mesh" in node:
            mesh = file.entry("meshes", node["mesh"])
            yield from ((mesh, world @ copy) for copy in _copies(file, node))
        pending += [(child.whole(), world) for child in reversed(node.get("children", []).entries())]


def _roots(file: GltfFile) -> list[int]:
    if file.json.get("scenes", []).entries():
        scene = file.entry("scenes", file.json.get("scene", 0))
        return [index.whole() for index in scene.get("nodes", []).entries()]
    nodes = file.json["nodes"].entries()
    children = {child.whole() for node in nodes for child in node.get("children", []).entries()}
    return [index for index in range(len(nodes)) if index not in children]


def _composed(translation: Array, rotation: Array, scale: Array) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3] = rotations_of(np.roll(rotation, 1)[None].astype(np.float64))[0] * scale
    matrix[:3, 3] = translation
    return matrix


_NEUTRAL = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}


def _local_matrix(node: Json) -> Array:
    if "matrix" in node:
        return node["matrix"].numbers(16).reshape(4, 4).T
    return _composed(*(node.get(name, value).numbers(len(value)) for name, value in _NEUTRAL.items()))


def _copies(file: GltfFile, node: Json) -> list[Array]:
    """The matrices of EXT_mesh_gpu_instancing, or else one that changes nothing."""
    attributes = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
    given = {
        name: file.accessor(attributes[name.upper()], len(value))
        for name, value in _NEUTRAL.items()
        if name.upper() in attributes
    }
    count = min(map(len, given.values()), default=1)
    columns = (given.get(name, np.tile(value, (count, 1))) for name, value in _NEUTRAL.items())
    return [_composed(*parts) for parts in zip(*columns, strict=False)]
