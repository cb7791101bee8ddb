"""The viewer: a renderer, a canvas and the controls between them."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import wgpu
from numpy.typing import ArrayLike

from ..camera import Camera, finite_array
from ..errors import DeviceError
from ..render import Renderer
from ..splats import Splats
from .controls import HELP, Controls
from .hosts import host_of, new_canvas, require_extra
from .messages import FAULTS, message_of, printable
from .navigation import Navigation
from .painter import Painter
from .rig import fitted
from .scene_files import SceneFiles, Source
from .screenshots import save_view

if TYPE_CHECKING:
    from .panel import Panel


class Viewer:
    """The viewer's controls on any rendercanvas canvas; by default a new window, or a notebook widget.

    It draws only when asked: call `request_draw` after changing the renderer or a setting here.
    """

    def __init__(self, renderer: Renderer, canvas: Any = None, *, background: ArrayLike = (0, 0, 0)) -> None:
        if not isinstance(renderer, Renderer):
            raise TypeError(f"Viewer takes a Renderer, not {type(renderer).__name__}; for Splats, use show()")
        self.renderer = renderer
        self.background = tuple(finite_array("background", background, (3,)).tolist())
        self.canvas = new_canvas() if canvas is None else canvas
        self.show_depth = False
        self.show_help = False
        self.message = ""
        self.title = ""
        self.frames_drawn = 0
        self.files = SceneFiles(self)
        self._message_ends = self._next_poll_frame = 0.0
        self._stale = True  # the canvas wants a frame
        self._scene_changed = True
        self._count = 0
        self._panel: Panel | None = None
        self._host = host_of(self.canvas)
        try:
            self._painter = Painter(self)
        except DeviceError:
            if canvas is None:
                self.close()
            raise
        self._navigation = Navigation(renderer)
        self._controls = Controls(self, self._navigation, self._escape)
        self._host.connect(redraw=self.refresh, drop=self.files.drop)
        self._host.repeat(self._tend)
        self.canvas.add_event_handler(lambda _: self.refresh(), "resize")
        self.canvas.add_event_handler(self._on_close, "close")
        self.canvas.request_draw(self._draw)

    def __repr__(self) -> str:
        return f"<Viewer: {self.size[0]}x{self.size[1]}>"

    @property
    def size(self) -> tuple[int, int]:
        """The canvas's width and height in physical pixels."""
        width, height = self.canvas.get_physical_size()
        return max(width, 1), max(height, 1)

    @property
    def camera(self) -> Camera:
        """The present view, at the canvas's size. Set it to move there."""
        return fitted(self._navigation.camera, *self.size)

    @camera.setter
    def camera(self, camera: Camera) -> None:
        self._navigation.camera = camera
        self.request_draw()

    @property
    def show_panel(self) -> bool:
        """Whether the settings panel is up. It needs the `ui` extra."""
        return self._panel is not None and self._panel.shown

    @show_panel.setter
    def show_panel(self, shown: bool) -> None:
        if shown and self._panel is None:
            require_extra("ui", "the panel", "imgui_bundle")
            from .panel import Panel

            self._panel = Panel(self, self._painter)
        if self._panel:
            self._panel.show(shown)

    def set_home(
        self,
        camera: Camera | None = None,
        *,
        target: ArrayLike | None = None,
        up: ArrayLike | None = None,
        views: Sequence[Camera] = (),
    ) -> None:
        """Go to the view that R returns to: this camera, else the first of the views, else the whole scene.

        The view orbits target about up. The arrow keys step through the views.
        """
        self._navigation.set_home(camera, target, up, views)
        self.request_draw()

    def reset_view(self) -> None:
        self._navigation.go_home()
        self.request_draw()

    def request_draw(self) -> None:
        """Ask for a frame soon. Any number of requests make one frame."""
        self._scene_changed = True
        self.refresh()

    def refresh(self) -> None:
        """As request_draw, where no instance changed: the splats are drawn anew only if the view differs."""
        self._stale = True
        self.canvas.request_draw()

    def run(self) -> None:
        """Show the viewer until it is closed. In a notebook, display it and return."""
        self._host.run()

    def poll(self) -> bool:
        """From another's loop: handle input, and draw if anything changed. False once closed."""
        if not self.canvas.get_closed():
            self._tend()
            self._host.poll(lambda: self._stale and time.monotonic() >= self._next_poll_frame)
        return not self.canvas.get_closed()

    def close(self) -> None:
        """Close the canvas. The renderer stays the caller's."""
        self.canvas.close()

    def encode(self, encoder: wgpu.GPUCommandEncoder, target: wgpu.GPUTexture) -> None:
        """Record the scene, as the viewer shows it, into a texture of the canvas's size."""
        camera = fitted(self._navigation.camera, target.width, target.height)
        self.renderer.encode(encoder, camera, target, background=self.background, show_depth=self.show_depth)

    def screenshot(self) -> Path:
        """Save the view to a new PNG in the working folder, and return its path."""
        path = save_view(self)
        self._host.hand_over(path)
        return path

    def say(self, text: str, *, seconds: float = 4) -> None:
        """Show a message over the picture for a while."""
        self.message, self._message_ends = printable(text), time.monotonic() + seconds
        self.refresh()

    def report(self, text: str) -> None:
        """Show a message, and write it on stderr as well."""
        self.say(text, seconds=4 + len(text) / 25)
        print(f"splatview: {self.message}", file=sys.stderr, flush=True)

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Turn a fault of a file or the device into a message, so that the viewer goes on."""
        try:
            yield
        except FAULTS as error:
            self.report(message_of(error))

    def _draw(self) -> None:
        moving = self._controls.advance()
        # A frame that nobody here asked for is the host's, which may have changed anything.
        changed, self._scene_changed = self._scene_changed or not self._stale, False
        self._stale, self._next_poll_frame = False, time.monotonic() + 1 / self._host.rate
        try:
            if changed:
                self._count = sum(len(item.splats) for item in self.renderer.instances if item.visible)
            self._painter.paint_scene(changed=changed)
        except FAULTS as error:
            if self.message != message_of(error):  # each report asks for another frame
                self.report(message_of(error))
        rows = [*(HELP if self.show_help else ()), *([("", self.message)] if self.message else ())]
        self._painter.present(rows, self._panel if self.show_panel else None)
        self.frames_drawn += 1
        self._update_title()
        if moving:
            self.refresh()

    def _update_title(self) -> None:
        names, frame_ms = [source.name for source in self.files.sources], self._painter.frame_ms
        parts = (
            ", ".join(names) if len(names) < 4 else f"{len(names)} files",
            f"{self._count:,} splats",
            "" if frame_ms is None else f"{frame_ms:.1f} ms",
            "splatview (H for help)",
        )
        title = printable(" | ".join(filter(None, parts)))
        if title != self.title:
            self.title = title
            self.canvas.set_title(title)

    def _tend(self) -> None:
        self.files.tend()
        if self._panel:
            self._panel.tend()
        if self.message and time.monotonic() >= self._message_ends:
            self.say("")

    def _escape(self) -> None:
        if self.show_help:
            self.show_help = False
        elif self._host.closes_on_escape:
            self.close()

    def _on_close(self, event: object) -> None:
        self.files.close()
        if self._panel:
            self._panel.close()


def show(splats: Splats, *, background: ArrayLike = (0, 0, 0)) -> Viewer:
    """View splats: from a script in a window, until it is closed; in a notebook as a widget."""
    if not isinstance(splats, Splats):
        raise TypeError(f"show takes Splats, not {type(splats).__name__}; for a file, use show(load(path))")
    viewer = Viewer(Renderer(), background=background)
    viewer.files.show([Source("", splats=splats)])
    viewer.run()
    return viewer
