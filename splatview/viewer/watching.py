"""Telling when a file has changed, and when its writer has finished."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from .. import io
from .messages import FAULTS

Stamp = tuple[tuple[str, int, int], ...]  # the name, size and time of each file of a scene

SETTLE = 0.2  # seconds for which a changed file must stay the same before it is read
HEADLESS_SETTLE = 2.0  # and a .splat, of which any whole number of rows is a valid scene


def stamp_of(path: Path) -> Stamp:
    """What changes whenever the scene at this path does. It is empty while there is none."""
    try:
        file = io.resolve(path)
        parts = [file, *sorted(file.parent.glob("*.webp"))] if file.suffix == ".json" else [file]
        return tuple((str(part), (stat := part.stat()).st_size, stat.st_mtime_ns) for part in parts)
    except FAULTS:
        return ()


class Watch:
    """Follows one path, from a thread that may sleep."""

    def __init__(self, path: Path) -> None:
        self._path, self._since = path, time.monotonic()
        self._seen = stamp_of(path)
        self.read: Stamp | None = self._seen  # at the last attempt to read it

    def news(self) -> Stamp | None:
        """The stamp, if the scene has changed since it was read and its writer seems to have finished."""
        if (stamp := stamp_of(self._path)) != self._seen:
            self._seen, self._since = stamp, time.monotonic()
        if stamp == self.read:
            return None
        headless = stamp and stamp[0][0].lower().endswith(".splat")
        if headless and (time.monotonic() - self._since < HEADLESS_SETTLE or _has_writer(stamp[0][0])):
            return None
        time.sleep(SETTLE)
        return stamp if stamp_of(self._path) == stamp else None


def _has_writer(file: str) -> bool:
    """Linux refuses a read lease on a file that is open for writing. It tells only the file's owner."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError), open(file, "rb") as reader:
            # A writer that opens it just now sends a signal, and the usual one would end the process.
            fcntl.fcntl(reader, fcntl.F_SETSIG, signal.SIGURG)
            try:
                fcntl.fcntl(reader, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
    return False
