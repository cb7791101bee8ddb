"""Reporting how much of a load or a save is done."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Self

BLOCK = 4096  # splats handled at a time: few enough for their temporaries to stay in the cache


@dataclass(frozen=True)
class Progress:
    callback: Callable[[float], None] | None = None
    start: float = 0.0  # the stretch of the whole work that this step covers
    end: float = 1.0

    def report(self, fraction: float) -> None:
        if self.callback:
            self.callback(self._overall(fraction))

    def part(self, start: float, end: float) -> Self:
        """The same for a step that takes this stretch of the work."""
        return replace(self, start=self._overall(start), end=self._overall(end))

    def split(self, weights: Sequence[int]) -> list[Self]:
        """The same for each of several steps, whose shares of the work are as their weights."""
        total = sum(weights) or 1
        return [self.part(start / total, end / total) for start, end in pairwise([0, *accumulate(weights)])]

    def blocks(self, count: int) -> Iterator[slice]:
        """Slices that cover count splats, with progress reported after each."""
        for first in range(0, count, BLOCK):
            last = min(first + BLOCK, count)
            yield slice(first, last)
            self.report(last / count)

    def _overall(self, fraction: float) -> float:
        return min(self.start + (self.end - self.start) * fraction, self.end)
