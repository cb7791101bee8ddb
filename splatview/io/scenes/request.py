"""What the caller of load asked for, as each reader sees it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import FormatError
from ...splats import SH_COUNTS
from .progress import Progress

MAX_SPLATS = 200_000_000
# A file may decode to this many bytes, or to this many times its own size if that is more.
MAX_BYTES, MAX_GROWTH = 1 << 30, 1000


@dataclass
class _Tally:
    files: set[str] = field(default_factory=set)
    stored: int = 0  # bytes in those files
    spent: int = 0  # bytes decoded on the way to splats


@dataclass(frozen=True)
class Request(Progress):
    level: int = 0
    max_splats: int | None = None  # if given, it takes the place of both limits above
    linear_opacity: bool | None = None
    linear_scales: bool | None = None
    _tally: _Tally = field(default_factory=_Tally)  # shared by all the parts of one load

    def include(self, *paths: Path) -> None:
        """Count these files towards the scene's own size, each once."""
        for file in set(map(os.path.realpath, paths)) - self._tally.files:
            self._tally.files.add(file)
            self._tally.stored += os.path.getsize(file)

    def admit_count(self, count: int) -> None:
        if count > (most := MAX_SPLATS if self.max_splats is None else self.max_splats):
            raise FormatError(
                f"it declares {count:,} splats, over the limit of {most:,} (max_splats raises it)"
            )

    def admit(self, count: int, degree: int) -> None:
        """Refuse a scene that is past the limits. Call it before taking memory for its splats."""
        self.admit_count(count)
        self._check_growth(count * 4 * (11 + 3 * SH_COUNTS[degree]), f"its {count:,} splats")

    def spend(self, size: int, things: str) -> None:
        """Count the bytes of what splats are decoded from, which a file can multiply just as well."""
        self._tally.spent += size
        self._check_growth(self._tally.spent, things)

    def _check_growth(self, size: int, things: str) -> None:
        if self.max_splats is None and size > max(MAX_BYTES, MAX_GROWTH * self._tally.stored):
            raise FormatError(
                f"{things} would take {size / 2**30:,.1f} GiB, over {MAX_GROWTH:,} times its own "
                f"{self._tally.stored:,} bytes; if you trust it, give max_splats (--max-splats)"
            )


def cut_short(held: int, declared: int, things: str = "splats") -> FormatError:
    return FormatError(
        f"the file is cut short: it holds {max(held, 0):,} of {declared:,} {things}; "
        "copy or download it again"
    )


def cut_within(held: int, needed: int, count: int) -> FormatError:
    """For formats whose arrays lie end to end, where splats can be counted only as a share of the bytes."""
    return cut_short(count * held // max(needed, 1), count, "splats' worth of data")
