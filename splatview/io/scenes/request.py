"""What the caller of load asked for, as each reader sees it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import FormatError
from ...splats import SH_COUNTS
from .progress import Progress

MAX_SPLATS = 200_000_000
# A file may decode to MAX_BYTES, or to MAX_GROWTH times its own size if that is more.
MAX_BYTES = 1 << 30
MAX_GROWTH = 1000


@dataclass
class _Tally:
    """The sizes of one load, which all its steps add to."""

    files: set[str] = field(default_factory=set)
    stored: int = 0  # bytes in those files
    spent: int = 0  # bytes decoded on the way to splats


@dataclass(frozen=True)
class Request(Progress):
    """The arguments of `load`, and the checks that keep a small file from taking much memory."""

    level: int = 0
    max_splats: int | None = None  # If given, it replaces the limits on splats and on bytes.
    linear_opacity: bool | None = None
    linear_scales: bool | None = None
    _tally: _Tally = field(default_factory=_Tally)

    def include(self, *paths: Path) -> None:
        """Count these files towards the scene's own size, each once."""
        for file in set(map(os.path.realpath, paths)) - self._tally.files:
            self._tally.files.add(file)
            self._tally.stored += os.path.getsize(file)

    def admit_count(self, count: int) -> None:
        """Refuse a scene that has too many splats."""
        limit = MAX_SPLATS if self.max_splats is None else self.max_splats
        if count > limit:
            raise FormatError(
                f"it declares {count:,} splats, over the limit of {limit:,} (max_splats raises it)"
            )

    def admit(self, count: int, degree: int) -> None:
        """Refuse a scene that is past the limits. Call it before taking memory for its splats."""
        self.admit_count(count)
        floats_per_splat = 11 + 3 * SH_COUNTS[degree]
        self._check_growth(count * 4 * floats_per_splat, f"its {count:,} splats")

    def spend(self, size: int, things: str) -> None:
        """Count bytes that are decoded on the way to splats, such as images, and refuse too many.

        `things` is what the error calls them, such as "its images".
        """
        self._tally.spent += size
        self._check_growth(self._tally.spent, things)

    def _check_growth(self, size: int, things: str) -> None:
        if self.max_splats is None and size > max(MAX_BYTES, MAX_GROWTH * self._tally.stored):
            raise FormatError(
                f"{things} would take {size / 2**30:,.1f} GiB, over {MAX_GROWTH:,} times its own "
                f"{self._tally.stored:,} bytes; if you trust it, give max_splats (--max-splats)"
            )


def cut_short(held: int, declared: int, things: str = "splats") -> FormatError:
    """Return the error for a file that holds fewer things than it declares."""
    return FormatError(
        f"the file is cut short: it holds {max(held, 0):,} of {declared:,} {things}; "
        "copy or download it again"
    )


def cut_within(held: int, needed: int, count: int) -> FormatError:
    """Return that error for a format whose arrays lie end to end, given the bytes held and needed."""
    return cut_short(count * held // max(needed, 1), count, "splats' worth of data")
