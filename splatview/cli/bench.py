"""`splatview bench`: whether an adapter is right and how fast it is, as a table to paste into a report."""

import json
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import wgpu

import splatview as sv

from ..gpu import describe, memory, trust
from ..gpu.adapters import is_cpu
from ..render.first_use.scenes import realistic_load
from ..sort import RadixSorter
from . import info, options, selfcheck, values
from .first_view import first_view

ROUNDS = 3
ROUND_SECONDS = 0.2  # long enough for a GPU's clocks to rise
MIN_PSNR_BETWEEN_METHODS = 40  # dB

Report = dict[str, Any]


class BenchLoad(NamedTuple):
    """How much work is timed."""

    size: tuple[int, int]  # of the image, in pixels
    splats: int  # in each instance of the generated scene
    pairs: int  # of a key and a value, to sort


GPU_LOAD = BenchLoad((1920, 1080), 40_000, 2**23)  # With this many pairs, the sort does not wait for Python.
CPU_LOAD = BenchLoad((640, 360), 4_000, 2**18)


class BenchScene(NamedTuple):
    """What is drawn."""

    instances: list[tuple[Any, Any]]  # each one's splats, and its transform or None
    camera: sv.Camera


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="scenes to draw together (default: a generated one)")
    add("--size", type=values.size, metavar="WxH", help="in pixels (default: 1920x1080; on a CPU, 640x360)")
    add("--json", action="store_true", help="print JSON")
    options.add_adapter_option(parser)
    options.add_scene_options(parser)
    parser.set_defaults(eye=None, target=None, fov=None)


def run(args: Namespace) -> int:
    """Print the report. Raises DeviceError afterwards if a check failed."""
    device = selfcheck.device_if_any(args.adapter)
    load = CPU_LOAD if device is None or is_cpu(device) else GPU_LOAD
    args.size = args.size or load.size
    if device is not None and max(args.size) > (limit := device.limits["max-texture-dimension-2d"]):
        raise sv.DeviceError(f"--size exceeds the device's limit of {limit} pixels a side")
    scene = _scene(args, load.splats)
    report: Report = info.software() | {
        **_facts_of(device),
        "checks": [],
        "auto": None,
        "splats": sum(len(splats) for splats, _ in scene.instances),
        "size": args.size,
        "pairs": load.pairs,
        "ms": dict.fromkeys([*selfcheck.methods_on(device), "sort"]),
    }
    for row in _measure(device, scene, report):
        if not args.json:  # Each row is printed at once, in case a faulty driver ends the process.
            name, value = (cell.replace("|", "/") for cell in row)
            print(f"| {name:<36} | {value} |", flush=True)
    if args.json:
        print(json.dumps(report | {"checks": [check._asdict() for check in report["checks"]]}, indent=2))
    selfcheck.require(report["checks"])
    return 0


def _facts_of(device: wgpu.GPUDevice | None) -> Report:
    if device is None:
        return {"adapter": "no adapter", "kind": "cpu", "driver": "none", "features": [], "first_use": {}}
    return {
        "adapter": trust.name_of(device),
        "kind": describe(device).kind,
        "driver": "{vendor} {description}".format_map(device.adapter.info).strip(),
        "features": sorted(device.features),
        "first_use": trust.findings(device),  # This dictionary grows as the checks run.
    }


def _scene(args: Namespace, generated_splats: int) -> BenchScene:
    if scenes := [options.load_scene(path, args) for path in args.files]:
        return BenchScene([(splats, None) for splats in scenes], first_view(args, scenes).camera)
    splats, transforms, camera = realistic_load(generated_splats)
    splats = options.with_overrides(splats, args)
    return BenchScene([(splats, transform) for transform in transforms], camera.refitted(*args.size))


