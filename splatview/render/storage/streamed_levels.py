"""The GPU's copy of those parts of one `Levels` that frames need now.

The unit is a row range: one leaf at one level. A range's number is `level * leaves + leaf`, and NO_RANGE
stands for a leaf that is not drawn.
"""

import math
import warnings
import weakref
from collections import deque
from concurrent import futures

import numpy as np
import wgpu

from ...errors import FormatError
from ...levels.levels import Indices, Levels
from ...levels.refinement import NO_RANGE, RefinementSteps
from ...levels.visibility import LeafTable, LeafVisibility
from . import streams
from .loader import Loader, Piece
from .pages import RowRanges
from .pool import ROW_BITS, ROW_MASK, RowPool

MAX_PERMANENT_SPLATS = 2**20  # A coarsest level up to this size is loaded at once, and never evicted.
MAX_JOBS = 8  # How many chunks may be on their way, which bounds the host's memory.
MAX_HEADROOM_ROWS = 2**21  # How far the pool grows beyond what one frame wants.
MIN_ROWS_TO_RELEASE = 2**16  # A smaller surplus is not worth emptying the pool for.


class StreamedLevels:
    """Loads, uploads and evicts the row ranges of one `Levels`.

    Attributes:
        splats: The levels.
        leaves: Their table of leaves.
        all_steps: The refinement steps among all ranges.
        undamaged_steps: The same without the ranges of damaged chunks.
        errors: The error of each chunk that is damaged, by its number.
    """

    def __init__(self, device: wgpu.GPUDevice, levels: Levels) -> None:
        self.splats = levels
        self.leaves = LeafTable(levels)
        self.all_steps = self.undamaged_steps = RefinementSteps(self.leaves)
        self.errors: dict[int, str] = {}
        self._device = device
        self._loader = Loader(levels)
        self._reported: set[int] = set()  # The damaged chunks that have had their warning.
        # Each array with an entry for each range has one more at its end, which NO_RANGE indexes.
        self._counts = np.append(self.leaves.counts, 0)
        self._bounds = np.zeros((len(self._counts), 8), np.float32)
        self._pinned: weakref.WeakValueDictionary[int, Indices] = weakref.WeakValueDictionary()
        coarsest = self.all_steps.coarsest
        self._permanent = coarsest if self._counts[coarsest].sum() <= MAX_PERMANENT_SPLATS else coarsest[:0]
        self._start_empty()

    def _start_empty(self) -> None:
        self._pool = RowPool(self._device, streams.vectors_of(self.splats))
        self._jobs: dict[int, futures.Future[deque[Piece]]] = {}  # By chunk.
        self._addresses = np.full(len(self._counts), -1)  # In the pool.
        self._is_present = self._counts == 0
        self._can_fill_a_view = False  # Whether every wanted leaf has had its coarsest range at some time.
        self._load_now(self._permanent)

    def shrink_to(self, budget: int) -> None:
        """Give the pool back if it is far larger than this budget needs. Recorded frames keep their pages."""
        if self._pool.capacity > 3 * (budget + self._counts[self._permanent].sum()) + MIN_ROWS_TO_RELEASE:
            self._start_empty()

    def wait_for(self, wanted: Indices) -> None:
        """Return once these ranges are on the GPU. Raises FormatError if one lies in a damaged chunk."""
        self._load_now(wanted.ravel())
        missing = self._missing(wanted)
        if len(missing):
            raise FormatError(self.errors[self.splats.range_chunks.take(missing[0])])

    def _load_now(self, wanted: Indices) -> None:
        """Load all that can be loaded of these ranges. A chunk that was damaged before is tried once more."""
        failed_chunks: list[int] = []
        while True:
            missing = self._missing(wanted[~np.isin(self.splats.range_chunks.take(wanted), failed_chunks)])
            if not len(missing):
                return
            self._start_jobs(missing)
            futures.wait(self._jobs.values(), return_when=futures.FIRST_COMPLETED)
            failed_chunks += self._upload_finished_jobs(wanted, math.inf)

    def upload_arrivals(self, wanted: Indices, max_bytes: float) -> None:
        """Upload about so many bytes of what has been loaded. A damaged chunk gets one warning."""
        self._upload_finished_jobs(wanted, max_bytes)
        for chunk in self.errors.keys() - self._reported:
            self._reported.add(chunk)
            warnings.warn(f"{self.errors[chunk]}. Other levels take its place", stacklevel=2)

    def request(self, wanted: Indices, visibility: LeafVisibility) -> int:
        """Start to load the missing ranges, the most important first. Return how many splats are to come."""
        lacking = np.flatnonzero(~self._is_present.take(wanted))
        lacking = lacking[np.argsort(-visibility.priorities.take(lacking))]
        # A leaf's coarsest range comes first, so that there is soon something to draw.
        coarsest = self._missing(self.undamaged_steps.coarsest.take(lacking % len(self.leaves)))
        if not len(coarsest) and (wanted != NO_RANGE).any():
            self._can_fill_a_view = True
        missing = np.append(coarsest, wanted.take(lacking))
        self._start_jobs(missing)
        return int(self._counts[np.unique(missing)].sum())

    def fallback_steps(self, wanted: Indices, visibility: LeafVisibility) -> RefinementSteps:
        """Return the steps among the ranges that are present, to draw while the wanted ones load.

        At first there are none, because an empty picture is better than one with holes.
        """
        level_count = len(self.splats.range_counts)
        wanted_levels = np.where(wanted == NO_RANGE, level_count, wanted // len(self.leaves))
        # A leaf in view may keep a range that is finer than it wants, until its own has come.
        is_waiting = ~self._is_present.take(wanted) & visibility.in_view
        finest_allowed = np.where(is_waiting, 0, wanted_levels).min(axis=0)
        allowed = np.arange(level_count)[:, None] >= finest_allowed
        return RefinementSteps(self.leaves, allowed.ravel() & self._is_present[:-1] & self._can_fill_a_view)

    def pin(self, chosen: Indices) -> Indices:
        """Keep these ranges from being evicted for as long as the array lives, and return the array."""
        self._pinned[id(chosen)] = chosen
        return chosen

    def row_ranges(self, instances: Indices, chosen: Indices) -> list[RowRanges]:
        """Return where the chosen ranges are. chosen is (instances, leaves), and all of them are present."""
        drawn = np.flatnonzero(self._counts.take(chosen))
        ranges = chosen.take(drawn)
        owners = instances.take(drawn // len(self.leaves))
        addresses = self._addresses.take(ranges)
        found = []
        for page, region in enumerate(self._pool.regions):
            in_page = np.flatnonzero(addresses >> ROW_BITS == page)
            if len(in_page):
                own = ranges.take(in_page)
                scene_rows, region_rows = self.splats.first_rows.take(own), addresses.take(in_page) & ROW_MASK
                counts, bounds = self._counts.take(own), self._bounds.take(own, axis=0)
                found.append(RowRanges(region, owners.take(in_page), scene_rows, region_rows, counts, bounds))
        return found

    def _missing(self, ranges: Indices) -> Indices:
        return ranges[~self._is_present.take(ranges)]

    def _start_jobs(self, missing: Indices) -> None:
        """Start a job for each chunk that has none, in the order in which the ranges first name them."""
        if len(self._jobs) >= MAX_JOBS:
            return
        chunks = self.splats.range_chunks.take(missing)
        for chunk in dict.fromkeys(chunks.tolist()):
            if chunk not in self._jobs and len(self._jobs) < MAX_JOBS:
                self._jobs[chunk] = self._loader.start(chunk, np.unique(missing[chunks == chunk]))

    def _upload_finished_jobs(self, wanted: Indices, max_bytes: float) -> list[int]:
        """Return the chunks that proved to be damaged."""
        failed_chunks = []
        for chunk, job in [(chunk, job) for chunk, job in self._jobs.items() if job.done()]:
            if error := job.exception():
                del self._jobs[chunk]
                if not isinstance(error, FormatError):
                    raise error
                self.errors[chunk] = str(error)
                self._update_undamaged_steps()
                failed_chunks.append(chunk)
                continue
            if self.errors.pop(chunk, None):
                self._update_undamaged_steps()
            pieces = job.result()
            while pieces and max_bytes > 0:
                self._upload(pieces[0], wanted)
                max_bytes -= pieces.popleft().nbytes
            if not pieces:
                del self._jobs[chunk]
        return failed_chunks

    def _update_undamaged_steps(self) -> None:
        is_damaged = np.isin(self.splats.range_chunks.ravel(), list(self.errors))
        self.undamaged_steps = RefinementSteps(self.leaves, ~is_damaged | (self.leaves.counts == 0))

    def _upload(self, piece: Piece, wanted: Indices) -> None:
        ranges, counts = piece.ranges, self._counts[piece.ranges]
        total = int(counts.sum())
        if self._addresses[ranges[0]] < 0:
            if not self._pool.fits(total):
                self._make_room(total, wanted)
            self._addresses[ranges] = self._pool.take(total) + counts.cumsum() - counts
        page, row = divmod(int(self._addresses[ranges[0]]), 1 << ROW_BITS)
        self._pool.regions[page].write(self._device, row + piece.first, piece.packed)
        if piece.first + piece.splat_count == total:
            self._bounds[ranges] = piece.bounds
            self._is_present[ranges] = True

    def _make_room(self, count: int, wanted: Indices) -> None:
        """Evict every range that no frame needs, and add a page if that frees too little."""
        pool, is_needed = self._pool, np.zeros(len(self._counts), bool)
        is_needed[wanted] = True
        is_needed[self._permanent] = True
        demand = int(self._counts[is_needed].sum())
        for ranges in self._pinned.values():
            is_needed[ranges] = True
        needed_leaves = np.flatnonzero(is_needed[:-1]) % len(self.leaves)
        is_needed[self.all_steps.coarsest.take(needed_leaves)] = True

        is_evicted = self._is_present & ~is_needed & (self._counts > 0)
        self._addresses[is_evicted] = -1
        self._is_present[is_evicted] = False
        has_rows = self._addresses >= 0
        pool.keep_only(self._addresses[has_rows], self._counts[has_rows])
        if not pool.fits(count) or pool.free_rows < pool.capacity // 16:
            shortfall = demand + min(demand // 2, MAX_HEADROOM_ROWS) - pool.capacity
            pool.grow(count, max(shortfall, pool.capacity // 4))
