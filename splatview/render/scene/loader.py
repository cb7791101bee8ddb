"""Reading and packing the ranges of levels, on other threads. Nothing here touches the GPU."""

from collections import deque
from concurrent.futures import Future
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.threads import ThreadPool
from ...levels.levels import Chunk, Indices, Levels, expand_ranges
from .packing import colour_elements, pack_colours, pack_shapes, run_bounds

LOADING_THREADS = ThreadPool(4)  # All streamed scenes share them.
PIECE = 2**15  # splats packed, or uploaded, at a time
GROUP = 2**12  # small ranges share a place up to so many splats, to save writes
MAX_CACHED = 2**23  # splats in chunks that are kept open, at about 25 bytes each


class Piece(NamedTuple):
    """Packed splats of ranges that are to lie end to end. A long range comes in several."""

    ranges: Indices
    bounds: NDArray[np.float32]  # of each range
    first: int  # among the splats of those ranges
    shapes: NDArray[Any]
    colours: NDArray[Any]


class Loader:
    def __init__(self, levels: Levels) -> None:
        self._levels = levels
        self._sizes = np.bincount(levels.range_chunks.ravel(), levels.range_counts.ravel())
        self._open: dict[int, Chunk] = {}  # the latest last
        self._lock = Lock()

    def start(self, chunk: int, ranges: Indices) -> Future[deque[Piece]]:
        return LOADING_THREADS.submit(self._pieces, chunk, ranges)

    def _opened(self, number: int) -> Chunk:
        """A moving camera asks for one leaf after another of the same chunk."""
        with self._lock:
            chunk = self._open.pop(number, None)
        if chunk is None:
            chunk = self._levels.chunks[number]
        with self._lock:
            while self._open and self._sizes[[number, *self._open]].sum() > MAX_CACHED:
                del self._open[next(iter(self._open))]
            self._open[number] = chunk
        return chunk

    def _pieces(self, number: int, ranges: Indices) -> deque[Piece]:
        levels, chunk = self._levels, self._opened(number)
        counts = levels.range_counts.take(ranges)
        rows, ends = expand_ranges(levels.range_offsets.take(ranges), counts), counts.cumsum()
        shapes = np.empty((len(rows), 8), np.float32)
        colours = np.empty((len(rows), 8 * colour_elements(levels.sh_degree)), np.float16)
        for some in (slice(first, first + PIECE) for first in range(0, len(rows), PIECE)):
            splats = levels.decode(chunk, rows[some])
            shapes[some], colours[some] = pack_shapes(splats, slice(None)), pack_colours(splats, slice(None))
        bounds, pieces = run_bounds(shapes, ends - counts), deque[Piece]()
        for group in np.split(np.arange(len(ranges)), np.flatnonzero(np.diff((ends - 1) // GROUP)) + 1):
            start, end = ends[group[0]] - counts[group[0]], ends[group[-1]]
            for first in range(start, end, PIECE):
                some = slice(first, min(first + PIECE, end))
                pieces.append(Piece(ranges[group], bounds[group], first - start, shapes[some], colours[some]))
        return pieces
