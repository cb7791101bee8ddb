"""antimatter15's .splat: 32 bytes a splat and no header."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from ...errors import FormatError
from ...splats import Splats
from ...splats.harmonics import color_of, dc_of
from ...splats.rotations import unit_quats
from .draft import Draft
from .packing import sizes_of, to_bytes
from .progress import Progress
from .request import Request

RECORD = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("color", "u1", 4), ("quat", "u1", 4)])


def read(path: Path, request: Request) -> Draft:
    count, extra = divmod(path.stat().st_size, RECORD.itemsize)
    if extra:
        raise FormatError(
            f"the file is cut short, or is no .splat: it holds {count:,} splats of 32 bytes "
            f"and {extra} bytes of another"
        )
    request.admit(count, 0)
    draft = Draft.zeros(count, 0)
    with open(path, "rb") as file:
        for rows in request.blocks(count):
            block = np.fromfile(file, RECORD, rows.stop - rows.start)
            colors = block["color"] / np.float32(255)
            draft.means[rows] = block["mean"]
            draft.scales[rows] = block["scale"]
            draft.sh[rows, 0] = dc_of(colors[:, :3])
            draft.opacities[rows] = colors[:, 3]
            draft.quats[rows] = block["quat"] - np.float32(128)
    # With no magic number, this is what tells other bytes from splats.
    if np.count_nonzero(draft.scales < 0) > count:
        raise FormatError("it is not a .splat file: over a third of its sizes would be negative")
    return draft


def write(splats: Splats, file: BinaryIO, progress: Progress) -> None:
    if not splats:
        raise FormatError("a .splat has no header, so it cannot hold an empty scene")
    for rows in progress.blocks(len(splats)):
        block = np.empty(rows.stop - rows.start, RECORD)
        block["mean"], block["scale"] = splats.means[rows], sizes_of(splats, rows)
        block["color"] = to_bytes(
            255 * np.column_stack([color_of(splats.sh[rows, 0]), splats.opacities[rows]])
        )
        block["quat"] = to_bytes(128 * unit_quats(splats.quats[rows]) + 128)
        file.write(block.tobytes())
