"""What the viewer tells its user, and the errors that it survives."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..errors import SplatviewError, describe

# Files and devices cause these errors. They become messages, whereas any other error is a bug.
EXPECTED_ERRORS = (SplatviewError, OSError, MemoryError)
CHARACTERS_PER_SECOND = 25  # A long message stays up for as long as it takes to read.


def printable(text: str) -> str:
    """Return text as one line, without the surrogates that stand for a file name's undecodable bytes."""
    return " ".join(text.encode(errors="replace").decode().splitlines()).strip()


def message_of(error: BaseException) -> str:
    """Return an error as one line for the user."""
    return printable(describe(error))


class Messages:
    """One line of text over the picture, which goes away by itself."""

    def __init__(self, refresh: Callable[[], None]) -> None:
        self.text = ""
        self._refresh = refresh
        self._seconds = 0.0
        self._expires = math.inf

    def say(self, text: str, *, seconds: float = 4) -> None:
        """Show a message in place of the present one."""
        self.text = printable(text)
        self._seconds = seconds
        self._expires = math.inf
        self._refresh()

    def report(self, text: str) -> None:
        """Show a message, and write it on stderr as well."""
        self.say(text, seconds=4 + len(text) / CHARACTERS_PER_SECOND)
        print(f"splatview: {self.text}", file=sys.stderr, flush=True)

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Turn an error of a file or the device into a message, so that the viewer goes on."""
        try:
            yield
        except EXPECTED_ERRORS as error:
            self.report(message_of(error))

    def start_clock(self) -> None:
        """Note that the message was drawn. Its time counts from then, since a page may open much later."""
        self._expires = min(self._expires, time.monotonic() + self._seconds)

    def tick(self) -> None:
        """Remove the message if its time is up."""
        if self.text and time.monotonic() >= self._expires:
            self.say("")
