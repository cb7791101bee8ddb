"""The places where a viewer can live, and all that differs between them.

rendercanvas has no public way to reach a canvas's loop or window, or to take its events from another
program's loop. Its private names are used only here, and in the canvases for browsers.
"""

from __future__ import annotations

import math
import signal
import string
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import wgpu

from ..errors import SplatviewError

WINDOW_SIZE = (1280, 720)
DEFAULT_REFRESH_RATE = 60.0  # Frames in a second, where the display does not tell.
TICK_SECONDS = 0.1
# wgpu makes these up for an adapter that reports nothing about a window, as with OpenGL.
NO_CAPABILITIES = {
    "usages": wgpu.TextureUsage.RENDER_ATTACHMENT,
    "formats": ["bgra8unorm-srgb", "bgra8unorm"],
    "alpha_modes": ["opaque"],
    "present_modes": ["fifo"],
}


class HostListener(NamedTuple):
    """The viewer's functions for what rendercanvas has no event for."""

    exposed: Callable[[], None]  # A part of the window was uncovered.
    files_dropped: Callable[[list[str]], None]
    page_opened: Callable[[], None]
    widget_used: Callable[[str, Any, Any], None]  # It takes the widget's id, the input and a gesture's name.


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Import some modules, or else raise an error that names the extra to install."""
    try:
        for module in modules:
            import_module(module)
    except ImportError as error:
        advice = f"run pip install '.[{extra}]' in splatview's folder"
        raise SplatviewError(f"{purpose} needs the {extra} extra: {advice} ({error})") from error


def can_present(context: Any, adapter: Any) -> bool:
    """Return whether an adapter can draw to a canvas. To try one that cannot would abort the process."""
    surface = context._wgpu_context  # It is None where frames travel through main memory.
    try:
        return surface is None or surface._get_capabilities_screen(adapter) != NO_CAPABILITIES
    except RuntimeError:
        return False


class CanvasHost:
    """The host of any rendercanvas canvas, such as a Qt widget or an offscreen one."""

    closes_on_escape = False
    draws_html = False  # Otherwise the interface is drawn on the canvas, by Dear ImGui.
    has_device = True  # Dear ImGui draws with wgpu.
    greets = False  # A picture that is part of someone else's program gives no hints.
    copy: Callable[[str], None] | None = None  # It puts text on the clipboard, where that can be done.

    def __init__(self, canvas: Any) -> None:
        self.canvas = getattr(canvas, "_subwidget", canvas)  # Qt's and wx's top-level windows wrap theirs.
        self.loop = self.canvas._rc_canvas_group.get_loop()  # An offscreen canvas has none.
        self.draws_by_itself = self.loop is not None
        self.refresh_rate = self._display_rate() if self.loop else math.inf
        # The limit is a little above the display's rate, so that the wait for the display paces the frames.
        self.canvas.set_update_mode("ondemand", max_fps=1.25 * self.refresh_rate)

    def _display_rate(self) -> float:
        is_qt = hasattr(self.canvas, "screen")
        return self.canvas.screen().refreshRate() if is_qt else DEFAULT_REFRESH_RATE

    def require_interface(self) -> None:
        """Raise an error that says what to install, unless the panel and the dialogs can be drawn."""
        if not (self.draws_html or self.has_device):
            raise SplatviewError("the panel needs a graphics driver, except in a browser or a notebook")
        if not self.draws_html:
            require_extra("ui", "the panel", "imgui_bundle")

    @property
    def has_interface(self) -> bool:
        try:
            self.require_interface()
        except SplatviewError:
            return False
        return True

    def connect(self, listener: HostListener) -> None:
        """Start to report what rendercanvas has no event for."""

    def repeat(self, tick: Callable[[], None]) -> None:
        """Have the canvas's loop call a function several times a second, until the canvas closes."""

        def tick_and_repeat() -> None:
            if not self.canvas.get_closed():
                self.loop.call_later(TICK_SECONDS, tick_and_repeat)
                tick()

        if self.loop:
            self.loop.call_later(TICK_SECONDS, tick_and_repeat)

    def run(self) -> None:
        """Show the canvas until it is closed, where that is up to the viewer."""
        if self.loop:
            self.loop.run()
        else:
            self.canvas.force_draw()

    def poll(self, frame_is_due: Callable[[], bool]) -> None:
        """Handle the waiting events, and then draw if a frame is due."""
        self.canvas._process_events()
        if not self.canvas.get_closed() and frame_is_due():
            self.canvas.force_draw()

    def keyboard_layout(self) -> dict[str, str]:
        """Return what each key types, by its name on a US keyboard, as far as that is known."""
        return {}

    def hand_over(self, path: Path) -> None:
        """Give the user a file that was just saved, if they sit at another machine."""


