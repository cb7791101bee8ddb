"""An SPZ file's header, and its arrays decompressed no further than the header declares."""

import struct
import zlib
from dataclasses import astuple, dataclass, replace
from typing import Any, BinaryIO

import numpy as np
import zstandard
from numpy.typing import NDArray

from ...errors import FormatError
from .progress import Progress
from .request import Request, cut_short, cut_within

HEADER = struct.Struct("<4sIIBBBB")
V4_HEADER_SIZE = 32
HAS_EXTENSIONS = 2
MAX_EXTENSIONS = 1 << 20
STEP = 1 << 22  # bytes decompressed at a time
FEED = 1 << 18  # compressed bytes handed to zlib at a time, since it copies what it leaves unread
QUICK = 1 << 26  # up to this many bytes, decompressing is a quick way to learn the size
ZSTD_LEVEL = 9
ZSTD_GROWTH = 1 << 15  # the most that Zstandard expands: a block of 128 KiB from 4 bytes

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Header:
    version: int
    count: int
    degree: int
    fractional_bits: int
    flags: int
    streams: int

    @classmethod
    def parse(cls, data: bytes) -> "Header":
        if not data.startswith(b"NGSP"):
            raise FormatError("the SPZ data is damaged: it does not start with NGSP")
        if len(data) < HEADER.size:
            raise cut_short(len(data), HEADER.size, "header bytes")
        header = cls(*HEADER.unpack_from(data)[1:])
        if not 1 <= header.version <= 4:
            raise FormatError(f"unknown SPZ version {header.version}; versions 1 to 4 are read")
        if header.degree > 4 or header.fractional_bits > 31:
            raise FormatError(
                f"the SPZ header is damaged: it gives SH degree {header.degree} "
                f"and {header.fractional_bits} fractional bits"
            )
        return header

    @property
    def widths(self) -> list[int]:
        """Bytes a splat of position, alpha, colour, scale, rotation and SH."""
        rest = 3 * ((self.degree + 1) ** 2 - 1)
        return [6 if self.version == 1 else 9, 1, 3, 3, 3 if self.version < 3 else 4, rest]

    def cut_short(self, held: int, needed: int) -> FormatError:
        return cut_within(held, needed, self.count)

    def overlong(self) -> FormatError:
        return FormatError(f"its data expands past the size of the {self.count:,} splats that it declares")


class _Reader:
    """The bytes of data, inflated if they are gzip. Unlike gzip.open, it ignores padding after the stream."""

    def __init__(self, data: memoryview) -> None:
        self._left = data
        self._inflater = zlib.decompressobj(wbits=31) if data[:2] == b"\x1f\x8b" else None

    @property
    def compressed(self) -> bool:
        return self._inflater is not None

    @property
    def unfinished(self) -> bool:
        return self._inflater is not None and not self._inflater.eof

    def read(self, size: int) -> bytes:
        if self._inflater is None:
            return bytes(self._next(size))
        pieces = []
        while size and not self._inflater.eof:
            feed = self._inflater.unconsumed_tail or self._next(FEED)
            pieces.append(self._inflater.decompress(feed, size))
            size -= len(pieces[-1])
            if not feed:
                break
        return b"".join(pieces)

    def _next(self, size: int) -> memoryview:
        taken, self._left = self._left[:size], self._left[size:]
        return taken


def read_header(data: memoryview) -> Header:
    try:
        return Header.parse(_Reader(data).read(HEADER.size))
    except zlib.error as error:
        raise _damaged(error) from error


def unpack(data: memoryview, header: Header, request: Request) -> tuple[list[Bytes], bytes]:
    """The six arrays, each with a row for each splat, and the bytes of the extensions."""
    try:
        flat, extensions = (_unpack_zstd if header.version == 4 else _unpack_gzip)(data, header, request)
    except (zlib.error, zstandard.ZstdError) as error:
        raise _damaged(error) from error
    arrays = np.split(np.frombuffer(flat, np.uint8), header.count * np.cumsum(header.widths[:-1]))
    shaped = [array.reshape(header.count, width) for array, width in zip(arrays, header.widths, strict=True)]
    return shaped, extensions if header.flags & HAS_EXTENSIONS else b""


def _damaged(error: Exception) -> FormatError:
    return FormatError(f"the SPZ's compressed data is damaged: {error}")


