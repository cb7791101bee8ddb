"""The settings panel, in Dear ImGui: the `ui` extra."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import wgpu
from imgui_bundle import imgui
from wgpu.utils.imgui import ImguiRenderer, ImguiWgpuBackend

from ..render import Instance, Stats
from .controls import Event
from .messages import FAULTS, printable
from .workspace import Workspace

WIDTH, MARGIN, LABEL_WIDTH = 300, 10, 92  # logical pixels
MOST_OBJECTS = 100
SETTLING_FRAMES = 2  # ImGui shows an event's effect a frame late
EDITING_KEYS = ImguiRenderer.KEY_MAP | ImguiRenderer.KEY_MAP_MOD
EVENTS = ("pointer_move", "pointer_down", "pointer_up", "double_click", "wheel", "key_down", "key_up", "char")


class Panel:
    """It takes only the events that are meant for it, so the rest cost no frame."""

    def __init__(self, viewer: Workspace) -> None:
        self._viewer, self._painter = viewer, viewer.painter
        self._context = imgui.create_context()
        imgui.set_current_context(self._context)
        self._backend = ImguiWgpuBackend(viewer.renderer.device, viewer.painter.format)
        self._backend.io.fonts.add_font_default_vector()  # the bitmap font is coarse on dense displays
        imgui.get_style().window_rounding = imgui.get_style().frame_rounding = 4
        self._box = 0.0, 0.0, 0.0, 0.0
        self._hovered = self._pressed = self._unfolded = False
        self._length = 0.0
        self._frames_owed = SETTLING_FRAMES
        viewer.canvas.add_event_handler(self._on_event, *EVENTS, order=-1)

    def tend(self) -> None:
        """Catch up with the last frame, so that the figures on show at rest are the true ones."""
        if self._viewer.show_panel and self._unfolded and self._painter.stats_due:
            self._viewer.refresh()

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
            self._unfolded = imgui.begin("Settings (M hides)", flags=flags)[0]
            if self._unfolded:
                self._objects()
                self._drawing()
                self._times()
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

    def _edited(self) -> None:
        self._painter.measure_soon()
        self._viewer.request_draw()

    def _on_event(self, event: Event) -> None:
        if not self._viewer.show_panel:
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

    def _objects(self) -> None:
        imgui.separator_text("Objects")
        names = {id(source.instance): source.name for source in self._viewer.files.sources}
        instances = self._viewer.renderer.instances
        for number, instance in enumerate(instances[:MOST_OBJECTS]):
            imgui.push_id(number)
            name = printable(names.get(id(instance)) or f"Object {number + 1}")
            toggled, visible = imgui.checkbox("##visible", instance.visible)
            if toggled:
                instance.visible = visible
                self._edited()
            imgui.same_line()
            imgui.text_wrapped(f"{name}, {len(instance.splats):,} splats")
            self._crop(instance)
            imgui.pop_id()
        if len(instances) > MOST_OBJECTS:
            imgui.text_disabled(f"and {len(instances) - MOST_OBJECTS:,} more")

    def _crop(self, instance: Instance) -> None:
        imgui.indent()
        toggled, cropped = imgui.checkbox("Crop box", instance.crop is not None)
        if toggled:
            instance.crop = self._extent(instance) if cropped else None
            self._edited()
        if instance.crop is not None:
            extent = self._extent(instance)
            box = np.array(instance.crop, dtype=np.float64)
            speed = float(np.ptp(extent, axis=0).max() or 1) / 300
            for axis, name in enumerate("xyz"):
                low, high = box[:, axis]
                moved, low, high = imgui.drag_float_range2(name, low, high, speed, format="%.4g")
                if moved and np.isfinite([low, high]).all():
                    box[:, axis] = sorted((low, high))
                    instance.crop = box
                    self._edited()
        imgui.unindent()

    @staticmethod
    def _extent(instance: Instance) -> Any:
        """The corners of a box that holds all but the floaters, in the object's own space."""
        means = instance.splats.means
        if not len(means):
            return np.array([[-1.0] * 3, [1.0] * 3])
        low, high = np.percentile(means[:: len(means) // 5000 + 1], [1, 99], axis=0)
        return np.array([low - (high - low) / 10, high + (high - low) / 10])

    def _drawing(self) -> None:
        viewer, renderer = self._viewer, self._viewer.renderer
        imgui.separator_text("Drawing")
        self._label("Background")
        imgui.set_next_item_width(-1)
        edited, colour = imgui.color_edit3("##background", list(viewer.background))
        if edited:
            viewer.background = tuple(np.clip(colour[:3], 0, 1).tolist())
        self._choice("Degree", renderer, "max_sh_degree", range(5))
        self._choice("Method", renderer, "method", ("quads", "tiles"))
        self._choice("Key width", renderer, "depth_bits", (16, 24, 32))
        viewer.show_depth = imgui.checkbox("Show depth", viewer.show_depth)[1]

    def _times(self) -> None:
        stats = Stats()
        with contextlib.suppress(*FAULTS):  # the frame itself has reported it
            stats = self._painter.stats()
        imgui.separator_text("Frame")
        rows = {"Visible": f"{stats.visible:,} splats"}
        for stage, ms in stats.stage_ms.items():
            rows[stage.capitalize()] = f"{ms:.2f} ms"
        for label, value in rows.items():
            self._label(label, framed=False)
            imgui.text(value)
        if stats.visible and not stats.stage_ms:
            imgui.text_disabled("This device does not time stages")

    def _choice(self, label: str, owner: object, setting: str, options: Sequence[object]) -> None:
        self._label(label)
        for option in options:
            if imgui.radio_button(f"{option}##{setting}", getattr(owner, setting) == option):
                with self._viewer.reporting_errors():
                    setattr(owner, setting, option)
            imgui.same_line()
        imgui.new_line()

    @staticmethod
    def _label(text: str, *, framed: bool = True) -> None:
        if framed:
            imgui.align_text_to_frame_padding()
        imgui.text(text)
        imgui.same_line(LABEL_WIDTH)
