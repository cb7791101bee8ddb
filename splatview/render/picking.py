"""The splat that contributes most to a pixel."""

from dataclasses import dataclass

import numpy as np

from ..camera import Camera, Matrix
from ..errors import FormatError
from ..gpu import memory
from .drawer import Drawer
from .outputs.table import COLOUR
from .scene.instances import Instance


@dataclass(frozen=True, eq=False)
class Hit:
    instance: Instance
    index: int  # its row in instance.splats
    position: Matrix  # in the world: on the pixel's ray, at the splat's depth


def pick(drawer: Drawer, camera: Camera, pixel: tuple[int, int]) -> Hit | None:
    try:
        drawer.table.choose(camera, drawer.rows(camera), wait=True)
    except FormatError:  # as on the screen, other levels stand in
        drawer.table.choose(camera, drawer.rows(camera), wait=False)
    setup, inputs = (
        drawer.setup(camera, (COLOUR,))._replace(method="pick"),
        drawer.inputs(camera, None, {}, pixel),
    )
    device = drawer.device
    encoder = device.create_command_encoder()
    prepared = drawer.workspace.prepare(setup, inputs)
    prepared.record(encoder, drawer.rows(camera))
    buffers = prepared.plan.buffers
    device.queue.submit([encoder.finish()])
    count = int(memory.read(device, buffers.get("counters").buffer, np.uint32, 1)[0])
    if not count:
        return None
    slots, depths, alphas = (
        memory.read(device, buffers.get(f"hit_{name}").buffer, dtype, count)
        for name, dtype in (("slots", np.uint32), ("depths", np.float32), ("alphas", np.float32))
    )
    order = np.lexsort([slots, depths])
    best = order[np.argmax(alphas[order] * np.cumprod(np.r_[1, 1 - alphas[order][:-1]]))]
    instance, index = inputs.layout.locate(slots[best])
    x, y = pixel
    return Hit(drawer.table.instances[instance], int(index), camera.unproject(x + 0.5, y + 0.5, depths[best]))
