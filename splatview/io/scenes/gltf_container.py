"""A glTF or GLB file's JSON, buffers and accessors, whatever they hold."""

import base64
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ..companions import Folder
from ..diagnosis import check_not_stand_in
from ..document import Json
from .request import Request, cut_short

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
COPYRIGHT = "Copyright: "  # A comment that starts with this stands for a glTF's asset.copyright.
GLB_HEADER, CHUNK_HEADER = struct.Struct("<4sII"), struct.Struct("<I4s")


def _glb_chunks(data: memoryview) -> dict[bytes, memoryview]:
    """Return a GLB's chunks by type. A binary chunk that is cut short is reported when its data is read."""
    if len(data) < GLB_HEADER.size:
        raise cut_short(len(data), GLB_HEADER.size, "header bytes")
    _, version, length = GLB_HEADER.unpack_from(data)
    if version != 2:
        raise FormatError(f"unknown GLB version {version}; version 2 is read")
    chunks: dict[bytes, memoryview] = {}
    start = GLB_HEADER.size
    # Only the first two matter: the JSON and the binary data.
    for _ in range(2):
        if start + CHUNK_HEADER.size <= min(length, len(data)):
            size, kind = CHUNK_HEADER.unpack_from(data, start)
            start += CHUNK_HEADER.size + size
            if start > len(data) and kind == b"JSON":
                raise cut_short(len(data), max(start, length), "bytes")
            chunks.setdefault(kind, data[start - size : start])
    if b"JSON" not in chunks:
        raise FormatError("the GLB is damaged or cut short: it has no JSON chunk")
    return chunks


class ShortBuffer(FormatError):
    """A buffer holds fewer bytes than a view of it needs."""

    def __init__(self, held: int, needed: int) -> None:
        super().__init__(*cut_short(held, needed, "bytes of a buffer").args)
        self.held, self.needed = held, needed


class GltfFile:
    """An open glTF or GLB. `json` is its document; buffers in other files are read on first use."""

    def __init__(self, path: Path, request: Request) -> None:
        self._request = request
        data = path.read_bytes()
        chunks = _glb_chunks(memoryview(data)) if data.startswith(b"glTF") else {b"JSON": memoryview(data)}
        self.json = Json.parse(bytes(chunks[b"JSON"]))
        version = str(self.json["asset"]["version"].value)
        if version.partition(".")[0] != "2":
            raise FormatError(f"unknown glTF version {version!r}; version 2 is read")
        self._binary = chunks.get(b"BIN\0")
        self._folder = Folder(path.parent)
        self._buffers: dict[str | Path, memoryview] = {}
        self._size = len(data)

    def entry(self, table: str, index: Json) -> Json:
        """Return an entry of a top-level list, such as "accessors"."""
        return self.json[table].at(index.whole())

    def view(self, index: Json) -> memoryview:
        """Return the bytes of a buffer view."""
        view = self.entry("bufferViews", index)
        buffer = self.entry("buffers", view["buffer"])
        for name in view.get("extensions", {}).names():
            if "meshopt" in name and "uri" not in buffer:
                raise FormatError(f"it needs {name}, which is not read; export it without that compression")
        data = self._buffer(buffer)
        start, size = view.get("byteOffset", 0).whole(), view["byteLength"].whole()
        if start + size > len(data):
            raise ShortBuffer(len(data), max(start + size, buffer.get("byteLength", 0).whole()))
        return data[start : start + size]

    def stored(self, index: Json, *widths: int) -> NDArray[Any]:
        """Return a read-only view of an accessor's (count, width) values, whose width is one of `widths`."""
        accessor = self.entry("accessors", index)
        width = WIDTHS.get(accessor["type"].text())
        if width is None or width not in widths:
            raise accessor["type"].wrong(" or ".join(name for name in WIDTHS if WIDTHS[name] in widths))
        kind, count = _component(accessor), accessor["count"].whole()
        if "bufferView" in accessor:
            return self._rows(accessor, kind, count, width)
        if count > self._size:
            raise FormatError(f"{accessor.place} declares {count:,} values, but has no data")
        return np.broadcast_to(np.zeros(width, kind), (count, width))

    def accessor(self, index: Json, *widths: int) -> NDArray[Any]:
        """Return an accessor's values, with any sparse ones in place, and as floats if it is normalised."""
        accessor, values = self.entry("accessors", index), self.stored(index, *widths)
        self._request.spend(4 * values.size, "its accessors")
        if "sparse" in accessor:
            values = self._patched(values, accessor["sparse"])
        if accessor.get("normalized", False).value and values.dtype.kind != "f":
            return np.maximum(values / np.float32(np.iinfo(values.dtype).max), -1)
        return values

    def _rows(self, source: Json, kind: np.dtype[Any], count: int, width: int) -> NDArray[Any]:
        data = self.view(source["bufferView"])[source.get("byteOffset", 0).whole() :]
        size = width * kind.itemsize
        declared = self.entry("bufferViews", source["bufferView"]).get("byteStride", 0)
        stride = declared.whole() or size
        if stride < size:
            raise declared.wrong(f"{size} or more")
        held = (len(data) - size) // stride + 1
        if held < count:
            raise FormatError(f"{source.place} is cut short: its view holds {held:,} of {count:,} splats")
        return np.ndarray((count, width), kind, data, strides=(stride, kind.itemsize))

    def _patched(self, values: NDArray[Any], sparse: Json) -> NDArray[Any]:
        count = sparse["count"].whole()
        places = self._rows(sparse["indices"], _component(sparse["indices"]), count, 1)
        patched = values.copy()
        rows = checked_indices(places, len(values), sparse)
        patched[rows] = self._rows(sparse["values"], values.dtype, count, values.shape[1])
        return patched

    def _buffer(self, buffer: Json) -> memoryview:
        if "uri" not in buffer:
            if self._binary is None:
                raise FormatError(f"{buffer.place} has no data: the file is damaged or cut short")
            return self._binary
        if buffer.place not in self._buffers:
            uri = buffer["uri"].text()
            self._buffers[buffer.place] = (
                self._inline(uri, buffer) if uri.startswith("data:") else self._file(uri)
            )
        return self._buffers[buffer.place]

    def _inline(self, uri: str, buffer: Json) -> memoryview:
        try:
            return memoryview(base64.b64decode(uri.partition(";base64,")[2]))
        except ValueError as error:
            raise FormatError(f"the data in {buffer.place} is damaged: {error}") from error

    def _file(self, uri: str) -> memoryview:
        path = self._folder.locate(unquote(uri))
        if path not in self._buffers:  # however many names lead to it
            data = path.read_bytes()
            check_not_stand_in(data[:1024], repr(uri))
            self._request.include(path)
            self._buffers[path] = memoryview(data)
            self._size += len(data)
        return self._buffers[path]


def checked_indices(values: NDArray[Any], count: int, owner: Json) -> NDArray[Any]:
    """Return (N, 1) values as N indices, which must be below `count`."""
    if values.dtype.kind != "u" or (values >= count).any():
        raise FormatError(f"the indices of {owner.place} must be whole numbers below {count:,}")
    return values[:, 0]


def _component(source: Json) -> np.dtype[Any]:
    if (code := source["componentType"].whole()) not in COMPONENTS:
        raise source["componentType"].wrong(f"one of {list(COMPONENTS)}")
    return np.dtype(COMPONENTS[code])
