"""What the mouse and the keys do."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .workspace import Workspace

Event = dict[str, Any]

HELP = (
    ("Drag", "Orbit; in fly mode, look around"),
    ("Right, middle or Shift drag", "Pan"),
    ("Wheel", "Zoom"),
    ("Double-click", "Focus on that point"),
    ("W A S D", "Fly; faster with Shift"),
    ("Q E", "Fly down, up"),
    ("F", "Fly mode on or off"),
    ("Left Right", "Previous, next dataset camera"),
    ("R", "Reset the view"),
    ("U", "Cycle the up axis"),
    ("Z", "Show depth"),
    ("P", "Save a screenshot"),
    ("C", "Print the camera for splatview render"),
    ("M", "Show the panel"),
    ("H", "Show this help"),
    ("Esc", "Close the help, or else the window"),
)
FLIGHT = {"d": (1, 0, 0), "a": (-1, 0, 0), "e": (0, 1, 0), "q": (0, -1, 0), "w": (0, 0, 1), "s": (0, 0, -1)}
SHORTCUT_MODIFIERS = {"Control", "Alt", "Meta"}
LEFT = 1
ORBIT_TURN, LOOK_TURN = 1.2 * math.pi, 0.5 * math.pi  # radians for a drag of the canvas's height
ZOOM_RATE = 0.0015  # per wheel unit; a notch is about 100
PACES_A_SECOND, SHIFT_BOOST = 0.6, 4
TAP, LONGEST_STEP = 0.02, 0.25  # seconds of flight: for a press, and at most for one slow frame


class Controls:
    """Turns a canvas's events into moves of the view and calls to the viewer."""

    def __init__(self, viewer: Workspace) -> None:
        self._viewer, self._navigation = viewer, viewer.navigation
        self._fly_mode = False
        self._pointer: tuple[float, float] | None = None  # set during a drag
        self._dragged = False
        self._held: set[str] = set()
        self._fast = False
        self._flown_until = 0.0
        self._actions: dict[str, Callable[[], object]] = {
            "f": self._toggle_fly_mode,
            "arrowleft": lambda: self._step(-1),
            "arrowright": lambda: self._step(1),
            "r": viewer.reset_view,
            "u": lambda: viewer.say(f"Up is {viewer.navigation.cycle_up()}"),
            "z": lambda: self._toggle("show_depth"),
            "p": lambda: viewer.report(f"Saved {viewer.screenshot()}"),
            "c": self._print_camera,
            "m": lambda: self._toggle("show_panel"),
            **dict.fromkeys(("h", "?", "f1"), lambda: self._toggle("show_help")),
            "escape": self._escape,
        }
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
        dragging, self._dragged = self._dragged and self._pointer is not None, False
        return dragging or bool(self._held)

    def _handle(self, event: Event) -> None:
        with self._viewer.reporting_errors():
            getattr(self, f"_on_{event['event_type']}")(event)

    def _on_pointer_down(self, event: Event) -> None:
        self._pointer = event["x"], event["y"]

    def _on_pointer_up(self, event: Event) -> None:
        # A browser holds moves back for a moment, so the release may be first with the last position.
        self._on_pointer_move({**event, "buttons": (event["button"],)})
        if not event["buttons"]:
            self._pointer = None

    def _on_pointer_leave(self, event: Event) -> None:
        if self._pointer is None:  # focus may go next, and a key's release with it
            self._held.clear()

    def _on_pointer_move(self, event: Event) -> None:
        if self._pointer is None or not event["buttons"]:
            return
        canvas, rig = self._viewer.canvas, self._navigation.rig
        drag = np.subtract((event["x"], event["y"]), self._pointer)
        if not drag.any():
            return
        self._pointer, self._dragged = (event["x"], event["y"]), True
        if LEFT not in event["buttons"] or ("Shift" in event["modifiers"] and not self._held):
            dx, dy = drag * canvas.get_pixel_ratio()
            self._navigation.rig = rig.panned(dx, dy, self._viewer.size)
        elif self._fly_mode:
            self._navigation.rig = rig.looked(*drag * LOOK_TURN / canvas.get_logical_size()[1])
        else:
            self._navigation.rig = rig.orbited(*drag * ORBIT_TURN / canvas.get_logical_size()[1])
        self._viewer.refresh()

    def _on_wheel(self, event: Event) -> None:
        self._navigation.rig = self._navigation.rig.zoomed(math.exp(np.clip(event["dy"] * ZOOM_RATE, -5, 5)))
        self._viewer.refresh()

    def _on_double_click(self, event: Event) -> None:
        viewer = self._viewer
        x, y = (int(event[axis] * viewer.canvas.get_pixel_ratio()) for axis in "xy")
        camera = viewer.camera
        if 0 <= x < camera.width and 0 <= y < camera.height and (hit := viewer.renderer.pick(camera, x, y)):
            self._navigation.rig = self._navigation.rig.focused(np.array(hit.position, dtype=np.float64))
            viewer.refresh()

    def _on_key_down(self, event: Event) -> None:
        key = event["key"].lower()
        self._fast = key == "shift" or "Shift" in event["modifiers"]
        if SHORTCUT_MODIFIERS & {event["key"], *event["modifiers"]}:
            self._held.clear()  # the shortcut is the host's, and may take the focus away
        elif key in FLIGHT:
            self.advance()
            self._held.add(key)
            self._flown_until = time.perf_counter()
            self._fly({key}, TAP)  # a press may be over before the next frame
            self._viewer.refresh()
        elif action := self._actions.get("?" if key == "/" else key):  # glfw names keys without Shift
            action()
            self._viewer.refresh()

    def _on_key_up(self, event: Event) -> None:
        key = event["key"].lower()
        self._fast = key != "shift" and "Shift" in event["modifiers"]
        self._held.discard(key)

    def _fly(self, keys: set[str], seconds: float) -> None:
        paces = seconds * PACES_A_SECOND * (SHIFT_BOOST if self._fast else 1)
        self._navigation.rig = self._navigation.rig.flown(
            *paces * np.sum([FLIGHT[key] for key in keys], axis=0)
        )

    def _toggle(self, setting: str) -> None:
        setattr(self._viewer, setting, not getattr(self._viewer, setting))

    def _escape(self) -> None:
        if self._viewer.show_help:
            self._viewer.show_help = False
        elif self._viewer.host.closes_on_escape:
            self._viewer.close()

    def _toggle_fly_mode(self) -> None:
        self._fly_mode = not self._fly_mode
        self._viewer.say("Fly mode: drag to look, W A S D to move" if self._fly_mode else "Orbit mode")

    def _step(self, count: int) -> None:
        navigation = self._navigation
        self._viewer.say(navigation.step(count) if navigation.views else "There are no dataset cameras")

    def _print_camera(self) -> None:
        camera = self._viewer.camera
        flags = self._navigation.rig.flags(camera.width, camera.height)
        print(flags, flush=True)
        self._viewer.say(flags)
        (fx, _, cx), (_, fy, cy), _ = camera.K
        error = max(
            abs(cx - camera.width / 2), abs(cy - camera.height / 2), abs(fx / fy - 1) * camera.width / 2
        )
        if camera.projection != "perspective" or error > 0.5:
            self._viewer.report("The printed pose is exact, but options cannot express this camera's lens")
