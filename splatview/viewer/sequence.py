"""Numbered files, played one after another."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from ..common.attributes import NoTypos
from ..io.scenes.detection import SUFFIXES
from ..levels import Scene, outline
from ..splats import ARRAYS

MOST_AHEAD, BYTES_AHEAD = 8, 1 << 30  # frames that are loaded before their turn, and their size


def in_order(paths: Iterable[Path]) -> list[Path]:
    """By name, with 9 before 10."""
    return sorted(paths, key=lambda path: re.sub("[0-9]+", lambda number: number[0].zfill(20), str(path)))


def numbered_scenes(folder: Path) -> list[Path]:
    """The folder's longest series of scene files whose names differ only in a number, or none."""
    series = defaultdict(list)
    for path in in_order(folder.iterdir()):
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
            series[re.sub("[0-9]+", "0", path.name)].append(path)
    return max((paths for paths in series.values() if len(paths) > 1), key=len, default=[])


class Player(NoTypos):
    """It loads ahead on threads. Where that cannot keep up, it slows down and skips nothing."""

    playing: bool
    fps: float
    count: int  # of frames; 0 while there is no sequence
    shown: int  # the frame on show, which follows index once that is loaded

    def __init__(self, read: Callable[[int], list[Scene]], show: Callable[[list[Scene]], None]) -> None:
        self._read, self._show = read, show
        self._threads = ThreadPoolExecutor(2, "splatview")
        self._loads: dict[int, Future[list[Scene]]] = {}
        self.fps = 30.0
        self.reset(0, [])

    def reset(self, count: int, first: list[Scene]) -> None:
        """Stand at the first of so many frames, which is on show already."""
        self._load([])
        self.count, self.shown, self.playing = count, 0, False
        self._index, self._due = 0, 0.0
        self._fit(first)

    @property
    def index(self) -> int:
        """The frame to show, from 0. It wraps round."""
        return self._index

    @index.setter
    def index(self, index: int) -> None:
        self._index = int(index) % max(self.count, 1)

    def step(self, count: int) -> None:
        self.index, self.playing = self.index + count, False

    @property
    def moving(self) -> bool:
        return self.count > 0 and (self.playing or self.shown != self.index)

    @property
    def status(self) -> str:
        advice = "" if self.playing else ". Space plays"
        return f"Frame {self.shown + 1} of {self.count}{advice}" if self.count else ""

    def advance(self) -> None:
        """Show the frame that is due, if it is loaded. A bad one raises, and is passed over."""
        if not self.count:
            return
        if self.playing and self.shown == self.index and (now := time.monotonic()) >= self._due:
            interval = 1 / max(self.fps, 0.01)
            self.index, self._due = self.index + 1, max(self._due + interval, now + interval / 2)
        self._load([(self.index + ahead) % self.count for ahead in range(self._ahead + 1)])
        if self.shown != self.index and (load := self._loads[self.index]).done():
            self.shown = self.index
            self._fit(load.result())
            self._show(load.result())

    def _fit(self, frame: list[Scene]) -> None:
        size = sum(getattr(outline(splats), name).nbytes for splats in frame for name in ARRAYS)
        self._ahead = min(max(BYTES_AHEAD // (size + 1), 1), MOST_AHEAD)

    def _load(self, wanted: list[int]) -> None:
        for index in self._loads.keys() - wanted:
            self._loads.pop(index).cancel()
        for index in wanted:
            if index not in self._loads:
                self._loads[index] = self._threads.submit(self._read, index)
