"""The bars, the sidebar and the dialogs, described once as the widgets of `viewer/widgets.py`.

The two `imgui_` modules draw that description on a canvas. `viewer/web/` draws it as HTML.
"""

from .description import Interface

__all__ = ["Interface"]
