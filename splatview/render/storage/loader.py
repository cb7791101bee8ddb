"""Reading and packing the row ranges of `Levels` on other threads. Nothing here touches the GPU."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.threads import ThreadPool
from ...levels.levels import Chunk, Indices, Levels, expand_ranges
from ..instance_table import CLUSTER_SIZE
from . import streams
from .clusters import clusters_for
from .streams import Packed

LOADING_THREADS = ThreadPool(4)  # All streamed scenes share them.
SPLATS_PER_PIECE = 2**15  # How many are packed, or uploaded, at a time.
MAX_GROUPED_SPLATS = 2**13  # Small ranges are stored end to end up to this many splats, which saves writes.
MAX_CACHED_SPLATS = 2**23  # In the chunks that are kept open, at about 25 bytes a splat.


class Piece(NamedTuple):
    """Packed clusters of a group of row ranges that will lie end to end. A long group takes several."""

    group: Indices  # The numbers of all the group's ranges.
    packed: Packed
    # The other arrays have an entry for each of the piece's clusters.
    ranges: Indices  # The number of its range.
    range_rows: Indices  # Its first row in that range.
    group_rows: Indices  # Its first row in the group.
    counts: Indices
    bounds: NDArray[np.float32]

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

    def open_chunk(self, number: int) -> Chunk:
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
        chunk = self.open_chunk(number)
        ends = self._levels.range_counts.take(ranges).cumsum()
        group_starts = np.flatnonzero(np.diff((ends - 1) // MAX_GROUPED_SPLATS)) + 1
        groups = np.split(ranges, group_starts)
        return deque(piece for group in groups for piece in self._pieces_of(chunk, group))

    def _pieces_of(self, chunk: Chunk, ranges: Indices) -> Iterator[Piece]:
        """Decode a group of ranges. Its arrays stay small, because the GIL is held while one is freed."""
        levels = self._levels
        range_counts = levels.range_counts.take(ranges)
        lengths = clusters_for(range_counts)
        rows_before = CLUSTER_SIZE * expand_ranges(np.zeros_like(lengths), lengths)  # In the cluster's range.
        counts = np.minimum(range_counts.repeat(lengths) - rows_before, CLUSTER_SIZE)
        starts = counts.cumsum() - counts
        cluster_ranges = ranges.repeat(lengths)
        chunk_rows = levels.range_offsets.take(cluster_ranges) + rows_before

        piece_starts = np.flatnonzero(np.diff(starts // SPLATS_PER_PIECE)) + 1
        for own in np.split(np.arange(len(counts)), piece_starts):
            splats = levels.decode(chunk, expand_ranges(chunk_rows[own], counts[own]))
            packed = streams.pack(splats, slice(None))
            bounds = streams.bounds_of(packed, starts[own] - starts[own[0]])
            yield Piece(
                ranges, packed, cluster_ranges[own], rows_before[own], starts[own], counts[own], bounds
            )
