"""The GPU's copy of those parts of one `Levels` that frames need now.

Frames use it from another thread, so all that changes it is done under `GpuScene`'s lock.
"""

import weakref
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import wgpu
from numpy.typing import NDArray

from ...gpu import memory
from ...levels.levels import Indices, Levels, expand_ranges
from ...levels.refinement import NO_RANGE, RefinementSteps
from ...levels.visibility import LeafVisibility
from ..instance_table import CLUSTER_SIZE
from . import streams
from .clusters import WORDS_PER_CLUSTER, ClusterWords, clusters_for, describe_clusters
from .loader import RangeLoader
from .pages import RowRanges
from .pieces import Piece, pack_pieces
from .pool import ROW_BITS, ROW_MASK, RowPool

MAX_PERMANENT_SPLATS = 2**20  # A coarsest level up to this size is loaded at once, and never evicted.
MAX_HEADROOM_ROWS = 2**21  # How far the pool grows beyond what one frame wants.
MIN_ROWS_TO_RELEASE = 2**16  # A smaller surplus is not worth emptying the pool for.


class StreamedLevels(RangeLoader[Piece]):
    """Uploads the row ranges of one `Levels` as they arrive, and evicts those that no frame needs.

    Attributes:
        cluster_counts: How many clusters each range takes.
    """

    def __init__(self, device: wgpu.GPUDevice, levels: Levels) -> None:
        super().__init__(levels, pack_pieces)
        self._device = device
        self.cluster_counts = clusters_for(self.splat_counts)
        self._first_clusters = self.cluster_counts.cumsum() - self.cluster_counts
        self._pinned: weakref.WeakValueDictionary[int, Indices] = weakref.WeakValueDictionary()
        coarsest = self.all_steps.coarsest
        self._permanent = (
            coarsest if self.splat_counts[coarsest].sum() <= MAX_PERMANENT_SPLATS else coarsest[:0]
        )
        self._start_empty()

    def _start_empty(self, rows: int = 0) -> None:
        self._pool = RowPool(self._device, streams.vectors_of(self.splats))
        if rows:
            self._pool.grow(1, rows)
        self._jobs.clear()
        self._addresses = np.full(len(self.splat_counts), -1)  # In the pool.
        self._is_present = self.splat_counts == 0
        # An entry for each cluster of each range, written when it is uploaded. Only then does it take memory.
        self._clusters = np.zeros((self.cluster_counts.sum(), WORDS_PER_CLUSTER), np.uint32)
        self._cluster_pages = np.zeros(len(self._clusters), np.uint16)
        self._can_fill_a_view = False  # Whether every wanted leaf has had its coarsest range at some time.
        self._load_now(self._permanent)

    def shrink_to(self, budget: int) -> None:
        """Give the pool back if it is far larger than this budget needs. Recorded frames keep their pages."""
        if (
            self._pool.capacity
            > 3 * (budget + self.splat_counts[self._permanent].sum()) + MIN_ROWS_TO_RELEASE
        ):
            self._start_empty()

    def wait_for(self, wanted: Indices) -> None:
        """Return once these (views, instances, leaves) ranges are on the GPU.

        Raises FormatError if one lies in a damaged chunk.
        """
        if self._is_present.take(wanted).all():
            return
        # Later views of a batch will want other ranges. They are laid out fastest from one page that has all.
        if len(wanted) > 1 and 4 * self._pool.capacity < (rows := self._rows_for(wanted)):
            self._start_empty(rows)
        super().wait_for(wanted)

    def _store_while_waiting(self, wanted: Indices) -> list[int]:
        failed_chunks = self.store_arrivals(wanted, memory.MAX_STAGED_BYTES)
        self._device.queue.submit([])  # wgpu keeps a copy of each write until a submit.
        return failed_chunks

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
        return self.splats_in(missing)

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

    def zero_new_pages(self) -> None:
        """Make it safe for another thread to store ranges while frames that read the pages are submitted."""
        self._pool.zero_new_pages()

    def pin(self, chosen: Indices) -> Indices:
        """Keep these ranges from being evicted for as long as the array lives, and return the array."""
        self._pinned[id(chosen)] = chosen
        return chosen

    def clusters_of(self, ranges: Indices) -> Iterator[tuple[wgpu.GPUBuffer, Indices | slice, ClusterWords]]:
        """List the clusters of a flat array of present ranges in turn, and yield those of each page.

        Each comes as the page, the positions of its clusters in that list, and a new array of them.
        """
        numbers = expand_ranges(self._first_clusters.take(ranges), self.cluster_counts.take(ranges))
        pages = self._cluster_pages.take(numbers)
        for number, region in enumerate(self._pool.regions):
            is_in_page = pages == number
            if is_in_page.any():
                positions = slice(None) if is_in_page.all() else np.flatnonzero(is_in_page)
                yield region.page, positions, self._clusters.take(numbers[positions], axis=0)

    def _store(self, piece: Piece, wanted: Indices) -> int:
        group, counts = piece.group, self.splat_counts[piece.group]
        total = int(counts.sum())
        if self._addresses[group[0]] < 0:
            if not self._pool.fits(total):
                self._make_room(total, wanted)
            self._addresses[group] = self._pool.take(total) + counts.cumsum() - counts
        addresses = self._addresses[group[0]] + piece.group_rows
        self._pool.write(int(addresses[0]), piece.packed)

        page = addresses[0] >> ROW_BITS
        scene_rows = self.splats.first_rows[piece.ranges] + piece.range_rows
        region, region_rows = self._pool.regions[page], addresses & ROW_MASK
        clusters = RowRanges(
            region, np.zeros_like(scene_rows), scene_rows, region_rows, piece.counts, piece.bounds
        )
        numbers = self._first_clusters[piece.ranges] + piece.range_rows // CLUSTER_SIZE
        self._clusters[numbers], self._cluster_pages[numbers] = describe_clusters([clusters]), page
        if piece.group_rows[-1] + piece.counts[-1] == total:
            self._is_present[group] = True
        return piece.nbytes

    def _make_room(self, count: int, wanted: Indices) -> None:
        """Evict every range that no frame needs, and add a page if that frees too little."""
        pool, is_needed = self._pool, np.zeros(len(self.splat_counts), bool)
        is_needed[wanted] = True
        is_needed[self._permanent] = True
        for ranges in self._pinned.values():
            is_needed[ranges] = True
        needed_leaves = np.flatnonzero(is_needed[:-1]) % len(self.leaves)
        is_needed[self.all_steps.coarsest.take(needed_leaves)] = True

        is_evicted = self._is_present & ~is_needed & (self.splat_counts > 0)
        self._addresses[is_evicted] = -1
        self._is_present[is_evicted] = False
        has_rows = self._addresses >= 0
        pool.keep_only(self._addresses[has_rows], self.splat_counts[has_rows])
        if not pool.fits(count) or pool.free_rows < pool.capacity // 16:
            pool.grow(count, max(self._rows_for(wanted) - pool.capacity, pool.capacity // 4))

    def _rows_for(self, wanted: Indices) -> int:
        """Return a good size for the pool. Its headroom counts a range once for each view that wants it."""
        demand = self.splats_in(np.append(wanted, self._permanent))
        headroom = min(self.splat_counts.take(wanted).sum() // 2, MAX_HEADROOM_ROWS)
        return int(min(demand + headroom, self.splat_counts.sum()))


class DrawnRanges(NamedTuple):
    """The row ranges that a frame draws of one `Levels`. The arrays have an entry for each."""

    levels: StreamedLevels
    instances: Indices  # The number of the instance that draws it.
    ranges: Indices
    faded: NDArray[np.float32] | None = None  # The share of its opacity that it lacks.

    @classmethod
    def of_instances(
        cls,
        levels: StreamedLevels,
        instances: Indices,
        ranges: Indices,
        faded: NDArray[np.float32] | None = None,
    ) -> Self:
        """List one view's ranges, but not NO_RANGE. ranges and faded have a row for each instance."""
        is_drawn = ranges != NO_RANGE
        owners = instances.repeat(is_drawn.sum(axis=1))
        return cls(levels, owners, ranges[is_drawn], None if faded is None else faded[is_drawn])
