"""Niantic's SPZ format. Versions 1 to 4 are read, and versions 3 and 4 are written.

Each property of the splats is an array of bytes with a fixed range. spz_streams.py compresses the arrays.
"""

import json
import math
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...splats import Splats
from ...splats.harmonics import color_of
from ..document import Json
from .draft import ANTIALIASED, Draft
from .far_splats import fit_centres
from .fidelity import FidelityCheck, rows_outside
from .packing import (
    BYTES,
    Y_DOWN,
    bit_fields,
    drop_largest,
    packed_bits,
    sizes_of,
    smallest_three,
    to_bytes,
    wxyz,
    xyzw,
)
from .request import Request
from .spz_streams import IS_ANTIALIASED, Bytes, SpzContents, SpzHeader, pack, read_header, unpack
from .writer import SaveRequest, Writer

MAX_FIXED_POINT = 2**23 - 1  # A coordinate is a signed integer of 24 bits.
USUAL_FRACTIONAL_BITS, MAX_FRACTIONAL_BITS = 12, 24
MAX_V3_DEGREE = 3  # Readers of version 3 know no higher SH.
FRAME_EXTENSION = 0xADBE0003
# Where +X, +Y and +Z point (left or right, down or up, back or forward). The extension counts from 1.
FRAMES = (
    "LDB", "RDB", "LUB", "RUB", "LDF", "RDF", "LUF", "RUF",
    "LFD", "RFD", "LFU", "RFU", "LBD", "RBD", "LBU", "RBU",
)  # fmt: skip
DIRECTIONS = {
    "R": (1, 0, 0),
    "L": (-1, 0, 0),
    "U": (0, 1, 0),
    "D": (0, -1, 0),
    "B": (0, 0, 1),
    "F": (0, 0, -1),
}

DC_VALUES = ((BYTES / 255 - 0.5) / 0.15).astype(np.float32)
SCALE_VALUES = np.exp(BYTES / 16 - 10).astype(np.float32)
MIN_SIZE, MAX_SIZE = float(SCALE_VALUES[0]), float(SCALE_VALUES[-1])
MAX_DC, MAX_SH = float(DC_VALUES[-1]), 1


def read(path: Path, request: Request) -> Draft:
    """Read an SPZ file. Of one of Spark's trees it reads the leaves, which are the original scene."""
    draft, contents = decode(memoryview(path.read_bytes()), request)
    if contents.record is not None:
        draft.record = Json.parse(contents.record)
    draft.unread += [f"extension {kind:#x}" for kind in contents.extensions if kind != FRAME_EXTENSION]
    frame = int.from_bytes(contents.extensions.get(FRAME_EXTENSION, b"")[:4], "little")
    if not 1 <= frame <= len(FRAMES):
        return draft
    axes = np.array([DIRECTIONS[letter] for letter in FRAMES[frame - 1]])
    draft.settings["up"] = tuple(axes[:, 1])
    if np.linalg.det(axes) < 0:
        # Cameras are right-handed, so a left-handed scene would be drawn as its mirror image.
        return draft.placed(np.diag([-1.0, 1, 1, 1])[None])
    return draft


def decode(data: memoryview, request: Request) -> tuple[Draft, SpzContents]:
    """Return the splats in their stored coordinates, and the contents that they were decoded from."""
    header = read_header(data)
    contents = unpack(data, header, request.part(0, 0.4))
    arrays, alpha_values = contents.arrays, BYTES / 255
    if header.is_spark_tree:
        *arrays, child_counts, _ = arrays
        is_leaf = ~child_counts.any(axis=1)
        arrays, alpha_values = [array[is_leaf] for array in arrays], _spark_tree_opacities()
    means, alphas, colors, scales, quats, rest = arrays
    draft = Draft.zeros(len(means), header.degree)
    for rows in request.part(0.4, 1).blocks(len(draft)):
        draft.means[rows] = _positions(means[rows], header)
        draft.quats[rows] = wxyz(_rotations(quats[rows], header))
        draft.scales[rows] = SCALE_VALUES.take(scales[rows])
        draft.opacities[rows] = alpha_values.take(alphas[rows, 0])
        draft.sh[rows, 0] = DC_VALUES.take(colors[rows])
        draft.sh[rows, 1:] = (rest[rows] / np.float32(128) - 1).reshape(draft.sh[rows, 1:].shape)
    if header.flags & IS_ANTIALIASED:
        draft.settings |= ANTIALIASED
    if len(draft) < header.count:
        draft.unread.append("coarser levels of detail")
    return draft, contents


@cache
def _spark_tree_opacities() -> NDArray[np.float64]:
    """Return what each alpha byte stands for in one of Spark's trees, where the bytes span 0 to 2.

    A value v above 1 encodes an opacity A by 4v - 3 = sqrt(1 + e ln A). Spark draws such a splat with the
    alpha 1 - (1 - g)^A, where g is the Gaussian. The table holds the light of that, relative to g's own.
    """
    values = 2 * BYTES / 255
    values[128] = 1  # An opaque splat falls between two bytes, and is rounded up.
    merged = values > 1
    powers = np.exp((np.square(4 * values[merged] - 3) - 1) / math.e)
    step = 0.01
    gaussian = np.exp(-np.arange(step / 2, 25, step))  # on rings of equal area
    values[merged] = step * (1 - (1 - gaussian) ** powers[:, None]).sum(axis=1)
    return values


