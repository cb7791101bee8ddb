"""The files on show: opened, dropped on the window, or read again when a trainer rewrites them."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import io
from ..render import Instance, Renderer
from ..splats import Splats
from .messages import FAULTS, Messages, message_of

PathLike = str | os.PathLike[str]
Stamp = tuple[tuple[str, int, int], ...]  # the name, size and time of each file of a scene
OnOpen = Callable[[list[Path], list[Splats]], None]
Change = Callable[[], None]  # worked out on the reading thread, to be made on the viewer's

WATCH_INTERVAL = 0.5  # seconds between looks at the files
SETTLE = 0.2  # seconds for which a changed file must stay the same before it is read


def stamp_of(path: Path) -> Stamp:
    """What changes whenever the scene at this path does. It is empty while there is none."""
    try:
        file = io.resolve(path)
        parts = [file, *sorted(file.parent.glob("*.webp"))] if file.suffix == ".json" else [file]
        return tuple((str(part), (stat := part.stat()).st_size, stat.st_mtime_ns) for part in parts)
    except FAULTS:
        return ()


@dataclass
class Source:
    """A scene and where it came from."""

    name: str
    path: Path | None = None
    stamp: Stamp | None = None  # of the last attempt to read it
    splats: Splats | None = None  # until it is uploaded
    instance: Instance | None = None


def read_source(path: PathLike, load: Callable[[Path], Splats], *, wait: bool = False) -> Source:
    """Load a file. With wait, one that exists but cannot be read yet is left for the watcher."""
    file = Path(os.path.expanduser(path))
    source = Source(Path(os.path.abspath(file)).name, file, stamp_of(file))
    try:
        source.splats = load(file)
    except FAULTS:
        if not (wait and file.exists()):
            raise
        source.stamp = None
    return source


class SceneFiles:
    """Opening replaces what was opened before. Instances that the host added itself are left alone."""

    def __init__(self, renderer: Renderer, messages: Messages, redraw: Change, on_open: OnOpen) -> None:
        self.watch = False
        self.load: Callable[[Path], Splats] = io.load
        self.on_open = on_open
        self.sources: list[Source] = []
        self._renderer, self._messages, self._redraw = renderer, messages, redraw
        self._reader = ThreadPoolExecutor(1, "splatview-reader")
        self._jobs: list[Future[list[Change]]] = []
        self._next_look = 0.0

    def open(self, *paths: PathLike) -> None:
        """Show these files. A bad one raises, and the scene stays as it was."""
        self.show([read_source(path, self.load, wait=self.watch) for path in paths])

    def drop(self, paths: Sequence[PathLike]) -> None:
        """Show these files once they are read, in the background. A bad one gives a message."""

        def read() -> list[Change]:
            sources = [read_source(path, self.load) for path in paths]
            return [partial(self.show, sources), partial(self._messages.say, "")]

        self._messages.say(f"Loading {', '.join(Path(path).name for path in paths)}", seconds=3600)
        self._jobs.append(self._reader.submit(read))

    def show(self, sources: list[Source]) -> None:
        """Put scenes that are already read in place of the present ones, all or none."""
        scenes = [source.splats for source in sources if source.splats is not None]
        try:
            for source in sources:
                self._upload(source)
        except BaseException:
            self._remove(sources)
            raise
        self._remove(self.sources)
        self.sources = sources
        self.on_open([source.path for source in sources if source.path], scenes)
        self._redraw()

    def tend(self) -> None:
        """Take in what the reading thread has finished, and set it to look for changes."""
        while self._jobs and self._jobs[0].done():
            with self._messages.reporting_errors():
                for change in self._jobs.pop(0).result():
                    change()
        if self.watch and not self._jobs and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + WATCH_INTERVAL
            self._jobs.append(self._reader.submit(self._look, self.sources))

    def close(self) -> None:
        self._reader.shutdown(wait=False, cancel_futures=True)

    def _look(self, sources: list[Source]) -> list[Change]:
        changes: list[Change] = []
        for source in sources:
            if source.path is None or (stamp := stamp_of(source.path)) == source.stamp:
                continue
            time.sleep(SETTLE)
            if stamp_of(source.path) != stamp:
                continue
            try:
                change = partial(self._renew, source, self.load(source.path), stamp[0][0] if stamp else "")
            except FAULTS as error:
                change = partial(self._messages.report, f"Waiting for a whole file. {message_of(error)}")
            if stamp_of(source.path) == stamp:  # or else the writer was still at it
                source.stamp = stamp
                changes.append(change)
        return changes

    def _renew(self, source: Source, splats: Splats, file: str) -> None:
        first = not any(other.instance for other in self.sources)
        source.splats = splats
        self._upload(source)
        self._redraw()
        if first and source.path:
            self.on_open([source.path], [splats])
        self._messages.report(f"Loaded {file}: {len(splats):,} splats")

    def _upload(self, source: Source) -> None:
        splats, source.splats = source.splats, None
        if splats is None:
            return
        if source.instance and source.instance in self._renderer.instances:
            source.instance.update(splats)
        else:
            source.instance = self._renderer.add(splats)

    def _remove(self, sources: list[Source]) -> None:
        for source in sources:
            if source.instance and source.instance in self._renderer.instances:
                self._renderer.remove(source.instance)
