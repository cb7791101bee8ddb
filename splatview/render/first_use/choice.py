"""Choosing the rasterizer and the compiler that an adapter gets right. gpu/trust.py keeps the verdicts."""

import time
from functools import partial

import wgpu

from ...camera import Camera
from ...gpu import memory, trust
from ...gpu.adapters import is_cpu
from ...gpu.attached import per_device
from ...gpu.shaders import Compiler, ShaderError
from ..frames.cache import DrawingPath
from ..frames.rasterizer import Rasterizer
from ..frames.spec import FrameSettings, Job
from ..gpu_engine import GpuEngine
from ..rasterizers import RASTERIZERS, rasterizers_for
from ..storage.pages import max_slots
from .scenes import realistic_load
from .trials import Variant, engine_on, try_method, try_variant

SOFTWARE_DRIVER_METHOD = "quads"  # It is several times as fast there, and a race would take seconds.
# To win, a later rasterizer must take less than this share of an earlier one's time, so that noise does not
# decide the race.
CLEAR_WIN = 0.8
RACE_SPLATS = 40_000  # In each of nine instances.
RACE_ROUNDS = 3
FRAMES_PER_ROUND = 3


def _method_check(rasterizer: Rasterizer) -> dict[str, trust.Check]:
    return {f"the {rasterizer.name} method": partial(try_method, rasterizer=rasterizer)}


def _variant_name(rasterizer: Rasterizer, variant: Variant) -> str:
    return f"{rasterizer.name} with {variant}"


def _variant_check(rasterizer: Rasterizer, variant: Variant) -> dict[str, trust.Check]:
    return {_variant_name(rasterizer, variant): partial(try_variant, rasterizer=rasterizer, variant=variant)}


def _first_that_works(
    device: wgpu.GPUDevice, checks: dict[Rasterizer, dict[str, trust.Check]]
) -> DrawingPath:
    """Return the first rasterizer that passes its checks. If none does, raise the first one's fault."""
    faults: list[trust.DriverFault] = []
    for rasterizer, own_checks in checks.items():
        try:
            compiler = trust.compiler_for_paths(device, own_checks)
        except trust.DriverFault as fault:
            faults.append(fault)
            continue
        if faults:
            trust.warn_once(device, f"{faults[0].what}, so it draws with {rasterizer.name}")
        return DrawingPath(rasterizer, compiler)
    raise faults[0]


class CheckedPaths:
    """The `PathChooser` of a renderer. It tries each variant of the shaders before a frame first uses it."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self._chosen: dict[object, DrawingPath] = per_device(device, CheckedPaths, dict)

    def choose(self, settings: FrameSettings) -> DrawingPath:
        variant = Variant.of(settings)
        candidates = rasterizers_for(settings.options.method, settings.job, self._device)
        key = variant, *candidates
        if key not in self._chosen:
            checks = {each: _method_check(each) | _variant_check(each, variant) for each in candidates}
            self._chosen[key] = _first_that_works(self._device, checks)
        return self._chosen[key]

    def report(self, settings: FrameSettings, path: DrawingPath, error: ShaderError) -> None:
        trust.report_fault(path.compiler, _variant_name(path.rasterizer, Variant.of(settings)), error)
        self._chosen.clear()


def working_method(device: wgpu.GPUDevice, method: str) -> str:
    """Resolve "auto" or a rasterizer's name to the name of one that draws correctly on this device."""
    if method == "auto" and is_cpu(device):
        method = SOFTWARE_DRIVER_METHOD
    elif method == "auto":
        method = trust.remembered(device, "the faster method", partial(_race, device))
    checks = {rasterizer: _method_check(rasterizer) for rasterizer in rasterizers_for(method, Job(), device)}
    return _first_that_works(device, checks).rasterizer.name


def _race(device: wgpu.GPUDevice) -> str:
    """Return the name of the rasterizer that draws a realistic scene the fastest."""
    # On a device with low limits, the scene is as large as it may be.
    splats, places, camera = realistic_load(min(RACE_SPLATS, max_slots(device) // 10))
    seconds = {}
    for rasterizer in RASTERIZERS.values():
        try:
            compiler: Compiler = trust.compiler_for_paths(device, _method_check(rasterizer))
        except trust.DriverFault:
            return rasterizer.name  # The caller then meets this fault, reports it, and takes another.
        engine = engine_on(compiler, rasterizer)
        for place in places:
            engine.table.add(splats, place)
        seconds[rasterizer.name] = frame_seconds(engine, camera)
    fastest = next(iter(seconds))
    for name in seconds:
        if seconds[name] < CLEAR_WIN * seconds[fastest]:
            fastest = name
    return fastest


def frame_seconds(engine: GpuEngine, camera: Camera) -> float:
    """Return the wall time of a frame. It is the least of a few rounds, since other work only adds to it."""

    def seconds_each(frames: int) -> float:
        start = time.perf_counter()
        for _ in range(frames):
            encoder = engine.device.create_command_encoder()
            engine.record(encoder, camera, Job())
            engine.device.queue.submit([encoder.finish()])
        memory.flush(engine.device)
        return (time.perf_counter() - start) / frames

    for _ in range(2):  # These compile the shaders, and let the buffers grow.
        seconds_each(1)
    return min(seconds_each(FRAMES_PER_ROUND) for _ in range(RACE_ROUNDS))
