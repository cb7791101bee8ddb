"""What a rasterizer is: a way to blend the sorted splats into images. Each method has one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import wgpu

from .projection import Hook
from .spec import FrameSpec, Job
from .stage import Buffer, Stage


class Overflow(NamedTuple):
    """How a rasterizer reports that its buffers were too small for a frame to be drawn at full speed.

    Such a frame must still be right. The buffers then grow through `FrameSpec.demand`.

    Attributes:
        buffer: A struct of four u32. `count` is how many entries the latest frame used. `coarsening` is not
            zero if that frame did not fit, and was drawn with larger bins. `wanted` is how many entries the
            buffers should grow to hold for it, and `max_wanted` is the greatest `wanted` of any frame.
        capacity: Gives how much the buffers of a spec hold.
    """

    buffer: Buffer
    capacity: Callable[[FrameSpec], int]


class Rasterizer(ABC):
    """A method of blending. It owns its stages, its buffers and its shaders' folder, and keeps no state."""

    name: ClassVar[str]
    """The value of `Renderer.method`."""
    batches_match_single_views: ClassVar[bool]
    """Whether a view has the same pixels in a batch as alone, so that `capture_many` may make batches."""
    after_projection: ClassVar[Hook] = Hook()
    """A file with `after_projection(slot, splat)`, which projection calls for each visible splat."""
    at_start: ClassVar[Hook] = Hook()
    """A file with `start_frame(view, thread, visible_count)`, which 256 threads call for each view."""
    coverage: ClassVar[Hook] = Hook()
    """A file with a vertex shader that covers only the parts of the image where splats may be."""
    overflow: ClassVar[Overflow | None] = None
    """It is None if the rasterizer's buffers always suffice."""

    @abstractmethod
    def supports(self, job: Job, device: wgpu.GPUDevice) -> bool:
        """Return whether it can produce all that a job asks for on this device."""

    @abstractmethod
    def stages(self, spec: FrameSpec) -> list[Stage]:
        """Return the stages that follow the depth sort, and that write the image of each output."""

    def parameters(self, spec: FrameSpec, slots_per_view: int) -> dict[str, int]:
        """Return its own fields of the shaders' Frame, for a frame that really uses `slots_per_view`."""
        return {}

    def max_views(self, spec: FrameSpec) -> int | None:
        """Return how many views like this spec's single one a frame may have, if it sets any limit."""
        return None

    def coverage_vertices(self, spec: FrameSpec) -> int:
        """Return how many vertices its `coverage` hook draws."""
        return 0
