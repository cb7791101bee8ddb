"""The effect pass that draws a pygfx scene's splats."""

import pygfx as gfx
import wgpu
from pygfx.renderers.wgpu import CopyPass, EffectPass

from ..camera import Camera
from ..common.parsing import parse_count
from ..gpu.adapters import FAST_FEATURES
from ..render import Renderer
from .attributes import FixedAttributes
from .offscreen import HostView
from .splat_object import NodeInstance, SplatObject
from .transparency import TransparencyCompositor
from .transparent_nodes import is_transparent


def request_features() -> None:
    """Ask for the GPU features that make splats fast. Call it before pygfx makes its first renderer."""
    wgpu.preconfigure_default_device("splatview", preferred_features=set(FAST_FEATURES))


class SplatPass(FixedAttributes, EffectPass):
    """Draws the `SplatObject`s of a scene among what pygfx drew. It belongs first in `effect_passes`.

    Args:
        scene: The root of the scene graph that pygfx renders.
        camera: The pygfx camera that it is rendered with.
        viewport: The `gfx.Viewport` that it is rendered into, if that is not the whole canvas.
        method: As in `Renderer`.
        depth_bits: As in `Renderer`.
        budget: The most splats of `Levels` in a frame, such as `"2M"`. `None` draws the finest level.

    Attributes:
        scene (gfx.WorldObject): The scene. It may be assigned.
        camera (gfx.Camera): The camera. It may be assigned.
        viewport (gfx.Viewport | None): The viewport. It may be assigned.
        renderer (Renderer): The renderer that draws the splats.

    Raises:
        TypeError: `scene`, `camera` or `viewport` is not of pygfx's class for it.
        ValueError: `Renderer` refuses an option.
    """

    USES_DEPTH = True

    def __init__(
        self,
        scene: gfx.WorldObject,
        camera: gfx.Camera,
        viewport: gfx.Viewport | None = None,
        *,
        method: str = "auto",
        depth_bits: int | str = "auto",
        budget: int | str | None = None,
    ) -> None:
        if not isinstance(scene, gfx.WorldObject):
            raise TypeError(f"scene must be a pygfx WorldObject; got {type(scene).__name__}")
        if not isinstance(camera, gfx.Camera):
            raise TypeError(f"camera must be a pygfx Camera; got {type(camera).__name__}")
        if viewport is not None and not isinstance(viewport, gfx.Viewport):
            raise TypeError(f"viewport must be None or a pygfx Viewport; got {type(viewport).__name__}")
        super().__init__()
        self.scene, self.camera, self.viewport = scene, camera, viewport
        self.renderer = Renderer(device=wgpu.get_default_device(), method=method, depth_bits=depth_bits)
        self.renderer.budget = None if budget is None else parse_count(budget, "budget")
        self._copy_pass = CopyPass()
        self._transparency = TransparencyCompositor(self.renderer)
        self._instances: dict[SplatObject, NodeInstance] = {}
        self._is_built = True

    def render(
        self,
        command_encoder: wgpu.GPUCommandEncoder,
        color_tex: wgpu.GPUTextureView,
        depth_tex: wgpu.GPUTextureView,
        target_tex: wgpu.GPUTextureView,
    ) -> None:
        """Record the pass. pygfx calls this when it flushes a frame.

        Args:
            command_encoder: The encoder of pygfx's effect passes.
            color_tex: The picture that pygfx drew.
            depth_tex: Its depth buffer.
            target_tex: The texture that receives the picture with the splats in it.
        """
        self._copy_pass.render(command_encoder, color_tex, None, target_tex)
        shown = list(self.scene.iter(skip_invisible=True))
        self._follow_scene(set(shown))
        box = self._pixel_box(*target_tex.size[:2])
        if min(box[2:]) <= 0 or not any(isinstance(node, SplatObject) for node in shown):
            return
        camera = Camera.from_matrices(
            self.camera.view_matrix, self.camera.projection_matrix, *box[2:], clip_depth=(0, 1)
        )
        transparent = [node for node in shown if is_transparent(node)]
        if transparent:
            view = HostView(self.scene, self.camera, self.viewport, box, transparent)
            self._transparency.encode(command_encoder, view, camera, color_tex, depth_tex, target_tex)
        else:
            self.renderer.encode(command_encoder, camera, target_tex, depth=depth_tex, viewport=box)

    def _follow_scene(self, shown: set[gfx.WorldObject]) -> None:
        """Give the renderer one up-to-date instance for each `SplatObject` of the scene."""
        nodes = [node for node in self.scene.iter() if isinstance(node, SplatObject)]
        for node in self._instances.keys() - nodes:
            self.renderer.remove(self._instances.pop(node).instance)
        for node in nodes:
            if node not in self._instances:
                self._instances[node] = NodeInstance(node, self.renderer.add(node.splats))
            self._instances[node].update(is_visible=node in shown)

    def _pixel_box(self, width: int, height: int) -> tuple[int, int, int, int]:
        """Return the viewport's x, y, width and height in a target of this size, rounded as pygfx does."""
        if self.viewport is None:
            return 0, 0, width, height
        ratio = height / self.viewport.renderer.logical_size[1]
        x, y, width, height = (int(value * ratio + 0.4999) for value in self.viewport.rect)
        return x, y, width, height
