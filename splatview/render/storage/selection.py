"""When the levels that frames draw are chosen anew, and on which thread."""

import atexit
import functools
import math
import time
from concurrent.futures import Future
from threading import Event, Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera
from ...common.threads import ThreadPool
from ...errors import NoRoomError
from ...levels.visibility import MAX_RADIANS_NEAR_VIEW
from ..level_choice import LevelChoice, choose_levels
from ..settings import Optics
from .allowance import Allowance, check_fits
from .assignments import assign_slots
from .layout import Layout, SceneContents
from .live import LiveLevels, LiveView, next_live_levels
from .streamed_levels import DrawnRanges, StreamedLevels

# A moving view keeps its choice until it has turned this far, in radians, or moved as far for its distance.
MAX_VIEW_DRIFT = 0.05
# The fields of the instances' rows, besides the poses, that a choice depends on.
DECIDING_FIELDS = ("visible", "intrinsics", "crop_low", "crop_high")

STREAMING_THREAD = ThreadPool(1)  # It chooses, uploads and lays out for all renderers.
# A step and a frame that run side by side keep waiting for each other's GIL and locks. So a step starts only
# when the frame that asked for it is likely to be done: after this share of the time between two frames.
STEP_DELAY_SHARE = 0.25
MAX_STEP_DELAY_SECONDS = 0.004


@functools.cache
def _finish_streaming_at_exit() -> None:
    """Make the process wait for the step that is running. A driver may crash if it is unloaded under it."""
    atexit.register(lambda: STREAMING_THREAD.submit(lambda: None).result())


