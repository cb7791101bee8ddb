"""The descriptions of a frame, from what is asked for down to what decides its commands.

A `Job` says what to produce. `FrameSettings` adds the camera's optics, the scene and the renderer's options,
and so is everything about a frame but its instance rows. A `FrameSpec` is the part of that which decides the
shaders and the buffers' sizes; many settings share one spec.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import wgpu

from ...gpu.memory import binding_limit
from ...gpu.shaders import Compiler
from ...splats import KERNELS
from ..outputs import COLOUR, FLOAT_COLOUR, HDR_COLOUR, MEDIAN, NORMALS, Output
from ..settings import Colour, Optics, RenderOptions
from ..storage.layout import Layout
from ..storage.scene import ResolvedScene

WIDE_KERNEL = "wide"  # Through a wide lens, it draws the splats of every kernel.
KERNEL_FILES = (*KERNELS, WIDE_KERNEL)
MAX_FITTED_KEY_BITS = 24  # A float32 cannot share out more keys than this.


def max_reserved_slots(slots: int) -> int:
    """Return how many slots the buffers may keep room for, at most, while a view needs only `slots`."""
    return 2 * slots + 2**16


class Composite(NamedTuple):
    """How the finished image is drawn onto a host's target that compute shaders cannot write."""

    format: str
    linear: bool  # Whether the target takes linear light.
    over: bool  # Whether the image is laid over what the target holds.
    shown: tuple[Output, ...] = ()  # An output to draw in place of colour.


class Job(NamedTuple):
    """What a frame produces, and from which of the caller's textures."""

    outputs: tuple[Output, ...] = (COLOUR,)  # Colour comes first. With none, nothing is rasterized.
    background: Colour | None = (0, 0, 0)
    # By their names in the shaders: any of "occluder", "background_image", "colour_image" for a host's target
    # that compute shaders write, and "target" for one that is composited on.
    textures: tuple[tuple[str, wgpu.GPUTextureView], ...] = ()
    origin: tuple[int, int] = (0, 0)  # The viewport's corner, or the pixel to pick.
    composite: Composite | None = None
    follow_up: Hashable = None  # A `pipeline.FollowUp`, for work that is recorded after the frame.
    is_for_host: bool = False  # Whether it draws into a host's target.
    host_call: Hashable = None  # The call of `encode` that it was made for.
    may_repeat: bool = True  # Whether its textures may be held on to, in the hope that the same job follows.


class FrameSettings(NamedTuple):
    """Everything about a frame but its instance rows. Equal settings give the very same commands."""

    options: RenderOptions
    optics: Optics
    scene: ResolvedScene
    job: Job
    views: int = 1

    @property
    def sorts_by_distance(self) -> bool:
        """Whether splats are sorted by their distance from the eye, as they are if that is their depth."""
        return self.options.order == "distance" or self.optics.lens.depth_is_range


class FrameResources(NamedTuple):
    """What a frame's commands refer to, besides the memory of its spec."""

    layout: Layout
    named: Mapping[str, Any]  # Textures and buffers, by their names in the shaders.
    origin: tuple[int, int] = (0, 0)


class Numbered(NamedTuple):
    """A row of a table that a shader's `#for` goes through."""

    name: str
    number: int


class FrameSpec(NamedTuple):
    """All that decides a frame's shaders and the sizes of its buffers."""

    compiler: Compiler
    method: str  # The rasterizer's name, or "" if nothing is rasterized.
    views: int
    size: tuple[int, int]  # Of one view.
    lens_shader: str
    lens_constants: tuple[tuple[str, Any], ...]
    slots_per_view: int  # The buffers' capacity; a frame may use fewer.
    instances_per_view: int  # This is a capacity too.
    demand: int  # The most that earlier frames wanted of the rasterizer's growing buffers.
    sh_degree: int
    kernels: tuple[str, ...]  # The names of their files in shaders/kernels/.
    colour_spaces: tuple[str, ...]
    modifiers: tuple[str, ...]
    lists_assignments: bool  # Whether tables say which clusters each view draws.
    depth_bits: int
    sorts_by_distance: bool
    outputs: tuple[Output, ...]
    textures: tuple[str, ...]  # The names of the job's textures.
    composite: Composite | None
    follow_up: Any  # A `pipeline.FollowUp`, or None.
    is_for_host: bool

    @property
    def device(self) -> wgpu.GPUDevice:
        return self.compiler.device

    @property
    def slots(self) -> int:
        return self.views * self.slots_per_view

    @property
    def image_size(self) -> tuple[int, int]:
        """The size of an output's texture, in which the views lie one below the other."""
        return self.size[0], self.views * self.size[1]

    @property
    def colour(self) -> Output:
        return self.outputs[0] if self.outputs else COLOUR

    @property
    def blended(self) -> tuple[Output, ...]:
        """The blended outputs other than colour."""
        return tuple(output for output in self.outputs[1:] if output.is_blended)

    @property
    def surface(self) -> tuple[Output, ...]:
        """The outputs that come from one splat at each pixel, and are not blended."""
        return tuple(output for output in self.outputs if not output.is_blended)

    @property
    def finds_hits(self) -> bool:
        """Whether it needs to know where rays hit splats: for median depth, or to pick, with no outputs."""
        return MEDIAN in self.outputs or not self.outputs

    @property
    def only_ellipses(self) -> bool:
        return self.kernels == ("ellipse",)

    @property
    def splat_vectors(self) -> int:
        """How many 16-byte vectors one projected splat takes. Plain ellipses need only the first two."""
        is_plain = self.only_ellipses and NORMALS not in self.outputs and not self.finds_hits
        return 2 if is_plain else 4

    @property
    def splits_projected(self) -> bool:
        """Whether the projected splats need two buffers."""
        return 16 * self.splat_vectors * self.slots > binding_limit(self.device)

    def constants(self) -> dict[str, Any]:
        """Return the constants that any shader may use. They compile out what the frame does not need."""
        return {
            "LENS": self.lens_shader,
            **dict(self.lens_constants),
            "KERNELS": tuple(Numbered(name, KERNEL_FILES.index(name)) for name in self.kernels),
            "ONLY_ELLIPSES": self.only_ellipses,
            "FITTED_KEY_BITS": min(self.depth_bits, MAX_FITTED_KEY_BITS),
            "FINDS_HITS": self.finds_hits,
            "SPLAT_VECTORS": self.splat_vectors,
            "FULL_SPLATS": self.splat_vectors > 2,
            "SPLIT_PROJECTED": self.splits_projected,
            "PROJECTED_ACCESS": "storage",
            "WRITES_PROJECTED": False,
            "OCCLUDED": "occluder" in self.textures,
            "BACKGROUND_IMAGE": "background_image" in self.textures,
            "WRITES_HOST_TARGET": "colour_image" in self.textures,
            "LINEAR_LIGHT": self.colour_spaces == ("linear",),
            "COLOUR_FORMAT": self.colour.format,
            "BYTE_COLOUR": self.colour == COLOUR,
            "HDR_COLOUR": self.colour == HDR_COLOUR,
            "BLENDED": self.blended,
            "SURFACE": self.surface,
            "SHOWING": False,
            "HALF_PRECISION": False,
        }

    @property
    def needs_float32(self) -> bool:
        """Whether blending must be done in float32 throughout.

        Half precision knows a transmittance only to about a thousandth. That does not show in colour, but
        depths and features have no bound, and a far one behind a nearly opaque splat would be wrong.
        """
        return self.colour == FLOAT_COLOUR or bool(self.blended) or self.follow_up is not None
