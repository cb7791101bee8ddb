"""Reporting how much of a load or a save is done."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Self

BLOCK = 4096  # The splats handled at a time are few enough for their temporary arrays to stay in the cache.


@dataclass(frozen=True)
class Progress:
    """One step of a load or a save. It covers the whole work from the fraction `start` to `end`."""

    callback: Callable[[float], None] | None = None
    start: float = 0.0
    end: float = 1.0

    def report(self, fraction: float) -> None:
        """Tell the caller that this fraction of the step is done."""
        if self.callback:
            self.callback(self._overall(fraction))

    def part(self, start: float, end: float) -> Self:
        """Return the step that covers this one from the fraction `start` to `end`."""
        return replace(self, start=self._overall(start), end=self._overall(end))

    def split(self, weights: Sequence[int]) -> list[Self]:
        """Divide this step into consecutive steps, in proportion to their weights."""
        total = sum(weights) or 1
        return [self.part(start / total, end / total) for start, end in pairwise([0, *accumulate(weights)])]

    def blocks(self, count: int) -> Iterator[slice]:
        """Yield row ranges that cover `count` splats, and report progress after each."""
        for first in range(0, count, BLOCK):
            last = min(first + BLOCK, count)
            yield slice(first, last)
            self.report(last / count)

    def _overall(self, fraction: float) -> float:
        return min(self.start + (self.end - self.start) * fraction, self.end)
