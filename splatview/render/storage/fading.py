"""Fading from one level of a leaf to another, so that the change does not pop. Only a host's frames fade.

While a leaf fades, both of its ranges are drawn: the old one ever fainter, and the new one ever stronger.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...levels.levels import Indices
from ...levels.refinement import NO_RANGE
from ...levels.visibility import LeafVisibility

FADE_SECONDS = 0.2


class Fades(NamedTuple):
    """The ranges that are drawn of one `Levels` at some moment. The arrays are (instances, leaves)."""

    ranges: Indices  # The range that each leaf has, or is fading to.
    leaving: Indices  # The range that it is fading from, or NO_RANGE.
    progress: NDArray[np.float64]  # From 0 to 1, where it is fading.

    @classmethod
    def finished(cls, ranges: Indices) -> Self:
        return cls(ranges, np.full_like(ranges, NO_RANGE), np.ones(ranges.shape))

    @property
    def is_fading(self) -> NDArray[np.bool_]:
        return self.leaving != NO_RANGE

    def towards(self, ranges: Indices, seconds: float) -> "Fades":
        """Return the state after `seconds` more, when the leaves are to have these ranges.

        Leaves out of view fade too, because a coarse splat beside the camera can reach far into the image.
        """
        progress = np.where(self.is_fading, self.progress + seconds / FADE_SECONDS, 1)
        # A leaf that changes again before it is half way still fades from the range that shows more.
        starts = (ranges != self.ranges) & (progress >= 0.5)
        leaving = np.where(starts, self.ranges, self.leaving)
        progress[starts] = 0
        goes_on = (progress < 1) & (ranges != leaving)
        return Fades(ranges, np.where(goes_on, leaving, NO_RANGE), progress)

    def within(self, room: float, sizes: Indices, visibility: LeafVisibility) -> "Fades":
        """End the farthest fades, until the sizes of the leaving ranges add up to at most room."""
        fading = np.flatnonzero(self.is_fading)
        fading = fading[np.argsort(-visibility.priorities.take(fading), kind="stable")]
        leaving = self.leaving.copy()
        leaving.put(fading[sizes.take(leaving.take(fading)).cumsum() > room], NO_RANGE)
        return self._replace(leaving=leaving)

    def drawn(self) -> tuple[Indices, NDArray[np.float32]]:
        """Return (instances, 2 * leaves) ranges, and the share of its opacity that each one lacks."""
        progress = np.where(self.is_fading, self.progress, 1)
        # Two layers of half opacity would let the background through, so each has three quarters half way.
        faded = np.hstack([(1 - progress) ** 2, progress**2])
        return np.hstack([self.ranges, self.leaving]), faded.astype(np.float32)
