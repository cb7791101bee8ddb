"""antimatter15's .splat format: 32 bytes a splat, and no header."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from ...errors import FormatError
from ...splats import Splats
from ...splats.harmonics import color_of, dc_of
from ...splats.rotations import unit_quats
from .draft import Draft
from .fidelity import FidelityCheck, rows_outside
from .packing import Y_DOWN, sizes_of, to_bytes
from .request import Request
from .writer import SaveRequest, Writer

ROW = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("color", "u1", 4), ("quat", "u1", 4)])
MAX_DC = float(dc_of(np.array(1.0)))  # the constant SH coefficient of white; black is its negative


def read(path: Path, request: Request) -> Draft:
    """Read a .splat file."""
    count, extra = divmod(path.stat().st_size, ROW.itemsize)
    if extra:
        raise FormatError(
            f"the file is cut short, or is no .splat: it holds {count:,} splats of 32 bytes "
            f"and {extra} bytes of another"
        )
    request.admit(count, 0)
    draft = Draft.zeros(count, 0)
    with open(path, "rb") as file:
        for rows in request.blocks(count):
            block = np.fromfile(file, ROW, rows.stop - rows.start)
            colors = block["color"] / np.float32(255)
            draft.means[rows] = block["mean"]
            draft.scales[rows] = block["scale"]
            draft.sh[rows, 0] = dc_of(colors[:, :3])
            draft.opacities[rows] = colors[:, 3]
            draft.quats[rows] = block["quat"] - np.float32(128)
    # The format has no magic number, so this is what tells other bytes from splats.
    if np.count_nonzero(draft.scales < 0) > count:
        raise FormatError("it is not a .splat file: over a third of its sizes would be negative")
    return draft


def write(splats: Splats, file: BinaryIO, request: SaveRequest) -> None:
    """Write splats of SH degree 0, in their order."""
    if not splats:
        raise FormatError("a .splat has no header, so it cannot hold an empty scene")
    clipped = rows_outside(splats.sh, -MAX_DC, MAX_DC)
    check = FidelityCheck(splats, request)
    check.check_haze(".splat")
    check.check_colors(
        clipped, splats.sh[clipped].clip(-MAX_DC, MAX_DC), ".splat clips colours to 0..1", ".sog or .ply"
    )
    for rows in request.blocks(len(splats)):
        rgba = np.column_stack([color_of(splats.sh[rows, 0]), splats.opacities[rows]])
        block = np.empty(len(rgba), ROW)
        block["mean"] = splats.means[rows]
        block["scale"] = sizes_of(splats, rows)
        block["color"] = to_bytes(255 * rgba)
        block["quat"] = to_bytes(128 * unit_quats(splats.quats[rows]) + 128)
        file.write(block.tobytes())


WRITER = Writer(write, max_degree=0, up=Y_DOWN)
