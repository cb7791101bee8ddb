"""The textures and settings that a host hands to encode: their checks, and the frame that suits them."""

import math
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import wgpu

from ...camera import Camera
from ...gpu.adapters import check_owned
from ..drawer import Drawer
from ..frame_inputs import Colour, Composite
from ..workspace import PreparedFrame
from .table import COLOUR, HDR_COLOUR, Output

TARGET_FORMATS = (
    "rgba8unorm",
    "rgba8unorm-srgb",
    "bgra8unorm",
    "bgra8unorm-srgb",
    "rgba16float",
    "rgb10a2unorm",
)
Surface: TypeAlias = wgpu.GPUTexture | wgpu.GPUTextureView


class Call(NamedTuple):
    """The arguments of encode that do not change with poses."""

    target: Surface
    depth: Surface | None
    background: Colour | None
    viewport: tuple[int, int, int, int] | None
    format: str | None
    linear: bool
    shown: tuple[Output, ...]


class Target(NamedTuple):
    view: wgpu.GPUTextureView
    format: str
    origin: tuple[int, int]  # of the viewport
    storage: bool  # the view can be written from compute, and lasts from frame to frame
    again: bool  # it is not new, and so is worth keeping things for


def checked_colour(background: Any) -> Colour | None:
    if background is None:
        return None
    try:
        values = background if type(background) is tuple else np.asarray(background, float).tolist()
        red, green, blue = map(float, values)
        if 0 <= red <= 1 and 0 <= green <= 1 and 0 <= blue <= 1:
            return red, green, blue
    except (TypeError, ValueError):
        pass
    raise ValueError(f"background must be None or three numbers in 0..1; got {background!r}")


class Host:
    """Remembers the views that it makes, for as long as the host keeps their textures."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self._views: weakref.WeakKeyDictionary[wgpu.GPUTexture, dict[str, wgpu.GPUTextureView]]
        self._views = weakref.WeakKeyDictionary()

    def _texture_of(self, name: str, surface: Surface, usage: str) -> wgpu.GPUTexture:
        texture = surface.texture if isinstance(surface, wgpu.GPUTextureView) else surface
        check_owned(self._device, name, texture, wgpu.GPUTexture, "texture or view")
        if texture.sample_count != 1:
            raise ValueError(f"{name} is multisampled, and must be single-sampled; resolve it first")
        if not texture.usage & getattr(wgpu.TextureUsage, usage):
            raise ValueError(f"{name} needs the {usage} usage")
        return texture

    def _view(self, texture: wgpu.GPUTexture, format: str, aspect: str = "all") -> wgpu.GPUTextureView:
        views = self._views.setdefault(texture, {})
        if format not in views:
            try:
                views[format] = texture.create_view(
                    format=format, aspect=aspect, dimension="2d", mip_level_count=1, array_layer_count=1
                )
            except wgpu.GPUValidationError as error:
                raise ValueError(
                    f"no 2D {format} view can be made of this {texture.format} texture: it must be 2D, "
                    "not destroyed, and list any other format in its view_formats"
                ) from error
            views[format]._texture = None  # or the entry would keep its own key alive
        return views[format]

    def prepare(
        self, drawer: Drawer, camera: Camera, call: Call
    ) -> tuple[PreparedFrame, list[wgpu.GPUTexture]]:
        """The frame, and the textures that it uses; none, if the same call may next be drawn another way."""
        _, depth, background, _, _, linear, shown = call
        target = self.target(camera, call.target, call.viewport, call.format)
        textures = {} if depth is None else {"occluder": self.depth(depth, camera, target)}
        if target.storage and background and not (linear or shown):
            textures["colour_image"], colour, composite = target.view, COLOUR, None
        else:
            textures["target"], srgb = target.view, target.format.endswith("-srgb")
            composite = Composite(target.format, srgb or linear, background is None, shown)
            colour = (
                COLOUR if background and (srgb or ("8unorm" in target.format and not linear)) else HDR_COLOUR
            )
        setup = drawer.setup(camera, (colour, *shown), tuple(textures), composite)
        drawer.workspace.follow_demand(setup)
        frame = drawer.workspace.prepare(setup, drawer.inputs(camera, background, textures, target.origin))
        return frame, [
            getattr(each, "texture", each)
            for each in (call.target, depth)
            if each is not None and target.again
        ]

    def target(
        self,
        camera: Camera,
        surface: Surface,
        viewport: tuple[int, int, int, int] | None,
        format: str | None,
    ) -> Target:
        texture = self._texture_of("target", surface, "RENDER_ATTACHMENT")
        format = format or texture.format
        if format not in TARGET_FORMATS:
            raise ValueError(f"the target's format must be one of {TARGET_FORMATS}; got {format!r}")
        if format.removesuffix("-srgb") != texture.format.removesuffix("-srgb"):
            raise ValueError(f"format={format!r} cannot be a view of a {texture.format} texture")
        whole = (0, 0, *texture.size[:2])
        x, y, width, height = box = viewport or whole
        if x < 0 or y < 0 or x + width > whole[2] or y + height > whole[3]:
            raise ValueError(
                f"the viewport {box} does not lie within the target, which is {whole[2]}x{whole[3]}"
            )
        if (width, height) != (camera.width, camera.height):
            raise ValueError(
                f"the camera is {camera.width}x{camera.height} but the viewport is {width}x{height}; "
                f"use camera.resized({width}, {height})"
            )
        if isinstance(surface, wgpu.GPUTextureView):
            return Target(surface, format, (x, y), False, True)
        # Writing from compute takes a bind group, which pays only for a texture that comes again.
        storage = format == "rgba8unorm" and texture.usage & wgpu.TextureUsage.STORAGE_BINDING
        again = texture in self._views
        return Target(self._view(texture, format), format, (x, y), bool(storage and again), again)

    def depth(self, surface: Surface, camera: Camera, target: Target) -> wgpu.GPUTextureView:
        texture = self._texture_of("depth", surface, "TEXTURE_BINDING")
        if not texture.format.startswith("depth"):
            raise ValueError(f"depth must have a depth format, such as depth32float; got {texture.format}")
        if texture.size[:2] != target.view.size[:2]:
            raise ValueError(f"depth is {texture.size[:2]} in size, but the target is {target.view.size[:2]}")
        if camera.projection == "fisheye" or camera.lens:
            raise ValueError(
                "a fisheye or distorted camera has no projection matrix with which to decode a host's depth"
            )
        if camera.projection == "orthographic" and camera.far == math.inf:
            raise ValueError("an orthographic camera needs a finite far to decode a host's depth")
        if isinstance(surface, wgpu.GPUTextureView) and texture.size[2] * texture.mip_level_count > 1:
            return surface  # only the view knows which layer is meant
        return self._view(texture, texture.format.removesuffix("-stencil8"), "depth-only")


def checked_viewport(viewport: Sequence[int] | None) -> tuple[int, int, int, int] | None:
    if viewport is None:
        return None
    try:
        x, y, width, height = box = tuple(map(int, viewport))
        if box == tuple(viewport) and width > 0 and height > 0:
            return x, y, width, height
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"viewport must be (x, y, width, height) in whole pixels, not empty; got {viewport!r}")
