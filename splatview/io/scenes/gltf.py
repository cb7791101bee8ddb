"""glTF and GLB with KHR_gaussian_splatting: every splat primitive of the scene, placed by its nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...errors import FormatError
from ...splats.rotations import Array, rotations_of
from ..document import Json
from .draft import Draft
from .gltf_container import GltfFile, ShortBuffer
from .gltf_primitive import checked_degree, count_of, decode, is_splats
from .record import RECORD_KEY
from .request import Request, cut_within

_NEUTRAL = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}


@dataclass
class _Mesh:
    primitives: list[Json]  # those that hold splats
    nodes: list[tuple[Json, Array]] = field(default_factory=list)  # its uses, with their world matrices


def read(path: Path, request: Request) -> Draft:
    file = GltfFile(path, request)
    meshes = _splat_meshes(file)
    counts = [[count_of(file, primitive) for primitive in mesh.primitives] for mesh in meshes]
    totals = [
        sum(own) * sum(_copy_count(file, node) for node, _ in mesh.nodes)
        for mesh, own in zip(meshes, counts, strict=True)
    ]
    parts: list[Draft] = []
    try:
        degree = max(checked_degree(file, primitive) for mesh in meshes for primitive in mesh.primitives)
        request.admit(sum(totals), degree)
        for mesh, own, total, step in zip(meshes, counts, totals, request.split(totals), strict=True):
            if total:
                steps = zip(mesh.primitives, step.split(own), strict=True)
                local = Draft.join([decode(file, primitive, part) for primitive, part in steps])
                matrices = [world @ _copy_matrices(file, node) for node, world in mesh.nodes]
                parts.append(local.placed(np.concatenate(matrices)))
    except ShortBuffer as short:
        raise cut_within(short.held, short.needed, sum(totals)) from None
    draft = Draft.join(parts) if parts else Draft.zeros(0, degree)
    draft.settings["up"] = (0, 1, 0)
    extras = file.json["asset"].get("extras", {})
    if isinstance(extras.value, dict) and RECORD_KEY in extras:
        draft.record = extras[RECORD_KEY]
    return draft


def _splat_meshes(file: GltfFile) -> list[_Mesh]:
    meshes: dict[str, _Mesh] = {}
    for node, world in _mesh_nodes(file):
        mesh = file.entry("meshes", node["mesh"])
        if mesh.place not in meshes:
            meshes[mesh.place] = _Mesh(list(filter(is_splats, mesh["primitives"].entries())))
        meshes[mesh.place].nodes.append((node, world))
    if not (found := [mesh for mesh in meshes.values() if mesh.primitives]):
        held = "a mesh" if meshes else "no mesh"
        raise FormatError(f"its scene holds {held}, and no Gaussian splats (KHR_gaussian_splatting)")
    return found


def _mesh_nodes(file: GltfFile) -> Iterator[tuple[Json, Array]]:
    """Each node that has a mesh, with its world matrix."""
    nodes = file.json.get("nodes", [])
    if not nodes.entries():
        count = len(file.json.get("meshes", []).entries())
        yield from ((Json({"mesh": index}), np.eye(4)) for index in range(count))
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
            yield node, world
        pending += [(child.whole(), world) for child in reversed(node.get("children", []).entries())]


def _roots(file: GltfFile) -> list[int]:
    if file.json.get("scenes", []).entries():
        scene = file.entry("scenes", file.json.get("scene", 0))
        return [index.whole() for index in scene.get("nodes", []).entries()]
    nodes = file.json["nodes"].entries()
    children = {child.whole() for node in nodes for child in node.get("children", []).entries()}
    return [index for index in range(len(nodes)) if index not in children]


def _composed(translations: Array, rotations: Array, scales: Array) -> Array:
    matrices = np.tile(np.eye(4), (len(translations), 1, 1))
    matrices[:, :3, :3] = rotations_of(np.roll(rotations, 1, axis=1)) * scales[:, None]
    matrices[:, :3, 3] = translations
    return matrices


def _local_matrix(node: Json) -> Array:
    if "matrix" in node:
        return node["matrix"].numbers(16).reshape(4, 4).T
    return _composed(*(node.get(name, value).numbers(len(value))[None] for name, value in _NEUTRAL.items()))[
        0
    ]


def _instancing(node: Json) -> dict[str, Json]:
    """The accessors of EXT_mesh_gpu_instancing, which draws a node's mesh many times."""
    attributes = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
    return {name: attributes[name.upper()] for name in _NEUTRAL if name.upper() in attributes}


def _copy_count(file: GltfFile, node: Json) -> int:
    return min((file.entry("accessors", i)["count"].whole() for i in _instancing(node).values()), default=1)


def _copy_matrices(file: GltfFile, node: Json) -> Array:
    count, given = _copy_count(file, node), _instancing(node)
    columns = {name: np.broadcast_to(value, (count, len(value))) for name, value in _NEUTRAL.items()}
    columns |= {name: file.accessor(index, len(_NEUTRAL[name]))[:count] for name, index in given.items()}
    return _composed(*columns.values())
