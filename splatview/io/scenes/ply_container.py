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
from ...splats import provenance
from .progress import BLOCK
from .request import cut_short

MAX_HEADER_BYTES = 1 << 20
PLY_TYPES = {
    "i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort",
    "i4": "int", "u4": "uint", "f4": "float", "f8": "double",
}  # fmt: skip
_END = re.compile(rb"^[ \t]*end_header[ \t\r]*(\n|\Z)", re.MULTILINE)


def _parse(data: bytes) -> tuple[PlyData, int]:
    """Parse a whole PLY with plyfile. Return it, and the number of bytes that it took."""
    stream = io.BytesIO(data)
    try:
        ply = PlyData.read(stream, mmap=False)
    except PlyHeaderParseError as error:
        line = data.split(b"\n")[(error.line or 1) - 1][:60].decode("ascii", "replace")
        raise FormatError(f"the PLY header is damaged at {line!r}: {error.message}") from error
    except (PlyParseError, ValueError, TypeError, OverflowError) as error:
        raise FormatError(f"the PLY is damaged: {error}") from error
    return ply, len(data) if ply.text else stream.tell()


def _rows_noun(element: PlyElement) -> str:
    """Return what an error calls the element's rows."""
    return "splats" if element.name in ("vertex", "sh") else f"{element.name!r} rows"


def _has_lists(element: PlyElement) -> bool:
    return any(isinstance(column, PlyListProperty) for column in element.properties)


