"""Reading and packing the row ranges of `Levels` on other threads. Nothing here touches the GPU."""

from collections import deque
from concurrent.futures import Future
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.threads import ThreadPool
from ...levels.levels import Chunk, Indices, Levels, expand_ranges
from . import streams
from .streams import Packed

LOADING_THREADS = ThreadPool(4)  # All streamed scenes share them.
SPLATS_PER_PIECE = 2**15  # How many are packed, or uploaded, at a time.
MAX_GROUPED_SPLATS = 2**12  # Small ranges are stored end to end up to this many splats, which saves writes.
MAX_CACHED_SPLATS = 2**23  # In the chunks that are kept open, at about 25 bytes a splat.


class Piece(NamedTuple):
    """Packed splats of a group of row ranges that will lie end to end. A long range takes several."""

    ranges: Indices  # The numbers of the group's ranges.
    bounds: NDArray[np.float32]  # For each of those.
    first: int  # The position of the piece's first splat among the group's splats.
    packed: Packed

    @property
    def splat_count(self) -> int:
        return len(self.packed[0])

    @property
    def nbytes(self) -> int:
        return sum(data.nbytes for data in self.packed)


class Loader:
    """Turns row ranges of one `Levels` into pieces that are ready to upload."""

    def __init__(self, levels: Levels) -> None:
        self._levels = levels
        self._chunk_sizes = np.bincount(levels.range_chunks.ravel(), levels.range_counts.ravel())
        self._open_chunks: dict[int, Chunk] = {}  # The most recently used is last.
        self._lock = Lock()

    def start(self, chunk: int, ranges: Indices) -> Future[deque[Piece]]:
        """Start to load some ranges, which all lie in this chunk."""
        return LOADING_THREADS.submit(self._load, chunk, ranges)

    def _open(self, number: int) -> Chunk:
        """Return a chunk, and keep it open, since a moving camera asks for its leaves one after another."""
        with self._lock:
            chunk = self._open_chunks.pop(number, None)
        if chunk is None:
            chunk = self._levels.chunks[number]
        with self._lock:
            while (
                self._open_chunks
                and self._chunk_sizes[[number, *self._open_chunks]].sum() > MAX_CACHED_SPLATS
            ):
                del self._open_chunks[next(iter(self._open_chunks))]
            self._open_chunks[number] = chunk
        return chunk

    def _load(self, number: int, ranges: Indices) -> deque[Piece]:
        levels, chunk = self._levels, self._open(number)
        counts = levels.range_counts.take(ranges)
        ends = counts.cumsum()
        starts = ends - counts
        rows = expand_ranges(levels.range_offsets.take(ranges), counts)
        parts = [
            streams.pack(levels.decode(chunk, rows[first : first + SPLATS_PER_PIECE]), slice(None))
            for first in range(0, len(rows), SPLATS_PER_PIECE)
        ]
        packed = [np.concatenate(stream) for stream in zip(*parts, strict=True)]
        bounds = streams.bounds_of(packed, starts)

        pieces: deque[Piece] = deque()
        group_starts = np.flatnonzero(np.diff((ends - 1) // MAX_GROUPED_SPLATS)) + 1
        for group in np.split(np.arange(len(ranges)), group_starts):
            start, end = starts[group[0]], ends[group[-1]]
            for first in range(start, end, SPLATS_PER_PIECE):
                own = slice(first, min(first + SPLATS_PER_PIECE, end))
                pieces.append(
                    Piece(ranges[group], bounds[group], first - start, [data[own] for data in packed])
                )
        return pieces
