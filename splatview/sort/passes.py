"""The dispatches of one sort, on buffers that its owner provides."""

from typing import Any, NamedTuple

import numpy as np

from ..gpu import memory
from ..gpu.adapters import is_cpu
from ..gpu.native import Dispatch
from ..gpu.shaders import Compiler, ceil_div
from . import tuning

HISTOGRAM_GROUPS = 2048  # each ends with atomics on the same few counters
MOST_SUMMED_BLOCKS = 2**15  # Mesa 22 allows an invocation only 65,535 turns of its loops


class SortMemory(NamedTuple):
    """Each pass moves keys and values from one side to the other, starting on the first."""

    keys: tuple[Any, Any]
    values: tuple[Any, Any]  # None and None, for keys alone
    table: Any
    headers: Any


class SortPasses:
    def __init__(
        self,
        compiler: Compiler,
        key_bits: int,
        capacity: int,
        algorithm: str = "auto",
        key_type: str = "uint32",
        descending: bool = False,
        keeps_keys: bool = True,
    ) -> None:
        self._compiler, self._capacity = compiler, capacity
        self.algorithm = tuning.fastest_algorithm(compiler) if algorithm == "auto" else algorithm
        self.constants: dict[str, Any] = tuning.sort_constants(compiler, key_bits, capacity) | {
            "KEY_BITS": key_bits,
            "SIGNED_KEYS": key_type == "int32",
            "FLOAT_KEYS": key_type == "float32",
            "DESCENDING": descending,
            "KEEPS_KEYS": keeps_keys,
            "ONESWEEP": self.algorithm == "onesweep",
        }
        constants = self.constants
        self.passes, self._radix = constants["PASSES"], 1 << constants["DIGIT_BITS"]
        self._blocks = ceil_div(capacity, constants["THREADS"] * constants["KEYS_PER_THREAD"])
        self.table_bytes = 4 * self._radix * self._blocks
        self.header_bytes = self.passes * (256 + 4 * self._radix)

    def whole(self, buffers: SortMemory, count: Any) -> list[Dispatch]:
        """The sort, ending on the first side. A shader that writes the keys can spare it the histogram."""
        steps = self.from_pass(0, buffers, count)
        if self.algorithm == "onesweep":
            steps.insert(
                0, self._step("histogram", min(self._blocks, HISTOGRAM_GROUPS), 0, buffers, count, {})
            )
        if self.passes % 2:
            steps.append(self._step("copy_back", self._blocks, 1, buffers, count, {}))
        return steps

    def make_keys(self, buffers: SortMemory, count: Any, maker: str, resources: Any) -> Dispatch:
        """The histogram, after the make_key of a WGSL file has turned the words into keys."""
        constants = {"KEY_MAKER": maker, "MAKES_KEYS": True, "COMPACTS": True}
        return self._step(
            "histogram", min(self._blocks, HISTOGRAM_GROUPS), 0, buffers, count, resources, **constants
        )

    def one_pass(self, place: int, buffers: SortMemory, count: Any, compacts: bool = False) -> list[Dispatch]:
        steps = [("scatter", self._blocks)]
        if self.algorithm == "reduce_scan":
            summed = is_cpu(self._compiler.device) and self._blocks <= MOST_SUMMED_BLOCKS
            steps[:0] = (
                ("reduce", self._blocks),
                ("sum_blocks", 1) if summed else ("scan_blocks", self._radix),
            )
        return [self._step(*step, place, buffers, count, {}, COMPACTS=compacts) for step in steps]

    def from_pass(self, first: int, buffers: SortMemory, count: Any) -> list[Dispatch]:
        return [step for place in range(first, self.passes) for step in self.one_pass(place, buffers, count)]

    def _step(
        self, name: str, groups: int, place: int, buffers: SortMemory, count: Any, more: Any, **switches: Any
    ) -> Dispatch:
        digit, side = np.array([place, self._capacity], np.uint32), place % 2
        resources = {
            **{"keys_in": buffers.keys[side], "keys_out": buffers.keys[1 - side]},
            **{"values_in": buffers.values[side], "values_out": buffers.values[1 - side]},
            **{"table": buffers.table, "totals": buffers.headers, "headers": buffers.headers, "count": count},
            "digit": memory.upload(self._compiler.device, "digit", digit, memory.Usage.UNIFORM),
        }
        usual: dict[str, Any] = {
            "VALUES": buffers.values[0] is not None,
            "COMPACTS": False,
            "MAKES_KEYS": False,
        }
        shader = self._compiler.shader(f"sort/{name}", **self.constants | usual | switches)
        return shader.dispatch(groups, resources | more)
