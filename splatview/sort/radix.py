"""A stable least-significant-digit radix sort of 32-bit keys, with or without values."""

import operator
from typing import NamedTuple

import numpy as np
import wgpu
from numpy.typing import DTypeLike

from ..gpu import memory
from ..gpu.adapters import is_cpu
from ..gpu.native import Dispatch
from ..gpu.shaders import Resources, ceil_div, kernel
from . import tuning
from .counted import CountedWork, check_buffers, checked_device

ALGORITHMS = ("auto", "reduce_scan", "onesweep")
KEY_TYPES = ("uint32", "int32", "float32")
HISTOGRAM_GROUPS = 1024  # each ends with atomics on the same few counters
MOST_SUMMED_BLOCKS = 2**15  # Mesa 22 allows an invocation only 65,535 turns of its loops


class Tally(NamedTuple):
    """For a shader that writes unsigned keys and counts their digits as it goes, with sort/tally.wgsl."""

    constants: dict[str, bool | int]  # TALLY is false where the sort counts for itself
    headers: wgpu.GPUBuffer
    dispatches: list[Dispatch]  # the sort that must follow each run of that shader


class SortBuffers(CountedWork):
    """Keys, values and a count, bound to a RadixSorter with the scratch memory that it needs."""

    keys: wgpu.GPUBuffer
    values: wgpu.GPUBuffer | None
    algorithm: str  # what "auto" chose for this capacity
    scratch_bytes: int
    tally: Tally


class RadixSorter:
    """Sorts by the low key_bits of each key. Higher bits are kept and do not affect the order."""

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

    def create_buffers(self, capacity: int, *, values: bool = True) -> SortBuffers:
        """Buffers for up to capacity keys, and as many values unless values is False."""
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
        check_buffers(self.device, {"keys": keys}, values=values, count=count)
        if values is not None and values.size < keys.size:
            raise ValueError(f"values holds {values.size} bytes, fewer than the {keys.size} of keys")
        return self._bind(keys, values, count, keys.size // 4)

    def sort(self, encoder: wgpu.GPUCommandEncoder, buffers: SortBuffers, count: int | None = None) -> None:
        """Record the sort of count elements; by default, of as many as buffers.count says on the GPU."""
        SortBuffers.checked(self, buffers).record(encoder, count)

    def _bind(
        self, keys: wgpu.GPUBuffer, values: wgpu.GPUBuffer | None, count: wgpu.GPUBuffer | None, capacity: int
    ) -> SortBuffers:
        device = self.device
        algorithm = tuning.fastest_algorithm(device, capacity) if self.algorithm == "auto" else self.algorithm
        constants = tuning.sort_constants(device, self.key_bits, capacity) | {
            "KEY_BITS": self.key_bits,
            "SIGNED_KEYS": self.key_type == "int32",
            "FLOAT_KEYS": self.key_type == "float32",
            "DESCENDING": self.descending,
            "VALUES": values is not None,
            "ONESWEEP": algorithm == "onesweep",
        }
        passes, radix = constants["PASSES"], 1 << constants["DIGIT_BITS"]
        blocks = ceil_div(capacity, constants["THREADS"] * constants["KEYS_PER_THREAD"])
        home = {"keys": keys} if values is None else {"keys": keys, "values": values}
        away = {name: memory.create_buffer(device, "sort scratch", 4 * capacity) for name in home}
        table = memory.create_buffer(device, "digit counts", 4 * radix * blocks)
        totals = memory.create_buffer(device, "digit totals", passes * (256 + 4 * radix))
        digits = [
            memory.upload(device, "digit", np.array([place, capacity], np.uint32), memory.Usage.UNIFORM)
            for place in range(passes)
        ]

        def step(name: str, groups: int, place: int, count: wgpu.GPUBuffer) -> Dispatch:
            source, target = (away, home) if place % 2 else (home, away)
            resources: Resources = {
                **{f"{name}_in": buffer for name, buffer in source.items()},
                **{f"{name}_out": buffer for name, buffer in target.items()},
                **{"digit": digits[place % passes], "count": count},
                **{"table": table, "totals": totals, "headers": totals},
            }
            return kernel(device, f"sort/{name}", **constants).dispatch(groups, resources)

        steps = [("histogram", min(blocks, HISTOGRAM_GROUPS), 0)] if algorithm == "onesweep" else []
        scan = (
            ("sum_blocks", 1) if is_cpu(device) and blocks <= MOST_SUMMED_BLOCKS else ("scan_blocks", radix)
        )
        for place in range(passes):
            if algorithm == "reduce_scan":
                steps += [("reduce", blocks, place), (*scan, place)]
            steps.append(("scatter", blocks, place))
        if passes % 2:
            steps.append(("copy_back", blocks, passes))

        buffers = SortBuffers(self, device, capacity, count, lambda count: [step(*s, count) for s in steps])
        buffers.keys, buffers.values, buffers.algorithm = keys, values, algorithm
        buffers.scratch_bytes = sum(buffer.size for buffer in [*away.values(), table, totals])
        # With an odd number of passes, the histogram also has the look-back table to clear.
        saved = algorithm == "onesweep" and passes % 2 == 0
        shape = {"TALLY": saved, "PASSES": passes, "DIGIT_BITS": constants["DIGIT_BITS"]}
        buffers.tally = Tally(shape, totals, buffers.dispatches[saved:])
        return buffers
