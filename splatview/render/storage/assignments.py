"""Giving slots to clusters, where each view of a capture draws its own choice of levels.

A cluster takes 64 bytes, and most are wanted by many views. So a frame has each cluster once, under a number.
An assignment, which takes 8 bytes, gives it slots in one view. shaders/render/assignments.wgsl reads them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...gpu import wgsl
from ...levels.levels import Indices, expand_ranges
from ..instance_table import CLUSTER_SIZE
from ..level_choice import LevelChoice
from .streamed_levels import DrawnRanges, StreamedLevels

MAX_UNUSED_SLOTS = wgsl.constant("render/assignments", "MAX_UNUSED_SLOTS")
# It stands in place of a cluster's number for unused slots, which projection must cull.
# An array with an entry for each number has one more at its end, which this indexes.
NO_CLUSTER = -1


class Assignments(NamedTuple):
    """Which cluster has which slots of each view. The arrays have an entry for each assignment."""

    views: int
    slots_per_view: int
    first_slots: Indices  # Counted through all views.
    numbers: Indices  # The number of its cluster, or NO_CLUSTER.

    def tables(self, numbers_in_pages: Sequence[NDArray[Any]]) -> Iterator[tuple[NDArray[np.int32], int]]:
        """Yield the shader's table for each page, and how many assignments it has.

        numbers_in_pages has the numbers of each page's clusters. The first page takes the unused slots too.
        """
        page_of_number = np.zeros(sum(map(len, numbers_in_pages)) + 1, np.uint16)
        index_of_number = np.full(len(page_of_number), -1, np.int32)  # Within its page's clusters.
        for page, numbers in enumerate(numbers_in_pages):
            page_of_number[numbers] = page
            index_of_number[numbers] = np.arange(len(numbers))

        pages, indices = page_of_number.take(self.numbers), index_of_number.take(self.numbers)
        for page in range(len(numbers_in_pages)):
            is_in_page = pages == page
            first_slots = self.first_slots[is_in_page]
            count = len(first_slots)
            yield np.concatenate([[count], first_slots, indices[is_in_page]], dtype=np.int32), count


def assign_slots(
    plain_clusters: int, choices: Mapping[StreamedLevels, LevelChoice], views: int, slots_per_view: int
) -> tuple[list[DrawnRanges], Assignments]:
    """Give each view's slots to the plain splats, then to its ranges in turn, and leave the rest unused.

    Args:
        plain_clusters: How many clusters the plain splats take. They have the first numbers.
        choices: What the views want of each `Levels`.
        views: How many views there are.
        slots_per_view: How many slots each view has. None of them needs more.

    Returns:
        The ranges that any view wants, in the order of their clusters' numbers, and the assignments.
    """
    next_slots = slots_per_view * np.arange(views)  # The first free slot of each view.
    view_ends = next_slots + slots_per_view
    # These lists get an array for the plain splats, one for each Levels, and one for the unused slots.
    first_slots = [expand_ranges(next_slots, np.full(views, plain_clusters), CLUSTER_SIZE)]
    numbers = [np.tile(np.arange(plain_clusters), views)]
    next_slots += CLUSTER_SIZE * plain_clusters
    next_number = plain_clusters

    drawn = []
    for levels, choice in choices.items():
        distinct, wanted_indices = _distinct_ranges(levels, choice)
        drawn.append(distinct)
        lengths = levels.cluster_counts.take(distinct.ranges)
        first_numbers = next_number + lengths.cumsum() - lengths
        next_number += int(lengths.sum())

        wanted_lengths = lengths.take(wanted_indices)
        numbers.append(expand_ranges(first_numbers.take(wanted_indices), wanted_lengths))
        clusters_in_views = wanted_lengths.reshape(views, -1).sum(axis=1)
        first_slots.append(expand_ranges(next_slots, clusters_in_views, CLUSTER_SIZE))
        next_slots += CLUSTER_SIZE * clusters_in_views
    if next_number == 0:  # With no cluster there is no page, and so no dispatch that could cull unused slots.
        return drawn, Assignments(views, 0, first_slots[0], numbers[0])

    unused_counts = (view_ends - next_slots + MAX_UNUSED_SLOTS - 1) // MAX_UNUSED_SLOTS
    first_slots.append(expand_ranges(next_slots, unused_counts, MAX_UNUSED_SLOTS))
    numbers.append(np.full(unused_counts.sum(), NO_CLUSTER))
    return drawn, Assignments(views, slots_per_view, np.concatenate(first_slots), np.concatenate(numbers))


def _distinct_ranges(levels: StreamedLevels, choice: LevelChoice) -> tuple[DrawnRanges, Indices]:
    """Return each instance's ranges that any view wants, and the index among those of each wanted range.

    It does the work of np.unique, but without a sort, which would take several times as long.
    """
    # A key names one range of one instance. cluster_counts ends in an empty range. NO_RANGE is -1, so it
    # gives the key of the previous instance's empty range or, for the first instance, that of the last one's.
    range_count = len(levels.cluster_counts)
    keys = (choice.wanted + range_count * np.arange(len(choice.instances))[:, None]).ravel()
    is_wanted = np.zeros(len(choice.instances) * range_count, bool)
    is_wanted[keys] = True
    distinct_keys = np.flatnonzero(is_wanted)
    index_of_key = np.empty(len(is_wanted), np.int64)
    index_of_key[distinct_keys] = np.arange(len(distinct_keys))
    owners, ranges = np.divmod(distinct_keys, range_count)
    return DrawnRanges(levels, choice.instances[owners], ranges), index_of_key.take(keys)
