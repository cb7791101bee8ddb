"""Reading GaussianSplats3D's .ksplat, at compression levels 0 to 2.

The file has a header, a header for each section, and then the sections. Above level 0, a section groups its
splats into buckets, and a splat's position is an offset from its bucket's centre.
"""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ...splats.harmonics import dc_of
from .draft import Draft
from .packing import lerp
from .request import Request, cut_short

FILE_HEADER_SIZE, SECTION_HEADER_SIZE = 4096, 1024
FILE_HEADER = struct.Struct("<BB2xI12xH14xff")
SECTION_HEADER = struct.Struct("<4xIIIfH2xI4xIIH")
CENTRE_SIZE = 12  # bytes
DEFAULT_STEPS, DEFAULT_MAX_SH = 32767, 1.5  # for headers that hold zero
# For each compression level: the type of the position, of the scale and the rotation, and of the SH.
TYPES = [("<f4", "<f4", "<f4"), ("<u2", "<f2", "<f2"), ("<u2", "<f2", "u1")]


@dataclass(frozen=True)
class Section:
    """The layout of one section. The fields from `count` on are those of its header, in their order."""

    level: int
    start: int  # the offset of its data in the file
    count: int
    bucket_size: int  # splats in a full bucket
    buckets: int
    block_size: float  # the side of a bucket's cube
    bucket_bytes: int
    steps: int  # from a bucket's centre to its side
    full_buckets: int
    partial_buckets: int
    degree: int

    @property
    def row_type(self) -> np.dtype[Any]:
        """The type of one stored splat."""
        position, shape, sh = TYPES[self.level]
        fields = [("mean", position, 3), ("scale", shape, 3), ("quat", shape, 4), ("color", "u1", 4)]
        return np.dtype([*fields, ("sh", sh, (3 * ((self.degree + 1) ** 2 - 1),))])

    @property
    def centres_start(self) -> int:
        """The offset of the buckets' centres, which follow the lengths of the partial buckets."""
        return self.start + 4 * self.partial_buckets

    @property
    def splats_start(self) -> int:
        return self.centres_start + self.bucket_bytes * self.buckets


def read(path: Path, request: Request) -> Draft:
    """Read all the sections of a .ksplat file."""
    data = path.read_bytes()
    if len(data) < FILE_HEADER_SIZE:
        raise cut_short(len(data), FILE_HEADER_SIZE, "header bytes")
    major, minor, section_count, level, sh_low, sh_high = FILE_HEADER.unpack_from(data)
    if (major, minor) != (0, 1):
        raise FormatError(f"unknown .ksplat version {major}.{minor}; version 0.1 is read")
    if level >= len(TYPES):
        raise FormatError(f"unknown .ksplat compression level {level}; levels 0 to 2 are read")
    sections = _sections(data, section_count, level)
    counts = [section.count for section in sections]
    sh_range = sh_low or -DEFAULT_MAX_SH, sh_high or DEFAULT_MAX_SH
    request.admit(sum(counts), max((section.degree for section in sections), default=0))
    steps = zip(sections, request.split(counts), strict=True)
    return Draft.join([_decode(data, section, sh_range, step) for section, step in steps])


def _sections(data: bytes, count: int, level: int) -> list[Section]:
    """Return the sections that hold splats, after checking that each lies within the file."""
    start = FILE_HEADER_SIZE + count * SECTION_HEADER_SIZE
    if len(data) < start:
        raise cut_short(len(data), start, "header bytes")
    sections, held = [], 0
    for offset in range(FILE_HEADER_SIZE, start, SECTION_HEADER_SIZE):
        section = Section(level, start, *SECTION_HEADER.unpack_from(data, offset))
        if section.degree > 3:
            raise FormatError(f"a section's header is damaged: it gives SH degree {section.degree}")
        size = section.row_type.itemsize
        held += min(section.count, max(len(data) - section.splats_start, 0) // size)
        start = section.splats_start + section.count * size
        sections.append(section)
    if held < (total := sum(section.count for section in sections)):
        raise cut_short(held, total)
    return [section for section in sections if section.count]


def _buckets(data: bytes, section: Section) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each bucket's centre, and the row at which it ends."""
    used = section.full_buckets + section.partial_buckets
    if section.bucket_bytes != CENTRE_SIZE or not 0 < used <= section.buckets:
        raise FormatError("a section's header is damaged: its counts of buckets disagree")
    partial = np.frombuffer(data, "<u4", section.partial_buckets, section.start)
    ends = np.cumsum(np.r_[np.full(section.full_buckets, section.bucket_size), partial])
    if ends[-1] < section.count:
        raise FormatError(f"a section is damaged: its buckets hold {ends[-1]:,} of {section.count:,} splats")
    return np.frombuffer(data, "<f4", 3 * used, section.centres_start).reshape(used, 3), ends


def _decode(data: bytes, section: Section, sh_range: tuple[float, float], request: Request) -> Draft:
    stored = np.frombuffer(data, section.row_type, section.count, section.splats_start)
    draft = Draft.zeros(section.count, section.degree)
    steps = section.steps or DEFAULT_STEPS
    if section.level:
        centres, ends = _buckets(data, section)
    for rows in request.blocks(section.count):
        block = stored[rows]
        if section.level:
            buckets = ends.searchsorted(np.arange(rows.start, rows.stop), "right")
            offsets = (block["mean"].astype(np.float64) - steps) * (section.block_size / (2 * steps))
            draft.means[rows] = centres[buckets] + offsets
        else:
            draft.means[rows] = block["mean"]
        draft.scales[rows] = block["scale"]
        draft.quats[rows] = block["quat"]
        draft.sh[rows, 0] = dc_of(block["color"][:, :3] / 255)
        draft.opacities[rows] = block["color"][:, 3] / 255
        rest = lerp(*sh_range, block["sh"] / 255) if section.level == 2 else block["sh"]
        for degree in range(1, section.degree + 1):
            # Each degree holds all of its red coefficients, then the green, then the blue.
            first, last = degree**2, (degree + 1) ** 2
            by_channel = rest[:, 3 * (first - 1) : 3 * (last - 1)].reshape(len(block), 3, -1)
            draft.sh[rows, first:last] = by_channel.mT
    return draft
