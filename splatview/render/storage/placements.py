"""The layout of a capture whose views each draw their own choice of levels.

A cluster takes 64 bytes, and most are wanted by many views. So each is listed once, and a placement of 8
bytes says where one view has it.
"""

from collections.abc import Mapping

import numpy as np

from ...gpu import wgsl
from ...levels.levels import Indices, expand_ranges
from ..instance_table import CLUSTER_SIZE
from ..level_choice import LevelChoice
from .layout import UNUSED, DrawnRanges, Layout, Placements, SceneContents
from .streamed_levels import StreamedLevels

MAX_UNUSED_CLUSTERS = wgsl.constant("render/placements", "MAX_UNUSED_CLUSTERS")


def layout_with_placements(
    contents: SceneContents, choices: Mapping[StreamedLevels, LevelChoice], views: int, slots: int
) -> Layout:
    """Give each view's slots to the plain splats, then to its ranges in turn, and leave the rest unused.

    Args:
        contents: The scenes.
        choices: What the views want of each `Levels`. All those ranges are present.
        views: How many views there are.
        slots: How many slots each view has. None of them needs more.
    """
    clusters_per_view = slots // CLUSTER_SIZE
    view_starts = clusters_per_view * np.arange(views)
    # These lists get an array for the plain splats, one for each Levels, and one for the unused slots.
    positions = [(view_starts[:, None] + np.arange(contents.plain_clusters)).ravel()]
    numbers = [np.tile(np.arange(contents.plain_clusters), views)]
    next_positions, next_number = view_starts + contents.plain_clusters, contents.plain_clusters
    drawn = []
    for levels, choice in choices.items():
        distinct, indices = _distinct_ranges(levels, choice)
        drawn.append(distinct)
        lengths = levels.cluster_counts.take(distinct.ranges)
        first_numbers = next_number + lengths.cumsum() - lengths
        next_number += int(lengths.sum())

        wanted_lengths = lengths.take(indices)
        clusters_in_views = wanted_lengths.reshape(views, -1).sum(axis=1)
        numbers.append(expand_ranges(first_numbers.take(indices), wanted_lengths))
        positions.append(expand_ranges(next_positions, clusters_in_views))
        next_positions += clusters_in_views
    if next_number == 0:  # There is no page, and so no dispatch that could cull the unused slots.
        return Layout(contents, (), slots)

    positions.append(_unused_positions(next_positions, view_starts + clusters_per_view))
    numbers.append(np.full(len(positions[-1]), UNUSED))
    placements = Placements(views, clusters_per_view, np.concatenate(positions), np.concatenate(numbers))
    return Layout(contents, drawn, slots, placements)


def _unused_positions(starts: Indices, ends: Indices) -> Indices:
    """Return the positions of the placements that cover the unused end of each view."""
    counts = (ends - starts + MAX_UNUSED_CLUSTERS - 1) // MAX_UNUSED_CLUSTERS
    return starts.repeat(counts) + MAX_UNUSED_CLUSTERS * expand_ranges(np.zeros_like(counts), counts)


def _distinct_ranges(levels: StreamedLevels, choice: LevelChoice) -> tuple[DrawnRanges, Indices]:
    """Return each instance's ranges that any view wants, and the index among those of each wanted range.

    It does the work of np.unique, but without a sort, which would take several times as long.
    """
    # A key names one range of one instance. NO_RANGE gives that of the empty range that follows all others.
    range_count = len(levels.cluster_counts)
    keys = (choice.wanted + range_count * np.arange(len(choice.instances))[:, None]).ravel()
    is_wanted = np.zeros(len(choice.instances) * range_count, bool)
    is_wanted[keys] = True
    distinct_keys = np.flatnonzero(is_wanted)
    indices = np.empty(len(is_wanted), np.int64)
    indices[distinct_keys] = np.arange(len(distinct_keys))
    owners, ranges = np.divmod(distinct_keys, range_count)
    return DrawnRanges(levels, choice.instances[owners], ranges), indices.take(keys)
