"""A viewer's state, and all that can be done to it. The controls and the interface work on this."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike
from PIL import Image

from ..camera import Camera, Matrix
from ..common.arrays import one_of
from ..common.files import whole_file
from ..common.parsing import parse_color
from ..errors import DeviceError
from ..io.scenes import writer_for
from ..io.scenes.formats import WRITTEN
from ..render import Renderer
from ..splats import Splats
from . import saving
from .camera_path import CameraPath
from .canvases import new_canvas
from .editing.baking import Snapshot, bake_into_one
from .editing.history import Edits
from .editing.objects import SceneObject, SceneObjects
from .editing.selection import Counts, Selection
from .editing.tools import Tools
from .gui import Gui
from .guides import Guides
from .hosts import CanvasHost, WindowHost, host_of
from .image_painter import ImagePainter
from .keyboard import Keyboard
from .leveling import level
from .messages import Messages
from .navigation import Navigation
from .new_files import new_file, reserved
from .painter import Area, Look, Painter
from .rig import fitted
from .saving import SaveForm
from .scene_files import SceneFiles
from .wgpu_painter import WgpuPainter

SHOWS = ("colour", "depth", "median", "normals", "ids")


class Session:
    """The state of a viewer. `Viewer` adds the drawing and the input, and lists the public attributes."""

    __slots__ = (
        "_background",
        "_needs_frame",
        "_save_format",
        "_scene_changed",
        "_show",
        "_show_panel",
        "camera_path",
        "canvas",
        "command_line",
        "counts",
        "edits",
        "files",
        "fly_mode",
        "greeted",
        "gui",
        "guides",
        "hints",
        "host",
        "keyboard",
        "messages",
        "navigation",
        "objects",
        "painter",
        "renderer",
        "save_form",
        "saver",
        "selection",
        "show_cameras",
        "show_grid",
        "show_help",
        "tools",
    )

    def __init__(self, renderer: Renderer, canvas: Any, background: str | ArrayLike) -> None:
        self.renderer = renderer
        self.background = background
        self.canvas = new_canvas() if canvas is None else canvas
        self.host = host_of(self.canvas)
        try:
            self.painter = _painter_for(renderer, self.canvas, self.host)
        except DeviceError:
            if canvas is None:
                self.close()
            raise

        self.show = "colour"
        self.save_format = ".ply"
        self.show_help = self.fly_mode = self.greeted = False
        self.show_grid = self.show_cameras = True
        self.save_form: SaveForm | None = None
        self.command_line = ""  # It stays in view, to be copied, until the user dismisses it.
        self.counts = Counts()
        self._show_panel = self.host.draws_html
        self._needs_frame = self._scene_changed = True

        self.keyboard = Keyboard()
        self.messages = Messages(self.refresh)
        self.hints = Messages(self.refresh)
        self.objects = SceneObjects(renderer)
        self.edits = Edits(self.objects, self.request_draw)
        self.selection = Selection(self.objects, self.edits, self.messages)
        self.tools = Tools(self.objects, self.edits, self.selection, self._level)
        self.navigation = Navigation(self.objects, eases=self.host.draws_by_itself)
        self.guides = Guides(self.objects, self.navigation)
        self.camera_path = CameraPath(self.navigation, self.edits, lambda: self.camera)
        self.files = SceneFiles(renderer, self.messages, self.request_draw, lambda *_: self.set_home())
        self.gui = Gui(self.messages, self.refresh, self.request_draw, self._open_panel)
        self.saver = saving.Saver(self.messages, self.host.hand_over)

    @property
    def picture_area(self) -> Area:
        """The part of the canvas that shows the scene, as x, y, width and height in physical pixels."""
        width, height = self.canvas.get_physical_size()
        return Area(0, 0, max(width, 1), max(height, 1))

    @property
    def size(self) -> tuple[int, int]:
        """The picture's width and height in physical pixels. The panel and the bars are not part of it."""
        area = self.picture_area
        return area.width, area.height

    @property
    def camera(self) -> Camera:
        """The present view, at the picture's size. Set it to move there."""
        return fitted(self.navigation.camera, *self.size)

    @camera.setter
    def camera(self, camera: Camera) -> None:
        self.navigation.camera = camera
        self.request_draw()

    @property
    def background(self) -> Any:
        """Red, green and blue from 0 to 1. It can also be set to a name such as "white", or to "#rrggbb"."""
        return self._background

    @background.setter
    def background(self, color: Any) -> None:
        self._background = parse_color(color, "background")

    @property
    def show(self) -> str:
        """What is drawn: "colour", "depth", "median", "normals" or "ids"."""
        return self._show

    @show.setter
    def show(self, output: str) -> None:
        one_of("show", output, SHOWS)
        self._show = output

    @property
    def save_format(self) -> str:
        """The ending of a saved scene's name, such as ".ply" or ".spz"."""
        return self._save_format

    @save_format.setter
    def save_format(self, suffix: str) -> None:
        one_of("save_format", suffix, tuple(WRITTEN))
        self._save_format = suffix

    @property
    def show_panel(self) -> bool:
        """Whether the panel, the bars, the grid and the frusta are shown.

        Outside a browser or a notebook, setting it raises a `SplatviewError` without the `ui` extra.
        """
        return self._show_panel

    @show_panel.setter
    def show_panel(self, shown: bool) -> None:
        if shown:
            self.host.require_interface()
        self._show_panel = bool(shown)
        self.refresh()

    def set_home(
        self,
        camera: Camera | None = None,
        *,
        target: ArrayLike | None = None,
        up: str | ArrayLike | None = None,
        views: Sequence[Camera] = (),
    ) -> None:
        """Set the view that a reset returns to, and go there.

        Args:
            camera: The view. By default it is the first of `views`, or else one that frames the scene.
            target: The point that the view orbits, (3,). By default it is found from the splats in view.
            up: The axis that it orbits about, as three numbers or a name such as "z". By default it comes
                from the cameras, or else from the scene.
            views: A dataset's cameras. They are drawn as frusta, and the arrow keys step through them.

        Raises:
            ValueError: `target` or `up` is no vector.
        """
        self.navigation.set_home(camera, target, up, views)
        self.camera_path.resume(self.navigation.views)
        self.guides.forget_grid()
        self.greeted = False
        self.command_line = ""
        self.request_draw()

    def reset_view(self) -> None:
        """Go back to the home view."""
        self.navigation.go_home()
        self.request_draw()

    def frame_visible(self) -> None:
        """Fill the picture with the visible splats, seen from the present side."""
        self.navigation.frame_visible(self.camera)
        self.refresh()

    def request_draw(self) -> None:
        """Ask for a frame, after changing the renderer, an instance or an attribute of the viewer.

        Any number of requests make one frame.
        """
        self._scene_changed = True
        self.refresh()

    def refresh(self) -> None:
        """Ask for a frame when no instance changed. The splats are drawn only if a view or setting did."""
        self._needs_frame = True
        self.canvas.request_draw()

    def close(self) -> None:
        """Close the canvas. The renderer stays open."""
        self.canvas.close()

    @property
    def message(self) -> str:
        """The message that is over the picture, or an empty string."""
        return self.messages.text

    def say(self, text: str, *, seconds: float = 4) -> None:
        """Show a message over the picture.

        Args:
            text: One line of plain text.
            seconds: How long it stays, from when it is first drawn.
        """
        self.messages.say(text, seconds=seconds)

    def report(self, text: str) -> None:
        """Show a message, and write it on stderr as well.

        Args:
            text: One line of plain text.
        """
        self.messages.report(text)

    def reporting_errors(self) -> AbstractContextManager[None]:
        """Return a context in which an error of a file or the device becomes a message."""
        return self.messages.reporting_errors()

    def name_of(self, item: SceneObject) -> str:
        """Return the name of an object's file, or an empty string.

        Args:
            item: One of `objects`.
        """
        if item.parent:
            return f"Part of {self.name_of(item.parent) or 'an object'}".replace("Part of Part of", "Part of")
        return next((source.name for source in self.files.sources if source.instance is item.instance), "")

    def edited_scene(self) -> Splats:
        """Return what the viewer shows as one scene, with every edit applied.

        Returns:
            The splats that are not hidden, deleted or cropped away, in world coordinates, with their
            attributes and comments, and the view's up. Colouring by an attribute is not applied.

        Raises:
            SplatviewError: Nothing is visible, the objects differ in kernel, blur or antialiasing, or a
                streamed scene has over 30 million splats in its crop box.
        """
        return bake_into_one(self._snapshots(), self.navigation.rig.up)

    def screenshot(self) -> Path:
        """Save the picture, without lines or highlights, as a new `splatview-NNN.png` in the working folder.

        Returns:
            The file's path.

        Raises:
            OSError: The file cannot be written.
        """
        self.objects.update()
        selections = {instance: instance.selected for instance in self.renderer.instances}
        try:
            for instance in selections:
                instance.selected = None
            pixels = self.painter.bare_picture(self.camera, Look(self.background, self.show))
        finally:
            for instance, selected in selections.items():
                instance.selected = selected
            self.request_draw()
        with new_file(".png") as path, whole_file(path) as file:
            Image.fromarray(pixels).save(file, "png")
        self.host.hand_over(path)
        return path

    def save_scene(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        replace: bool = False,
        lossy: bool = False,
        keep_hidden: bool = False,
    ) -> None:
        """Save `edited_scene()` in the background. A message names the file, or says what went wrong.

        Args:
            path: The file, whose ending sets the format. By default it is a new `splatview-NNN` in the
                working folder, in `save_format`.
            replace: Whether an existing file may be replaced.
            lossy: Whether to write the file even if its format clips values that show in the picture.
            keep_hidden: Whether splats that are hidden, but not deleted, are saved too.

        Raises:
            ValueError: The name stands for no format that is written.
        """
        if path is not None:
            writer_for(path)
        snapshots, up = self._snapshots(keep_hidden=keep_hidden), self.navigation.rig.up
        place = self._place(path, self.save_format, replace)
        self.saver.save_scene(lambda: bake_into_one(snapshots, up), place, lossy)

    def save_camera_path(self, path: str | os.PathLike[str] | None = None, *, replace: bool = False) -> Path:
        """Save every frame of the flight as a camera file.

        Args:
            path: The file. By default it is a new `splatview-NNN.json` in the working folder.
            replace: Whether an existing file may be replaced.

        Returns:
            The file's path.

        Raises:
            SplatviewError: There are fewer than two keyframes.
            OSError: The file exists, or cannot be written.
        """
        file = saving.write_path(self.camera_path.cameras(), self._place(path, saving.PATH_SUFFIX, replace))
        self.host.hand_over(file)
        return file

    def _place(
        self, path: str | os.PathLike[str] | None, suffix: str, replace: bool
    ) -> Callable[[ExitStack], Path]:
        """Return a function that holds a file to save in until its stack ends: this one, or a new one."""
        if path is None:
            return lambda stack: stack.enter_context(new_file(suffix))
        hold = self.files.overwriting if replace else reserved
        return lambda stack: stack.enter_context(hold(Path(path)))

    def _snapshots(self, *, keep_hidden: bool = False) -> list[Snapshot]:
        return [Snapshot.of(item, keep_hidden=keep_hidden) for item in self.objects.visible()]

    def _level(self, floor: Matrix) -> None:
        angle = level(floor, self.objects, self.edits, self.navigation, self.camera_path)
        self.guides.forget_grid()
        self.say(f"Levelled the scene by {math.degrees(angle):.1f} degrees")

    def _open_panel(self) -> None:
        with self.reporting_errors():
            self.show_panel = True


def _painter_for(renderer: Renderer, canvas: Any, host: CanvasHost) -> Painter:
    """Return a painter that uses wgpu, unless the method is "cpu" and there is no graphics driver."""
    try:
        renderer.device  # noqa: B018 (With that method, this is what opens a device.)
    except DeviceError as error:
        if isinstance(host, WindowHost):
            raise DeviceError(f"a window needs a graphics driver, but --serve does not: {error}") from error
        host.has_device = False
        return ImagePainter(renderer, canvas)
    return WgpuPainter(renderer, canvas)
