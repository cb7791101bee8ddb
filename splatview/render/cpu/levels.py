"""The row ranges of one `Levels` that the CPU has loaded.

A range's number is `level * leaves + leaf`, and NO_RANGE stands for a leaf that is not drawn.
"""

import os
import warnings
from concurrent import futures

import numpy as np

from ...errors import FormatError
from ...levels.levels import Indices, Levels, expand_ranges
from ...levels.refinement import NO_RANGE, RefinementSteps
from ...levels.visibility import LeafTable
from ..storage.loader import LOADING_THREADS, Loader
from .packing import PackedSplats, pack

MAX_JOBS = 8  # How many chunks may be on their way, which bounds the memory.
MIN_SPARE_SPLATS = 2**20  # Ranges that a view does not want are kept, up to this many or as many as it does.


class LoadedLevels:
    """Loads ranges on other threads, and drops those that have not been wanted for the longest.

    Attributes:
        splats: The levels.
        leaves: Their table of leaves.
        all_steps: The refinement steps among all ranges.
        undamaged_steps: The same without the ranges of damaged chunks.
        errors: The error of each chunk that is damaged, by its number.
        packed: The ranges that are present, by number. The most recently wanted is last.
    """

    def __init__(self, levels: Levels) -> None:
        self.splats = levels
        self.leaves = LeafTable(levels)
        self.all_steps = self.undamaged_steps = RefinementSteps(self.leaves)
        self.errors: dict[int, str] = {}
        self.packed: dict[int, PackedSplats] = {}
        self._loader = Loader(levels)
        self._reported: set[int] = set()  # The damaged chunks that have had their warning.
        self._jobs: dict[int, futures.Future[dict[int, PackedSplats]]] = {}  # By chunk.
        self._process = os.getpid()
        # Both arrays have one more entry at their end, which NO_RANGE indexes.
        self._counts = np.append(self.leaves.counts, 0)
        self._is_present = self._counts == 0

    def wait_for(self, wanted: Indices) -> None:
        """Return once these ranges are present. Raises FormatError if one lies in a damaged chunk."""
        self._load_now(wanted)
        self._keep(wanted)
        missing = self._missing(wanted)
        if len(missing):
            raise FormatError(self.errors[self.splats.range_chunks.take(missing[0])])

    def request(self, wanted: Indices) -> tuple[Indices, int]:
        """Start to load ranges. Return those to draw meanwhile, and how many splats are still to come.

        A leaf's fallback level is the finest one present that is coarser than it wants. This waits only for
        the leaves' coarsest ranges, so that the picture has no holes.
        """
        self._take_arrivals()
        coarsest = np.where(wanted == NO_RANGE, NO_RANGE, self.undamaged_steps.coarsest)
        self._load_now(coarsest)
        drawn = wanted
        for _ in self.splats.range_counts:
            is_lacking = ~self._is_present[drawn] | ((self._counts[drawn] == 0) & (drawn != wanted))
            coarser = np.where(drawn < coarsest, drawn + len(self.leaves), NO_RANGE)
            drawn = np.where(is_lacking & (drawn != NO_RANGE), coarser, drawn)
        self._keep(np.stack([coarsest, wanted, drawn]))
        missing = self._missing(wanted)
        self._start_jobs(missing[~np.isin(self.splats.range_chunks.take(missing), list(self.errors))])
        for chunk in self.errors.keys() - self._reported:
            self._reported.add(chunk)
            warnings.warn(f"{self.errors[chunk]}. Other levels take its place", stacklevel=2)
        return drawn, int(self._counts[missing].sum())

    def _missing(self, ranges: Indices) -> Indices:
        return np.unique(ranges[~self._is_present[ranges]])

    def _load_now(self, ranges: Indices) -> None:
        """Load all that can be loaded of these ranges. A chunk that was damaged before is tried once more."""
        failed_chunks: list[int] = []
        while len(missing := self._missing(ranges)):
            missing = missing[~np.isin(self.splats.range_chunks.take(missing), failed_chunks)]
            if not len(missing):
                return
            self._start_jobs(missing)
            futures.wait(self._jobs.values(), return_when=futures.FIRST_COMPLETED)
            failed_chunks += self._take_arrivals()

    def _start_jobs(self, missing: Indices) -> None:
        if self._process != os.getpid():  # The parent's jobs will never end in a forked child.
            self._process, self._jobs = os.getpid(), {}
        chunks = self.splats.range_chunks.take(missing)
        for chunk in np.unique(chunks).tolist():
            if chunk not in self._jobs and len(self._jobs) < MAX_JOBS:
                own = missing[chunks == chunk]
                self._jobs[chunk] = LOADING_THREADS.submit(_read, self.splats, self._loader, chunk, own)

    def _take_arrivals(self) -> list[int]:
        """Return the chunks that proved to be damaged."""
        failed_chunks, known_errors = [], set(self.errors)
        for chunk in [chunk for chunk, job in self._jobs.items() if job.done()]:
            try:
                arrived = self._jobs.pop(chunk).result()
            except FormatError as error:
                self.errors[chunk] = str(error)
                failed_chunks.append(chunk)
                continue
            self.errors.pop(chunk, None)
            self.packed |= arrived
            self._is_present[list(arrived)] = True
        if self.errors.keys() != known_errors:
            is_damaged = np.isin(self.splats.range_chunks.ravel(), list(self.errors))
            self.undamaged_steps = RefinementSteps(self.leaves, ~is_damaged | (self.leaves.counts == 0))
        return failed_chunks

    def _keep(self, ranges: Indices) -> None:
        """Mark these ranges as the most recently wanted, and drop others while there are too many."""
        kept = [number for number in np.unique(ranges).tolist() if number in self.packed]
        for number in kept:
            self.packed[number] = self.packed.pop(number)
        needed = self._counts[kept].sum()
        spare = self._counts[self._is_present].sum() - needed
        while spare > max(needed, MIN_SPARE_SPLATS):
            oldest = next(iter(self.packed))
            self._is_present[oldest] = False
            spare -= self.packed.pop(oldest).splat_count


def _read(levels: Levels, loader: Loader, chunk: int, ranges: Indices) -> dict[int, PackedSplats]:
    """Decode and pack some ranges of one chunk."""
    counts = levels.range_counts.take(ranges)
    splats = levels.decode(loader.open_chunk(chunk), expand_ranges(levels.range_offsets.take(ranges), counts))
    spans = zip(ranges.tolist(), counts.cumsum().tolist(), counts.tolist(), strict=True)
    return {number: pack(splats, end - count, end) for number, end, count in spans}
