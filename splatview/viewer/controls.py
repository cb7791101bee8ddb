"""What the pointer, the fingers and the flight keys do in the picture."""

import math
import time
from typing import Any, NamedTuple

import numpy as np

from ..camera import Matrix
from .commands import Commands
from .editing.tools import Drag, Press, hit_at
from .keyboard import FLIGHT_KEYS
from .session import Session

Event = dict[str, Any]  # As rendercanvas gives them.

LEFT_BUTTON, RIGHT_BUTTON, MIDDLE_BUTTON = 1, 2, 3
SHORTCUT_MODIFIERS = {"Control", "Alt", "Meta"}
# The radians that a drag over the picture's height turns the view.
ORBIT_TURN = 1.2 * math.pi
LOOK_TURN = 0.5 * math.pi
# The logarithm of the zoom, for each unit of a wheel event. A notch of a wheel is about 100 units. Browsers
# report a trackpad's pinch as a wheel, with 100 units for each factor of e between the fingers.
WHEEL_ZOOM_RATE = 0.0015
PINCH_ZOOM_RATE = 0.01
PACES_PER_SECOND = 0.6
SHIFT_BOOST = 4
TAP_SECONDS = 0.02  # A press flies this long at once, because it may be over before the next frame.
MAX_FLIGHT_STEP_SECONDS = 0.25  # A slow frame must not fly the camera out of the scene.
MAX_PAUSE_SECONDS = 0.2  # After a longer pause, the view is at rest.
MAX_CLICK_WANDER = 6  # In logical pixels.
# Windows and macOS allow this long between two presses. rendercanvas gives a window only 0.25 s, and a phone
# may report no double tap at all. A double-click that the canvas reports counts as well, however slow.
DOUBLE_CLICK_SECONDS = 0.5


class TimedPixel(NamedTuple):
    pixel: Matrix
    time: float


