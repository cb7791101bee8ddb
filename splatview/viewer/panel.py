"""The panel's window and its input, in Dear ImGui: the `ui` extra."""

import wgpu
from imgui_bundle import imgui
from wgpu.utils.imgui import ImguiRenderer, ImguiWgpuBackend

from .commands import Commands
from .controls import Event
from .panel_sections import Sections
from .workspace import Workspace

WIDTH, MARGIN = 300, 10  # logical pixels
NARROW = 500  # a canvas of which the panel would cover most, so it starts folded
SETTLING_FRAMES = 2  # ImGui shows an event's effect a frame late
EDITING_KEYS = ImguiRenderer.KEY_MAP | ImguiRenderer.KEY_MAP_MOD
EVENTS = ("pointer_move", "pointer_down", "pointer_up", "double_click", "wheel", "key_down", "key_up", "char")


class Panel:
    """It takes only the events that are meant for it, so the rest cost no frame."""

    def __init__(self, viewer: Workspace, commands: Commands) -> None:
        self._viewer, self._sections = viewer, Sections(viewer, commands)
        self._context = imgui.create_context()
        imgui.set_current_context(self._context)
        self._backend = ImguiWgpuBackend(viewer.renderer.device, viewer.painter.format)
        self._backend.io.fonts.add_font_default_vector()  # the bitmap font is coarse on dense displays
        self._backend.io.mouse_double_click_time = 0.45  # ImGui refuses half a second
        imgui.get_style().window_rounding = imgui.get_style().frame_rounding = 4
        self._box = 0.0, 0.0, 0.0, 0.0
        self._hovered = self._pressed = self._unfolded = self._narrow = False
        self._length = 0.0
        self._frames_owed = SETTLING_FRAMES
        viewer.canvas.add_event_handler(self._on_event, *EVENTS, order=-1)

    def tend(self) -> None:
        """Catch up with the last frame, so that the figures on show at rest are the true ones."""
        viewer = self._viewer
        if viewer.show_panel and self._unfolded and self._sections.shows_times and viewer.painter.stats_due:
            viewer.refresh()

    def close(self) -> None:
        imgui.destroy_context(self._context)

    def draw(self, render_pass: wgpu.GPURenderPassEncoder) -> None:
        imgui.set_current_context(self._context)
        canvas, io = self._viewer.canvas, self._backend.io
        width, height = io.display_size = canvas.get_logical_size()
        io.display_framebuffer_scale = (canvas.get_pixel_ratio(),) * 2
        imgui.new_frame()
        imgui.set_next_window_pos((width - MARGIN, MARGIN), pivot=(1, 0))
        imgui.set_next_window_size_constraints((WIDTH, 0), (WIDTH, max(height - 2 * MARGIN, 1)))
        flags = imgui.WindowFlags_.always_auto_resize | imgui.WindowFlags_.no_move
        try:
            imgui.begin("panel", flags=flags | imgui.WindowFlags_.no_title_bar)
            if self._narrow != (width < NARROW):
                self._narrow = width < NARROW
                imgui.set_next_item_open(not self._narrow)
            # A title bar folds only by its arrow, which is too small for a finger.
            self._unfolded = imgui.collapsing_header("Menu (M hides)", imgui.TreeNodeFlags_.default_open)
            if self._unfolded:
                self._sections.draw()
            if self._length != imgui.get_cursor_pos_y():  # the window fits its content a frame late
                self._length = imgui.get_cursor_pos_y()
                self._wake()
            self._box = (*imgui.get_window_pos(), *(imgui.get_window_pos() + imgui.get_window_size()))
        finally:
            imgui.end()
            imgui.render()
        self._backend.render(imgui.get_draw_data(), render_pass)
        if self._frames_owed or len(self._context.input_events_queue):
            self._frames_owed = max(0, self._frames_owed - 1)
            self._viewer.refresh()

    def _wake(self) -> None:
        self._frames_owed = SETTLING_FRAMES
        self._viewer.refresh()

    def _on_event(self, event: Event) -> None:
        if not self._viewer.show_panel or len(event.get("touches", ())) > 1:
            return
        imgui.set_current_context(self._context)
        if self._take_pointer(event) if "x" in event else self._take_key(event):
            event["stop_propagation"] = True
            self._wake()

    def _take_pointer(self, event: Event) -> bool:
        io, kind, (left, top, right, bottom) = self._backend.io, event["event_type"], self._box
        # A drag belongs to the side where it began.
        if kind in ("pointer_move", "pointer_up") and (event["buttons"] or kind == "pointer_up"):
            over = self._pressed
        else:
            popup = imgui.is_popup_open("", imgui.PopupFlags_.any_popup)
            over = popup or (left <= event["x"] < right and top <= event["y"] < bottom)
        taken = over or (self._hovered and kind == "pointer_move" and not event["buttons"])
        self._hovered = over
        if kind == "pointer_down":
            taken = self._pressed = over or io.want_text_input  # a click elsewhere ends typing
            self._sections.gesture = object()
        if taken:
            io.add_mouse_pos_event(event["x"], event["y"])
            if kind == "wheel":
                io.add_mouse_wheel_event(0, -event["dy"] / 100)
            elif kind in ("pointer_down", "pointer_up") and 1 <= event["button"] <= 3:
                io.add_mouse_button_event(event["button"] - 1, kind == "pointer_down")
        return taken

    def _take_key(self, event: Event) -> bool:
        io, kind = self._backend.io, event["event_type"]
        if kind == "char":
            if io.want_text_input:
                io.add_input_characters_utf8(event["data"] or "")
        else:
            keys = EDITING_KEYS if io.want_text_input or kind == "key_up" else ImguiRenderer.KEY_MAP_MOD
            if event["key"] in keys:
                io.add_key_event(keys[event["key"]], kind == "key_down")
        return io.want_text_input and kind != "key_up"  # the controls may be waiting for a release
