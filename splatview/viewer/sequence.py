"""Playing a sequence of numbered files, or a scene that moves."""

import time
from collections.abc import Callable
from concurrent.futures import Future

from ..common.threads import ThreadPool
from ..levels import Scene, sample_of
from ..splats import ARRAYS

# These limit the frames that are loaded before their turn.
MAX_FRAMES_AHEAD = 8
MAX_BYTES_AHEAD = 1 << 30
MIN_FPS = 0.01


class Player:
    """Plays a sequence. It loads ahead on threads; where that is too slow, it slows down and skips nothing.

    Args:
        read: A function that loads a frame's scenes, given its index. It runs on another thread.
        show: A function that puts those scenes in the renderer, once `shown` is that frame.

    Attributes:
        playing: Whether the sequence is playing. After setting it, call `Viewer.refresh`.
        fps: The frames in a second.
        count: The number of frames, or 0 while there is no sequence.
        span: The first and the last time of the moving scenes, which the frames share out evenly, or None.
        shown: The frame that is in the picture. It follows `index` once that frame has loaded.
    """

    __slots__ = (
        "_due",
        "_frames_ahead",
        "_index",
        "_loads",
        "_reached",
        "_read",
        "_show",
        "_threads",
        "count",
        "fps",
        "playing",
        "shown",
        "span",
    )

    def __init__(self, read: Callable[[int], list[Scene]], show: Callable[[list[Scene]], None]) -> None:
        self._read = read
        self._show = show
        self._threads = ThreadPool(2)
        self._loads: dict[int, Future[list[Scene]]] = {}
        self.fps = 30.0
        self.span: tuple[float, float] | None = None
        self.reset(0, [])

    def reset(self, count: int, first_frame: list[Scene], index: int = 0) -> None:
        """Start on a new sequence.

        Args:
            count: The number of frames, or 0 for no sequence.
            first_frame: The scenes that are already in the picture.
            index: The frame that they belong to.
        """
        self._keep_loading([])
        self.count = count
        self.playing = False
        self.shown = self._index = index
        self._reached = index  # This is `shown`, or else a frame that could not be read.
        self._due = 0.0
        self._limit_frames_ahead(first_frame)

    @property
    def index(self) -> int:
        """The frame to show, from 0. A value past either end wraps round."""
        return self._index

    @index.setter
    def index(self, index: int) -> None:
        self._index = int(index) % max(self.count, 1)

    def step(self, count: int) -> None:
        """Pause, and go to another frame.

        Args:
            count: How many frames to go on, or back if it is negative.
        """
        self.index += count
        self.playing = False

    @property
    def busy(self) -> bool:
        """Whether the player needs more calls of `advance`."""
        return self.count > 0 and (self.playing or self._reached != self.index)

    @property
    def time(self) -> float | None:
        """The moment of the moving scenes that is in the picture, or None if nothing moves."""
        if self.span is None or not self.count:
            return None
        first, last = self.span
        return min(first + (last - first) * self.shown / (self.count - 1), last)

    @property
    def status(self) -> str:
        """The frame that is in the picture, in words."""
        if self.time is not None:
            return f"Time {self.time:.4g}"
        return f"Frame {self.shown + 1} of {self.count}" if self.count else ""

    @property
    def problem(self) -> str:
        """A warning for as long as another frame stands in for one that could not be read."""
        if self._reached == self.shown:
            return ""
        return f"Frame {self._reached + 1} cannot be read, so this is frame {self.shown + 1}"

    def advance(self) -> None:
        """Show the frame that is due, if it has loaded. A bad frame raises once, and is passed over."""
        if not self.count:
            return
        now = time.monotonic()
        if self.playing and self._reached == self.index and now >= self._due:
            interval = 1 / max(self.fps, MIN_FPS)
            self.index += 1
            self._due = max(self._due + interval, now + interval / 2)
        self._keep_loading([(self.index + ahead) % self.count for ahead in range(self._frames_ahead + 1)])
        load = self._loads[self.index]
        if self._reached != self.index and load.done():
            self._reached = self.index
            scenes = load.result()
            self._limit_frames_ahead(scenes)
            previous, self.shown = self.shown, self.index
            try:
                self._show(scenes)
            except BaseException:
                self.shown = previous
                raise

    def _limit_frames_ahead(self, frame: list[Scene]) -> None:
        frame_bytes = sum(getattr(sample_of(scene), name).nbytes for scene in frame for name in ARRAYS)
        self._frames_ahead = min(max(MAX_BYTES_AHEAD // (frame_bytes + 1), 1), MAX_FRAMES_AHEAD)

    def _keep_loading(self, wanted: list[int]) -> None:
        """Start loading these frames, and forget all others."""
        for index in self._loads.keys() - wanted:
            self._loads.pop(index).cancel()
        for index in wanted:
            if index not in self._loads:
                self._loads[index] = self._threads.submit(self._read, index)