def _extend(output: bytearray, source: Any, size: int, request: Request) -> bool:
    """Whether source had size more bytes. Output grows as they come, so a false size takes no memory."""
    done = 0
    while done < size and (piece := source.read(min(STEP, size - done))):
        output += piece
        done += len(piece)
        request.report(done / size)
    return done == size


def _trailer_agrees(data: memoryview, size: int, spare: int) -> bool:
    """Whether gzip's closing count of its bytes fits size, allowing for padding after it."""
    counts = (int.from_bytes(data[len(data) - end :][:4], "little") for end in range(4, 12))
    return any((count - size) % 2**32 <= spare for count in counts)


def _unpack_gzip(data: memoryview, header: Header, request: Request) -> tuple[bytearray, bytes]:
    source, needed = _Reader(data), header.count * sum(header.widths)
    spare = MAX_EXTENSIONS if header.flags & HAS_EXTENSIONS else 0
    if not source.compressed and len(data) - HEADER.size < needed:
        raise header.cut_short(len(data) - HEADER.size, needed)
    if source.compressed and needed > QUICK and not _trailer_agrees(data, HEADER.size + needed, spare):
        raise FormatError(
            f"the file is cut short or damaged: its gzip stream does not end at the size of the "
            f"{header.count:,} splats that it declares; copy or download it again"
        )
    request.admit(header.count, header.degree)
    source.read(HEADER.size)
    flat = bytearray()
    if not _extend(flat, source, needed, request):
        raise header.cut_short(len(flat), needed)
    extensions = source.read(spare + 1)
    if source.compressed and len(extensions) > spare:
        raise header.overlong()
    if source.unfinished:
        raise FormatError("the file is cut short within its closing checksum; copy or download it again")
    return flat, extensions


def _stream_table(data: memoryview, header: Header) -> tuple[int, list[tuple[int, int]]]:
    """Where the table starts, and each stream's compressed and whole size."""
    offset = int.from_bytes(data[HEADER.size : HEADER.size + 4], "little")
    end = max(offset, V4_HEADER_SIZE) + 16 * header.streams
    if len(data) < end:
        raise header.cut_short(0, 1)
    table = list(struct.iter_unpack("<QQ", data[offset : offset + 16 * header.streams]))
    needed = [header.count * width for width in header.widths if header.count * width]
    if offset < V4_HEADER_SIZE or [size for _, size in table if size] != needed:
        raise FormatError(f"its streams are not the sizes of the {header.count:,} splats that it declares")
    if (packed := sum(size for size, _ in table)) > len(data) - end:
        raise header.cut_short(len(data) - end, packed)
    if any(size > ZSTD_GROWTH * stored for stored, size in table):
        raise FormatError(
            f"the file is cut short or damaged: it has no room for all of {header.count:,} splats"
        )
    return offset, table


def _unpack_zstd(data: memoryview, header: Header, request: Request) -> tuple[bytearray, bytes]:
    if data[:4] != b"NGSP":
        raise FormatError("it is SPZ version 4 inside a gzip archive; unpack it first")
    offset, table = _stream_table(data, header)
    request.admit(header.count, header.degree)
    flat, start = bytearray(), offset + 16 * len(table)
    for (packed, size), step in zip(table, request.split([size for _, size in table]), strict=True):
        with zstandard.ZstdDecompressor().stream_reader(data[start : start + packed]) as source:
            if not _extend(flat, source, size, step):
                raise header.cut_short(len(flat), header.count * sum(header.widths))
            if source.read(1):
                raise header.overlong()
        start += packed
    return flat, bytes(data[V4_HEADER_SIZE:offset][:MAX_EXTENSIONS])


def pack(file: BinaryIO, header: Header, arrays: list[Bytes], progress: Progress) -> None:
    """Write a file of version 4."""
    arrays, streams = [array for array in arrays if array.size], []
    for array, step in zip(arrays, progress.split([array.size for array in arrays]), strict=True):
        flat, packer = array.ravel(), zstandard.ZstdCompressor(ZSTD_LEVEL).compressobj(array.size)
        pieces = []
        for first in range(0, len(flat), STEP):
            pieces.append(packer.compress(flat[first : first + STEP].data))
            step.report((first + STEP) / len(flat))
        streams.append(b"".join([*pieces, packer.flush()]))
    file.write(HEADER.pack(b"NGSP", *astuple(replace(header, streams=len(streams)))))
    file.write(struct.pack("<I12x", V4_HEADER_SIZE))
    file.writelines(
        struct.pack("<QQ", len(data), array.size) for data, array in zip(streams, arrays, strict=True)
    )
    file.writelines(streams)
