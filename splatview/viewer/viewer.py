"""The viewer: a renderer, a canvas and the controls between them."""

import time
from importlib import import_module
from typing import Any

from numpy.typing import ArrayLike

from ..levels import Scene
from ..render import Renderer
from .commands import HELP, Commands
from .controls import Controls
from .messages import FAULTS, message_of, printable
from .scene_files import Source
from .text import Rows
from .workspace import Workspace


class Viewer(Workspace):
    """The viewer's controls on any rendercanvas canvas; by default a new window, or a notebook widget.

    It draws only when asked: call `request_draw` after changing the renderer or a setting here.
    """

    title: str
    frames_drawn: int

    def __init__(self, renderer: Renderer, canvas: Any = None, *, background: ArrayLike = (0, 0, 0)) -> None:
        if not isinstance(renderer, Renderer):
            raise TypeError(f"Viewer takes a Renderer, not {type(renderer).__name__}; for Splats, use show()")
        super().__init__(renderer, canvas, background)
        self.title = ""
        self.frames_drawn = self._count = self._loading = 0
        self._next_poll_frame = 0.0
        self._panel: Any = None  # made when first shown, since it needs an extra
        self._commands = Commands(self)
        self._controls = Controls(self, self._commands)
        self.host.connect(redraw=self.refresh, drop=self.files.drop)
        self.host.repeat(self._tend)
        self.canvas.add_event_handler(lambda _: self.refresh(), "resize")
        self.canvas.add_event_handler(self._on_close, "close")
        self.canvas.request_draw(self._draw)

    def __repr__(self) -> str:
        return f"<Viewer: {self.size[0]}x{self.size[1]}>"

    def run(self) -> None:
        """Show the viewer until it is closed. In a notebook, display it and return."""
        self.host.run()

    def poll(self) -> bool:
        """From another's loop: handle input, and draw if anything changed. False once closed."""
        if not self.canvas.get_closed():
            self._tend()
            self.host.poll(lambda: self._stale and time.monotonic() >= self._next_poll_frame)
        return not self.canvas.get_closed()

    def _draw(self) -> None:
        moving = self._controls.advance()
        self.camera_path.advance()
        with self.reporting_errors():
            self.files.player.advance()
        # A frame that nobody here asked for is the host's, which may have changed anything.
        changed, self._scene_changed = self._scene_changed or not self._stale, False
        self._stale, self._next_poll_frame = False, time.monotonic() + 1 / self.host.rate
        loading, self._loading = self._loading, 0
        try:
            if changed:
                self._count = sum(len(item.splats) for item in self.renderer.instances if item.visible)
            self._paint_scene(changed=changed or loading > 0)
            self._loading = self.renderer.loading
        except FAULTS as error:
            if self.message != message_of(error):  # each report asks for another frame
                self.report(message_of(error))
        if self._count and not self._greeted:
            self._greet()
        if self.show_panel and self._panel is None:
            self._panel = import_module(".panel", __package__).Panel(self, self._commands)
        marks = [*self.camera_path.marks(), *self.tools.marks()]
        self.painter.present(self.camera, marks, self._rows(), self._panel.draw if self.show_panel else None)
        self.frames_drawn += 1
        self._update_title()
        if moving or self._loading or self.camera_path.previewing or self.files.player.moving:
            self.refresh()

    def _greet(self) -> None:
        self._greeted = True
        if self.host.greeting is not None:
            turn = "If the scene is not upright, U turns it." * self.navigation.up_is_a_guess
            self.hints.say(f"{self.host.greeting} {turn}", seconds=10)
            self.host.greeting = ""  # once is enough

    def _rows(self) -> Rows:
        lines = (
            self.hints.draw(),
            printable(self.files.waiting),
            f"Loading {self._loading:,} splats" * bool(self._loading),
            self.files.player.status,
            self.tools.status,
            self._messages.draw(),
        )
        return [*(HELP if self.show_help else ()), *(("", line) for line in lines if line)]

    def _update_title(self) -> None:
        names, frame_ms = [source.name for source in self.files.sources], self.painter.frame_ms
        budget = self.renderer.budget or self._count
        parts = (
            ", ".join(names) if len(names) < 4 else f"{len(names)} files",
            f"{budget:,} of {self._count:,} splats" if budget < self._count else f"{self._count:,} splats",
            self.files.waiting,
            "" if frame_ms is None else f"{frame_ms:.1f} ms",
            "splatview (H for help)",
        )
        title = printable(" | ".join(filter(None, parts)))
        if title != self.title:
            self.title = title
            self.canvas.set_title(title)

    def _tend(self) -> None:
        for part in self.files, self._saving, self._messages, self.hints, self._panel:
            if part:
                part.tend()

    def _on_close(self, event: object) -> None:
        self.files.close()
        if self._panel:
            self._panel.close()
        self._panel, self._show_panel = None, False


def show(splats: Scene, *, background: ArrayLike = (0, 0, 0)) -> Viewer:
    """View splats: from a script in a window, until it is closed; in a notebook as a widget."""
    if not isinstance(splats, Scene):
        raise TypeError(
            f"show takes Splats or Levels, not {type(splats).__name__}; for a file, use show(load(path))"
        )
    viewer = Viewer(Renderer(), background=background)
    viewer.files.show([Source("", splats=splats)])
    viewer.run()
    return viewer
