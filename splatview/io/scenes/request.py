"""What the caller of load asked for, as each reader sees it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from ...errors import FormatError

BLOCK = 4096  # splats decoded at a time: few enough for their temporaries to stay in the cache


@dataclass(frozen=True)
class Request:
    level: int
    max_splats: int
    progress: Callable[[float], None] | None
    start: float = 0.0  # the stretch of the whole load that this work covers
    end: float = 1.0
    loaded: int = 0  # splats that earlier parts of the scene have already counted against the limit

    def admit(self, count: int) -> None:
        if (total := self.loaded + count) > self.max_splats:
            raise FormatError(
                f"it declares {total:,} splats, over the limit of {self.max_splats:,} (max_splats raises it)"
            )

    def after(self, loaded: int) -> Request:
        return replace(self, loaded=loaded)

    def report(self, fraction: float) -> None:
        if self.progress:
            self.progress(self._overall(fraction))

    def part(self, start: float, end: float) -> Request:
        """The request for a step that takes this stretch of the work."""
        return replace(self, start=self._overall(start), end=self._overall(end))

    def split(self, weights: Sequence[int]) -> list[Request]:
        """A request for each of several steps, whose shares of the work are as their weights."""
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


def cut_short(held: int, declared: int, things: str = "splats") -> FormatError:
    return FormatError(
        f"the file is cut short: it holds {max(held, 0):,} of {declared:,} {things}; "
        "copy or download it again"
    )


def cut_within(held: int, needed: int, count: int) -> FormatError:
    """For formats whose arrays lie end to end, where splats can be counted only as a share of the bytes."""
    return cut_short(count * held // max(needed, 1), count, "splats' worth of data")
