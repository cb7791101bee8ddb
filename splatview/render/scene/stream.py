"""The GPU's copy of the runs of one Levels that frames need now."""

import math
import warnings
import weakref
from collections import deque
from concurrent import futures

import numpy as np
import wgpu

from ...errors import FormatError
from ...levels.choice import NOTHING, Ladder, Leaves, Sight
from ...levels.levels import Indices, Levels
from .loader import Loader, Piece
from .pages import Runs
from .pool import PAGE_SHIFT, ROW_MASK, Pool

MOST_KEPT = 2**20  # splats of a coarsest level that is loaded at once, and never evicted
MOST_JOBS = 8  # chunks on their way, which bounds the host's memory
MOST_HEADROOM = 2**21  # rows of the pool beyond what one frame wants
LEAST_SHRUNK = 2**16  # rows that are worth giving back


class Stream:
    def __init__(self, device: wgpu.GPUDevice, levels: Levels) -> None:
        self.splats, self._device, self._loader = levels, device, Loader(levels)
        self.leaves = Leaves(levels)
        self.whole = self.sound = Ladder(self.leaves)  # sound leaves out the damaged chunks
        self._faults: dict[int, FormatError] = {}
        self._reported: set[int] = set()
        # Each table of runs has one entry more, for NOTHING.
        self._counts = np.append(self.leaves.counts, 0)
        self._bounds = np.zeros((len(self._counts), 8), np.float32)
        self._held: weakref.WeakValueDictionary[int, Indices] = weakref.WeakValueDictionary()
        self._kept = self.whole.coarsest[
            : None if self._counts[self.whole.coarsest].sum() <= MOST_KEPT else 0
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
        if self._pool.capacity > 3 * (budget + self._counts[self._kept].sum()) + LEAST_SHRUNK:
            self._start_afresh()

    def wait_for(self, wanted: Indices) -> None:
        """Have these runs on the GPU, or raise."""
        self._wait_for(wanted.ravel())
        for run in self._missing(wanted)[:1]:
            raise FormatError(str(self._faults[self.splats.run_chunks.take(run)]))

    def _wait_for(self, wanted: Indices) -> None:
        """A chunk that was damaged is tried once more."""
        failed: list[int] = []
        while len(missing := self._missing(wanted[~np.isin(self.splats.run_chunks.take(wanted), failed)])):
            self._ask(missing)
            futures.wait(self._jobs.values(), return_when=futures.FIRST_COMPLETED)
            failed += self._receive(wanted, math.inf)

    def receive(self, wanted: Indices, most_bytes: float) -> None:
        """Upload a little of what is ready. A damaged chunk gets one warning."""
        self._receive(wanted, most_bytes)
        for chunk in self._faults.keys() - self._reported:
            self._reported.add(chunk)
            warnings.warn(f"{self._faults[chunk]}. Other levels take its place", stacklevel=2)

    def ask_for(self, wanted: Indices, sight: Sight) -> int:
        """Start on what is missing, nearest first. Returns the splats that are still to come."""
        # A leaf's coarsest run comes first, so that there is something to draw.
        lacking = np.flatnonzero(~self._present.take(wanted))
        lacking = lacking[np.argsort(-sight.weights.take(lacking))]
        coarsest = self._missing(self.sound.coarsest.take(lacking % len(self.leaves)))
        self._covered |= not len(coarsest) and bool((wanted != NOTHING).any())
        missing = np.append(coarsest, wanted.take(lacking))
        self._ask(missing)
        return int(self._counts[np.unique(missing)].sum())

    def stand_ins(self, wanted: Indices, sight: Sight) -> Ladder:
        """What is there to draw while some wanted runs are not. At first it is nothing, sooner than holes."""
        levels = np.where(wanted == NOTHING, len(self.splats.run_counts), wanted // len(self.leaves))
        # A leaf in view keeps a finer run until its own has come.
        finest = (levels * (self._present.take(wanted) | ~sight.in_view)).min(axis=0)
        allowed = np.arange(len(self.splats.run_counts))[:, None] >= finest
        return Ladder(self.leaves, allowed.ravel() & self._present[:-1] & self._covered)

    def hold(self, chosen: Indices) -> Indices:
        """These runs are not evicted while the array lives."""
        self._held[id(chosen)] = chosen
        return chosen

    def runs(self, instances: Indices, chosen: Indices) -> list[Runs]:
        """chosen is (instances, leaves)."""
        at = np.flatnonzero(self._counts.take(chosen))
        runs = chosen.take(at)
        places = self._places.take(runs)
        owners = instances.take(at // len(self.leaves)), self.splats.first_rows.take(runs)
        table, groups = np.array([*owners, self._counts.take(runs), places & ROW_MASK]), []
        for number, part in enumerate(self._pool.parts):
            if len(own := np.flatnonzero(places >> PAGE_SHIFT == number)):
                groups.append(Runs(part, table.take(own, axis=1), self._bounds.take(runs.take(own), axis=0)))
        return groups

    def _missing(self, runs: Indices) -> Indices:
        return runs[~self._present.take(runs)]

    def _ask(self, missing: Indices) -> None:
        """A job for each chunk, in the order of their first mention."""
        chunks = self.splats.run_chunks.take(missing)
        for chunk in dict.fromkeys(chunks.tolist()) if len(self._jobs) < MOST_JOBS else ():
            if chunk not in self._jobs and len(self._jobs) < MOST_JOBS:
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
            damaged = np.isin(self.splats.run_chunks.ravel(), list(self._faults))
            self.sound = Ladder(self.leaves, ~damaged | (self.leaves.counts == 0))

    def _upload(self, piece: Piece, wanted: Indices) -> None:
        runs, counts = piece.runs, self._counts[piece.runs]
        total = int(counts.sum())
        if self._places[runs[0]] < 0:
            if not self._pool.fits(total):
                self._make_room(total, wanted)
            self._places[runs] = self._pool.take(total) + counts.cumsum() - counts
        page, row = divmod(int(self._places[runs[0]]), 1 << PAGE_SHIFT)
        self._pool.parts[page].write(self._device, row + piece.first, piece.shapes, piece.colours)
        if piece.first + len(piece.shapes) == total:
            self._bounds[runs], self._present[runs] = piece.bounds, True

    def _make_room(self, count: int, wanted: Indices) -> None:
        """Evict every run that no frame needs, and add a page if that frees too little."""
        pool, needed = self._pool, np.zeros(len(self._counts), bool)
        for runs in wanted, self._kept:
            needed[runs] = True
        demand = int(self._counts[needed].sum())
        for runs in self._held.values():
            needed[runs] = True
        needed[self.whole.coarsest.take(np.flatnonzero(needed[:-1]) % len(self.leaves))] = True
        unused = self._present & ~needed & (self._counts > 0)
        self._places[unused], self._present[unused] = -1, False
        placed = self._places >= 0
        pool.keep_only(self._places[placed], self._counts[placed])
        if not pool.fits(count) or pool.spare < pool.capacity // 16:
            short = demand + min(demand // 2, MOST_HEADROOM) - pool.capacity
            pool.grow(count, max(short, pool.capacity // 4))
