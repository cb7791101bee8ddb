"""Rewriting a small buffer for each frame, in the order of the frame's encoder.

The quickest way is a tiny dispatch that copies its immediates (WebGPU's push constants) into the buffer.
More data, or a device without immediates, takes a staging buffer.
"""

from typing import NamedTuple

from .commands import Command, Dispatch, Write
from .shaders import Compiler, Slice

PIECE_BYTES = 256  # Every dispatch copies a whole piece, so that one pipeline serves any amount of data.
MAX_DISPATCHES = 2  # Beyond this, a staging buffer is quicker.


class _Field(NamedTuple):
    """A row of the table from which set_words.wgsl declares its fields, each of 16 bytes."""

    number: int


class ParameterWriter:
    """Makes the commands that write to the start of a buffer, whose size is a multiple of PIECE_BYTES."""

    __slots__ = ("_buffer", "_device", "_dispatches", "_piece_bytes")

    def __init__(self, compiler: Compiler, target: Slice) -> None:
        self._device = compiler.device
        self._buffer = target.buffer
        self._piece_bytes = size = _piece_bytes(compiler)
        self._dispatches: list[Dispatch] = []
        if size:
            fields = tuple(_Field(number) for number in range(size // 16))
            shader = compiler.shader("common/set_words", FIELDS=fields, IMMEDIATE_BYTES=size)
            for offset in range(0, min(target.size, MAX_DISPATCHES * size), size):
                self._dispatches.append(
                    shader.dispatch(1, {"destination": Slice(target.buffer, offset, size)})
                )

    def write(self, data: bytes) -> list[Command]:
        """Return the commands that write data. They may also zero the rest of its last piece."""
        size = self._piece_bytes
        if len(data) > len(self._dispatches) * size:
            return [Write(self._device, self._buffer, data)]
        if 0 < len(data) <= size:  # This is the usual frame, and is worth sparing the loop.
            return [self._dispatches[0].with_immediates(data.ljust(size, b"\0"))]
        return [
            dispatch.with_immediates(data[offset : offset + size].ljust(size, b"\0"))
            for offset, dispatch in zip(range(0, len(data), size), self._dispatches, strict=False)
        ]


def _piece_bytes(compiler: Compiler) -> int:
    """Return how many bytes one dispatch can copy on this device, which is 0 without immediates."""
    if "immediates" not in compiler.features:
        return 0
    limits = compiler.device.limits
    size = min(limits["max-immediate-size"], PIECE_BYTES)
    return size - size % limits["min-storage-buffer-offset-alignment"]
