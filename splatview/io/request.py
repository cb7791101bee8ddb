"""What the caller of load asked for, as each reader sees it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ..errors import FormatError

BLOCK = 4096  # splats decoded at a time: few enough for their temporaries to stay in the cache


@dataclass(frozen=True)
class Request:
    level: int
    max_splats: int
    progress: Callable[[float], None] | None
    start: float = 0.0  # the stretch of the whole load that this work covers
    end: float = 1.0

    def admit(self, count: int) -> None:
        if count > self.max_splats:
            raise FormatError(
                f"it declares {count:,} splats, over the limit of {self.max_splats:,} (max_splats raises it)"
            )

    def report(self, fraction: float) -> None:
        if self.progress:
            self.progress(self._overall(fraction))

    def part(self, start: float, end: float) -> Request:
        """The request for a step that takes this stretch of the work."""
        return replace(self, start=self._overall(start), end=self._overall(end))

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