class WindowHost(CanvasHost):
    """The host of a glfw window."""

    closes_on_escape = True
    greets = True

    def __init__(self, canvas: Any) -> None:
        super().__init__(canvas)
        self._glfw = import_module("glfw")
        self.copy = lambda text: self._glfw.set_clipboard_string(self.canvas._window, text)

    def _display_rate(self) -> float:
        import glfw

        rates = [glfw.get_video_mode(monitor).refresh_rate for monitor in glfw.get_monitors()]
        return max([DEFAULT_REFRESH_RATE, *rates])

    def connect(self, listener: HostListener) -> None:
        self._glfw.set_drop_callback(self.canvas._window, lambda _, paths: listener.files_dropped(paths))
        self._glfw.set_window_refresh_callback(self.canvas._window, lambda _: listener.exposed())

    def keyboard_layout(self) -> dict[str, str]:
        # glfw's code for a key is that of the upper-case character on a US keyboard.
        positions = string.ascii_lowercase + ",./;'[]-="
        return {key: self._glfw.get_key_name(ord(key.upper()), 0) or key for key in positions}

    def run(self) -> None:
        self.loop.call_soon(self._defer_interrupts)
        super().run()

    def _defer_interrupts(self) -> None:
        """On Ctrl+C rendercanvas destroys the window at once, which must not happen during a frame."""
        on_main_thread = threading.current_thread() is threading.main_thread()
        if on_main_thread and callable(signal.getsignal(signal.SIGINT)):
            signal.signal(signal.SIGINT, lambda *_: self.loop.call_soon_threadsafe(self.loop.stop))


class WidgetHost(CanvasHost):
    """The host of a notebook widget. The kernel has a loop of its own."""

    def run(self) -> None:
        from IPython.display import display

        display(self.canvas)


class PageHost(CanvasHost):
    """The host of a `BrowserCanvas`, whose page draws the interface as HTML."""

    draws_html = True
    greets = True

    def connect(self, listener: HostListener) -> None:
        self.canvas.listener = listener

    def keyboard_layout(self) -> dict[str, str]:
        return self.canvas.keyboard_layout


class NotebookHost(PageHost, WidgetHost):
    """The host of splatview's own notebook widget."""


class ServedHost(PageHost):
    """The host of a served page. The server's loop does the drawing, at the pace of the network."""

    def run(self) -> None:
        self.canvas.serve()

    def poll(self, frame_is_due: Callable[[], bool]) -> None:
        self.canvas.serve_briefly()

    def hand_over(self, path: Path) -> None:
        self.canvas.offer(path)


# These go by the names of the classes, because importing a canvas's class needs its toolkit.
HOSTS = {
    "GlfwRenderCanvas": WindowHost,
    "AnywidgetRenderCanvas": WidgetHost,
    "NotebookCanvas": NotebookHost,
    "ServedCanvas": ServedHost,
}


def host_of(canvas: Any) -> CanvasHost:
    """Return the host that suits a canvas."""
    names = [base.__name__ for base in type(canvas).__mro__]
    if "BaseRenderCanvas" not in names:
        raise TypeError(f"canvas must be a rendercanvas canvas; got {names[0]}")
    host_class = next((HOSTS[name] for name in names if name in HOSTS), CanvasHost)
    return host_class(canvas)
