"""Time capture_batch beside gsplat's batched call: colour and depth of playbot, into NumPy.

python benchmarks/sensor.py SHARED_FOLDER [--no-gsplat] [--tiny]
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import load, print_table, tensors_of, wall_ms

import splatview as sv
from splatview.testing import psnr

BATCHES = (256, 128, 128), (64, 320, 240), (64, 640, 480)  # count, width and height
GSPLAT_BATCH = 32  # cameras in one call of gsplat


def circling(count: int, width: int, height: int) -> list[sv.Camera]:
    """Return cameras in a ring, 1.6 from playbot's middle and a little above it, with a 60° view."""
    turns, middle = np.linspace(0, 2 * np.pi, count, endpoint=False), np.array([0, -0.35, 0])
    eyes = middle + 1.6 * np.c_[0.95 * np.sin(turns), np.full(count, -0.312), 0.95 * np.cos(turns)]
    return [sv.Camera.look_at(eye, middle, fov=60, width=width, height=height) for eye in eyes]


def run_gsplat(splats: sv.Splats, cameras: list[sv.Camera]) -> tuple[float, float, Any]:
    """Return gsplat's milliseconds into NumPy and with the images left on the GPU, and its colours."""
    import gsplat
    import torch

    *scene, views, Ks = tensors_of(splats, cameras)
    size, settings = (cameras[0].width, cameras[0].height), {"render_mode": "RGB+ED", "packed": False}

    @torch.no_grad()
    def batch(fetch: bool) -> list[Any]:
        results = []
        for part in zip(views.split(GSPLAT_BATCH), Ks.split(GSPLAT_BATCH), strict=True):
            image = gsplat.rasterization(*scene, *part, *size, sh_degree=splats.sh_degree, **settings)[0]
            if fetch:
                colour = (image[..., :3].clamp(0, 1) * 255).round().byte()
                results.append((colour.cpu().numpy(), image[..., 3].cpu().numpy()))
        return results

    times = [wall_ms(lambda fetch=fetch: batch(fetch), torch.cuda.synchronize, 2) for fetch in (True, False)]
    return *times, np.concatenate([colour for colour, _ in batch(True)])


def time_tensors(renderer: sv.Renderer, cameras: list[sv.Camera], expected: sv.Frame, repeats: int) -> float:
    import torch

    views = np.array([camera.view for camera in cameras])
    batch = partial(renderer.capture_batch, cameras[0], views, depth=True, torch_device="cuda")
    milliseconds = wall_ms(batch, torch.cuda.synchronize, repeats)
    found = batch().to_numpy()
    if not (np.array_equal(found.rgba, expected.rgba) and np.array_equal(found.depth, expected.depth)):
        raise SystemExit("the tensors differ from the arrays")
    return milliseconds


def measure(renderer: sv.Renderer, cameras: list[sv.Camera], with_gsplat: bool, repeats: int) -> list[str]:
    views = np.array([camera.view for camera in cameras])
    frame = renderer.capture_batch(cameras[0], views, depth=True)
    calls = (
        lambda: renderer.capture_batch(cameras[0], views, depth=True),
        lambda: renderer.capture_batch(cameras[0], views, depth=True, out=frame),
        lambda: [each.depth[0, 0] for each in renderer.capture_many(cameras, depth=True)],
    )
    times = [wall_ms(call, lambda: None, repeats) for call in calls]
    times.append(time_tensors(renderer, cameras, frame, repeats) if with_gsplat else np.nan)
    alone = min(psnr(frame[i], renderer.capture(cameras[i])) for i in range(0, len(cameras), 7))
    theirs, score = [np.nan, np.nan], np.nan
    if with_gsplat:
        *theirs, colours = run_gsplat(renderer.instances[0].splats, cameras)
        score = min(map(psnr, frame.rgb, colours))
    return [
        *(f"{1000 * len(cameras) / time:,.0f}" for time in times + theirs),
        f"{score:.1f}",
        f"{alone:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with scenes/")
    parser.add_argument("--no-gsplat", action="store_true", help="for machines without CUDA")
    parser.add_argument("--tiny", action="store_true", help="few splats and images, to try it without a GPU")
    args = parser.parse_args()
    splats = load(args.shared / "scenes/playbot")
    with sv.Renderer(splats[::200] if args.tiny else splats) as renderer:
        rows = {
            f"{count} of {width}x{height}": measure(
                renderer,
                circling(2 if args.tiny else count, width, height),
                not args.no_gsplat,
                1 if args.tiny else 5,
            )
            for count, width, height in BATCHES
        }
    print(f"{renderer.adapter.name}, method {renderer.method}: images a second")
    ours = ["capture_batch", "With out", "capture_many", "CUDA tensors"]
    columns = ["Images", *ours, "gsplat", "Left on the GPU", "dB to gsplat", "dB to capture"]
    print_table(columns, rows)


if __name__ == "__main__":
    main()
