"""What the commands say on stderr: notes, warnings, errors and progress."""

import sys
import weakref
from typing import Any

from tqdm import tqdm

PROGRESS_DELAY = 0.5  # seconds; quicker work shows no bar

# The progress bars that are alive, which `note` must clear before it prints.
_bars: "weakref.WeakSet[Any]" = weakref.WeakSet()


class UsageError(Exception):
    """The arguments parse but make no sense together. The exit status is 2."""


def note(text: object) -> None:
    """Say one line on stderr, clear of any progress bar."""
    # tqdm.write would bring out the bars that are still in their delay, and leave them behind.
    for bar in list(_bars):
        if not bar.disable and bar.last_print_t >= bar.start_t + bar.delay:
            bar.clear()
    print("splatview: " + " ".join(line.strip() for line in str(text).splitlines()), file=sys.stderr)


def warn(text: object) -> None:
    """Say that something may be wrong, although the command goes on."""
    note(f"warning: {text}")


def counted(count: int, noun: str) -> str:
    """Return a phrase such as "1 image" or "2,000 images"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def progress_bar(label: str, total: float, **settings: Any) -> "tqdm[Any]":
    """Return a bar that appears once the work proves slow. In a log file it is redrawn seldom."""
    interval = 0.1 if sys.stderr.isatty() else 5.0
    bar = tqdm(desc=label, total=total, mininterval=interval, **{"delay": PROGRESS_DELAY, **settings})
    _bars.add(bar)
    return bar
