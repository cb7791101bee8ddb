"""What the sort and the prefix sum share: buffers that are bound once, and recorded any number of times."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import wgpu

from ..errors import DeviceError
from ..gpu import memory, recording
from ..gpu.adapters import check_owned, check_usable
from ..gpu.commands import Dispatch, Write

OPTIONAL_BUFFERS = ("values", "count")


def check_buffers(device: wgpu.GPUDevice, buffers: Mapping[str, Any]) -> None:
    """Raise unless the buffers, given by argument name, are distinct u32 storage buffers of this device."""
    check_usable(device)
    names_by_id: dict[int, str] = {}
    for name, buffer in buffers.items():
        if buffer is None and name in OPTIONAL_BUFFERS:
            continue
        check_owned(device, name, buffer, wgpu.GPUBuffer, "buffer")
        if not buffer.usage & memory.Usage.STORAGE:
            raise ValueError(f"{name} needs the STORAGE usage")
        if buffer.size % 4 or not buffer.size:
            raise ValueError(f"{name} must hold one or more whole u32; its size is {buffer.size} bytes")
        if buffer.size > memory.binding_limit(device):
            size, limit = memory.mebibytes(buffer.size), memory.mebibytes(memory.binding_limit(device))
            raise DeviceError(f"{name} holds {size}; the device's limit for a binding is {limit}")
        if id(buffer) in names_by_id:
            raise ValueError(f"{names_by_id[id(buffer)]} and {name} must be different buffers")
        names_by_id[id(buffer)] = name


def _check_submittable(device: wgpu.GPUDevice, buffers: Mapping[str, wgpu.GPUBuffer]) -> None:
    """Submitting a mapped or destroyed buffer would end the process."""
    any_destroyed = recording.is_any_destroyed(device, list(buffers.values()))  # One probe serves them all.
    for name, buffer in buffers.items():
        if buffer.map_state != "unmapped":
            raise ValueError(f"{name} is mapped; unmap it first")
        if any_destroyed and recording.is_any_destroyed(device, [buffer]):
            raise ValueError(f"{name} was destroyed")


class BoundWork:
    """Dispatches that are built once, and run over as many elements as a GPU buffer or the caller says.

    Attributes:
        capacity: The most elements that the buffers hold.
        count: A buffer whose first u32 is the number of elements, which the GPU reads when the work runs.
    """

    __slots__ = (
        "_buffers",
        "_cpu_count",
        "_cpu_count_dispatches",
        "_device",
        "_owner",
        "capacity",
        "count",
        "dispatches",
    )

    def __init__(
        self,
        owner: object,
        device: wgpu.GPUDevice,
        capacity: int,
        buffers: Mapping[str, wgpu.GPUBuffer | None],
        build: Callable[[wgpu.GPUBuffer], list[Dispatch]],
    ) -> None:
        """buffers are those that the caller can reach. build makes the dispatches for a count buffer."""
        self._owner = owner
        self._device = device
        self.capacity = capacity
        count = buffers["count"]
        if count is None:
            usage = memory.STORAGE | memory.Usage.UNIFORM
            count = memory.upload(device, "count", np.array([capacity], np.uint32), usage)
        self.count = count
        self._buffers = {name: buffer for name, buffer in buffers.items() if buffer is not None}
        self._buffers["count"] = count
        # The first check of this many buffers creates a bind group layout. Then recording creates nothing.
        _check_submittable(device, self._buffers)
        self.dispatches = build(count)
        # A count from the CPU has a buffer of its own, so that it leaves the GPU's count alone.
        self._cpu_count = memory.create_buffer(device, "count", 4)
        self._cpu_count_dispatches = build(self._cpu_count)

    @classmethod
    def _checked(cls, owner: object, work: object) -> Self:
        """Return the work, or raise unless it is of this class and this owner bound it."""
        if not isinstance(work, cls):
            raise TypeError(f"expected the {cls.__name__} that bind returns; got {type(work).__name__}")
        if owner is not work._owner:
            raise ValueError(f"these buffers were bound by another {type(owner).__name__}")
        return work

    def _record(self, encoder: wgpu.GPUCommandEncoder, count: int | None) -> None:
        check_usable(self._device)
        _check_submittable(self._device, self._buffers)
        check_owned(self._device, "encoder", encoder, wgpu.GPUCommandEncoder, "command encoder")
        if count is None:
            recording.record(encoder, self.dispatches)
            return
        if not 0 <= operator.index(count) <= self.capacity:
            raise ValueError(f"count must lie between 0 and the capacity, {self.capacity}; got {count}")
        write = Write(self._device, self._cpu_count, np.uint32(count).tobytes())
        recording.record(encoder, [write, *self._cpu_count_dispatches])
