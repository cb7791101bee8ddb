"""What the sort and the scan share: checks on the caller's buffers, and a count from either side."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import wgpu

from ..common.attributes import NoTypos
from ..errors import DeviceError
from ..gpu import memory, native
from ..gpu.adapters import check_owned, check_usable
from ..gpu.native import Dispatch


def check_buffers(device: wgpu.GPUDevice, buffers: Mapping[str, Any]) -> None:
    """Raise unless each named buffer is a distinct u32 storage buffer that this device can use now."""
    check_usable(device)
    seen: dict[int, str] = {}
    for name, buffer in buffers.items():
        if buffer is None and name in ("values", "count"):
            continue
        check_owned(device, name, buffer, wgpu.GPUBuffer, "buffer")
        if buffer.map_state != "unmapped":
            raise ValueError(f"{name} is mapped; unmap it first")
        if not buffer.usage & memory.Usage.STORAGE:
            raise ValueError(f"{name} needs the STORAGE usage")
        if buffer.size % 4 or not buffer.size:
            raise ValueError(f"{name} must hold one or more whole u32; its size is {buffer.size} bytes")
        if buffer.size > memory.binding_limit(device):
            size, limit = memory.mebibytes(buffer.size), memory.mebibytes(memory.binding_limit(device))
            raise DeviceError(f"{name} holds {size}; the device's limit for a binding is {limit}")
        if seen.setdefault(id(buffer), name) != name:
            raise ValueError(f"{seen[id(buffer)]} and {name} must be different buffers")


class CountedWork(NoTypos):
    """Dispatches, built once, over as many elements as a GPU buffer or the caller says."""

    capacity: int
    count: wgpu.GPUBuffer
    dispatches: list[Dispatch]

    def __init__(
        self,
        owner: object,
        device: wgpu.GPUDevice,
        capacity: int,
        buffers: Mapping[str, wgpu.GPUBuffer | None],
        build: Callable[[wgpu.GPUBuffer], list[Dispatch]],
    ) -> None:
        self._owner, self._device = owner, device
        self.capacity = capacity
        usage = memory.STORAGE | memory.Usage.UNIFORM
        self.count = buffers["count"] or memory.upload(
            device, "count", np.array([capacity], np.uint32), usage
        )
        self._buffers = {**buffers, "count": self.count}
        self.dispatches = build(self.count)
        # A count from the CPU has a buffer of its own, so that it leaves the GPU's count alone.
        self._given_count = memory.create_buffer(device, "count", 4)
        self._given_dispatches = build(self._given_count)

    @classmethod
    def checked(cls, owner: object, work: object) -> Self:
        """The work, if it is of this kind and this owner bound it."""
        if not isinstance(work, cls):
            raise TypeError(f"expected the {cls.__name__} that bind returns; got {type(work).__name__}")
        if owner is not work._owner:
            raise ValueError(f"these buffers were bound by another {type(owner).__name__}")
        return work

    def record(self, encoder: wgpu.GPUCommandEncoder, count: int | None) -> None:
        check_buffers(self._device, self._buffers)  # they may have been destroyed or mapped since
        check_owned(self._device, "encoder", encoder, wgpu.GPUCommandEncoder, "command encoder")
        if count is None:
            native.record(encoder, self.dispatches)
            return
        if not 0 <= operator.index(count) <= self.capacity:
            raise ValueError(f"count must lie between 0 and the capacity, {self.capacity}; got {count}")
        write = native.Write(self._given_count, np.uint32(count).tobytes())
        native.record(encoder, [write, *self._given_dispatches])
