"""A canvas that is a widget in a notebook: the `notebook` extra."""

from typing import Any

from rendercanvas import anywidget

from .browser import clamped, read_text, resize_event


class NotebookCanvas(anywidget.AnywidgetRenderCanvas):
    _esm = anywidget.JS + read_text("browser.js")

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__(size=size)
        self._rfb_handle_msg(self, resize_event(*size), [])  # until a page tells its own

    def _rfb_handle_msg(self, widget: Any, content: dict[str, Any], buffers: Any) -> None:
        if content.get("type") == "resize":
            content = clamped(content)
            # A reloaded page begins with its size. It has no picture, and will confirm none sent to the old.
            self._rfb_frame_index = self._frame_feedback.get("index", 0)
            self.submit_event({"event_type": "pointer_leave", "disconnected": True})  # and its keys are up
            self._rfb_schedule_maybe_draw()
        super()._rfb_handle_msg(widget, content, buffers)
