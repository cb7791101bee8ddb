"""Size and quality of each packed format beside splat-transform's, and the CPU time of saving.

    python benchmarks/saving.py ../shared

PSNR is against the unsaved scene, at 320x240: over three views from outside it, and over six views of 100
degrees from among its splats. splat-transform runs with no GPU, and with its defaults except that it writes
SPZ version 3, as splatview does. Its k-means would take hours on the larger scenes with SH, so those are
thinned for the comparison.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from loading import ROOT

import splatview as sv

SPLAT_TRANSFORM = ROOT / ".venv/node/node_modules/.bin/splat-transform"  # scripts/set_up.sh installs it
# The comparison keeps every nth splat of each scene.
THINNING = {"train-1000.ply": 1, "koala.ply": 1, "plant.splat": 1, "skull.sog": 12, "playbot": 64}
COMPARED = ".compressed.ply", ".spz", ".sog"
TIMED = ".splat", ".ply", ".glb", *COMPARED
WIDTH, HEIGHT = 320, 240
OUTSIDE_VIEWS = 3


def cameras_for(scene: sv.Splats) -> list[sv.Camera]:
    """Return the views from outside the scene, followed by those from among its splats."""
    middle = np.median(scene.means, axis=0)
    outside = 0.8 * np.linalg.norm(sv.Camera.framing(scene, width=WIDTH, height=HEIGHT).position - middle)
    radius = np.median(np.linalg.norm(scene.means - middle, axis=1))
    directions = [np.array([np.cos(angle), -0.3, np.sin(angle)]) for angle in (0.3, 2.4, 4.5)]
    return [
        sv.Camera.look_at(middle + distance * direction, middle, fov=fov, width=WIDTH, height=HEIGHT)
        for distance, fov in ((outside, 50), (radius, 100), (radius / 3, 100))
        for direction in directions
    ]


def pictures(splats: sv.Splats, cameras: list[sv.Camera]) -> np.ndarray:
    with sv.Renderer(splats, depth_bits=32) as renderer:
        return np.stack([renderer.capture(camera, dtype=np.float32).rgb for camera in cameras]).clip(0, 1)


def compare(scene: sv.Splats, folder: Path) -> list[str]:
    """Return a row of the table for each format: our PSNRs with theirs in brackets, and the relative size."""
    cameras = cameras_for(scene)
    truth = pictures(scene, cameras)

    def psnrs(path: Path) -> list[float]:
        errors = np.square(pictures(sv.load(path), cameras) - truth)
        return [-10 * np.log10(views.mean()) for views in np.split(errors, [OUTSIDE_VIEWS])]

    scene.save(source := folder / "source.ply")
    rows = []
    for suffix in COMPARED:
        ours, theirs = folder / f"ours{suffix}", folder / f"theirs{suffix}"
        scene.save(ours)
        options = ["--quiet", "--overwrite", "--gpu", "cpu", "--spz-version", "3"]
        subprocess.run([SPLAT_TRANSFORM, *options, source, theirs], check=True)
        cells = [f"{our:.1f} ({their:.1f})" for our, their in zip(psnrs(ours), psnrs(theirs), strict=True)]
        rows.append(f"{suffix} | {' | '.join(cells)} | {ours.stat().st_size / theirs.stat().st_size:.0%}")
    return rows


def cost(scene: sv.Splats, path: Path) -> str:
    start = time.process_time()
    scene.save(path)
    return f"{time.process_time() - start:.2f} s, {path.stat().st_size / 1e6:.1f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path, help="the shared data folder")
    folder = parser.parse_args().shared / "scenes"
    scenes = {name: sv.load(folder / name) for name in THINNING}
    warnings.filterwarnings("ignore", ".*this format")  # It says what a .splat leaves out.
    with tempfile.TemporaryDirectory() as temporary:
        print(f"| Scene | {' | '.join(TIMED)} |")
        for name, scene in scenes.items():
            costs = [cost(scene, Path(temporary) / f"timed{suffix}") for suffix in TIMED]
            print(f"| {name} | {' | '.join(costs)} |", flush=True)
        print("\n| Scene | Splats | Format | Outside, dB | Among the splats, dB | Size |")
        for name, scene in scenes.items():
            thinned = scene[:: THINNING[name]]
            for row in compare(thinned, Path(temporary)):
                print(f"| {name} | {len(thinned):,} | {row} |", flush=True)


if __name__ == "__main__":
    main()
