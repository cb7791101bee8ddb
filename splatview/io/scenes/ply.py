"""The 3DGS PLY that trainers write: log scales, logit opacities and channel-major SH."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import Splats, sigmoid
from ...splats.arrays import sample
from ...splats.harmonics import dc_of
from ..diagnosis import needs_network
from .draft import ANTIALIASED, Draft
from .packing import sizes_of
from .parallel import share_out
from .ply_columns import DC, MEANS, QUATS, SCALES, degree_of, require, rest_names, rest_order
from .ply_comments import apply_comments, comments_for
from .ply_container import PlyFile, write_header
from .progress import BLOCK, Progress
from .request import Request

RGB = ["red", "green", "blue"]
TIME = {"trbf_center", "motion_0", "scale_t"}  # columns of SpacetimeGaussians and 4DGS
# Finite stand-ins for infinity, which some readers reject; in float32 they decode to exactly 0 or 1.
EXTREME = 110.0
VARIETY = 8  # distinct values; fewer say too little about how they were made


def read(path: Path, request: Request) -> Draft:
    with open(path, "rb") as file:
        ply = PlyFile(file)
        columns = _columns(ply)
        _check_is_splats(ply, columns)
        ply.check_length()
        draft = _read_raw(ply, columns, request)
        if _is_linear(ply):
            draft.settings["color_space"] = "linear"
    if TIME & set(columns):
        draft.warnings.append("the scene changes with time, which is not drawn: all its moments show at once")
    apply_comments(ply.comments, draft)
    return draft


def _columns(ply: PlyFile) -> dict[str, str]:
    """The file's name for each column, in order. CloudCompare puts scalar_ before most."""
    names = ply.columns("vertex")
    plain = set(names)
    return {short if (short := name.removeprefix("scalar_")) not in plain else name: name for name in names}


def _check_is_splats(ply: PlyFile, names: Collection[str]) -> None:
    if "f_anchor_feat_0" in names:
        raise needs_network("a Scaffold-GS model")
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


def _read_raw(ply: PlyFile, columns: dict[str, str], request: Request) -> Draft:
    names, count = list(columns), ply.counts["vertex"]
    has_rgb = DC[0] not in names and RGB[0] in names
    degree, axes = degree_of(names), 3 if SCALES[2] in names else 2
    opacity = "opacity_linear" if "opacity_linear" in names else "opacity"
    sh = (RGB if has_rgb else DC) + rest_order(degree)
    groups = MEANS, QUATS, SCALES[:axes], [opacity], sh
    require(names, [name for group in groups for name in group])
    places = [[names.index(name) for name in group] for group in groups]

    request.admit(count, degree)
    precise = any(ply.is_precise("vertex", columns[name]) for name in MEANS)
    draft = Draft.zeros(count, degree, np.float64 if precise else np.float32)
    colours = draft.sh.reshape(count, len(sh))
    outputs = draft.means, draft.quats, draft.scales[:, :axes], draft.opacities[:, None], colours
    extras = {name: np.zeros(count, np.float32) for name in ("opacity_excess", "filter_3D") if name in names}
    kinds = {ply.type_of("vertex", name) for name in columns.values()}

    def decode(job: tuple[int, NDArray[Any]]) -> None:
        first, block = job
        rows = slice(first, first + len(block))
        if len(kinds) == 1:  # the usual case, and far quicker to recognise here than for NumPy
            table = block.view(block.dtype[0]).reshape(len(block), -1).astype(np.float32, copy=False)
        else:
            table = structured_to_unstructured(block, np.float32)
        for output, group, indices in zip(outputs, groups, places, strict=True):
            if output.dtype == np.float64:
                output[rows] = np.column_stack([block[columns[name]] for name in group])
            else:
                _copy_columns(output[rows], table, indices)
        for name, values in extras.items():
            values[rows] = block[columns[name]]

    jobs = zip(range(0, count, BLOCK), ply.blocks("vertex"), strict=True)
    share_out(jobs, decode, lambda done: request.report(done * BLOCK / count))

    if request.linear_scales:
        _check_linear("scales", draft.scales)
    else:
        _activate_scales(draft, draft.scales[:, :axes])
    if request.linear_opacity:
        _check_linear("opacities", draft.opacities)
    elif opacity == "opacity":
        _activate_opacities(draft)
        draft.opacities += extras.get("opacity_excess", 0)
    if "filter_3D" in extras:
        _apply_mip_filter(draft, extras["filter_3D"], axes)
    if axes == 2:
        draft.settings["kernel"] = "disc"
    if has_rgb:
        draft.sh[:, 0] = dc_of(draft.sh[:, 0] / _white(ply.type_of("vertex", columns["red"]), draft.sh[:, 0]))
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
    return len(np.unique(sample(values))) >= VARIETY


