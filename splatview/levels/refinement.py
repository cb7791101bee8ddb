"""Choosing a level for each leaf, for one view and a budget of splats.

A refinement step takes one leaf from nothing to its coarsest level, or from one level to the next finer.
The leaf whose splats lie farthest apart on the screen is refined first, until the next step would pass the
budget. This runs in every frame, so priorities are whole numbers and a histogram takes the place of a sort.
"""

from collections.abc import Sequence

import numpy as np

from ..splats.rotations import Array
from .levels import Indices
from .visibility import MAX_OCTAVES, PRIORITIES_PER_OCTAVE, LeafTable, LeafVisibility

NO_RANGE = -1  # It stands in place of a row range's number where a leaf is not drawn.
# The first step of a leaf in view gets this much more, which outranks every other step: holes are worst.
FIRST_STEP_BONUS = 4 * MAX_OCTAVES * PRIORITIES_PER_OCTAVE


class RefinementSteps:
    """All the refinement steps of a scene: leaf by leaf, and coarsest first in each.

    Args:
        leaves: The scene's leaves.
        usable: (levels * leaves,) bool. The row ranges that may be drawn. By default all may.

    Attributes:
        coarsest: (leaves,). The coarsest usable row range of each leaf, or NO_RANGE.
        costs: (steps,). The number of splats that each step adds.
    """

    def __init__(self, leaves: LeafTable, usable: Array | None = None) -> None:
        # Each step is known by the row range that it leads to.
        self._ranges = leaves.ranges
        if usable is not None:
            self._ranges = self._ranges.compress(usable.take(self._ranges))
        self._steps_per_leaf = np.bincount(self._ranges % len(leaves), minlength=len(leaves))
        self._leaves_with_steps = np.flatnonzero(self._steps_per_leaf)
        starts = self._steps_per_leaf.cumsum() - self._steps_per_leaf
        self._first_steps = first_steps = starts.take(self._leaves_with_steps)

        self.coarsest = np.full(len(leaves), NO_RANGE)
        self.coarsest[self._leaves_with_steps] = self._ranges.take(first_steps)

        counts = leaves.counts.take(self._ranges)
        self.costs = counts.astype(np.float64)
        self.costs[1:] -= counts[:-1]
        self.costs[first_steps] = counts.take(first_steps)

        # A step is worth the spacing of the level that it replaces. A first step is worth twice its own.
        spacings = leaves.spacings.take(self._ranges)
        self._gains = np.roll(spacings, 1)
        self._gains[first_steps] = spacings.take(first_steps) + PRIORITIES_PER_OCTAVE
        self._gains[counts == 0] = 0  # A step that empties a leaf comes after all others.

    def priorities(self, visibility: LeafVisibility) -> Indices:
        """Return (instances, steps) priorities, highest to be taken first. Along a leaf they never rise."""
        priorities = visibility.priorities.repeat(self._steps_per_leaf, axis=1)
        priorities += self._gains
        in_view = visibility.in_view.take(self._leaves_with_steps, axis=1)
        priorities[:, self._first_steps] += np.where(in_view, FIRST_STEP_BONUS, 0)
        return priorities

    def ranges_after(self, taken: Array) -> Indices:
        """Return (instances, leaves) row ranges or NO_RANGE, given which (instances, steps) are taken."""
        ranges = np.full((len(taken), len(self._steps_per_leaf)), NO_RANGE)
        if len(self._ranges):
            steps_taken = np.add.reduceat(taken.view(np.uint8), self._first_steps, axis=1, dtype=np.uint8)
            reached = self._ranges.take(self._first_steps - 1 + steps_taken)
            ranges[:, self._leaves_with_steps] = np.where(steps_taken, reached, NO_RANGE)
        return ranges


def choose_ranges(
    steps: Sequence[RefinementSteps], visibilities: Sequence[LeafVisibility], budget: float
) -> list[Indices]:
    """Choose the row range to draw for each leaf of each instance of several scenes.

    Args:
        steps: The refinement steps of each scene.
        visibilities: The leaf visibility of each scene.
        budget: The most splats that all the chosen row ranges may hold together.

    Returns:
        For each scene, an (instances, leaves) array of row range numbers, with NO_RANGE for leaves left out.
    """
    priorities = [own.priorities(visibility) for own, visibility in zip(steps, visibilities, strict=True)]
    costs = []
    for own, own_priorities in zip(steps, priorities, strict=True):
        costs += [own.costs] * len(own_priorities)  # once for each instance
    taken = _steps_within(budget, _joined([own.ravel() for own in priorities]), _joined(costs))

    chosen, start = [], 0
    for own, own_priorities in zip(steps, priorities, strict=True):
        end = start + own_priorities.size
        chosen.append(own.ranges_after(taken[start:end].reshape(own_priorities.shape)))
        start = end
    return chosen


def _steps_within(budget: float, priorities: Indices, costs: Array) -> Array:
    """Flag the steps of highest priority, up to the first whose cost would pass the budget."""
    # spent[i] is the cost of all steps in the i highest priorities.
    spent = np.append(np.bincount(priorities, costs), 0)[::-1].cumsum()
    if spent[-1] <= budget:
        return np.ones(len(priorities), bool)
    first_over = int((spent > budget).argmax())
    threshold = len(spent) - 1 - first_over  # The budget runs out among the steps of this priority.
    taken = priorities > threshold
    tied = np.flatnonzero(priorities == threshold)
    left = budget - spent[first_over - 1]
    affordable = (costs[tied].cumsum() > left).argmax()
    taken[tied[:affordable]] = True
    return taken


def _joined(arrays: list[Array]) -> Array:
    """Concatenate any number of arrays. A single one, the usual case, is not copied."""
    if len(arrays) == 1:
        return arrays[0]
    return np.concatenate([np.zeros(0, np.int64), *arrays])
