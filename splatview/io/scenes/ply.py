"""Reading the 3DGS PLY that trainers write: log scales, logit opacities and channel-major SH."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats.harmonics import dc_of
from ...splats.provenance import Provenance
from ..diagnosis import needs_network
from . import ply_activation, ply_attributes, ply_elements, ply_motion
from .draft import ANTIALIASED, Draft
from .parallel import share_out
from .ply_columns import DC, MEANS, QUATS, SCALES, degree_of, require, rest_order
from .ply_comments import SIGNATURE, apply_comments
from .ply_container import PlyFile
from .progress import BLOCK
from .request import Request

RGB = ["red", "green", "blue"]
OPTIONAL = ["opacity_excess", "filter_3D"]  # These are applied to the splats.
# An array of shape (N, C) to fill, and the names of the C columns that go into it.
Target = tuple[NDArray[Any], list[str]]


def read(path: Path, request: Request) -> Draft:
    with open(path, "rb") as file:
        ply = PlyFile(file)
        declared, comments = ply_attributes.declared_layouts(ply)
        taken = {column for layout in declared for column in layout.columns}
        columns = _standard_names([name for name in ply.columns("vertex") if name not in taken])
        _check_is_splats(ply, columns)
        _check_needs_no_network(path, columns)
        ply.check_length()
        draft = _read_splats(ply, columns, declared, request)
        elements = ply_elements.read_elements(ply)
    draft.settings["provenance"] = Provenance(elements)
    draft.unread += [f"list column {name!r}" for name in ply.list_columns("vertex")]
    if ply_elements.declare_linear_light(elements):
        draft.settings["color_space"] = "linear"
    apply_comments(ply_motion.take_span(comments, draft), draft)
    return draft


def _standard_names(names: list[str]) -> dict[str, str]:
    """Map each column's standard name to its name in the file. CloudCompare puts "scalar_" before most."""
    present = set(names)
    if not any(f"scalar_{name}" in present and name not in present for name in ("opacity", *SCALES, *QUATS)):
        return {name: name for name in names}
    columns = {}
    for name in names:
        short = name.removeprefix("scalar_")
        columns[name if short in present else short] = name
    return columns


def _check_is_splats(ply: PlyFile, names: Collection[str]) -> None:
    if any(name in names for name in ("opacity", *SCALES, *QUATS, "f_anchor_feat_0")):
        return
    if ply.counts.get("face") or ply.counts.get("tristrips"):
        raise FormatError("it is a mesh, not Gaussian splats; open it in a mesh viewer")
    if not names:
        raise FormatError("the PLY has no vertices, so it holds no Gaussian splats")
    raise FormatError(
        "it is a plain point cloud, with no scales, rotations or opacities; "
        "a trained model's splats are in point_cloud/iteration_N/point_cloud.ply"
    )


def _check_needs_no_network(path: Path, names: Collection[str]) -> None:
    if "f_anchor_feat_0" in names:
        raise needs_network("a Scaffold-GS model")
    if "f_t_0" in names and "trbf_center" in names:
        raise needs_network("a full SpacetimeGaussians model, not a lite one")
    if path.name != "point_cloud.ply":
        return
    # These trainers write an ordinary PLY of the splats at rest, and keep their network in another file.
    folder = path.absolute().parent
    networks = {
        "4DGaussians": folder / "deformation.pth",
        "Deformable 3D Gaussians": folder.parent.parent / "deform" / folder.name / "deform.pth",
    }
    for trainer, network in networks.items():
        if network.is_file():
            raise FormatError(
                f"it is a model of {trainer}: a neural network, {network.name}, moves its splats, "
                "so only its trainer can draw it. Export a PLY for each frame, "
                "or copy this one to another folder to see the splats at rest"
            )


