"""The figures and pictures of docs/cleaning.md.

    python benchmarks/editing.py ../shared [floaters] [decimate] [times] [pictures]

With no part named it runs them all. splat-transform runs with no GPU.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import splatview as sv
from splatview import edit

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.edit.judging import Judge, ring_of_cameras  # noqa: E402
from support.edit.planting import planted_floaters  # noqa: E402
from support.levels.peer import splat_transform  # noqa: E402

SCENES = "koala.ply", "skull.sog", "plant.splat", "playbot"


def floaters(scenes: Path) -> None:
    """Print the shares of real splats and of planted floaters that are taken."""
    print("| Scene | Real splats | Far | At 10 to 20% | At 5 to 10% |")
    for name in SCENES:
        scene = sv.load(scenes / name)
        shares = [f"{edit.floaters(scene).mean():.2%}"]
        for place, gap in ("far", 0.1), ("near", 0.1), ("near", 0.05):
            planted = planted_floaters(scene, gap)
            spoilt = sv.Splats.concatenate([scene, planted[f"{place} strays"], planted[f"{place} clumps"]])
            shares.append(f"{edit.floaters(spoilt)[len(scene) :].mean():.0%}")
        print("|", " | ".join([name, *shares]), "|", flush=True)


def decimate(scenes: Path) -> None:
    """Print the PSNR of each decimation, in views that are not among the cameras that it was given."""
    print("| Scene | Kept | Uniform | Adaptive | decimate | With cameras |")
    for name in SCENES[:3]:
        scene = sv.load(scenes / name)
        judge = Judge(scene, ring_of_cameras(scene, 4, 400, start=0.3))
        with tempfile.TemporaryDirectory() as folder:
            whole, fewer = Path(folder, "whole.ply"), Path(folder, "fewer.ply")
            scene.save(whole)
            for divisor in 2, 10:
                count, results = len(scene) // divisor, []
                for mode in "--decimate", "--decimate-adaptive":
                    splat_transform("--overwrite", whole, mode, count, fewer)
                    results.append(sv.load(fewer))
                for cameras in None, ring_of_cameras(scene, 14, 400):
                    results.append(edit.decimate(scene, count, cameras))
                scores = [f"{judge.score(result):.1f}" for result in results]
                print("|", " | ".join([name, f"1/{divisor}", *scores]), "|", flush=True)


def times(scenes: Path) -> None:
    """Print the CPU seconds, and those of the clock, for each million splats of playbots in a row."""
    playbot = sv.load(scenes / "playbot")
    for copies in 1, 4:
        scene = sv.Splats.concatenate(
            replace(playbot, means=playbot.means + np.array([2 * copy, 0, 0])) for copy in range(copies)
        )
        for work, arguments in (edit.floaters, ()), (edit.decimate, (len(scene) // 10,)):
            start = np.array([time.process_time(), time.perf_counter()])
            work(scene, *arguments)
            cpu, clock = ([time.process_time(), time.perf_counter()] - start) / (len(scene) / 1e6)
            print(f"{work.__name__} of {len(scene):,}: {cpu:.1f} CPU s, {clock:.1f} s", flush=True)


def pictures(scenes: Path) -> None:
    """Draw the page's pictures."""

    def save(name: str, versions: list[sv.Splats], camera: sv.Camera) -> None:
        panels = []
        for splats in versions:
            with sv.Renderer(splats) as renderer:
                panels.append(renderer.capture(camera, background="#30343a").rgb)
        Image.fromarray(np.hstack(panels)).save(ROOT / "docs/images" / name, quality=85)

    plant = sv.load(scenes / "plant.splat")
    spoilt = sv.Splats.concatenate([plant, *planted_floaters(plant).values()])
    found = edit.floaters(spoilt)
    magenta = edit.adjust_colors(replace(spoilt[found], sh=0 * spoilt.sh[found]), tint=(2, 0, 2))
    marked = sv.Splats.concatenate([spoilt[~found], magenta])
    save("floaters.jpg", [spoilt, marked, spoilt[~found]], sv.Camera.framing(plant, width=300, height=360))

    playbot = sv.load(scenes / "playbot")
    camera = sv.Camera.look_at((0.5, -1, -1.5), (0, -0.5, 0), fov=45, width=300, height=300)
    tenth = edit.decimate(playbot, 50_000)
    save("decimate.jpg", [playbot, tenth, edit.decimate(tenth, 10_000)], camera)


def main() -> None:
    parts = {part.__name__: part for part in (floaters, decimate, times, pictures)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder of shared data")
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(parts))
    args = parser.parse_args()
    for name in args.parts or parts:
        parts[name](args.shared / "scenes")


if __name__ == "__main__":
    main()
