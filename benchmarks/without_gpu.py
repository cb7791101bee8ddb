"""Time the method "cpu", beside quads on a software driver.

python benchmarks/without_gpu.py SHARED_FOLDER [--only PART ...]
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from harness import camera_of, grid_offsets, print_table, repeated, scene_of, turning, views
from rendercanvas.offscreen import OffscreenRenderCanvas

import splatview as sv
from splatview.demo import load_demo
from splatview.render.cpu.tasks import thread_count
from splatview.testing import psnr

SIZES = (1920, 1080), (640, 360)
FRAMES = 21
SLOW_FRAMES = 5
VIEWER_SECONDS = 4


def playbot(shared: Path) -> tuple[sv.Splats, sv.Camera]:
    view = views(shared)["playbot-front"]
    return scene_of(shared, view), camera_of(view)


def times(work: Callable[[], object], repeats: int = FRAMES) -> tuple[float, float]:
    """Return the median wall and CPU milliseconds of some work, but for a first run that may compile."""
    work()
    wall, cpu = [], []
    for _ in range(repeats):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        work()
        wall.append(time.perf_counter() - wall_start)
        cpu.append(time.process_time() - cpu_start)
    return 1000 * statistics.median(wall), 1000 * statistics.median(cpu)


def capture_times(
    renderer: sv.Renderer, camera: sv.Camera, repeats: int = FRAMES, **options: Any
) -> tuple[float, float]:
    cameras = itertools.cycle(turning(camera, repeats))
    return times(lambda: renderer.capture(next(cameras), **options), repeats)


def frames(shared: Path) -> None:
    splats, camera = playbot(shared)
    cpu, quads = sv.Renderer(splats, method="cpu"), sv.Renderer(splats, adapter="cpu", method="quads")
    rows = {}
    for size in SIZES:
        sized = camera.resized(*size)
        slow, fast = capture_times(quads, sized, SLOW_FRAMES), capture_times(cpu, sized)
        everything = capture_times(cpu, sized, depth="median", ids=True, normals=True)
        rows["{}x{}".format(*size)] = [
            *("{:.0f} ({:.0f})".format(*each) for each in (slow, fast)),
            f"{slow[0] / fast[0]:.1f}",
            "{:.0f} ({:.0f})".format(*everything),
            f"{everything[0] / fast[0]:.2f}",
            f"{psnr(cpu.capture(sized), quads.capture(sized)):.1f}",
        ]
    print(f"\nQuads on {quads.adapter.name}. Wall ms, and CPU ms in brackets.")
    columns = ["Quads", "cpu", "Times as fast", "With median, ids, normals", "Times colour", "dB between"]
    print_table(["playbot-front", *columns], rows)


def threads(shared: Path) -> None:
    splats, camera = playbot(shared)
    renderer, cores = sv.Renderer(splats, method="cpu"), thread_count()
    wall_ms = {}
    for count in sorted({min(2**power, cores) for power in range(8)}):
        os.environ["SPLATVIEW_THREADS"] = str(count)
        wall_ms[count] = [capture_times(renderer, camera.resized(*size))[0] for size in SIZES]
    rows = {
        str(count): [
            f"{ms:.1f} ms, {alone / ms:.2f} times" for ms, alone in zip(row, wall_ms[1], strict=True)
        ]
        for count, row in wall_ms.items()
    }
    print_table(["Threads", *("{}x{}".format(*size) for size in SIZES)], rows)


def growth(shared: Path) -> None:
    """Ten copies lie almost on top of each other, with a tenth of the opacity, so that all are drawn."""
    splats, camera = playbot(shared)
    crowded = repeated(
        replace(splats, opacities=np.maximum(splats.opacities / 10, 0.005)), grid_offsets(5, 2, 0.01)
    )
    rows = {}
    for scene in crowded[: len(splats)], crowded:
        tracemalloc.start()
        with sv.Renderer(scene, method="cpu") as renderer:
            renderer.capture(camera)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            wall, cpu = capture_times(renderer, camera, SLOW_FRAMES)
            visible = renderer.stats().visible
        rows[f"{len(scene):,}"] = [f"{visible:,}", f"{wall:.0f}", f"{cpu:.0f}", f"{peak / 2**20:.0f}"]
    print_table(["Splats", "In view", "Wall ms", "CPU ms", "Peak MiB"], rows)


def other_work(shared: Path) -> None:
    splats, camera = playbot(shared)
    features = np.random.default_rng(0).random((len(splats), 16), np.float32)
    renderer = sv.Renderer(replace(splats, attributes={"features": features}), method="cpu")
    panorama = sv.Camera.look_at(
        (0, -0.3, -0.8), (0, -0.3, 0), projection="equirectangular", width=2048, height=1024
    )
    found = {
        "Discs": capture_times(
            sv.Renderer(replace(splats, kernel="disc"), method="cpu"), camera, SLOW_FRAMES
        ),
        "Rays": capture_times(sv.Renderer(replace(splats, kernel="ray"), method="cpu"), camera, SLOW_FRAMES),
        "A fisheye": capture_times(renderer, replace(camera, projection="fisheye"), SLOW_FRAMES),
        "A panorama of 2048x1024": capture_times(renderer, panorama, SLOW_FRAMES),
        "16 features": capture_times(renderer, camera, SLOW_FRAMES, features="features"),
        "Contributions": times(lambda: renderer.contributions([camera]), SLOW_FRAMES),
        "A pick": times(lambda: renderer.pick(camera, 960, 540), SLOW_FRAMES),
    }
    print_table(
        ["Work", "Wall ms", "CPU ms"], {name: [f"{ms:.0f}" for ms in both] for name, both in found.items()}
    )


def start(shared: Path) -> None:
    rows = {}
    for method in "quads", "auto":
        with tempfile.TemporaryDirectory() as folder:
            caches = dict.fromkeys(["SPLATVIEW_CACHE_DIR", "MESA_SHADER_CACHE_DIR"], folder)
            command = [sys.executable, "-m", "splatview", "render", str(shared / "scenes/koala.ply")]
            command += ["--size", "320x240", "--method", method, "-o", f"{folder}/koala.png"]
            seconds = []
            for _ in range(1 + SLOW_FRAMES):
                began = time.perf_counter()
                subprocess.run(command, env=os.environ | caches, check=True, capture_output=True)
                seconds.append(time.perf_counter() - began)
        rows[method] = [f"{seconds[0]:.1f}", f"{statistics.median(seconds[1:]):.2f}"]
    print_table(["render of the koala at 320x240, by", "Seconds with empty caches", "Later"], rows)


def viewer(shared: Path) -> None:
    """The mouse drags the view round, on a canvas in memory."""
    canvas = OffscreenRenderCanvas(size=(1280, 720))
    shown = sv.Viewer(sv.Renderer(load_demo(), method="cpu"), canvas)
    canvas.draw()
    pointer = {"y": 360, "buttons": (1,), "modifiers": ()}
    canvas.submit_event({"event_type": "pointer_down", "x": 400, "button": 1, **pointer})
    cameras, scales, began = [], [], time.perf_counter()
    while (seconds := time.perf_counter() - began) < VIEWER_SECONDS:
        canvas.submit_event(
            {"event_type": "pointer_move", "x": 410 + 5 * len(scales), "button": 0, **pointer}
        )
        shown.poll()
        cameras.append(shown.camera.view.tobytes())
        scales.append(shown.painter.scale)
    row = [f"{min(shown.frames_drawn, len(set(cameras))) / seconds:.1f}", f"{statistics.median(scales):.2f}"]
    print_table(["The viewer at 1280x720", "Frames a second", "Scale of the picture"], {"The demo": row})


PARTS = {part.__name__: part for part in (frames, threads, growth, other_work, start, viewer)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with scenes/ and reference/")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), metavar="PART")
    args = parser.parse_args()
    cores = thread_count()
    print(f"{cores} threads")
    for name in args.only:
        os.environ["SPLATVIEW_THREADS"] = str(cores)
        PARTS[name](args.shared)


if __name__ == "__main__":
    main()