def _read_splats(
    ply: PlyFile, columns: dict[str, str], declared: list[ply_attributes.AttributeLayout], request: Request
) -> Draft:
    """Read the vertex element. `columns` maps standard names to the file's, and omits `declared` columns."""
    names, count = list(columns), ply.counts["vertex"]
    has_rgb = DC[0] not in columns and RGB[0] in columns
    degree = degree_of(names)
    scale_names = SCALES if SCALES[2] in columns else SCALES[:2]
    opacity_name = "opacity_linear" if "opacity_linear" in columns else "opacity"
    sh_names = (RGB if has_rgb else DC) + rest_order(degree)
    require(names, [*MEANS, *QUATS, *scale_names, opacity_name, *sh_names])
    motion_columns = ply_motion.columns_in(names)

    request.admit(count, degree)
    precise = any(ply.is_precise("vertex", columns[name]) for name in MEANS)
    draft = Draft.zeros(count, degree, np.float64 if precise else np.float32)
    scales = draft.scales[:, : len(scale_names)]
    optional = motion_columns | {name: [name] for name in OPTIONAL if name in columns}
    extras = {key: np.zeros((count, len(group)), np.float32) for key, group in optional.items()}
    targets: list[Target] = [
        (draft.means, MEANS),
        (draft.quats, QUATS),
        (scales, scale_names),
        (draft.opacities[:, None], [opacity_name]),
        (draft.sh.reshape(count, len(sh_names)), sh_names),
        *((extras[key], group) for key, group in optional.items()),
    ]
    used = {"opacity"} | {name for _, group in targets for name in group}
    unused = {name: column for name, column in columns.items() if name not in used}
    attributes = ply_attributes.AttributeReader(ply, declared, unused)
    _fill(ply, [(array, [columns[name] for name in group]) for array, group in targets], attributes, request)
    draft.attributes = attributes.finish()

    is_ours = SIGNATURE in ply.comments
    ply_activation.activate_scales(draft, scales, request.linear_scales, is_standard=is_ours)
    if opacity_name == "opacity":
        ply_activation.activate_opacities(draft, request.linear_opacity, is_standard=is_ours)
        if "opacity_excess" in extras:
            draft.opacities += extras["opacity_excess"][:, 0]
    if (draft.opacities > 1).any():
        draft.unread.append("opacities above 1")
    if "filter_3D" in extras:
        _apply_mip_filter(draft, scales, extras["filter_3D"][:, 0])
    if len(scale_names) == 2:
        draft.settings["kernel"] = "disc"
    if has_rgb:
        draft.sh[:, 0] = dc_of(draft.sh[:, 0] / _white(ply.type_of("vertex", columns["red"]), draft.sh[:, 0]))
    if motion_columns:
        ply_motion.decode(draft, extras, is_spacetime="trbf_center" in used, has_dc=not has_rgb)
    return draft


def _fill(
    ply: PlyFile, targets: list[Target], attributes: ply_attributes.AttributeReader, request: Request
) -> None:
    """Copy the vertex element's columns into their arrays, a block of rows at a time."""
    count = ply.counts["vertex"]
    positions = {name: position for position, name in enumerate(ply.columns("vertex"))}
    indices = [[positions[name] for name in names] for _, names in targets]
    has_one_type = len({ply.type_of("vertex", name) for name in positions}) == 1

    def decode(job: tuple[int, NDArray[Any]]) -> None:
        first, block = job
        rows = slice(first, first + len(block))
        if has_one_type:  # This is the usual case, and NumPy is slow to recognise it.
            table = block.view(block.dtype[0]).reshape(len(block), -1).astype(np.float32, copy=False)
        else:
            table = structured_to_unstructured(block, np.float32)
        for (array, names), columns in zip(targets, indices, strict=True):
            if array.dtype == np.float64:
                array[rows] = np.column_stack([block[name] for name in names])
            else:
                _copy_columns(array[rows], table, columns)
        attributes.decode(rows, block)

    jobs = zip(range(0, count, BLOCK), ply.blocks("vertex"), strict=True)
    share_out(jobs, decode, lambda done: request.report(done * BLOCK / count))


def _copy_columns(target: NDArray[Any], table: NDArray[Any], columns: list[int]) -> None:
    first, end = columns[0], columns[0] + len(columns)
    if columns == list(range(first, end)) and table.strides[1] == 4:
        row = f"V{4 * len(columns)}"  # NumPy is slow over short rows, and quick when a row is one item.
        target.view(row)[:] = table[:, first:end].view(row)
    else:
        table.take(columns, axis=1, out=target, mode="wrap")  # The default mode would make a copy.


def _white(dtype: np.dtype[Any], colors: NDArray[Any]) -> int:
    """Return the value that stands for white in red, green and blue columns."""
    if dtype == np.uint16:
        return 65535
    return 1 if dtype.kind == "f" and not (colors > 2).any() else 255


def _apply_mip_filter(draft: Draft, scales: NDArray[Any], filter_sizes: NDArray[Any]) -> None:
    """Apply Mip-Splatting's 3D filter, which widens each splat and lowers its opacity by as much."""
    for sizes in scales.T:
        widened = np.hypot(sizes, filter_sizes)
        draft.opacities *= np.divide(sizes, widened, out=np.ones_like(sizes), where=widened > 0)
        sizes[:] = widened
    draft.settings |= ANTIALIASED
    draft.unread.append("filter_3D column, which is applied to the splats")
