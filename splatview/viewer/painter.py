"""What is common to both ways of drawing a frame: `wgpu_painter.py`, and `image_painter.py` with no driver.

A painter keeps the scene's picture, so that a message or a pointer over the panel costs no splats.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..camera import Camera
from ..render import Renderer, Stats
from ..render.method_choice import CPU
from .marks import Mark
from .text import Rows

TIMING_INTERVAL = 0.5  # Seconds. Timing a frame waits for the GPU, so the frames in between go untimed.
MAX_STATS_SHARE = 0.1  # Of the viewer's time, for the extra frames that measure the stages.
# While the view moves, the method "cpu" draws a smaller picture if a frame would take longer than this.
MAX_MOVING_FRAME_SECONDS = 0.05
SCALE_STEPS = 8  # Its sides shrink in eighths, so that few sizes of picture are ever made.
MIN_SCALE_STEPS = 2


class Area(NamedTuple):
    """A rectangle of the canvas, in physical pixels."""

    x: int
    y: int
    width: int
    height: int


class Look(NamedTuple):
    """The viewer's own settings that decide the scene's picture."""

    background: tuple[float, float, float]
    show: str


class Painter(ABC):
    """Decides when the splats are drawn again, and at what size.

    Attributes:
        frame_ms: The time that a recent frame's splats took, in milliseconds, once one has been timed.
        scale: The size of the scene's picture, as a share of its place on the canvas.
    """

    def __init__(self, renderer: Renderer, canvas: Any) -> None:
        self.frame_ms: float | None = None
        self.scale = 1.0
        self._renderer = renderer
        self._canvas = canvas
        self._scene_inputs: object = None  # All that the scene's picture was drawn from, but the instances.
        self._scene_grid: Mark | None = None
        self._settings: object = None
        self._moving_scale = 1.0
        self._stats = Stats()
        self._stats_are_stale = False
        self._next_timing = self._next_stats = 0.0

    def paint_scene(
        self,
        camera: Camera,
        look: Look,
        grid: Mark | None,
        *,
        instances_changed: bool,
        is_moving: bool = False,
    ) -> None:
        """Bring the scene's picture up to date. The grid goes behind the splats."""
        renderer = self._renderer
        settings = (
            renderer.method,
            renderer.depth_bits,
            renderer.order,
            renderer.max_sh_degree,
            renderer.budget,
        )
        if settings != self._settings:
            self._settings = settings
            self._next_timing = self._next_stats = 0.0
        inputs = camera, look, settings
        is_same = not instances_changed and inputs == self._scene_inputs and grid is self._scene_grid
        if is_same and (is_moving or self.scale == 1):
            return

        self._scene_inputs = None  # It stays so if the frame fails.
        is_on_cpu = renderer.method == CPU
        self.scale = self._moving_scale if is_moving and is_on_cpu else 1.0
        if self.scale < 1:
            camera = camera.resized(
                math.ceil(self.scale * camera.width), math.ceil(self.scale * camera.height)
            )
        is_timed = is_on_cpu or time.monotonic() >= self._next_timing
        seconds = self._draw_scene(camera, look, grid, is_timed=is_timed)
        if is_timed:
            self._note_time(seconds)
        self._scene_inputs, self._scene_grid, self._stats_are_stale = inputs, grid, True

    def bare_picture(self, camera: Camera, look: Look) -> NDArray[np.uint8]:
        """Draw the scene alone, and return its (H, W, 3) pixels."""
        self.paint_scene(camera, look, None, instances_changed=True)
        return self._scene_pixels()

    @property
    def stats_are_due(self) -> bool:
        """Whether `stats` would measure anew."""
        return self._stats_are_stale and time.monotonic() >= self._next_stats

    def stats(self) -> Stats:
        """Return the counts and the stage times of a recent frame."""
        if self.stats_are_due:
            start, self._stats_are_stale = time.monotonic(), False
            self._stats = self._renderer.stats()
            self._next_stats = start + max(TIMING_INTERVAL, (time.monotonic() - start) / MAX_STATS_SHARE)
        return self._stats

    @abstractmethod
    def present(
        self,
        area: Area,
        camera: Camera,
        marks: Sequence[Mark],
        rows: Rows,
        draw_interface: Callable[[Any], None] | None,
    ) -> None:
        """Put the scene's picture on an area of the canvas, and the marks, text and interface over it."""

    @abstractmethod
    def _draw_scene(self, camera: Camera, look: Look, grid: Mark | None, *, is_timed: bool) -> float:
        """Draw the scene's picture at the camera's size. If it is timed, return the seconds that it took."""

    @abstractmethod
    def _scene_pixels(self) -> NDArray[np.uint8]:
        """Return the scene's picture, (H, W, 3)."""

    def _note_time(self, seconds: float) -> None:
        is_first = self.frame_ms is None
        self.frame_ms = 1000 * seconds
        if is_first:  # Code is compiled during the first frame, so its time says nothing of the next.
            return
        self._next_timing = time.monotonic() + TIMING_INTERVAL
        # Part of a frame's time does not shrink with its size, so this takes a few frames to settle. A frame
        # at rest may lower the scale, but must not undo what the moving frames have found.
        fitting = self.scale * math.sqrt(MAX_MOVING_FRAME_SECONDS / max(seconds, 1e-6))
        if self.scale == 1 and fitting < 1:
            fitting = min(fitting, self._moving_scale)
        self._moving_scale = min(max(math.floor(fitting * SCALE_STEPS), MIN_SCALE_STEPS) / SCALE_STEPS, 1)
