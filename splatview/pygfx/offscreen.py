"""A second pygfx renderer, which draws chosen nodes of a scene into buffers that we can read and write."""

import contextlib
from collections.abc import Collection
from typing import NamedTuple

import pygfx as gfx
import wgpu
from pygfx.renderers.wgpu import EffectPass


class HostView(NamedTuple):
    """What pygfx drew in this frame."""

    scene: gfx.WorldObject
    camera: gfx.Camera
    viewport: gfx.Viewport | None
    box: tuple[int, int, int, int]  # The viewport's x, y, width and height in pixels.
    transparent: list[gfx.WorldObject]  # The visible nodes that are transparent.


class _BufferFinder(EffectPass):
    """Draws nothing. An effect pass is pygfx's public way to reach a renderer's colour and depth buffers."""

    USES_DEPTH = True

    def render(
        self,
        command_encoder: wgpu.GPUCommandEncoder,
        color_tex: wgpu.GPUTextureView,
        depth_tex: wgpu.GPUTextureView,
        target_tex: wgpu.GPUTextureView,
    ) -> None:
        self.colour, self.depth = color_tex.texture, depth_tex.texture


class OffscreenRenderer(gfx.WgpuRenderer):
    """Draws on the same pixels as the host's renderer, and leaves the result in `colour` and `depth`."""

    logical_size: tuple[float, float] = (1, 1)
    physical_size: tuple[int, int] = (1, 1)

    def __init__(self) -> None:
        unused_target = gfx.Texture(dim=2, size=(1, 1, 1), format="4xu1")
        super().__init__(unused_target, pixel_scale=1, pixel_filter="nearest", ppaa="none")
        self._buffers = _BufferFinder()
        self.effect_passes = [self._buffers]

    @property
    def colour(self) -> wgpu.GPUTexture:
        """The colour buffer of the latest draw."""
        return self._buffers.colour

    @property
    def depth(self) -> wgpu.GPUTexture:
        """The depth buffer of the latest draw."""
        return self._buffers.depth

    def match(self, view: HostView, size: tuple[int, int]) -> None:
        """Take the host's sizes. `size` is that of its buffers, in pixels."""
        self.physical_size = size
        # Without a viewport, only the camera knows the logical size, by which lines and text are scaled.
        self.logical_size = view.viewport.renderer.logical_size if view.viewport else view.camera._view_size

    def draw_opaque(self, view: HostView) -> None:
        """Clear the buffers, and draw all but the transparent nodes."""
        self._draw(view, hidden=view.transparent, clear=True)

    def draw_transparent(self, view: HostView) -> None:
        """Draw the transparent nodes over what the buffers hold."""
        hidden = set(view.scene.iter(skip_invisible=True)).difference(view.transparent)
        self.clear(weights=True)
        self._draw(view, hidden, clear=False)

    def draw_transparent_depth(self, view: HostView, compare: str) -> None:
        """Draw the transparent nodes so that they write depth. "<" keeps the nearest, ">" the farthest."""
        with contextlib.ExitStack() as restore:
            for material in {node.material for node in view.transparent}:
                depth_write = material.depth_write if material.depth_write_is_set else None
                restore.callback(setattr, material, "depth_write", depth_write)
                restore.callback(setattr, material, "depth_compare", material.depth_compare)
                material.depth_write, material.depth_compare = True, compare
            self.draw_transparent(view)

    def _draw(self, view: HostView, hidden: Collection[gfx.WorldObject], clear: bool) -> None:
        # A node without a material is not drawn. Its children still are, unlike those of an invisible node.
        with contextlib.ExitStack() as restore:
            for node in hidden:
                if node.material is not None:
                    restore.callback(setattr, node, "material", node.material)
                    node.material = None
            rect = view.viewport.rect if view.viewport else None
            self.render(view.scene, view.camera, rect=rect, clear=clear)
