"""Size and quality of each written format beside splat-transform's, and the time to write a million splats.

    python benchmarks/saving.py ../shared

PSNR is against the unsaved scene, over three 400x300 views. splat-transform has its default settings and no
GPU. Its k-means would then take hours on the larger scenes with SH, so those are thinned.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from loading import ROOT, grid_of

import splatview as sv
from splatview.io.scenes.formats import WRITTEN

SPLAT_TRANSFORM = ROOT / ".venv/node/node_modules/.bin/splat-transform"  # scripts/set_up.sh installs it
SCENES = {
    "train-1000.ply": 1,
    "koala.ply": 1,
    "plant.splat": 1,
    "skull.sog": 12,
    "playbot": 64,
}  # every nth splat
LOSSY = ".compressed.ply", ".spz", ".sog"


def pictures(splats: sv.Splats, cameras: list[sv.Camera]) -> np.ndarray:
    with sv.Renderer(splats, depth_bits=32) as renderer:
        return np.stack([renderer.capture(camera, dtype=np.float32).rgb for camera in cameras]).clip(0, 1)


def compare(scene: sv.Splats, folder: Path) -> list[str]:
    middle = np.median(scene.means, axis=0)
    distance = 0.8 * np.linalg.norm(sv.Camera.framing(scene, width=400, height=300).position - middle)
    eyes = [middle + distance * np.array([np.cos(angle), -0.3, np.sin(angle)]) for angle in (0.3, 2.4, 4.5)]
    cameras = [sv.Camera.look_at(eye, middle, width=400, height=300) for eye in eyes]
    truth, cells = pictures(scene, cameras), []
    scene.save(source := folder / "source.ply")
    for suffix in LOSSY:
        scene.save(ours := folder / f"ours{suffix}")
        subprocess.run(
            [SPLAT_TRANSFORM, "-q", "-w", "-g", "cpu", source, theirs := folder / f"theirs{suffix}"],
            check=True,
        )
        errors = [np.square(pictures(sv.load(path), cameras) - truth).mean() for path in (ours, theirs)]
        our_db, their_db = -10 * np.log10(errors)
        cells.append(f"{our_db:.1f} ({their_db:.1f}), {ours.stat().st_size / theirs.stat().st_size:.0%}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path, help="the shared data folder")
    scenes = parser.parse_args().shared / "scenes"
    warnings.filterwarnings("ignore", ".*holds SH up to")
    with tempfile.TemporaryDirectory() as folder:
        print(f"| Scene | Splats | {' | '.join(LOSSY)} |")
        for name, every in SCENES.items():
            scene = sv.load(scenes / name)[::every]
            print(f"| {name} | {len(scene):,} | {' | '.join(compare(scene, Path(folder)))} |", flush=True)

        million = grid_of(sv.load(scenes / "skull.sog"), 1_000_000)
        # As in a trained scene, no two splats have the same SH.
        million.sh[:] += np.random.default_rng(0).standard_normal(million.sh.shape, np.float32) / 100
        for suffix in WRITTEN:
            start = time.perf_counter()
            million.save(Path(folder) / f"million{suffix}")
            print(f"{suffix}: {time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
