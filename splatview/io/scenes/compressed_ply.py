"""PlayCanvas's compressed PLY: four packed words a splat, within ranges kept for each 256."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import SH_COUNTS, Splats
from ...splats.harmonics import color_of, dc_of
from ...splats.morton import morton_order
from .draft import Draft
from .packing import (
    BYTES,
    bit_fields,
    drop_largest,
    fractions_of,
    lerp,
    log_sizes_of,
    packed_bits,
    smallest_three,
    to_bytes,
)
from .ply_columns import degree_of, require, rest_names, rest_order
from .ply_comments import apply_comments, comments_for
from .ply_container import PlyFile, write_header
from .progress import Progress
from .request import Request

CHUNK = 256
DEGREE = 3  # the highest that other programs read
WORDS = ["packed_position", "packed_rotation", "packed_scale", "packed_color"]
POSITION, SCALE, COLOR = ["x", "y", "z"], ["scale_x", "scale_y", "scale_z"], ["r", "g", "b"]
# The middle of each byte's interval, but for the two ends, which stand for the limits.
SH_VALUES = (8 * (np.r_[0, (BYTES[1:-1] + 0.5) / 256, 1] - 0.5)).astype(np.float32)


def read(path: Path, request: Request) -> Draft:
    with open(path, "rb") as file:
        ply = PlyFile(file)
        count, degree = ply.counts["vertex"], degree_of(ply.columns("sh"))
        _check_layout(ply, count, degree)
        ply.check_length()
        request.admit(count, degree)
        draft = Draft.zeros(count, degree)
        split = 0.5 if degree else 1
        if count:
            _read_words(ply, draft, request.part(0, split))
        if degree:
            names = ply.columns("sh")
            places = [names.index(name) for name in rest_order(degree)]
            for rows, block in zip(request.part(split, 1).blocks(count), ply.blocks("sh"), strict=True):
                stored = structured_to_unstructured(block, np.uint8).take(places, axis=1)
                draft.sh[rows, 1:] = SH_VALUES.take(stored).reshape(len(block), -1, 3)
    apply_comments(ply.comments, draft)
    return draft


def _check_layout(ply: PlyFile, count: int, degree: int) -> None:
    ranges = POSITION + SCALE + (COLOR if "min_r" in ply.columns("chunk") else [])
    require(ply.columns("vertex"), WORDS)
    require(ply.columns("chunk"), [f"{end}_{name}" for end in ("min", "max") for name in ranges])
    require(ply.columns("sh"), rest_order(degree))
    if ply.counts["chunk"] * CHUNK < count:
        raise FormatError(f"its {ply.counts['chunk']:,} chunks are too few for {count:,} splats")
    if degree and ply.counts["sh"] != count:
        raise FormatError(f"it has {ply.counts['sh']:,} rows of SH for {count:,} splats")


def _fractions(words: NDArray[Any], *widths: int) -> NDArray[Any]:
    return bit_fields(words, *widths) / (2.0 ** np.array(widths) - 1)


def _read_words(ply: PlyFile, draft: Draft, request: Request) -> None:
    table = ply.table("chunk")

    def spread(names: Sequence[str], rows: slice, fractions: NDArray[Any]) -> NDArray[Any]:
        chunks = np.arange(rows.start, rows.stop) // CHUNK
        low, high = (np.column_stack([table[f"{end}_{n}"][chunks] for n in names]) for end in ("min", "max"))
        return lerp(low.astype(np.float64), high, fractions)

    for rows, block in zip(request.blocks(len(draft)), ply.blocks("vertex"), strict=True):
        position, rotation, scale, color = (block[name].astype(np.uint32) for name in WORDS)
        draft.means[rows] = spread(POSITION, rows, _fractions(position, 11, 10, 11))
        draft.scales[rows] = np.exp(spread(SCALE, rows, _fractions(scale, 11, 10, 11)))
        draft.quats[rows] = smallest_three((_fractions(rotation, 10, 10, 10) - 0.5) * 2**0.5, rotation >> 30)
        rgb = _fractions(color >> 8, 8, 8, 8)
        draft.sh[rows, 0] = dc_of(spread(COLOR, rows, rgb) if "min_r" in ply.columns("chunk") else rgb)
        draft.opacities[rows] = (color & 255) / 255


def write(splats: Splats, file: BinaryIO, progress: Progress) -> None:
    count, degree = len(splats), min(splats.sh_degree, DEGREE)
    order = morton_order(splats.means)  # neighbours share a chunk, so its ranges are narrow
    groups = splats.means[order], log_sizes_of(splats, order), color_of(splats.sh[order, 0])
    starts = np.arange(0, count, CHUNK)
    ranges = [(np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)) for values in groups]
    limits = [
        f"{end}_{name}" for names in (POSITION, SCALE, COLOR) for end in ("min", "max") for name in names
    ]
    tables = {"chunk": (limits, "<f4", len(starts)), "vertex": (WORDS, "<u4", count)}
    if degree:
        tables["sh"] = rest_names(degree), "u1", count
    records = {
        key: (np.dtype([(n, kind) for n in names]), size) for key, (names, kind, size) in tables.items()
    }
    write_header(file, records, comments_for(splats))
    file.write(np.hstack([end for pair in ranges for end in pair], dtype="<f4").tobytes())

    split = 0.5 if degree else 1
    for rows in progress.part(0, split).blocks(count):
        chunks = np.arange(rows.start, rows.stop) // CHUNK
        position, scale, color = (
            fractions_of(values[rows], low[chunks], high[chunks])
            for values, (low, high) in zip(groups, ranges, strict=True)
        )
        kept, dropped = drop_largest(splats.quats[order[rows]])
        words = (
            _word(position, 11, 10, 11),
            _word(np.column_stack([dropped / 3, kept / 2**0.5 + 0.5]), 2, 10, 10, 10),
            _word(scale, 11, 10, 11),
            _word(np.column_stack([color, splats.opacities[order[rows]]]), 8, 8, 8, 8),
        )
        file.write(np.column_stack(words).tobytes())
    for rows in progress.part(split, 1).blocks(count if degree else 0):
        file.write(to_bytes(32 * splats.sh[order[rows], 1 : SH_COUNTS[degree]].mT + 127.5).tobytes())


def _word(fractions: NDArray[Any], *widths: int) -> NDArray[Any]:
    return packed_bits(fractions * (2.0 ** np.array(widths) - 1), *widths)