def _check_linear(name: str, values: NDArray[Any]) -> None:
    if np.count_nonzero(values < 0) > values.size / 100:
        raise FormatError(
            f"its {name} were to be read as linear, but many are negative; leave that option out"
        )


def _look_linear(logs: NDArray[Any], means: NDArray[Any]) -> bool:
    if not logs.size or (logs < 0).any():
        return False
    typical, large = np.quantile(np.nan_to_num(sample(logs)), [0.5, 0.99])
    if not _varied(logs):  # scenes made by hand do have a few round logarithms, such as 0.1 and 1
        return bool(0 < typical < 0.09)
    # In small units: as they are they suit the scene's extent, and as logarithms they would dwarf it.
    extent = np.ptp(np.nan_to_num(sample(means)), axis=0).max()
    return bool(0 < typical < 1 or (4 * typical < extent and np.exp(large) > 10 * extent))


def _activate_scales(draft: Draft, logs: NDArray[Any]) -> None:
    if _look_linear(logs, draft.means):
        draft.warnings.append(
            "its scales look already activated: none is negative, but a PLY holds their logarithms, "
            "so the splats will be too large; open it with --linear-scales (linear_scales=True)"
        )
    np.exp(logs, out=logs)


def _activate_opacities(draft: Draft) -> None:
    logits = draft.opacities
    if _varied(logits) and not ((logits < 0) | (logits > 1)).any():
        draft.warnings.append(
            "its opacities look already activated: all lie in 0..1, but a PLY holds their logits, "
            "so the splats will be hazy; open it with --linear-opacity (linear_opacity=True)"
        )
    draft.opacities = sigmoid(logits)


def _apply_mip_filter(draft: Draft, lengths: NDArray[Any], axes: int) -> None:
    """Mip-Splatting's 3D filter widens each splat, and thins it by as much."""
    for sizes in draft.scales.T[:axes]:
        widened = np.hypot(sizes, lengths)
        draft.opacities *= np.divide(sizes, widened, out=np.ones_like(sizes), where=widened > 0)
        sizes[:] = widened
    draft.settings |= ANTIALIASED


def write(splats: Splats, file: BinaryIO, progress: Progress) -> None:
    names = ["nx", "ny", "nz", *DC, *rest_names(splats.sh_degree), "opacity", *SCALES, *QUATS]
    means_type = "<f8" if any(splats.origin) else "<f4"
    record = np.dtype([*((name, means_type) for name in MEANS), *((name, "<f4") for name in names)])
    write_header(file, {"vertex": (record, len(splats))}, comments_for(splats))
    for rows in progress.blocks(len(splats)):
        means, sh, alpha = splats.means[rows], splats.sh[rows], splats.opacities[rows].astype(np.float64)
        with np.errstate(divide="ignore"):
            raw = np.log(np.column_stack([alpha / abs(1 - alpha), sizes_of(splats, rows)]))
        rest = sh[:, 1:].transpose(0, 2, 1).reshape(len(sh), -1)
        centres = (means + np.array(splats.origin)).astype(means_type).view("<f4")  # a double as two words
        columns = (
            centres,
            np.zeros_like(means),
            sh[:, 0],
            rest,
            raw.clip(-EXTREME, EXTREME),
            splats.quats[rows],
        )
        file.write(np.concatenate(columns, axis=1, dtype="<f4").data)