class PlyFile:
    """An open PLY, whose elements are read a block of rows at a time.

    plyfile is shown only the header's layout, with counts of zero. So a comment in any script is harmless,
    and no memory is taken for a count that the file does not bear out.

    Attributes:
        comments: The text of the header's comment and obj_info lines.
        counts: The number of rows that each element declares, by its name.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        head = file.read(MAX_HEADER_BYTES)
        # The original specification ends lines with a bare carriage return.
        bare_returns = re.match(rb"ply\r[^\r\n]", head)
        if bare_returns:
            head = head.replace(b"\r", b"\n")
        end = _END.search(head)
        if not end:
            raise FormatError("the PLY header is damaged or cut short: it has no end_header line")
        self._body = end.end()
        self.comments: list[str] = []
        self.counts: dict[str, int] = {}
        self._spellings: dict[str, str] = {}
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
                if not words[-1].isascii():
                    self._spellings[words[-1].encode("ascii", "backslashreplace").decode()] = words[-1]
        self._ply, _ = _parse("\n".join([*layout, ""]).encode("ascii", "backslashreplace"))
        if list(self.counts) != [element.name for element in self._ply]:
            raise FormatError("the PLY header is damaged: an element's name is not ASCII")
        if bare_returns and self._ply.text:
            self._file = io.BytesIO(head + file.read().replace(b"\r", b"\n"))

    def columns(self, name: str) -> list[str]:
        """Return the names of an element's scalar columns, in the order that `blocks` gives them."""
        found = self._ply[name].properties if name in self._ply else ()
        return [column.name for column in found if not isinstance(column, PlyListProperty)]

    def list_columns(self, name: str) -> list[str]:
        """Return the names of an element's columns that hold lists, which `blocks` leaves out."""
        return [column.name for column in self._ply[name].properties if isinstance(column, PlyListProperty)]

    def spelling(self, column: str) -> str:
        """Return a column's name as the file spells it. In `columns`, letters outside ASCII are escaped."""
        return self._spellings.get(column, column)

    def type_of(self, name: str, column: str) -> np.dtype[Any]:
        """Return the type that the header declares for a column."""
        return np.dtype(self._ply[name].ply_property(column).val_dtype)

    def is_precise(self, name: str, column: str) -> bool:
        """Return whether a column may hold more digits than float32."""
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
            count, row_size = self.counts[element.name], self._min_row_size(element)
            if count * row_size > left:
                raise cut_short(left // row_size - unended, count, _rows_noun(element))
            left -= count * row_size

    def blocks(self, name: str) -> Iterator[NDArray[Any]]:
        """Yield an element's rows, BLOCK at a time. Read one element to its end before starting another."""
        self._seek(name)
        return self._blocks(self._ply[name])

    def table(self, name: str) -> NDArray[Any]:
        """Return the scalar columns of all of an element's rows, of which it must have some."""
        return np.concatenate(list(self.blocks(name)))

    def verbatim(self, name: str) -> tuple[tuple[str, ...], bytes]:
        """Return an element's "property" lines, and all its rows in binary little-endian form."""
        element, count = self._ply[name], self.counts[name]
        properties = tuple(str(column) for column in element.properties)
        if not count or not properties:
            return properties, b""
        if not _has_lists(element):
            return properties, self.table(name).astype(element.dtype("<")).tobytes()
        self._seek(name)
        data = b"".join(islice(self._lines(), count)) if self._ply.text else self._file.read()
        parsed = self._rows_with_lists(element, count, data)
        stream = io.BytesIO()
        PlyData(parsed.elements, text=False, byte_order="<").write(stream)
        return properties, stream.getvalue().partition(b"end_header\n")[2]

    def _min_row_size(self, element: PlyElement) -> int:
        """Return the least room that a row takes: lines in a text file, bytes in a binary one."""
        if self._ply.text:
            return min(len(element.properties), 1)
        types = (getattr(column, "len_dtype", column.val_dtype) for column in element.properties)
        return sum(np.dtype(kind).itemsize for kind in types)

    def _seek(self, name: str) -> None:
        self._file.seek(self._body)
        for element in self._ply:
            if element.name == name:
                return
            if not self._ply.text and not _has_lists(element):
                self._file.seek(self.counts[element.name] * self._min_row_size(element), os.SEEK_CUR)
            elif element.properties:
                for _ in self._blocks(element):
                    pass

    def _lines(self) -> Iterator[bytes]:
        return (line for line in self._file if not line.isspace())

    def _blocks(self, element: PlyElement) -> Iterator[NDArray[Any]]:
        count = self.counts[element.name]
        if _has_lists(element) and not self._ply.text:
            rows = self._scalar_columns(element, count, self._file.read())
            yield from (rows[first : first + BLOCK] for first in range(0, count, BLOCK))
            return
        record = element.dtype(self._ply.byte_order)
        for first in range(0, count, BLOCK):
            wanted = min(BLOCK, count - first)
            rows = self._text(element, first, wanted) if self._ply.text else self._binary(record, wanted)
            if len(rows) < wanted:
                raise cut_short(first + len(rows), count, _rows_noun(element))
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
            return self._scalar_columns(element, len(lines), b"".join(lines))
        try:
            return np.loadtxt(lines, [(name, np.float64) for name in names], comments=None, ndmin=1)
        except ValueError as error:
            where = f" (counting from row {first:,})" if first else ""
            reason = str(error).partition("; use")[0]
            raise FormatError(f"the PLY's {element.name} rows are damaged: {reason}{where}") from error

    def _rows_with_lists(self, element: PlyElement, count: int, data: bytes) -> PlyData:
        """Parse rows that hold lists, which plyfile does one by one, and leave the file just after them."""
        header = _header_for(element, count, self._ply.text, self._ply.byte_order)
        ply, used = _parse(header + data)
        self._file.seek(used - len(header) - len(data), os.SEEK_CUR)
        return ply

    def _scalar_columns(self, element: PlyElement, count: int, data: bytes) -> NDArray[Any]:
        """Return the scalar columns of rows that also hold lists."""
        rows = self._rows_with_lists(element, count, data)[element.name].data
        names = self.columns(element.name)
        return repack_fields(rows[names]) if names else np.empty(count)


def _header_for(element: PlyElement, count: int, text: bool, byte_order: str) -> bytes:
    """Return the header of a file that has only `count` rows of this element."""
    alone = PlyElement(element.name, element.properties, count)
    return f"{PlyData([alone], text, byte_order).header}\n".encode("ascii")


def write_header(
    file: BinaryIO,
    tables: dict[str, tuple[np.dtype[Any], int]],
    comments: Sequence[str],
    other_elements: Sequence[provenance.PlyElement] = (),
) -> None:
    """Start a little-endian PLY. `tables` has each element's record type and count, by its name."""
    lines = ["ply", "format binary_little_endian 1.0", *(f"comment {comment}" for comment in comments)]
    for name, (record, count) in tables.items():
        lines.append(f"element {name} {count}")
        lines += [f"property {PLY_TYPES[record[column].str[1:]]} {column}" for column in record.names or ()]
    for element in other_elements:
        lines += [f"element {element.name} {element.count}", *element.properties]
    header = "\n".join([*lines, "end_header", ""]).encode("utf-8", "surrogateescape")
    if len(header) > MAX_HEADER_BYTES:
        raise FormatError(f"its comments and column names would take over {MAX_HEADER_BYTES:,} bytes")
    file.write(header)
