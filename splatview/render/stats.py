"""Counts and GPU times of a frame."""

from collections import defaultdict
from dataclasses import dataclass, field

import wgpu

from ..gpu import memory
from ..gpu.timers import PassTimer
from .composite import Target
from .pipeline import Pipeline
from .shot import STATUS, Shot


@dataclass(frozen=True)
class Stats:
    """Times are GPU milliseconds, and absent on a device without the timestamp-query feature."""

    visible: int = 0  # splats left after culling
    pairs: int = 0  # entries in the bin lists of the tiles method
    stage_ms: dict[str, float] = field(default_factory=dict)
    shader_ms: dict[str, float] = field(default_factory=dict)  # the same time, by "stage: shader"


def measure(pipeline: Pipeline, shot: Shot, frames: int) -> Stats:
    """Draw the shot this many times back to back, each pass under a timer."""
    device = pipeline.device
    # One for each frame: with many pages, 50 frames have more passes than a timer has queries.
    timers = [PassTimer(device) if "timestamp-query" in device.features else None for _ in range(frames)]
    size, usage = (shot.camera.width, shot.camera.height), wgpu.TextureUsage.RENDER_ATTACHMENT
    texture = memory.create_texture(device, "image", size, "rgba8unorm", usage)
    target = Target(texture.create_view(), texture.format)
    encoder = device.create_command_encoder()
    for timer in timers:
        pipeline.draw(encoder, shot, target, timer)
    device.queue.submit([encoder.finish()])
    stage_ms: dict[str, float] = defaultdict(float)
    shader_ms: dict[str, float] = defaultdict(float)
    for timer in filter(None, timers):
        for name, time in timer.milliseconds().items():
            stage_ms[name.partition(":")[0]] += time / frames
            shader_ms[name] += time / frames
    status = memory.read(device, pipeline.projector_for(shot).status, STATUS, 1)[0]
    pairs = int(status["pairs"]) if shot.method == "tiles" else 0
    return Stats(int(status["visible"]), pairs, dict(stage_ms), dict(shader_ms))
