"""What the viewer tells its user, and the faults that it outlives."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..errors import SplatviewError, describe

FAULTS = (SplatviewError, OSError, MemoryError)


def printable(text: str) -> str:
    """One line, free of the stand-ins that Python keeps for undecodable bytes of a file's name."""
    return " ".join(text.encode(errors="replace").decode().splitlines()).strip()


def message_of(error: BaseException) -> str:
    return printable(describe(error))


class Messages:
    def __init__(self, refresh: Callable[[], None]) -> None:
        self.text, self._refresh = "", refresh
        self._seconds, self._ends = 0.0, math.inf

    def say(self, text: str, *, seconds: float = 4) -> None:
        """Show a message over the picture for a while."""
        self.text, self._seconds, self._ends = printable(text), seconds, math.inf
        self._refresh()

    def report(self, text: str) -> None:
        """Show a message, and write it on stderr as well."""
        self.say(text, seconds=4 + len(text) / 25)
        print(f"splatview: {self.text}", file=sys.stderr, flush=True)

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Turn a fault of a file or the device into a message, so that the viewer goes on."""
        try:
            yield
        except FAULTS as error:
            self.report(message_of(error))

    def draw(self) -> str:
        """The text for a frame. Its time runs from the first, since a page may be opened much later."""
        self._ends = min(self._ends, time.monotonic() + self._seconds)
        return self.text

    def tend(self) -> None:
        if self.text and time.monotonic() >= self._ends:
            self.say("")
