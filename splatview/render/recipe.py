"""A frame's commands, worked out once and recorded for as long as only the parameters change."""

import wgpu

from ..gpu import native
from ..gpu.timers import PassTimer
from .layers import Layers
from .project import Stages
from .quads import Quads
from .shot import Shot
from .tiles import Tiles


class Recipe:
    """The stages up to the blended layers, then last, then a draw onto the host's target if there is one."""

    def __init__(self, layers: Layers, shot: Shot, last: Stages, draw: native.Draw | None) -> None:
        self.layers, self._draw = layers, draw
        self._budget: tuple[int, ...] = ()
        self._before, self._after = layers.projector.stages(shot.layout), last  # the quads
        if isinstance(layers, Tiles):
            self._budget = layers.budget(shot)
            self._before, self._after = self._before + layers.stages(shot) + last, []
        self._flat = [step for _, steps in self._before for step in steps]

    def record(
        self,
        encoder: wgpu.GPUCommandEncoder,
        shot: Shot,
        view: wgpu.GPUTextureView | None = None,
        timer: PassTimer | None = None,
    ) -> None:
        setting = self.layers.projector.set_parameters(encoder, shot, *self._budget)
        if timer is None:
            native.record(encoder, setting + self._flat)
        else:
            _record_apart(encoder, [("project", setting), *self._before], timer)
        if isinstance(self.layers, Quads):
            self.layers.draw(encoder, shot, _stamps(timer, "blend: render/quads"))
            _record_apart(encoder, self._after, timer)
        if self._draw is not None:
            native.record_draw(encoder, view, self._draw, _stamps(timer, "composite: render/composite"))


def _stamps(timer: PassTimer | None, name: str) -> native.Timestamps | None:
    return None if timer is None else timer.stamps(name)


def _record_apart(encoder: wgpu.GPUCommandEncoder, stages: Stages, timer: PassTimer | None) -> None:
    """A pass for each dispatch, since only a pass can be timed."""
    for stage, steps in stages:
        for step in steps:
            native.record(encoder, [step], _stamps(timer, f"{stage}: {step.name}"))
