"""What a host passes to `Renderer.encode`: its checks, and the job that suits it."""

import math
import weakref
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import wgpu

from ..common.parsing import parse_background
from ..gpu import recording
from ..gpu.adapters import check_owned, check_usable
from .frames.spec import Composite, Job
from .outputs import COLOUR, HDR_COLOUR, Output
from .settings import Colour, Optics

TARGET_FORMATS = (
    "rgba8unorm",
    "rgba8unorm-srgb",
    "bgra8unorm",
    "bgra8unorm-srgb",
    "rgba16float",
    "rgb10a2unorm",
)
TextureOrView: TypeAlias = wgpu.GPUTexture | wgpu.GPUTextureView
Viewport = tuple[int, int, int, int]


class EncodeCall(NamedTuple):
    """The arguments of `Renderer.encode`, but for the encoder and the camera's pose and intrinsics."""

    optics: Optics
    target: TextureOrView
    depth: TextureOrView | None
    background: Colour | None
    viewport: Viewport | None
    format: str | None
    linear: bool
    shown: tuple[Output, ...]


class Target(NamedTuple):
    """A host's target, once it is checked."""

    view: wgpu.GPUTextureView
    format: str
    origin: tuple[int, int]  # The viewport's corner.
    is_repeated: bool  # Whether it was drawn into before. A window's texture is new in every frame.
    is_storage: bool  # Whether a compute shader should write it.


