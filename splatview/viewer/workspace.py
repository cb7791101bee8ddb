"""What a viewer shows, and all that can be done to it. The controls and the panel work on this."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import wgpu
from numpy.typing import ArrayLike

from ..camera import Camera, finite_array
from ..errors import DeviceError
from ..render import Renderer
from .hosts import host_of, new_canvas, require_extra
from .messages import Messages
from .navigation import Navigation
from .painter import Painter
from .rig import fitted
from .scene_files import SceneFiles
from .screenshots import save_view


class Workspace:
    def __init__(self, renderer: Renderer, canvas: Any, background: ArrayLike) -> None:
        self.renderer = renderer
        self.background = tuple(finite_array("background", background, (3,)).tolist())
        self.canvas = new_canvas() if canvas is None else canvas
        self.show_depth = self.show_help = self._show_panel = False
        self._stale = self._scene_changed = True  # the canvas wants a frame; the splats do
        self.host = host_of(self.canvas)
        try:
            self.painter = Painter(renderer, self.canvas, self.encode)
        except DeviceError:
            if canvas is None:
                self.close()
            raise
        self.messages = Messages(self.refresh)
        self.say, self.report = self.messages.say, self.messages.report
        self.reporting_errors = self.messages.reporting_errors
        self.navigation = Navigation(renderer)
        self.files = SceneFiles(renderer, self.messages, self.request_draw, lambda *_: self.set_home())

    @property
    def message(self) -> str:
        return self.messages.text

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
    def show_panel(self) -> bool:
        """Whether the settings panel is up. It needs the `ui` extra."""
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
        self.request_draw()

    def reset_view(self) -> None:
        self.navigation.go_home()
        self.request_draw()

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
        self.renderer.encode(encoder, camera, target, background=self.background, show_depth=self.show_depth)

    def screenshot(self) -> Path:
        """Save the view to a new PNG in the working folder, and return its path."""
        path = save_view(self.renderer.device, self.size, self.encode)
        self.host.hand_over(path)
        return path
