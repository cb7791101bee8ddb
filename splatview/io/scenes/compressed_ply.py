"""PlayCanvas's compressed PLY.

The element "vertex" has four 32-bit words for each splat. Its centre, log size and base colour are fractions
of ranges that the element "chunk" stores for every 256 rows. The element "sh" has a byte for each higher SH
coefficient.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import ARRAYS, Splats
from ...splats.harmonics import color_of, dc_of
from .compressed_ply_chunks import CHUNK_SIZE, group_into_chunks
from .draft import Draft
from .fidelity import FidelityCheck, Rows, rows_outside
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
from .writer import SaveRequest, Writer

Array = NDArray[Any]

WORDS = ["packed_position", "packed_rotation", "packed_scale", "packed_color"]
POSITION, SCALE, COLOR = ["x", "y", "z"], ["scale_x", "scale_y", "scale_z"], ["r", "g", "b"]
VECTOR_BITS = 11, 10, 11  # of a position or a scale
MAX_SH = 4
# A byte stands for the middle of its interval, but 0 and 255 stand for the limits.
SH_VALUES = (2 * MAX_SH * (np.r_[0, (BYTES[1:-1] + 0.5) / 256, 1] - 0.5)).astype(np.float32)
# The words of a row that only fills up a chunk. Its opacity is zero, so other programs draw nothing. Its
# rotation is valid, but no encoder gives it to a real splat, since it drops a small component.
PADDING = np.array([0, 950 << 20 | 950 << 10 | 512, 0, 0], "<u4")


def read(path: Path, request: Request) -> Draft:
    """Read a compressed PLY, without the rows that `write` added as padding."""
    with open(path, "rb") as file:
        ply = PlyFile(file)
        count, degree = ply.counts["vertex"], degree_of(ply.columns("sh"))
        _check_layout(ply, count, degree)
        ply.check_length()
        request.admit(count, degree)
        draft = Draft.zeros(count, degree)
        words_share = 0.5 if degree else 1
        is_padding = np.zeros(count, bool)
        if count:
            _read_words(ply, draft, is_padding, request.part(0, words_share))
        if degree:
            _read_sh(ply, draft, request.part(words_share, 1))
    if is_padding.any():
        for name in ARRAYS:
            setattr(draft, name, getattr(draft, name)[~is_padding])
    apply_comments(ply.comments, draft)
    draft.unread += [f"column {name!r}" for name in ply.columns("vertex") if name not in WORDS]
    draft.unread += [f"element {name!r}" for name in ply.counts if name not in ("chunk", "vertex", "sh")]
    return draft


def _range_columns(*groups: Sequence[str]) -> list[str]:
    return [f"{end}_{name}" for names in groups for end in ("min", "max") for name in names]


def _has_color_ranges(ply: PlyFile) -> bool:
    """Older files have none, and store colours from 0 to 1."""
    return "min_r" in ply.columns("chunk")


def _check_layout(ply: PlyFile, count: int, degree: int) -> None:
    require(ply.columns("vertex"), WORDS)
    require(ply.columns("chunk"), _range_columns(POSITION, SCALE))
    if _has_color_ranges(ply):
        require(ply.columns("chunk"), _range_columns(COLOR))
    require(ply.columns("sh"), rest_order(degree))
    if ply.counts["chunk"] * CHUNK_SIZE < count:
        raise FormatError(f"its {ply.counts['chunk']:,} chunks are too few for {count:,} splats")
    if degree and ply.counts["sh"] != count:
        raise FormatError(f"it has {ply.counts['sh']:,} rows of SH for {count:,} splats")


def _unpack_fractions(words: Array, *widths: int) -> Array:
    return bit_fields(words, *widths) / (2.0 ** np.array(widths) - 1)


def _pack_fractions(fractions: Array, *widths: int) -> Array:
    return packed_bits(fractions * (2.0 ** np.array(widths) - 1), *widths)


def _read_words(ply: PlyFile, draft: Draft, is_padding: NDArray[np.bool_], progress: Progress) -> None:
    table = ply.table("chunk")

    def within_range(names: Sequence[str], rows: slice, fractions: Array) -> Array:
        chunks = np.arange(rows.start, rows.stop) // CHUNK_SIZE
        low = np.column_stack([table[f"min_{name}"][chunks] for name in names])
        high = np.column_stack([table[f"max_{name}"][chunks] for name in names])
        return lerp(low.astype(np.float64), high, fractions)

    for rows, block in zip(progress.blocks(len(draft)), ply.blocks("vertex"), strict=True):
        position, rotation, scale, color = (block[name].astype(np.uint32) for name in WORDS)
        draft.means[rows] = within_range(POSITION, rows, _unpack_fractions(position, *VECTOR_BITS))
        draft.scales[rows] = np.exp(within_range(SCALE, rows, _unpack_fractions(scale, *VECTOR_BITS)))
        kept = (_unpack_fractions(rotation, 10, 10, 10) - 0.5) * 2**0.5
        draft.quats[rows] = smallest_three(kept, rotation >> 30)
        rgb = _unpack_fractions(color >> 8, 8, 8, 8)
        if _has_color_ranges(ply):
            rgb = within_range(COLOR, rows, rgb)
        draft.sh[rows, 0] = dc_of(rgb)
        draft.opacities[rows] = (color & 255) / 255
        is_padding[rows] = (rotation == PADDING[1]) & (color == 0)


def _read_sh(ply: PlyFile, draft: Draft, progress: Progress) -> None:
    names = ply.columns("sh")
    places = [names.index(name) for name in rest_order(draft.degree)]
    for rows, block in zip(progress.blocks(len(draft)), ply.blocks("sh"), strict=True):
        stored = structured_to_unstructured(block, np.uint8).take(places, axis=1)
        draft.sh[rows, 1:] = SH_VALUES.take(stored).reshape(len(block), -1, 3)


def write(splats: Splats, file: BinaryIO, request: SaveRequest) -> None:
    """Write the splats with neighbours side by side, so that the chunks' ranges are narrow."""
    check = FidelityCheck(splats, request)
    order, is_padding = _file_order(group_into_chunks(check))
    chunks = _Chunks(splats, order)
    _check_rounding(check, chunks, order, is_padding)

    tables = {
        "chunk": (_row_type(_range_columns(POSITION, SCALE, COLOR), "<f4"), chunks.count),
        "vertex": (_row_type(WORDS, "<u4"), len(order)),
    }
    if splats.sh_degree:
        tables["sh"] = _row_type(rest_names(splats.sh_degree), "u1"), len(order)
    write_header(file, tables, comments_for(splats))
    file.write(chunks.range_table().tobytes())

    words_share = 0.5 if splats.sh_degree else 1
    for rows in request.part(0, words_share).blocks(len(order)):
        kept, dropped = drop_largest(splats.quats[order[rows]])
        rgba = np.column_stack([chunks.fractions("color", rows), splats.opacities[order[rows]]])
        words = np.column_stack(
            [
                _pack_fractions(chunks.fractions("position", rows), *VECTOR_BITS),
                _pack_fractions(np.column_stack([dropped / 3, kept / 2**0.5 + 0.5]), 2, 10, 10, 10),
                _pack_fractions(chunks.fractions("scale", rows), *VECTOR_BITS),
                _pack_fractions(rgba, 8, 8, 8, 8),
            ]
        )
        words[is_padding[rows]] = PADDING
        file.write(words.tobytes())
    if splats.sh_degree:
        for rows in request.part(words_share, 1).blocks(len(order)):
            channel_major = splats.sh[order[rows], 1:].mT
            file.write(to_bytes(128 / MAX_SH * channel_major + 127.5).tobytes())


