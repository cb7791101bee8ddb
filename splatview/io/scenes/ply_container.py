"""PLY headers and tables, whatever they hold. The only module that imports plyfile, which is GPL."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.recfunctions import repack_fields
from numpy.typing import NDArray
from plyfile import PlyData, PlyElement, PlyHeaderParseError, PlyListProperty, PlyParseError

from ...errors import FormatError
from .progress import BLOCK
from .request import cut_short

MAX_HEADER = 1 << 20
_END = re.compile(rb"^[ \t]*end_header[ \t\r]*(\n|\Z)", re.MULTILINE)


def _parse(data: bytes) -> tuple[PlyData, int]:
    """plyfile's reading of data, and how many bytes that took if they are binary."""
    stream = io.BytesIO(data)
    try:
        ply = PlyData.read(stream, mmap=False)
    except PlyHeaderParseError as error:
        line = data.split(b"\n")[(error.line or 1) - 1][:60].decode("ascii", "replace")
        raise FormatError(f"the PLY header is damaged at {line!r}: {error.message}") from error
    except (PlyParseError, ValueError, TypeError, OverflowError) as error:
        raise FormatError(f"the PLY is damaged: {error}") from error
    return ply, len(data) if ply.text else stream.tell()


def _things(element: PlyElement) -> str:
    return "splats" if element.name in ("vertex", "sh") else f"{element.name!r} rows"


def _has_lists(element: PlyElement) -> bool:
    return any(isinstance(column, PlyListProperty) for column in element.properties)


