"""Finding the splat that contributes most to a pixel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..camera import Matrix
from ..gpu import memory, native, wgsl
from ..gpu.shaders import kernel
from .instances import Instance
from .project import Projector
from .shot import Shot

HIT = wgsl.struct_dtype("render/pick", "Hit")
FIRST_CAPACITY = 4096


@dataclass(frozen=True, eq=False)
class Hit:
    instance: Instance
    index: int  # in the instance's arrays
    position: Matrix  # in the world: on the pixel's ray, at the splat's depth


def _splats_at(projector: Projector, shot: Shot, capacity: int) -> NDArray[np.void]:
    device = projector.device
    count = memory.create_buffer(device, "hit count", 4)
    hits = memory.create_buffer(device, "hits", capacity * HIT.itemsize)
    search = kernel(device, "render/pick", **projector.record_constants())
    resources = {**projector.resources, "hit_count": count, "hits": hits}
    encoder = device.create_command_encoder()
    steps = projector.set_parameters(encoder, shot)
    steps += [step for _, stage in projector.stages(shot.layout) for step in stage]
    native.record(encoder, [*steps, search.dispatch(shot.layout.chunks, resources)])
    device.queue.submit([encoder.finish()])
    found = int(memory.read(device, count, np.uint32, 1)[0])
    return memory.read(device, hits, HIT, found) if found <= capacity else _splats_at(projector, shot, found)


def pick(projector: Projector, shot: Shot, instances: list[Instance]) -> Hit | None:
    """The hit at the pixel shot.origin."""
    hits = _splats_at(projector, shot, FIRST_CAPACITY)
    if not len(hits):
        return None
    hits = np.sort(hits, order=["depth", "slot"])
    weights = hits["alpha"] * np.cumprod(np.r_[1, 1 - hits["alpha"][:-1]])
    best = hits[weights.argmax()]
    instance, index = shot.layout.locate(int(best["slot"]))
    x, y = shot.origin
    return Hit(instances[instance], index, shot.camera.unproject(x + 0.5, y + 0.5, float(best["depth"])))
