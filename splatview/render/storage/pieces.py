"""Packing row ranges of `Levels` into pieces that are ready to upload. It runs on the loading threads."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...levels.levels import Chunk, Indices, Levels, expand_ranges
from ..instance_table import CLUSTER_SIZE
from . import streams
from .clusters import clusters_for
from .streams import Packed

SPLATS_PER_PIECE = 2**15  # How many are packed, or uploaded, at a time.
MAX_GROUPED_SPLATS = 2**13  # Small ranges are stored end to end up to this many splats, which saves writes.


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


def pack_pieces(levels: Levels, chunk: Chunk, ranges: Indices) -> Iterator[Piece]:
    """Decode and pack some ranges, which all lie in this chunk."""
    ends = levels.range_counts.take(ranges).cumsum()
    group_starts = np.flatnonzero(np.diff((ends - 1) // MAX_GROUPED_SPLATS)) + 1
    for group in np.split(ranges, group_starts):
        yield from _pieces_of_group(levels, chunk, group)


def _pieces_of_group(levels: Levels, chunk: Chunk, ranges: Indices) -> Iterator[Piece]:
    """Decode a group of ranges. Its arrays stay small, because the GIL is held while one is freed."""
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
        yield Piece(ranges, packed, cluster_ranges[own], rows_before[own], starts[own], counts[own], bounds)
