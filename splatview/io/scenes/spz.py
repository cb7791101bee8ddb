"""Niantic's SPZ, versions 1 to 4."""

import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats import Splats
from .draft import ANTIALIASED, Draft
from .packing import (
    BYTES,
    bit_fields,
    drop_largest,
    log_sizes_of,
    packed_bits,
    smallest_three,
    to_bytes,
    wxyz,
    xyzw,
)
from .progress import Progress
from .request import Request
from .spz_streams import Bytes, Header, pack, read_header, unpack

IS_ANTIALIASED = 1
LARGEST = 2**23 - 1  # of a centre's fixed-point coordinates
FRAME_EXTENSION = 0xADBE0003
# Where +X, +Y and +Z point, in the order that the extension counts from 1.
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


def read(path: Path, request: Request) -> Draft:
    draft, frame = decode(memoryview(path.read_bytes()), request)
    if frame is None:
        return draft
    axes = np.array([DIRECTIONS[letter] for letter in frame])
    draft.settings["up"] = tuple(axes[:, 1])
    # Cameras are right-handed, so a left-handed scene would be drawn as its mirror image.
    return draft.placed(np.diag([-1.0, 1, 1, 1])[None]) if np.linalg.det(axes) < 0 else draft


def decode(data: memoryview, request: Request) -> tuple[Draft, str | None]:
    """The splats as stored, and the name of their frame if the data gives it."""
    header = read_header(data)
    (means, alphas, colors, scales, quats, rest), extensions = unpack(data, header, request.part(0, 0.4))
    draft = Draft.zeros(header.count, header.degree)
    for rows in request.part(0.4, 1).blocks(header.count):
        draft.means[rows] = _positions(means[rows], header)
        draft.quats[rows] = wxyz(_rotations(quats[rows], header))
        draft.scales[rows] = SCALE_VALUES.take(scales[rows])
        draft.opacities[rows] = alphas[rows, 0] / np.float32(255)
        draft.sh[rows, 0] = DC_VALUES.take(colors[rows])
        draft.sh[rows, 1:] = (rest[rows] / np.float32(128) - 1).reshape(draft.sh[rows, 1:].shape)
    if header.flags & IS_ANTIALIASED:
        draft.settings |= ANTIALIASED
    return draft, _frame(extensions)


def _positions(stored: Bytes, header: Header) -> NDArray[Any]:
    if header.version == 1:
        return stored.view("<f2")
    low, middle, high = stored[:, 0::3], stored[:, 1::3], stored[:, 2::3].view(np.int8)
    return (low + np.float32(256) * middle + np.float32(65536) * high) / 2**header.fractional_bits


def _rotations(stored: Bytes, header: Header) -> NDArray[Any]:
    """Quaternions as x, y, z, w."""
    if header.version < 3:
        return smallest_three(stored / np.float32(127.5) - 1, np.full(len(stored), 3))
    words = stored.view("<u4")[:, 0]
    fields = bit_fields(words, 10, 10, 10)
    return smallest_three(np.where(fields & 512, -1, 1) * (fields & 511) / (511 * 2**0.5), words >> 30)


def _frame(extensions: bytes) -> str | None:
    start = 0
    while start + 12 <= len(extensions):
        kind, length, value = struct.unpack_from("<III", extensions, start)
        if kind == FRAME_EXTENSION and length >= 4 and 1 <= value <= len(FRAMES):
            return FRAMES[value - 1]
        start += 8 + length
    return None


def step(splats: Splats) -> float:
    """What centres are rounded to."""
    return 2.0 ** -_fractional_bits(splats)


def _fractional_bits(splats: Splats) -> int:
    """The usual 12, or fewer if the farthest centre would not fit in 24."""
    farthest = float(abs(splats.means).max(initial=1))
    if (bits := int(np.floor(np.log2(LARGEST / farthest)))) < 0:
        raise FormatError(
            f"SPZ holds centres up to {LARGEST:,} from the origin, and the scene reaches {farthest:.3g}"
        )
    return min(bits, 12)


def write(splats: Splats, file: BinaryIO, progress: Progress) -> None:
    """Version 4."""
    header = Header(
        4, len(splats), splats.sh_degree, _fractional_bits(splats), IS_ANTIALIASED * splats.antialiased, 0
    )
    arrays = [np.empty((len(splats), width), np.uint8) for width in header.widths]
    means, alphas, colors, scales, quats, rest = arrays
    # As Niantic's writer does, keep 5 bits of degree 1 and 4 of the others: they pack far better.
    steps = np.where(np.arange(header.widths[-1]) < 9, 8, 16).astype(np.float32)
    for rows in progress.part(0, 0.3).blocks(len(splats)):
        fixed = np.rint(splats.means[rows] * 2**header.fractional_bits).astype("<i4")
        means[rows] = fixed.view(np.uint8).reshape(-1, 4)[:, :3].reshape(-1, 9)
        alphas[rows, 0] = to_bytes(255 * splats.opacities[rows])
        colors[rows] = to_bytes(255 * (0.15 * splats.sh[rows, 0] + 0.5))
        scales[rows] = to_bytes(16 * (log_sizes_of(splats, rows) + 10))
        kept, dropped = drop_largest(xyzw(splats.quats[rows]))
        fields = np.column_stack([dropped, abs(kept) * (511 * 2**0.5) + 512 * (kept < 0)])
        quats[rows] = packed_bits(fields, 2, 10, 10, 10)[:, None].view(np.uint8)
        rest[rows] = to_bytes(
            np.rint(splats.sh[rows, 1:].reshape(rest[rows].shape) * (128 / steps)) * steps + 128
        )
    pack(file, header, arrays, progress.part(0.3, 1))
