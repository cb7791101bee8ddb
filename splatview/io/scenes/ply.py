"""The 3DGS PLY that trainers write: log scales, logit opacities and channel-major SH."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import Splats, sigmoid
from ...splats.harmonics import dc_of
from .draft import ANTIALIASED, LINEAR_LIGHT, Draft
from .parallel import share_out
from .ply_columns import DC, MEANS, QUATS, SCALES, degree_of, require, rest_names, rest_order
from .ply_comments import apply_comments, comments_for
from .ply_container import PlyFile, write_vertices
from .request import BLOCK, Request

RGB = ["red", "green", "blue"]
# Finite stand-ins for infinity, which some readers reject; in float32 they decode to exactly 0 or 1.
EXTREME = 110.0
VARIETY = 8  # distinct values; fewer say too little about how they were made


def read(path: Path, request: Request) -> Draft:
    with open(path, "rb") as file:
        ply = PlyFile(file)
        _check_is_splats(ply)
        ply.check_length()
        request.admit(ply.counts["vertex"])
        draft = _read_raw(ply, request)
        if _is_linear(ply):
            draft.warnings.append(LINEAR_LIGHT)
    apply_comments(ply.comments, draft)
    return draft


def _check_is_splats(ply: PlyFile) -> None:
    names = ply.columns("vertex")
    if {"opacity", *SCALES, *QUATS} & set(names):
        return
    if ply.counts.get("face") or ply.counts.get("tristrips"):
        raise FormatError("it is a mesh, not Gaussian splats; open it in a mesh viewer")
    if not names:
        raise FormatError("the PLY has no vertices, so it holds no Gaussian splats")
    raise FormatError(
        "it is a plain point cloud, with no scales, rotations or opacities; "
        "a trained model's splats are in point_cloud/iteration_N/point_cloud.ply"
    )


def _is_linear(ply: PlyFile) -> bool:
    """Whether Apple SHARP's color_space element says linear."""
    if ply.columns("color_space") != ["color_space"] or ply.counts["color_space"] != 1:
        return False
    return bool(ply.table("color_space")["color_space"][0] == 1)


def _read_raw(ply: PlyFile, request: Request) -> Draft:
    names, count = ply.columns("vertex"), ply.counts["vertex"]
    has_rgb = DC[0] not in names and RGB[0] in names
    degree, axes = degree_of(names), 3 if SCALES[2] in names else 2
    opacity = "opacity_linear" if "opacity_linear" in names else "opacity"
    sh = (RGB if has_rgb else DC) + rest_order(degree)
    groups = MEANS, QUATS, SCALES[:axes], [opacity], sh
    require(names, [name for group in groups for name in group])
    places = [[names.index(name) for name in group] for group in groups]

    draft = Draft.zeros(count, degree)
    colours = draft.sh.reshape(count, len(sh))
    outputs = draft.means, draft.quats, draft.scales[:, :axes], draft.opacities[:, None], colours
    extras = {name: np.zeros(count, np.float32) for name in ("opacity_excess", "filter_3D") if name in names}
    kinds = {ply.type_of("vertex", name) for name in names}

    def decode(job: tuple[int, NDArray[Any]]) -> None:
        first, block = job
        rows = slice(first, first + len(block))
        if len(kinds) == 1:  # the usual case, and far quicker to recognise here than for NumPy
            table = block.view(block.dtype[0]).reshape(len(block), -1).astype(np.float32, copy=False)
        else:
            table = structured_to_unstructured(block, np.float32)
        for output, columns in zip(outputs, places, strict=True):
            _copy_columns(output[rows], table, columns)
        for name, values in extras.items():
            values[rows] = block[name]

    jobs = zip(range(0, count, BLOCK), ply.blocks("vertex"), strict=True)
    share_out(jobs, decode, lambda done: request.report(done * BLOCK / count))

    _activate_scales(draft, draft.scales[:, :axes])
    if opacity == "opacity":
        _activate_opacities(draft)
        draft.opacities += extras.get("opacity_excess", 0)
    if "filter_3D" in extras:
        _apply_mip_filter(draft, extras["filter_3D"], axes)
    if axes == 2:
        draft.settings["kernel"] = "disc"
    if has_rgb:
        draft.sh[:, 0] = dc_of(draft.sh[:, 0] / _white(ply.type_of("vertex", "red"), draft.sh[:, 0]))
    return draft


def _copy_columns(target: NDArray[Any], table: NDArray[Any], columns: list[int]) -> None:
    first, end = columns[0], columns[0] + len(columns)
    if columns == list(range(first, end)) and table.strides[1] == 4:
        row = f"V{4 * len(columns)}"  # NumPy is slow over short rows, and quick over one item a row
        target.view(row)[:] = table[:, first:end].view(row)
    else:
        table.take(columns, axis=1, out=target, mode="wrap")  # the default mode would work through a copy


def _white(kind: np.dtype[Any], colors: NDArray[Any]) -> int:
    if kind == np.uint16:
        return 65535
    return 1 if kind.kind == "f" and not (colors > 2).any() else 255


def _varied(values: NDArray[Any]) -> bool:
    sample = values[:: len(values) // BLOCK + 1]
    return len(np.unique(sample)) >= VARIETY


def _activate_scales(draft: Draft, logs: NDArray[Any]) -> None:
    # Scenes made by hand do have a few round logarithms, such as 0.1 and 1.
    typical = 1 if _varied(logs) else 0.09
    if logs.size and not (logs < 0).any() and 0 < np.median(np.nan_to_num(logs)) < typical:
        draft.warnings.append(
            "its scales look already activated: none is negative, but a PLY holds their logarithms, "
            "so the splats will be too large; export log(scale)"
        )
    np.exp(logs, out=logs)


def _activate_opacities(draft: Draft) -> None:
    logits = draft.opacities
    if _varied(logits) and not ((logits < 0) | (logits > 1)).any():
        draft.warnings.append(
            "its opacities look already activated: all lie in 0..1, but a PLY holds their logits, "
            "so the splats will be hazy; export logit(opacity)"
        )
    draft.opacities = sigmoid(logits)


def _apply_mip_filter(draft: Draft, lengths: NDArray[Any], axes: int) -> None:
    """Mip-Splatting's 3D filter widens each splat, and thins it by as much."""
    for sizes in draft.scales.T[:axes]:
        widened = np.hypot(sizes, lengths)
        draft.opacities *= np.divide(sizes, widened, out=np.ones_like(sizes), where=widened > 0)
        sizes[:] = widened
    draft.settings |= ANTIALIASED


def write(splats: Splats, file: BinaryIO) -> None:
    names = [*MEANS, "nx", "ny", "nz", *DC, *rest_names(splats.sh_degree), "opacity", *SCALES, *QUATS]
    write_vertices(file, names, len(splats), _rows(splats), comments_for(splats))


def _rows(splats: Splats) -> Iterator[NDArray[Any]]:
    for first in range(0, len(splats), BLOCK):
        rows = slice(first, first + BLOCK)
        means, sh, alpha = splats.means[rows], splats.sh[rows], splats.opacities[rows].astype(np.float64)
        with np.errstate(divide="ignore"):
            raw = np.log(np.column_stack([alpha / abs(1 - alpha), splats.scales[rows]]))
        rest = sh[:, 1:].transpose(0, 2, 1).reshape(len(sh), -1)
        columns = means, np.zeros_like(means), sh[:, 0], rest, raw.clip(-EXTREME, EXTREME), splats.quats[rows]
        yield np.concatenate(columns, axis=1, dtype=np.float32)
