"""Time splatview beside gsplat on the benchmark views with a turning camera, and compare their images.

PYTHONPATH=tests python benchmarks/rendering.py SHARED [--no-gsplat] [--method M] [--kernel K] [--json FILE]
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from harness import (
    FRAMES,
    Loop,
    camera_of,
    gpu_bytes,
    gsplat_call,
    pixels_of,
    print_table,
    scene_of,
    turning,
    views,
    wall_ms,
)
from numpy.typing import NDArray

import splatview as sv
from splatview.testing import psnr

from support.render.deep_street import street


def run_gsplat(splats: sv.Splats, camera: sv.Camera, frames: int) -> tuple[float, NDArray[np.uint8]]:
    import torch

    frame = gsplat_call(splats, *turning(camera))
    image = pixels_of(frame())  # The first camera is not turned.
    return wall_ms(frame, torch.cuda.synchronize, frames), image


def still_image(loop: Loop, camera: sv.Camera) -> NDArray[np.uint8]:
    loop.camera = camera
    loop.frame()
    return loop.image()


def measure(splats: sv.Splats, camera: sv.Camera, args: argparse.Namespace) -> dict[str, Any]:
    """Return a row of figures for one view.

    "ms" is for a target that compute shaders write, and "window ms" for one that must be drawn on. "times"
    is the speed relative to gsplat's, and "dB" is the PSNR of the worse of the two images against gsplat's.
    """
    before = gpu_bytes()
    with sv.Renderer(splats, method=args.method) as renderer:
        loop = Loop(renderer, camera, storage=True)
        frame = loop.turning_frames()
        row: dict[str, Any] = {"splats": len(splats), "ms": wall_ms(frame, loop.wait, args.frames)}
        row["MB"] = (gpu_bytes() - before) / 1e6
        row["Python ms"] = loop.python_ms(frame) if args.frames >= FRAMES else np.nan
        images = [still_image(loop, camera)]
        loop = Loop(renderer, camera)
        row["window ms"] = wall_ms(loop.turning_frames(), loop.wait, args.frames)
        images.append(still_image(loop, camera))
        stats = renderer.stats(min(args.frames, 50))
        row |= {"stages": stats.stage_ms, "shaders": stats.shader_ms, "visible": stats.visible}
        row |= {"adapter": renderer.adapter.name, "method": renderer.method}
    row["gsplat ms"] = row["dB"] = np.nan
    if not args.no_gsplat:
        row["gsplat ms"], expected = run_gsplat(splats, camera, args.frames)
        row["dB"] = min(psnr(image, expected) for image in images)
    row["times"] = row["gsplat ms"] / row["ms"]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with scenes/ and reference/")
    parser.add_argument("--views", nargs="+", help="names of the views to run (default: all)")
    parser.add_argument("--no-gsplat", action="store_true", help="for machines without CUDA")
    parser.add_argument("--method", default="auto")
    parser.add_argument(
        "--kernel", default="ellipse", help="draw the scenes as discs or rays, beside gsplat's own"
    )
    parser.add_argument("--frames", type=int, default=FRAMES)
    parser.add_argument("--json", type=Path, help="also write the figures here, for chart.py")
    args = parser.parse_args()
    rows = {
        name: measure(replace(scene_of(args.shared, view), kernel=args.kernel), camera_of(view), args)
        for name, view in views(args.shared).items()
        if not args.views or name in args.views
    }
    ratios = np.array(
        [[row["gsplat ms"] / row[column] for column in ("ms", "window ms")] for row in rows.values()]
    )
    if args.kernel == "ellipse" and not args.views:  # The generated street is no part of the mean.
        rows["street"] = measure(*street(), args)
    first = next(iter(rows.values()))
    print(f"{first['adapter']}, method {first['method']}, kernel {args.kernel}")
    formats = {"splats": ",", "gsplat ms": ".2f", "ms": ".3f", "times": ".2f", "dB": ".1f"}
    formats |= {"window ms": ".3f", "Python ms": ".3f", "MB": ",.0f"}
    cells = {name: [format(row[key], formats[key]) for key in formats] for name, row in rows.items()}
    print_table(["View", *formats], cells)
    mean, window_mean = np.exp(np.log(ratios).mean(0))
    print(f"\nGeometric mean: {mean:.2f} times gsplat, and {window_mean:.2f} into a window")
    stages = {name: [f"{time:.3f}" for time in row["stages"].values()] for name, row in rows.items()}
    print_table(["View", *first["stages"]], stages)
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
