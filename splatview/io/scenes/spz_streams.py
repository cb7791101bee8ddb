"""The container of an SPZ file: its header, its compressed arrays and its extensions.

Up to version 3, the whole file is one gzip stream. Version 4 has a plain header, and a Zstandard stream for
each array. Nothing is decompressed beyond the size that the header declares.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from ...errors import FormatError
from .progress import Progress
from .request import Request, cut_short, cut_within

HEADER = struct.Struct("<4sIIBBBB")
V4_HEADER_SIZE = 32
IS_ANTIALIASED, HAS_EXTENSIONS, IS_SPARK_TREE = 0x01, 0x02, 0x80  # the header's flags
EXTENSION_HEADER = struct.Struct("<II")  # the type and the length
MAX_EXTENSION_BYTES = 1 << 20  # at the end of a gzip stream
MAX_EXTENSIONS = 1000

# splatview's record (see record.py) is the gzip header's comment, or in version 4 an extension.
RECORD_PREFIX = b"splatview:"
RECORD_EXTENSION = 0x53560001  # The high half is "SV".
GZIP_HEADER = b"\x1f\x8b\x08\x10\0\0\0\0\0\xff"  # deflated, with a comment, with no date, from any system

PIECE_SIZE = 1 << 22  # bytes that are compressed or decompressed at a time
FEED_SIZE = 1 << 18  # compressed bytes handed to zlib at a time, since it copies what it leaves unread
MAX_UNCHECKED_BYTES = 1 << 26  # A gzip stream that claims more must show that size in its trailer first.
TRIAL_SIZE = 1 << 16  # bytes of an array on which the ways of deflating are tried
DEFLATE_LEVEL, ZSTD_LEVEL = 4, 9
MAX_ZSTD_GROWTH = 1 << 15  # Zstandard expands 4 bytes to a block of 128 KiB at most.

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class SpzHeader:
    """The fields that follow the magic number, in their order."""

    version: int
    count: int
    degree: int
    fractional_bits: int
    flags: int
    streams: int  # It is zero before version 4.

    @classmethod
    def parse(cls, data: bytes) -> "SpzHeader":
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
    def is_spark_tree(self) -> bool:
        """Whether the splats are the nodes of one of Spark's trees of levels of detail."""
        return bool(self.flags & IS_SPARK_TREE)

    @property
    def widths(self) -> list[int]:
        """The bytes that a splat takes in each array.

        The arrays are position, alpha, colour, scale, rotation and higher SH. Spark's tree adds the number
        of each node's children, and the row of the first.
        """
        position = 6 if self.version == 1 else 9
        rotation = 3 if self.version < 3 else 4
        widths = [position, 1, 3, 3, rotation, 3 * ((self.degree + 1) ** 2 - 1)]
        return [*widths, 2, 4] if self.is_spark_tree else widths

    def cut_short(self, held: int, needed: int) -> FormatError:
        return cut_within(held, needed, self.count)

    def overlong(self) -> FormatError:
        return FormatError(f"its data expands past the size of the {self.count:,} splats that it declares")


class SpzContents(NamedTuple):
    """What an SPZ file holds after its header."""

    arrays: list[Bytes]  # (N, width) for each of SpzHeader.widths
    extensions: dict[int, bytes]  # the payloads by their type, without the record
    record: bytes | None


class _Inflater:
    """Reads bytes, and inflates them if they are gzip. Unlike gzip.open, it ignores padding at the end."""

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
            feed = self._inflater.unconsumed_tail or self._next(FEED_SIZE)
            pieces.append(self._inflater.decompress(feed, size))
            size -= len(pieces[-1])
            if not feed:
                break
        return b"".join(pieces)

    def _next(self, size: int) -> memoryview:
        taken, self._left = self._left[:size], self._left[size:]
        return taken


def read_header(data: memoryview) -> SpzHeader:
    """Return the header of an SPZ file of any version."""
    try:
        return SpzHeader.parse(_Inflater(data).read(HEADER.size))
    except zlib.error as error:
        raise _damaged(error) from error


def unpack(data: memoryview, header: SpzHeader, request: Request) -> SpzContents:
    """Decompress an SPZ file."""
    unpack_version = _unpack_zstd if header.version == 4 else _unpack_gzip
    try:
        flat, extension_bytes = unpack_version(data, header, request)
    except (zlib.error, zstandard.ZstdError) as error:
        raise _damaged(error) from error
    arrays = np.split(np.frombuffer(flat, np.uint8), header.count * np.cumsum(header.widths[:-1]))
    shaped = [array.reshape(header.count, width) for array, width in zip(arrays, header.widths, strict=True)]
    extensions = dict(_extensions(extension_bytes)) if header.flags & HAS_EXTENSIONS else {}
    comment = re.match(re.escape(GZIP_HEADER + RECORD_PREFIX) + b"([^\\0]*)", data)
    record = comment[1] if comment else extensions.pop(RECORD_EXTENSION, None)
    return SpzContents(shaped, extensions, record)


def _extensions(data: bytes) -> Iterator[tuple[int, bytes]]:
    start = 0
    for _ in range(MAX_EXTENSIONS):
        if start + EXTENSION_HEADER.size > len(data):
            return
        kind, length = EXTENSION_HEADER.unpack_from(data, start)
        start += EXTENSION_HEADER.size
        yield kind, data[start : start + length]
        start += length


def _damaged(error: Exception) -> FormatError:
    return FormatError(f"the SPZ's compressed data is damaged: {error}")


