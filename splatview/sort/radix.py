"""A stable least-significant-digit radix sort of 32-bit keys, with or without values."""

import operator
from functools import partial

import numpy as np
import wgpu
from numpy.typing import DTypeLike

from ..common.attributes import NoTypos
from ..gpu import memory
from ..gpu.adapters import check_usable, checked_device
from .check import sorting_compiler
from .counted import CountedWork, check_buffers
from .passes import SortMemory, SortPasses

ALGORITHMS = ("auto", "reduce_scan", "onesweep")
KEY_TYPES = ("uint32", "int32", "float32")


class SortBuffers(CountedWork):
    """Keys, values and a count, bound to a RadixSorter with the scratch memory that it needs."""

    keys: wgpu.GPUBuffer
    values: wgpu.GPUBuffer | None
    algorithm: str  # what "auto" chose for this capacity
    scratch_bytes: int


class RadixSorter(NoTypos):
    """Sorts by the low key_bits of each key. Higher bits are kept and do not affect the order."""

    device: wgpu.GPUDevice
    key_bits: int
    algorithm: str
    key_type: str
    descending: bool

    def __init__(
        self,
        device: wgpu.GPUDevice,
        key_bits: int = 32,
        algorithm: str = "auto",
        *,
        key_type: DTypeLike = "uint32",
        descending: bool = False,
    ) -> None:
        self.device, self.algorithm, self.descending = checked_device(device), algorithm, bool(descending)
        self.key_bits, self.key_type = operator.index(key_bits), np.dtype(key_type).name
        if not 1 <= key_bits <= 32:
            raise ValueError(f"key_bits must lie between 1 and 32; got {key_bits}")
        if algorithm not in ALGORITHMS:
            raise ValueError(f"algorithm must be one of {ALGORITHMS}; got {algorithm!r}")
        if self.key_type not in KEY_TYPES:
            raise ValueError(f"key_type must be one of {KEY_TYPES}; got {self.key_type}")
        if self.key_type == "float32" and key_bits != 32:
            raise ValueError(f"float32 keys need key_bits=32; got {key_bits}")
        self._compiler = sorting_compiler(device, algorithm)

    def create_buffers(self, capacity: int, *, values: bool = True) -> SortBuffers:
        """Buffers for up to capacity keys, and as many values unless values is False."""
        check_usable(self.device)
        if operator.index(capacity) < 0:
            raise ValueError(f"capacity must not be negative; got {capacity}")
        size, usage = 4 * int(capacity), memory.STORAGE | memory.Usage.VERTEX | memory.Usage.INDEX
        keys = memory.create_buffer(self.device, "sort keys", size, usage)
        payload = memory.create_buffer(self.device, "sort values", size, usage) if values else None
        return self._bind(keys, payload, None, int(capacity))

    def bind(
        self, keys: wgpu.GPUBuffer, values: wgpu.GPUBuffer | None = None, count: wgpu.GPUBuffer | None = None
    ) -> SortBuffers:
        """Bind the caller's storage buffers. The size of keys is the capacity; no padding is needed."""
        check_buffers(self.device, {"keys": keys, "values": values, "count": count})
        if values is not None and values.size < keys.size:
            raise ValueError(f"values holds {values.size} bytes, fewer than the {keys.size} of keys")
        return self._bind(keys, values, count, keys.size // 4)

    def sort(self, encoder: wgpu.GPUCommandEncoder, buffers: SortBuffers, count: int | None = None) -> None:
        """Record the sort of count elements; by default, of as many as buffers.count says on the GPU."""
        SortBuffers.checked(self, buffers).record(encoder, count)

    def _bind(
        self, keys: wgpu.GPUBuffer, values: wgpu.GPUBuffer | None, count: wgpu.GPUBuffer | None, capacity: int
    ) -> SortBuffers:
        sort = SortPasses(
            self._compiler, self.key_bits, capacity, self.algorithm, self.key_type, self.descending
        )
        scratch = partial(memory.create_buffer, self.device, "sort scratch")
        spare_keys, spare_values = scratch(4 * capacity), values and scratch(4 * capacity)
        held = SortMemory(
            (keys, spare_keys), (values, spare_values), scratch(sort.table_bytes), scratch(sort.header_bytes)
        )
        build = partial(sort.whole, held)
        buffers = SortBuffers(
            self, self.device, capacity, {"keys": keys, "values": values, "count": count}, build
        )
        buffers.keys, buffers.values, buffers.algorithm = keys, values, sort.algorithm
        buffers.scratch_bytes = sum(buffer.size for buffer in (spare_keys, spare_values, *held[2:]) if buffer)
        return buffers
