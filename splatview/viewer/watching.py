"""Telling when a scene file has changed, and when its writer has finished."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from .. import io
from .messages import EXPECTED_ERRORS

Stamp = tuple[tuple[str, int, int], ...]  # The name, size and modification time of each file of a scene.

SETTLE_SECONDS = 0.2  # A changed file must stay the same for this long before it is read.
# A .splat has no header, so any whole number of rows is a valid scene. It must stay the same for longer.
HEADERLESS_SETTLE_SECONDS = 2.0


def stamp_of(path: Path) -> Stamp:
    """Return a value that changes whenever the scene at this path does. It is empty while there is none."""
    try:
        files = [io.resolve(path)]
        if files[0].suffix == ".json":  # An unzipped SOG keeps its data in images beside the JSON.
            files += sorted(files[0].parent.glob("*.webp"))
        statuses = {str(file): file.stat() for file in files}
    except EXPECTED_ERRORS:
        return ()
    return tuple((name, status.st_size, status.st_mtime_ns) for name, status in statuses.items())


class Watch:
    """Follows one path. Its methods may sleep, so they belong on a background thread."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._last_seen = stamp_of(path)
        self._last_change = time.monotonic()
        self.last_read: Stamp | None = self._last_seen
        self.is_paused = False

    def finished_change(self) -> Stamp | None:
        """Return the stamp, if the scene has changed since it was read and its writer seems to be done."""
        stamp = stamp_of(self._path)
        if stamp != self._last_seen:
            self._last_seen, self._last_change = stamp, time.monotonic()
        if stamp == self.last_read or self.is_paused:
            return None
        file = stamp[0][0] if stamp else ""
        if file.lower().endswith(".splat"):
            changed_lately = time.monotonic() - self._last_change < HEADERLESS_SETTLE_SECONDS
            if changed_lately or _has_writer(file):
                return None
        time.sleep(SETTLE_SECONDS)
        return stamp if stamp_of(self._path) == stamp else None


def _has_writer(file: str) -> bool:
    """Return whether a process has the file open for writing, where that can be told.

    Linux refuses a read lease on such a file. Only the file's owner may ask for one.
    """
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError), open(file, "rb") as reader:
            # A writer that opens the file just now causes a signal, and the usual one would end the process.
            fcntl.fcntl(reader, fcntl.F_SETSIG, signal.SIGURG)
            try:
                fcntl.fcntl(reader, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
    return False
