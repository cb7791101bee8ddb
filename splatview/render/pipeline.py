"""A frame from first stage to last, and the working memory that frames share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import wgpu

from ..gpu import memory, native
from ..gpu.native import Dispatch
from .composite import Target, composite
from .instances import SLOT_BYTES
from .layers import Layers
from .pages import CHUNK
from .project import Projector, Stages
from .quads import Quads
from .shot import Shot, status_offset
from .tiles import Tiles

FRAMES_BETWEEN_POLLS = 32
SIZE_STEP = 128

# Gives a pass's timestamp_writes, from its stage and its shader.
Stopwatch = Callable[[str, str], dict[str, Any]]


class Pipeline:
    """Frames run one after another on the GPU, so any number of them can use the same memory."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.device = device
        self._projector: Projector | None = None
        self.layers: Layers | None = None
        self._frames = 0  # since the layers were made
        usage = memory.Usage.MAP_READ | memory.Usage.COPY_DST
        self._poll_buffer = memory.create_buffer(device, "pairs wanted", 4, usage)
        self._poll: native.Download | None = None

    def projector_for(self, shot: Shot) -> Projector:
        if self._projector is None or not self._projector.suits(shot):
            slots = shot.layout.slots
            if self._projector is not None and self._projector.slots < slots:  # it will grow again
                most = memory.binding_limit(self.device) // SLOT_BYTES
                slots = min(slots + slots // 8, most) // CHUNK * CHUNK
            self._projector = self.layers = None  # free the old memory before taking more
            self._projector = Projector(self.device, slots, 2 * len(shot.instance_rows), shot.depth_bits)
        return self._projector

    def _layers_for(self, shot: Shot) -> Layers:
        projector = self.projector_for(shot)
        kind = Tiles if shot.method == "tiles" else Quads
        size = shot.camera.width, shot.camera.height
        if not isinstance(self.layers, kind) or not fits(size, self.layers.size):
            size = grown(self.device, size, self.layers.size if self.layers else size)
            self.layers, self._frames = None, 0
            self.layers = kind(projector, size)
        return self.layers

    def record(
        self, encoder: wgpu.GPUCommandEncoder, shot: Shot, target: Target, stopwatch: Stopwatch | None = None
    ) -> None:
        layers = self._layers_for(shot)
        frame, stages = shot.parameters(), layers.projector.stages(shot.layout)
        if isinstance(layers, Tiles):
            layers.fill_in(frame, shot)
            stages += layers.stages(shot)
        layers.projector.write_parameters(encoder, shot, frame)
        _record_stages(encoder, stages, stopwatch)
        if isinstance(layers, Quads):
            layers.draw(encoder, shot, timestamp_writes=stopwatch and stopwatch("blend", "render/quads"))
        timestamps = stopwatch and stopwatch("composite", "render/composite")
        composite(encoder, layers, shot, target, timestamp_writes=timestamps)

    def copy_pairs_wanted(self, encoder: wgpu.GPUCommandEncoder, buffer: wgpu.GPUBuffer) -> None:
        if self._projector is not None:
            encoder.copy_buffer_to_buffer(
                self._projector.status, status_offset("most_pairs_wanted"), buffer, 0, 4
            )

    def pair_capacity(self) -> float:
        return self.layers.bins.capacity if isinstance(self.layers, Tiles) else np.inf

    def make_room(self, pairs: int) -> None:
        if isinstance(self.layers, Tiles):
            self.layers.grow(pairs)

    def follow_demand(self) -> None:
        """Grow the bin lists if earlier frames wanted more. It asks now and then, and never waits."""
        self._frames += 1
        if self._poll is not None and self._poll.arrived:
            poll, self._poll = self._poll, None
            pairs = poll.wait()[0].cast("I")[0]
            poll.close()
            self.make_room(pairs)
        early = self._frames.bit_count() == 1
        if (
            self._poll is None
            and isinstance(self.layers, Tiles)
            and (early or self._frames % FRAMES_BETWEEN_POLLS == 0)
        ):
            # A submit of its own: the caller's encoder may be submitted late, or never.
            encoder = self.device.create_command_encoder()
            self.copy_pairs_wanted(encoder, self._poll_buffer)
            self._poll = native.Download(self.device, encoder, [self._poll_buffer])


def fits(size: tuple[int, int], room: tuple[int, int]) -> bool:
    return size[0] <= room[0] and size[1] <= room[1]


def grown(device: wgpu.GPUDevice, size: tuple[int, int], old: tuple[int, int]) -> tuple[int, int]:
    """Room for both sizes. A side that grows takes a step more, since a dragged window goes on growing."""
    longest = device.limits["max-texture-dimension-2d"]
    width, height = (
        was if new <= was else min(new + SIZE_STEP, longest) for new, was in zip(size, old, strict=True)
    )
    # A wide image after a tall one must not ask for the square around both.
    wasteful = width * height > max(4 * max(size[0] * size[1], old[0] * old[1]), 2**22)
    return size if wasteful else (width, height)


def _record_stages(encoder: wgpu.GPUCommandEncoder, stages: Stages, stopwatch: Stopwatch | None) -> None:
    if stopwatch is None:
        dispatches: list[Dispatch] = []
        for _, steps in stages:
            dispatches += steps
        native.record(encoder, dispatches)
        return
    for stage, steps in stages:
        for step in steps:
            native.record(encoder, [step], timestamp_writes=stopwatch(stage, step.name))
