"""A portable GPU radix sort and prefix sum, for any wgpu device."""

from .arrays import sort_arrays
from .prefix_sum import BoundScan, PrefixSum
from .radix import RadixSorter, SortBuffers

__all__ = ["BoundScan", "PrefixSum", "RadixSorter", "SortBuffers", "sort_arrays"]
