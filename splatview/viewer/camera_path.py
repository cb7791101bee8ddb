"""A flight through keyframes: made, previewed, and turned into the cameras of a film."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..camera import Camera
from ..common.attributes import NoTypos
from ..errors import SplatviewError
from ..paths import interpolate
from .marks import BLUE, YELLOW, Mark, polyline
from .navigation import Navigation
from .rig import fitted

FPS = 30  # as `splatview render` has it
KEYFRAME = "-keyframe"  # ends the names of those frames, so that a saved path can be worked on again
LINE_STEPS = 12  # between two keyframes, in the line that shows the path


class CameraPath(NoTypos):
    keyframes: list[Camera]
    index: int  # of the keyframe that was last made or visited
    seconds: float  # between two keyframes

    def __init__(self, navigation: Navigation, view: Callable[[], Camera]) -> None:
        self.keyframes, self.index, self.seconds = [], 0, 2.0
        self._navigation, self._view = navigation, view
        self._flight: list[Camera] = []  # during a preview
        self._start = 0.0
        self._placed: Camera | None = None
        self._marks = lru_cache(1)(self._outline)

    def add(self) -> None:
        """Make the present view a keyframe, after the current one."""
        self.index = min(self.index + 1, len(self.keyframes))
        self.keyframes.insert(self.index, self._view())

    def replace(self) -> None:
        self.keyframes[self._current()] = self._view()

    def delete(self) -> None:
        del self.keyframes[self._current()]
        self.index = max(self.index - 1, 0)

    def step(self, count: int) -> None:
        """Go to the keyframe so many on."""
        self.index = (self._current() + count) % len(self.keyframes)
        self._navigation.camera = self.keyframes[self.index]

    def cameras(self) -> list[Camera]:
        """Every frame of the flight, at the view's size."""
        if len(self.keyframes) < 2:
            raise SplatviewError("A path needs two keyframes or more; K adds one")
        size, leg = (self._view().width, self._view().height), max(1, round(FPS * self.seconds))
        near = min(key.near for key in self.keyframes)
        frames = self._through([replace(fitted(key, *size), near=near) for key in self.keyframes], leg)
        frames[::leg] = [replace(frame, name=frame.name + KEYFRAME) for frame in frames[::leg]]
        return frames

    def resume(self, cameras: Sequence[Camera]) -> None:
        """Take up the keyframes, if these cameras are a saved path."""
        keyframes = [camera for camera in cameras if KEYFRAME in camera.name]
        if len(keyframes) > 1:
            self.keyframes, self.index = keyframes, 0
            self.seconds = (len(cameras) - 1) / (len(keyframes) - 1) / FPS

    @property
    def previewing(self) -> bool:
        """Whether the view is flying the path. Moving the view ends that."""
        return bool(self._flight) and self._navigation.camera is self._placed

    @previewing.setter
    def previewing(self, on: bool) -> None:
        self._flight, self._start = self.cameras() if on else [], time.monotonic()
        self._placed = self._navigation.camera

    def advance(self) -> None:
        if self.previewing:
            frame = min(int((time.monotonic() - self._start) * FPS), len(self._flight) - 1)
            self._navigation.camera = self._placed = self._flight[frame]
            if frame == len(self._flight) - 1:
                self._flight, self.index = [], len(self.keyframes) - 1

    def marks(self) -> list[Mark]:
        return (
            self._marks(tuple(self.keyframes), self.index) if self.keyframes and not self.previewing else []
        )

    def _current(self) -> int:
        if not self.keyframes:
            raise SplatviewError("There are no keyframes; K adds one")
        return min(self.index, len(self.keyframes) - 1)

    def _through(self, keyframes: Sequence[Camera], leg: int) -> list[Camera]:
        up = self._navigation.rig.up
        level = all(abs(key.view[0, :3] @ up) < 0.01 for key in keyframes)
        return interpolate(keyframes, leg * (len(keyframes) - 1) + 1, up=up if level else None)

    def _outline(self, keyframes: tuple[Camera, ...], index: int) -> list[Mark]:
        marks, depth = [], self._navigation.rig.radius / 8
        if len(keyframes) > 1:
            marks.append(polyline(np.array([c.position for c in self._through(keyframes, LINE_STEPS)]), BLUE))
        for number, key in enumerate(keyframes):
            a, b, c, d = key.unproject(
                key.width * np.array([0, 1, 1, 0]), key.height * np.array([0, 0, 1, 1]), depth
            )
            eye = key.position
            marks.append(
                polyline(np.array([a, b, c, d, a, eye, b, c, eye, d]), YELLOW if number == index else BLUE)
            )
        return marks