class LevelSelection:
    """Gives each frame its layout, for one list of instances and one budget.

    Args:
        contents: The instances' scenes.
        budget: The most splats in a view, or None.
        lock: To hold while the streamed levels are changed.

    Attributes:
        layout: The latest layout.
        loading: How many splats the latest view wants that have not arrived or are fading in. It is at least
            1 while a step is being worked out.
        is_limited: Whether the budget is too small for all splats, so that the layout depends on the view.
    """

    def __init__(self, contents: SceneContents, budget: int | None, lock: Lock) -> None:
        self.layout = Layout(contents)
        self.loading = 0
        self._contents = contents
        self._budget = math.inf if budget is None else budget
        self._lock = lock
        total = sum(len(scene.splats) for scene in contents.scenes)
        self.is_limited = bool(contents.streamed) and total > self._budget
        self._allowances: dict[bytes, Allowance] = {}  # It holds only that of the latest visible instances.
        self._batch_layouts: dict[Allowance, Layout] = {}  # It holds only that of the latest allowance.
        self._exact_key: object = None  # All that `layout` depends on, if a capture made it.
        self._live: LiveLevels | None = None
        self._next_live: Future[LiveLevels] | None = None
        self._step_is_awaited = Event()  # It cuts the delay of the next step short.
        self._poses = b""  # Those of the latest live frame.
        self._frame_seconds = -math.inf  # The clock's time at that frame.

    def _allowance(self, rows: NDArray[Any]) -> Allowance:
        is_visible = rows["visible"] != 0
        key = is_visible.tobytes()
        if key not in self._allowances:
            self._allowances = {key: Allowance.of(self._contents, self._budget, is_visible)}
        return self._allowances[key]

    def _describe(self, camera: Camera, rows: NDArray[Any]) -> tuple[object, bytes]:
        """Return all that a choice depends on but the poses, and then the poses if it depends on them."""
        if not self.is_limited:
            return rows["visible"].tobytes(), b""
        conditions = Optics.of(camera), [rows[name].tobytes() for name in DECIDING_FIELDS]
        return conditions, rows["to_camera"].tobytes()

    def batch_layout(self, rows: NDArray[Any]) -> Layout | None:
        """Return a layout with no levels that takes a capture's slots and shaders.

        It is None if some view may need more slots than that.
        """
        allowance = self._allowance(rows)
        if not allowance.fits_every_view:
            return None
        if allowance not in self._batch_layouts:
            self._batch_layouts = {allowance: self._lay_out_capture({}, 1, allowance)}
        return self._batch_layouts[allowance]

    def exact_layout(self, camera: Camera, rows: NDArray[Any]) -> Layout:
        """Return the layout for the views of a capture, once all that they want is loaded.

        rows is (views, instances). What a view draws depends neither on earlier frames nor on the others.
        """
        if not self.is_limited:
            rows = rows[:1]
        key = self._describe(camera, rows)
        if key == self._exact_key:
            return self.layout
        self._finish_step()
        self._exact_key = self._live = None
        self.loading = 0
        allowance = self._allowance(rows[0])
        if len(rows) > 1 and not allowance.fits_every_view:
            # The budget or the instances have changed since these views were put together.
            raise NoRoomError("The views need different numbers of slots, so they cannot share a frame")
        choices = choose_levels(self._contents.streamed, camera, rows, allowance.splats, skips_damage=False)
        with self._lock:
            for levels, choice in choices.items():
                levels.wait_for(choice.wanted)
                levels.zero_new_pages()
            layout = self._lay_out_capture(choices, len(rows), allowance)
        check_fits(self._contents.device, layout.slots)
        self.layout, self._exact_key = layout, key
        return layout

    def _lay_out_capture(
        self, choices: dict[StreamedLevels, LevelChoice], views: int, allowance: Allowance
    ) -> Layout:
        if self.is_limited and allowance.fits_every_view:
            # The number of slots affects rounding, so every view is padded to the same number.
            drawn, assignments = assign_slots(self._contents.plain_clusters, choices, views, allowance.slots)
            return Layout(self._contents, drawn, allowance.slots, assignments)
        # There is only one choice, which all views draw.
        drawn = [
            DrawnRanges.of_instances(levels, own.instances, own.wanted[0]) for levels, own in choices.items()
        ]
        return Layout(self._contents, drawn, allowance.slots)

    def live_layout(self, camera: Camera, rows: NDArray[Any]) -> Layout:
        """Return the layout for a host's frame, without waiting for anything to load.

        The frame takes the latest step that the streaming thread has finished, and asks it for another. Only
        if that step could leave holes, as after a jump of the camera, does the frame choose for itself.
        """
        view = LiveView(camera, rows, *self._describe(camera, rows))
        is_at_rest = view.poses == self._poses
        self._poses, self._exact_key = view.poses, None
        now = time.monotonic()
        interval, self._frame_seconds = now - self._frame_seconds, now
        if self._next_live is not None and self._next_live.done():
            self._finish_step()

        live = self._live
        drift = math.inf if live is None else live.drift_to(view)
        if live is None or drift > MAX_RADIANS_NEAR_VIEW or live.view.conditions != view.conditions:
            live, drift = self._choose_now(view), 0

        is_stale = drift > MAX_VIEW_DRIFT or (is_at_rest and view.poses != live.view.poses)
        if self._next_live is None and (live.loading or is_stale):
            self._start_step(view, live, now + min(STEP_DELAY_SHARE * interval, MAX_STEP_DELAY_SECONDS))
        self.layout, self.loading = live.layout, max(live.loading, int(self._next_live is not None))
        for levels in self._contents.streamed:
            levels.warn_of_damage()
        return live.layout

    def _start_step(self, view: LiveView, before: LiveLevels, start_seconds: float) -> None:
        """Ask the streaming thread to take a step, once the clock has reached start_seconds."""
        allowance = self._allowance(view.rows)
        with self._lock:
            for levels in self._contents.streamed:
                levels.zero_new_pages()
        self._step_is_awaited = is_awaited = Event()
        # The job holds the previous frame's layout, so that its buffers are freed outside this frame.
        previous_layouts = [self.layout]

        def step_later() -> LiveLevels:
            is_awaited.wait(start_seconds - time.monotonic())
            previous_layouts.clear()
            return self._step(allowance, view, before, uploads=True)

        _finish_streaming_at_exit()
        self._next_live = STREAMING_THREAD.submit(step_later)

    def _choose_now(self, view: LiveView) -> LiveLevels:
        """Take a step on this thread, which uploads nothing. After a jump there is nothing to fade from."""
        self._finish_step()
        before = self._live
        if before is not None:
            has_jumped = before.drift_to(view) > MAX_RADIANS_NEAR_VIEW
            if has_jumped or not np.array_equal(before.view.rows["visible"], view.rows["visible"]):
                before = None
        self._live = self._step(self._allowance(view.rows), view, before, uploads=False)
        return self._live

    def _finish_step(self) -> None:
        """Take the streaming thread's step, if it has one. It reads no file, so it is soon done."""
        step, self._next_live = self._next_live, None
        if step is not None:
            self._step_is_awaited.set()
            self._live = step.result()

    def _step(
        self, allowance: Allowance, view: LiveView, before: LiveLevels | None, uploads: bool
    ) -> LiveLevels:
        with self._lock:
            live = next_live_levels(self._contents, allowance, view, before, uploads)
        check_fits(self._contents.device, live.layout.slots)
        return live
