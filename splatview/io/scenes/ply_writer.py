"""Writing a PLY with the original trainer's columns, followed by those of motion and attributes."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...splats import SCENE_FIELDS, Splats
from ...splats.harmonics import color_of
from . import ply_attributes, ply_elements, ply_motion
from .packing import sizes_of
from .ply_columns import DC, MAX_LOGARITHM, MEANS, NORMALS, QUATS, SCALES, rest_names
from .ply_comments import comments_for
from .ply_container import write_header
from .writer import SaveRequest, Writer


def write(splats: Splats, file: BinaryIO, request: SaveRequest) -> None:
    comments = comments_for(splats)
    as_spacetime = ply_motion.suits_spacetime(splats)
    # The trainer's normals are zeros. Attributes that have their names are written in their stead.
    normals = [name for name in NORMALS if name not in splats.attributes]
    means_type = "<f8" if any(splats.origin) else "<f4"
    float_names = [*normals, *DC, *rest_names(splats.sh_degree), "opacity", *SCALES, *QUATS]
    fields: list[tuple[str, Any]] = [(name, means_type) for name in MEANS]
    fields += [(name, "<f4") for name in float_names]

    extras: list[tuple[NDArray[Any], Sequence[str]]] = []  # (N, C) arrays, with the names of their columns
    if splats.motion is not None:
        extras, span_comment = ply_motion.encode(splats.motion, as_spacetime=as_spacetime)
        comments.append(span_comment)
    taken = [*(name for name, _ in fields), *(name for _, names in extras for name in names)]
    attributes, declarations = ply_attributes.encode(splats.attributes, taken)
    extras += [(values, layout.columns) for values, layout in attributes]
    fields += [(name, values.dtype) for values, names in extras for name in names]

    elements = ply_elements.elements_to_write(splats)
    write_header(file, {"vertex": (np.dtype(fields), len(splats))}, comments + declarations, elements)
    for rows in request.blocks(len(splats)):
        means = (splats.means[rows] + np.array(splats.origin)).astype(means_type)
        groups = [
            means,
            np.zeros((len(means), len(normals)), "<f4"),
            *_raw_parameters(splats, rows, as_spacetime),
            *(values[rows] for values, _ in extras),
        ]
        file.write(np.hstack([np.ascontiguousarray(group).view(np.uint8) for group in groups]).data)
    for element in elements:
        file.write(element.data)


def _raw_parameters(splats: Splats, rows: slice, as_spacetime: bool) -> list[NDArray[Any]]:
    """Return the columns from f_dc_0 to rot_3, as several float32 arrays."""
    sh, opacities = splats.sh[rows], splats.opacities[rows].astype(np.float64)
    with np.errstate(divide="ignore"):
        logarithms = np.log(np.column_stack([opacities / abs(1 - opacities), sizes_of(splats, rows)]))
    return [
        color_of(sh[:, 0]) if as_spacetime else sh[:, 0],
        sh[:, 1:].transpose(0, 2, 1).reshape(len(sh), -1),
        logarithms.clip(-MAX_LOGARITHM, MAX_LOGARITHM).astype("<f4"),
        splats.quats[rows],
    ]


WRITER = Writer(write, keeps=(*SCENE_FIELDS, "attributes", "motion", "provenance"))
