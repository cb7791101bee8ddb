"""Splats in a pygfx scene: put SplatObjects in the scene graph, and a SplatPass in the renderer."""

import numpy as np
import pygfx as gfx
import wgpu
from pygfx.renderers.wgpu import CopyPass, EffectPass

from .camera import Camera, Matrix
from .camera.subject import Subject
from .common.attributes import NoTypos
from .gpu.adapters import FAST_FEATURES
from .render import Instance, Renderer
from .splats import Splats

__all__ = ["SplatObject", "SplatPass", "request_features"]


def request_features() -> None:
    """Ask for the features that make splats fast. Call it before pygfx makes its first renderer."""
    wgpu.preconfigure_default_device("splatview", preferred_features=set(FAST_FEATURES))


class SplatObject(NoTypos, gfx.Mesh):
    """Splats as a node of the scene graph, which move, hide and are framed like any other."""

    def __init__(self, splats: Splats, *, name: str = "") -> None:
        # pygfx clears its colour and depth only when it draws something, so it gets a triangle of no area.
        nothing = gfx.Geometry(positions=np.zeros((2, 3), np.float32), indices=np.zeros((1, 3), np.int32))
        super().__init__(nothing, gfx.MeshBasicMaterial(), name=name)
        self._revision = 0
        self.splats = splats

    @property
    def splats(self) -> Splats:
        """Assigning uploads them at the next frame, even if they are the same object."""
        return self._splats

    @splats.setter
    def splats(self, splats: Splats) -> None:
        if not isinstance(splats, Splats):
            raise TypeError(f"expected Splats, as from splatview.load; got {type(splats).__name__}")
        self._splats, self._revision = splats, self._revision + 1

    def get_bounding_box(self) -> Matrix:
        """The box around the scene's subject, without its floaters, and around the children."""
        subject = Subject.of(self._splats)
        low, high = (subject.centre + subject.offsets + side * subject.sizes[:, None] for side in (-1, 1))
        self.geometry.positions.set_data(np.array([low.min(axis=0), high.max(axis=0)], np.float32))
        return super().get_bounding_box()


class SplatPass(NoTypos, EffectPass):
    """Draws the SplatObjects of a scene, behind and in front of what pygfx drew.

    It belongs first in the renderer's effect_passes. viewport is the gfx.Viewport that the scene is
    rendered into, if that is not the whole canvas. method and depth_bits are Renderer's.
    """

    USES_DEPTH = True
    scene: gfx.WorldObject
    camera: gfx.Camera
    viewport: gfx.Viewport | None
    renderer: Renderer

    def __init__(
        self,
        scene: gfx.WorldObject,
        camera: gfx.Camera,
        viewport: gfx.Viewport | None = None,
        *,
        method: str = "auto",
        depth_bits: int | str = "auto",
    ) -> None:
        for name, value, kind in ("scene", scene, gfx.WorldObject), ("camera", camera, gfx.Camera):
            if not isinstance(value, kind):
                raise TypeError(f"{name} must be a pygfx {kind.__name__}; got {type(value).__name__}")
        if viewport is not None and not isinstance(viewport, gfx.Viewport):
            raise TypeError(f"viewport must be None or a pygfx Viewport; got {type(viewport).__name__}")
        super().__init__()
        self.scene, self.camera, self.viewport = scene, camera, viewport
        self.renderer = Renderer(device=wgpu.get_default_device(), method=method, depth_bits=depth_bits)
        self._copy = CopyPass()
        self._instances: dict[SplatObject, Instance] = {}
        self._revisions: dict[Instance, int] = {}

    def _follow_scene(self) -> None:
        nodes = [node for node in self.scene.iter() if isinstance(node, SplatObject)]
        shown = set(self.scene.iter(skip_invisible=True))
        for node in self._instances.keys() - nodes:
            instance = self._instances.pop(node)
            del self._revisions[instance]
            self.renderer.remove(instance)
        for node in nodes:
            if node not in self._instances:
                self._instances[node] = self.renderer.add(node.splats)
            instance = self._instances[node]
            if self._revisions.setdefault(instance, node._revision) != node._revision:
                instance.update(node.splats)
                self._revisions[instance] = node._revision
            instance.transform, instance.visible = node.world.matrix, node in shown

    def _box(self, width: int, height: int) -> list[int]:
        if self.viewport is None:
            return [0, 0, width, height]
        ratio = height / self.viewport.renderer.logical_size[1]
        return [int(value * ratio + 0.4999) for value in self.viewport.rect]  # as pygfx rounds it

    def render(
        self,
        command_encoder: wgpu.GPUCommandEncoder,
        color_tex: wgpu.GPUTextureView,
        depth_tex: wgpu.GPUTextureView | None,
        target_tex: wgpu.GPUTextureView,
    ) -> None:
        """pygfx calls this. The target starts without the scene's picture."""
        self._copy.render(command_encoder, color_tex, None, target_tex)
        self._follow_scene()
        box = self._box(*target_tex.size[:2])
        if min(box[2:]) > 0:
            camera = Camera.from_matrices(self.camera.view_matrix, self.camera.projection_matrix, *box[2:])
            self.renderer.encode(command_encoder, camera, target_tex, depth=depth_tex, viewport=box)
