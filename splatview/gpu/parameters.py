"""Rewriting a small buffer, in the order of an encoder, for each frame."""

from typing import NamedTuple

from .native import Command, Dispatch, Write
from .shaders import Compiler, Slice

PIECE = 256  # bytes; always the same, so that one pipeline serves any amount of data
MOST_DISPATCHES = 2  # beyond this, a staging buffer is quicker


class Field(NamedTuple):
    number: int


class ParameterWriter:
    """The target's size must be a multiple of PIECE."""

    def __init__(self, compiler: Compiler, target: Slice) -> None:
        self._buffer, limits = target.buffer, compiler.device.limits
        limit = min(limits["max-immediate-size"], PIECE) if "immediates" in compiler.features else 0
        self._piece = piece = limit - limit % limits["min-storage-buffer-offset-alignment"]
        self._writers: list[Dispatch] = []
        for at in range(0, min(target.size, MOST_DISPATCHES * piece), piece or 1):
            fields = tuple(map(Field, range(piece // 16)))
            writer = compiler.shader("common/set_words", FIELDS=fields, IMMEDIATE_BYTES=piece)
            self._writers.append(writer.dispatch(1, {"destination": Slice(target.buffer, at, piece)}))

    def write(self, data: bytes) -> list[Command]:
        piece = self._piece
        if len(data) > len(self._writers) * piece:
            return [Write(self._buffer, data)]
        return [
            writer.with_immediates(data[at : at + piece].ljust(piece, b"\0"))
            for at, writer in zip(range(0, len(data), piece), self._writers, strict=False)
        ]
