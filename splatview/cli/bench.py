"""`splatview bench`: whether an adapter is right and how fast it is, as a table to paste into a report."""

import json
import timeit
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import wgpu

import splatview as sv

from ..gpu import describe, memory, open_device, trust
from ..gpu.adapters import is_cpu
from ..render import capture, first_use
from ..render.drawer import Drawer
from ..render.trial_scenes import realistic_load
from ..sort import RadixSorter
from . import info, options, selfcheck, values
from .first_view import first_view

ROUND_SECONDS = 0.2  # long enough for a GPU's clocks to rise
LEAST_LIKENESS = 40  # dB between the two methods' pictures

Report = dict[str, Any]
Rows = Iterator[tuple[str, str]]


class Load(NamedTuple):
    size: tuple[int, int]
    splats: int  # in each instance of the generated scene
    pairs: int


GPU_LOAD = Load((1920, 1080), 40_000, 2**23)  # so many pairs that the sort does not wait for Python
CPU_LOAD = Load((640, 360), 4_000, 2**18)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="scenes to draw together (default: a generated one)")
    add("--size", type=values.size, metavar="WxH", help="in pixels (default: 1920x1080; on a CPU, 640x360)")
    add("--json", action="store_true", help="print JSON")
    options.add_adapter_option(parser)
    options.add_scene_options(parser)
    parser.set_defaults(eye=None, target=None, fov=None)


def run(args: Namespace) -> int:
    device = open_device(args.adapter)
    load = CPU_LOAD if is_cpu(device) else GPU_LOAD
    args.size = args.size or load.size
    drawer = Drawer(device, "", partial(first_use.compiler_for, device))
    camera = drawer.checked(_add_scene(drawer, args, load.splats))
    report: Report = info.software() | {
        "adapter": trust.name_of(device),
        "kind": describe(device).kind,
        "driver": "{vendor} {description}".format_map(device.adapter.info).strip(),
        "features": sorted(device.features),
        "checks": [],
        "first_use": trust.findings(device),
        "auto": None,
        "splats": sum(len(instance.splats) for instance in drawer.table.instances),
        "size": args.size,
        "pairs": load.pairs,
        "ms": dict.fromkeys([*first_use.METHODS, "sort"]),
    }
    for row in _measure(drawer, camera, report):
        if not args.json:  # row by row, in case a faulty driver ends the process
            print("| {:<36} | {} |".format(*(cell.replace("|", "/") for cell in row)), flush=True)
    if args.json:
        print(json.dumps(report | {"checks": [check._asdict() for check in report["checks"]]}, indent=2))
    selfcheck.require(report["checks"])
    return 0


def _add_scene(drawer: Drawer, args: Namespace, count: int) -> sv.Camera:
    if scenes := [options.load_scene(path, args) for path in args.files]:
        for splats in scenes:
            drawer.table.add(splats, None)
        return first_view(args, scenes).camera
    splats, places, camera = realistic_load(count)
    splats = options.with_overrides(splats, args)
    for place in places:
        drawer.table.add(splats, place)
    return camera.refitted(*args.size)


def _measure(drawer: Drawer, camera: sv.Camera, report: Report) -> Rows:
    """Fills the report, and yields the table's rows as it goes. What failed its check is not timed."""
    device, ms = drawer.device, report["ms"]

    def noted(check: selfcheck.Check) -> tuple[str, str]:
        report["checks"].append(check)
        return f"check: {check.name}", f"{check.verdict}: {check.detail}"

    yield from [("splatview bench", report["adapter"]), ("---", "---")]
    yield "driver", "{driver} ({kind})".format_map(report)
    yield "software", info.software_text(report)
    yield "features", ", ".join(report["features"]) or "none"
    yield from map(noted, selfcheck.run_checks(device))
    failed = " ".join(check.name for check in report["checks"] if not check.passed)
    if methods := [method for method in first_use.METHODS if method not in failed]:
        report["auto"] = first_use.chosen(device, "auto")
    yield from ((f"first use: {question}", answer) for question, answer in report["first_use"].items())
    yield "auto takes", report["auto"] or "neither"
    yield "scene", f"{report['splats']:,} splats at {camera.width}x{camera.height}"
    pictures = []
    for drawer.method in methods:
        pictures.append(capture.one(drawer, camera, capture.Options.of()))
        ms[drawer.method] = _milliseconds(partial(first_use.frame_seconds, drawer, camera))
        yield f"a frame by {drawer.method}", f"{ms[drawer.method]:,g} ms"
    if "sort" not in failed:
        ms["sort"] = _milliseconds(partial(_sort_seconds, device, report["pairs"]))
        yield f"a sort of {report['pairs']:,} pairs", f"{ms['sort']:,g} ms"
    if len(pictures) == 2:
        likeness = selfcheck.likeness(pictures[0], pictures[1], LEAST_LIKENESS)
        yield noted(selfcheck.Check("quads against tiles", *likeness))


def _milliseconds(seconds_each: Callable[[int], float]) -> float:
    """seconds_each times so many runs back to back. One run alone tells how many fill a round."""
    seconds = seconds_each(1)
    if (count := int(ROUND_SECONDS / seconds)) > 1:
        seconds = seconds_each(count)
    return float(f"{1000 * seconds:.3g}")


def _sort_seconds(device: wgpu.GPUDevice, pairs: int, count: int) -> float:
    sorter = RadixSorter(device)
    buffers = sorter.create_buffers(pairs)
    keys = memory.upload(device, "keys", np.random.default_rng(0).integers(0, 2**32, pairs, np.uint32))

    def sort() -> None:
        for _ in range(count):
            encoder = device.create_command_encoder()
            encoder.copy_buffer_to_buffer(keys, 0, buffers.keys, 0, keys.size)  # sorted keys would be quicker
            sorter.sort(encoder, buffers)
            device.queue.submit([encoder.finish()])
        memory.flush(device)

    return min(timeit.repeat(sort, number=1, repeat=first_use.ROUNDS + 1)) / count
