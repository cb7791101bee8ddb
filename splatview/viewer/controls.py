"""What the pointer, the fingers and the flight keys do."""

import math
import time
from typing import Any

import numpy as np

from ..camera import Matrix
from .commands import Commands
from .tools import Drag, hit_at
from .workspace import Workspace

Event = dict[str, Any]

FLIGHT = {"d": (1, 0, 0), "a": (-1, 0, 0), "e": (0, 1, 0), "q": (0, -1, 0), "w": (0, 0, 1), "s": (0, 0, -1)}
SHORTCUT_MODIFIERS = {"Control", "Alt", "Meta"}
LEFT = 1
ORBIT_TURN, LOOK_TURN = 1.2 * math.pi, 0.5 * math.pi  # radians for a drag of the canvas's height
ZOOM_RATE = 0.0015  # per wheel unit; a notch is about 100
PACES_A_SECOND, SHIFT_BOOST = 0.6, 4
TAP, LONGEST_STEP = 0.02, 0.25  # seconds of flight: for a press, and at most for one slow frame
CLICK_SLOP = 6  # logical pixels that a click may wander
# Seconds between two presses, as Windows and macOS have it. rendercanvas gives a window only 0.25, and a
# phone may report no double tap. A host's own double-click counts as well, however slow.
DOUBLE_CLICK = 0.5


