"""The places where a viewer can live, and all that differs between them.

rendercanvas has no public way to reach a canvas's loop or window, or to take its events from another's
loop. Its private names are used only here, and in the canvases for browsers.
"""

from __future__ import annotations

import math
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import wgpu

from ..errors import SplatviewError

WINDOW_SIZE, NOTEBOOK_SIZE = (1280, 720), (720, 480)
USUAL_RATE = 60.0  # frames a second, where the display does not tell
CHORE_INTERVAL = 0.1  # seconds
BACKEND_SETTINGS = ("RENDERCANVAS_FORCE_OFFSCREEN", "RENDERCANVAS_BACKEND")
# What wgpu makes up for an adapter that reports nothing about a window, as with OpenGL.
NO_CAPABILITIES = {
    "usages": wgpu.TextureUsage.RENDER_ATTACHMENT,
    "formats": ["bgra8unorm-srgb", "bgra8unorm"],
    "alpha_modes": ["opaque"],
    "present_modes": ["fifo"],
}


class NoDisplayError(SplatviewError):
    """There is nowhere to open a window."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    try:
        for module in modules:
            import_module(module)
    except ImportError as error:
        advice = f"run pip install '.[{extra}]' in splatview's folder"
        raise SplatviewError(f"{purpose} needs the {extra} extra: {advice} ({error})") from error


def new_canvas(size: tuple[int, int] | None = None) -> Any:
    """A widget in a notebook, else a window. rendercanvas's own choice over SSH would be the terminal."""
    if any(map(os.environ.get, BACKEND_SETTINGS)):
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


def can_present(context: Any, adapter: Any) -> bool:
    """Whether the adapter reaches the canvas. To try one that does not would abort the process."""
    surface = context._wgpu_context  # None where frames go by way of main memory
    try:
        return surface is None or surface._get_capabilities_screen(adapter) != NO_CAPABILITIES
    except RuntimeError:
        return False


class Host:
    """Any rendercanvas canvas."""

    closes_on_escape = False
    greeting: str | None = None  # None: no hints, since the picture is part of someone else's program

    def __init__(self, canvas: Any) -> None:
        self.canvas = getattr(canvas, "_subwidget", canvas)  # Qt's and wx's top-level windows wrap theirs
        self.loop = self.canvas._rc_canvas_group.get_loop()  # None offscreen
        self.rate = self._display_rate() if self.loop else math.inf
        # A little ahead of the display, so that it is the wait for the display that paces the frames.
        self.canvas.set_update_mode("ondemand", max_fps=1.25 * self.rate)

    def _display_rate(self) -> float:
        return self.canvas.screen().refreshRate() if hasattr(self.canvas, "screen") else USUAL_RATE

    def connect(self, *, redraw: Callable[[], None], drop: Callable[[list[str]], None]) -> None:
        """Report what rendercanvas has no event for."""

    def repeat(self, chore: Callable[[], None]) -> None:
        """Have the canvas's loop do a chore several times a second, until the canvas closes."""

        def again() -> None:
            if not self.canvas.get_closed():
                self.loop.call_later(CHORE_INTERVAL, again)
                chore()

        if self.loop:
            self.loop.call_later(CHORE_INTERVAL, again)

    def run(self) -> None:
        if self.loop:
            self.loop.run()
        else:
            self.canvas.force_draw()

    def poll(self, due: Callable[[], bool]) -> None:
        """Take the waiting events, then draw if a frame is due."""
        self.canvas._process_events()
        if not self.canvas.get_closed() and due():
            self.canvas.force_draw()

    def letter_of(self, key: str) -> str:
        """What the keyboard's layout has on this key, for shortcuts such as Ctrl+Z."""
        return key

    def hand_over(self, path: Path) -> None:
        """Give the user a file that was just saved, if they sit at another machine."""


class WindowHost(Host):
    """A glfw window."""

    closes_on_escape = True
    greeting = "Drag to orbit, scroll to zoom, and press H for help."

    def _display_rate(self) -> float:
        import glfw

        return max(
            [USUAL_RATE, *(glfw.get_video_mode(monitor).refresh_rate for monitor in glfw.get_monitors())]
        )

    def connect(self, *, redraw: Callable[[], None], drop: Callable[[list[str]], None]) -> None:
        import glfw

        glfw.set_drop_callback(self.canvas._window, lambda _, paths: drop(paths))  # type: ignore[arg-type,misc]
        glfw.set_window_refresh_callback(self.canvas._window, lambda _: redraw())

    def letter_of(self, key: str) -> str:
        import glfw

        letter = (
            glfw.get_key_name(ord(key.upper()), 0)
            if len(key) == 1 and key.isascii() and key.isalpha()
            else None
        )
        return letter if letter and letter.isascii() else key

    def run(self) -> None:
        self.loop.call_soon(self._defer_interrupts)
        super().run()

    def _defer_interrupts(self) -> None:
        # On Ctrl+C rendercanvas destroys the window at once, which must not happen in mid-frame.
        on_main_thread = threading.current_thread() is threading.main_thread()
        if on_main_thread and callable(signal.getsignal(signal.SIGINT)):
            signal.signal(signal.SIGINT, lambda *_: self.loop.call_soon_threadsafe(self.loop.stop))


class NotebookHost(Host):
    """A widget in a notebook, whose kernel has a loop of its own."""

    greeting = ""  # browser.js gives each page its own

    def run(self) -> None:
        from IPython.display import display

        display(self.canvas)


class ServedHost(Host):
    """A page in a browser. The server's loop does the drawing, at the pace of the network."""

    greeting = ""

    def run(self) -> None:
        self.canvas.serve()

    def poll(self, due: Callable[[], bool]) -> None:
        self.canvas.serve_briefly()

    def hand_over(self, path: Path) -> None:
        self.canvas.offer(path)


def host_of(canvas: Any) -> Host:
    # By name, because importing a backend needs its toolkit.
    hosts = {
        "GlfwRenderCanvas": WindowHost,
        "AnywidgetRenderCanvas": NotebookHost,
        "ServedCanvas": ServedHost,
    }
    names = [kind.__name__ for kind in type(canvas).__mro__]
    if "BaseRenderCanvas" not in names:
        raise TypeError(f"canvas must be a rendercanvas canvas; got {names[0]}")
    return next((hosts[name] for name in names if name in hosts), Host)(canvas)
