"""The dispatches of a sort on buffers that the caller provides, tuned to the device and the capacity."""

from ..gpu.shaders import Compiler
from . import check, tuning
from .dispatches import SortDispatches, SortMemory, block_size

__all__ = ["SortMemory", "SortPasses"]


class SortPasses(SortDispatches):
    """A sort inside a larger pipeline. Unlike `RadixSorter`, it owns no buffers and checks no arguments.

    The compiler must come from `check.sorting_compiler`, which checks short blocks. Large capacities take
    longer blocks. Those are checked here at their first use, and short ones serve if they are wrong.
    Without keeps_keys, the last pass writes only the values.
    """

    __slots__ = ()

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
        meaning = tuning.order_constants(compiler, key_bits, algorithm, key_type, descending, keeps_keys)
        tuned = meaning | tuning.sort_constants(compiler, key_bits, capacity)
        short = meaning | tuning.sort_constants(compiler, key_bits, check.TRIAL_KEYS)
        if block_size(tuned) > block_size(short) and not check.long_blocks_are_right(compiler, tuned):
            tuned = short
        super().__init__(compiler, capacity, tuned)
