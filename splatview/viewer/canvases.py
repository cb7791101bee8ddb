"""Making the canvas of a viewer that was given none."""

import os
import sys
import warnings
from typing import Any

from ..errors import SplatviewError
from .hosts import WINDOW_SIZE, require_extra

NOTEBOOK_SIZE = (720, 480)
BACKEND_SETTINGS = ("RENDERCANVAS_FORCE_OFFSCREEN", "RENDERCANVAS_BACKEND")


class NoDisplayError(SplatviewError):
    """There is nowhere to open a window."""


def new_canvas(size: tuple[int, int] | None = None) -> Any:
    """Return a widget in a notebook, and otherwise a window.

    rendercanvas is not left to choose, because over SSH it would take the terminal.
    """
    if any(os.environ.get(name) for name in BACKEND_SETTINGS):
        from rendercanvas.auto import RenderCanvas

        return RenderCanvas(size=size or WINDOW_SIZE, title="splatview")
    if "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        require_extra("notebook", "the viewer in a notebook", "anywidget", "simplejpeg")
        from .notebook import NotebookCanvas

        return NotebookCanvas(size or NOTEBOOK_SIZE)
    try:
        import glfw

        with warnings.catch_warnings(action="error", category=glfw.GLFWError):
            glfw.init()
    except (ImportError, UserWarning) as error:
        raise NoDisplayError(
            "there is no display to open a window on. To view in a browser, use the command's --serve, "
            "or give the viewer a splatview.viewer.server.ServedCanvas()"
        ) from error
    from rendercanvas.glfw import GlfwRenderCanvas

    return GlfwRenderCanvas(size=size or WINDOW_SIZE, title="splatview")