def _row_type(names: Sequence[str], kind: str) -> np.dtype[Any]:
    return np.dtype([(name, kind) for name in names])


def _file_order(chunks: list[Rows]) -> tuple[Rows, NDArray[np.bool_]]:
    """Return the splat in each row of the file, and whether the row is padding.

    Padding repeats a splat of its own chunk, so it leaves the ranges as they are. The last chunk needs none.
    """
    order = np.empty((len(chunks), CHUNK_SIZE), np.intp)
    is_padding = np.zeros(order.shape, bool)
    for number, rows in enumerate(chunks):
        order[number, : len(rows)] = rows
        order[number, len(rows) :] = rows[0]
        is_padding[number, len(rows) :] = True
    count = order.size - np.count_nonzero(is_padding[-1:])
    return order.ravel()[:count], is_padding.ravel()[:count]


class _Chunks:
    """The (N, 3) centres, log sizes and base colours in the file's order, and their range in each chunk."""

    def __init__(self, splats: Splats, order: Rows) -> None:
        self.values = {
            "position": splats.means[order],
            "scale": log_sizes_of(splats)[order],
            "color": color_of(splats.sh[order, 0]),
        }
        starts = np.arange(0, len(order), CHUNK_SIZE)
        self.count = len(starts)
        self._lows = {name: np.minimum.reduceat(values, starts) for name, values in self.values.items()}
        self._highs = {name: np.maximum.reduceat(values, starts) for name, values in self.values.items()}

    def range_table(self) -> Array:
        """Return the rows of the element "chunk"."""
        columns = [ends[name] for name in self.values for ends in (self._lows, self._highs)]
        return np.hstack(columns, dtype="<f4")

    def fractions(self, name: str, rows: slice) -> Array:
        """Return where each value lies in its chunk's range, from 0 to 1."""
        chunks = np.arange(rows.start, rows.stop) // CHUNK_SIZE
        return fractions_of(self.values[name][rows], self._lows[name][chunks], self._highs[name][chunks])

    def is_coarse(self, name: str, max_span: float) -> NDArray[np.bool_]:
        """Return for each row whether its chunk's range is wider than `max_span`."""
        spans = np.subtract(self._highs[name], self._lows[name], dtype=np.float64).max(axis=1)
        return (spans > max_span).repeat(CHUNK_SIZE)[: len(self.values[name])]

    def rounded(self, name: str, rows: Rows, widths: Sequence[int]) -> Array:
        """Return the values that a reader will get from fields of these bits."""
        low, high = self._lows[name][rows // CHUNK_SIZE], self._highs[name][rows // CHUNK_SIZE]
        steps = 2.0 ** np.array(widths) - 1
        fractions = np.rint(steps * fractions_of(self.values[name][rows], low, high)) / steps
        return lerp(low.astype(np.float64), high, fractions)


def _check_rounding(check: FidelityCheck, chunks: _Chunks, order: Rows, is_padding: Array) -> None:
    """Check the chunks that are coarse in spite of the grouping, and the SH that are clipped."""
    splats = check.splats
    check.check_haze("a compressed PLY")
    rows = np.flatnonzero(chunks.is_coarse("position", 256 * check.typical_size) & ~is_padding)
    errors = chunks.rounded("position", rows, VECTOR_BITS) - chunks.values["position"][rows]
    limit = "a compressed PLY rounds centres coarsely where splats lie far apart"
    check.check_shifts(order[rows], np.linalg.norm(errors, axis=1), limit)

    rows = np.flatnonzero(chunks.is_coarse("color", 8) & ~is_padding)
    sh = splats.sh[order[rows]]
    sh[:, 0] = dc_of(chunks.rounded("color", rows, (8, 8, 8)))
    check.check_colors(order[rows], sh, "a compressed PLY rounds colours coarsely where they differ widely")

    clipped = rows_outside(splats.sh[:, 1:], -MAX_SH, MAX_SH)
    sh = splats.sh[clipped]
    sh[:, 1:] = sh[:, 1:].clip(-MAX_SH, MAX_SH)
    check.check_colors(clipped, sh, f"a compressed PLY clips higher SH to ±{MAX_SH}", ".sog or .ply")


WRITER = Writer(
    write,
    max_degree=3,  # Other programs read no more.
    keeps=("up", "antialiased", "blur", "kernel", "color_space", "comments"),
)
