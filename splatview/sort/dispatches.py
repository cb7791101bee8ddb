"""Building the dispatches of one sort. docs/sorting.md explains the two algorithms."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..gpu import memory
from ..gpu.adapters import is_cpu, is_discrete
from ..gpu.commands import Dispatch
from ..gpu.shaders import Compiler, Resources, ceil_div
from .tuning import max_threads

MAX_HISTOGRAM_GROUPS = 256  # Each workgroup ends with atomics on the same few counters.
MAX_SERIAL_BLOCKS = 2**15  # for sum_blocks.wgsl: Mesa 22 allows an invocation only 65,535 turns of its loops


class SortMemory(NamedTuple):
    """The buffers or slices that a sort works in.

    Keys and values each have two sides. Every pass reads one and writes the other; the first reads side 0.
    """

    keys: tuple[Any, Any]
    values: tuple[Any, Any]  # (None, None) sorts keys alone.
    table: Any  # table_bytes, for each block's count of each digit
    headers: Any  # header_bytes of zeros, for the total of each digit


class SortDispatches:
    """Builds dispatches for a sort whose shader constants are already chosen. `SortPasses` chooses them.

    The `count` of each method is a buffer whose first u32 is the number of keys.

    Attributes:
        algorithm: "onesweep" or "reduce_scan".
        passes: The number of digits in a key, each of which takes one pass.
        table_bytes: The size that `SortMemory.table` needs.
        header_bytes: The size that `SortMemory.headers` needs.
    """

    __slots__ = (
        "_blocks",
        "_capacity",
        "_compiler",
        "_radix",
        "algorithm",
        "constants",
        "header_bytes",
        "passes",
        "table_bytes",
    )

    def __init__(self, compiler: Compiler, capacity: int, constants: dict[str, Any]) -> None:
        self._compiler = compiler
        self._capacity = capacity
        self._radix = 1 << constants["DIGIT_BITS"]
        self._blocks = ceil_div(capacity, block_size(constants))
        self.constants = constants
        self.algorithm = "onesweep" if constants["ONESWEEP"] else "reduce_scan"
        self.passes = constants["PASSES"]
        self.table_bytes = 4 * self._radix * self._blocks
        self.header_bytes = self.passes * (256 + 4 * self._radix)

    def whole(self, buffers: SortMemory, count: Any) -> list[Dispatch]:
        """Return the whole sort, which leaves its result on side 0."""
        dispatches = []
        if self.algorithm == "onesweep":
            dispatches.append(self._histogram(buffers, count, {}))
        dispatches += self.from_pass(0, buffers, count)
        if self.passes % 2:
            dispatches.append(self._dispatch("copy_back", self._blocks, 1, buffers, count, {}))
        return dispatches

    def make_keys(self, buffers: SortMemory, count: Any, maker: str, resources: Resources) -> Dispatch:
        """Return a dispatch that turns the words on side 0 into keys, and builds onesweep's histogram.

        maker names a shader file with `fn make_key(word: u32, index: u32) -> u32`, and resources are that
        file's. Words of all ones are left alone, so that a compacting pass can drop them.
        """
        return self._histogram(buffers, count, resources, KEY_MAKER=maker, MAKES_KEYS=True, COMPACTS=True)

    def one_pass(self, place: int, buffers: SortMemory, count: Any, compacts: bool = False) -> list[Dispatch]:
        """Return the pass that sorts by one digit. Place 0 is the least significant.

        A pass that compacts drops the keys of all ones, and gives every other key its index as its value.
        """
        steps = []  # a shader, and its number of workgroups
        if self.algorithm == "reduce_scan":
            steps.append(("reduce", self._blocks))
            if is_cpu(self._compiler.device) and self._blocks <= MAX_SERIAL_BLOCKS:
                steps.append(("sum_blocks", 1))
            else:
                steps.append(("scan_blocks", self._radix))
        steps.append(("scatter", self._blocks))
        return [
            self._dispatch(name, groups, place, buffers, count, {}, COMPACTS=compacts)
            for name, groups in steps
        ]

    def from_pass(self, first: int, buffers: SortMemory, count: Any) -> list[Dispatch]:
        """Return the passes from this one on. For onesweep, the histogram must have been built already."""
        return [step for place in range(first, self.passes) for step in self.one_pass(place, buffers, count)]

    def _histogram(self, buffers: SortMemory, count: Any, resources: Resources, **switches: Any) -> Dispatch:
        groups, threads = min(self._blocks, MAX_HISTOGRAM_GROUPS), self.constants["THREADS"]
        if is_discrete(self._compiler.device):  # The workgroups are few, so only large ones keep it busy.
            threads = math.gcd(block_size(self.constants), max_threads(self._compiler.device))
        switches |= {"THREADS": threads, "KEYS_PER_THREAD": block_size(self.constants) // threads}
        return self._dispatch("histogram", groups, 0, buffers, count, resources, **switches)

    def _dispatch(
        self,
        name: str,
        groups: int,
        place: int,
        buffers: SortMemory,
        count: Any,
        more_resources: Resources,
        **switches: Any,
    ) -> Dispatch:
        source, target = place % 2, 1 - place % 2
        digit = np.array([place, self._capacity], np.uint32)  # struct Digit in keys.wgsl
        resources = {
            "keys_in": buffers.keys[source],
            "keys_out": buffers.keys[target],
            "values_in": buffers.values[source],
            "values_out": buffers.values[target],
            "table": buffers.table,
            "headers": buffers.headers,  # onesweep's name for this buffer
            "totals": buffers.headers,  # reduce_scan's
            "count": count,
            "digit": memory.upload(self._compiler.device, "digit", digit, memory.Usage.UNIFORM),
            **more_resources,
        }
        defaults = {"VALUES": buffers.values[0] is not None, "COMPACTS": False, "MAKES_KEYS": False}
        constants: dict[str, Any] = self.constants | defaults | switches
        return self._compiler.shader(f"sort/{name}", **constants).dispatch(groups, resources)


def block_size(constants: dict[str, Any]) -> int:
    """Return how many keys one workgroup sorts."""
    return constants["THREADS"] * constants["KEYS_PER_THREAD"]
