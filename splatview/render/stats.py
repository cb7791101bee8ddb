"""Counts and GPU times of a frame."""

from collections import defaultdict
from dataclasses import dataclass, field

import wgpu

from ..camera import Camera
from ..gpu import memory
from ..gpu.timers import PassTimer
from .buffers import PAIRS, VISIBLE
from .drawer import Drawer
from .frame_inputs import Composite
from .outputs.table import COLOUR


@dataclass(frozen=True)
class Stats:
    """Times are GPU milliseconds, and absent on a device without the timestamp-query feature."""

    visible: int = 0  # splats left after culling
    pairs: int = 0  # entries in the bin lists of the tiles method
    stage_ms: dict[str, float] = field(default_factory=dict)
    shader_ms: dict[str, float] = field(default_factory=dict)  # the same time, by "stage: shader"


def measure(drawer: Drawer, camera: Camera, frames: int) -> Stats:
    """Draw the view this many times back to back, as onto a window, each pass under a timer."""
    device, usage = drawer.device, wgpu.TextureUsage.RENDER_ATTACHMENT
    setup = drawer.setup(camera, (COLOUR,), ("target",), Composite(COLOUR.format, linear=False, over=False))
    target = memory.create_texture(device, "image", setup.size, COLOUR.format, usage).create_view()
    prepared = drawer.workspace.prepare(setup, drawer.inputs(camera, (0, 0, 0), {"target": target}))
    buffers, rows = prepared.plan.buffers, drawer.rows(camera)
    # One for each frame: with many pages, 50 frames have more passes than a timer has queries.
    timers = [PassTimer(device) if "timestamp-query" in device.features else None for _ in range(frames)]
    encoder = device.create_command_encoder()
    for timer in timers:
        if timer:
            prepared.record_timed(encoder, rows, timer)
        else:
            prepared.record(encoder, rows)
    device.queue.submit([encoder.finish()])
    stage_ms: dict[str, float] = defaultdict(float)
    shader_ms: dict[str, float] = defaultdict(float)
    for timer in filter(None, timers):
        for name, time in timer.milliseconds().items():
            stage_ms[name.partition(":")[0]] += time / frames
            shader_ms[name] += time / frames
    visible = memory.read(device, buffers.get("visible").buffer, VISIBLE, 1)["count"]
    pairs = memory.read(device, buffers.get("pairs").buffer, PAIRS, 1)["count"] * (setup.method == "tiles")
    return Stats(int(visible[0]), int(pairs[0]), dict(stage_ms), dict(shader_ms))
