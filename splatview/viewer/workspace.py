"""What a viewer shows, and all that can be done to it. The controls and the panel work on this."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

import wgpu
from numpy.typing import ArrayLike
from PIL import Image

from ..camera import Camera, finite_array
from ..common.attributes import NoTypos
from ..common.files import whole_file
from ..errors import DeviceError
from ..io.cameras import save_cameras
from ..io.scenes.formats import FORMATS, SUFFIXES, WRITTEN
from ..render import Renderer
from ..splats import Splats
from .camera_path import CameraPath
from .edits import Edits, baked, visible_parts
from .hosts import host_of, new_canvas, require_extra
from .jobs import Change, Jobs
from .messages import Messages
from .navigation import Navigation
from .new_files import new_file
from .painter import Painter
from .rig import fitted
from .scene_files import SceneFiles
from .tools import Tools

SHOWS = ("colour", "depth", "median", "normals", "ids")


class Workspace(NoTypos):
    renderer: Renderer
    canvas: Any
    files: SceneFiles
    edits: Edits
    camera_path: CameraPath
    background: tuple[float, ...]
    show_help: bool

    def __init__(self, renderer: Renderer, canvas: Any, background: ArrayLike) -> None:
        self.renderer = renderer
        self.background = tuple(finite_array("background", background, (3,)).tolist())
        self.canvas = new_canvas() if canvas is None else canvas
        self.show_help = self._show_panel = False
        self.show, self.save_format = "colour", ".ply"
        self._stale = self._scene_changed = True  # the canvas wants a frame; the splats do
        self._greeted = False
        self.host = host_of(self.canvas)
        try:
            self.painter = Painter(renderer, self.canvas, self.encode)
        except DeviceError:
            if canvas is None:
                self.close()
            raise
        self._messages, self.hints = Messages(self.refresh), Messages(self.refresh)
        self._saving = Jobs(self._messages)
        self.navigation = Navigation(renderer)
        self.files = SceneFiles(renderer, self._messages, self.request_draw, lambda *_: self.set_home())
        self.edits = Edits(renderer, self.request_draw)
        self.tools = Tools(renderer, self.edits)
        self.camera_path = CameraPath(self.navigation, lambda: self.camera)

    @property
    def size(self) -> tuple[int, int]:
        """The canvas's width and height in physical pixels."""
        width, height = self.canvas.get_physical_size()
        return max(width, 1), max(height, 1)

    @property
    def camera(self) -> Camera:
        """The present view, at the canvas's size. Set it to move there."""
        return fitted(self.navigation.camera, *self.size)

    @camera.setter
    def camera(self, camera: Camera) -> None:
        self.navigation.camera = camera
        self.request_draw()

    @property
    def show(self) -> str:
        """Which of the renderer's outputs is drawn."""
        return self._show

    @show.setter
    def show(self, output: str) -> None:
        self._show = _one_of("show", output, SHOWS)

    @property
    def show_depth(self) -> bool:
        return self.show == "depth"

    @show_depth.setter
    def show_depth(self, shown: bool) -> None:
        self.show = "depth" if shown else "colour"

    @property
    def save_format(self) -> str:
        """The ending of a saved scene's name."""
        return self._save_format

    @save_format.setter
    def save_format(self, suffix: str) -> None:
        self._save_format = _one_of("save_format", suffix, WRITTEN)

    @property
    def show_panel(self) -> bool:
        """Whether the panel is up. It needs the `ui` extra."""
        return self._show_panel

    @show_panel.setter
    def show_panel(self, shown: bool) -> None:
        if shown:
            require_extra("ui", "the panel", "imgui_bundle")
        self._show_panel = shown
        self.refresh()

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
        self.navigation.set_home(camera, target, up, views)
        self.camera_path.resume(self.navigation.views)
        self._greeted = False
        self.request_draw()

    def reset_view(self) -> None:
        self.navigation.go_home()
        self.request_draw()

    def frame_visible(self) -> None:
        """Fill the picture with what is on show, seen from the present side."""
        self.navigation.frame_visible(self.camera)
        self.refresh()

    def request_draw(self) -> None:
        """Ask for a frame soon. Any number of requests make one frame."""
        self._scene_changed = True
        self.refresh()

    def refresh(self) -> None:
        """As request_draw, where no instance changed: the splats are drawn anew only if the view differs."""
        self._stale = True
        self.canvas.request_draw()

    def close(self) -> None:
        """Close the canvas. The renderer stays the caller's."""
        self.canvas.close()

    def encode(self, encoder: wgpu.GPUCommandEncoder, target: wgpu.GPUTexture) -> None:
        """Record the scene, as the viewer shows it, into a texture of the canvas's size."""
        camera = fitted(self.navigation.camera, target.width, target.height)
        self.renderer.encode(encoder, camera, target, background=self.background, show=self.show)

    def edited_scene(self) -> Splats:
        """The objects on show as one scene, moved and cropped as they are, with the view's up."""
        return baked(visible_parts(self.renderer), self.navigation.rig.up)

    def screenshot(self) -> Path:
        """Save the view to a new PNG in the working folder, and return its path."""
        self._paint_scene(changed=True)
        with new_file(".png") as path, whole_file(path) as file:
            Image.frombytes("RGBA", self.size, self.painter.scene_pixels()).convert("RGB").save(file, "png")
        self.host.hand_over(path)
        return path

    def save_camera_path(self) -> Path:
        """Save every frame of the flight to a new camera file in the working folder, and return its path."""
        cameras = self.camera_path.cameras()
        with new_file(".json") as path:
            save_cameras(cameras, path)
        self.host.hand_over(path)
        return path

    def save_scene(self) -> None:
        """Save edited_scene() to a new file in the working folder, in the background. A message names it."""
        parts, up, suffix = visible_parts(self.renderer), self.navigation.rig.up, self.save_format

        def save() -> list[Change]:
            splats = baked(parts, up)
            with new_file(suffix) as path:
                splats.save(path)
            losses = "".join(f". This format {loss}" for loss in FORMATS[SUFFIXES[suffix]].losses(splats))
            return [partial(self.host.hand_over, path), partial(self.report, f"Saved {path}{losses}")]

        self.say("Saving", seconds=3600)
        self._saving.start(save)

    @property
    def message(self) -> str:
        return self._messages.text

    def say(self, text: str, *, seconds: float = 4) -> None:
        """Show a message over the picture for a while."""
        self._messages.say(text, seconds=seconds)

    def report(self, text: str) -> None:
        """Show a message, and write it on stderr as well."""
        self._messages.report(text)

    def reporting_errors(self) -> AbstractContextManager[None]:
        """Turn a fault of a file or the device into a message, so that the viewer goes on."""
        return self._messages.reporting_errors()

    def _paint_scene(self, *, changed: bool) -> None:
        self.painter.paint_scene(self.camera, (tuple(self.background), self.show), changed=changed)


def _one_of(name: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}; got {value!r}")
    return value