class Controls:
    """Turns a canvas's events into moves of the view, edits and commands."""

    def __init__(self, viewer: Workspace, commands: Commands) -> None:
        self._viewer, self._navigation, self._commands = viewer, viewer.navigation, commands
        self._pointer: Matrix | None = None  # in physical pixels; set during a drag
        self._press = np.zeros(2), 0.0  # the latest: its place and time
        self._click: tuple[Matrix, float] | None = None  # the press before, if it was a click
        self._tool_drag: Drag | None = None
        self._fingers: dict[str, Matrix] = {}
        self._dragged = self._wandered = self._focused = self._fast = False
        self._held: set[str] = set()
        self._flown_until = 0.0
        for name in "pointer_down", "pointer_move", "pointer_up", "pointer_leave", "double_click", "wheel":
            viewer.canvas.add_event_handler(self._handle, name)
        viewer.canvas.add_event_handler(self._handle, "key_down", "key_up")

    def advance(self) -> bool:
        """Fly on to the present moment. True while the view is in motion and wants another frame."""
        if self._held:
            now = time.perf_counter()
            self._fly(self._held, min(now - self._flown_until, LONGEST_STEP))
            self._flown_until = now
        # The canvas forgets a request made just before a draw, which would halve a drag's frame rate.
        dragging, self._dragged = self._dragged and bool(self._pointer is not None or self._fingers), False
        return dragging or bool(self._held)

    def _handle(self, event: Event) -> None:
        if event["event_type"] in ("pointer_down", "key_down") and self._viewer.hints.text:
            self._viewer.hints.say("")
        with self._viewer.reporting_errors():
            if len(event.get("touches", ())) > 1:
                self._on_fingers(event["touches"])
            else:
                getattr(self, f"_on_{event['event_type']}")(event)

    def _pixel(self, event: Event) -> Matrix:
        return np.array([event["x"], event["y"]], np.float64) * self._viewer.canvas.get_pixel_ratio()

    def _near(self, pixel: Matrix, other: Matrix, slops: float = 1) -> bool:
        return math.dist(pixel, other) <= slops * CLICK_SLOP * self._viewer.canvas.get_pixel_ratio()

    def _pans(self, event: Event) -> bool:
        return LEFT not in event["buttons"] or ("Shift" in event["modifiers"] and not self._held)

    def _on_pointer_down(self, event: Event) -> None:
        viewer, pixel = self._viewer, self._pixel(event)
        self._pointer, self._press, self._fingers = pixel, (pixel, event["time_stamp"]), {}
        self._tool_drag, self._wandered, self._focused = None, False, False
        if viewer.tools.name and not self._pans(event):
            up, ratio = self._navigation.rig.up, viewer.canvas.get_pixel_ratio()
            self._tool_drag = viewer.tools.grab(viewer.camera, pixel, up, ratio)

    def _on_pointer_up(self, event: Event) -> None:
        # A browser holds moves back for a moment, so the release may be first with the last position.
        self._on_pointer_move({**event, "buttons": (event["button"],)})
        clicked = (
            self._pointer is not None and not (self._wandered or self._focused) and event["button"] == LEFT
        )
        before, self._click, self._fingers = self._click, self._press if clicked else None, {}
        if not event["buttons"]:
            self._pointer = None
        if not clicked:
            return
        pixel, moment = self._press
        if self._viewer.tools.name:
            self._viewer.tools.click(self._viewer.camera, pixel)
            self._viewer.refresh()
        if before and 0 <= moment - before[1] <= DOUBLE_CLICK and self._near(pixel, before[0], 2):
            self._on_double_click(event)

    def _on_pointer_leave(self, event: Event) -> None:
        if event.get("disconnected"):
            self._pointer = None
        if self._pointer is None:  # focus may go next, and a key's release with it
            self._held.clear()

    def _on_pointer_move(self, event: Event) -> None:
        if self._pointer is None or not event["buttons"]:
            return
        pixel, rig, size = self._pixel(event), self._navigation.rig, self._viewer.size
        drag = pixel - self._pointer
        self._wandered |= not self._near(pixel, self._press[0])
        if not drag.any() or (self._viewer.tools.name and not self._wandered):
            return
        self._pointer, self._dragged = pixel, True
        if self._tool_drag:
            self._tool_drag(pixel - self._press[0])
        elif self._pans(event):
            self._navigation.rig = rig.panned(drag[0], drag[1], size)
        elif self._commands.fly_mode:
            self._navigation.rig = rig.looked(*drag * LOOK_TURN / size[1])
        else:
            self._navigation.rig = rig.orbited(*drag * ORBIT_TURN / size[1])
        self._viewer.refresh()

    def _on_fingers(self, touches: dict[str, Event]) -> None:
        """The scene follows the fingers' middle, and grows as they spread."""
        before, self._fingers = self._fingers, {name: self._pixel(touch) for name, touch in touches.items()}
        self._pointer, self._dragged = None, True
        if before.keys() == self._fingers.keys():
            places = np.array([[before[name], place] for name, place in self._fingers.items()])
            middles = places.mean(axis=0)
            old, new = np.linalg.norm(places - middles, axis=2).mean(axis=0) + 1
            # A zoom is about the picture's centre. The fingers' own events may come in any order.
            was, now = middles - self._viewer.camera.K[:2, 2]
            dx, dy = now - was * new / old
            self._navigation.rig = self._navigation.rig.zoomed(old / new).panned(dx, dy, self._viewer.size)
            self._viewer.refresh()

    def _on_wheel(self, event: Event) -> None:
        self._navigation.rig = self._navigation.rig.zoomed(math.exp(np.clip(event["dy"] * ZOOM_RATE, -5, 5)))
        self._viewer.refresh()

    def _on_double_click(self, event: Event) -> None:
        viewer, self._click = self._viewer, None
        if self._focused or viewer.tools.name == "measure":  # the host may report it too
            return
        if hit := hit_at(viewer.renderer, viewer.camera, self._pixel(event)):
            self._navigation.rig = self._navigation.rig.focused(np.array(hit.position, dtype=np.float64))
            self._focused = True
            viewer.refresh()

    def _on_key_down(self, event: Event) -> None:
        key, modifiers = event["key"].lower(), {event["key"], *event["modifiers"]}
        self._fast = "Shift" in modifiers
        shift = "shift+" * self._fast
        if SHORTCUT_MODIFIERS & modifiers:
            self._held.clear()  # the shortcut may be the host's, and take the focus away
            if "Alt" not in modifiers:
                self._commands.run(f"control+{shift}{self._viewer.host.letter_of(key)}")
        elif key in FLIGHT:
            self.advance()
            self._held.add(key)
            self._flown_until = time.perf_counter()
            self._fly({key}, TAP)  # a press may be over before the next frame
            self._viewer.refresh()
        else:
            self._commands.run(shift + key)

    def _on_key_up(self, event: Event) -> None:
        key = event["key"].lower()
        self._fast = key != "shift" and "Shift" in event["modifiers"]
        self._held.discard(key)

    def _fly(self, keys: set[str], seconds: float) -> None:
        paces = seconds * PACES_A_SECOND * (SHIFT_BOOST if self._fast else 1)
        self._navigation.rig = self._navigation.rig.flown(
            *paces * np.sum([FLIGHT[key] for key in keys], axis=0)
        )