def _measure(device: wgpu.GPUDevice | None, scene: BenchScene, report: Report) -> Iterator[tuple[str, str]]:
    """Fill the report, and yield the table's rows on the way. What failed its check is not timed."""
    times, camera = report["ms"], scene.camera

    def check_row(result: selfcheck.CheckResult) -> tuple[str, str]:
        report["checks"].append(result)
        return f"check: {result.name}", f"{result.verdict}: {result.detail}"

    yield "splatview bench", report["adapter"]
    yield "---", "---"
    yield "driver", f"{report['driver']} ({report['kind']})"
    yield "software", info.software_text(report)
    yield "features", ", ".join(report["features"]) or "none"
    for result in selfcheck.run_checks(device):
        yield check_row(result)

    failed = " ".join(result.name for result in report["checks"] if not result.passed)
    methods = [method for method in selfcheck.methods_on(device) if method not in failed]
    with suppress(sv.DeviceError), sv.Renderer(device=device) as renderer:
        report["auto"] = renderer.method if renderer.method in methods else None
    for question, answer in report["first_use"].items():
        yield f"first use: {question}", answer
    yield "auto takes", report["auto"] or "none"

    yield "scene", f"{report['splats']:,} splats at {camera.width}x{camera.height}"
    pictures = {}
    for method in methods:
        pictures[method], times[method] = _draw(device, scene, method)
        yield f"a frame by {method}", f"{times[method]:,g} ms"
    if device is not None and "sort" not in failed:
        times["sort"] = _sort_milliseconds(device, report["pairs"])
        yield f"a sort of {report['pairs']:,} pairs", f"{times['sort']:,g} ms"
    if {"quads", "tiles"} <= pictures.keys():
        outcome = selfcheck.compare_images(pictures["quads"], pictures["tiles"], MIN_PSNR_BETWEEN_METHODS)
        yield check_row(selfcheck.CheckResult("quads against tiles", *outcome))


def _draw(device: wgpu.GPUDevice | None, scene: BenchScene, method: str) -> tuple[sv.Frame, float]:
    """Return the scene's picture by this method, and the milliseconds of a frame in a render loop."""
    camera = scene.camera
    with sv.Renderer(device=device, method=method) as renderer:
        for splats, transform in scene.instances:
            renderer.add(splats, transform)
        picture = renderer.capture(camera)
        if device is None or method == "cpu":
            return picture, _quickest_milliseconds(lambda: renderer.capture(camera), wait=lambda: None)
        usage = wgpu.TextureUsage.RENDER_ATTACHMENT | wgpu.TextureUsage.STORAGE_BINDING
        target = memory.create_texture(device, "image", (camera.width, camera.height), "rgba8unorm", usage)

        def record(encoder: wgpu.GPUCommandEncoder) -> None:
            renderer.encode(encoder, camera, target, background=(0, 0, 0))

        return picture, _milliseconds(device, record)


def _sort_milliseconds(device: wgpu.GPUDevice, pairs: int) -> float:
    sorter = RadixSorter(device)
    buffers = sorter.create_buffers(pairs)
    keys = memory.upload(device, "keys", np.random.default_rng(0).integers(0, 2**32, pairs, np.uint32))

    def record(encoder: wgpu.GPUCommandEncoder) -> None:
        encoder.copy_buffer_to_buffer(keys, 0, buffers.keys, 0, keys.size)  # Sorted keys would be quicker.
        sorter.sort(encoder, buffers)

    return _milliseconds(device, record)


def _milliseconds(device: wgpu.GPUDevice, record: Callable[[wgpu.GPUCommandEncoder], None]) -> float:
    """Return the wall time of some work that is submitted back to back."""

    def submit() -> None:
        encoder = device.create_command_encoder()
        record(encoder)
        device.queue.submit([encoder.finish()])

    return _quickest_milliseconds(submit, wait=lambda: memory.flush(device))


def _quickest_milliseconds(start_work: Callable[[], object], wait: Callable[[], None]) -> float:
    """Return the wall time of some work that is repeated, to three figures.

    The quickest of a few rounds counts, since other programs can only add time.
    """

    def seconds_each(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            start_work()
        wait()
        return (time.perf_counter() - start) / repeats

    seconds_each(1)  # The first time also compiles shaders.
    repeats = max(1, int(ROUND_SECONDS / seconds_each(1)))
    seconds = min(seconds_each(repeats) for _ in range(ROUNDS))
    return float(f"{1000 * seconds:.3g}")
