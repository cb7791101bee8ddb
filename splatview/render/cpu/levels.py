"""The row ranges of one `Levels` that the CPU has unpacked."""

import numpy as np

from ...errors import FormatError
from ...levels.levels import Indices, Levels, expand_ranges
from ...levels.refinement import NO_RANGE, RefinementSteps
from ...levels.visibility import LeafTable
from .packing import PackedSplats, pack

MIN_SPARE_SPLATS = 2**20  # Ranges that a view does not want are kept, up to this many or as many as it does.


class LoadedLevels:
    """Loads ranges as views want them, and drops those that have not been wanted for the longest.

    Attributes:
        splats: The levels.
        leaves: Their table of leaves.
        all_steps: The refinement steps among all ranges.
        undamaged_steps: The same without the ranges of damaged chunks.
        errors: The error of each chunk that is damaged, by its number.
    """

    def __init__(self, levels: Levels) -> None:
        self.splats = levels
        self.leaves = LeafTable(levels)
        self.all_steps = self.undamaged_steps = RefinementSteps(self.leaves)
        self.errors: dict[int, str] = {}
        self._packed: dict[int, PackedSplats] = {}  # By range. The most recently wanted is last.

    def load(self, wanted: Indices) -> dict[int, PackedSplats]:
        """Return those of these ranges that have splats. Raises FormatError if a chunk is damaged."""
        ranges = np.unique(wanted[wanted != NO_RANGE])
        ranges = ranges[self.leaves.counts[ranges] > 0]
        missing = ranges[~np.isin(ranges, list(self._packed))]
        chunks = self.splats.range_chunks.take(missing)
        for chunk in np.unique(chunks).tolist():
            try:
                self._load_from_chunk(chunk, missing[chunks == chunk])
            except FormatError as error:
                self._set_error(chunk, str(error))
                raise
            if chunk in self.errors:
                self._set_error(chunk, None)

        found = {number: self._packed.pop(number) for number in ranges.tolist()}
        spare = sum(each.splat_count for each in self._packed.values())
        allowed = max(int(self.leaves.counts[ranges].sum()), MIN_SPARE_SPLATS)
        while spare > allowed:
            spare -= self._packed.pop(next(iter(self._packed))).splat_count
        self._packed |= found
        return found

    def _load_from_chunk(self, number: int, ranges: Indices) -> None:
        levels, counts = self.splats, self.leaves.counts[ranges]
        splats = levels.decode(
            levels.chunks[number], expand_ranges(levels.range_offsets.take(ranges), counts)
        )
        for own, end, count in zip(ranges.tolist(), counts.cumsum().tolist(), counts.tolist(), strict=True):
            self._packed[own] = pack(splats, end - count, end)

    def _set_error(self, chunk: int, message: str | None) -> None:
        self.errors.pop(chunk, None)
        if message is not None:
            self.errors[chunk] = message
        is_damaged = np.isin(self.splats.range_chunks.ravel(), list(self.errors))
        self.undamaged_steps = RefinementSteps(self.leaves, ~is_damaged | (self.leaves.counts == 0))
