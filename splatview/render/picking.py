"""Finding, on the GPU, the splat that contributes most to a pixel."""

from typing import NamedTuple

import numpy as np

from ..gpu import wgsl
from ..gpu.shaders import ceil_div
from .engine import PickedSplat
from .frames.plan import PreparedFrame
from .frames.projection import SORTED_SLOTS, VISIBLE, projected_buffers
from .frames.spec import FrameSpec
from .frames.stage import FRAME, INSTANCES, Buffer, Stage, StageBuilder, Step

THREADS = wgsl.constant("render/pick", "THREADS")

HIT_COUNT = Buffer("hit_count", np.uint32, lambda _: 1)
HIT_SPLATS = Buffer("hit_splats", np.dtype((np.uint32, 2)), lambda spec: spec.slots, is_transient=True)
HIT_DEPTHS = Buffer("hit_depths", np.float32, lambda spec: spec.slots, is_transient=True)
HIT_ALPHAS = Buffer("hit_alphas", np.float32, lambda spec: spec.slots, is_transient=True)


class ListHits(NamedTuple):
    """The follow-up of a frame that lists the splats that show at one pixel. It needs no rasterizer."""

    is_only_result: bool = True

    def stage(self, spec: FrameSpec) -> Stage:
        reads = (FRAME, INSTANCES, *projected_buffers(spec), VISIBLE, SORTED_SLOTS)
        return Stage("pick", _list_hits, reads, writes=(HIT_COUNT, HIT_SPLATS, HIT_DEPTHS, HIT_ALPHAS))


def _list_hits(stage: StageBuilder) -> list[Step]:
    return [stage.dispatch("render/pick", ceil_div(stage.spec.slots, THREADS))]


def strongest_hit(frame: PreparedFrame, rows: bytes) -> PickedSplat | None:
    """Draw a frame whose follow-up is `ListHits`, and return the hit with the greatest blend weight."""
    device, memory = frame.plan.spec.device, frame.plan.memory
    encoder = device.create_command_encoder()
    encoder.clear_buffer(memory.get(HIT_COUNT).buffer)
    frame.record(encoder, rows)
    frame.record_follow_up(encoder, {})
    device.queue.submit([encoder.finish()])
    count = int(memory.read(HIT_COUNT)[0])
    if not count:
        return None
    positions, slots = memory.read(HIT_SPLATS, count).T
    depths, alphas = memory.read(HIT_DEPTHS, count), memory.read(HIT_ALPHAS, count)
    front_to_back = np.argsort(positions)
    transmittances = np.cumprod(np.append(1, 1 - alphas[front_to_back][:-1]))
    best = front_to_back[np.argmax(alphas[front_to_back] * transmittances)]
    instance, index = frame.settings.scene.layout.locate(slots[best])
    return PickedSplat(int(instance), int(index), float(depths[best]))
