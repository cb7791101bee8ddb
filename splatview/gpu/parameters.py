"""A small buffer that is rewritten, in the order of an encoder, for each frame."""

import wgpu

from . import memory, native
from .native import Dispatch
from .shaders import Slice, kernel

MOST_DISPATCHES = 2  # beyond this, a staging buffer is quicker


class ParameterBuffer:
    def __init__(self, device: wgpu.GPUDevice, label: str, size: int) -> None:
        self._device = device
        self.buffer = memory.create_buffer(device, label, size, memory.STORAGE | memory.Usage.UNIFORM)
        limit = device.limits["max-immediate-size"] if "immediates" in device.features else 0
        self._piece = limit - limit % device.limits["min-storage-buffer-offset-alignment"]
        self._writers: dict[tuple[int, int], Dispatch] = {}

    def write(self, encoder: wgpu.GPUCommandEncoder, data: bytes) -> list[Dispatch]:
        """Record a copy of data, a multiple of 16 bytes; or return dispatches that do it more cheaply."""
        if len(data) > MOST_DISPATCHES * self._piece:
            native.write_in_order(encoder, self.buffer, data)
            return []
        return [self._writer(at, data[at : at + self._piece]) for at in range(0, len(data), self._piece)]

    def _writer(self, offset: int, piece: bytes) -> Dispatch:
        place = offset, len(piece)
        if place not in self._writers:
            writer = kernel(
                self._device, "common/set_words", FOURS=len(piece) // 16, IMMEDIATE_BYTES=len(piece)
            )
            self._writers[place] = writer.dispatch(1, {"destination": Slice(self.buffer, *place)})
        return Dispatch(*self._writers[place][:-1], piece)
