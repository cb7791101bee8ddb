"""Reading glTF and GLB with KHR_gaussian_splatting: every splat primitive, placed by its nodes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import FormatError
from ...splats.arrays import Arrays
from ...splats.color_spaces import converted_sh
from ...splats.transform import place
from .draft import Draft
from .gltf_container import COPYRIGHT, GltfFile, ShortBuffer
from .gltf_nodes import Mesh, NodeGroup, splat_meshes
from .gltf_primitive import checked_degree, count_of, decode, other_attributes
from .record import RECORD_KEY
from .request import Request, cut_within


def read(path: Path, request: Request) -> Draft:
    file = GltfFile(path, request)
    meshes = splat_meshes(file)
    parts: list[Mesh] = []
    for mesh in meshes:
        # To join a mesh's primitives takes memory, and saves time only if it has several copies.
        parts += [mesh] if mesh.copy_count > 1 else [Mesh([one], mesh.groups) for one in mesh.primitives]
    counts = [part.copy_count * sum(count_of(file, one) for one in part.primitives) for part in parts]
    try:
        degree = max(checked_degree(file, primitive) for part in parts for primitive in part.primitives)
        request.admit(sum(counts), degree)
        if len(parts) == 1 and parts[0].copy_count == 1:
            draft = _read_single(file, parts[0], request)
        else:
            draft = _read_many(file, parts, counts, degree, request)
    except ShortBuffer as short:
        raise cut_within(short.held, short.needed, sum(counts)) from None
    draft.settings["up"] = (0, 1, 0)
    if "copyright" in file.json["asset"]:
        draft.settings["comments"] = (f"{COPYRIGHT}{file.json['asset']['copyright'].value}",)
    draft.unread += _unread(file, meshes)
    extras = file.json["asset"].get("extras", {})
    if isinstance(extras.value, dict) and RECORD_KEY in extras:
        draft.record = extras[RECORD_KEY]
    return draft


def _read_single(file: GltfFile, mesh: Mesh, request: Request) -> Draft:
    """Read the usual file, whose one primitive is drawn once, with no second copy of its arrays."""
    draft = decode(file, mesh.primitives[0], request)
    (group,) = (group for group in mesh.groups if group.instance_count)
    matrix = group.worlds[0] @ next(group.instance_matrices(file))[0]
    if not np.array_equal(matrix, np.eye(4)):
        draft.means = draft.means.astype(np.float64)  # A node may place the scene on the Earth.
        _place(draft, matrix[None], draft, draft.kernel)
    return draft


def _read_many(file: GltfFile, parts: list[Mesh], counts: list[int], degree: int, request: Request) -> Draft:
    """Decode each primitive once, and write its copies straight into the whole scene's arrays."""
    whole = Draft.zeros(sum(counts), degree, np.float64)
    empty_parts: list[Draft] = []  # They have each primitive's settings and warnings.
    first = 0
    for mesh, count, step in zip(parts, counts, request.split(counts), strict=True):
        if not count:
            continue
        steps = step.part(0, 1 / (1 + mesh.copy_count)).split([1] * len(mesh.primitives))
        local = Draft.join([decode(file, *job) for job in zip(mesh.primitives, steps, strict=True)])
        if local.kernel == "disc":
            local.scales[:, 2] = 0
        if empty_parts and local.color_space != empty_parts[0].color_space:
            local.sh = converted_sh(local.sh, empty_parts[0].color_space)
        for group in mesh.groups:
            end = first + len(local) * group.copy_count
            _place_group(file, local, group, whole.rows(slice(first, end)))
            first = end
        step.report(1)
        empty_parts.append(replace(local, **vars(Arrays.zeros(0, 0)), record=None))
    joined = Draft.join(empty_parts)
    return replace(whole, settings=joined.settings, unread=joined.unread, warnings=joined.warnings)


def _place_group(file: GltfFile, local: Draft, group: NodeGroup, result: Arrays) -> None:
    """Place the instances once, and then a copy of them all for each node.

    The work on matrices then grows with the number of instances plus that of nodes, not with their product.
    """
    instances: Arrays = local
    if group.instancing:
        instances = result.rows(slice(0, len(local) * group.instance_count))  # the first node's rows
        first = 0
        for matrices in group.instance_matrices(file):
            end = first + len(local) * len(matrices)
            _place(local, matrices, instances.rows(slice(first, end)), local.kernel)
            first = end
    # The first node comes last, because its rows hold the instances until then.
    _place(instances, group.worlds[1:], result.rows(slice(len(instances), None)), local.kernel)
    _place(instances, group.worlds[:1], result.rows(slice(0, len(instances))), local.kernel)


def _place(source: Arrays, matrices: np.ndarray, result: Arrays, kernel: str) -> None:
    if not np.isfinite(matrices).all():
        raise FormatError("a transform in it is not finite")
    place(source, matrices, result, discs=kernel == "disc", stretch_sh=False)


def _unread(file: GltfFile, meshes: list[Mesh]) -> list[str]:
    """Return what the file holds beside one set of splats, which a GLB that we write would lack."""
    document = file.json.value
    unread = [table for table in ("cameras", "animations", "skins", "images") if document.get(table)]
    primitives = [primitive for mesh in meshes for primitive in mesh.primitives]
    all_meshes = file.json.get("meshes", []).entries()
    if sum(len(mesh.get("primitives", []).entries()) for mesh in all_meshes) > len(primitives):
        unread.append("other meshes")
    if len(primitives) > 1 or any(mesh.copy_count > 1 for mesh in meshes):
        unread.append("separate parts")
    unread += [f"attribute {name!r}" for primitive in primitives for name in other_attributes(primitive)]
    owners = [file.json, file.json["asset"], *all_meshes, *primitives, *file.json.get("nodes", []).entries()]
    for owner in owners:
        extras = owner.get("extras", {}).value
        if extras and not (isinstance(extras, dict) and list(extras) == [RECORD_KEY]):
            unread.append("extras")
    if document.get("extensions"):
        unread.append("extensions")
    return unread
