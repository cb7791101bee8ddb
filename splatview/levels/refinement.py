"""Choosing a level for each leaf, for some views and a budget of splats in each.

A refinement step takes one leaf from nothing to its coarsest level, or from one level to the next finer.
The leaf whose splats lie farthest apart on the screen is refined first, until the next step would pass the
budget. This runs for every view, so priorities are whole numbers and a histogram takes the place of a sort.
"""

from collections.abc import Sequence

import numpy as np

from ..splats.rotations import Array
from .levels import Indices
from .visibility import PRIORITIES_PER_OCTAVE, LeafTable, LeafVisibility, Priorities

NO_RANGE = -1  # It stands in place of a row range's number where a leaf is not drawn.

# A step's rank is its priority, shifted so that the view's highest is MAX_REFINING_RANK, and at least zero.
MAX_REFINING_RANK = 24 * PRIORITIES_PER_OCTAVE
# Holes are worst. So a leaf's first step outranks those if it is near the view, and more so if it is in view.
NEAR_VIEW_RANK = MAX_REFINING_RANK + 1
IN_VIEW_BONUS = NEAR_VIEW_RANK + 1
RANK_COUNT = IN_VIEW_BONUS + MAX_REFINING_RANK + 1


class RefinementSteps:
    """All the refinement steps of a scene, in arrays with a column for each leaf, coarsest first.

    A leaf that has fewer steps than the scene has levels ends in steps that change nothing.

    Args:
        leaves: The scene's leaves.
        usable: (levels * leaves,) bool. The row ranges that may be drawn. By default all may.

    Attributes:
        coarsest: (leaves,). The coarsest usable row range of each leaf, or NO_RANGE.
        costs: (steps, leaves). The number of splats that each step adds.
    """

    def __init__(self, leaves: LeafTable, usable: Array | None = None) -> None:
        # An empty range of the finest level is a step too: that leaf is empty once it is fully refined.
        is_step = leaves.counts > 0
        is_step[: len(leaves)] = True
        if usable is not None:
            is_step &= usable
        is_step = is_step.reshape(-1, len(leaves))[::-1]
        numbers = np.arange(is_step.size).reshape(is_step.shape)[::-1]

        # Row n has the range that each leaf has reached after n steps.
        self._reached = np.full((len(is_step) + 1, len(leaves)), NO_RANGE)
        steps_so_far = np.zeros(len(leaves), np.int64)
        for level_is_step, level_numbers in zip(is_step, numbers, strict=True):
            steps_so_far += level_is_step
            moved = np.flatnonzero(level_is_step)
            self._reached[steps_so_far[moved], moved] = level_numbers[moved]
        is_real = np.arange(len(is_step))[:, None] < steps_so_far
        finest = self._reached[steps_so_far, np.arange(len(leaves))]
        self._reached[1:] = np.where(is_real, self._reached[1:], finest)
        self.coarsest = self._reached[1]

        counts = np.where(self._reached == NO_RANGE, 0, leaves.counts.take(self._reached))
        self.costs = np.diff(counts, axis=0)

        # A step is worth the spacing of the level that it replaces. A first step is worth twice its own.
        self._gains = leaves.spacings.take(self._reached[:-1])
        self._gains[0] = leaves.spacings.take(self.coarsest) + PRIORITIES_PER_OCTAVE
        self._gains *= is_real & (counts[1:] > 0)  # A step that empties a leaf comes after all others.

    def highest_priorities(self, visibility: LeafVisibility) -> Priorities:
        """Return the highest priority of any step, for each view."""
        return (visibility.priorities + self._gains[0]).max(axis=(-2, -1))

    def ranks(self, visibility: LeafVisibility, highest: Priorities) -> Priorities:
        """Return (..., instances, steps, leaves) ranks, highest to be taken first. They fall along a leaf."""
        shifted = visibility.priorities + (MAX_REFINING_RANK - highest)[..., None, None]
        ranks = (shifted[..., None, :] + self._gains).clip(np.int16(0), np.int16(MAX_REFINING_RANK))
        first = ranks[..., 0, :]
        first += visibility.in_view * np.int16(IN_VIEW_BONUS)
        np.maximum(first, visibility.near_view * np.int16(NEAR_VIEW_RANK), out=first)
        return ranks

    def ranges_after(self, taken: Array) -> Indices:
        """Return (..., leaves) row ranges or NO_RANGE, given which (..., steps, leaves) are taken."""
        steps_taken = taken.view(np.uint8).sum(axis=-2, dtype=np.uint8)
        leaf_count = taken.shape[-1]
        return self._reached.take(steps_taken.astype(np.int64) * leaf_count + np.arange(leaf_count))


