"""The GPU's copy of the ranges of one Levels that frames need now."""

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
from .loader import Loader, Piece
from .pages import Runs
from .pool import PAGE_SHIFT, ROW_MASK, Pool

MAX_KEPT = 2**20  # splats of a coarsest level that is loaded at once, and never evicted
MAX_JOBS = 8  # chunks on their way, which bounds the host's memory
MAX_HEADROOM = 2**21  # rows of the pool beyond what one frame wants
MIN_SHRUNK = 2**16  # rows that are worth giving back


class Stream:
    def __init__(self, device: wgpu.GPUDevice, levels: Levels) -> None:
        self.splats, self._device, self._loader = levels, device, Loader(levels)
        self.leaves = LeafTable(levels)
        self.all_steps = self.undamaged_steps = RefinementSteps(self.leaves)
        self._faults: dict[int, FormatError] = {}
        self._reported: set[int] = set()
        # Each table of ranges has one entry more, for NO_RANGE.
        self._counts = np.append(self.leaves.counts, 0)
        self._bounds = np.zeros((len(self._counts), 8), np.float32)
        self._held: weakref.WeakValueDictionary[int, Indices] = weakref.WeakValueDictionary()
        self._kept = self.all_steps.coarsest[
            : None if self._counts[self.all_steps.coarsest].sum() <= MAX_KEPT else 0
        ]
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._pool = Pool(self._device, self.splats.sh_degree)
        self._jobs: dict[int, futures.Future[deque[Piece]]] = {}
        self._places, self._present = np.full(len(self._counts), -1), self._counts == 0
        self._covered = False
        self._wait_for(self._kept)

    def shrink_to(self, budget: int) -> None:
        """Give the pool back if it is far larger than this needs. Recorded frames keep their pages."""
        if self._pool.capacity > 3 * (budget + self._counts[self._kept].sum()) + MIN_SHRUNK:
            self._start_afresh()

    def wait_for(self, wanted: Indices) -> None:
        """Have these ranges on the GPU, or raise."""
        self._wait_for(wanted.ravel())
        for number in self._missing(wanted)[:1]:
            raise FormatError(str(self._faults[self.splats.range_chunks.take(number)]))

    def _wait_for(self, wanted: Indices) -> None:
        """A chunk that was damaged is tried once more."""
        failed: list[int] = []
        while len(missing := self._missing(wanted[~np.isin(self.splats.range_chunks.take(wanted), failed)])):
            self._ask(missing)
            futures.wait(self._jobs.values(), return_when=futures.FIRST_COMPLETED)
            failed += self._receive(wanted, math.inf)

    def receive(self, wanted: Indices, most_bytes: float) -> None:
        """Upload a little of what is ready. A damaged chunk gets one warning."""
        self._receive(wanted, most_bytes)
        for chunk in self._faults.keys() - self._reported:
            self._reported.add(chunk)
            warnings.warn(f"{self._faults[chunk]}. Other levels take its place", stacklevel=2)

    def ask_for(self, wanted: Indices, visibility: LeafVisibility) -> int:
        """Start on what is missing, nearest first. Returns the splats that are still to come."""
        # A leaf's coarsest range comes first, so that there is something to draw.
        lacking = np.flatnonzero(~self._present.take(wanted))
        lacking = lacking[np.argsort(-visibility.priorities.take(lacking))]
        coarsest = self._missing(self.undamaged_steps.coarsest.take(lacking % len(self.leaves)))
        self._covered |= not len(coarsest) and bool((wanted != NO_RANGE).any())
        missing = np.append(coarsest, wanted.take(lacking))
        self._ask(missing)
        return int(self._counts[np.unique(missing)].sum())

    def fallback_steps(self, wanted: Indices, visibility: LeafVisibility) -> RefinementSteps:
        """The fallback levels, drawn while wanted ranges load. There are none until no hole would show."""
        levels = np.where(wanted == NO_RANGE, len(self.splats.range_counts), wanted // len(self.leaves))
        # A leaf in view keeps a finer range until its own has come.
        finest = (levels * (self._present.take(wanted) | ~visibility.in_view)).min(axis=0)
        allowed = np.arange(len(self.splats.range_counts))[:, None] >= finest
        return RefinementSteps(self.leaves, allowed.ravel() & self._present[:-1] & self._covered)

    def hold(self, chosen: Indices) -> Indices:
        """These ranges are not evicted while the array lives."""
        self._held[id(chosen)] = chosen
        return chosen

    def ranges(self, instances: Indices, chosen: Indices) -> list[Runs]:
        """chosen is (instances, leaves)."""
        at = np.flatnonzero(self._counts.take(chosen))
        ranges = chosen.take(at)
        places = self._places.take(ranges)
        owners = instances.take(at // len(self.leaves)), self.splats.first_rows.take(ranges)
        table, groups = np.array([*owners, self._counts.take(ranges), places & ROW_MASK]), []
        for number, part in enumerate(self._pool.parts):
            if len(own := np.flatnonzero(places >> PAGE_SHIFT == number)):
                groups.append(
                    Runs(part, table.take(own, axis=1), self._bounds.take(ranges.take(own), axis=0))
                )
        return groups

    def _missing(self, ranges: Indices) -> Indices:
        return ranges[~self._present.take(ranges)]

    def _ask(self, missing: Indices) -> None:
        """A job for each chunk, in the order of their first mention."""
        chunks = self.splats.range_chunks.take(missing)
        for chunk in dict.fromkeys(chunks.tolist()) if len(self._jobs) < MAX_JOBS else ():
            if chunk not in self._jobs and len(self._jobs) < MAX_JOBS:
                self._jobs[chunk] = self._loader.start(chunk, np.unique(missing[chunks == chunk]))

    def _receive(self, wanted: Indices, most_bytes: float) -> list[int]:
        """Returns the chunks that proved damaged."""
        failed = []
        for chunk, job in [(chunk, job) for chunk, job in self._jobs.items() if job.done()]:
            if error := job.exception():
                del self._jobs[chunk]
                if not isinstance(error, FormatError):
                    raise error
                self._note(chunk, FormatError(str(error)))  # without the traceback, and all that it holds
                failed.append(chunk)
                continue
            self._note(chunk, None)
            pieces = job.result()
            while pieces and most_bytes > 0:
                self._upload(pieces[0], wanted)
                most_bytes -= sum(data.nbytes for data in pieces.popleft()[-2:])
            if not pieces:
                del self._jobs[chunk]
        return failed

    def _note(self, chunk: int, fault: FormatError | None) -> None:
        if self._faults.pop(chunk, None) or fault:
            self._faults |= {chunk: fault} if fault else {}
            damaged = np.isin(self.splats.range_chunks.ravel(), list(self._faults))
            self.undamaged_steps = RefinementSteps(self.leaves, ~damaged | (self.leaves.counts == 0))

    def _upload(self, piece: Piece, wanted: Indices) -> None:
        ranges, counts = piece.ranges, self._counts[piece.ranges]
        total = int(counts.sum())
        if self._places[ranges[0]] < 0:
            if not self._pool.fits(total):
                self._make_room(total, wanted)
            self._places[ranges] = self._pool.take(total) + counts.cumsum() - counts
        page, row = divmod(int(self._places[ranges[0]]), 1 << PAGE_SHIFT)
        self._pool.parts[page].write(self._device, row + piece.first, piece.shapes, piece.colours)
        if piece.first + len(piece.shapes) == total:
            self._bounds[ranges], self._present[ranges] = piece.bounds, True

    def _make_room(self, count: int, wanted: Indices) -> None:
        """Evict every range that no frame needs, and add a page if that frees too little."""
        pool, needed = self._pool, np.zeros(len(self._counts), bool)
        for ranges in wanted, self._kept:
            needed[ranges] = True
        demand = int(self._counts[needed].sum())
        for ranges in self._held.values():
            needed[ranges] = True
        needed[self.all_steps.coarsest.take(np.flatnonzero(needed[:-1]) % len(self.leaves))] = True
        unused = self._present & ~needed & (self._counts > 0)
        self._places[unused], self._present[unused] = -1, False
        placed = self._places >= 0
        pool.keep_only(self._places[placed], self._counts[placed])
        if not pool.fits(count) or pool.spare < pool.capacity // 16:
            short = demand + min(demand // 2, MAX_HEADROOM) - pool.capacity
            pool.grow(count, max(short, pool.capacity // 4))
