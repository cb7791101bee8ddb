"""A frame from its first stage to its last. `encode`, captures, `pick` and `stats` all record this list."""

from typing import Protocol

from .composite import composite_stage
from .projection import Hook, projection_stages
from .rasterizer import Rasterizer
from .spec import FrameSpec
from .stage import Stage


class FollowUp(Protocol):
    """Work that reads a finished frame's buffers, as features, contributions and picking do.

    It is hashable. Its stage is recorded apart from the frame, and perhaps many times with other resources.
    """

    @property
    def is_only_result(self) -> bool:
        """Whether nothing of the frame itself is read back.

        The images may then be left unfinished. No overflow is noticed either, so the frame is never drawn
        again with larger buffers. It must therefore not depend on how far they happen to have grown.
        """

    def stage(self, spec: FrameSpec) -> Stage: ...


def frame_stages(spec: FrameSpec, rasterizer: Rasterizer | None) -> list[Stage]:
    """Return the stages in order. The host has written the frame's parameters and instance rows by then."""
    if rasterizer is None:
        return projection_stages(spec, Hook(), Hook())
    stages = projection_stages(spec, rasterizer.after_projection, rasterizer.at_start)
    stages += rasterizer.stages(spec)
    if spec.composite is not None:
        stages.append(composite_stage(spec, rasterizer))
    return stages