def _extend(output: bytearray, source: Any, size: int, request: Request) -> bool:
    """Append `size` bytes of `source` to `output`, and return whether there were that many.

    The output grows only as bytes arrive, so a false size takes no memory.
    """
    done = 0
    while done < size and (piece := source.read(min(PIECE_SIZE, size - done))):
        output += piece
        done += len(piece)
        request.report(done / size)
    return done == size


def _trailer_agrees(data: memoryview, size: int, spare: int) -> bool:
    """Return whether the size in the gzip trailer is `size`, or up to `spare` more. Padding may follow it."""
    counts = (int.from_bytes(data[len(data) - end :][:4], "little") for end in range(4, 12))
    return any((count - size) % 2**32 <= spare for count in counts)


def _unpack_gzip(data: memoryview, header: SpzHeader, request: Request) -> tuple[bytearray, bytes]:
    source, needed = _Inflater(data), header.count * sum(header.widths)
    spare = MAX_EXTENSION_BYTES if header.flags & HAS_EXTENSIONS else 0
    if not source.compressed and len(data) - HEADER.size < needed:
        raise header.cut_short(len(data) - HEADER.size, needed)
    if (
        source.compressed
        and needed > MAX_UNCHECKED_BYTES
        and not _trailer_agrees(data, HEADER.size + needed, spare)
    ):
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


def _stream_table(data: memoryview, header: SpzHeader) -> tuple[int, list[tuple[int, int]]]:
    """Return where version 4's table starts, and each stream's size before and after decompression."""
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
    if any(size > MAX_ZSTD_GROWTH * stored for stored, size in table):
        raise FormatError(
            f"the file is cut short or damaged: it has no room for all of {header.count:,} splats"
        )
    return offset, table


def _unpack_zstd(data: memoryview, header: SpzHeader, request: Request) -> tuple[bytearray, bytes]:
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
    return flat, bytes(data[V4_HEADER_SIZE:offset])


def pack(file: BinaryIO, header: SpzHeader, arrays: list[Bytes], record: bytes, progress: Progress) -> None:
    """Write an SPZ file of the header's version. `record` is JSON text."""
    flat = [array.ravel() for array in arrays if array.size]
    pack_version = _pack_zstd if header.version == 4 else _pack_gzip
    pack_version(file, header, flat, record, progress.split([len(array) for array in flat]))


def _compress(array: Bytes, compressor: Any, progress: Progress) -> bytes:
    """Feed an array to a compressor, which still has to be flushed."""
    pieces = []
    for first in range(0, len(array), PIECE_SIZE):
        pieces.append(compressor.compress(array[first : first + PIECE_SIZE].data))
        progress.report((first + PIECE_SIZE) / len(array))
    return b"".join(pieces)


def _pack_gzip(
    file: BinaryIO, header: SpzHeader, arrays: list[Bytes], record: bytes, steps: list[Progress]
) -> None:
    """Write the stream by hand, because the gzip module has no comments, and one strategy for all bytes."""
    start = HEADER.pack(b"NGSP", *astuple(header))
    checksum, size = zlib.crc32(start), len(start)
    file.write(GZIP_HEADER + RECORD_PREFIX + record + b"\0")
    # After a full flush, the blocks of another compressor can continue the stream.
    compressor = _deflater(zlib.Z_DEFAULT_STRATEGY)
    file.write(compressor.compress(start) + compressor.flush(zlib.Z_FULL_FLUSH))
    for array, step in zip(arrays, steps, strict=True):
        compressor = _deflater(_best_strategy(array))
        file.write(_compress(array, compressor, step))
        file.write(compressor.flush(zlib.Z_FULL_FLUSH))
        checksum, size = zlib.crc32(array.data, checksum), size + len(array)
    file.write(compressor.flush() + struct.pack("<II", checksum, size % 2**32))


def _deflater(strategy: int) -> Any:
    return zlib.compressobj(DEFLATE_LEVEL, wbits=-zlib.MAX_WBITS, memLevel=9, strategy=strategy)


def _best_strategy(array: Bytes) -> int:
    """Return the zlib strategy that makes a part of the array smallest."""
    first = max(len(array) - TRIAL_SIZE, 0) // 2
    sizes = {}
    for strategy in zlib.Z_HUFFMAN_ONLY, zlib.Z_FILTERED, zlib.Z_DEFAULT_STRATEGY:
        compressor = _deflater(strategy)
        sizes[strategy] = len(
            compressor.compress(array[first : first + TRIAL_SIZE].data) + compressor.flush()
        )
    # Huffman coding alone is several times as fast as a search for repeats, so it wins a near tie.
    sizes[zlib.Z_HUFFMAN_ONLY] -= sizes[zlib.Z_HUFFMAN_ONLY] // 50
    return min(sizes, key=sizes.__getitem__)


def _pack_zstd(
    file: BinaryIO, header: SpzHeader, arrays: list[Bytes], record: bytes, steps: list[Progress]
) -> None:
    streams = []
    for array, step in zip(arrays, steps, strict=True):
        compressor = zstandard.ZstdCompressor(ZSTD_LEVEL).compressobj(len(array))
        streams.append(_compress(array, compressor, step) + compressor.flush())
    extension = EXTENSION_HEADER.pack(RECORD_EXTENSION, len(record)) + record
    header = replace(header, flags=header.flags | HAS_EXTENSIONS, streams=len(streams))
    file.write(HEADER.pack(b"NGSP", *astuple(header)))
    file.write(struct.pack("<I12x", V4_HEADER_SIZE + len(extension)) + extension)
    for stream, array in zip(streams, arrays, strict=True):
        file.write(struct.pack("<QQ", len(stream), len(array)))
    file.writelines(streams)
