"""Which methods an adapter draws right, and which is the faster. gpu/trust.py remembers the answers."""

import time
from functools import partial

import numpy as np
import wgpu

from ..camera import Camera
from ..gpu import memory, trust
from ..gpu.adapters import is_cpu
from ..gpu.shaders import Compiler, per_device
from ..sort.check import sorting_compiler
from . import capture
from .drawer import Drawer
from .outputs.table import COLOUR
from .trial_scenes import known_scene, realistic_load

METHODS = ("quads", "tiles")
LEAST_PSNR = 48
CLEAR_WIN = 0.8  # of tiles' time; nearer than this, noise could decide the race
ROUNDS, FRAMES = 3, 3


def _check(compiler: Compiler, method: str) -> str:
    if not compiler.plain and sorting_compiler(compiler.device).plain:
        return "its sort is wrong"
    splats, camera, picture = known_scene()
    drawer = Drawer(compiler.device, method, lambda _: compiler)
    drawer.table.add(splats, None)
    frame = capture.one(drawer, camera, capture.Options.of())
    score = -10 * np.log10(np.mean((frame.rgb / 255 - picture) ** 2))
    return trust.RIGHT if score >= LEAST_PSNR else f"a known picture has {score:.0f} dB"


def compiler_for(device: wgpu.GPUDevice, method: str) -> Compiler:
    """The fastest compiler with which the method is right."""
    return per_device(
        device,
        method,
        lambda: trust.working_compiler(device, f"the {method} method", partial(_check, method=method)),
    )


def frame_seconds(drawer: Drawer, camera: Camera, frames: int = FRAMES) -> float:
    """Wall time a frame, back to back: the least of a few rounds, since other work only adds to it."""
    setup, inputs = drawer.setup(camera, (COLOUR,)), drawer.inputs(camera, (0, 0, 0), {})
    rounds = []
    for count in [1, 1] + [frames] * ROUNDS:  # the first compile, and let the bin lists grow
        start = time.perf_counter()
        for _ in range(count):
            encoder = drawer.device.create_command_encoder()
            drawer.workspace.follow_demand(setup)
            drawer.workspace.prepare(setup, inputs).record(encoder, drawer.rows(camera))
            drawer.device.queue.submit([encoder.finish()])
        memory.flush(drawer.device)
        rounds.append((time.perf_counter() - start) / count)
    return min(rounds[2:])


def _race(device: wgpu.GPUDevice) -> str:
    splats, places, camera = realistic_load()
    drawer, seconds = Drawer(device, "", partial(compiler_for, device)), {}
    for place in places:
        drawer.table.add(splats, place)
    for drawer.method in METHODS:
        try:
            compiler_for(device, drawer.method)
        except trust.DriverFault:  # chosen meets this fault again, and reports it
            return drawer.method
        seconds[drawer.method] = frame_seconds(drawer, camera)
    return "quads" if seconds["quads"] < CLEAR_WIN * seconds["tiles"] else "tiles"


def chosen(device: wgpu.GPUDevice, method: str) -> str:
    """The method to use for "auto", "quads" or "tiles": the other, if this adapter gets that one wrong."""
    if method == "auto":
        method = (
            "quads"
            if is_cpu(device)
            else trust.remembered(device, "the faster method", partial(_race, device))
        )
    try:
        compiler_for(device, method)
    except trust.DriverFault as fault:
        method = METHODS[1 - METHODS.index(method)]
        compiler_for(device, method)
        trust.warn_once(device, f"{fault.what}, so it draws with {method}")
    return method