def _positions(stored: Bytes, header: SpzHeader) -> NDArray[Any]:
    if header.version == 1:
        return stored.view("<f2")
    low, middle, high = stored[:, 0::3], stored[:, 1::3], stored[:, 2::3].view(np.int8)
    return (low + np.float32(256) * middle + np.float32(65536) * high) / 2**header.fractional_bits


def _rotations(stored: Bytes, header: SpzHeader) -> NDArray[Any]:
    """Return the quaternions as x, y, z, w."""
    if header.version < 3:
        return smallest_three(stored / np.float32(127.5) - 1, np.full(len(stored), 3))
    words = stored.view("<u4")[:, 0]
    fields = bit_fields(words, 10, 10, 10)
    signs, magnitudes = np.where(fields & 512, -1, 1), fields & 511
    return smallest_three(signs * magnitudes / (511 * 2**0.5), words >> 30)


def write(splats: Splats, file: BinaryIO, request: SaveRequest) -> None:
    """Write the splats in their order, as version 3 unless they need version 4, which fewer programs read."""
    check = FidelityCheck(splats, request)
    # Small splats need finer steps than usual.
    needed_bits = np.ceil(np.log2(16 / check.typical_size))
    wanted_bits = int(np.clip(needed_bits, USUAL_FRACTIONAL_BITS, MAX_FRACTIONAL_BITS))

    def step_of(low: NDArray[Any], high: NDArray[Any]) -> float:
        farthest = max(float(np.abs([low, high]).max()), 1e-30)
        return 2.0 ** -min(wanted_bits, np.floor(np.log2(MAX_FIXED_POINT / farthest)))

    splats = fit_centres(check, step_of, "SPZ")
    bits = -int(np.log2(step_of(splats.means.min(initial=0), splats.means.max(initial=0))))
    if bits < 0:
        request.refuse(f"SPZ holds centres up to {MAX_FIXED_POINT:,} from the origin")
    _check_ranges(FidelityCheck(splats, request))

    header = SpzHeader(
        version=3 if splats.sh_degree <= MAX_V3_DEGREE else 4,
        count=len(splats),
        degree=splats.sh_degree,
        fractional_bits=max(bits, 0),
        flags=IS_ANTIALIASED if splats.antialiased else 0,
        streams=0,
    )
    arrays = _encode(splats, header, request.part(0, 0.3))
    pack(file, header, arrays, json.dumps(request.record).encode(), request.part(0.3, 1))


def _check_ranges(check: FidelityCheck) -> None:
    splats = check.splats
    check.check_haze("SPZ")
    sizes = sizes_of(splats)
    # The floor only thickens flat splats a little, unless a typical splat is nearly that small.
    floor_can_show = check.typical_size < 100 * MIN_SIZE
    rows = rows_outside(sizes, MIN_SIZE if floor_can_show else 0, MAX_SIZE)
    limit = f"SPZ clips sizes to {MIN_SIZE:.2g}..{MAX_SIZE:.0f}"
    check.check_sizes(rows, sizes[rows].clip(MIN_SIZE, MAX_SIZE), limit, ".sog or .ply")

    rows = np.union1d(
        rows_outside(splats.sh[:, 0], -MAX_DC, MAX_DC), rows_outside(splats.sh[:, 1:], -MAX_SH, MAX_SH)
    )
    sh = splats.sh[rows].clip(-MAX_DC, MAX_DC)
    sh[:, 1:] = sh[:, 1:].clip(-MAX_SH, MAX_SH)
    limit = f"SPZ clips base colours to {color_of(DC_VALUES[0]):.2f}..{color_of(DC_VALUES[-1]):.2f}"
    check.check_colors(rows, sh, f"{limit} and higher SH to ±{MAX_SH}", ".sog or .ply")


def _encode(splats: Splats, header: SpzHeader, request: SaveRequest) -> list[Bytes]:
    arrays = [np.empty((len(splats), width), np.uint8) for width in header.widths]
    means, alphas, colors, scales, quats, rest = arrays
    # Niantic's writer keeps 5 bits of degree 1 and 4 bits of the others, because they compress far better.
    sh_steps = np.where(np.arange(header.widths[-1]) < 9, 8, 16).astype(np.float32)
    for rows in request.blocks(len(splats)):
        fixed = np.rint(splats.means[rows] * 2**header.fractional_bits)
        fixed = fixed.clip(-MAX_FIXED_POINT, MAX_FIXED_POINT).astype("<i4")
        means[rows] = fixed.view(np.uint8).reshape(-1, 4)[:, :3].reshape(-1, 9)
        alphas[rows, 0] = to_bytes(255 * splats.opacities[rows])
        colors[rows] = to_bytes(255 * (0.15 * splats.sh[rows, 0] + 0.5))
        scales[rows] = to_bytes(16 * (np.log(np.maximum(sizes_of(splats, rows), MIN_SIZE)) + 10))
        kept, dropped = drop_largest(xyzw(splats.quats[rows]))
        signed = abs(kept) * (511 * 2**0.5) + np.where(kept < 0, 512, 0)
        quats[rows] = packed_bits(np.column_stack([dropped, signed]), 2, 10, 10, 10)[:, None].view(np.uint8)
        coefficients = splats.sh[rows, 1:].reshape(rest[rows].shape)
        rest[rows] = to_bytes(np.rint(coefficients * (128 / sh_steps)) * sh_steps + 128)
    return arrays


WRITER = Writer(write, max_degree=4, up=Y_DOWN, stores_record=True)
