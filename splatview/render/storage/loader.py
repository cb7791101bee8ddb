"""Loading the row ranges of `Levels` on other threads, for any engine. Nothing here touches a device.

A row range is one leaf at one level. Its number is `level * leaves + leaf`, and NO_RANGE stands for a leaf
that is not drawn.
"""

import math
import os
import warnings
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from concurrent import futures
from threading import Lock
from typing import Generic, TypeVar

import numpy as np

from ...common.threads import ThreadPool
from ...errors import FormatError
from ...levels.levels import Chunk, Indices, Levels
from ...levels.refinement import RefinementSteps
from ...levels.visibility import LeafTable

LOADING_THREADS = ThreadPool(4)  # All streamed scenes share them.
MAX_JOBS = 8  # How many chunks may be on their way, which bounds the host's memory.
MAX_CACHED_SPLATS = 2**23  # In the chunks that are kept open, at about 25 bytes a splat.

Arrival = TypeVar("Arrival")  # Some splats, in the form in which an engine stores them.


class OpenChunks:
    """Keeps the latest chunks open, since a moving camera asks for a chunk's leaves one after another."""

    def __init__(self, levels: Levels) -> None:
        self._source = levels.chunks
        self._sizes = np.bincount(levels.range_chunks.ravel(), levels.range_counts.ravel())
        self._open: dict[int, Chunk] = {}  # The most recently used is last.
        self._lock = Lock()

    def __getitem__(self, number: int) -> Chunk:
        """Return a chunk, and read it if it is not open. Any thread may ask."""
        with self._lock:
            chunk = self._open.pop(number, None)
        if chunk is None:
            chunk = self._source[number]
        with self._lock:
            while self._open and self._sizes[[number, *self._open]].sum() > MAX_CACHED_SPLATS:
                del self._open[next(iter(self._open))]
            self._open[number] = chunk
        return chunk


class RangeLoader(ABC, Generic[Arrival]):
    """Knows which ranges of one `Levels` are present, on their way or damaged.

    Each engine has a subclass, which stores what arrives and decides what to drop.

    Args:
        levels: The levels.
        pack: Decodes some ranges of one chunk into the engine's form. It runs on the loading threads.

    Attributes:
        splats: The levels.
        leaves: Their table of leaves.
        all_steps: The refinement steps among all ranges.
        undamaged_steps: The same without the ranges of damaged chunks.
        splat_counts: How many splats each range holds.
        errors: The error of each chunk that is damaged, by its number.
    """

    def __init__(self, levels: Levels, pack: Callable[[Levels, Chunk, Indices], Iterable[Arrival]]) -> None:
        self.splats = levels
        self.leaves = LeafTable(levels)
        self.all_steps = self.undamaged_steps = RefinementSteps(self.leaves)
        self.errors: dict[int, str] = {}
        self._pack = pack
        self._chunks = OpenChunks(levels)
        self._reported: set[int] = set()  # The damaged chunks that have had their warning.
        self._jobs: dict[int, futures.Future[deque[Arrival]]] = {}  # By chunk.
        self._process = os.getpid()
        # Each array with an entry for each range has one more at its end, which NO_RANGE indexes.
        self.splat_counts = np.append(self.leaves.counts, 0)
        self._is_present = self.splat_counts == 0

    @abstractmethod
    def _store(self, arrival: Arrival, wanted: Indices, /) -> int:
        """Keep what has arrived, and set `_is_present` for the ranges that it completes.

        To make room, any range but the wanted ones may be dropped, which clears its `_is_present`.
        Returns how many bytes were copied.
        """

    def _store_while_waiting(self, wanted: Indices) -> list[int]:
        """Call `store_arrivals` for a caller that waits for its ranges."""
        return self.store_arrivals(wanted)

    def wait_for(self, wanted: Indices) -> None:
        """Return once these ranges are present. Raises FormatError if one lies in a damaged chunk."""
        self._load_now(wanted)
        missing = self._missing(wanted)
        if len(missing):
            raise FormatError(self.errors[self.splats.range_chunks.take(missing[0])])

    def store_arrivals(self, wanted: Indices, max_bytes: float = math.inf) -> list[int]:
        """Store what has been loaded, until max_bytes is passed. Return the chunks that proved damaged."""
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
            arrivals = job.result()
            while arrivals and max_bytes > 0:
                max_bytes -= self._store(arrivals[0], wanted)
                arrivals.popleft()
            if not arrivals:
                del self._jobs[chunk]
        return failed_chunks

    def warn_of_damage(self) -> None:
        """Give one warning for each damaged chunk. Another thread may be storing arrivals meanwhile."""
        for chunk, error in self.errors.copy().items():
            if chunk not in self._reported:
                self._reported.add(chunk)
                warnings.warn(f"{error}. Other levels take its place", stacklevel=2)

    def splats_in(self, ranges: Indices) -> int:
        """Return how many splats these ranges hold. A range that is named twice counts once."""
        return int(self.splat_counts[np.unique(ranges)].sum())

    def _missing(self, ranges: Indices) -> Indices:
        return ranges[~self._is_present.take(ranges)]

    def _outside_chunks(self, ranges: Indices, chunks: list[int]) -> Indices:
        return ranges[~np.isin(self.splats.range_chunks.take(ranges), chunks)]

    def _load_now(self, wanted: Indices) -> None:
        """Load all that can be loaded of these ranges. A chunk that was damaged before is tried once more."""
        failed_chunks: list[int] = []
        missing = np.unique(self._missing(wanted))
        while len(missing):
            self._start_jobs(missing)
            futures.wait(self._jobs.values(), return_when=futures.FIRST_COMPLETED)
            failed_chunks += self._store_while_waiting(wanted)
            missing = self._missing(self._outside_chunks(missing, failed_chunks))

    def _start_jobs(self, missing: Indices) -> None:
        """Start a job for each chunk that has none, in the order in which the ranges first name them."""
        if self._process != os.getpid():  # The parent's jobs will never end in a forked child.
            self._process, self._jobs = os.getpid(), {}
        if len(self._jobs) >= MAX_JOBS:
            return
        # A job must not refer to self, or a slow read would keep a removed scene's storage alive.
        levels, open_chunks, pack = self.splats, self._chunks, self._pack

        def load(chunk: int, ranges: Indices) -> deque[Arrival]:
            return deque(pack(levels, open_chunks[chunk], ranges))

        chunks = levels.range_chunks.take(missing)
        for chunk in dict.fromkeys(chunks.tolist()):
            if chunk not in self._jobs and len(self._jobs) < MAX_JOBS:
                self._jobs[chunk] = LOADING_THREADS.submit(load, chunk, np.unique(missing[chunks == chunk]))

    def _update_undamaged_steps(self) -> None:
        is_damaged = np.isin(self.splats.range_chunks.ravel(), list(self.errors))
        self.undamaged_steps = RefinementSteps(self.leaves, ~is_damaged | (self.leaves.counts == 0))