class Controls:
    """Turns a canvas's events into moves of the view, edits and commands.

    Pixels here are physical ones, counted from the corner of the picture.
    """

    def __init__(self, session: Session, commands: Commands) -> None:
        self._session = session
        self._navigation = session.navigation
        self._commands = commands

        self._press = TimedPixel(np.zeros(2), 0.0)
        self._previous_click: TimedPixel | None = None
        self._pointer: Matrix | None = None  # Where the pointer is, during a drag.
        self._tool_drag: Drag | None = None
        self._fingers: dict[str, Matrix] = {}
        self._wandered = False  # The press has moved too far to be a click.
        self._focused = False  # The press has already counted as a double-click.
        self._dragged_since_frame = False

        self._moved_at = -math.inf

        self._held_keys: set[str] = set()
        self._flies_fast = False
        self._flown_until = 0.0

        self._handlers = {
            "pointer_down": self._on_pointer_down,
            "pointer_move": self._on_pointer_move,
            "pointer_up": self._on_pointer_up,
            "pointer_leave": self._on_pointer_leave,
            "double_click": self._on_double_click,
            "wheel": self._on_wheel,
            "key_down": self._on_key_down,
            "key_up": self._on_key_up,
        }
        session.canvas.add_event_handler(self._handle, *self._handlers)

    def advance(self) -> bool:
        """Fly on to the present moment. Return whether the view is in motion, and needs another frame."""
        if self._held_keys:
            now = time.perf_counter()
            self._fly(self._held_keys, min(now - self._flown_until, MAX_FLIGHT_STEP_SECONDS))
            self._flown_until = now
        # The canvas forgets a request that is made just before a frame, which would halve a drag's rate.
        is_dragging = self._dragged_since_frame and (self._pointer is not None or bool(self._fingers))
        self._dragged_since_frame = False
        return is_dragging or bool(self._held_keys)

    @property
    def moved_lately(self) -> bool:
        """Whether the user is moving the view or an object, with at most a short pause."""
        return time.monotonic() - self._moved_at < MAX_PAUSE_SECONDS

    def _handle(self, event: Event) -> None:
        if event["event_type"] in ("pointer_down", "key_down") and self._session.hints.text:
            self._session.hints.say("")
        with self._session.reporting_errors():
            if len(event.get("touches", ())) > 1:
                self._on_fingers(event["touches"])
            else:
                self._handlers[event["event_type"]](event)

    @property
    def _pixel_ratio(self) -> float:
        return self._session.canvas.get_pixel_ratio()

    def _pixel(self, event: Event) -> Matrix:
        area = self._session.picture_area
        return np.array([event["x"], event["y"]], np.float64) * self._pixel_ratio - (area.x, area.y)

    def _logical_distance(self, pixel: Matrix, other: Matrix) -> float:
        return math.dist(pixel, other) / self._pixel_ratio

    def _pans(self, event: Event) -> bool:
        if self._session.tools.selects:  # The left button selects, so the right one takes over its work.
            buttons = event["buttons"]
            return MIDDLE_BUTTON in buttons or (RIGHT_BUTTON in buttons and "Shift" in event["modifiers"])
        # During a flight, Shift means speed.
        return LEFT_BUTTON not in event["buttons"] or ("Shift" in event["modifiers"] and not self._held_keys)

    def _on_pointer_down(self, event: Event) -> None:
        session, pixel = self._session, self._pixel(event)
        self._pointer, self._press = pixel, TimedPixel(pixel, event["time_stamp"])
        self._tool_drag, self._fingers = None, {}
        self._wandered = self._focused = False
        session.tools.cancel()
        if session.tools.name and LEFT_BUTTON in event["buttons"] and not self._pans(event):
            self._navigation.stop_easing()
            press = Press(
                session.camera, pixel, self._pixel_ratio, self._navigation.rig.up, event["modifiers"]
            )
            self._tool_drag = session.tools.grab(press)
            session.refresh()

    def _on_pointer_move(self, event: Event) -> None:
        session = self._session
        if session.tools.name == "brush":
            session.tools.pointer = self._pixel(event)
            session.refresh()
        if self._pointer is None or not event["buttons"]:
            return
        pixel = self._pixel(event)
        movement = pixel - self._pointer
        if self._logical_distance(pixel, self._press.pixel) > MAX_CLICK_WANDER:
            self._wandered = True
        if not movement.any() or (session.tools.name and not self._wandered):
            return
        self._pointer, self._dragged_since_frame = pixel, True
        self._moved_at = time.monotonic()
        rig, (dx, dy), height = self._navigation.rig, movement, session.size[1]
        if self._tool_drag:
            self._tool_drag(pixel)
        elif self._pans(event):
            self._navigation.rig = rig.panned(dx, dy, session.size)
        elif session.fly_mode:
            self._navigation.rig = rig.looked(dx * LOOK_TURN / height, dy * LOOK_TURN / height)
        else:
            self._navigation.rig = rig.orbited(dx * ORBIT_TURN / height, dy * ORBIT_TURN / height)
        session.refresh()

    def _on_pointer_up(self, event: Event) -> None:
        # A browser holds moves back for a moment, so the release may be the first to tell the last position.
        self._on_pointer_move({**event, "buttons": (event["button"],)})
        was_pressed = self._pointer is not None
        is_click = was_pressed and event["button"] == LEFT_BUTTON and not (self._wandered or self._focused)
        previous_click, self._previous_click = self._previous_click, self._press if is_click else None
        self._fingers = {}
        if not event["buttons"]:
            self._pointer = None
        if self._tool_drag:
            self._tool_drag = None
            self._session.refresh()
            self._session.tools.release()
        if not is_click:
            return
        self._on_click(self._press.pixel)
        if previous_click:
            is_soon = 0 <= self._press.time - previous_click.time <= DOUBLE_CLICK_SECONDS
            is_near = self._logical_distance(self._press.pixel, previous_click.pixel) <= 2 * MAX_CLICK_WANDER
            if is_soon and is_near:
                self._on_double_click(event)

    def _on_click(self, pixel: Matrix) -> None:
        session = self._session
        if session.tools.name:
            session.tools.click(session.camera, pixel)
            session.refresh()
        elif session.show_panel and session.show_cameras:
            view = session.guides.view_at(session.camera, pixel, self._pixel_ratio)
            if view is not None:
                with self._navigation.easing():
                    session.say(self._navigation.visit(view))

    def _on_double_click(self, event: Event) -> None:
        session, self._previous_click = self._session, None
        if self._focused:  # The canvas may report the same double-click too.
            return
        if session.tools.takes_points or session.tools.selects:  # For these tools, each click counts alone.
            return
        hit = hit_at(session.renderer, session.camera, self._pixel(event))
        if hit:
            with self._navigation.easing():
                self._navigation.rig = self._navigation.rig.focused(np.array(hit.position, dtype=np.float64))
            self._focused = True
            session.refresh()

    def _on_pointer_leave(self, event: Event) -> None:
        if event.get("disconnected"):
            self._pointer = None
            self._session.tools.cancel()
        if self._pointer is None:  # The focus may go next, and then no key's release would arrive.
            self._held_keys.clear()

    def _on_fingers(self, touches: dict[str, Event]) -> None:
        """Make the scene follow the middle of the fingers, and grow as they spread."""
        before = self._fingers
        self._fingers = {name: self._pixel(touch) for name, touch in touches.items()}
        self._pointer, self._dragged_since_frame = None, True
        self._session.tools.cancel()
        if before.keys() != self._fingers.keys():
            return
        self._moved_at = time.monotonic()
        places = np.array([[before[name], place] for name, place in self._fingers.items()])
        middles = places.mean(axis=0)
        old_spread, new_spread = np.linalg.norm(places - middles, axis=2).mean(axis=0) + 1
        # The zoom is about the picture's centre, and the pan makes up for what that does to the middle.
        old_middle, new_middle = middles - self._session.camera.K[:2, 2]
        dx, dy = new_middle - old_middle * new_spread / old_spread
        zoomed = self._navigation.rig.zoomed(old_spread / new_spread)
        self._navigation.rig = zoomed.panned(dx, dy, self._session.size)
        self._session.refresh()

    def _on_wheel(self, event: Event) -> None:
        self._moved_at = time.monotonic()
        rate = PINCH_ZOOM_RATE if event.get("pinch") else WHEEL_ZOOM_RATE
        self._navigation.rig = self._navigation.rig.zoomed(math.exp(np.clip(event["dy"] * rate, -5, 5)))
        self._session.refresh()

    def _on_key_down(self, event: Event) -> None:
        session, position = self._session, event["key"].lower()
        modifiers = {event["key"], *event["modifiers"]}
        self._flies_fast = "Shift" in modifiers
        shift = "shift+" if "Shift" in modifiers else ""
        session.keyboard.learn(session.host.keyboard_layout())
        if modifiers & SHORTCUT_MODIFIERS:
            self._held_keys.clear()  # The shortcut may be the system's, and take the focus away.
            if "Alt" not in modifiers:
                self._commands.run(f"control+{shift}{session.keyboard.letter_at(position)}")
        elif position in FLIGHT_KEYS:
            self.advance()
            self._held_keys.add(position)
            self._flown_until = time.perf_counter()
            self._fly({position}, TAP_SECONDS)
            session.refresh()
        elif command := session.keyboard.command_at(position, self._commands.keys):
            self._commands.run(shift + command)

    def _on_key_up(self, event: Event) -> None:
        position = event["key"].lower()
        self._flies_fast = position != "shift" and "Shift" in event["modifiers"]
        self._held_keys.discard(position)

    def _fly(self, keys: set[str], seconds: float) -> None:
        self._moved_at = time.monotonic()
        paces = seconds * PACES_PER_SECOND * (SHIFT_BOOST if self._flies_fast else 1)
        direction = np.sum([FLIGHT_KEYS[key] for key in keys], axis=0)
        self._navigation.rig = self._navigation.rig.flown(*(paces * direction))
