"""A canvas whose picture and interface are shown by a web page. The server and the notebook share it.

The page is in `web/`. Both sides send JSON objects with a `type`.

To the page:
    update: The regions of the interface that changed, the title and the cursor. A new picture comes with it
        as JPEG bytes. The page answers with `confirm`, and a tab that has not is sent no more.
    download: A file's name, with its bytes.

From the page:
    hello: A tab has opened, or connected again, and has nothing yet.
    size, visibility: The picture's place on the page; whether the tab is in the foreground.
    layout: What the keys type, by their names on a US keyboard.
    widget: The user's input for a widget.
    pointer_down, key_down and so on: Events as rendercanvas defines them.
"""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

from rendercanvas.base import BaseRenderCanvas

from .hosts import HostListener
from .theme import COLORS, ICONS, SIZES
from .widgets import Widget

logger = logging.getLogger("splatview")

Message = dict[str, Any]

MAX_SIDE = 8192
MAX_PIXELS = 4096 * 4096  # A 5K display has 14.7 million.
MIN_PIXEL_RATIO, MAX_PIXEL_RATIO = 0.01, 8
MAX_UNCONFIRMED_UPDATES = 2
MAX_COORDINATE = 1e6
POINTER_EVENTS = ("pointer_down", "pointer_move", "pointer_up", "double_click", "wheel")
KEY_EVENTS = ("key_down", "key_up")
TAKES_CONTROL = ("pointer_down", "key_down", "wheel", "widget")


def web_file(name: str) -> str:
    return resources.files(__package__).joinpath("web", name).read_text("utf-8")


def page_script(transport: str) -> str:
    """Return the page's code as one module, which is what a notebook widget takes.

    `transport` is the file that connects it: "served.js" or "notebook.js".
    """
    theme = json.dumps({"colors": COLORS, "sizes": SIZES, "icons": ICONS}, separators=(",", ":"))
    files = [web_file(name) for name in ("widgets.js", "input.js", "app.js", transport)]
    return "\n".join([f"const THEME = {theme}", *files])


def limited_size(width: object, height: object, pixel_ratio: object) -> tuple[int, int, float]:
    """Return a page's size in physical pixels, and its pixel ratio, within the limits.

    A picture that is too large is drawn coarser, and the browser enlarges it.
    """
    across, down, ratio = (
        min(value, 1e9) if isinstance(value, int | float) and value > 0 else 1
        for value in (width, height, pixel_ratio)
    )
    shrink = min(1, MAX_SIDE / max(across, down), math.sqrt(MAX_PIXELS / max(across * down, 1)))
    ratio = min(max(ratio * shrink, MIN_PIXEL_RATIO), MAX_PIXEL_RATIO)
    return max(1, int(across * shrink)), max(1, int(down * shrink)), ratio


@dataclass(eq=False)
class Tab:
    """One connected page, and what it has been sent."""

    send: Callable[[Message, bytes | None], None]
    visible: bool = False
    size: tuple[int, int, float] | None = None
    keyboard_layout: dict[str, str] = field(default_factory=dict)
    unconfirmed: int = 0
    state: Message = field(default_factory=dict)
    picture: bytes | None = None

    @property
    def is_ready(self) -> bool:
        return self.visible and self.unconfirmed < MAX_UNCONFIRMED_UPDATES


