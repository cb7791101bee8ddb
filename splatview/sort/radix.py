"""A stable least-significant-digit radix sort of 32-bit keys, with or without values."""

import operator
from functools import partial

import numpy as np
import wgpu
from numpy.typing import DTypeLike

from ..gpu import memory
from ..gpu.adapters import check_usable, checked_device
from .bound import BoundWork, check_buffers
from .check import sorting_compiler
from .passes import SortMemory, SortPasses

ALGORITHMS = ("auto", "reduce_scan", "onesweep")
KEY_TYPES = ("uint32", "int32", "float32")


class SortBuffers(BoundWork):
    """Buffers that are ready to be sorted, from `RadixSorter.create_buffers` or `RadixSorter.bind`.

    Attributes:
        keys: The keys, 4 bytes each. A sort leaves its result here.
        values: A u32 for each key, which moves with it, or None.
        count: A buffer whose first u32 is the number of keys to sort. The GPU reads it when the sort runs,
            and clamps it to the capacity. One that the sorter made starts out as the capacity.
        capacity: The most keys that the buffers hold.
        algorithm: "onesweep" or "reduce_scan", whichever sorts these buffers.
        scratch_bytes: The GPU memory that the sort takes besides. It is one copy of the data and, from a
            million keys up, less than a tenth more.
    """

    __slots__ = ("algorithm", "keys", "scratch_bytes", "values")

    keys: wgpu.GPUBuffer
    values: wgpu.GPUBuffer | None
    algorithm: str
    scratch_bytes: int


class RadixSorter:
    """A stable sort of keys in GPU buffers, which is recorded into your own command encoder.

    The first sorter on an adapter checks the driver, and falls back to plainer shaders if it is wrong.

    Args:
        device: Any wgpu device. The features `subgroup` and `subgroup-barrier` make the sort faster.
        key_bits: How many of a key's low bits decide the order, from 1 to 32. The higher bits are kept.
            Fewer bits take fewer passes.
        algorithm: "onesweep", "reduce_scan", or "auto" for the one that suits the adapter.
        key_type: uint32, int32 or float32. For int32, the highest of the `key_bits` is the sign. float32
            needs all 32 bits, and sorts as in NumPy: the two zeros are equal, and NaN is above infinity.
        descending: Whether the greatest key comes first. Equal keys keep their order either way.

    Raises:
        TypeError: `device` is not a wgpu device.
        ValueError: Another argument is outside its range.
        DeviceError: The device is lost, or its driver gets even the plainest sort wrong.
    """

    __slots__ = ("_compiler", "algorithm", "descending", "device", "key_bits", "key_type")

    def __init__(
        self,
        device: wgpu.GPUDevice,
        key_bits: int = 32,
        algorithm: str = "auto",
        *,
        key_type: DTypeLike = "uint32",
        descending: bool = False,
    ) -> None:
        self.device = checked_device(device)
        self.key_bits = operator.index(key_bits)
        self.algorithm = algorithm
        self.key_type = np.dtype(key_type).name
        self.descending = bool(descending)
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
        """Create buffers for keys, values and a count, and bind them. Do this once, and sort many times.

        You can bind the buffers in your own shaders, and copy to and from them. The keys and values can also
        be vertex or index buffers.

        Args:
            capacity: The most keys that will be sorted at once.
            values: Whether each key has a u32 value.

        Returns:
            The buffers.

        Raises:
            ValueError: `capacity` is negative.
            DeviceError: The buffers exceed the device's limits or its memory.
        """
        check_usable(self.device)
        capacity = operator.index(capacity)
        if capacity < 0:
            raise ValueError(f"capacity must not be negative; got {capacity}")
        usage = memory.STORAGE | memory.Usage.VERTEX | memory.Usage.INDEX
        keys = memory.create_buffer(self.device, "sort keys", 4 * capacity, usage)
        payload = memory.create_buffer(self.device, "sort values", 4 * capacity, usage) if values else None
        return self._bind(keys, payload, None, capacity)

    def bind(
        self, keys: wgpu.GPUBuffer, values: wgpu.GPUBuffer | None = None, count: wgpu.GPUBuffer | None = None
    ) -> SortBuffers:
        """Bind your own storage buffers, to be sorted in place. Do this once, and sort many times.

        Args:
            keys: The keys, 4 bytes each. Its size sets the capacity, and it needs no padding.
            values: A u32 for each key, or None to sort the keys alone.
            count: A buffer whose first u32 is the number of keys. By default, one is created.

        Returns:
            The bound buffers.

        Raises:
            TypeError: An argument is not a wgpu buffer.
            ValueError: A buffer lacks the STORAGE usage, is empty, is not whole u32, is destroyed or mapped,
                is another device's, or is given twice; or `values` is smaller than `keys`.
            DeviceError: A buffer exceeds the device's limit for a binding, or memory ran out.
        """
        check_buffers(self.device, {"keys": keys, "values": values, "count": count})
        if values is not None and values.size < keys.size:
            raise ValueError(f"values holds {values.size} bytes, fewer than the {keys.size} of keys")
        return self._bind(keys, values, count, keys.size // 4)

    def sort(self, encoder: wgpu.GPUCommandEncoder, buffers: SortBuffers, count: int | None = None) -> None:
        """Record a sort, as one compute pass. Elements past the count are not touched.

        Wrong arguments are refused before anything is recorded.

        Args:
            encoder: A command encoder of the sorter's device.
            buffers: What this sorter's `create_buffers` or `bind` returned.
            count: The number of keys, for this one sort. By default the GPU reads it from `buffers.count`.

        Raises:
            TypeError: An argument is not of the type that it should be.
            ValueError: `count` is outside 0 to the capacity, another sorter bound the buffers, one of them
                is destroyed or mapped, or the encoder is another device's.
            DeviceError: The device is lost.
        """
        SortBuffers._checked(self, buffers)._record(encoder, count)

    def _bind(
        self, keys: wgpu.GPUBuffer, values: wgpu.GPUBuffer | None, count: wgpu.GPUBuffer | None, capacity: int
    ) -> SortBuffers:
        sort = SortPasses(
            self._compiler, self.key_bits, capacity, self.algorithm, self.key_type, self.descending
        )
        create_scratch = partial(memory.create_buffer, self.device, "sort scratch")
        spare_keys = create_scratch(4 * capacity)
        spare_values = None if values is None else create_scratch(4 * capacity)
        table, headers = create_scratch(sort.table_bytes), create_scratch(sort.header_bytes)
        build = partial(sort.whole, SortMemory((keys, spare_keys), (values, spare_values), table, headers))

        named = {"keys": keys, "values": values, "count": count}
        buffers = SortBuffers(self, self.device, capacity, named, build)
        buffers.keys = keys
        buffers.values = values
        buffers.algorithm = sort.algorithm
        scratch = spare_keys, spare_values, table, headers
        buffers.scratch_bytes = sum(buffer.size for buffer in scratch if buffer is not None)
        return buffers
