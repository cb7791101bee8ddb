"""A glTF's tree of nodes: which meshes hold splats, and where each is drawn."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from ...errors import FormatError
from ...splats.rotations import Array, rotations_of
from ..document import Json
from .gltf_container import GltfFile
from .gltf_primitive import is_splats

INSTANCES_PER_BLOCK = 1 << 14
_NEUTRAL = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}


@dataclass(frozen=True)
class NodeGroup:
    """Nodes that draw one mesh with the same instances, or with none."""

    worlds: Array  # (M, 4, 4): the nodes' world matrices
    instancing: dict[str, Json]  # the accessors of EXT_mesh_gpu_instancing, by the names in _NEUTRAL
    instance_count: int  # It is 1 without instancing.

    @property
    def copy_count(self) -> int:
        return len(self.worlds) * self.instance_count

    def instance_matrices(self, file: GltfFile) -> Iterator[Array]:
        """Yield the instances' (M, 4, 4) matrices, a block at a time."""
        count = self.instance_count
        columns = {name: np.broadcast_to(value, (count, len(value))) for name, value in _NEUTRAL.items()}
        for name, index in self.instancing.items():
            columns[name] = file.accessor(index, len(_NEUTRAL[name]))[:count]
        for first in range(0, count, INSTANCES_PER_BLOCK):
            yield _composed(*(values[first : first + INSTANCES_PER_BLOCK] for values in columns.values()))


@dataclass(frozen=True)
class Mesh:
    """A mesh's primitives that hold splats, and the nodes that draw it."""

    primitives: list[Json]
    groups: list[NodeGroup]

    @cached_property
    def copy_count(self) -> int:
        return sum(group.copy_count for group in self.groups)


def splat_meshes(file: GltfFile) -> list[Mesh]:
    """Return the meshes that the file's chosen scene draws, and that hold splats."""
    uses: dict[int, list[tuple[Json, Array]]] = {}
    for node, world in _mesh_nodes(file):
        uses.setdefault(node["mesh"].whole(), []).append((node, world))
    meshes = []
    for index, nodes in uses.items():
        primitives = list(filter(is_splats, file.json["meshes"].at(index)["primitives"].entries()))
        if primitives:
            meshes.append(Mesh(primitives, list(_groups(file, nodes))))
    if not meshes:
        held = "a mesh" if uses else "no mesh"
        raise FormatError(f"its scene holds {held}, and no Gaussian splats (KHR_gaussian_splatting)")
    return meshes


def _groups(file: GltfFile, nodes: list[tuple[Json, Array]]) -> Iterator[NodeGroup]:
    def accessor_indices(use: tuple[Json, Array]) -> dict[str, int]:
        return {name: index.whole() for name, index in _instancing(use[0]).items()}

    for _, group in groupby(nodes, accessor_indices):
        members = list(group)
        instancing = _instancing(members[0][0])
        counts = [file.entry("accessors", index)["count"].whole() for index in instancing.values()]
        yield NodeGroup(np.array([world for _, world in members]), instancing, min(counts, default=1))


def _instancing(node: Json) -> dict[str, Json]:
    attributes = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
    return {name: attributes[name.upper()] for name in _NEUTRAL if name.upper() in attributes}


def _mesh_nodes(file: GltfFile) -> Iterator[tuple[Json, Array]]:
    """Yield each node that has a mesh, with its world matrix. A file with no nodes draws every mesh."""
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


def _local_matrix(node: Json) -> Array:
    if "matrix" in node:
        return node["matrix"].numbers(16).reshape(4, 4).T
    rows = [node.get(name, neutral).numbers(len(neutral))[None] for name, neutral in _NEUTRAL.items()]
    return _composed(*rows)[0]


def _composed(translations: Array, rotations: Array, scales: Array) -> Array:
    """Return (M, 4, 4) matrices that scale, then rotate by x, y, z, w quaternions, then translate."""
    matrices = np.tile(np.eye(4), (len(translations), 1, 1))
    if rotations[:, :3].any():
        matrices[:, :3, :3] = rotations_of(np.roll(rotations, 1, axis=1))
    matrices[:, :3, :3] *= scales[:, None]
    matrices[:, :3, 3] = translations
    return matrices
