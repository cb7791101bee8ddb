"""A flight through keyframes: made, previewed, and turned into the cameras of a film."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..camera import Camera
from ..errors import SplatviewError
from ..paths import interpolate
from .editing.history import Edits
from .marks import BLUE, YELLOW, Mark, frusta, polyline
from .navigation import Navigation
from .rig import fitted

FPS = 30
KEYFRAME_SUFFIX = "-keyframe"  # It ends the names of those frames, so that a saved path can be edited again.
LINE_STEPS = 12  # The segments between two keyframes, in the line that shows the path.


class CameraPath:
    """The keyframes of a flight, as `viewer.camera_path`. The viewer makes it.

    Args:
        navigation: The viewer's camera, which a preview moves.
        edits: The history that changes to the keyframes go into.
        present_view: A function that returns the view at the picture's size.

    Attributes:
        keyframes: The views that the flight passes, in order.
        seconds: The time between two keyframes.
        index: The keyframe that was last made or visited.
    """

    __slots__ = (
        "_cached_marks",
        "_edits",
        "_flight",
        "_flight_start",
        "_flown_camera",
        "_navigation",
        "_present_view",
        "_time",
        "index",
        "keyframes",
        "seconds",
    )

    def __init__(self, navigation: Navigation, edits: Edits, present_view: Callable[[], Camera]) -> None:
        self.keyframes: list[Camera] = []
        self.seconds = 2.0
        self.index = 0
        self._navigation = navigation
        self._edits = edits
        self._present_view = present_view
        self._flight: list[Camera] = []  # Every frame, during a preview.
        self._flight_start = 0.0
        self._flown_camera: Camera | None = None  # The view that a preview or a seek set last.
        self._time = 0.0
        self._cached_marks = lru_cache(1)(self._marks_of)

    def add(self) -> None:
        """Make the present view a keyframe, after the current one."""
        index = min(self.index + 1, len(self.keyframes))
        self._edit([*self.keyframes[:index], self._present_view(), *self.keyframes[index:]], index)

    def replace(self) -> None:
        """Put the present view in place of the current keyframe."""
        index = self._current_index()
        self._edit([*self.keyframes[:index], self._present_view(), *self.keyframes[index + 1 :]], index)

    def delete(self) -> None:
        """Delete the current keyframe."""
        index = self._current_index()
        self._edit([*self.keyframes[:index], *self.keyframes[index + 1 :]], max(index - 1, 0))

    def step(self, count: int) -> None:
        """Go to another keyframe. Steps past either end wrap round.

        Args:
            count: How many keyframes to go on, or back if it is negative.
        """
        self.index = (self._current_index() + count) % len(self.keyframes)
        self._navigation.camera = self.keyframes[self.index]

    def cameras(self) -> list[Camera]:
        """Return every frame of the flight, at 30 a second and at the picture's size.

        Raises:
            SplatviewError: There are fewer than two keyframes.
        """
        if len(self.keyframes) < 2:
            raise SplatviewError("A path needs two keyframes or more")
        view = self._present_view()
        near = min(key.near for key in self.keyframes)
        keyframes = [replace(fitted(key, view.width, view.height), near=near) for key in self.keyframes]
        leg_frames = max(1, round(FPS * self.seconds))
        frames = self._interpolated(keyframes, leg_frames)
        for index in range(0, len(frames), leg_frames):
            frames[index] = replace(frames[index], name=frames[index].name + KEYFRAME_SUFFIX)
        return frames

    def resume(self, cameras: Sequence[Camera]) -> None:
        """Take over the keyframes among these cameras, if they are a path that a viewer saved.

        Args:
            cameras: The cameras of a camera file.
        """
        keyframes = [camera for camera in cameras if KEYFRAME_SUFFIX in camera.name]
        if len(keyframes) > 1:
            self.keyframes, self.index = keyframes, 0
            self.seconds = (len(cameras) - 1) / (len(keyframes) - 1) / FPS

    @property
    def duration(self) -> float:
        """The length of the flight, in seconds."""
        return self.seconds * max(len(self.keyframes) - 1, 0)

    @property
    def time(self) -> float:
        """Where the view is on the flight, in seconds; once it has left, at the current keyframe."""
        on_flight = self._navigation.camera is self._flown_camera
        return min(self._time if on_flight else self.index * self.seconds, self.duration)

    def seek(self, seconds: float) -> None:
        """Go to a moment of the flight, and make the nearest keyframe the current one.

        Args:
            seconds: The time from the first keyframe.
        """
        self._flight = []
        self._go_to(self.cameras(), seconds)

    @property
    def previewing(self) -> bool:
        """Whether the view is flying the path. Moving the view ends the flight."""
        return bool(self._flight) and self._navigation.camera is self._flown_camera

    @previewing.setter
    def previewing(self, on: bool) -> None:
        self._flight = self.cameras() if on else []
        if on:
            self._flight_start = time.monotonic()
            self._go_to(self._flight, 0)

    def advance(self) -> None:
        """Move a preview on to the present moment."""
        if self.previewing:
            self._go_to(self._flight, time.monotonic() - self._flight_start)
            if self._flown_camera is self._flight[-1]:
                self._flight = []

    def marks(self) -> list[Mark]:
        """Return the lines that show the path and its keyframes, unless the view is on the flight."""
        if not self.keyframes or self._navigation.camera is self._flown_camera:
            return []
        # From a keyframe's own eye, its frustum would only be a line round the picture.
        eye = self._navigation.camera.position
        elsewhere = tuple(not np.array_equal(key.position, eye) for key in self.keyframes)
        return self._cached_marks(tuple(self.keyframes), self.index, elsewhere)

    def _edit(self, keyframes: list[Camera], index: int) -> None:
        self._edits.apply({(self, "keyframes"): keyframes, (self, "index"): index})

    def _go_to(self, frames: list[Camera], seconds: float) -> None:
        self._time = min(max(seconds, 0), self.duration)
        fraction = self._time / self.duration
        self._navigation.camera = self._flown_camera = frames[round(fraction * (len(frames) - 1))]
        self.index = round(fraction * (len(self.keyframes) - 1))

    def _current_index(self) -> int:
        if not self.keyframes:
            raise SplatviewError("There are no keyframes")
        return min(self.index, len(self.keyframes) - 1)

    def _interpolated(self, keyframes: Sequence[Camera], leg_frames: int) -> list[Camera]:
        up = self._navigation.latest_rig.up
        all_level = all(abs(key.view[0, :3] @ up) < 0.01 for key in keyframes)
        return interpolate(keyframes, leg_frames * (len(keyframes) - 1) + 1, up=up if all_level else None)

    def _marks_of(self, keyframes: tuple[Camera, ...], index: int, drawn: tuple[bool, ...]) -> list[Mark]:
        depth = self._navigation.latest_rig.radius / 8
        marks = [
            Mark(edges, YELLOW if number == index else BLUE)
            for number, edges in enumerate(frusta(keyframes, depth))
            if drawn[number]
        ]
        if len(keyframes) > 1:
            eyes = [camera.position for camera in self._interpolated(keyframes, LINE_STEPS)]
            marks.append(polyline(np.array(eyes), BLUE))
        return marks