class PlyFile:
    """An open PLY. plyfile sees only the header's layout lines, with no rows, so that a comment in
    any script is harmless and nothing is allocated for a count that the file does not bear out."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        head = file.read(MAX_HEADER)
        bare_returns = re.match(rb"ply\r[^\r\n]", head)  # the line end of the original specification
        if bare_returns:
            head = head.replace(b"\r", b"\n")
        end = _END.search(head)
        if not end:
            raise FormatError("the PLY header is damaged or cut short: it has no end_header line")
        self._body = end.end()
        self.comments: list[str] = []
        self.counts: dict[str, int] = {}
        layout = []
        for line in head[: self._body].decode("utf-8-sig", "surrogateescape").split("\n"):
            words = line.split()
            if words[:1] in (["comment"], ["obj_info"]):
                self.comments.append(line.strip().removeprefix(words[0])[1:])
            elif words[:1] == ["element"]:
                if len(words) != 3 or not re.fullmatch("[0-9]{1,30}", words[2]):
                    raise FormatError(f"the PLY header is damaged: {line.strip()[:60]!r} gives no count")
                self.counts[words[1]] = int(words[2])
                layout.append(f"element {words[1]} 0")
            elif words:
                layout.append(" ".join(words))
        self._ply, _ = _parse("\n".join([*layout, ""]).encode("ascii", "backslashreplace"))
        if list(self.counts) != [element.name for element in self._ply]:
            raise FormatError("the PLY header is damaged: an element's name is not ASCII")
        if bare_returns and self._ply.text:
            self._file = io.BytesIO(head + file.read().replace(b"\r", b"\n"))

    def columns(self, name: str) -> list[str]:
        """The names of an element's scalar columns, in the order that blocks gives them."""
        found = self._ply[name].properties if name in self._ply else ()
        return [column.name for column in found if not isinstance(column, PlyListProperty)]

    def type_of(self, name: str, column: str) -> np.dtype[Any]:
        return np.dtype(self._ply[name].ply_property(column).val_dtype)

    def is_precise(self, name: str, column: str) -> bool:
        """Whether a column may hold more digits than float32."""
        return self._ply.text or not np.can_cast(self.type_of(name, column), np.float32)

    def check_length(self) -> None:
        """Refuse a header that declares more rows than the file has room for."""
        if self._ply.text:
            self._file.seek(self._body)
            ended = [line.endswith(b"\n") for line in self._lines()]
            left, unended = len(ended), ended[-1:] == [False]
        else:
            left, unended = self._size - self._body, False
        for element in self._ply:
            count, least = self.counts[element.name], self._least_room(element)
            if count * least > left:
                raise cut_short(left // least - unended, count, _things(element))
            left -= count * least

    def blocks(self, name: str) -> Iterator[NDArray[Any]]:
        """An element's rows, BLOCK at a time. Read one element to its end before starting another."""
        self._seek(name)
        return self._blocks(self._ply[name])

    def table(self, name: str) -> NDArray[Any]:
        return np.concatenate(list(self.blocks(name)))

    def _least_room(self, element: PlyElement) -> int:
        """What a row takes at the least: lines in a text file, bytes in a binary one."""
        if self._ply.text:
            return min(len(element.properties), 1)
        types = (getattr(column, "len_dtype", column.val_dtype) for column in element.properties)
        return sum(np.dtype(kind).itemsize for kind in types)

    def _seek(self, name: str) -> None:
        self._file.seek(self._body)
        for element in self._ply:
            if element.name == name:
                return
            if element.properties:
                for _ in self._blocks(element):
                    pass

    def _lines(self) -> Iterator[bytes]:
        return (line for line in self._file if not line.isspace())

    def _blocks(self, element: PlyElement) -> Iterator[NDArray[Any]]:
        count = self.counts[element.name]
        if _has_lists(element) and not self._ply.text:
            rows = self._ragged(element, count, self._file.read())
            yield from (rows[first : first + BLOCK] for first in range(0, count, BLOCK))
            return
        record = element.dtype(self._ply.byte_order)
        for first in range(0, count, BLOCK):
            wanted = min(BLOCK, count - first)
            rows = self._text(element, first, wanted) if self._ply.text else self._binary(record, wanted)
            if len(rows) < wanted:
                raise cut_short(first + len(rows), count, _things(element))
            yield rows

    def _binary(self, record: np.dtype[Any], wanted: int) -> NDArray[Any]:
        data = self._file.read(wanted * record.itemsize)
        return np.frombuffer(data, record, len(data) // record.itemsize)

    def _text(self, element: PlyElement, first: int, wanted: int) -> NDArray[Any]:
        lines = list(islice(self._lines(), wanted))
        names = self.columns(element.name)
        if lines and not lines[-1].endswith(b"\n") and len(lines[-1].split()) < len(names):
            lines.pop()  # the file ends within this row
        if not lines:
            return np.empty(0)
        if _has_lists(element):
            return self._ragged(element, len(lines), b"".join(lines))
        try:
            return np.loadtxt(lines, [(name, np.float64) for name in names], comments=None, ndmin=1)
        except ValueError as error:
            where = f" (counting from row {first:,})" if first else ""
            reason = str(error).partition("; use")[0]
            raise FormatError(f"the PLY's {element.name} rows are damaged: {reason}{where}") from error

    def _ragged(self, element: PlyElement, count: int, data: bytes) -> NDArray[Any]:
        """The scalar columns of rows that also hold lists, which plyfile reads one by one."""
        header = _header(
            [PlyElement(element.name, element.properties, count)], self._ply.text, self._ply.byte_order
        )
        ply, used = _parse(header + data)
        self._file.seek(used - len(header) - len(data), os.SEEK_CUR)
        names = self.columns(element.name)
        return repack_fields(ply[element.name].data[names]) if names else np.empty(count)


def _header(elements: list[PlyElement], text: bool, byte_order: str, comments: Sequence[str] = ()) -> bytes:
    magic, encoding, *layout = PlyData(elements, text, byte_order).header.split("\n")
    lines = [magic, encoding, *(f"comment {comment}" for comment in comments), *layout, ""]
    return "\n".join(lines).encode("utf-8", "surrogateescape")


def write_header(
    file: BinaryIO, tables: dict[str, tuple[np.dtype[Any], int]], comments: Sequence[str]
) -> None:
    """Start a little-endian PLY, given each element's record and count."""
    elements = [
        PlyElement(name, PlyElement.describe(np.empty(0, record), name).properties, count)
        for name, (record, count) in tables.items()
    ]
    file.write(_header(elements, False, "<", comments))