def choose_ranges(
    steps: Sequence[RefinementSteps], visibilities: Sequence[LeafVisibility], budget: float
) -> list[Indices]:
    """Choose the row range to draw for each leaf of each instance of several scenes, in each view.

    Args:
        steps: The refinement steps of each scene.
        visibilities: The leaf visibility of each scene, in one view or in the same several.
        budget: The most splats that all the chosen row ranges of one view may hold together.

    Returns:
        For each scene, row range numbers in the shape of its visibility, with NO_RANGE for leaves left out.
    """
    if not steps:
        return []
    scenes = list(zip(steps, visibilities, strict=True))
    highest = np.max([own.highest_priorities(visibility) for own, visibility in scenes], axis=0)
    ranks = [own.ranks(visibility, highest) for own, visibility in scenes]
    costs = [np.tile(own.costs.ravel(), visibility.in_view.shape[-2]) for own, visibility in scenes]
    of_views = np.concatenate([own.reshape(highest.size, -1) for own in ranks], axis=1)
    taken = _steps_within(budget, of_views, np.concatenate(costs))

    chosen, start = [], 0
    for own, own_ranks, own_costs in zip(steps, ranks, costs, strict=True):
        end = start + len(own_costs)
        chosen.append(own.ranges_after(taken[:, start:end].reshape(own_ranks.shape)))
        start = end
    return chosen


def _steps_within(budget: float, ranks: Priorities, costs: Array) -> Array:
    """Flag each view's steps of highest rank, up to the first whose cost would pass the budget.

    ranks is (views, steps), and costs is (steps,). Steps of equal rank are taken in their order.
    """
    views = np.arange(len(ranks))
    # No step has the last rank, so the sums below start from zero. np.bincount would sum in floats, slowly.
    histograms = np.zeros((len(ranks), RANK_COUNT + 1), np.int64)
    for histogram, own_ranks in zip(histograms, ranks, strict=True):
        # The ranks are widened one view at a time, so that they stay in the processor's cache.
        np.add.at(histogram, own_ranks.astype(np.intp), costs)
    # spent[view, i] is the cost of all steps whose rank is at least RANK_COUNT - i.
    spent = histograms[:, ::-1].cumsum(axis=1)
    first_over = (spent > budget).argmax(axis=1)
    # The budget runs out among the steps of this rank, if it does at all.
    thresholds = np.where(spent[:, -1] > budget, RANK_COUNT - first_over, -1).astype(np.int16)[:, None]
    taken = ranks > thresholds

    tied_views, tied_steps = np.divmod(np.flatnonzero(ranks == thresholds), len(costs))
    firsts = tied_views.searchsorted(views)[tied_views]  # The position of the first tied step of its view.
    tied_costs = _running_totals(costs[tied_steps], firsts)
    is_over = spent[views, first_over - 1][tied_views] + tied_costs > budget
    is_affordable = _running_totals(is_over, firsts) == 0
    taken[tied_views[is_affordable], tied_steps[is_affordable]] = True
    return taken


def _running_totals(values: Array, firsts: Indices) -> Array:
    """Return the sum of values[firsts[i] : i + 1] for each i."""
    totals = values.cumsum()
    return totals - totals[firsts] + values[firsts]
