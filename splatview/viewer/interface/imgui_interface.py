"""The interface on a canvas, drawn by Dear ImGui: where its regions go, and which events it takes.

It needs the `ui` extra.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import wgpu
from imgui_bundle import imgui
from wgpu.utils.imgui import ImguiRenderer, ImguiWgpuBackend

from .. import widgets
from ..controls import DOUBLE_CLICK_SECONDS, Event
from ..painter import Area
from ..session import Session
from ..theme import SIZES
from ..wgpu_painter import WgpuPainter
from ..widgets import Widget
from .description import Interface
from .imgui_style import CONTROL_HEIGHT, ROUNDING, apply_theme, rgba
from .imgui_widgets import GIZMO_SIZE, ScreenRect, WidgetDrawer

MARGIN = 12  # Logical pixels round whatever lies over the picture.
BAR_BUTTON_SIZE = 32
MAX_NOTICE_WIDTH = 640
DIALOG_WIDTH, WIDE_DIALOG_WIDTH = 380, 560
SETTLING_FRAMES = 2  # ImGui shows the effect of an event, and fits a window to its content, a frame late.
EVENTS = ("pointer_move", "pointer_down", "pointer_up", "double_click", "wheel", "key_down", "char")
# A field takes these keys, and Ctrl with these letters: select all, copy, paste, cut, redo and undo.
EDITING_KEYS = ImguiRenderer.KEY_MAP | {letter: getattr(imgui.Key, letter) for letter in "acvxyz"}
WINDOW_FLAGS = imgui.WindowFlags_.no_title_bar | imgui.WindowFlags_.no_resize | imgui.WindowFlags_.no_move


class ImguiInterface:
    """Draws an `Interface`. It takes only the events that are meant for it, so the rest cost it no frame."""

    def __init__(self, session: Session, interface: Interface) -> None:
        self._session = session
        self._interface = interface
        self._context = imgui.create_context()
        imgui.set_current_context(self._context)
        assert isinstance(session.painter, WgpuPainter)
        self._backend = ImguiWgpuBackend(session.renderer.device, session.painter.format)
        apply_theme()
        # Frames come at no steady rate, so nothing may depend on ImGui's clock. One click opens a number.
        io = self._backend.io
        io.config_drag_click_to_input_text = True
        io.config_input_text_cursor_blink = False
        io.mouse_double_click_time = 0

        self.drawer = WidgetDrawer(session.host.copy)
        self._regions: dict[str, Widget] = {}
        self._is_narrow: bool | None = None
        self._windows: list[ScreenRect] = []  # Those that take the pointer, as of the latest frame.
        self._layout: object = None
        self._frames_owed = SETTLING_FRAMES

        self._gesture = 0  # It counts the presses, so that one drag of a number is one edit.
        self._is_hovered = self._holds_pointer = self._ignores_press = False
        self._field_press: tuple[ScreenRect, float] | None = (
            None  # The field of the latest press, and its time.
        )
        # ImGui knows this only frames after the click or the key that changed it, and keys do not wait.
        self._is_typing = False
        session.canvas.add_event_handler(self._on_event, *EVENTS, order=-1)

    def close(self) -> None:
        imgui.destroy_context(self._context)

    def free_area(self) -> Area:
        """Return the part of the canvas that the bars and the sidebar leave for the picture."""
        canvas = self._session.canvas
        width, height = (max(side, 1) for side in canvas.get_physical_size())
        left, top, right, bottom = (round(side * canvas.get_pixel_ratio()) for side in self._free_place())
        left, top = min(left, width - 1), min(top, height - 1)
        return Area(left, top, max(min(right, width) - left, 1), max(min(bottom, height) - top, 1))

    def set_interface(self, regions: dict[str, Widget]) -> None:
        self._regions = regions

    def draw(self, render_pass: wgpu.GPURenderPassEncoder) -> None:
        """Draw the interface that was last set, and then act on the input that ImGui found in doing so."""
        imgui.set_current_context(self._context)
        canvas, io = self._session.canvas, self._backend.io
        io.display_size = canvas.get_logical_size()
        io.display_framebuffer_scale = (canvas.get_pixel_ratio(),) * 2
        had_events = len(self._context.input_events_queue) > 0
        self.drawer.begin_frame()
        self._windows = []
        imgui.new_frame()
        try:
            self._draw_regions(ScreenRect(0, 0, *canvas.get_logical_size()))
        finally:
            imgui.render()
        self._backend.render(imgui.get_draw_data(), render_pass)

        for id, value in self.drawer.inputs:
            self._interface.use(id, value, None if value is None else self._gesture)
        layout = self._windows, self.drawer.fields, self.drawer.sidebar_is_open
        if had_events or layout != self._layout:
            self._layout, self._frames_owed = layout, SETTLING_FRAMES
        if self._frames_owed:
            self._frames_owed -= 1
            self._session.refresh()
        else:
            self._is_typing = io.want_text_input

    def _free_place(self) -> ScreenRect:
        width, height = self._session.canvas.get_logical_size()
        if self._is_narrow != (width < SIZES["narrow"]):
            self._is_narrow = width < SIZES["narrow"]
            self.drawer.sidebar_is_open = not self._is_narrow
        sidebar_width = SIZES["sidebar"] if self.drawer.sidebar_is_open else 0
        timeline_height = SIZES["track"] * self._interface.timeline_rows()
        return ScreenRect(SIZES["rail"], SIZES["bar"], width - sidebar_width, height - timeline_height)

    def _draw_regions(self, canvas: ScreenRect) -> None:
        drawer, regions = self.drawer, self._regions
        dialogs = regions["dialog"].children
        free = self._free_place() if self._session.show_panel else canvas
        if self._session.show_panel:
            self._draw_bars(canvas, free)
            drawer.height = CONTROL_HEIGHT
            if drawer.sidebar_is_open:
                with self._window(
                    "sidebar", ScreenRect(free.right, free.top, canvas.right, canvas.bottom), "panel", (14, 8)
                ):
                    drawer.column(regions["sidebar"].children)
            corner = ScreenRect(free.right - MARGIN - GIZMO_SIZE, free.top + MARGIN, 0, 0)
            corner = corner._replace(right=corner.left + GIZMO_SIZE, bottom=corner.top + GIZMO_SIZE)
            with self._window("corner", corner, None, (0, 0)):
                drawer.column(regions["corner"].children)
        self._draw_notices(free)
        for dialog in dialogs:
            self._draw_dialog(dialog, canvas)

    def _draw_bars(self, canvas: ScreenRect, free: ScreenRect) -> None:
        drawer, regions = self.drawer, self._regions
        drawer.height = BAR_BUTTON_SIZE
        padding = (SIZES["bar"] - BAR_BUTTON_SIZE) / 2
        with self._window("top", canvas._replace(bottom=free.top), "bar", (14, padding)):
            shown = [
                item
                for item in regions["top"].children
                if not (self._is_narrow and item["style"] == "optional")
            ]
            drawer.line(shown, canvas.right - 22, 4, stretch=False)
        with self._window("rail", ScreenRect(0, free.top, free.left, canvas.bottom), "bar", (padding, 4)):
            imgui.push_style_var(imgui.StyleVar_.item_spacing, (0, 2))
            drawer.column(regions["rail"].children)
            imgui.pop_style_var()
        if regions["timeline"].children:
            drawer.height = SIZES["track"] - 8
            with self._window(
                "timeline", ScreenRect(free.left, free.bottom, free.right, canvas.bottom), "bar", (8, 4)
            ):
                drawer.column(regions["timeline"].children)

    def _draw_notices(self, free: ScreenRect) -> None:
        """Stack the notices upwards from the picture's bottom left corner."""
        bottom = free.bottom - MARGIN
        max_width = max(min(free.right - free.left - 2 * MARGIN - 24, MAX_NOTICE_WIDTH), 1)
        for index, notice in enumerate(reversed(self._regions["notices"].children)):
            imgui.set_next_window_pos((free.left + MARGIN, bottom), pivot=(0, 1))
            takes_pointer = notice.kind == "code"
            with self._window(f"notice {index}", None, "panel", (12, 8), takes_pointer=takes_pointer):
                self.drawer.draw(notice, min(self.drawer.natural_width(notice), max_width))
                bottom -= imgui.get_window_height() + 6

    def _draw_dialog(self, dialog: Widget, canvas: ScreenRect) -> None:
        with self._window("backdrop", canvas, "black", (0, 0), opacity=0.55):
            if imgui.invisible_button("backdrop", (max(canvas.right, 1), max(canvas.bottom, 1))):
                self.drawer.inputs.append((dialog.id, None))
        width = max(min(WIDE_DIALOG_WIDTH if dialog["wide"] else DIALOG_WIDTH, canvas.right - 2 * MARGIN), 1)
        imgui.set_next_window_pos(canvas.centre, pivot=(0.5, 0.5))
        imgui.set_next_window_size_constraints((width, 0), (width, max(canvas.bottom - 2 * MARGIN, 1)))
        with self._window(f"dialog {dialog.id}", None, "panel", (18, 14)):
            close = widgets.button(dialog.id, "Close", lambda: None, icon="close", icon_only=True)
            heading = widgets.row(widgets.text(dialog["label"], "title"), widgets.spacer(), close)
            self.drawer.column([heading, *dialog.children])

    @contextmanager
    def _window(
        self,
        name: str,
        place: ScreenRect | None,
        color: str | None,
        padding: tuple[float, float],
        *,
        opacity: float = 1,
        takes_pointer: bool = True,
    ) -> Iterator[None]:
        """Open an ImGui window at a place, or else one with round corners that fits its content."""
        flags = WINDOW_FLAGS
        if place:
            imgui.set_next_window_pos(place[:2])
            imgui.set_next_window_size((max(place.right - place.left, 1), max(place.bottom - place.top, 1)))
            flags |= 0 if name == "sidebar" else imgui.WindowFlags_.no_scrollbar
        else:
            flags |= imgui.WindowFlags_.always_auto_resize
        if name.startswith("notice"):  # A new message must not take the keyboard from a field.
            flags |= imgui.WindowFlags_.no_focus_on_appearing
        if not takes_pointer:
            flags |= imgui.WindowFlags_.no_inputs
        imgui.push_style_var(imgui.StyleVar_.window_padding, padding)
        imgui.push_style_var(imgui.StyleVar_.window_rounding, 0 if place else ROUNDING + 2)
        imgui.push_style_color(imgui.Col_.window_bg, rgba(color, opacity) if color else rgba("black", 0))
        imgui.begin(name, flags=flags)
        imgui.pop_style_color()
        imgui.pop_style_var(2)
        try:
            yield
            if takes_pointer:
                corner = imgui.get_window_pos()
                self._windows.append(ScreenRect(*corner, *(corner + imgui.get_window_size())))
        finally:
            imgui.end()

    def _on_event(self, event: Event) -> None:
        if len(event.get("touches", ())) > 1:
            return
        imgui.set_current_context(self._context)
        is_taken = self._take_pointer(event) if "x" in event else self._take_key(event)
        if is_taken:
            event["stop_propagation"] = True
            self._session.refresh()

    def _take_pointer(self, event: Event) -> bool:
        io, kind, x, y = self._backend.io, event["event_type"], event["x"], event["y"]
        if kind == "pointer_up" or (kind == "pointer_move" and event["buttons"]):
            is_over = self._holds_pointer  # A drag belongs to the side where it began.
        else:
            has_popup = imgui.is_popup_open("", imgui.PopupFlags_.any_popup)
            is_over = has_popup or any(window.holds(x, y) for window in self._windows)
        has_just_left = self._is_hovered and kind == "pointer_move" and not event["buttons"]
        self._is_hovered, is_taken = is_over, is_over or has_just_left
        if kind == "pointer_down":
            is_taken = self._holds_pointer = is_over or io.want_text_input  # A click elsewhere ends typing.
            self._note_press(x, y, event["time_stamp"])
        if not is_taken:
            return False
        io.add_mouse_pos_event(x, y)
        if kind == "wheel":
            io.add_mouse_wheel_event(0, -event["dy"] / 100)
        elif kind in ("pointer_down", "pointer_up") and 1 <= event["button"] <= 3 and not self._ignores_press:
            io.add_mouse_button_event(event["button"] - 1, kind == "pointer_down")
        return True

    def _note_press(self, x: float, y: float, time: float) -> None:
        """A double-click on a field counts as one click, or its second press would drop the selection."""
        field = next((place for place in self.drawer.fields if place.holds(x, y)), None)
        previous_field, previous_time = self._field_press or (None, -math.inf)
        self._ignores_press = field is not None and field == previous_field
        self._ignores_press &= time - previous_time <= DOUBLE_CLICK_SECONDS
        self._field_press = (field, time) if field and not self._ignores_press else None
        self._is_typing = field is not None
        self._gesture += 1

    def _take_key(self, event: Event) -> bool:
        io, session = self._backend.io, self._session
        if not (self._is_typing or session.save_form):
            return False
        if event["event_type"] == "char":
            # The letter that opened the dialog arrives before its field does.
            if self._is_typing or io.want_text_input:
                io.add_input_characters_utf8(event["data"] or "")
            return True
        if event["key"] in ("Enter", "Escape"):
            self._is_typing = False
        if event["key"] == "Escape" and session.save_form:
            return False
        name = session.keyboard.letter_at(event["key"].lower()) if len(event["key"]) == 1 else event["key"]
        if name in EDITING_KEYS and name not in ImguiRenderer.KEY_MAP_MOD:
            # Each key goes down and up at once with its modifiers, so that ImGui can never think one held.
            modifiers = [ImguiRenderer.KEY_MAP_MOD[modifier] for modifier in event["modifiers"]]
            for key in *modifiers, EDITING_KEYS[name]:
                io.add_key_event(key, True)
            for key in EDITING_KEYS[name], *modifiers:
                io.add_key_event(key, False)
        return True
