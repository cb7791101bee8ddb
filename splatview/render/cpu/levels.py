"""The row ranges of one `Levels` that the CPU has loaded."""

from collections.abc import Iterator

import numpy as np

from ...levels.levels import Chunk, Indices, Levels, expand_ranges
from ...levels.refinement import NO_RANGE
from ..storage.loader import RangeLoader
from .packing import PackedSplats, pack

MIN_SPARE_SPLATS = 2**20  # Ranges that a view does not want are kept, up to this many or as many as it does.

PackedRange = tuple[int, PackedSplats]  # With its number.


class LoadedLevels(RangeLoader[PackedRange]):
    """Keeps ranges as they arrive, and drops those that have not been wanted for the longest.

    Attributes:
        packed: The ranges that are present, by number. The most recently wanted is last.
    """

    def __init__(self, levels: Levels) -> None:
        super().__init__(levels, _pack_ranges)
        self.packed: dict[int, PackedSplats] = {}

    def wait_for(self, wanted: Indices) -> None:
        try:
            super().wait_for(wanted)
        finally:
            self._keep(wanted)

    def request(self, wanted: Indices) -> tuple[Indices, int]:
        """Start to load ranges. Return those to draw meanwhile, and how many splats are still to come.

        A leaf's fallback level is the finest one present that is coarser than it wants. This waits only for
        the leaves' coarsest ranges, so that the picture has no holes.
        """
        self.store_arrivals(wanted)
        coarsest = np.where(wanted == NO_RANGE, NO_RANGE, self.undamaged_steps.coarsest)
        self._load_now(coarsest)
        drawn = wanted
        for _ in self.splats.range_counts:
            is_lacking = ~self._is_present[drawn] | ((self.splat_counts[drawn] == 0) & (drawn != wanted))
            coarser = np.where(drawn < coarsest, drawn + len(self.leaves), NO_RANGE)
            drawn = np.where(is_lacking & (drawn != NO_RANGE), coarser, drawn)
        self._keep(np.stack([coarsest, wanted, drawn]))
        missing = self._missing(wanted)
        self._start_jobs(self._outside_chunks(missing, list(self.errors)))
        self.warn_of_damage()
        return drawn, self.splats_in(missing)

    def _store(self, arrival: PackedRange, wanted: Indices) -> int:
        number, packed = arrival
        self.packed[number] = packed
        self._is_present[number] = True
        return 0  # Nothing is copied.

    def _keep(self, ranges: Indices) -> None:
        """Mark these ranges as the most recently wanted, and drop others while there are too many."""
        kept = [number for number in np.unique(ranges).tolist() if number in self.packed]
        for number in kept:
            self.packed[number] = self.packed.pop(number)
        needed = self.splat_counts[kept].sum()
        spare = self.splat_counts[self._is_present].sum() - needed
        while spare > max(needed, MIN_SPARE_SPLATS):
            oldest = next(iter(self.packed))
            self._is_present[oldest] = False
            spare -= self.packed.pop(oldest).splat_count


def _pack_ranges(levels: Levels, chunk: Chunk, ranges: Indices) -> Iterator[PackedRange]:
    """Decode and pack some ranges, which all lie in this chunk."""
    counts = levels.range_counts.take(ranges)
    splats = levels.decode(chunk, expand_ranges(levels.range_offsets.take(ranges), counts))
    for number, end, count in zip(ranges.tolist(), counts.cumsum().tolist(), counts.tolist(), strict=True):
        yield number, pack(splats, end - count, end)