class BrowserCanvas(BaseRenderCanvas):
    """A rendercanvas backend for any number of tabs.

    The visible tab that was opened or used last has the controls, and sets the picture's size. A frame is
    drawn when any visible tab is ready for it, so that one which is hidden or cut off holds up no other.
    """

    def __init__(self, size: tuple[int, int], **settings: Any) -> None:
        super().__init__(size=None, title=None, **settings)
        self.listener: HostListener | None = None
        self._tabs: list[Tab] = []  # The first has the controls.
        self._state: Message = {}
        self._picture: bytes | None = None
        self._frame_is_wanted = False
        self._size_info.set_physical_size(*limited_size(*size, 1))
        self._final_canvas_init()

    @property
    def keyboard_layout(self) -> dict[str, str]:
        """What each key types in the tab that has the controls, by its name on a US keyboard."""
        return self._tabs[0].keyboard_layout if self._tabs else {}

    def set_interface(self, regions: Mapping[str, Widget]) -> None:
        """Set the interface that goes with the frame that is being drawn. The viewer calls this.

        Args:
            regions: The widget of each region of the page.
        """
        self._state["regions"] = {name: region.as_json() for name, region in regions.items()}

    def _add_tab(self, tab: Tab) -> None:
        self._tabs.append(tab)

    def _remove_tab(self, tab: Tab) -> None:
        had_controls = self._tabs[0] is tab
        self._tabs.remove(tab)
        if had_controls:
            self._pass_controls_on()

    def _receive(self, tab: Tab, message: Any) -> None:
        """Act on a message from a page. One that makes no sense is logged and dropped."""
        if self.get_closed():
            return
        try:
            self._act_on(tab, message)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            logger.warning("Ignored a message from the page: %.200r", error)
        self._send_updates()
        if self._frame_is_wanted:
            self._rc_request_draw()

    def _act_on(self, tab: Tab, message: Message) -> None:
        kind = message["type"]
        if kind in TAKES_CONTROL and tab is not self._tabs[0]:
            self._give_controls(tab)
        has_controls = tab is self._tabs[0]

        if kind == "confirm":
            tab.unconfirmed = max(tab.unconfirmed - 1, 0)
        elif kind in ("hello", "visibility"):
            tab.visible = bool(message["visible"])
            if kind == "hello":
                tab.unconfirmed, tab.state, tab.picture = 0, {}, None
            if tab.visible:
                self._give_controls(tab)
            elif has_controls:
                self._pass_controls_on()
            if kind == "hello" and tab.visible and self.listener:
                self.listener.page_opened()
        elif kind == "size":
            tab.size = limited_size(message.get("width"), message.get("height"), message.get("ratio"))
            if has_controls:
                self._size_info.set_physical_size(*tab.size)
        elif kind == "layout":
            known = {str(position): str(typed) for position, typed in message["characters"].items()}
            for position in filter(lambda position: len(position) == 1, known):
                tab.keyboard_layout.pop(position, None)  # What was told last must come last.
                tab.keyboard_layout[position] = known[position]
        elif kind == "widget" and self.listener:
            self.listener.widget_used(str(message["id"]), message.get("value"), message.get("gesture"))
        elif has_controls and kind in POINTER_EVENTS + KEY_EVENTS:
            # Events are handled at once, or rendercanvas would merge the moves that make up a stroke.
            self.submit_event(_event_of(message))
            self._process_events()

    def _give_controls(self, tab: Tab) -> None:
        self._tabs.sort(key=lambda other: other is not tab)
        if tab.size:
            self._size_info.set_physical_size(*tab.size)
        self._release_input()

    def _pass_controls_on(self) -> None:
        successor = next((tab for tab in self._tabs if tab.visible), None)
        if successor:
            self._give_controls(successor)
        else:
            self._release_input()

    def _release_input(self) -> None:
        """Let go of the keys and the pointer, whose release the old tab will not send."""
        self.submit_event({"event_type": "pointer_leave", "disconnected": True})
        self._process_events()

    def _send_updates(self) -> None:
        """Send each tab that is ready whatever it lacks."""
        for tab in self._tabs:
            if not tab.is_ready:
                continue
            changes = _changes(tab.state, self._state)
            if "regions" in changes:
                changes["regions"] = _changes(tab.state.get("regions", {}), changes["regions"])
            picture = None if self._picture == tab.picture else self._picture
            if changes or picture:
                tab.state, tab.picture = dict(self._state), self._picture
                tab.unconfirmed += 1
                tab.send({"type": "update", **changes}, picture)

    def _draw_if_ready(self) -> None:
        if self._frame_is_wanted and any(tab.is_ready for tab in self._tabs):
            self._frame_is_wanted = False
            self._time_to_draw()

    # The methods below are those that rendercanvas asks of a backend.

    def _rc_get_present_info(self, present_methods: list[str]) -> Message | None:
        if "bitmap" not in present_methods:
            return None
        encoding = {"codec": "jpeg", "quality": 90, "subsampling": "444"}
        return {"method": "bitmap", "formats": ["rgba-u8"], "encoding": encoding}

    def _rc_request_draw(self) -> None:
        self._frame_is_wanted = True
        self._rc_canvas_group.get_loop().call_soon(self._draw_if_ready)

    def _rc_force_paint(self) -> None:
        """Do nothing, since a frame is sent as soon as it is presented."""

    def _rc_present_bitmap(self, *, data: Any, format: str, encoding: str, **more: Any) -> None:
        self._picture = bytes(data)
        self._send_updates()

    def _rc_set_title(self, title: str) -> None:
        self._state["title"] = title

    def _rc_set_cursor(self, cursor: str) -> None:
        self._state["cursor"] = cursor

    def _rc_set_logical_size(self, width: float, height: float) -> None:
        """Ask for a picture of this size. Only a notebook heeds it, because a page fills its tab."""
        self._state["size"] = [width, height]
        self._send_updates()


def _changes(old: Message, new: Message) -> Message:
    return {name: value for name, value in new.items() if old.get(name) != value}


def _event_of(message: Message) -> Message:
    """Return a page's input as a rendercanvas event, with every field checked."""
    kind = message["type"]
    event: Message = {"event_type": kind, "modifiers": tuple(map(str, message["modifiers"]))}
    if kind in KEY_EVENTS:
        return event | {"key": str(message["key"])}
    event |= _position_of(message) | {"time_stamp": float(message["time"])}
    event |= {"button": int(message["button"]), "buttons": tuple(map(int, message["buttons"]))}
    event["touches"] = {name: _position_of(touch) for name, touch in message.get("touches", {}).items()}
    if kind == "wheel":
        event |= {"dx": 0, "dy": _coordinate(message["dy"]), "pinch": bool(message["pinch"])}
    return event


def _position_of(message: Message) -> dict[str, float]:
    return {"x": _coordinate(message["x"]), "y": _coordinate(message["y"])}


def _coordinate(value: Any) -> float:
    if not abs(value) <= MAX_COORDINATE:
        raise ValueError(f"{value!r} is no coordinate")
    return float(value)
