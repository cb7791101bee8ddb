"""The textures that splats are blended into, and the part of a frame that both methods have in common."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import wgpu

from ..gpu import memory
from ..gpu.shaders import Resources, Shader
from .project import Projector

T = TypeVar("T")
Size = tuple[int, int]


class Layers:
    """Premultiplied colour, and on demand depth times weight, for images up to a size."""

    def __init__(self, projector: Projector, size: Size, formats: tuple[str, str], usage: int) -> None:
        self.device, self.projector, self.size, self.formats = projector.device, projector, size, formats
        self._usage = usage | wgpu.TextureUsage.TEXTURE_BINDING
        self._made: dict[Hashable, Any] = {}
        self._bound: weakref.WeakKeyDictionary[wgpu.GPUTextureView, dict[Shader, wgpu.GPUBindGroup]]
        self._bound = weakref.WeakKeyDictionary()

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Make something that lives as long as these layers."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def views(self, depth: bool) -> dict[str, wgpu.GPUTextureView]:
        def view(name: str, format: str) -> wgpu.GPUTextureView:
            return self.once(
                name,
                lambda: memory.create_texture(
                    self.device, "image", self.size, format, self._usage
                ).create_view(),
            )

        return {
            name: view(name, format)
            for name, format in zip(["layer", "depth_layer"][: 1 + depth], self.formats, strict=False)
        }

    def resources(self, depth: bool) -> Resources:
        return {**self.projector.resources, **self.views(depth)}

    def bound_to(self, view: wgpu.GPUTextureView) -> dict[Shader, wgpu.GPUBindGroup]:
        """A place for bind groups that hold a view, which lasts no longer than the view."""
        return self._bound.setdefault(view, {})

    def host_groups(
        self, shader: Shader, host_depth: wgpu.GPUTextureView | None
    ) -> tuple[wgpu.GPUBindGroup, ...]:
        """The bind group of the host's depth buffer, if there is one."""
        if host_depth is None:
            return ()
        bound = self.bound_to(host_depth)
        if shader not in bound:
            bound[shader] = shader.bind({"host_depth": host_depth}, group=1)
        return (bound[shader],)