class HostTargets:
    """Turns calls of `encode` into jobs. It keeps its views for as long as the host keeps the textures."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self._views: weakref.WeakKeyDictionary[wgpu.GPUTexture, dict[str, wgpu.GPUTextureView]]
        self._views = weakref.WeakKeyDictionary()

    def job_for(self, call: EncodeCall, latest: Job | None = None) -> Job:
        """Check a call, and return its job. It is the latest frame's job if that came from an equal call."""
        if latest is not None and latest.host_call == call and _can_still_be_used(call):
            return latest
        check_usable(self._device)
        return self._new_job(call)

    def _new_job(self, call: EncodeCall) -> Job:
        target = self._checked_target(call)
        textures = {}
        if call.depth is not None:
            textures["occluder"] = self._checked_depth(call.depth, call.optics, target)
        colour, composite = COLOUR, None
        if target.is_storage and call.background is not None and not call.linear and not call.shown:
            textures["colour_image"] = target.view
        else:
            textures["target"] = target.view
            is_srgb = target.format.endswith("-srgb")
            composite = Composite(
                target.format, linear=is_srgb or call.linear, over=call.background is None, shown=call.shown
            )
            takes_encoded_bytes = is_srgb or ("8unorm" in target.format and not call.linear)
            if call.background is None or not takes_encoded_bytes:
                colour = HDR_COLOUR
        return Job(
            outputs=(colour, *call.shown),
            background=call.background,
            textures=tuple(textures.items()),
            origin=target.origin,
            composite=composite,
            is_for_host=True,
            host_call=call,
            may_repeat=target.is_repeated,
        )

    def _checked_texture(self, name: str, given: TextureOrView, usage: str) -> wgpu.GPUTexture:
        texture = _texture_of(given)
        check_owned(self._device, name, texture, wgpu.GPUTexture, "texture or view")
        if texture.sample_count != 1:
            raise ValueError(f"{name} is multisampled, and must be single-sampled; resolve it first")
        if not texture.usage & getattr(wgpu.TextureUsage, usage):
            raise ValueError(f"{name} needs the {usage} usage")
        return texture

    def _view(self, texture: wgpu.GPUTexture, format: str, aspect: str = "all") -> wgpu.GPUTextureView:
        views = self._views.setdefault(texture, {})
        if format in views:
            return views[format]
        try:
            view = texture.create_view(
                format=format, aspect=aspect, dimension="2d", mip_level_count=1, array_layer_count=1
            )
        except wgpu.GPUValidationError as error:
            raise ValueError(
                f"no 2D {format} view can be made of this {texture.format} texture: it must be 2D, "
                "not destroyed, and list any other format in its view_formats"
            ) from error
        # A view that still refers to its texture would keep its own key alive.
        if recording.detach_view(view):
            views[format] = view
        return view

    def _checked_target(self, call: EncodeCall) -> Target:
        texture = self._checked_texture("target", call.target, "RENDER_ATTACHMENT")
        format = call.format or texture.format
        if format not in TARGET_FORMATS:
            raise ValueError(f"the target's format must be one of {TARGET_FORMATS}; got {format!r}")
        if format.removesuffix("-srgb") != texture.format.removesuffix("-srgb"):
            raise ValueError(f"format={format!r} cannot be a view of a {texture.format} texture")
        full_width, full_height = texture.size[:2]
        x, y, width, height = viewport = call.viewport or (0, 0, full_width, full_height)
        if x < 0 or y < 0 or x + width > full_width or y + height > full_height:
            raise ValueError(
                f"the viewport {viewport} does not lie within the target, which is {full_width}x{full_height}"
            )
        if (width, height) != call.optics.size:
            raise ValueError(
                "the camera is {}x{} but the viewport is ".format(*call.optics.size)
                + f"{width}x{height}; use camera.resized({width}, {height})"
            )
        if isinstance(call.target, wgpu.GPUTextureView):
            return Target(call.target, format, (x, y), is_repeated=True, is_storage=False)
        # Writing from a compute shader takes a bind group, which pays only for a texture that comes again.
        is_repeated = texture in self._views
        can_store = format == "rgba8unorm" and bool(texture.usage & wgpu.TextureUsage.STORAGE_BINDING)
        return Target(self._view(texture, format), format, (x, y), is_repeated, can_store and is_repeated)

    def _checked_depth(self, given: TextureOrView, optics: Optics, target: Target) -> wgpu.GPUTextureView:
        texture = self._checked_texture("depth", given, "TEXTURE_BINDING")
        if not texture.format.startswith("depth"):
            raise ValueError(f"depth must have a depth format, such as depth32float; got {texture.format}")
        if texture.size[:2] != target.view.size[:2]:
            raise ValueError(f"depth is {texture.size[:2]} in size, but the target is {target.view.size[:2]}")
        if not optics.lens.has_projection_matrix:
            raise ValueError(
                "a fisheye, panoramic or distorted camera has no projection matrix with which to decode a "
                "host's depth"
            )
        if optics.lens.has_parallel_rays and optics.far == math.inf:
            raise ValueError("an orthographic camera needs a finite far to decode a host's depth")
        if isinstance(given, wgpu.GPUTextureView) and texture.size[2] * texture.mip_level_count > 1:
            return given  # Only the view knows which layer is meant.
        return self._view(texture, texture.format.removesuffix("-stencil8"), "depth-only")


def _can_still_be_used(call: EncodeCall) -> bool:
    """Return False if a texture of the call was destroyed, or if its device was lost."""
    try:
        recording.interface.probe_texture(_texture_of(call.target))
        if call.depth is not None:
            recording.interface.probe_texture(_texture_of(call.depth))
    except wgpu.GPUError:
        return False
    return True


def _texture_of(given: TextureOrView) -> wgpu.GPUTexture:
    return given.texture if isinstance(given, wgpu.GPUTextureView) else given


# A render loop passes the same colour in every frame.
_parse_hashable_background = lru_cache(16)(parse_background)


def checked_background(background: Any) -> Colour | None:
    try:
        return _parse_hashable_background(background)
    except TypeError:  # A list or an array cannot be a key of the cache.
        return parse_background(background)


def checked_viewport(viewport: Sequence[int] | None) -> Viewport | None:
    if viewport is None:
        return None
    try:
        x, y, width, height = whole = tuple(map(int, viewport))
        if whole == tuple(viewport) and width > 0 and height > 0:
            return x, y, width, height
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"viewport must be (x, y, width, height) in whole pixels, not empty; got {viewport!r}")
