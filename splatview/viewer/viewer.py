"""The viewer: a renderer, a canvas and the controls between them."""

import contextlib
import time
from importlib import import_module
from typing import Any

from numpy.typing import ArrayLike

from ..camera import Camera
from ..levels import Scene
from ..render import Renderer
from .commands import Commands
from .controls import Controls
from .hosts import HostListener
from .interface import Interface
from .marks import Mark
from .messages import EXPECTED_ERRORS, message_of, printable
from .painter import Area, Look
from .rig import fitted
from .scene_files import Source
from .session import Session

MAX_NAMES_IN_TITLE = 3
HINT_SECONDS = 12


class Viewer(Session):
    """An interactive view of a renderer's scene, in a window, a browser or a notebook.

    It draws only when it is asked to. Call `request_draw` after changing the renderer, an instance or an
    attribute of the viewer. Setting an attribute that it does not have is an `AttributeError`.

    Args:
        renderer: The renderer, which stays yours to change and to close.
        canvas: Any rendercanvas canvas, whose drawing and title the viewer takes over. A `ServedCanvas` shows
            the viewer in a browser. By default it is a new window, or a widget in a notebook.
        background: Red, green and blue from 0 to 1, a name such as "white", or "#rrggbb".

    Attributes:
        renderer: The renderer.
        canvas: The canvas.
        gui: Adds your own sliders, buttons, checkboxes, drop-downs and text to the panel.
        files: Opens, watches and plays scene files.
        edits: Makes changes that the user can undo.
        camera_path: The keyframes of a flight.
        show_help: Whether the help is open.
        show_grid: Whether a ground grid is drawn while the panel is shown.
        show_cameras: Whether the dataset's cameras are drawn while the panel is shown.
        title: The text of the title.
        frames_drawn: The number of frames so far.

    Raises:
        TypeError: `renderer` is no `Renderer`, or `canvas` is no rendercanvas canvas.
        ValueError: `background` is no colour.
        DeviceError: The renderer's adapter cannot draw to the canvas.
        SplatviewError: There is no display to open a window on, or a needed extra is not installed.
    """

    __slots__ = (
        "__weakref__",
        "_commands",
        "_controls",
        "_cursor",
        "_imgui",
        "_next_polled_frame",
        "_was_loading",
        "frames_drawn",
        "interface",
        "title",
    )

    def __init__(
        self, renderer: Renderer, canvas: Any = None, *, background: str | ArrayLike = (0, 0, 0)
    ) -> None:
        if not isinstance(renderer, Renderer):
            raise TypeError(f"Viewer takes a Renderer, not {type(renderer).__name__}; for Splats, use show()")
        super().__init__(renderer, canvas, background)
        self.title = ""
        self.frames_drawn = 0
        self._cursor = "default"
        self._was_loading = False
        self._next_polled_frame = 0.0
        self._commands = Commands(self)
        self._controls = Controls(self, self._commands)
        self.interface = Interface(self, self._commands)
        self._imgui: Any = None  # It is made when it is first needed, since it needs an extra.

        self.host.connect(
            HostListener(self.refresh, self.files.drop, self._on_page_opened, self.interface.use)
        )
        self.host.repeat(self._tick)
        self.canvas.add_event_handler(lambda _: self.refresh(), "resize")
        self.canvas.add_event_handler(self._on_close, "close")
        self.canvas.request_draw(self._draw)

    def __repr__(self) -> str:
        return f"<Viewer: {self.size[0]}x{self.size[1]}>"

    def run(self) -> None:
        """Show the viewer until it is closed. In a notebook, display it and return at once."""
        self.host.run()

    def poll(self) -> bool:
        """Handle input, and draw at most one frame if anything changed. Call this from your own loop.

        Returns:
            False once the viewer is closed.
        """
        if not self.canvas.get_closed():
            self._tick()
            self.host.poll(lambda: self._needs_frame and time.monotonic() >= self._next_polled_frame)
        return not self.canvas.get_closed()

    @property
    def picture_area(self) -> Area:
        """The part of the canvas that shows the scene, as x, y, width and height in physical pixels."""
        if self.show_panel and not self.host.draws_html:
            return self._imgui_interface().free_area()
        return super().picture_area

    @property
    def _is_moving(self) -> bool:
        return self._controls.moved_lately or self.navigation.is_easing or self.camera_path.previewing

    def _imgui_interface(self) -> Any:
        if self._imgui is None:
            module = import_module(".interface.imgui_interface", __package__)
            self._imgui = module.ImguiInterface(self, self.interface)
        return self._imgui

    def _draw(self) -> None:
        is_steered = self._controls.advance()
        self.camera_path.advance()
        with self.reporting_errors():
            self.files.player.advance()
        # If nobody here asked for this frame, the host program did, and it may have changed anything.
        scene_changed = self._scene_changed or not self._needs_frame
        self._scene_changed = self._needs_frame = False
        self._next_polled_frame = time.monotonic() + 1 / self.host.refresh_rate

        area = self.picture_area
        camera = fitted(self.navigation.drawn_camera(), area.width, area.height)
        self._paint_scene(camera, scene_changed)
        if self.counts.left and not self.greeted:
            self._greet()
        self._present(area, camera)
        self.frames_drawn += 1
        self._update_title()

        is_animated = self.navigation.is_easing or self.camera_path.previewing or self.files.player.busy
        if is_steered or is_animated or self._was_loading:
            self.refresh()

    def _paint_scene(self, camera: Camera, scene_changed: bool) -> None:
        was_loading, self._was_loading = self._was_loading, False
        try:
            if scene_changed:
                self.objects.update()
                self.files.follow_motion()
                self.counts = self.selection.counts()
            has_grid = self.show_panel and self.show_grid and self.show == "colour"
            grid = self.guides.grid() if has_grid and camera.lens.is_rectilinear else None
            look = Look(self.background, self.show)
            self.painter.paint_scene(
                camera, look, grid, instances_changed=scene_changed or was_loading, is_moving=self._is_moving
            )
            self._was_loading = self.renderer.loading > 0
        except EXPECTED_ERRORS as error:
            if self.message != message_of(error):  # Each report asks for another frame.
                self.report(message_of(error))

    def _present(self, area: Area, camera: Camera) -> None:
        """Put the scene on the canvas, with the interface in the best form that the host can draw."""
        self.messages.start_clock()
        self.hints.start_clock()
        cursor = "crosshair" if self.tools.selects or self.tools.takes_points else "default"
        if cursor != self._cursor:
            self._cursor = cursor
            self.canvas.set_cursor(cursor)
        marks = self._marks(camera)
        has_dialog = self.save_form is not None or self.show_help
        if self.host.draws_html:
            self.canvas.set_interface(self.interface.describe(camera))
            self.painter.present(area, camera, marks, [], None)
        elif self._imgui or (has_dialog and self.host.has_interface):
            imgui = self._imgui_interface()
            imgui.set_interface(self.interface.describe(camera))
            self.painter.present(area, camera, marks, [], imgui.draw)
        else:
            self.painter.present(area, camera, marks, self.interface.as_text(), None)

    def _marks(self, camera: Camera) -> list[Mark]:
        marks = [*self.camera_path.marks(), *self.tools.marks(camera, self.canvas.get_pixel_ratio())]
        if self.show_panel and self.show_cameras and not self.camera_path.previewing:
            return [*self.guides.camera_marks(camera), *marks]
        return marks

    def _greet(self) -> None:
        self.greeted = True
        if not self.host.greets:
            return
        self.keyboard.learn(self.host.keyboard_layout())
        hint = f"Drag to orbit, scroll to zoom, and press {self.keyboard.label('h')} for help."
        if self.navigation.up_is_a_guess:
            hint += f" If the scene is not upright, {self.keyboard.label('u')} turns it."
        self.hints.say(hint, seconds=HINT_SECONDS)

    def _update_title(self) -> None:
        names = [source.name for source in self.files.sources]
        frame_ms = self.painter.frame_ms
        parts = (
            ", ".join(names) if len(names) <= MAX_NAMES_IN_TITLE else f"{len(names)} files",
            self.interface.count_text(),
            self.files.waiting,
            "" if frame_ms is None else f"{frame_ms:.1f} ms",
            "splatview",
        )
        title = printable(" | ".join(part for part in parts if part))
        if title != self.title:
            self.title = title
            self.canvas.set_title(title)

    def _tick(self) -> None:
        """Do the work that is due without any input."""
        for part in self.files, self.saver, self.selection, self.messages, self.hints, self.interface:
            part.tick()
        if self.painter.scale < 1 and not self._is_moving:  # The view has come to rest on a small picture.
            self.refresh()

    def _on_page_opened(self) -> None:
        self.show_help = self.greeted = False
        self.save_form = None
        self.refresh()

    def _on_close(self, event: object) -> None:
        self.files.close()
        if self.objects.false_colors:  # The renderer is the program's, and gets its true colours back.
            self.objects.false_colors = None
            with contextlib.suppress(*EXPECTED_ERRORS):
                self.objects.update()
        if self._imgui:
            self._imgui.close()
        self._imgui, self._show_panel = None, False


def show(splats: Scene, *, background: str | ArrayLike = (0, 0, 0)) -> Viewer:
    """View a scene. A script opens a window and waits until it is closed; a notebook displays a widget.

    Args:
        splats: `Splats` or `Levels`.
        background: Red, green and blue from 0 to 1, a name such as "white", or "#rrggbb".

    Returns:
        The viewer. Its `camera` and `edited_scene()` can still be read after the window has closed.

    Raises:
        TypeError: `splats` is no scene.
        ValueError: `background` is no colour.
        SplatviewError: There is no display, or a notebook lacks the `notebook` extra.
    """
    if not isinstance(splats, Scene):
        raise TypeError(
            f"show takes Splats or Levels, not {type(splats).__name__}; for a file, use show(load(path))"
        )
    viewer = Viewer(Renderer(), background=background)
    viewer.files.show([Source("", splats=splats)])
    viewer.show_panel = viewer.host.has_interface
    viewer.run()
    return viewer
