"""How long the viewer takes to answer a selection, from the pointer's release to the finished frame.

    python benchmarks/selecting.py [--count 5M] [--size 1920x1080]

The scene is a ball of random splats, and the viewer draws offscreen. Each figure is the median of five
selections, and includes reading the frame back. One that takes no splat or changes no pixel is an error.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
from rendercanvas.offscreen import OffscreenRenderCanvas

import splatview as sv
from splatview.cli import values
from splatview.viewer.editing.quantities import Quantity

REPEATS = 5


def random_ball(count: int) -> sv.Splats:
    random = np.random.default_rng(0)
    means = random.standard_normal((count, 3), np.float32)
    quats = random.standard_normal((count, 4), np.float32)
    scales = 0.01 * random.random((count, 3), np.float32)
    return sv.Splats.from_colors(means, quats, scales, random.random(count), random.random((count, 3)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=values.count, default=5_000_000)
    parser.add_argument("--size", type=values.size, default=(1920, 1080))
    args = parser.parse_args()

    with sv.Renderer(random_ball(args.count)) as renderer:
        viewer = sv.Viewer(renderer, OffscreenRenderCanvas(size=args.size))
        selection, camera = viewer.selection, viewer.camera
        selection.quantity = Quantity("size")
        region = np.zeros((camera.height, camera.width), bool)
        region[camera.height // 4 : camera.height // 2, camera.width // 4 : camera.width // 2] = True

        def in_region(only_visible: bool) -> None:
            selection.only_visible = only_visible
            selection.select_region(camera, region, "add")
            selection.only_visible = False

        selections: dict[str, Callable[[], None]] = {
            "The frame alone": viewer.request_draw,
            "Rectangle, lasso or brush, through": lambda: in_region(False),
            "The same, only what is visible": lambda: in_region(True),
            "Sphere": lambda: selection.select_sphere(camera, np.zeros(3), 1, "new"),
            "Range of sizes": lambda: selection.select_range(0.009, np.inf),
            "Invert": selection.invert,
        }
        print(f"{args.count:,} splats on {renderer.adapter.name}\n")
        print("| Selection | Wall ms | CPU ms | Selected | Pixels changed |\n|---|--:|--:|--:|--:|")
        unselected = np.array(viewer.canvas.draw())
        for name, select in selections.items():
            selection.clear()
            wall_times, cpu_times = [], []
            for _ in range(REPEATS):
                wall_start, cpu_start = time.perf_counter(), time.process_time()
                select()
                image = viewer.canvas.draw()
                wall_times.append(time.perf_counter() - wall_start)
                cpu_times.append(time.process_time() - cpu_start)
            wall, cpu = statistics.median(wall_times), statistics.median(cpu_times)
            selected = np.count_nonzero(renderer.instances[0].selected)
            changed = np.mean((image != unselected).any(axis=2))
            if select != viewer.request_draw and not (selected and changed):
                raise SystemExit(
                    f"{name}: {selected:,} splats are selected, and {changed:.0%} of the pixels changed"
                )
            print(
                f"| {name} | {1000 * wall:.1f} | {1000 * cpu:.1f} | {selected:,} | {changed:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
