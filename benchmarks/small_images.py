"""Find the blur that suits small images: PSNR against each scene's own large picture, scaled down.

python benchmarks/small_images.py SHARED_FOLDER [--side PIXELS]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import print_table

import splatview as sv
from splatview.camera.camera import framed
from splatview.paths import orbit
from splatview.testing import psnr

SCENES = "koala.ply", "plant.splat", "skull.sog", "playbot"
# Each is a pair of `antialiased` and `blur`.
SETTINGS = [(False, blur) for blur in (0.3, 0)] + [(True, blur) for blur in (0.3, 0.1, 0.07, 0.05, 0.03)]
LARGE, VIEWS = 1024, 4


def scores(splats: sv.Splats, side: int) -> list[str]:
    cameras = orbit(*framed(splats, turntable=True, width=LARGE, height=LARGE), VIEWS)

    def pictures(splats: sv.Splats, side: int) -> np.ndarray:
        with sv.Renderer(splats, depth_bits=32) as renderer:
            sized = [camera.resized(side, side) for camera in cameras]
            return np.array([frame.rgb for frame in renderer.capture_many(sized, dtype=np.float32)])

    # Each pixel of the right answer is the mean of a square of the large picture.
    wanted = pictures(splats, LARGE).reshape(VIEWS, side, LARGE // side, side, -1, 3).mean(axis=(2, 4))
    small = (
        pictures(replace(splats, antialiased=antialiased, blur=blur), side) for antialiased, blur in SETTINGS
    )
    return [f"{np.mean(list(map(psnr, each, wanted))):.1f}" for each in small]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with scenes/")
    parser.add_argument("--side", type=int, choices=(32, 64, 128, 256, 512), default=128)
    args = parser.parse_args()
    rows = {name: scores(sv.load(args.shared / "scenes" / name), args.side) for name in SCENES}
    print_table(
        ["Scene", *(f"{'Antialiased' if antialiased else 'Plain'} {blur}" for antialiased, blur in SETTINGS)],
        rows,
    )


if __name__ == "__main__":
    main()
