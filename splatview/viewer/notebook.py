"""A canvas that is a widget in a notebook. It needs the `notebook` extra."""

from typing import Any

import anywidget
from rendercanvas.asyncio import loop
from rendercanvas.base import BaseCanvasGroup

from .browser import BrowserCanvas, Message, Tab, page_script, web_file


class NotebookCanvas(BrowserCanvas, anywidget.AnyWidget):
    """A widget whose picture has this size, or less where the notebook is narrower.

    Every message reaches all views of the widget, so together they count as one tab.
    """

    _rc_canvas_group = BaseCanvasGroup(loop)
    _esm = page_script("notebook.js")
    _css = web_file("style.css")

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__(size)
        self._tab = Tab(self._send_to_views)
        self._add_tab(self._tab)
        self.set_logical_size(*size)
        self.on_msg(lambda widget, message, buffers: self._receive(self._tab, message))

    def force_draw(self) -> None:
        """Draw and send a frame now, even though a kernel that is busy with a cell takes no messages."""
        self._tab.visible, self._tab.unconfirmed = True, 0
        super().force_draw()

    def _send_to_views(self, message: Message, data: bytes | None) -> None:
        buffers: list[Any] = [] if data is None else [data]
        self.send(message, buffers)

    def _rc_close(self) -> None:
        anywidget.AnyWidget.close(self)
